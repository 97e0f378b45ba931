"""Where objects live in the API, and what its refusals mean."""

from typing import Any, NamedTuple
from urllib.parse import quote

from scalewatch.host.text import safe_line, sanitize
from scalewatch.model.errors import SourceError

Json = dict[str, Any]
_VERBS = {"GET": "get", "POST": "create", "PATCH": "patch", "DELETE": "delete"}


class Path(NamedTuple):
    namespace: str  # empty for all of them
    resource: str
    name: str = ""
    part: str = ""  # a subresource and anything after it
    group: str = "v1"  # with its version, as in apiVersion

    def for_kr8s(self) -> dict[str, str]:
        if not self.resource:
            return {"base": self.group, "version": ""}
        url = "/".join(filter(None, (self.resource, quote(self.name, safe=":"), self.part)))
        return {"version": self.group, "namespace": quote(self.namespace, safe=""), "url": url}

    @property
    def right(self) -> str:
        """The resource as a Role names it."""
        return "/".join(filter(None, (self.resource, self.part.partition("/")[0])))


def missing_right(verb: str, resource: str, namespace: str) -> str:
    where = f"namespace {sanitize(namespace)}" if namespace else "all namespaces"
    return f"you lack the right to {verb} {resource} in {where}"


class ApiError(SourceError):
    def __init__(self, status: int, method: str, path: Path, said: str = "") -> None:
        verb = "list" if method == "GET" and not path.name else _VERBS.get(method, method)
        said = safe_line(said, 240)
        if status == 401:
            message = (
                "Kubernetes rejected your credentials, which may have expired; "
                "sign in again, so that `kubectl get pods` works"
            )
        elif status == 403 and (not said or " cannot " in said):
            other = ", or choose another with --namespace" if verb == "list" else ""
            lack = missing_right(verb, path.right, path.namespace)
            message = f"{lack}; ask the cluster's administrator{other}"
        else:
            message = f"Kubernetes could not {verb} {path.right}: {said or f'HTTP {status}'}"
        super().__init__(message, "auth" if status in (401, 403) else "other")
        self.status = status
