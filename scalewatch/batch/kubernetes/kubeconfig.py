"""Which API server to ask, and as whom, found by kubectl's rules.

kr8s can read a kubeconfig too, but importing it takes a quarter of a second, and it takes the
namespace from the current context even when another was chosen.
"""

import os
from typing import NamedTuple

from scalewatch.batch.kubernetes.resources import Json
from scalewatch.host import files
from scalewatch.host.text import sanitize
from scalewatch.model.addresses import join_address, split_address
from scalewatch.model.errors import SourceError
from scalewatch.model.words import listing

ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class Access(NamedTuple):
    """`user` holds secrets, so this is never stored or shown."""

    context: str  # empty for the pod's own account
    namespace: str
    cluster: Json
    user: Json

    @property
    def server(self) -> str:
        return str(self.cluster["server"]).rstrip("/")

    @property
    def host_and_port(self) -> tuple[str, int]:
        scheme, host, port = split_address(self.server)
        return host, port or (80 if scheme == "http" else 443)

    def network(self, namespace: str) -> str:
        """Names the place where the addresses in that namespace's pods mean something."""
        host, port = self.host_and_port
        return f"{namespace}@{host}:{port}"

    @property
    def is_inside(self) -> bool:
        """Whether this process runs in a pod of that same cluster."""
        host, own = self.host_and_port[0], os.environ.get("KUBERNETES_SERVICE_HOST")
        return bool(own) and (host == own or host.split(".")[:2] == ["kubernetes", "default"])


def kubeconfig_paths() -> list[str]:
    named = os.environ.get("KUBECONFIG") or "~/.kube/config"
    return [os.path.abspath(os.path.expanduser(path)) for path in named.split(os.pathsep) if path]


def find_access(context: str | None) -> Access | None:
    """None when there is neither a kubeconfig nor an in-cluster account."""
    tables: dict[str, dict[str, Json]] = {"context": {}, "cluster": {}, "user": {}}
    current = ""
    for path in kubeconfig_paths():
        try:
            text = files.read_text(path)
        except files.MissingFileError:
            continue
        named_current = _add_entries(tables, path, text)
        current = current or named_current
    if context or tables["context"]:
        return _choose(tables, context or current)
    return _own_account()


def _add_entries(tables: dict[str, dict[str, Json]], path: str, text: str) -> str:
    """Returns the file's current context. Of two entries with one name, the first counts."""
    import yaml

    try:
        config = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
        for kind, table in tables.items():
            for entry in config.get(f"{kind}s") or ():
                values = _with_whole_paths(dict(entry.get(kind) or {}), os.path.dirname(path))
                table.setdefault(str(entry["name"]), values)
        return str(config.get("current-context") or "")
    except (
        yaml.YAMLError,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        RecursionError,
    ) as error:
        # Only the line's number: the parser's own message quotes the line, which may be a token.
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 1}" if mark else ""
        raise SourceError(
            f"{sanitize(path)} is not a valid kubeconfig{where}; `kubectl config view` shows why"
        ) from None


def _with_whole_paths(values: Json, folder: str) -> Json:
    for key in _PATH_KEYS:
        if values.get(key):
            values[key] = os.path.join(folder, values[key])
    plugin = values.get("exec")
    if plugin and os.sep in plugin["command"]:
        plugin["command"] = os.path.join(folder, plugin["command"])
    return values


def _choose(tables: dict[str, dict[str, Json]], name: str) -> Access:
    contexts = tables["context"]
    if not name and len(contexts) == 1:
        (name,) = contexts
    if name not in contexts:
        problem = f"no context {sanitize(name, 80)}" if name else "no current context"
        choices = listing([sanitize(known, 80) for known in contexts])
        fix = "set KUBECONFIG to one that has"
        if choices:
            fix = f"pass --context with one of {choices}"
        raise SourceError(f"the kubeconfig has {problem}; {fix}")
    context = contexts[name]
    cluster = tables["cluster"].get(str(context.get("cluster")), {})
    try:
        scheme = split_address(str(cluster.get("server") or ""))[0]
    except ValueError:
        raise SourceError(
            f"the kubeconfig's context {sanitize(name, 80)} names no usable server; "
            "fetch the kubeconfig again, or pass another --context"
        ) from None
    if not scheme:
        cluster["server"] = f"https://{cluster['server']}"
    user = tables["user"].get(str(context.get("user")), {})
    return Access(name, str(context.get("namespace") or "default"), cluster, user)


def _own_account() -> Access | None:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host or not port.isdecimal() or not os.path.exists(f"{ACCOUNT_FOLDER}/token"):
        return None
    cluster = {
        "server": join_address("https", host, int(port)),
        "certificate-authority": f"{ACCOUNT_FOLDER}/ca.crt",
    }
    namespace = files.read_text(f"{ACCOUNT_FOLDER}/namespace").strip()
    return Access("", namespace, cluster, {"tokenFile": f"{ACCOUNT_FOLDER}/token"})
