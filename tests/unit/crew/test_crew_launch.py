import base64
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalewatch.engines.crew.launch import controller_in, recognise
from scalewatch.model.jobs import Job, Script

SAMPLE = (Path(__file__).parents[2] / "samples/crew/job-script-1.3.0.txt").read_text()
NAME = "crew-worker-my-pool-6debfef5"
URL = "tls+tcp://192.0.2.1:5700"
TOKEN = "9f" * 20


def call(url=URL, settings="", rest='controller = "my-pool"'):
    return f'crew::crew_worker(settings = list(url = "{url}", maxtasks = Inf{settings}), {rest})'


def worker(code=None):
    return f"Rscript -e {shlex.quote(code or call())}"


def launch_of(*lines, name="job"):
    text = "\n".join(("#!/bin/sh", f"#SBATCH --job-name={name}", *lines, ""))
    return recognise(Script(text), Job("1", "slurm", name, "running", folder="/project"))


def certificate(content):
    body = base64.b64encode(content).decode()
    return rf"-----BEGIN CERTIFICATE-----\n{body[:64]}\n{body[64:]}\n-----END CERTIFICATE-----\n"


def test_a_real_script():
    launch = recognise(Script(SAMPLE), Job("1", "slurm", "x", "queued", folder="/project"))
    assert (launch.address, launch.title) == ("tls+tcp://127.0.0.1:34167", "crew a")
    assert (launch.workers, launch.worker_only, launch.on_cancel) == (1, True, "hangs-owner")
    assert dict(launch.options)["metrics"] == "/project/metrics"
    assert dict(launch.options)["metrics-seconds"] == "2"


@pytest.mark.parametrize(
    "name", [NAME, "crew-my-pool-6debfef5", f"crew-my-pool-12-{TOKEN}"], ids=["1.1", "1.0", "0.9"]
)
def test_every_job_name_scheme(name):
    assert controller_in(name) == "my-pool"
    assert launch_of(worker(), name=name).launcher == "crew.cluster"


def test_workers_of_an_old_controller_share_one_address_without_their_tokens():
    rest = f'launcher = "my-pool", worker = 3L, instance = "{TOKEN}"'
    launch = launch_of(f"R -e {shlex.quote(call(f'wss://login:5700/3/{TOKEN}', rest=rest))}")
    assert (launch.address, launch.title) == ("wss://login:5700", "crew my-pool")
    assert TOKEN not in repr(launch)


def test_a_running_r_process():
    argv = ("/usr/lib/R/bin/exec/R", "--no-echo", "-e", call().replace(" ", "~+~"))
    launch = recognise(Script(argv=argv), Job("7", "local", "R", "running"))
    assert (launch.address, launch.worker_only) == (URL, True)


@pytest.mark.parametrize(
    ("certificates", "size"),
    [([b"Nanonext" * 20], "160"), ([b"Site CA" * 20], None), ([b"Nanonext" * 20] * 2, None)],
)
def test_only_the_size_of_an_automatic_certificate_is_kept(certificates, size):
    text = "".join(map(certificate, certificates))
    launch = launch_of(worker(call(settings=f', tlscert = c("{text}", "")')))
    assert dict(launch.options).get("certificate-bytes") == size
    assert text[30:60] not in repr(launch)


@pytest.mark.parametrize(
    ("lines", "name", "worker_only"),
    [
        (["module load R", worker()], "job", True),
        (["apptainer exec r.sif \\", worker()], NAME, True),
        (["nvidia-smi", worker()], NAME, True),
        ([worker(), "Rscript analysis.R"], NAME, False),
        ([worker(call() + "; analyse()")], NAME, False),
        ([worker() + " -e 'analyse()'"], NAME, False),
        ([worker() + " &", worker(call("tcp://other:1"))], NAME, False),
        (["Rscript worker.R"], NAME, False),
    ],
)
def test_worker_only(lines, name, worker_only):
    assert launch_of(*lines, name=name).worker_only is worker_only


def test_crew_clusters_script_lines_are_a_prologue_like_any_other():
    assert launch_of("python train.py &", worker(), name=NAME).prologue == "python"


@pytest.mark.parametrize("line", [f"# {worker()}", f"echo {worker()}", "grep crew_worker log"])
def test_mentioning_a_worker_starts_none(line):
    assert launch_of(line) is None


def test_srun_starts_one_for_each_task():
    launch = launch_of(f"srun {worker()}")
    assert (launch.workers, launch.per) == (1, "task")


def test_a_bare_mirai_daemon():
    launch = launch_of(worker('mirai::daemon("tcp://login:5700",dispatcher=FALSE)'))
    assert (launch.address, launch.title, launch.launcher) == ("tcp://login:5700", "mirai", "")
    assert dict(launch.options).keys() == {"no-dispatcher", "no-relaunch"}


def daemon(arguments):
    return worker(f"mirai::daemon({arguments.replace('URL', repr(URL))})")


@pytest.mark.parametrize(
    "arguments",
    [
        *("URL, FALSE", "URL, F", "URL, 0", "URL, wanted", "URL, disp=FALSE", "URL, d = 0L"),
        *("FALSE, url=URL", "u=URL, FALSE", "URL, output=TRUE, FALSE", "URL, x == 1"),
        *("URL, `dispatcher`=FALSE", "URL, 'dispatcher'=FALSE", "URL, dispatcher=!TRUE"),
        *("URL, dispatcher=TRUE && x", "URL, rs=c(dispatcher=TRUE), FALSE"),
        "URL, # dispatcher=TRUE,\n FALSE",
    ],
)
def test_a_dispatcher_is_not_assumed(arguments):
    assert "no-dispatcher" in dict(launch_of(daemon(arguments)).options)


@pytest.mark.parametrize(
    "arguments",
    ["URL", "URL, TRUE", "URL, disp=TRUE", "URL, rs=c(1,2), output=FALSE", "URL, autoexit=TRUE"],
)
def test_a_daemon_with_the_defaults(arguments):
    launch = launch_of(daemon(arguments))
    assert launch.worker_only
    assert "no-dispatcher" not in dict(launch.options)


def test_every_daemon_and_crews_settings_are_checked_for_a_dispatcher():
    second = launch_of(daemon("URL") + " &", daemon("URL, FALSE"))
    assert "no-dispatcher" in dict(second.options)
    assert "no-dispatcher" in dict(launch_of(worker(call(settings=", disp = 0"))).options)
    assert "no-dispatcher" not in dict(launch_of(SAMPLE).options)


@pytest.mark.parametrize("value", ["NA", "FALSE", "F", "0L", "stay", "!TRUE"])
def test_a_daemon_that_may_outlive_its_host_has_other_work(value):
    for line in (daemon(f"URL, autoexit={value}"), worker(call(settings=f", autoexit = {value}"))):
        launch = launch_of(line)
        assert not launch.worker_only
        assert "autoexit" in launch.other_work


@pytest.mark.parametrize(
    "url", ["tcp://:1", "tcp://a:0", "ipc:///a", "tcp://a:99999", "http://a:1"]
)
def test_an_unusable_address_is_left_empty(url):
    assert launch_of(worker(call(url))).address == ""


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, len(call())), st.text("\"'\\(),= \n\x1bax", max_size=6))
def test_damaged_calls_never_raise_or_reach_the_screen_raw(at, noise):
    launch = launch_of(worker(call()[:at] + noise + call()[at:]))
    assert launch is None or (launch.title + launch.address).isprintable()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(len("crew::crew_worker("), len(call()) - 1))
def test_an_unfinished_call_is_never_worker_only(length):
    assert not launch_of(worker(call()[:length]), name=NAME).worker_only
