"""The ways in which a job can do work while looking dead or idle."""

from typing import NamedTuple

TICK = 'while true; do date >> "$HOME/ticks/$SLURM_JOB_NAME"; sleep 1; done'
# Run as `python -S`, so that it costs little.
TICK_IN_PYTHON = """import os, time
while True:
    with open(os.path.expandvars("$HOME/ticks/$SLURM_JOB_NAME"), "a") as ticks:
        ticks.write("tick")
    time.sleep(1)
"""
FILES = {
    "work.sh": TICK,
    "work.py": TICK_IN_PYTHON,
    "background.sh": "python -S work.py &",
    "subshell.sh": f"({TICK}) &",
    "detached.sh": "setsid -f python -S work.py </dev/null >/dev/null 2>&1",
    "bare.sh": "(env -i HOME=$HOME SLURM_JOB_NAME=$SLURM_JOB_NAME /bin/sh work.sh &)",
    "renamed.sh": "(exec -a sleep bash work.sh) &",
    "pool.sh": "python -S -c 'from multiprocessing.spawn import os; import work' &",
    "mention.sh": "python -S work.py -m distributed.cli.dask_worker &",
    "quiet-step.sh": "srun --overlap -N1 -n1 bash work.sh &",
    "stage.sh": "python -m distributed.cli.dask_worker $ADDRESS --name $SLURM_JOB_NAME --nthreads 1"
    " --memory-limit 0 --no-nanny --no-dashboard; cp results $HOME",
    "trap.sh": "trap 'cp results $HOME' EXIT",
    "noisy/activate": "python -S work.py &",
    "trapping/activate": "trap 'cp results $HOME' TERM",
}
# How a script can run its worker.
SHAPES = (
    "{}",
    "exec {}",
    "srun --overlap -N1 -n1 {}",
    "{} 2>&1 | tee /dev/null",
    "{} &\nwait",
    "hostname; [ -f ~/.bashrc ] && . ~/.bashrc\nbash -c '{}'",
    "timeout 1h {}\necho done",
)
LOGS = ("own", "none", "shared", "poisoned")
POISON = """ModuleNotFoundError: No module named 'distributed'
python: Error while finding module specification; No module named 'distributed'
"""


class SideWork(NamedTuple):
    before: str = ""
    after: str = ""
    step: str = ""  # a command that its owner later starts in it
    task: str = ""  # a command that a task of its worker starts
    child: str = ""  # or how a task starts one with multiprocessing
    shell: str = "bash"
    starts_worker: bool = True
    ticks: bool = True  # False when the work is still to come
    needs_probe: bool = False  # nothing outside the job shows it
    survives_release: bool = False  # what is to come runs once its worker has left


SIDE_WORK = {
    "sourced work first": SideWork("source work.sh", starts_worker=False),
    "a program first": SideWork("python -S work.py", starts_worker=False),
    "a substitution first": SideWork("echo $(bash work.sh)", starts_worker=False),
    "a background program": SideWork("python -S work.py &"),
    "a sourced script's child": SideWork("source background.sh"),
    "a sourced script's subshell": SideWork("source subshell.sh"),
    "a daemon": SideWork("source detached.sh"),
    "a daemon without its environment": SideWork("source bare.sh"),
    "a program that calls itself sleep": SideWork("source renamed.sh"),
    "a program like a worker's helper": SideWork("source pool.sh"),
    "a program that mentions a worker": SideWork("source mention.sh"),
    "a sourced script's step": SideWork("source quiet-step.sh"),
    "a start-up file's child": SideWork("source noisy/activate", needs_probe=True),
    "an epilogue": SideWork(after="source work.sh", ticks=False),
    "a mark for the next job": SideWork(after="echo done > finished", ticks=False),
    "a trap": SideWork("trap 'cp results $HOME' EXIT", ticks=False),
    "a sourced trap": SideWork("source trap.sh", ticks=False),
    "a start-up file's trap": SideWork("source trapping/activate", ticks=False, needs_probe=True),
    "a sourced trap under sh": SideWork(
        ". ./trap.sh", shell="sh", ticks=False, survives_release=True
    ),
    "a sourced script's own worker": SideWork("source stage.sh", ticks=False),
    "a task's fork": SideWork(child="fork", needs_probe=True),
    "a task's spawned child": SideWork(child="spawn", needs_probe=True),
    "its owner's step": SideWork(step="bash work.sh"),
    "its owner's sleeping step": SideWork(step="sleep 900", ticks=False),
    "a task's child": SideWork(task="python -S work.py", needs_probe=True),
}
NO_SIDE_WORK = SideWork(ticks=False)
