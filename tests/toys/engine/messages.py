from scalewatch.model.messages import LogMessages, saying

MESSAGES = LogMessages(
    patterns={
        "join": saying("clockwork: ticking"),
        "unwound": saying("clockwork: the spring is slack", final=True),
    },
    winding_down="^clockwork: goodbye",
    programs="clockwork-worker",
    engine_marks=("clockwork:",),
)
