"""The EC2 adapter."""

import os
import time
import zlib
from collections.abc import Sequence
from importlib.util import find_spec

from scalewatch.batch.base import BatchSystem
from scalewatch.batch.ec2.api import DEADLINE_SECONDS, Api, Listing
from scalewatch.batch.ec2.choice import terminating_clusters
from scalewatch.batch.ec2.instances import Instance, is_ec2_network, to_instances
from scalewatch.batch.ec2.relay import HeadRelay
from scalewatch.model.errors import SourceError
from scalewatch.model.jobs import Job, Presence, Queue, QueueRef, Script
from scalewatch.model.launches import Target
from scalewatch.model.relay import Relay
from scalewatch.settings import Settings

# These choose the account and region. None is a secret.
_CHOOSERS = (
    "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_DEFAULT_REGION", "AWS_REGION", "AWS_ACCESS_KEY_ID",
    "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2",
)  # fmt: skip
_REUSE_SECONDS = 60.0


class EC2(BatchSystem):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._api = Api()
        self._last: tuple[float, Listing] | None = None

    def find(self) -> Presence:
        # Even looking for credentials can dial the metadata address, so it waits to be asked.
        if "ec2" not in self.settings.batch:
            return Presence(absence="EC2 is read only with --batch ec2")
        if not find_spec("boto3"):
            return Presence(absence="boto3 is not installed; pip install boto3")
        chosen = repr([os.environ.get(name) for name in _CHOOSERS]).encode()
        query = f"{zlib.crc32(chosen):08x} {self.settings.user or ''}"
        return Presence((QueueRef("ec2", "ec2", query, deadline_seconds=DEADLINE_SECONDS),))

    def list_jobs(self, ref: QueueRef, *, fresh: bool) -> Queue:
        return Queue(tuple(instance.job for instance in self._instances(self._list())))

    def read_scripts(self, ref: QueueRef, jobs: Sequence[Job]) -> dict[str, Script | str]:
        scripts = {one.job.script_key: one.script for one in self._instances(self._recent())}
        gone = "EC2 no longer lists this instance"
        return {job.script_key: scripts.get(job.script_key, gone) for job in jobs}

    def cancel(self, ref: QueueRef, jobs: Sequence[Job], reason: str) -> dict[str, str]:
        problems, to_stop, to_terminate = {}, [], []
        for job in jobs:
            if job.cancelling.forbidden:
                problems[job.id] = job.cancelling.forbidden
            elif job.cancelling.method == "terminate":
                to_terminate.append(job.handle)
            else:
                to_stop.append(job.handle)
        problems |= self._end(to_stop, terminate=False)
        problems |= self._end(to_terminate, terminate=True)
        return problems

    def relay(self, target: Target) -> Relay | None:
        return HeadRelay(target, self._recent) if is_ec2_network(target.network) else None

    def _end(self, ids: list[str], terminate: bool) -> dict[str, str]:
        if not ids:
            return {}
        try:
            self._api.end(ids, terminate=terminate)
        except SourceError as error:
            if len(ids) == 1 or not any(one in str(error) for one in ids):
                return dict.fromkeys(ids, str(error))
            # One protected or vanished instance fails the whole request.
            half = len(ids) // 2
            return self._end(ids[:half], terminate) | self._end(ids[half:], terminate)
        return {}

    def _list(self) -> Listing:
        listing = self._api.describe()
        self._last = (time.monotonic(), listing)
        return listing

    def _recent(self) -> Listing:
        last = self._last
        return last[1] if last and time.monotonic() - last[0] < _REUSE_SECONDS else self._list()

    def _instances(self, listing: Listing) -> list[Instance]:
        terminating = terminating_clusters(listing.region) if listing.instances else {}
        return to_instances(listing, terminating, own=self.settings.user is None)
