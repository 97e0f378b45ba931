from tests.builders import Replay, job, worker

DAY = 86400.0
WHY = "it has no controller to recreate it elsewhere"


def pod(name, node="n1", days=9, **fields):
    return job(name, **{"hosts": (node,), "run_seconds": days * DAY, "pins": WHY, **fields})


def findings(pods, **scheduler):
    found = Replay().queue(pods).scheduler(**scheduler).assess().findings
    return [finding for finding in found if finding.kind == "pinned-node"]


def test_the_longest_held_node_leads():
    pods = [pod("a", "n2", days=2), pod("b"), pod("c"), pod("movable", "n3", days=20, pins="")]
    (finding,) = findings(pods, failure=("ended", "it ended"))
    assert finding.summary == (
        "Pod dask-worker: its scheduler is gone; it has kept node n1 from scaling down for 9 days. "
        "In all, 3 dead pods hold 2 nodes."
    )
    assert (finding.jobs, finding.facts["nodes"]) == (("b", "c", "a"), ["n1", "n2"])
    assert "Other pods may hold that node too" in finding.advice


def test_a_pod_that_may_be_alive_is_not_blamed():
    assert findings([pod("a")], failure=("timeout", "no answer")) == []
    assert findings([pod("a")], workers=[worker("a")]) == []


def test_it_says_when_a_live_worker_holds_the_node_too():
    (finding,) = findings([pod("live"), pod("dead")], workers=[worker("live")])
    assert finding.jobs == ("dead",)
    assert "Other workers hold that node too" in finding.advice
