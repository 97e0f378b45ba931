"""A real HTCondor pool inside the seal: two schedds and one large machine."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil

from tests.lab import install, seal
from tests.lab.user import end
from tests.lab.wait import until

FOLDER = Path("/run/condor-lab")
CONFIG = Path("/etc/condor/condor_config")
HOST = f"{seal.LOGIN_NAME}.test"  # HTCondor takes only a full host name as a daemon's name
FIRST, SECOND = HOST, f"second@{HOST}"
CPUS = 32
DAEMON_ID = 42100
COMMANDS = (
    "config_val", "history", "hold", "q", "qedit", "release", "rm", "status", "submit", "suspend",
    "continue", "tail", "token_create", "vacate_job", "version",
)  # fmt: skip
SETTINGS = f"""
LOCAL_DIR = {FOLDER}
LOG = {FOLDER}/log
SPOOL = {FOLDER}/spool
EXECUTE = {FOLDER}/execute
LOCK = {FOLDER}/lock
RUN = {FOLDER}/lock
LOCAL_CONFIG_FILE =
LOCAL_CONFIG_DIR =
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD SECOND STARTD
DC_DAEMON_LIST = + SECOND
SECOND = $(SCHEDD)
SECOND_ARGS = -local-name second
SECOND.SCHEDD_NAME = {SECOND}
SECOND.SPOOL = {FOLDER}/second
SECOND.HISTORY = {FOLDER}/second/history
SECOND.SCHEDD_LOG = $(LOG)/SecondLog
SECOND.SCHEDD_ADDRESS_FILE = {FOLDER}/second/.schedd_address
SECOND.SCHEDD_DAEMON_AD_FILE = {FOLDER}/second/.schedd_classad

CONDOR_HOST = {HOST}
DEFAULT_DOMAIN_NAME = test
NETWORK_INTERFACE = {seal.LOGIN_ADDRESS}
BIND_ALL_INTERFACES = False
ENABLE_IPV6 = False
USE_SHARED_PORT = False
UID_DOMAIN = {HOST}
FILESYSTEM_DOMAIN = {HOST}
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
SEC_PASSWORD_DIRECTORY = {FOLDER}/keys
SEC_TOKEN_POOL_SIGNING_KEY_FILE = {FOLDER}/keys/POOL
SEC_TOKEN_SYSTEM_DIRECTORY = {FOLDER}/tokens
TRUST_DOMAIN = {HOST}
ALLOW_READ = *
ALLOW_WRITE = *
ALLOW_DAEMON = condor@* root@*
ALLOW_NEGOTIATOR = $(ALLOW_DAEMON)
ALLOW_ADMINISTRATOR = $(ALLOW_DAEMON)
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
MAIL = /bin/true
SENDMAIL = /bin/true
PREEN =

# The machine claims hardware that it lacks, and confines nothing.
NUM_CPUS = {CPUS}
MEMORY = {CPUS * 4096}
DISK = 100000000
NUM_SLOTS_TYPE_1 = 1
SLOT_TYPE_1 = 100%
SLOT_TYPE_1_PARTITIONABLE = True
START = True
BASE_CGROUP =
MOUNT_UNDER_SCRATCH =
BENCHMARKS_JOBLIST =
STARTD_DETECT_GPUS =
DOCKER =
JAVA =
SINGULARITY =
ENABLE_URL_TRANSFERS = False

# Jobs start and end without the pauses that suit a large site.
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 5
PERIODIC_EXPR_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 5
UPDATE_OFFSET = 0
CLAIM_WORKLIFE = 0
MachineMaxVacateTime = 3
"""
STATES = {1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held", 7: "suspended"}


class Pool:
    """Its settings are at the usual path, so users need only `commands` on their PATH.

    Jobs are named as scalewatch names them: `12.0@` and the schedd.
    """

    commands = FOLDER / "bin"

    def __init__(self):
        seal.insist()
        self._usr = install.require("condor") / "usr"

    def __enter__(self):
        self._configure()
        with open(FOLDER / "log/output", "w") as log:
            self._master = subprocess.Popen(
                [self._usr / "sbin/condor_master", "-f"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        until(self._is_up, 120, "the pool", every_s=0.5)
        return self

    def __exit__(self, *_):
        end(self._master)
        shutil.rmtree(FOLDER, ignore_errors=True)
        CONFIG.unlink()
        seal.hide("condor_q")

    def admit(self, user):
        """Put the commands on a user's PATH."""
        user.path.insert(0, self.commands)
        return user

    def give_token(self, user):
        """For clients that cannot use FS authentication with daemons of this version."""
        token = self.admin("condor_token_create", "-identity", f"{user.name}@{HOST}")
        folder = user.write(".condor/tokens.d/lab", token).parent
        user.env["_condor_SEC_TOKEN_DIRECTORY"] = folder  # HTCondor ignores $HOME

    def admin(self, command, *arguments):
        """Run a command as root and return what it printed."""
        words = [str(self.commands / command), *map(str, arguments)]
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=120)
        assert done.returncode == 0, f"{words} exited {done.returncode}: {done.stderr}"
        return done.stdout

    def submit(self, user, *lines, schedd=FIRST, count=1):
        """Submit a description from the user's home, and return the ids of its jobs."""
        description = "\n".join([*lines, f"queue {count}", ""])
        submit = (self.commands / "condor_submit", "-terse", "-name", schedd, "-")
        cluster = user.run(*submit, input=description, timeout=600).stdout.partition(".")[0]
        return [f"{cluster}.{process}@{schedd}" for process in range(count)]

    def submit_script(self, user, script, *lines, schedd=FIRST):
        """Submit one job whose executable is a script file, and return its id."""
        number = len(list(user.home.glob("job-*.sh")))
        path = user.write(f"job-{number}.sh", f"#!/bin/bash\n{script}\n", 0o700)
        return self.submit(user, f"executable = {path}", *lines, schedd=schedd)[0]

    def act(self, command, job_id, *arguments):
        """Run a command such as condor_hold on one job."""
        number, _, schedd = job_id.partition("@")
        return self.admin(command, "-name", schedd, number, *arguments)

    def ads(self, *attributes, schedds=(FIRST, SECOND), command="condor_q"):
        """Some attributes of every job, by id."""
        wanted = ",".join(["ClusterId", "ProcId", *attributes])
        everyone = ["-allusers"] if command == "condor_q" else []
        return {
            f"{ad['ClusterId']}.{ad['ProcId']}@{schedd}": ad
            for schedd in schedds
            for ad in json.loads(
                self.admin(command, *everyone, "-name", schedd, "-json", "-attributes", wanted)
                or "[]"
            )
        }

    def jobs(self, schedds=(FIRST, SECOND)):
        """The state of every job in the queues, by id."""
        ads = self.ads("JobStatus", schedds=schedds)
        return {job_id: STATES.get(ad["JobStatus"]) for job_id, ad in ads.items()}

    def wait_for(self, job_ids, state, seconds=90):
        """Wait until all these jobs are in one state, which is None once they have left."""

        def reached(jobs):
            return all(jobs.get(job_id) == state for job_id in job_ids)

        until(self.jobs, seconds, f"{job_ids} to be {state}", accept=reached, every_s=0.5)

    def reset(self):
        """Undo any fault and empty both queues."""
        for schedd in (FIRST, SECOND):
            self.thaw(schedd)
            remove = [self.commands / "condor_rm", "-name", schedd, "-all"]
            subprocess.run(remove, capture_output=True, timeout=120)
        until(self.jobs, 120, "empty queues", accept=lambda jobs: not jobs, every_s=0.5)

    @contextlib.contextmanager
    def switched_off(self, schedd):
        """A fast shutdown, which evicts the schedd's running jobs."""
        daemon = ("-subsystem", "SECOND" if schedd == SECOND else "SCHEDD")
        process = self._process(schedd)
        self.admin(self._usr / "sbin/condor_off", "-fast", *daemon)
        until(lambda: not process.is_running(), what=f"{schedd} to stop")
        try:
            yield
        finally:
            self.admin(self._usr / "sbin/condor_on", *daemon)
            until(lambda: [self.jobs()], what=f"{schedd} to be back", every_s=0.5)

    def freeze(self, schedd):
        self._process(schedd).send_signal(signal.SIGSTOP)

    def thaw(self, schedd):
        self._process(schedd).send_signal(signal.SIGCONT)

    def logs(self):
        """The end of each daemon's log."""
        return "\n".join(
            f"--- {log.name}\n{log.read_text(errors='replace')[-1500:]}"
            for log in sorted((FOLDER / "log").glob("[!.]*"))
            if log.is_file()
        )

    def _process(self, schedd):
        return next(
            child
            for child in psutil.Process(self._master.pid).children()
            if child.name() == "condor_schedd"
            and ("second" in child.cmdline()) == (schedd == SECOND)
        )

    def _is_up(self):
        if self._master.poll() is not None:
            raise RuntimeError(f"The pool did not start:\n{self.logs()}")
        names = self.admin("condor_status", "-schedd", "-af", "Name").split()
        assert sorted(names) == [FIRST, SECOND], self.logs()
        assert self.admin("condor_status", "-af", "Name"), self.logs()
        return True

    def _configure(self):
        if "\ncondor:" not in Path("/etc/passwd").read_text():
            with open("/etc/passwd", "a") as users:
                users.write(f"condor:x:{DAEMON_ID}:{DAEMON_ID}::{FOLDER}:/bin/false\n")
        seal.add_address(seal.LOGIN_ADDRESS, HOST)
        for name in ("bin", "execute", "lock", "log", "second", "spool"):
            (FOLDER / name).mkdir(parents=True)
            shutil.chown(FOLDER / name, "condor")
        (FOLDER / "keys").mkdir(mode=0o700)
        (FOLDER / "keys/POOL").touch(mode=0o600)
        (FOLDER / "keys/POOL").write_text(os.urandom(32).hex())
        seal.reveal("condor_q")
        for name in COMMANDS:
            os.symlink(self._usr / f"bin/condor_{name}", self.commands / f"condor_{name}")
        CONFIG.parent.mkdir(exist_ok=True)
        places = f"RELEASE_DIR = {self._usr}\nLIBEXEC = {self._usr}/libexec/condor\n"
        CONFIG.write_text(places + SETTINGS)
