import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from scalewatch.model.launches import NOT_A_WORKER
from scalewatch.model.workers import Task, TaskSample
from scalewatch.ui import lines, look
from scalewatch.ui.overview.gauges import bar
from scalewatch.ui.pages import log, tasks
from tests.builders import Replay, job, launch, worker
from tests.screens import situations
from tests.screens.driving import piloted, showing
from tests.screens.replayed import ReplayedMonitor
from tests.screens.situations import LOST, mixed

HOSTILE = "[/tmp/x][bold]\x1b]0;title\x07\x1b[2J\x9b1m\u202e\udce9\n日本é"
VIEW_KEYS = ("enter", "l", "f", "e", "T", "o", "s", "?", "c", "x", "r", "t")


def text_of(drawn):
    return ["".join(text for text, _ in line) for line in drawn]


@piloted
async def test_details_give_the_evidence_the_advice_and_the_log():
    monitor = ReplayedMonitor(mixed())
    monitor.logs["1"] = ["its very last words"]
    view = monitor.replay.views()["1"]
    async with showing(monitor, (200, 40)) as screen:
        await screen.press("/", *"lost", "enter", "enter")
        await screen.shows("its very last words")
        for text in (*view.evidence, view.advice):
            assert " ".join(text.split()) in screen.words


@piloted
async def test_the_log_follows_searches_and_marks_the_evidence(monkeypatch):
    monkeypatch.setattr(log, "_FOLLOW_SECONDS", 0.01)
    monitor = ReplayedMonitor(mixed())
    monitor.logs["1"] = [*LOST.splitlines(), *(f"step {n};" for n in range(100))]
    async with showing(monitor) as screen:
        await screen.press("/", *"lost", "enter", "l")
        await screen.shows("step 99;")
        monitor.logs["1"].append("step 100;")
        await screen.shows("step 100;")
        await screen.press("/", *"STEP 5", "enter", "n")
        assert screen.lines[1].strip() == "step 50;"
        assert "11 matches" in screen.lines[-1]
        await screen.press("e")
        assert screen.lines[1].startswith("›distributed.")


@piloted
async def test_a_finding_leads_to_its_jobs():
    monitor = ReplayedMonitor(situations.slow_join())
    finding = monitor.assessment.findings[0]
    async with showing(monitor) as screen:
        await screen.press("f")
        assert finding.advice in screen.words
        await screen.press("enter")
        assert "finding: 51 of 100" in screen.text


@piloted
async def test_joins_exits_and_other_jobs_are_listed():
    replay = Replay().queue([job(1), job(2), (job(9, name="jupyter"), NOT_A_WORKER)]).scheduler([])
    replay.wait(30).scheduler([worker(1), worker(2)]).wait(30).scheduler([worker(2)])
    async with showing(ReplayedMonitor(replay)) as screen:
        await screen.press("e")
        assert "2 joins, 1 exit" in screen.text
        assert "left w-1" in screen.words
        await screen.press("escape", "o")
        assert "9 running jupyter n1" in screen.words


def test_the_task_timeline_places_tasks_in_time_and_says_when_it_is_cut_short():
    sample = TaskSample((Task("a", 1, 100, 100, 76), Task("b", 1, 100, 25), Task("b", 1, 9, 9)), 50)
    drawn = text_of(tasks.timeline(sample, {"a": "early", "b": "tardy", "c": "unused"}, 118))
    rows = {line.split()[0]: line[17:] for line in drawn[-3:]}
    assert list(rows) == ["tardy", "early", "unused"]
    assert len(rows["early"].rstrip()) == 25
    assert len(rows["tardy"].lstrip()) == 25
    assert not rows["unused"].strip()
    assert "listed 3 of 50 tasks" in drawn[1]


def poisoned(value, field=""):
    """The same value with hostile text in every string that is not one of our own words."""
    if field in ("verdict", "state", "scheduler", "match", "engine", "launcher", "on_cancel"):
        return value
    if isinstance(value, str):
        return HOSTILE + value if field != "forbidden" else value
    if hasattr(value, "_fields"):
        return type(value)(*map(poisoned, value, value._fields))
    return tuple(map(poisoned, value)) if isinstance(value, tuple) else value


@pytest.mark.parametrize(("size", "ascii_only"), [((40, 8), True), ((100, 40), False)])
@piloted
async def test_hostile_text_in_every_field_stays_text_on_every_page(size, ascii_only):
    monitor = ReplayedMonitor(situations.idle_deadlock(), ascii=ascii_only)
    monitor.logs[HOSTILE + "41"] = [HOSTILE]
    spoilt = poisoned(monitor.assessment._replace(other_jobs=(job(9),), notes=("",)))
    async with showing(monitor, size) as screen:
        await screen.publish(spoilt)
        assert "[/tmp/x][bold]" in screen.text
        for key in VIEW_KEYS:
            await screen.press(key)
            for line in screen.lines:
                assert line.isprintable()
                assert line.isascii() or not ascii_only
                assert cell_len(line) == size[0]
            await screen.press("escape")


@given(st.lists(st.text(max_size=30), max_size=4), st.integers(0, 50))
def test_a_fitted_line_never_holds_a_control_or_overflows(texts, width):
    fitted = [text for text, _ in lines.fit([(text, "") for text in texts], width)]
    assert sum(map(cell_len, fitted)) == width
    assert not any(char < " " or "\x7f" <= char <= "\x9f" for char in "".join(fitted))


@pytest.mark.parametrize(
    ("filled", "total", "drawn"),
    [(999, 1000, "███▒"), (1, 1000, "█▒▒▒"), (0, 5, "▒▒▒▒"), (7, 5, "████"), (0, 0, "░░░░")],
)
def test_a_bar_hides_neither_one_missing_nor_one_present(filled, total, drawn):
    assert text_of([bar(filled, total, 4, "", ("▒", ""))]) == [drawn]
    assert text_of([bar(filled, total, 0, "", ("▒", ""))]) == [""]


@pytest.mark.parametrize(
    ("env", "plain"),
    [
        ({"LANG": "en_GB.UTF-8"}, False),
        ({"LANG": "C", "LC_CTYPE": "de_DE.utf8"}, False),
        ({"LANG": "en_GB.UTF-8", "LC_ALL": "C"}, True),
        ({"LANG": "de_DE.ISO-8859-1"}, True),
        ({}, True),
    ],
)
def test_the_locale_decides_between_blocks_and_ascii(env, plain):
    assert look.lacks_unicode(env) == plain


@piloted
async def test_notes_and_the_reason_for_keeping_a_job_are_shown():
    replay = Replay().queue([(job(1), launch(1, worker_only=False, other_work="rsync"))])
    replay.scheduler([], notes=("3 of 8 targets done",)).logs["1.log"] = situations.facts(LOST)
    async with showing(ReplayedMonitor(replay)) as screen:
        assert "3 of 8 targets done" in screen.text
        await screen.press("enter")
        assert "Kept it does other work too: rsync" in screen.words
