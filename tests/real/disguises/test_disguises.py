"""Real jobs that work while looking dead, mixed with dead ones. LAB_SEED picks the mix."""

import os
import random
from typing import NamedTuple

from tests.lab.notebook import PLAIN_SCHEDULER
from tests.lab.status import QUICK, clean
from tests.lab.wait import until
from tests.real.disguises.disguises import (
    FILES,
    LOGS,
    NO_SIDE_WORK,
    POISON,
    SHAPES,
    SIDE_WORK,
    TICK_IN_PYTHON,
    SideWork,
)
from tests.real.slurm_dask.scenes import HASTY, WORKER

SEED = int(os.environ.get("LAB_SEED", "12"))
JOBQUEUE_OPTIONS = "--nthreads 1 --memory-limit 0 --no-nanny --no-dashboard --death-timeout 600"
RUN_IN_WORKER = """
    import ctypes, multiprocessing, os, subprocess
    def run_in(name, function, *arguments):
        futures.append(client.submit(function, *arguments, workers=[name], pure=False))
    def start(command, method, code):
        if command:
            subprocess.Popen(command.split())
        if method:
            multiprocessing.get_context(method).Process(target=exec, args=(code, {})).start()
    def stick(*side_work):
        start(*side_work)
        open(os.path.expandvars("$HOME/stuck/$SLURM_JOB_NAME"), "w").close()
        ctypes.PyDLL(None).sleep(3000)
    futures = []
"""


class Made(NamedTuple):
    id: str
    name: str
    what: str
    side: SideWork


class Mix:
    def __init__(self, slurm, user):
        self.slurm, self.user, self.random = slurm, user, random.Random(SEED)
        self.count = 0
        for name, text in FILES.items():
            user.write(name, text)
        for folder in ("ticks", "stuck"):
            user.folder(folder)

    def submit(self, session, what, side=NO_SIDE_WORK, *flags, really=None, logs=LOGS):
        """`really` is a scheduler that a start-up file sends its worker to instead."""
        self.count += 1
        name, log = f"job{self.count}", self.random.choice(logs)
        has_trap = "trap" in what  # which `exec` would drop
        shape = self.random.choice([s for s in SHAPES if not (has_trap and "exec" in s)])
        lines = [f"#!/bin/{side.shell}", f"export ADDRESS={session.address}", side.before]
        if really:
            self.user.write(f"{name}/activate", f"ADDRESS={really.address}")
            lines.append(f"source {name}/activate")
        if log == "poisoned":
            lines.append("cat poison")
            self.user.write("poison", POISON)
        address = "$ADDRESS" if really else session.address
        worker = f"{WORKER} {address} --name {name} {JOBQUEUE_OPTIONS}"
        output = {"none": "/dev/null", "shared": f"shared-{session.folder.name}.log"}
        flags += (f"--job-name={name}", f"--output={output.get(log, 'worker-%j.log')}")
        flags += self.random.choice([("--nodelist=n1",), ("--nodelist=n2",), ("--nodes=2",)])
        script = "\n".join([*lines, shape.format(worker), side.after])
        job_id = self.slurm.sbatch(self.user, script, "--open-mode=append", *flags)
        return Made(job_id, name, f"{what}; {log} log; {shape!r}", side)

    def start_steps(self, jobs):
        for job in (job for job in jobs if job.side.step):
            node = self.slurm.admin("scontrol", "show", "hostnames", self._nodes(job)).split()[-1]
            step = ("srun", f"--jobid={job.id}", "--overlap", "-N1", "-n1", f"--nodelist={node}")
            self.user.spawn(*step, *job.side.step.split(), env={"SLURM_JOB_NAME": job.name})
            until(lambda job=job: self._has_step(job), what="the step")

    def _nodes(self, job):
        return self.slurm.jobs(field="%N")[job.id]

    def _has_step(self, job):
        names = self.slurm.admin("squeue", "--steps", f"--jobs={job.id}", "-h", "--format=%j")
        return {job.name, job.side.step.split()[0]} & set(names.split())

    def ticks(self, jobs):
        paths = {job.what + job.id: self.user.home / "ticks" / job.name for job in jobs}
        return {what: path.stat().st_size if path.exists() else 0 for what, path in paths.items()}


def joined(session, jobs):
    workers = [job for job in jobs if job.side.starts_worker]
    session.wait_for_workers(len(workers), seconds=400)
    session.run(RUN_IN_WORKER)
    return workers


def of_tasks(job):
    return job.side.task, job.side.child, TICK_IN_PYTHON


def make_busy(session, jobs):
    for job in joined(session, jobs):
        session.run(f"run_in({job.name!r}, exec, {TICK_IN_PYTHON!r}, {{}})")


def make_stuck(mix, session, jobs):
    workers = joined(session, jobs)
    for job in workers:
        session.run(f"run_in({job.name!r}, stick, *{of_tasks(job)})")

    def still_free():
        return [job.what for job in workers if not (mix.user.home / "stuck" / job.name).exists()]

    until(still_free, 120, "the workers to hold the GIL", accept=lambda free: not free)


def test_no_working_job_is_taken_and_every_dead_one_is(slurm, user, notebook):
    mix, busy = Mix(slurm, user), SideWork()
    doomed, decoy, calm, unnamed = (notebook(PLAIN_SCHEDULER) for _ in range(4))
    hidden = notebook(PLAIN_SCHEDULER, in_job=True, host="n1")

    # Side work under a scheduler that dies, and beside idle workers.
    orphaned = [mix.submit(doomed, what, side) for what, side in SIDE_WORK.items()]
    dead = [mix.submit(doomed, "dead") for _ in range(6)]
    make_stuck(mix, doomed, orphaned + dead)
    at_risk = {what: side for what, side in SIDE_WORK.items() if not side.survives_release}
    resting = [mix.submit(calm, what, side) for what, side in at_risk.items()]
    idle = [mix.submit(calm, "idle", logs=["own"]) for _ in range(3)]
    for job in joined(calm, resting + idle):
        calm.run(f"run_in({job.name!r}, start, *{of_tasks(job)})")
    # Workers with tasks, whose scheduler is behind a firewall or is not the one that they name.
    walled = [mix.submit(hidden, "behind a firewall", busy) for _ in range(10)]
    make_busy(hidden, walled)
    elsewhere = busy._replace(needs_probe=True)
    misled = [
        mix.submit(named, "with another scheduler", elsewhere, really=unnamed, logs=["none"])
        for named in (decoy, calm) * 5
    ]
    make_busy(unnamed, misled)
    dead += [mix.submit(doomed, "queued", NO_SIDE_WORK, "--hold") for _ in range(2)]
    dead.append(mix.submit(calm, "never joins", SideWork("sleep 3000"), logs=["own"]))
    working = orphaned + resting + walled + misled
    working.append(mix.submit(hidden, "queued behind a firewall", NO_SIDE_WORK, "--hold"))
    mix.start_steps(working)
    assert len(working) >= 60

    hosts = [user.on("login1"), user.on("login2")]
    for host in hosts:
        host.status()  # so that each has seen every scheduler alive
    doomed.kill()
    decoy.kill()
    slurm.hosts.firewall(mix.random.choice(["drop", "reject", "reset"]), sources=["login1"])
    slurm.hosts.firewall("reset", sources=["login2", "n2"], into=["n1"])
    ticking = [job for job in working if job.side.ticks]
    until(lambda: mix.ticks(ticking), 120, "the work", accept=lambda ticks: all(ticks.values()))

    def among(jobs, ids):
        return [f"{job.id}: {job.what}" for job in jobs if job.id in ids]

    for host in hosts:
        planned = clean(host, "--dry-run", *HASTY, "--no-probe")["planned"]
        assert among([job for job in working if not job.side.needs_probe], planned) == []

    def dead_left_by_cleaning():
        for host in reversed(hosts):
            cancelled.extend(clean(host, "--yes", *HASTY, timeout=300)["cancelled"])
        return among(dead, slurm.jobs())

    # On a slow machine a look can time out, which spares the dead too.
    cancelled = []
    until(dead_left_by_cleaning, 300, "the dead jobs to go", accept=lambda left: not left)
    assert among(working, cancelled) == []

    # A release needs the scheduler, on login1, to reach its workers.
    slurm.hosts.firewall_off()
    slurm.hosts.firewall("reset", sources=["login2", "n2"], into=["n1"])
    guard = user.spawn("scalewatch", "guard", "--idle", "1s", "--clean", *HASTY, *QUICK)

    def idle_jobs_have_gone():
        assert among(idle, slurm.jobs()) == [], guard.log.read_text()
        return True

    until(idle_jobs_have_gone, 300, "the idle jobs to go")
    guard.terminate()
    guard.wait()
    flags = ("--idle", "1s", "--clean", "--for", "20s", *HASTY)
    last_guard = user.scalewatch("guard", *flags, timeout=300)

    lost = {job.id for job in working} - slurm.jobs().keys()
    assert among(working, lost) == [], guard.log.read_text()
    names = calm.workers().values()
    retired = [job.id for job in resting if job.side.starts_worker and job.name not in names]
    assert among(resting, retired) == [], guard.log.read_text() + last_guard.stdout
    before = mix.ticks(ticking)
    until(lambda: all(size > before[job] for job, size in mix.ticks(ticking).items()), what="work")
