"""What the user may do in a namespace, known before it is tried."""

import time

from scalewatch.batch.kubernetes.client import Client
from scalewatch.batch.kubernetes.resources import ApiError, Json, Path

_REVIEWS = Path("", "selfsubjectrulesreviews", group="authorization.k8s.io/v1")
_REMEMBER_SECONDS = 300.0


class Rights:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, tuple[float, list[Json] | None]] = {}

    def allow(self, verb: str, path: Path) -> bool:
        """False only when the server's complete list of the user's rights leaves this out."""
        rules = self._rules(path.namespace)
        return rules is None or any(_covers(rule, verb, path) for rule in rules)

    def forget(self) -> None:
        self._known = {}

    def _rules(self, namespace: str) -> list[Json] | None:
        known = self._known.get(namespace)
        if known is None or time.monotonic() - known[0] > _REMEMBER_SECONDS:
            known = self._known[namespace] = (time.monotonic(), self._review(namespace))
        return known[1]

    def _review(self, namespace: str) -> list[Json] | None:
        try:
            review = self._client.call("POST", _REVIEWS, json={"spec": {"namespace": namespace}})
        except ApiError:
            return None
        status = review.get("status", {})
        # Cloud providers add rights of their own, which the review cannot list.
        return None if status.get("incomplete") else list(status.get("resourceRules") or ())


def _covers(rule: Json, verb: str, path: Path) -> bool:
    def has(key: str, *wanted: str) -> bool:
        return any(value == "*" or value in wanted for value in rule.get(key) or ())

    return (
        has("verbs", verb)
        and has("apiGroups", path.group.rpartition("/")[0])
        and has("resources", path.right, f"*/{path.right.partition('/')[2]}")
        and (not rule.get("resourceNames") or has("resourceNames", path.name))
    )
