from rich.text import Text

from scalewatch.model.assessment import Assessment, Finding
from tests.builders import NOW, Replay, job, launch, worker
from tests.screens import situations
from tests.screens.driving import piloted, showing
from tests.screens.replayed import ReplayedMonitor
from tests.screens.situations import mixed


@piloted
async def test_gauges_stand_side_by_side_above_the_worst_jobs():
    async with showing(ReplayedMonitor(mixed(queued=8))) as screen:
        at = next(y for y, line in enumerate(screen.lines) if "Jobs running" in line)
        assert "Workers registered" in screen.lines[at]
        jobs, workers = screen.lines[at + 1].split("7 +8 queued")
        assert "░" in jobs
        assert "4 of 7" in workers
        assert round(7 * workers.count("▒") / (workers.count("▒") + workers.count("█"))) == 3
        assert "3 working 1 idle 1 late 2 zombie" in screen.words
        assert "core-hours lost" in screen.text
        assert "zombie" in screen.cursor_row
        assert screen.lines[-1].startswith(" c clean 2")


@piloted
async def test_every_size_keeps_the_gauges_the_sentence_and_the_footer():
    async with showing(ReplayedMonitor(situations.idle_deadlock())) as screen:
        summary = screen.app.session.assessment.findings[0].summary
        for width in (40, 41, 63, 64, 80, 117, 300):
            for height in (8, 9, 12, 13, 24, 70):
                lines = screen.app.session.draw(width, height)
                screen.app.canvas.show(lines, width, height)
                assert len(lines) == height
                assert {len(line) for line in screen.lines} == {width}
                for wanted in ("Jobs running", "Workers registered", "1 of 1", summary, "q quit"):
                    assert wanted in screen.words, screen.text


@piloted
async def test_failed_starts_are_not_said_again_under_their_bad_node():
    monitor = ReplayedMonitor(mixed())
    (cluster,) = monitor.assessment.clusters
    bad_node = Finding("bad-node", cluster.id, ("1", "2", "3"), "Starts fail on n17.", "", {})
    async with showing(monitor) as screen:
        for jobs, is_said in ((("1", "2", "3"), False), (("1", "2", "3", "4"), True)):
            failed = Finding("failed-starts", cluster.id, jobs, "Some starts failed.", "", {})
            await screen.publish(monitor.assessment._replace(findings=(bad_node, failed)))
            assert bad_node.summary in screen.words
            assert (failed.summary in screen.words) == is_said
            assert ("f shows 1 more finding" in screen.words) != is_said


@piloted
async def test_a_resize_redraws():
    async with showing(ReplayedMonitor(mixed())) as screen:
        await screen.pilot.resize_terminal(40, 8)
        await screen.until(lambda: len(screen.lines) == 8)
        assert "4 of 7" in screen.text


@piloted
async def test_the_cursor_and_marks_follow_ids_when_rows_move():
    replay = Replay().queue(map(job, range(1, 6))).scheduler(map(worker, range(1, 6)))
    async with showing(ReplayedMonitor(replay)) as screen:
        await screen.press("down", " ")
        assert screen.cursor_row.split()[0] == "3"
        replay.wait(3).scheduler(map(worker, range(1, 5))).wait(3).queue(map(job, range(1, 6)))
        await screen.publish()
        assert screen.text.index("\n 5 ") < screen.text.index("\n 1 ")
        assert screen.cursor_row.split()[0] == "3"
        assert "\n●2 " in screen.text


@piloted
async def test_a_key_touches_only_visible_rows():
    class Counting(tuple):
        touched = 0

        def __iter__(self):
            for view in super().__iter__():
                Counting.touched += 1
                yield view

    monitor = ReplayedMonitor(mixed(queued=2000))
    (cluster,) = monitor.assessment.clusters

    def counted():
        return monitor.assessment._replace(
            clusters=(cluster._replace(jobs=Counting(cluster.jobs)),)
        )

    async with showing(monitor) as screen:
        await screen.publish(counted())
        await screen.press("down", "pagedown", "end", "up", " ")
        await screen.publish(counted())
        assert screen.cursor_row.split()[0] == cluster.jobs[-1].job.id
        assert Counting.touched < 20


@piloted
async def test_only_changed_cells_are_sent(monkeypatch):
    monitor = ReplayedMonitor(mixed())
    async with showing(monitor) as screen:
        sent = []
        monkeypatch.setattr(screen.app.canvas, "_write", sent.append)
        await screen.publish()
        assert sent == []
        await screen.publish(monitor.assessment._replace(taken_at=monitor.replay.now + 40))
        assert Text.from_ansi("".join(sent)).plain.count("30s ago") == 2
        assert len("".join(sent)) < 80


@piloted
async def test_typing_a_filter_presses_no_keys():
    async with showing(ReplayedMonitor(mixed())) as screen:
        await screen.press("/", *"cxyrtq")
        assert "No job matches" in screen.text
        assert len(screen.app.session.pages) == 1
        assert screen.app.return_code is None
        await screen.press("ctrl+u", *"LATE", "enter")
        assert "/LATE: 1 of 7" in screen.text
        assert screen.cursor_row.split()[:2] == ["3", "late"]
        await screen.press("escape")
        assert "has tasks" in screen.text


@piloted
async def test_a_failed_source_is_called_stale_with_its_message():
    replay = mixed().wait(130).queue(failure=("timeout", "squeue did not answer within 25 s"))
    async with showing(ReplayedMonitor(replay)) as screen:
        assert "slurm stale 2m" in screen.lines[0]
        assert "squeue did not answer within 25 s" in screen.words
        assert "c clean 0" in screen.lines[-1]


@piloted
async def test_many_clusters_get_a_line_each_and_the_troubled_one_opens():
    addresses = [f"tcp://192.0.2.1:{port}" for port in (7001, 7002, 7003)]
    replay = Replay().queue([(job(n), launch(n, address=a)) for n, a in enumerate(addresses)])
    for n, address in enumerate(addresses):
        replay.scheduler([worker(n)] * (n != 1), address=address)
    async with showing(ReplayedMonitor(replay)) as screen:
        assert screen.text.count("Jobs running") == 1
        assert screen.words.count("jobs 1 workers 1 of 1 1 working") == 2
        assert screen.cursor_row.split()[:2] == ["1", "late"]
        await screen.press("tab")
        assert screen.cursor_row.split()[:2] == ["2", "working"]
        assert "jobs 1 workers 0 of 1 1 late" in screen.words


@piloted
async def test_with_no_cluster_it_says_where_it_looked():
    async with showing(ReplayedMonitor(Replay())) as screen:
        await screen.publish(Assessment(NOW, settled=False))
        assert "No clusters" not in screen.text
        await screen.publish(Assessment(NOW, looked_for=("slurm: squeue is not on PATH",)))
        assert "squeue is not on PATH" in screen.text
        assert "scalewatch demo" in screen.text
        await screen.press("enter", "l", "e", "T", "c", "x", "r", "t", " ", "a", "tab", "end")
        assert len(screen.app.session.pages) == 1


@piloted
async def test_the_bell_rings_once_for_a_new_zombie_and_only_if_asked(monkeypatch):
    for asked in (True, False):
        replay = Replay().queue([job(1)]).scheduler([])
        async with showing(ReplayedMonitor(replay, bell=asked)) as screen:
            rings = []
            monkeypatch.setattr(screen.app, "bell", lambda rings=rings: rings.append(1))
            await screen.publish()
            assert rings == []
            replay.logs["1.log"] = situations.facts(situations.LOST)
            await screen.publish()
            await screen.publish()
            assert len(rings) == asked
