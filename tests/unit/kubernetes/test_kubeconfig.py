import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from scalewatch.batch.kubernetes import system
from scalewatch.batch.kubernetes.credentials import plain_kubeconfig
from scalewatch.batch.kubernetes.kubeconfig import Access, find_access
from scalewatch.batch.kubernetes.system import Kubernetes
from scalewatch.model.errors import SourceError
from scalewatch.settings import Settings


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    for name in list(os.environ):
        if name.startswith("KUBE") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def write(path=".kube/config", current="one", server="https://127.0.0.1:1", names=("one", "two")):
    config = {
        "current-context": current,
        "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority": "ca"}}],
        "contexts": [
            {"name": n, "context": {"cluster": "c", "namespace": f"in-{n}"}} for n in names
        ],
    }
    path = Path.home() / path
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(config))
    return path


def test_a_chosen_context_brings_its_own_namespace():
    write()
    assert (find_access(None).namespace, find_access("two").namespace) == ("in-one", "in-two")


def test_files_merge_with_the_first_winning_and_paths_are_relative_to_each(monkeypatch):
    paths = ["missing", write("a/config", ""), write("b/config", "three", "https://b", ["three"])]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
    access = find_access(None)
    assert (access.context, access.server) == ("three", "https://127.0.0.1:1")
    assert access.cluster["certificate-authority"] == str(Path.home() / "a/ca")


@pytest.mark.parametrize("text", ["users: [{token: hunter22", "[1]", "users: [1]", "\0"])
def test_a_broken_kubeconfig_alarms_only_those_who_asked(text):
    write().write_text(text)
    assert "is not a valid kubeconfig" in Kubernetes(Settings()).find().absence

    asked = Kubernetes(Settings(namespace="team"))
    with pytest.raises(SourceError, match="is not a valid kubeconfig") as caught:
        asked.list_jobs(asked.find().queues[0], fresh=False)
    assert "hunter22" not in str(caught.value)


def test_without_kr8s_the_extra_is_named(monkeypatch):
    write()
    monkeypatch.setattr(system, "find_spec", lambda name: None)
    presence = Kubernetes(Settings()).find()
    assert (presence.queues, "kubernetes extra" in presence.absence) == ((), True)


def test_a_queue_is_speculative_until_something_is_named():
    write()
    chosen = [{}, {"namespace": "a"}, {"context": "two"}, {"batch": ("kubernetes",)}]
    found = [Kubernetes(Settings(**fields)).find().queues[0].speculative for fields in chosen]
    assert found == [True, False, False, False]


def test_a_running_monitor_keeps_its_context():
    write()
    running = Kubernetes(Settings())
    before = running.find()
    write(current="two")
    assert running.find() == before != Kubernetes(Settings()).find()


def test_an_unreachable_server_costs_no_import_of_kr8s():
    code = """if True:
        import sys
        from scalewatch.batch.kubernetes.system import *
        kubernetes = Kubernetes(Settings())
        try:
            kubernetes.list_jobs(kubernetes.find().queues[0], fresh=False)
        except SourceError as error:
            print(error.kind, "kr8s" in sys.modules, error)
    """
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        write(server=f"https://127.0.0.1:{closed.getsockname()[1]}")
        said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert said.stdout.startswith("other False the Kubernetes API server at"), said.stderr


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["no-such-plugin"], "no-such-plugin is not on PATH"),
        (["sh", "-c", "echo session expired >&2; exit 1"], "sh failed: session expired"),
        (["echo", "hello"], "echo printed no credentials"),
    ],
)
def test_a_failing_credential_plugin_is_named(argv, said, tmp_path):
    access = Access("c", "team", {}, {"exec": {"command": argv[0], "args": argv[1:]}})
    with pytest.raises(SourceError, match=said):
        plain_kubeconfig(access, str(tmp_path))
