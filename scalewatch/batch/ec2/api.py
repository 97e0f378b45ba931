"""Calls to EC2, with every failure put in words."""

import threading
import time
from collections.abc import Callable, Sequence
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar

from scalewatch.host.deadline import within
from scalewatch.host.text import safe_line
from scalewatch.model.errors import SourceError
from scalewatch.model.limits import MAX_JOBS

T = TypeVar("T")
Row = dict[str, Any]
CLUSTER_TAG = "ray-cluster-name"
DEADLINE_SECONDS = 40.0
_PAGE_SIZE = 1000  # the most that EC2 allows
_THROTTLED = ("RequestLimitExceeded", "Throttling", "ThrottlingException", "EC2ThrottledException")
_BAD_CREDENTIALS = ("AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch")
_EXPIRED = ("ExpiredToken", "RequestExpired")
_LOG_IN = "run `aws configure` or `aws sso login`, or set AWS_PROFILE"


class Listing(NamedTuple):
    instances: list[Row]
    now_epoch: float  # on Amazon's clock, like the instances' own times
    region: str


class Api:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cached_client: Any = None

    def describe(self) -> Listing:
        """Every instance that belongs to a Ray cluster, in any state."""
        return self._call("ec2:DescribeInstances", _describe)

    def end(self, instance_ids: Sequence[str], *, terminate: bool) -> None:
        ids = list(instance_ids)
        if terminate:
            self._call("ec2:TerminateInstances", lambda c: c.terminate_instances(InstanceIds=ids))
        else:
            self._call("ec2:StopInstances", lambda c: c.stop_instances(InstanceIds=ids))

    def _call(self, action: str, work: Callable[[Any], T]) -> T:
        def attempt() -> T:
            from botocore.exceptions import BotoCoreError, ClientError
            from botocore.parsers import ResponseParserError

            try:
                return work(self._client())
            except (BotoCoreError, ClientError, ResponseParserError, ValueError) as error:
                # A new client picks up credentials that the user has renewed meanwhile.
                self._cached_client = None
                raise _in_words(error, action) from None

        return within(DEADLINE_SECONDS, action, attempt)

    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        with self._lock:
            if self._cached_client is None:
                # The standard mode waits longer after each throttled attempt, with jitter.
                retries = {"mode": "standard", "total_max_attempts": 4}
                config = Config(connect_timeout=4, read_timeout=20, retries=retries)
                self._cached_client = boto3.session.Session().client("ec2", config=config)
            return self._cached_client


def _describe(client: Any) -> Listing:
    instances: list[Row] = []
    now_epoch = time.time()
    for page in client.get_paginator("describe_instances").paginate(
        Filters=[{"Name": "tag-key", "Values": [CLUSTER_TAG]}],
        PaginationConfig={"PageSize": _PAGE_SIZE},
    ):
        if "Reservations" not in page:
            raise SourceError("the reply is not a list of instances; check AWS_ENDPOINT_URL")
        instances += [row for group in page["Reservations"] for row in group["Instances"]]
        if len(instances) > MAX_JOBS:
            raise SourceError(f"EC2 lists more than the limit of {MAX_JOBS:,} instances", "limit")
        if date := page["ResponseMetadata"]["HTTPHeaders"].get("date"):
            now_epoch = parsedate_to_datetime(date).timestamp()
    return Listing(instances, now_epoch, client.meta.region_name)


def _in_words(error: Exception, action: str) -> SourceError:
    from botocore import exceptions

    said = safe_line(str(error), 300)
    if isinstance(error, exceptions.NoCredentialsError):
        return SourceError(f"no AWS credentials were found; {_LOG_IN}", "auth")
    if isinstance(error, exceptions.NoRegionError):
        return SourceError(
            "no AWS region is set; set AWS_DEFAULT_REGION to the one in your cluster's YAML file"
        )
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return SourceError(f"EC2 cannot be reached: {said}")
    if not isinstance(error, exceptions.ClientError):
        return SourceError(f"AWS cannot be used: {said}")
    code = error.response.get("Error", {}).get("Code", "")
    if code in _THROTTLED:
        return SourceError("EC2 is throttling this account's requests; try again later", "limit")
    if code in _BAD_CREDENTIALS:
        return SourceError(f"AWS rejected your credentials ({code}); {_LOG_IN}", "auth")
    if code in _EXPIRED:
        return SourceError(f"your AWS credentials have expired ({code}); {_LOG_IN}", "auth")
    if code == "UnauthorizedOperation":
        return SourceError(f"your AWS credentials lack the permission {action}", "auth")
    return SourceError(said)
