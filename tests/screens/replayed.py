"""A monitor that serves replayed readings. `python -m tests.screens.replayed NAME` shows one."""

import sys

from scalewatch import ui
from scalewatch.model.errors import SourceError
from scalewatch.monitor.monitor import Monitor
from scalewatch.settings import Settings
from tests.screens.situations import SITUATIONS


class ReplayedMonitor(Monitor):
    """It is never started, so it reads nothing."""

    def __init__(self, replay, **settings):
        super().__init__(Settings(**settings))
        self.replay = replay
        self.assessment = replay.assess()
        self.logs = {}

    def publish(self, assessment=None):
        self.assessment = assessment or self.replay.assess()
        for callback in self._subscribers:
            callback(self.assessment)

    def look_at(self, job_ids):
        return self.assessment

    def look_at_doubtful(self):
        return self.assessment

    def read_log(self, view):
        if view.job.id in self.logs:
            return list(self.logs[view.job.id])
        if view.log is None:
            raise SourceError("it keeps no log")
        return list(view.log.last_lines)

    def read_tasks(self, cluster):
        return self.replay.tasks[cluster.id]


if __name__ == "__main__":
    sys.exit(ui.run(ReplayedMonitor(SITUATIONS[sys.argv[1]]())))
