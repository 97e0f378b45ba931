"""One cluster's view: its jobs' verdicts, and the figures over them."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Literal, NamedTuple

from scalewatch.analysis import trends, verdicts
from scalewatch.analysis.index import JobGroup
from scalewatch.analysis.join import HostMap, join
from scalewatch.analysis.join_history import JoinHistory
from scalewatch.analysis.orphans import Proof, prove_gone
from scalewatch.analysis.placement import PlacedJob
from scalewatch.analysis.running import AnsweringScheduler, running
from scalewatch.analysis.summary import sentence
from scalewatch.model.assessment import WORST_FIRST, ClusterView, JobView, Rules, Verdict
from scalewatch.model.launches import Target
from scalewatch.model.readings import SchedulerReading
from scalewatch.model.workers import Worker

_ByVerdict = dict[Verdict, list[JobView]]


class Members(NamedTuple):
    """A cluster before its verdicts."""

    id: str
    target: Target | None
    reading: SchedulerReading | None  # None until the scheduler has been tried
    live: list[PlacedJob]
    waiting: list[JobGroup]
    ended: list[JobGroup]
    scheduler_jobs: list[PlacedJob]


def build(members: Members, hosts: HostMap, rules: Rules, now: float) -> ClusterView:
    reading = members.reading
    state = reading.state if reading else None
    up = reading is not None and reading.stamp.failure is None and state is not None
    join_history = JoinHistory(state.worker_events if state else ())
    proofs = [] if up else [_proof(placed, members, rules) for placed in members.live]
    if up:
        live, strays = _with_an_answer(members, join_history, hosts, rules)
    else:
        live, strays = list(map(_unanswered, members.live, proofs, repeat(reading))), ()
    live.sort(key=lambda view: (WORST_FIRST.index(view.verdict), view.presumed, _order(view)))
    waiting = [_waiting(group, members, up, rules) for group in members.waiting]
    ended = [_ended(group, join_history, rules) for group in members.ended]
    parts = [_by_verdict(live), *waiting, *ended]
    counts = {verdict: sum(len(part.get(verdict, ())) for part in parts) for verdict in WORST_FIRST}
    for group, part in zip(members.waiting, waiting, strict=True):
        for view in chain.from_iterable(part.values()) if group.left_out else ():
            counts[view.verdict] += view.job.copies - 1

    expected = [view.expected for view in live if view.expected != 0]
    scheduler = _scheduler_state(up, counts["orphan"], proofs, members)
    sample = next(chain(members.live, *(b.jobs for b in members.waiting + members.ended)), None)
    engine = members.target.engine if members.target else sample.launch.engine if sample else ""
    queues = [group.jobs[0].queue for group in members.waiting] + [p.queue for p in members.live]
    heads = [p.job.state for p in members.scheduler_jobs if p.expected == 0]
    queued = sum(len(group.jobs) + group.left_out for group in members.waiting)
    registered = len(state.snapshot.workers) if state and up else 0 if scheduler == "gone" else None
    cluster = ClusterView(
        id=members.id,
        engine=engine,
        title=(state.snapshot.title if state else "")
        or (sample.launch.title if sample else "")
        or engine,
        target=members.target,
        scheduler=scheduler,
        scheduler_note="" if up else _why_unanswered(reading, sample),
        jobs=tuple(chain(*(part.get(verdict, ()) for verdict in WORST_FIRST for part in parts))),
        live=tuple(live),
        ended=tuple(chain(*(part["ended"] for part in ended))),
        counts={verdict: count for verdict, count in counts.items() if count},
        jobs_running=len(expected),
        jobs_queued=queued - heads.count("queued") - heads.count("held"),
        jobs_stale=any(queue.stamp.failure for queue in queues),
        workers_expected=None if None in expected else sum(filter(None, expected)),
        workers_registered=registered,
        snapshot=state.snapshot if state else None,
        strays=strays,
        worker_events=state.worker_events if state else (),
        queue=sample.queue.ref if sample else None,
    )
    return trends.with_trends(cluster, reading, now)._replace(sentence=sentence(cluster))


def _order(view: JobView) -> tuple[int, str]:
    return len(view.job.id), view.job.id


def _by_verdict(views: Sequence[JobView]) -> _ByVerdict:
    grouped: _ByVerdict = {}
    for view in views:
        grouped.setdefault(view.verdict, []).append(view)
    return grouped


def _with_an_answer(
    members: Members, join_history: JoinHistory, hosts: HostMap, rules: Rules
) -> tuple[list[JobView], tuple[Worker, ...]]:
    assert members.reading is not None
    assert members.reading.state is not None
    state, read_at = members.reading.state, members.reading.stamp.taken_at
    joined = join(members.live, state.snapshot.workers, hosts)
    lately = read_at - rules.zombie_after_seconds / 2
    recent_joiners = sorted(
        placed.started_at
        for placed in members.live
        if (share := joined.shares.get(placed.job.id))
        and join_history.last_join_at(share.workers or share.pool[:50]) >= lately
    )
    answering = AnsweringScheduler(
        state, read_at, joined, hosts, join_history, recent_joiners, rules
    )
    return [running(placed, answering) for placed in members.live], joined.strays


def _proof(placed: PlacedJob, members: Members, rules: Rules) -> Proof:
    if members.reading is None:
        return Proof()
    return prove_gone(placed, members.reading, members.scheduler_jobs, rules)


def _why_unanswered(reading: SchedulerReading | None, sample: PlacedJob | None) -> str:
    if reading is not None and reading.stamp.failure is not None:
        return reading.stamp.failure.message
    if sample is not None and sample.target is None:
        return sample.doubt
    return "its scheduler has not been read yet"


def _unanswered(placed: PlacedJob, proof: Proof, reading: SchedulerReading | None) -> JobView:
    if proof.gone:
        return verdicts.orphan(placed, proof)
    why = _why_unanswered(reading, placed)
    view = verdicts.unknown(placed, why, why, proof.lacking, placed.doubt * (placed.doubt != why))
    if placed.target is None and not view.advice:
        view = view._replace(advice="Name its scheduler in the script, or let the job keep a log.")
    return view


def _waiting(group: JobGroup, members: Members, up: bool, rules: Rules) -> _ByVerdict:
    def judge() -> _ByVerdict:
        views, twin = [], None
        for placed in group.jobs:
            if not up and members.reading and (proof := _proof(placed, members, rules)).gone:
                views.append(verdicts.orphan(placed, proof))
            else:
                views.append(twin := verdicts.waiting(placed, twin))
        return _by_verdict(sorted(views, key=_order))

    if up or members.reading is None:
        return group.cached(None, judge)
    # The oldest and the newest job stand for the rest in noticing that the proof has changed.
    ends = group.jobs[0], group.jobs[-1]
    stamp = members.reading.stamp
    proofs = [bool(_proof(placed, members, rules).gone) for placed in ends]
    return group.cached((stamp.failure, stamp.failures.bit_length(), proofs, rules), judge)


def _ended(group: JobGroup, join_history: JoinHistory, rules: Rules) -> _ByVerdict:
    def judge() -> _ByVerdict:
        newest_first = sorted(group.jobs, key=lambda placed: placed.job.times.ended_seconds_ago)
        return {
            "ended": [verdicts.ended(p, join_history.has_joined(p), rules) for p in newest_first]
        }

    return group.cached((rules, join_history.is_empty), judge)


def _scheduler_state(
    up: bool, orphans: int, proofs: Sequence[Proof], members: Members
) -> Literal["up", "gone", "unknown"]:
    if up:
        return "up"
    kinds = Counter(
        "none" if not p.gone else "job" if p.for_this_job_only else "all" for p in proofs
    )
    if kinds["all"] or (orphans and not kinds["none"]):
        return "gone"
    failure = members.reading.stamp.failure if members.reading else None
    finished = members.ended and not members.live and not members.waiting
    return (
        "gone" if finished and failure and failure.kind in ("no-listener", "ended") else "unknown"
    )
