"""Where a Slurm job's output goes."""

import os
import re

from scalewatch.batch.slurm.reader import Row
from scalewatch.host.text import sanitize


def log_paths(row: Row, first_host: str) -> tuple[str, ...]:
    """Standard error, then standard output, with sbatch's filename patterns filled in."""
    array, _, task = row.id.partition("_")
    values = {
        "%": "%", "j": row.number, "J": row.number, "x": row.name, "u": row.user, "N": first_host,
        "n": "0", "t": "0", "s": "batch",
        "A": array if task else row.number,
        "a": task or "4294967294",  # what Slurm puts for a job that is not in an array
        "b": task[-1:] or "4",
    }  # fmt: skip

    def fill(found: re.Match[str]) -> str:
        value = values[found[2]]
        return value.zfill(min(int(found[1]), 10)) if found[1] and value.isdigit() else value

    # For an array task, squeue prints a default name that the file does not have.
    unset = ("", os.path.join(row.folder, f"slurm-{row.number}.out"))
    default = "slurm-%A_%a.out" if task else "slurm-%j.out"
    output = default if row.stdout in unset else row.stdout
    errors = output if row.stderr in unset else row.stderr
    paths = []
    for pattern in (errors, output):
        if "\\" in pattern:  # turns every pattern off
            name = pattern.replace("\\", "")
        else:
            name = re.sub(r"%([0-9]{0,3})([%jJxuNntsAab])", fill, pattern)
        paths.append(sanitize(os.path.join(row.folder, name), 4096))
    return tuple(path for path in dict.fromkeys(paths) if path != os.devnull)
