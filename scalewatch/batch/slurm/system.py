"""The Slurm adapter."""

import os
import re
import shutil
import time
from collections.abc import Sequence
from functools import cached_property

from scalewatch.batch.base import BatchSystem
from scalewatch.batch.bindings import is_installed
from scalewatch.batch.slurm.commands import CommandsReader
from scalewatch.batch.slurm.jobs import to_jobs
from scalewatch.batch.slurm.reader import Reader
from scalewatch.host.text import safe_line
from scalewatch.model.assessment import Check
from scalewatch.model.jobs import Job, Node, Presence, Queue, QueueRef, Script


class Slurm(BatchSystem):
    @cached_property
    def _uses_bindings(self) -> bool:
        if self.settings.reader:
            return self.settings.reader == "bindings"
        return not shutil.which("squeue")

    @cached_property
    def _reader(self) -> Reader:
        if not self._uses_bindings:
            return CommandsReader()
        from scalewatch.batch.slurm.bindings import BindingsReader

        return BindingsReader()

    @property
    def _user(self) -> str:
        return self.settings.user or str(os.getuid())

    def find(self) -> Presence:
        has_commands = shutil.which("squeue") is not None
        if self._uses_bindings and not is_installed("pyslurm"):
            if has_commands:
                return Presence(absence="pyslurm is not installed; leave out --reader bindings")
            return Presence(absence="squeue is not on PATH; load Slurm's module if you use it")
        if not self._uses_bindings and not has_commands:
            return Presence(absence="squeue is not on PATH; load Slurm's module if you use it")
        ref = QueueRef(
            "slurm",
            "slurm",
            f"{self._user} {self._uses_bindings} {os.environ.get('SLURM_CONF', '')}",
            costly_scripts=True,
            exclude_directive="#SBATCH --exclude={nodes}",
            log_advice="#SBATCH --output=worker-%j.log",
        )
        return Presence((ref,))

    def list_jobs(self, ref: QueueRef, *, fresh: bool) -> Queue:
        rows = self._reader.rows(self._user)
        return Queue(to_jobs(rows, time.time()))

    def read_scripts(self, ref: QueueRef, jobs: Sequence[Job]) -> dict[str, Script | str]:
        texts = self._reader.scripts([job.handle for job in jobs])
        return {
            job.script_key: Script(texts[job.handle], whole="+" not in job.id)
            if job.handle in texts
            else "Slurm shows a job's script only to its owner, and only until it purges the job"
            for job in jobs
        }

    def cancel(self, ref: QueueRef, jobs: Sequence[Job], reason: str) -> dict[str, str]:
        # By id, not by number: an array's number would take every task in it.
        said = self._reader.cancel([job.id for job in jobs]).strip()
        about = {
            found[1]: safe_line(line, 200)
            for line in said.splitlines()
            if (found := re.search(r"job(?: id)? ([0-9_+]+)", line))
        }
        if said and not about:
            return dict.fromkeys((job.id for job in jobs), safe_line(said, 200))
        return {job.id: about[job.id] for job in jobs if job.id in about}

    def list_nodes(self, ref: QueueRef) -> tuple[Node, ...]:
        return self._reader.nodes()

    def checkup(self) -> list[Check]:
        if not self.find().queues:
            return []
        if self._uses_bindings:
            from scalewatch.batch.slurm.bindings import BindingsReader

            return BindingsReader().checkup()
        purposes = {"scontrol": "read job scripts", "scancel": "cancel jobs", "sinfo": "see nodes"}
        return [
            Check("slurm", "problem", f"{name} is not on PATH", f"It is needed to {purpose}.")
            for name, purpose in purposes.items()
            if not shutil.which(name)
        ]
