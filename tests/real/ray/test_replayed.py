"""3,000 tasks at full size, through the real commands, from a stand-in dashboard."""

import re

from tests.lab.ray_replay import Dashboard, staggered_run


def test_three_thousand_tasks_give_both_findings_and_a_timeline(user, pane):
    with Dashboard(staggered_run()) as dashboard:
        status = user.status("--scheduler", dashboard.url)
        (cluster,) = status["clusters"]
        assert (cluster["jobs_running"], cluster["workers_registered"]) == (63, 60)
        found = {one["kind"]: one for one in status["findings"]}
        assert found["stagger"]["summary"] == (
            "878 tasks have waited 45s beside 900 free CPUs; 3 instances have not joined."
        )
        facts = {"nodes": ["ip-198-51-100-27"], "tasks": 57, "typical_tasks": 35}
        assert found["imbalance"]["facts"] == facts

        screen = pane("scalewatch", "--scheduler", dashboard.url)
        screen.wait_for("878 tasks have waited")
        screen.press("T")
        rows = screen.wait_for("3,000 tasks").splitlines()
        assert [row for row in rows if re.search(r"198.51.100.27 +57 ", row)]
        task_lists = [path for path, _ in dashboard.requests if "/tasks?" in path]
        assert sum("filter" not in path for path in task_lists) == 1
        assert len(task_lists) <= 4
