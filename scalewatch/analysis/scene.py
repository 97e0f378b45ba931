"""What a finding may look at."""

from typing import NamedTuple

from scalewatch.model.assessment import ClusterView, Rules
from scalewatch.model.jobs import Job, Node


class Scene(NamedTuple):
    now: float
    rules: Rules
    clusters: tuple[ClusterView, ...]
    needy: tuple[Job, ...]  # the user's queued jobs that have a `need`, workers or not
    nodes: tuple[Node, ...]
