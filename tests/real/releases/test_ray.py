"""A real head, and a node that is a local job."""

from tests.lab.ray import ADDRESS, SMALL, Ray
from tests.lab.status import QUICK
from tests.real.releases.scene import wait_to_say

ANY_PORTS = "--dashboard-agent-listen-port=0 --min-worker-port=0 --max-worker-port=0"
TWO_STEPS = """
@ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.01})
def first(path):
    while not os.path.exists(path):
        time.sleep(0.2)
    return "done"

@ray.remote(resources={"licence": 1})
def second(word):
    return word.upper()
"""


def test_a_node_stays_for_a_task_that_waits_on_an_earlier_step(user):
    with Ray(user) as ray:
        join = f"ray start --address={ADDRESS} --block --num-cpus=1 {SMALL} {ANY_PORTS}"
        node = user.spawn(*join.split(), '--resources={"licence": 1}')
        ray.wait_for_nodes(1)
        driver, gate = ray.driver(), user.home / "gate"
        driver.run(f"{TWO_STEPS}\nresult = second.remote(first.remote({str(gate)!r}))")
        guard = user.spawn("scalewatch", "guard", "--idle", "5s", *QUICK)
        wait_to_say(guard, f"Spared {node.pid}: a waiting task needs CPU=1 and licence=1")
        gate.touch()
        assert driver.run("ray.get(result, timeout=100)") == "DONE"
