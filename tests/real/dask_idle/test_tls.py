"""Clusters that need certificates."""

import json

import pytest

from scalewatch.engines.dask.engine import Dask
from scalewatch.model.errors import SourceError
from scalewatch.model.launches import Target
from scalewatch.settings import Settings
from tests.lab.notebook import PLAIN_SCHEDULER, Code
from tests.lab.status import clean, cluster_in, wait_for_status, wait_for_verdicts
from tests.real.dask_idle.watching import cluster_when, guard, wait_to_say

HASTY = ("--grace", "1s", "--zombie-after", "2s")
TEMPORARY = "from distributed import Security; security = Security.temporary()"


def role(path):
    """In dask-jobqueue's name for the file: ca_file, cert or key."""
    return path.name.split(".")[3]


def assert_never_written(user, key, *outputs):
    folders = (".cache", ".local", user.runtime_folder.name, "tmp", "spawned")
    written = [path for folder in folders for path in (user.home / folder).rglob("*")]
    texts = [path.read_text(errors="replace") for path in written if path.is_file()]
    assert any("tls://" in text for text in texts)
    assert not [text for text in (*texts, *outputs) if key.splitlines()[3] in text]


def test_a_secure_cluster_needs_no_flags_and_wrong_certificates_prove_nothing(
    slurm, user, notebook
):
    keys = user.folder("keys")
    dask = notebook(jobs=1, setup=TEMPORARY, security=True, shared_temp_directory=str(keys))
    dask.wait_for_workers(1)
    (job,) = dask.job_ids()
    assert dask.address.startswith("tls://")
    assert cluster_in(wait_for_verdicts(user, {job: "idle"}), dask.address)["scheduler"] == "up"
    assert dask.output() == ""

    files = {path: path.read_text() for path in keys.glob(".dask-jobqueue.worker.*")}
    key = next(text for text in files.values() if "PRIVATE KEY" in text)
    other_certificate, other_key = dask.run("security.tls_worker_cert, security.tls_worker_key")
    mistakes = {
        "did not accept our TLS certificate": {"cert": other_certificate, "key": other_key},
        "cannot be used": {"key": "not a key"},
        "could not be verified": {"ca_file": other_certificate},
    }
    options = tuple((f"tls-{role(path)}".replace("_", "-"), str(path)) for path in files)
    for reason, changes in mistakes.items():
        for path, right in files.items():
            path.write_text(changes.get(role(path), right))
        with pytest.raises(SourceError, match=reason) as caught:
            Dask(Settings()).read(Target("dask", dask.address, options=options), None, None)
        # Without a usable key nothing is dialled, so nothing is known to listen.
        assert caught.value.kind == ("other" if reason == "cannot be used" else "tls")
    cluster = cluster_when(user, lambda c: reason in json.dumps(c), reason, *HASTY)
    assert [cluster["scheduler"], *(j["verdict"] for j in cluster["jobs"])] == ["unknown"] * 2
    cleaned = clean(user, "--yes", *HASTY)
    assert (cleaned["exit"], cleaned["planned"]) == (3, [])
    assert slurm.state(job) == "RUNNING"

    for path, right in files.items():
        path.write_text(right)
    wait_to_say(guard(user, "--idle", "1s"), f"Released 1 job: {job}")
    assert_never_written(user, key, user.scalewatch("report").stdout)


@pytest.mark.parametrize("host", ["login1", "login2"])
def test_certificates_come_from_the_users_dask_settings(user, notebook, host):
    user = user.on(host)
    dask = notebook(
        PLAIN_SCHEDULER,
        setup=TEMPORARY,
        security=Code("security"),
        protocol="tls://",
        host="login1",
    )
    named = ("status", "--scheduler", dask.address)
    without = user.scalewatch(*named)
    assert without.returncode == 3
    assert "distributed.comm.tls.ca-file" in without.stdout + without.stderr
    assert dask.output() == ""

    certificate, key = dask.run("security.tls_client_cert, security.tls_client_key")
    tls = {"ca-file": str(user.write("ca.pem", certificate))}
    tls["client"] = {"cert": certificate, "key": key}
    user.write(".config/dask/tls.yaml", json.dumps({"distributed": {"comm": {"tls": tls}}}))
    status = wait_for_status(
        user, "a reading", lambda s: cluster_in(s, dask.address)["scheduler"] == "up", *named[1:]
    )
    assert_never_written(user, key, json.dumps(status))
