"""The lab itself: if this fails, failures in the other Slurm suites say nothing of the product."""

import contextlib
import errno
import os
import signal
import socket

import psutil
import pytest

from tests.lab.hosts import ADDRESSES, IB0_ADDRESSES, inner_pid
from tests.lab.wait import until

NAMES = ("login1", "login2", "n1", "n2")


@pytest.fixture(autouse=True)
def repaired(slurm):
    yield
    slurm.reset()


@pytest.fixture
def listen(slurm):
    with contextlib.ExitStack() as stack:
        yield lambda host, port=0: stack.enter_context(
            slurm.hosts[host].call(socket.create_server, ("", port))
        )


@pytest.fixture
def dial(slurm):
    def outcome(source, address, listener):
        target = (address, listener.getsockname()[1])
        try:
            slurm.hosts[source].call(socket.create_connection, target, 2).close()
        except TimeoutError:
            return "timeout"
        except OSError as error:
            return errno.errorcode[error.errno]
        return "open"

    return outcome


def running_job(slurm, user, *flags):
    job = slurm.sbatch(user, "exec sleep 900", *flags)
    until(lambda: slurm.pids(job), what="the job's process")
    return job


def test_hosts_share_the_home_and_have_their_own_name_and_run_folder(slurm, user):
    assert user.run("hostname").stdout == "login2\n"
    for name in NAMES:
        user.on(name).run("sh", "-c", "hostname >> names; touch $XDG_RUNTIME_DIR/$(hostname)")
    assert (user.home / "names").read_text().split() == list(NAMES)
    for name in NAMES:
        assert user.on(name).run("sh", "-c", "ls $XDG_RUNTIME_DIR").stdout.split() == [name]

    slurm.hosts["n1"].admin("touch", "/run/mark")
    assert [name for name in NAMES if "mark" in user.on(name).run("ls", "/run").stdout] == ["n1"]


def test_a_process_shows_on_its_own_host_only(slurm, user, pane):
    sleeper = user.on("login1").spawn("sleep", "987")
    found = {name: user.on(name).run("pgrep", "-fx", "sleep 987", check=False) for name in NAMES}
    assert [name for name in NAMES if found[name].stdout] == ["login1"]
    assert int(found["login1"].stdout) == inner_pid(sleeper.pid)
    assert slurm.hosts["login1"].outer_pid(inner_pid(sleeper.pid)) == sleeper.pid
    sleeper.terminate()
    assert sleeper.wait(60) == -signal.SIGTERM

    screen = pane("sh", "-c", "hostname; exec sleep 900")
    screen.wait_for("login2")
    os.kill(screen.pid, signal.SIGKILL)
    assert screen.wait_for_exit() == -signal.SIGKILL


def test_each_host_has_its_own_network_and_only_compute_nodes_have_ib0(listen, dial):
    listener = listen("n1")
    assert dial("login2", "n1", listener) == "open"
    assert dial("login2", "n2", listener) == "ECONNREFUSED"
    assert dial("n2", "127.0.0.1", listener) == "ECONNREFUSED"
    assert dial("n2", IB0_ADDRESSES["n1"], listener) == "open"
    assert dial("login2", IB0_ADDRESSES["n1"], listener) == "ENETUNREACH"


def test_no_host_has_a_route_out_of_the_lab(slurm):
    for host in slurm.hosts:
        routes = {line.split()[0] for line in host.admin("ip", "route").splitlines()}
        assert "192.0.2.0/24" in routes
        assert routes <= {"192.0.2.0/24", "203.0.113.0/24"}


@pytest.mark.parametrize(
    ("mode", "error"), [("drop", "timeout"), ("reject", "EHOSTUNREACH"), ("reset", "ECONNREFUSED")]
)
def test_a_firewall_stops_only_new_connections_to_high_ports(slurm, listen, dial, mode, error):
    high, low = listen("n1"), listen("n1", 1023)
    target = ("n1", high.getsockname()[1])
    with slurm.hosts["login2"].call(socket.create_connection, target, 30) as established:
        slurm.hosts.firewall(mode)
        assert dial("login2", "n1", high) == error
        assert dial("login2", "n1", low) == dial("n2", "n1", high) == "open"
        established.sendall(b"still here")
        with high.accept()[0] as accepted:
            accepted.settimeout(30)
            assert accepted.recv(99) == b"still here"
    slurm.hosts.firewall_off()
    assert dial("login2", "n1", high) == "open"


def test_firewalls_add_up_for_any_pair_until_a_reset(slurm, listen, dial):
    listener = listen("login1")
    slurm.hosts.firewall("reject", into=["login1"], sources=["login2", "n1"])
    slurm.hosts.firewall("reset", into="login1", sources="n1")
    outcomes = [dial(name, "login1", listener) for name in NAMES]
    assert outcomes == ["open", "EHOSTUNREACH", "ECONNREFUSED", "open"]
    slurm.reset()
    assert {dial(name, "login1", listener) for name in NAMES} == {"open"}


def test_steps_pass_every_firewall_and_are_counted(slurm, user):
    before = slurm.steps_started()
    slurm.hosts.firewall("drop", into=NAMES, sources=NAMES)
    job = running_job(slurm, user, "--nodelist=n2")
    assert slurm.steps_started() == before
    srun = ("srun", "--overlap", f"--jobid={job}")
    assert user.run(*srun, "sh", "-c", "hostname; cat", input="hello").stdout == "n2\nhello"
    assert user.run(*srun, "--nodelist=n1", "true", check=False).returncode
    assert slurm.steps_started() == before + 1


def test_an_unplugged_host_is_silent_until_it_is_back(slurm, user, listen, dial):
    listener = listen("n1")
    assert dial("login2", "n1", listener) == "open"
    slurm.hosts.unplug("n1")
    assert dial("login2", "n1", listener) in ("timeout", "EHOSTUNREACH")
    assert dial("n2", IB0_ADDRESSES["n1"], listener) in ("timeout", "EHOSTUNREACH")
    slurm.hosts.plug("n1")
    assert dial("login2", "n1", listener) == "open"

    slurm.hosts.unplug("n1")
    slurm.admin("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=off")
    slurm.reset()
    running_job(slurm, user, "--nodelist=n1")


def test_slurm_knows_where_a_job_came_from_and_pytest_can_signal_it(slurm, user):
    jobs = {running_job(slurm, user.on(name)): name for name in ("login1", "login2", "n1")}
    for job, name in jobs.items():
        assert slurm.admin("squeue", "-h", "-j", job, "--Format=AllocNodes").strip() == name
    for pid in slurm.pids(job):
        os.kill(pid, signal.SIGKILL)
    slurm.wait_for(job, "FAILED")


def test_a_notebook_on_login1_gets_a_worker_on_a_node(slurm, notebook):
    session = notebook(jobs=1, job_extra_directives=["--nodelist=n2", "--gres=gpu:1"])
    session.wait_for_workers(1)

    (job_id,) = session.job_ids()
    assert slurm.jobs() == {job_id: "RUNNING"}
    assert session.address.startswith(f"tcp://{ADDRESSES['login1']}:")
    where = """
        import getpass, socket
        client.submit(lambda: [getpass.getuser(), socket.gethostname()]).result()
    """
    assert session.run(where) == ["alice", "n2"]
    assert session.worker_pids()[0] in slurm.pids(job_id)
    assert notebook(None, host="login2").run("import os; os.uname().nodename") == "login2"


def test_a_notebook_in_a_job(slurm, notebook):
    session = notebook(in_job=True, host="n2", jobs=1, interface="ib0")
    session.wait_for_workers(1)
    assert session.address.startswith(f"tcp://{IB0_ADDRESSES['n2']}:")
    assert slurm.jobs(field="%N")[session.job_id] == session.host == "n2"
    assert session.pid in slurm.pids(session.job_id)
    session.run("print('a line')")
    assert "a line" in session.output()

    session.freeze()
    until(lambda: psutil.Process(session.pid).status() == psutil.STATUS_STOPPED)
    session.thaw()
    assert session.run("6 * 7") == 42
    session.kill()
    slurm.wait_for(session.job_id, "FAILED")
