"""A real Slurm on the lab's hosts, at its usual paths, so that users need no settings."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

from tests.lab import hosts, seal
from tests.lab.user import end
from tests.lab.wait import until

FOLDER = Path("/tmp/slurm-lab")  # Every host sees it.
CONFIG_FOLDER = Path("/etc/slurm")
GPUS_PER_NODE = 4
SETTINGS = f"""
ClusterName=lab
SlurmctldHost={hosts.CONTROLLER_NAME}
SlurmdPort={hosts.SLURMD_PORT}
SrunPortRange={hosts.SRUN_PORTS}
# `steps_started` reads the log that these two ask for.
DebugFlags=Steps
SlurmctldDebug=verbose
SlurmUser=root
StateSaveLocation={FOLDER}/state
SlurmctldPidFile={FOLDER}/slurmctld.pid
SlurmdPidFile={FOLDER}/%n.pid
SlurmdSpoolDir={FOLDER}/%n
# The nodes claim hardware that the machine lacks, and confine nothing.
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
MailProg=/bin/true
MpiDefault=none
MaxArraySize=20001
MaxJobCount=50000
ReturnToService=2
# However slow the machine, a test still finds the jobs that have ended.
MinJobAge=3600
# Jobs start and end without the pauses that suit a large site.
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=2
KillWait=2
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


class Slurm:
    """Two login nodes, and nodes n1, n2, ... of 128 CPUs, 256 GB and 4 GPUs. One per seal."""

    def __init__(self, nodes=2, extra_settings=""):
        seal.insist()
        self.hosts = hosts.Hosts(nodes)
        self.nodes = list(self.hosts.nodes)
        self._extra_settings = extra_settings
        self._daemons = {}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self._dismantle()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._configure()
        seal.reveal(*seal.SLURM_COMMANDS)
        self.hosts.start()
        self.start_munge()
        self._launch("slurmctld", "slurmctld", "-D", "-c")
        for node in self.nodes:
            self._launch(node, "slurmd", "-D", host=node)
        self._wait_until_idle()

    def stop(self):
        try:
            self.reset()
        finally:
            self._dismantle()

    def reset(self):
        """Undo any fault and empty the queue."""
        self.hosts.repair()
        self.start_munge()
        self.start_controller()
        self.cancel_all()
        self._resume_nodes()

    def admin(self, *command):
        """Run a Slurm command as root and return what it printed."""
        words = [str(word) for word in command]
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=120)
        assert done.returncode == 0, f"{words} exited {done.returncode}: {done.stderr}"
        return done.stdout

    def sbatch(self, user, script, *flags, env=None):
        """Submit a script (bash, unless it says otherwise) from the user's home. Returns its id."""
        if not script.startswith("#!"):
            script = f"#!/bin/bash\n{script}\n"
        return user.run("sbatch", "--parsable", *flags, input=script, env=env).stdout.strip()

    def hold_many(self, user, count, *flags, script="true"):
        """Submit `count` separate held jobs, and return their ids."""
        path = user.write("held.sh", f"#!/bin/bash\n{script}\n")
        sbatch = ("sbatch", "--parsable", "--hold", "--output=/dev/null", *flags, path)
        # The numbers only make xargs repeat the command: the script ignores its argument.
        numbers = "\n".join(map(str, range(count)))
        done = user.run("xargs", "-n1", "-P4", *sbatch, input=numbers, timeout=120 + count / 10)
        return done.stdout.split()

    def jobs(self, *filters, field="%T"):
        """One squeue field, the state by default, by job id. `filters` are squeue's flags."""
        listing = self.admin("squeue", "--noheader", "--array", f"--format=%i {field}", *filters)
        return dict(line.split(" ", 1) for line in listing.splitlines())

    def state(self, job_id):
        """The state of a job, even of one that has just ended."""
        return self.jobs("--states=all").get(str(job_id))

    def wait_for(self, job_id, *states, seconds=60):
        what = f"job {job_id} to be {' or '.join(states)}"
        return until(lambda: self.state(job_id), seconds, what, accept=states.__contains__)

    def pids(self, job_id):
        """The processes of a running job, given its numeric id, by the pids that pytest sees."""
        mark, found = f"SLURM_JOB_ID={job_id}".encode(), []
        for path in Path("/proc").glob("[0-9]*/environ"):
            try:
                if mark in path.read_bytes().split(b"\0"):
                    found.append(int(path.parent.name))
            except OSError:
                continue
        return sorted(found)

    def cancel_all(self):
        def remaining():
            for name in ("root", *seal.USER_IDS):
                subprocess.run(["scancel", f"--user={name}"], capture_output=True, timeout=120)
            return self.jobs()

        until(remaining, 120, "an empty queue", accept=lambda jobs: not jobs, every_s=0.5)

    def rpc_counts(self):
        """Requests that the controller has served, by type, without those of this call."""
        by_type = self.admin("sdiag").partition("statistics by user")[0]
        counts = re.findall(r"^\s*(REQUEST_\w+)\s.*?count:(\d+)", by_type, re.MULTILINE)
        return {name: int(count) for name, count in counts if name != "REQUEST_STATS_INFO"}

    def steps_started(self):
        """How many job steps the controller has created, not counting batch scripts."""
        # sdiag would count refused requests too, and forgets at a restart.
        log = (FOLDER / "slurmctld.log").read_text(errors="replace")
        return len(re.findall(r"_slurm_rpc_job_step_create\b.*StepId=.*usec=", log))

    def freeze_controller(self):
        self._daemons["slurmctld"].send_signal(signal.SIGSTOP)

    def thaw_controller(self):
        self._daemons["slurmctld"].send_signal(signal.SIGCONT)

    def stop_controller(self):
        """Shut the controller down. It saves its queue, and running jobs carry on."""
        self._shut_down("slurmctld")

    def start_controller(self):
        if "slurmctld" not in self._daemons:
            self._launch("slurmctld", "slurmctld", "-D")
        self.thaw_controller()
        until(lambda: self.admin("sinfo"), what="the controller")

    @contextlib.contextmanager
    def forgetting_ended_jobs(self):
        """Meanwhile the controller forgets a job within seconds of its end."""
        self._restart_controller(f"{self._extra_settings}\nMinJobAge=2")
        try:
            yield
        finally:
            self._restart_controller(self._extra_settings)

    def stop_munge(self):
        for name in self._munge_hosts():
            self._shut_down(name)

    def start_munge(self):
        files = [f"--{kind}-file=/run/munge/munge.{kind}" for kind in ("pid", "seed")]
        munged = ("munged", "--foreground", "--force", f"--key-file={FOLDER}/munge.key", *files)
        for name, host in self._munge_hosts().items():
            if name in self._daemons:
                continue
            admin = hosts.find(host).admin
            admin("mkdir", "-p", "/run/munge")
            self._launch(name, *munged, host=host)
            until(partial(admin, "munge", "--no-input"), what=name, every_s=0.02)

    def logs(self):
        """The end of each daemon's log."""
        return "\n".join(
            f"--- {log.stem}\n{log.read_text(errors='replace')[-1500:]}"
            for log in sorted(FOLDER.glob("*.log"))
        )

    def _configure(self):
        for name in ("state", *self.nodes):
            (FOLDER / name).mkdir(parents=True)
        key = FOLDER / "munge.key"
        key.touch(mode=0o600)
        key.write_bytes(os.urandom(64))
        for number in range(GPUS_PER_NODE):
            (FOLDER / f"gpu{number}").touch()
        shutil.rmtree(CONFIG_FOLDER, ignore_errors=True)
        CONFIG_FOLDER.mkdir(exist_ok=True)
        for name, text in {
            "slurm.conf": self._settings(self._extra_settings),
            "gres.conf": f"Name=gpu File={FOLDER}/gpu[0-{GPUS_PER_NODE - 1}]\n",
            # No cgroup is used, but the default, v2, would look for systemd.
            "cgroup.conf": "CgroupPlugin=cgroup/v1\n",
        }.items():
            (CONFIG_FOLDER / name).write_text(text)

    def _settings(self, extra):
        """The text of slurm.conf. Every command would complain of a setting given twice."""
        hardware = f"CPUs=128 RealMemory=256000 Gres=gpu:{GPUS_PER_NODE}"
        nodes = [f"NodeName={node} {hardware}" for node in self.nodes]
        replaced = set(re.findall(r"^\w+", extra, re.MULTILINE)) - {"PartitionName"}
        usual = [line for line in SETTINGS.splitlines() if line.partition("=")[0] not in replaced]
        return "\n".join([*nodes, *usual, extra, ""])

    def _restart_controller(self, extra_settings):
        self.stop_controller()
        (CONFIG_FOLDER / "slurm.conf").write_text(self._settings(extra_settings))
        self.start_controller()

    def _dismantle(self):
        for name in list(self._daemons):
            end(self._daemons.pop(name))
        self.hosts.stop()
        seal.hide(*seal.SLURM_COMMANDS)
        shutil.rmtree(FOLDER)

    def _munge_hosts(self):
        """Each host's own daemon tells Slurm where a job was submitted from."""
        return {"munged": None} | {f"munged-{host.name}": host.name for host in self.hosts}

    def _resume_nodes(self):
        """Slurm stops using a node that was unplugged, until it hears from it again."""

        def out_of_use():
            rows = self.admin("sinfo", "--noheader", "--Node", "--format=%N %t").splitlines()
            states = dict(row.split() for row in rows)
            out = [node for node, state in states.items() if re.search(r"down|drain|\*", state)]
            for node in out:
                resume = ["scontrol", "update", f"NodeName={node}", "State=RESUME"]
                subprocess.run(resume, capture_output=True, timeout=120)
            return out

        until(out_of_use, 180, "every node to be back", accept=lambda out: not out, every_s=1)

    def _launch(self, name, *command, host=None):
        with open(FOLDER / f"{name}.log", "a") as log:
            self._daemons[name] = hosts.find(host).popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    def _shut_down(self, name):
        daemon = self._daemons.pop(name)
        daemon.terminate()
        daemon.send_signal(signal.SIGCONT)
        daemon.wait(60)

    def _wait_until_idle(self):
        def all_idle():
            if dead := [name for name, one in self._daemons.items() if one.poll() is not None]:
                raise RuntimeError(f"{', '.join(dead)} did not start:\n{self.logs()}")
            states = self.admin("sinfo", "--noheader", "--Node", "--format=%t").split()
            assert states == ["idle"] * len(self.nodes), f"{states}\n{self.logs()}"
            return True

        until(all_idle, what="idle Slurm nodes")
