"""A small machine of its own for each suite: no network but loopback, private /tmp, /run and /etc.

Standard library only. `command` wraps a command line; this module then runs as process 1 of the
new namespaces, and everything started inside ends with it.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from tests.lab import install

LOGIN_NAME = "login"
LOGIN_ADDRESS = "192.0.2.1"
NODE_ADDRESSES = {f"n{number}": f"192.0.2.{10 + number}" for number in range(1, 9)}
USER_IDS = {"alice": 42001, "bob": 42002}
OUTSIDE_TMP = Path("/tmp/outside")
NO_CALLS_HOME = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INDEX": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# Installed system-wide for some suites, but present in a seal only while its Slurm is up.
SLURM_COMMANDS = ("sacct", "sbatch", "scancel", "scontrol", "sdiag", "sinfo", "squeue", "srun")

_UNSHARE = ("unshare", "--net", "--pid", "--mount", "--uts", "--ipc", "--fork", "--mount-proc")
_PRIVATE = Path("/run/lab")


def prepare():
    """Install the seal's own tools. Raises `Missing` where this machine cannot make one."""
    if not install.IS_ROOT:
        raise install.Missing("its sealed namespace needs root")
    install.debian("iproute2", "mount", "procps", "tmux", "util-linux")
    try:
        install.run(*_UNSHARE, "true")
    except install.InstallError as error:
        raise install.Missing(f"this machine does not allow namespaces: {error}") from None
    if install.CACHE.is_relative_to("/tmp") or not install.reachable_by_all(install.CACHE):
        raise install.InstallError("LAB_CACHE must be outside /tmp and readable by every user.")


def command(main, words):
    """The arguments for `subprocess` that run `words` sealed, with environment `main` on PATH."""
    passed_on = ("CI", "COLUMNS", "HYPOTHESIS_", "LAB_", "PYTEST_", "TERM")
    return {
        "args": [
            *("setpriv", "--pdeathsig", "KILL", *_UNSHARE, "--kill-child"),
            *(main / "bin/python", "-m", "tests.lab.seal", *words),
        ],
        "cwd": install.CHECKOUT,
        "env": {
            **{name: value for name, value in os.environ.items() if name.startswith(passed_on)},
            **NO_CALLS_HOME,
            "HOME": "/tmp/root",
            "LAB_CACHE": str(install.CACHE),
            "LANG": "C.UTF-8",
            "PATH": f"{main}/bin:{install.SYSTEM_PATH}",
        },
    }


def is_inside():
    return _PRIVATE.is_dir()


def insist():
    """Guards code that starts daemons, mounts or writes to /etc."""
    if not is_inside():
        raise RuntimeError("Labs run only inside a seal: use `python3 tests/run.py SUITE`.")


def add_address(address, *names):
    """Give this machine one more address, and host names that resolve to it."""
    insist()
    _run("ip", "address", "replace", f"{address}/32", "dev", "lo")
    if names:
        _append("/etc/hosts", [" ".join([address, *names])])


def be_single_host():
    """Be the login node and every compute node at once, as a new seal is."""
    insist()
    socket.sethostname(LOGIN_NAME)
    _replace("/etc/hosts", ["127.0.0.1 localhost"])
    for name, address in {LOGIN_NAME: LOGIN_ADDRESS, **NODE_ADDRESSES}.items():
        add_address(address, name)


def leave_single_host(own_name, addresses):
    """Give those addresses up to other hosts. `addresses` is the new /etc/hosts, by name."""
    insist()
    socket.sethostname(own_name)
    lines = [f"{address} {name}" for name, address in addresses.items()]
    _replace("/etc/hosts", ["127.0.0.1 localhost", *lines])
    _run("ip", "address", "flush", "dev", "lo", "to", "192.0.2.0/24")


def hide(*commands):
    """Make system commands look uninstalled, until `reveal`."""
    insist()
    for name in commands:
        if path := shutil.which(name, path="/usr/bin"):
            _run("mount", "--bind", _PRIVATE / "nothing", path)


def reveal(*commands):
    insist()
    for name in commands:
        path = Path("/usr/bin", name)
        if path.exists() and path.samefile(_PRIVATE / "nothing"):
            _run("umount", path)


def _run(*words):
    subprocess.run(words, check=True, stdin=subprocess.DEVNULL)


def _append(path, lines):
    with open(path, "a") as file:
        file.writelines(f"{line}\n" for line in lines)


def _replace(path, lines):
    Path(path).unlink(missing_ok=True)  # It may be a link to a file outside the private /etc.
    _append(path, lines)


def _show_checkout():
    source, target = install.CHECKOUT, install.SEALED_CHECKOUT
    needed = [source, *(source / "scalewatch").rglob("*"), *(source / "tests").rglob("*")]
    if all(path.stat().st_mode & 0o004 for path in needed if "__pycache__" not in path.parts):
        _run("mount", "--bind", source, target)
    else:
        print("Other users cannot read the checkout, so this run uses a copy.", file=sys.stderr)
        _run("mount", "-t", "tmpfs", "tmpfs", target)
        skipped = shutil.ignore_patterns(".venv", ".*_cache")
        shutil.copytree(source, target, symlinks=True, ignore=skipped, dirs_exist_ok=True)
        _run("chmod", "-R", "a+rX", target)
    os.chdir(target)
    # The users cannot write byte code here, and would compile the product at every start.
    subprocess.run([sys.executable, "-m", "compileall", "-qq", "scalewatch"], check=False)


def _make_private_folders():
    _run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    for name in ("tmp", "etc", "etc-work"):
        (_PRIVATE / name).mkdir(parents=True)
    (_PRIVATE / "nothing").touch()
    (_PRIVATE / "tmp").chmod(0o1777)
    for name in ("root", OUTSIDE_TMP.name):
        (_PRIVATE / "tmp" / name).mkdir()
    _run("mount", "--bind", "/tmp", _PRIVATE / "tmp" / OUTSIDE_TMP.name)
    _run("mount", "--rbind", _PRIVATE / "tmp", "/tmp")
    _run("mount", "-t", "tmpfs", "tmpfs", "/dev/shm")
    layers = f"lowerdir=/etc,upperdir={_PRIVATE}/etc,workdir={_PRIVATE}/etc-work"
    _run("mount", "-t", "overlay", "-o", layers, "overlay", "/etc")


def _make_users():
    for name, number in USER_IDS.items():
        home = Path("/tmp/home", name)
        home.mkdir(parents=True)
        os.chown(home, number, number)
        for path, line in (
            ("/etc/passwd", f"{name}:x:{number}:{number}::{home}:/bin/bash"),
            ("/etc/group", f"{name}:x:{number}:"),
        ):
            others = Path(path).read_text().splitlines()
            _replace(path, [*(old for old in others if not old.startswith(f"{name}:")), line])


def _make_network():
    _replace("/etc/nsswitch.conf", ["passwd: files", "group: files", "hosts: files dns"])
    # Nothing listens there, so an unknown name fails at once.
    _replace("/etc/resolv.conf", ["nameserver 127.0.0.1", "options timeout:1 attempts:1"])
    _run("ip", "link", "set", "lo", "up")
    # With 127.0.0.1 alone, getaddrinfo(AI_ADDRCONFIG) decides that there is no IPv4.
    _run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    be_single_host()


def _run_and_reap(words):
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command.
    try:
        child = subprocess.Popen(words)
    except OSError as error:
        sys.exit(f"Cannot run {words[0]}: {error.strerror}")
    while True:
        pid, status = os.wait()
        if pid == child.pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("Use `python3 tests/run.py --inside SUITE -- COMMAND`.")
    os.umask(0o022)
    _show_checkout()
    _make_private_folders()
    _make_users()
    _make_network()
    hide(*SLURM_COMMANDS, "condor_q")
    sys.exit(_run_and_reap(sys.argv[1:]))
