"""Tab in the real shells."""

import os
import pty
import select
import subprocess

import pytest

from scalewatch.cli import main
from tests.lab.wait import until

COMPLETED = {
    "sta": "status",
    "clean --dr": "clean --dry-run",
    "status --batch ht": "status --batch htcondor",
    "--batch slurm sta": "--batch slurm status",
    "--user status cl": "--user status clean",
    "completion z": "completion zsh",
    "explain --json wor": "explain --json worker.log",
    "--scheduler wor": "--scheduler worker.log",
}
# `scalewatch` becomes a function that records the line that Tab made.
RECORD = 'scalewatch() { echo "$*" >> ran; }'
COMPINIT = "autoload -U compinit; compinit -uD"
SET_UP = {
    "bash": ("bash --norc -i", f'{RECORD}; eval "$(cat script)"'),
    "zsh": ("zsh -f -i", f'{RECORD}; {COMPINIT}; eval "$(cat script)"'),
    "zsh-source": ("zsh -f -i", f"{RECORD}; {COMPINIT}; source ./script"),
    "fish": ("fish -N -i", 'function scalewatch; echo "$argv" >> ran; end; cat script | source'),
}


@pytest.mark.parametrize(("start", "set_up"), SET_UP.values(), ids=SET_UP)
def test_tab_completes(start, set_up, tmp_path, capsys):
    shell = start.split()[0]
    assert main(["completion", shell]) == 0
    (tmp_path / "script").write_text(capsys.readouterr().out)
    (tmp_path / "worker.log").touch()
    (ran := tmp_path / "ran").touch()
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *start.split()],
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm"},
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
    )

    def enter(keys):
        before = ran.read_text()

        def has_run():
            while select.select([keyboard], [], [], 0)[0]:
                os.read(keyboard, 1 << 16)
            return ran.read_text() != before

        os.write(keyboard, f"{keys} \n".encode())
        until(has_run, 30)
        return ran.read_text().splitlines()[-1]

    try:
        enter(f"{set_up}; scalewatch ready")
        assert {typed: enter(f"scalewatch {typed}\t") for typed in COMPLETED} == COMPLETED
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
