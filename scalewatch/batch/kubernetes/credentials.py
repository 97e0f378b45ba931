"""A context's credentials, in the plain form that kr8s is handed.

Left to itself, kr8s gives a credential plugin our terminal and no deadline, ignores `tokenFile`,
and leaves embedded private keys behind in the temporary folder.
"""

import base64
import json
import os

from scalewatch.batch.kubernetes.kubeconfig import Access
from scalewatch.batch.kubernetes.resources import Json
from scalewatch.host import commands, files
from scalewatch.host.text import sanitize
from scalewatch.model.errors import SourceError

_PLUGIN_SECONDS = 15.0
_EMBEDDABLE = ("certificate-authority", "client-certificate", "client-key")


def plain_kubeconfig(access: Access, private_folder: str) -> Json:
    """One context, with a token or with key files under `private_folder`."""
    cluster, user = dict(access.cluster), _plain_user(access)
    for entry in (cluster, user):
        for key in _EMBEDDABLE:
            if data := entry.pop(f"{key}-data", None):
                entry[key] = os.path.join(private_folder, key)
                with open(entry[key], "wb") as file:
                    file.write(data.encode() if "-----" in data else base64.b64decode(data))
            elif entry.get(key):
                files.read_bytes(entry[key])  # for its error, which names the file
    return {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
    }


def _plain_user(access: Access) -> Json:
    user = dict(access.user)
    if plugin := user.pop("exec", None):
        user.update(_ask_plugin(plugin, access))
    if path := user.pop("tokenFile", None):
        user["token"] = files.read_text(path)
    if provider := user.pop("auth-provider", None):
        user["token"] = (provider.get("config") or {}).get("id-token")
    token = str(user.pop("token", None) or "").strip()
    return {**user, "token": token} if token else user


def _ask_plugin(plugin: Json, access: Access) -> Json:
    request: Json = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        request["cluster"] = access.cluster
    about = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": request}
    env = {
        **os.environ,
        **{str(entry["name"]): str(entry["value"]) for entry in plugin.get("env") or ()},
        "KUBERNETES_EXEC_INFO": json.dumps(about),
    }
    argv = [str(word) for word in (plugin["command"], *(plugin.get("args") or ()))]
    fix = "run `kubectl get pods` once to sign in"
    try:
        answer = commands.run(argv, _PLUGIN_SECONDS, env=env).checked()
        status = json.loads(answer.stdout)["status"]
        if status.get("token"):
            return {"token": status["token"]}
        return {
            "client-certificate-data": status["clientCertificateData"],
            "client-key-data": status["clientKeyData"],
        }
    except SourceError as error:
        raise SourceError(f"the kubeconfig's credential plugin {error}; {fix}", "auth") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        name = sanitize(os.path.basename(argv[0]))
        raise SourceError(
            f"the kubeconfig's credential plugin {name} printed no credentials; {fix}", "auth"
        ) from None
