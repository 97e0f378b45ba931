"""Refusals and outages: each is named, none passes for an empty namespace, and all are outlived."""

import json

import psutil

from tests.lab.kubernetes import rule
from tests.lab.notebook import Notebook
from tests.lab.wait import until
from tests.real.kubernetes.reading import error_in, pods_in
from tests.real.kubernetes.specs import UNROUTED, classic_worker, stuck_worker

LIVE = ("scalewatch", "--interval", "1s")
WIDE = {"columns": 220}
PLUGIN = """#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >> "$HOME/asked"
printf '{"kind": "ExecCredential", "status": {"token": "%s"}}' "$(cat "$HOME/token")"
"""


def wait_for_watch(space):
    until(lambda: space.requests("watch", "pods"), what="the watch to begin")


def test_a_403_names_the_right(space, user, pane):
    stuck_worker(space, "stuck")
    space.allow_only()

    done = user.scalewatch("status", "--json")

    lack = f"you lack the right to list pods in namespace {space.name}"
    assert (done.returncode, done.stderr) == (3, "")
    assert lack in error_in(json.loads(done.stdout))
    assert "list pods in all namespaces" in error_in(user.status("--all-namespaces"))
    screen = pane(*LIVE, **WIDE)
    screen.wait_for(lack)
    space.allow_only(rule(["list"], "pods"))
    screen.wait_for("orphan", "you lack the right to watch pods")


def test_an_expired_token_is_named_and_then_renewed(space, user, pane):
    stuck_worker(space, "stuck")
    expired = space.plane.account_token(space.name, "notebook", -600)
    user.write("token", expired)
    plugin = user.write("sign-in", PLUGIN, 0o700)
    version = "client.authentication.k8s.io/v1"
    space.admit(user, {"exec": {"apiVersion": version, "command": str(plugin)}})

    done = user.scalewatch("status")

    assert done.returncode == 3
    assert "rejected your credentials, which may have expired" in " ".join(done.stdout.split())
    assert expired[-20:] not in done.stdout + done.stderr
    screen = pane(*LIVE, **WIDE)
    screen.wait_for("rejected your credentials")
    user.write("token", space.plane.account_token(space.name, "notebook", 3600))
    screen.wait_for("orphan")
    request = json.loads((user.home / "asked").read_text().splitlines()[0])
    assert (request["apiVersion"], request["spec"]) == (version, {"interactive": False})


def test_an_embedded_private_key_works_and_is_left_nowhere(space, user):
    stuck_worker(space, "stuck")
    space.admit(user, space.plane.certificate_credentials())

    assert list(pods_in(user.status())) == ["stuck"]

    written = [path for path in user.home.rglob("*") if path.is_file()]
    assert [path for path in written if b"PRIVATE KEY" in path.read_bytes()] == []


def test_pods_are_listed_in_pages_once_and_then_watched(space, user):
    names = {f"worker-{number}" for number in range(5)}
    for name in names:
        classic_worker(space, name, UNROUTED)
    setup = """
        from scalewatch.batch.kubernetes import mirror
        from scalewatch.batch.kubernetes.system import Kubernetes, Settings

        mirror._PAGE_SIZE = 2
        system = Kubernetes(Settings())
        (ref,) = system.find().queues
    """
    process = Notebook(user, None, setup=setup)

    def listed():
        return set(process.run("[job.name for job in system.list_jobs(ref, fresh=False).jobs]"))

    assert listed() == listed() == listed() == names
    space.delete_now("pods", "worker-0")
    until(lambda: process.run("system.has_changed(ref)"), what="the watch to notice")
    until(listed, accept=lambda seen: seen == names - {"worker-0"})
    assert (len(space.requests("list", "pods")), len(space.requests("watch", "pods"))) == (3, 1)


def test_contexts_and_namespaces_are_chosen_by_flag(space, user, other_user):
    stuck_worker(space, "stuck")
    admin = {"token": space.plane.tokens["admin"]}
    other_user.write(".kube/config", space.plane.kubeconfig(admin, "default"))

    def seen(*flags):
        return "stuck" in pods_in(other_user.status("--everyone", *flags))

    assert [seen(), seen("--namespace", space.name), seen("--all-namespaces")] == [
        False,
        True,
        True,
    ]
    assert "pass --context with one of lab" in error_in(user.status("--context", "typo"))


def test_a_restarted_api_server_and_an_expired_watch_are_outlived(space, user, pane):
    """One restart serves both: a watch that slept through it asks for history that is gone."""
    plane = space.plane
    stuck_worker(space, "first")
    awake = pane(*LIVE, **WIDE)
    wait_for_watch(space)
    # Its own folder for readings, so that it keeps a watch of its own.
    private = {"XDG_RUNTIME_DIR": user.folder("other-run")}
    # Under a shell, because tmux wakes its own child when that stops.
    asleep = pane("sh", "-c", '"$@"; exit', "sh", *LIVE, env=private, **WIDE)
    until(lambda: len(space.requests("watch", "pods")) > 1, what="the second watch")
    asleep.wait_for("first")
    (sleeper,) = psutil.Process(asleep.pid).children()
    sleeper.suspend()

    plane.stop_api_server()
    try:
        awake.wait_for("API server at", "cannot be reached")
        assert "orphan" not in awake.capture()
    finally:
        plane.advance_history()
        plane.start_api_server()
    stuck_worker(space, "second")
    sleeper.resume()

    asleep.wait_for("second", "the watch on pods expired, so they were listed again")
    awake.wait_for("second", "c clean 2")
