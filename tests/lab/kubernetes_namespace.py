"""One namespace of the lab's control plane, and the pods that a test describes in it."""

import secrets

from tests.lab.kubernetes import READ, WRITE, ago, rule
from tests.lab.wait import until


class Namespace:
    """A new namespace, where alice and its account `notebook` have rights and nowhere else."""

    def __init__(self, plane, name):
        self.plane, self.name = plane, name
        plane.create("", "namespaces", {"metadata": {"name": name}})
        self.create("serviceaccounts", {"metadata": {"name": "notebook"}})
        self.create("roles", {"metadata": {"name": "member"}, "rules": [rule(READ + WRITE, "*")]})
        subjects = [
            {"kind": "User", "name": "alice"},
            {"kind": "ServiceAccount", "name": "notebook", "namespace": name},
        ]
        binding = {"roleRef": {"kind": "Role", "name": "member"}, "subjects": subjects}
        self.create("rolebindings", {"metadata": {"name": "member"}, **binding})
        self._wait_for_right("delete")

    def admit(self, user, credentials=None):
        credentials = credentials or {"token": self.plane.tokens[user.name]}
        return user.write(".kube/config", self.plane.kubeconfig(credentials, self.name))

    def allow_only(self, *rules):
        """Replaces the role's rules, and waits until the server applies them."""
        marker = secrets.token_hex(4)
        self.merge("roles", "member", {"rules": [*rules, rule([marker], "pods")]})
        self._wait_for_right(marker)

    def _wait_for_right(self, verb):
        attributes = {"namespace": self.name, "verb": verb, "resource": "pods"}
        review = {"spec": {"user": "alice", "resourceAttributes": attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        until(lambda: self.plane.call("POST", path, json=review)["status"]["allowed"])

    def create(self, resource, body):
        return self.plane.create(self.name, resource, body)

    def get(self, resource, name):
        return self.plane.get(self.name, resource, name)

    def merge(self, resource, name, change):
        return self.plane.merge(self.name, resource, name, change)

    def delete_now(self, resource, name=""):
        self.plane.delete_now(self.name, resource, name)

    def requests(self, verb, resource):
        return self.plane.requests(self.name, verb, resource)

    def pods(self, selector=""):
        """By name, without those that are terminating."""
        items = self.plane.list(self.name, "pods", labelSelector=selector)
        return {p["metadata"]["name"]: p for p in items if "deletionTimestamp" not in p["metadata"]}

    def pod(self, name, spec, labels=None, **metadata):
        metadata = {"name": name, "labels": labels or {}, **metadata}
        return self.create("pods", {"metadata": metadata, "spec": spec})

    def report(self, name, state, **details):
        """Sets a pod's status as its kubelet would. See `pod_status`."""
        self.merge("pods", f"{name}/status", {"status": pod_status(state, **details)})

    def event(self, pod, reason, message, kind="Warning"):
        about = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        self.create(
            "events",
            {
                "metadata": {"generateName": f"{about['name']}."},
                "involvedObject": {"kind": "Pod", **about},
                "reason": reason,
                "message": message,
                "type": kind,
                "lastTimestamp": ago(),
            },
        )


def pod_status(state, *, age_seconds=0, ip=None, phase=None, container="main", **more):
    """`state` is "running", the reason it waits, or a container state in full."""
    if state == "running":
        state = {"running": {"startedAt": ago(age_seconds)}}
    elif isinstance(state, str):
        state = {"waiting": {"reason": state}}
    is_running = "running" in state
    status = {"name": container, "image": "none", "imageID": "", "restartCount": 0}
    return {
        "phase": phase or ("Running" if is_running else "Pending"),
        "startTime": ago(age_seconds),
        "conditions": [{"type": "Ready", "status": str(is_running)}],
        "containerStatuses": [{**status, "ready": is_running, "state": state, **more}],
        **({"podIP": ip, "podIPs": [{"ip": ip}]} if ip else {}),
    }
