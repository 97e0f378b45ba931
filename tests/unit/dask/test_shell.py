import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.engines.shell import UNKNOWABLE, read_script, with_other_work
from scalewatch.model.jobs import Script
from scalewatch.model.launches import Launch


def launch_of(text, **script):
    """With `w` as the worker."""
    program = read_script(Script(text, **script))
    return with_other_work(Launch("w"), program, [c for c in program.commands if c.program == "w"])


def only(text, **script):
    (command,) = read_script(Script(text, **script)).commands
    return command


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("w a \\\n  b # c", ["a", "b"]),
        ("w a \\\r\n  b\r\n", ["a", "b"]),
        ("w 'a  $b' \"c d\" e\\ f '' a#b", ["a  $b", "c d", "e f", "", "a#b"]),
        ('A="1 2"; w $A "$A" x${A}y', ["1", "2", "1 2", "x1", "2y"]),
        ("A=1\nA=2 w $A", ["1"]),
        ("A=1; export B=$A C; w $B $C", ["1", "${C}"]),
        ("A=; w $A ${A:-d} ${B:?say}", ["d", "${B}"]),
        ("w ~/f '~/f' $(pwd)/f", ["${HOME}/f", "~/f", "${PWD}/f"]),
        ("w $(hostname -I | cut -f1) `nproc` $((1+2)) ${A%x} $1", [UNKNOWABLE] * 5),
        ("set -- a 'b c'\nw \"$@\" $1 ${2} $3 ${4:-d}", ["a", "b c", "a", "b", "c", "d"]),
        ("set -- a; shift; w $1", [UNKNOWABLE]),
        ("A=1; source choice.sh; B=2; w $A $B", [UNKNOWABLE, "2"]),
        ("A=1; . ~/env/bin/activate; source /etc/profile.d/lmod.sh; w $A", ["1"]),
        ("w a >out 2>&1 </dev/null b", ["a", "b"]),
        ("A=1; bash -lc \"exec w $A '\\$A'\"", ["1", "$A"]),
        ("A=1; export B=2; sh -c 'w $A $B'", ["${A}", "2"]),
    ],
)
def test_words(text, words):
    assert only(text).words == ("w", *words)


@pytest.mark.parametrize(
    "before",
    [
        "set -euo pipefail; ulimit -n 4096; sleep 5; echo hello $(date)\n",
        "module purge && module load python\nsource ~/env/bin/activate\n",
        'eval "$(conda shell.bash hook)"\nconda activate x\nmkdir -p a; cd a || exit 1\n',
        "[ -f ~/.bashrc ] && source ~/.bashrc\nif [ -d a ]; then cd a; fi\n",
        "hostname; date; nvidia-smi; which python; python --version; env; echo x > config\n",
        "while [ ! -e scheduler.json ]; do sleep 1; done\n",
        "exec env -u A B=1 nohup ",
        "conda run --no-capture-output -n x ",
        "apptainer exec --nv -B /a:/b image.sif ",
        "docker run --rm -v /a:/b -e A=1 image ",
        "srun --mpi=none -c 4 shifter --image=x ",
    ],
)
def test_set_up_and_runners_are_not_work(before):
    text = f"#!/bin/bash -l\n#SBATCH -n 1\n{before}w a"
    assert only(text).words == ("w", "a")
    assert (launch_of(text).worker_only, launch_of(text).prologue) == (True, "")


@pytest.mark.parametrize(
    "after", [" &\nwait", " 2>&1 | tee log", "\necho done; date; sleep 9", " || exit 1", " & w"]
)
def test_plain_set_up_may_follow_the_worker(after):
    assert launch_of(f"w{after}").worker_only


@pytest.mark.parametrize(
    "before",
    [
        "python train.py",
        "train &",
        "source pipeline.sh",
        ". ./init/run",
        "python <<EOF\nprint(1)\nEOF",
        "source /dev/stdin <<EOF\ntrain\nEOF",
        "A=$(python train.py)",
        "echo `./train`",
        'echo "${A:-$(train)}"',
        "echo $(( $(train) + 1 ))",
        "echo $(echo; train)",
        "echo $(cat <(train))",
        "source <(train)",
        'eval "$(train)"',
        "eval $A",
        "$A",
        "conda run train",
        "conda install activate",
        "./echo",
        "sh train.sh",
        "cat big > copy",
        "nvidia-smi -l 5",
        "if true; then train; fi",
        "./train.sh --version",
        "cat a b | tee merged",
        "${POST:-}",
        "X=$(cat p | sort > merged)",
    ],
)
def test_anything_else_is_a_prologue_before_the_worker_and_other_work_after_it(before):
    first, last = launch_of(f"{before}\nw"), launch_of(f"w\n{before}")
    assert first.prologue
    assert first.worker_only
    assert last.other_work
    assert not last.worker_only


@pytest.mark.parametrize(
    "text",
    [
        "w && ./after.sh",
        "w | train",
        "w; echo done > flag",
        "w; : > flag",
        "w; echo done | tee flag",
        "w; exec > merged",
        "w; cat results",
        "w; sleep 900; w",
        "for i in 1 2; do w; done",
        "while true; do w; done",
        "while true; do sh -c w; done",
        "if true; then w; fi",
        "f() { w; }",
        "(w)",
        "case $A in a) w;; esac",
        "trap train EXIT; w",
        "srun w : train",
        "srun --epilog=train w",
        "w; echo 'unclosed",
        "#!/usr/bin/env python\nw",
    ],
)
def test_what_is_still_to_come_once_the_worker_runs(text):
    assert not launch_of(text).worker_only


@pytest.mark.parametrize(
    ("text", "steps"), [("w", ()), ("srun w", ("w",)), ("srun shifter w", ("shifter",))]
)
def test_the_steps_that_a_script_starts(text, steps):
    assert launch_of(text).steps == steps


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("w", (1, "job")),
        ("srun w", (1, "task")),
        ("srun -n4 w", (4, "job")),
        ("srun --ntasks $SLURM_JOB_NUM_NODES w", (1, "node")),
        ("srun --ntasks-per-node=2 w", (2, "node")),
        ("srun -N 3 --ntasks-per-node 2 w", (6, "job")),
        ("srun -n 3 sh -c 'w'", (3, "job")),
        ("mpirun --mca btl tcp -np 5 w", (5, "job")),
        ("srun -N 2 w", (None, "task")),
        ("srun -n ${N:-2} w", (None, "job")),
        ("true || w", (None, "job")),
        ("for i in 1 2; do srun -n 1 w & done", (None, "job")),
        ("if true; then echo; fi; w", (1, "job")),
    ],
)
def test_copies(text, count):
    (command,) = read_script(Script(text)).commands
    assert (command.copies, command.per) == count


@pytest.mark.parametrize(
    ("text", "stderr"),
    [("w >a 2>&1", "a"), ("w 2>&1 >a", ""), ("w &>>a", "a"), ("exec 2>a; w", "a"), ("w >a", "")],
)
def test_where_errors_go(text, stderr):
    assert only(text).stderr == stderr


@pytest.mark.parametrize("path", ["./mine/w", "~/bin/w", "/site/wrappers/w"])
def test_a_workers_name_on_a_script_of_ones_own_needs_a_look(path):
    assert launch_of(path).prologue == "w"
    assert launch_of("/env/bin/w").prologue == ""


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ('[ -z "$A" ] && A=1', UNKNOWABLE),
        ("test -f x && cd y && export A=1", UNKNOWABLE),
        ("[ -f x ] && cd y; A=1", "1"),
        ("module load x && A=1", "1"),
    ],
)
def test_a_value_set_after_a_test_is_unknowable(text, word):
    assert only(f"{text}\nw $A").words == ("w", word)


def test_a_value_set_on_a_condition_is_unknowable():
    (command,) = read_script(Script("A=1; if true; then A=2; fi; w $A")).commands
    assert command.words == ("w", UNKNOWABLE)


def test_a_default_is_known_to_be_a_guess_even_in_an_inner_shell():
    command = only('A=${B:-x}; sh -c "w $A y"')
    assert (command.words, command.guessed) == (("w", "x", "y"), {"x"})


def test_references_in_a_pod_are_filled():
    command = only("", argv=("w", "$(B)", "$(C)"), env=(("A", "1"), ("B", "$(A)2")))
    assert command.words == ("w", "12", "${C}")


def test_an_unseen_part_of_the_job_is_other_work():
    assert not launch_of("w", whole=False).worker_only


WORDS = st.lists(st.text(st.characters(exclude_characters="\0"), max_size=8), max_size=5)


@given(WORDS, st.integers(0, 3))
def test_quoted_words_survive_any_nesting(words, depth):
    text = shlex.join(["w", *words])
    for _ in range(depth):
        text = shlex.join(["sh", "-c", text])
    assert only(text).words == ("w", *words)


SET_UP = st.lists(st.sampled_from(["A=1", "cd 'a b'", "echo \\\n x", "export B=$A", "sleep 1"]))


@given(SET_UP, SET_UP, st.sampled_from(["\n", ";", " && ", " || ", " & ", " | ", " # it's\n"]))
def test_set_up_never_hides_another_program(before, after, joiner):
    program = read_script(Script(joiner.join([*before, "train", *after, "w"])))
    assert [command.program for command in program.commands] == ["train", "w"]
