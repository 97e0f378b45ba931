from scalewatch.model.messages import LogMessages, saying

MESSAGES = LogMessages(
    patterns={"bedtime": saying("toybox: lights out"), "out-of-memory": saying("toybox: full")}
)
