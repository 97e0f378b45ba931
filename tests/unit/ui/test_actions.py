"""Which keys lead to which plan being carried out. Real cancelling is in tests/real."""

import random
import threading
import types

import pytest
from textual import events

from scalewatch.model.errors import SourceError
from scalewatch.model.plans import Outcome
from scalewatch.ui.keystrokes import Keystrokes
from scalewatch.ui.sheets import confirm, sheet, timeout
from scalewatch.ui.terminal import KeyParser
from tests.builders import Replay, job
from tests.screens import situations
from tests.screens.driving import piloted, showing
from tests.screens.replayed import ReplayedMonitor
from tests.screens.situations import mixed


@pytest.fixture
def looking(monkeypatch):
    """A look inside the jobs that lasts until this event is set."""
    may_finish = threading.Event()
    monkeypatch.setattr(
        ReplayedMonitor, "look_at_doubtful", lambda self: may_finish.wait(30) and self.assessment
    )
    return may_finish


@pytest.fixture
def carried_out(monkeypatch):
    plans = []

    def record(monitor, plan, progress):
        ids = tuple(step.view.job.id for step in plan.steps)
        plans.append((plan.action, *sorted(ids)))
        return Outcome(plan.action, ids, ids)

    monkeypatch.setattr(confirm, "carry_out", record)
    return plans


@pytest.fixture
def seconds(monkeypatch):
    """Holds back the countdown's timers, so that a test can pass time one second at a time."""
    due = []
    monkeypatch.setattr(confirm.Confirm, "set_timer", lambda _, delay, work: due.append(work))

    async def pass_by(screen, count):
        for _ in range(count):
            if due:
                due.pop(0)()
                await screen.settle()
        await screen.until(lambda: not screen.session.action_under_way)
        await screen.settle()

    pass_by.due = due
    return pass_by


@pytest.fixture
def keyboard(monkeypatch):
    """Presses each key so many seconds after the last, on a clock that only this moves."""
    now = 0.0
    note = Keystrokes.note
    monkeypatch.setattr(Keystrokes, "note", lambda self, key, _: note(self, key, now))
    monkeypatch.setattr(sheet, "time", types.SimpleNamespace(monotonic=lambda: now))

    async def press_after(screen, pause, *keys):
        nonlocal now
        for key in keys:
            now += pause
            await press(screen, key)
        await screen.until(lambda: not screen.session.action_under_way)

    return press_after


async def press(screen, *keys):
    """Waits for each plan, as someone who reads the screen would."""
    for key in keys:
        await screen.press(key)
        await screen.until(lambda: screen.sheet != "Looking")
        await screen.settle()


@piloted
async def test_clean_goes_ahead_after_five_seconds_without_the_presumed(carried_out, seconds):
    async with showing(ReplayedMonitor(mixed())) as screen:
        await press(screen, "c")
        sure, doubtful = screen.words.partition("Clean 2 jobs")[2].split("Only if you press y")
        assert "1 zombie" in sure
        assert "2 zombie" in doubtful
        await seconds(screen, 4)
        assert "Cancelling 1 in 1 s" in screen.text
        assert carried_out == []
        await seconds(screen, 1)
        assert carried_out == [("clean", "1")]
        assert "Cancelled 1 job" in screen.text


@piloted
async def test_what_each_sequence_of_keys_carries_out(carried_out, seconds):
    cases = [
        (["c", "enter"], [("clean", "1")]),
        (["c", "y"], [("clean", "1", "2")]),
        (["c", "escape"], []),
        (["c", "n"], []),
        (["c", "down"], []),
        (["c", "c", "c"], []),
        (["c", "c", "enter"], [("clean", "1")]),
        (["c", "ctrl+z"], []),
        (["end", "x", "enter", "x", " "], []),
        (["end", "x", "y"], [("cancel", "12")]),
        (["end", "up", " ", " ", "x", "y"], [("cancel", "11", "12")]),
        (["end", " ", "up", "enter", "x", "y"], [("cancel", "11")]),
        (["end", "r", "y"], []),
        (["/", *"idle", "enter", "r", "y"], [("release", "4")]),
    ]
    async with showing(ReplayedMonitor(mixed())) as screen:
        for keys, expected in cases:
            await press(screen, *keys)
            await seconds(screen, 10)
            assert carried_out == expected, keys
            carried_out.clear()
            await screen.type("escape", "escape", "home")


@piloted
async def test_keys_typed_ahead_never_reach_a_confirmation(carried_out, seconds, monkeypatch):
    monkeypatch.setattr(timeout, "set_timeout", lambda *_: carried_out.append("timeout") or "")
    async with showing(ReplayedMonitor(mixed())) as screen:
        for keys, name in (
            (["x", "y", "Y"], "Confirm"),
            (["enter", "x", "y"], "Confirm"),
            (["c", *["enter", "y"] * 10], "Confirm"),
            (["/", *"idle", "enter", "r", *["enter", "y"] * 10], "Confirm"),
            (["t", "enter"], "Timeout"),
        ):
            await screen.type(*keys)
            await screen.until(lambda name=name: screen.sheet == name)
            await seconds(screen, 0)
            assert carried_out == [], keys
            await screen.type("escape", "escape")
        await screen.type("x", "escape")  # stopping needs no sight of it
        assert screen.sheet is None


@piloted
async def test_the_countdown_waits_for_the_list_and_escape_abandons_the_look(
    carried_out, seconds, looking
):
    async with showing(ReplayedMonitor(mixed())) as screen:
        await screen.press("c", "enter", "y")
        assert "Looking at the jobs first" in screen.text
        assert seconds.due == []
        await screen.press("escape")
        assert "Nothing was changed" in screen.text
        await screen.press("c")
        looking.set()
        await screen.shows("Cancelling 1 in 5 s")
        assert len(screen.app.screen_stack) == 2  # the abandoned plan opened nothing
        assert len(seconds.due) == 1
        assert carried_out == []


@piloted
async def test_typing_into_the_wrong_pane_ends_no_job(carried_out, seconds, keyboard):
    async with showing(ReplayedMonitor(mixed())) as screen:
        for pause, keys in (
            (0.12, "vim ax.py"),
            (2, "ax.py"),
            (0.12, "axjjjjjy"),
            (0.12, "cd"),
            (0.12, [*"wc", "enter"]),
        ):
            await keyboard(screen, pause, *keys)
            await seconds(screen, 10)
            assert carried_out == [], keys
            await screen.type("escape", "escape")


@piloted
async def test_a_key_during_the_look_leaves_no_countdown(carried_out, seconds, looking):
    async with showing(ReplayedMonitor(mixed())) as screen:
        await screen.press("c", "d")
        assert screen.sheet is None
        await screen.press("c", "enter")
        looking.set()
        await screen.shows("enter cancel 1")
        await seconds(screen, 10)
        assert carried_out == []


@piloted
async def test_consent_that_came_too_soon_says_so_and_works_later(carried_out, keyboard):
    async with showing(ReplayedMonitor(mixed()), (40, 12)) as screen:
        await keyboard(screen, 0.3, "x", "y")
        assert "Too soon: wait, press y again" in screen.text
        await keyboard(screen, 0.3, "ctrl+l", "down", "up")
        assert carried_out == []
        await keyboard(screen, 0.6, "y")
        assert carried_out == [("cancel", "1")]


@pytest.mark.parametrize("delay", [0.25, 0.5, 0.66])
@piloted
async def test_a_held_enter_never_consents(carried_out, seconds, keyboard, monkeypatch, delay):
    monkeypatch.setattr(timeout, "set_timeout", lambda *_: carried_out.append("timeout") or "")
    async with showing(ReplayedMonitor(mixed())) as screen:
        await screen.type("/", *"idle")
        await keyboard(screen, 1, "enter")
        for action in ("release", "clean", "timeout"):
            await keyboard(screen, 1, "ctrl+l")
            screen.session.keystrokes.note("enter", None)  # the press that chose it in the palette
            screen.app.call_later(screen.app.screen.run_action, action)
            await screen.until(lambda: screen.sheet in ("Confirm", "Timeout"))
            await screen.settle()
            await keyboard(screen, delay, "enter")
            await keyboard(screen, 0.1, *["enter"] * 7)
            await seconds(screen, 10)
            assert carried_out == [], action
            await keyboard(screen, 1, "enter")
            assert len(carried_out) == 1, action
            carried_out.clear()
            await screen.until(lambda: screen.sheet is None)


@piloted
async def test_enter_may_follow_a_typed_timeout_at_once(keyboard, monkeypatch):
    chosen = []
    monkeypatch.setattr(timeout, "set_timeout", lambda _, plan: chosen.append(plan.seconds) or "")
    async with showing(ReplayedMonitor(mixed())) as screen:
        await keyboard(screen, 0.15, "t", "enter", *"90s", "enter")
        assert chosen == [90]


@pytest.mark.parametrize(
    ("reads", "keys"),
    [
        (["\x1b\r"], ["escape", "enter"]),
        (["\x1b", "n"], ["escape", "n"]),
        (["\x1b\x1by"], ["escape", "escape", "y"]),
        (["\x1bb\x1b\x7f"], ["escape", "b", "escape", "backspace"]),
        (["\x1b\x1b[A", "\x1b", "OB"], ["escape", "up", "down"]),
    ],
)
def test_escape_is_never_merged_with_the_next_key(reads, keys):
    parser = KeyParser()
    assert [event.key for read in reads for event in parser.feed(read)] == keys


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 6, 8, 12])
@piloted
async def test_only_jobs_that_were_on_screen_are_cleaned(carried_out, seconds, rows):
    async with showing(ReplayedMonitor(mixed()), (40, rows)) as screen:
        await press(screen, "c")
        was_counting = "Cancelling 1" in screen.text
        assert not was_counting or "1 zombie" in screen.words
        await seconds(screen, 10)
        assert carried_out == ([("clean", "1")] if was_counting else [])
        assert was_counting or rows < 8
        carried_out.clear()
        await press(screen, "escape", "c")
        seen = ""
        while not carried_out and seen.count("\n") < 4:
            seen += f"{screen.words}\n"
            await press(screen, "y")
            await seconds(screen, 0)
        if rows == 2:
            assert carried_out == []
            assert "Enlarge the pane" in screen.text
        else:
            assert carried_out == [("clean", "1", "2")]
            assert "2 zombie" in seen


@piloted
async def test_hiding_the_list_ends_the_countdown_for_good(carried_out, seconds):
    async with showing(ReplayedMonitor(mixed())) as screen:
        await press(screen, "c")
        await screen.resize(70, 20)
        assert "Cancelling 1 in 5 s" in screen.text
        await screen.resize(40, 3)
        await screen.resize(80, 24)
        await seconds(screen, 10)
        assert carried_out == []


@piloted
async def test_presumed_zombies_alone_get_no_countdown(carried_out, seconds):
    replay = Replay().queue([job(2, run_seconds=7200.0)]).scheduler([])
    async with showing(ReplayedMonitor(replay)) as screen:
        await press(screen, "c", "enter")
        await seconds(screen, 10)
        assert "Only if you press y" in screen.text
        assert carried_out == []


@piloted
async def test_neither_pasted_text_nor_a_click_is_consent(carried_out, seconds):
    async with showing(ReplayedMonitor(mixed()), (140, 24)) as screen:
        await screen.click("x cancel", times=2)
        await screen.paste("y")
        await screen.click("y cancel 1 job")
        await screen.click("esc keep")
        assert "Nothing was changed" in screen.text
        await press(screen, "c")
        await screen.click("enter now")
        await screen.mouse("Only if", events.MouseScrollDown)  # which ends the countdown
        await seconds(screen, 10)
        assert screen.sheet == "Confirm"
        assert carried_out == []


@piloted
async def test_what_was_seen_inside_a_job_is_shown_under_it():
    monitor = ReplayedMonitor(mixed())
    (cluster,) = monitor.assessment.clusters
    jobs = tuple(v._replace(seen_inside=f"only a shell in {v.job.id}") for v in cluster.jobs)
    async with showing(monitor, (140, 30)) as screen:
        await screen.publish(monitor.assessment._replace(clusters=(cluster._replace(jobs=jobs),)))
        assert "Inside only a shell in 1" in screen.words
        await press(screen, "c")
        assert "only a shell in 2" in screen.words.partition("Only if you press y")[2]
        assert screen.text.count("only a shell in 2") == 1


@piloted
async def test_read_only_has_no_action_keys(carried_out):
    async with showing(ReplayedMonitor(mixed(), read_only=True)) as screen:
        assert "read-only" in screen.lines[0]
        assert "clean" not in screen.lines[-1]
        bound = {active.binding.action for active in screen.app.active_bindings.values()}
        offered = {c.title.lower() for c in screen.app.get_system_commands(screen.app.screen)}
        assert "log" in bound & offered
        assert not (bound | offered) & {"clean", "cancel", "release", "timeout", "idle timeout"}
        for key in "cxrt":
            await screen.press(key)
            assert screen.sheet is None
            assert "This screen is read-only" in screen.text
        await screen.press("enter", "x", "y")
        assert screen.sheet == "Details"
        assert carried_out == []


@piloted
async def test_a_forbidden_job_gives_its_reason():
    replay = Replay().queue([job(1, forbidden="you may not delete pods")]).scheduler([])
    async with showing(ReplayedMonitor(replay), (119, 24)) as screen:
        assert "x cancel" not in screen.lines[-1]
        await screen.press("x")
        assert "you may not delete pods" in screen.words
        assert screen.sheet is None


@piloted
async def test_the_keyboard_works_during_an_action_and_its_failure_is_shown(monkeypatch):
    answer = threading.Event()

    def slow(monitor, plan, progress):
        progress("asking the controller")
        answer.wait(30)
        raise SourceError("the controller is down")

    monkeypatch.setattr(confirm, "carry_out", slow)
    async with showing(ReplayedMonitor(mixed())) as screen:
        await press(screen, "c", "enter")
        await screen.shows("asking the controller")
        await screen.press("escape", "end", "x")
        assert "still under way" in screen.text
        assert "cancelling 1 job…" in screen.lines[0]
        assert screen.cursor_row.split()[0] == "12"
        answer.set()
        await screen.shows("Could not clean: the controller is down")
        assert "cancelling" not in screen.lines[0]


@piloted
async def test_the_timeout_offers_five_minutes_and_takes_any_duration_or_off(monkeypatch):
    chosen = []
    monkeypatch.setattr(
        timeout, "set_timeout", lambda _, plan: chosen.append(plan.seconds) or "Set"
    )
    async with showing(ReplayedMonitor(mixed())) as screen:
        for typed in ("", "1h 30 min", "off"):
            await screen.type("t", *typed)
            await screen.press("enter")
            await screen.until(lambda: screen.sheet is None)
        await screen.press("t", *"10", "enter")
        assert "needs a unit" in screen.words
        assert chosen == [300, 5400, None]


@piloted
async def test_no_run_of_keys_clicks_sizes_and_readings_crashes_it_or_skips_consent(
    carried_out, seconds
):
    chance = random.Random(1)
    named = ["up", "down", "end", "home", "pagedown", "tab", "escape", "escape", "backspace"]
    keys = [*"cxrtlfeTos?/ anN1é<>-", *named]
    makers = (situations.orphan_pod, situations.stagger, situations.idle_deadlock, mixed, Replay)
    assessments = [make().assess() for make in makers]
    async with showing(ReplayedMonitor(mixed())) as screen:
        for _ in range(10):
            screen.session.monitor.publish(chance.choice(assessments))
            width, height = chance.randrange(1, 170), chance.randrange(3, 50)
            screen.type_ahead(*chance.choices(keys, k=8))
            await screen.resize(width, height)
            await screen.click((chance.randrange(width), chance.randrange(max(1, height - 1))))
            assert len(screen.lines) == height
        assert carried_out == []
