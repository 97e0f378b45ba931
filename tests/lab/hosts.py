"""A site of several hosts inside the seal, each with its own name, network, processes and /run.

All other folders are shared, as a network home is. pytest stays on the seal's own host, which
becomes the site's controller and sees the processes of every host.
"""

import ctypes
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.lab import seal

CONTROLLER_NAME, CONTROLLER_ADDRESS = "controller", "192.0.2.100"
LOGIN_ADDRESSES = {"login1": seal.LOGIN_ADDRESS, "login2": "192.0.2.2"}
ADDRESSES = {**LOGIN_ADDRESSES, **seal.NODE_ADDRESSES}
IB0_ADDRESSES = {
    name: address.replace("192.0.2.", "203.0.113.") for name, address in seal.NODE_ADDRESSES.items()
}
SLURMD_PORT = 6818
SRUN_PORTS = "61001-61500"  # Above the ports that the kernel hands to other programs.
FIREWALL_ACTIONS = {
    "drop": "drop",
    "reject": "reject with icmp type host-prohibited",
    "reset": "reject with tcp reset",
}

_NAMESPACES = ("ipc", "net", "uts", "pid", "mnt")
_LINK_ENDINGS = ("-eth0", "-ib0", "-switch")
_CLONE_FS = 0x200
# bash stays as the host's process 1, to reap orphans.
_BOOT = """
hostname "$0"
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir /run/lab
ip link set lo up
# Or the kernel would send only the first few of a firewall's rejections.
echo 0 > /proc/sys/net/ipv4/icmp_ratemask
echo up
sleep infinity & wait
"""
_libc = ctypes.CDLL(None, use_errno=True)
_running = None


def running():
    """The hosts that are up, or None while the seal is a single host."""
    return _running


def find(name):
    """The host of this name. None means the seal's own."""
    if name is None:
        return SealHost()
    if _running is None:
        raise RuntimeError(f"{name} exists only while Slurm is up: ask for `slurm` first.")
    return _running[name]


def inner_pid(pid):
    """What a process is called on its own host, given the pid that pytest sees."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("NSpid:")[2].splitlines()[0].split()[-1])


class SealHost:
    """The host that pytest is on."""

    address = seal.LOGIN_ADDRESS

    def call(self, function, *arguments, **options):
        return function(*arguments, **options)

    def popen(self, words, **options):
        return subprocess.Popen(words, **options)

    def admin(self, *command, input=""):
        return _run(*command, input=input)

    def outer_pid(self, pid):
        return pid


class Host:
    def __init__(self, name):
        self.name = name
        self.address = ADDRESSES[name]
        self.ib0_address = IB0_ADDRESSES.get(name)
        self._children = []
        unshare = ("unshare", "--ipc", "--net", "--uts", "--pid", "--mount-proc", "--kill-child")
        self._keeper = subprocess.Popen(
            [*unshare, "--propagation=slave", "bash", "-ec", _BOOT, name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        with self._keeper.stdout as said:
            if (line := said.readline()) != "up\n":
                raise RuntimeError(f"{name} did not start: {line}")
        (self._init,) = psutil.Process(self._keeper.pid).children()

    def call(self, function, *arguments, **options):
        """Call a function, as root, in a thread that is on this host. It cannot start threads."""

        def there():
            self._enter()
            return function(*arguments, **options)

        with ThreadPoolExecutor(1) as one_thread:
            return one_thread.submit(there).result()

    def popen(self, words, **options):
        """Unlike with nsenter, the command is our own child, so signals and exit codes are true."""
        process = self.call(subprocess.Popen, words, **options)
        self._children = [child for child in self._children if child.returncode is None]
        self._children.append(process)
        return process

    def admin(self, *command, input=""):
        """Run a command as root and return what it printed."""
        return self.call(_run, *command, input=input)

    def outer_pid(self, pid):
        """What pytest calls the process that has this pid here."""
        table = os.readlink(f"/proc/{self._init.pid}/ns/pid")
        for candidate in psutil.pids():
            try:
                if (
                    os.readlink(f"/proc/{candidate}/ns/pid") == table
                    and inner_pid(candidate) == pid
                ):
                    return candidate
            except OSError:
                continue
        raise ProcessLookupError(f"{self.name} has no process {pid}")

    def connect(self):
        """Give it a cable to each of its networks."""
        for network, address in self.networks().items():
            cable = f"{self.name}-{network}"
            far_end = f"peer name {network} netns {self._init.pid}"
            _ip(f"link add {cable} master {network}-switch up type veth {far_end}")
            self.call(_ip, f"address add {address}/24 dev {network}", f"link set {network} up")

    def networks(self):
        """Its address on each interface."""
        if self.ib0_address:
            return {"eth0": self.address, "ib0": self.ib0_address}
        return {"eth0": self.address}

    def shut_down(self):
        self._init.kill()
        # A process table lasts until we have reaped our own children in it.
        for child in self._children:
            child.wait()
        self._keeper.wait()

    def _enter(self):
        # A thread may change its mount namespace only once it has its own working folder.
        _check(_libc.unshare(_CLONE_FS))
        for kind in _NAMESPACES:  # mnt comes last, since it changes /proc
            with open(f"/proc/{self._init.pid}/ns/{kind}") as namespace:
                _check(_libc.setns(namespace.fileno(), 0))


class Hosts:
    """login1, login2 and the compute nodes n1, n2, ... `hosts["n1"]` is one of them."""

    def __init__(self, nodes=2):
        seal.insist()
        self.logins = tuple(LOGIN_ADDRESSES)
        self.nodes = tuple(seal.NODE_ADDRESSES)[:nodes]
        self._hosts = {}
        self._firewalled = set()
        self._unplugged = set()

    def __getitem__(self, name):
        if name not in self._hosts:
            raise KeyError(f"No host is called {name}; choose from {', '.join(self._hosts)}.")
        return self._hosts[name]

    def __iter__(self):
        return iter(self._hosts.values())

    def start(self):
        global _running
        if _running:
            raise RuntimeError("A seal has room for one set of hosts at a time.")
        _running = self
        _run("mount", "--make-rshared", "/")  # What a test mounts later shows on every host.
        names = (*self.logins, *self.nodes)
        known = {CONTROLLER_NAME: CONTROLLER_ADDRESS} | {name: ADDRESSES[name] for name in names}
        seal.leave_single_host(CONTROLLER_NAME, known)
        _ip(
            "link add eth0-switch up type bridge",
            "link add ib0-switch up type bridge",
            # Otherwise a bridge borrows the address of a cable, and changes it with the cables.
            "link set eth0-switch address 02:00:00:00:00:01",
            f"address add {CONTROLLER_ADDRESS}/24 dev eth0-switch",
        )
        for name in names:
            self._hosts[name] = Host(name)
            self._hosts[name].connect()

    def stop(self):
        global _running
        # The kernel would remove a dead host's cables too late for the next set of hosts.
        links = [name for _, name in socket.if_nameindex() if name.endswith(_LINK_ENDINGS)]
        _ip(*(f"link delete {name}" for name in links))
        for host in self:
            host.shut_down()
        self._hosts.clear()
        seal.be_single_host()
        _running = None

    def firewall(self, mode, into=None, sources=None):
        """Stop new connections to ports over 1023, by default from login nodes to compute nodes.

        Slurm's own traffic passes. Calls add up, and for one pair of hosts the latest wins.
        """
        if mode not in FIREWALL_ACTIONS:
            raise ValueError(f"No firewall mode is {mode!r}; choose from {list(FIREWALL_ACTIONS)}.")
        senders = self._choose(sources, self.logins)
        addresses = ", ".join(address for host in senders for address in host.networks().values())
        rule = (
            f"iif != lo ip saddr {{ {addresses} }} tcp flags & (syn | ack) == syn tcp dport > 1023"
            f" tcp dport != {{ {SLURMD_PORT}, {SRUN_PORTS} }} {FIREWALL_ACTIONS[mode]}"
        )
        script = f"""
            add table ip site
            add chain ip site incoming {{ type filter hook input priority 0; }}
            insert rule ip site incoming {rule}
        """
        for host in self._choose(into, self.nodes):
            host.admin("nft", "--file=-", input=script)
            self._firewalled.add(host.name)

    def firewall_off(self):
        while self._firewalled:
            self[self._firewalled.pop()].admin("nft", "flush", "ruleset")

    def unplug(self, name):
        """To every other host, this one is now off. Its processes run on, and close nothing."""
        _ip(*(f"link set {name}-{network} nomaster" for network in self[name].networks()))
        self._unplugged.add(name)

    def plug(self, name):
        for network in self[name].networks():
            _ip(f"link set {name}-{network} master {network}-switch")
        # A search for its address that is about to give up would fail the next connection.
        _ip("neighbour flush all")
        for host in self:
            host.call(_ip, "neighbour flush all")
        self._unplugged.discard(name)

    def repair(self):
        """Undo every firewall, and plug every host in."""
        self.firewall_off()
        for name in list(self._unplugged):
            self.plug(name)

    def _choose(self, names, default):
        if names is None:
            names = default
        elif isinstance(names, str):
            names = [names]
        return [self[name] for name in names]


def _check(result):
    if result:
        number = ctypes.get_errno()
        raise OSError(number, f"Cannot enter a host: {os.strerror(number)}")


def _run(*command, input=""):
    words = [str(word) for word in command]
    done = subprocess.run(words, input=input, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, f"{words} exited {done.returncode}: {input}\n{done.stderr}"
    return done.stdout


def _ip(*lines):
    _run("ip", "-batch", "-", input="".join(f"{line}\n" for line in lines))
