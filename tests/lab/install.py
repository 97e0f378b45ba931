"""Installs what a suite needs, once, into a cache outside the checkout.

Standard library only. Every step is locked and stamped, so several runs may share the cache.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CONSTRAINTS = CHECKOUT / "tests/constraints.txt"
PYPROJECT = CHECKOUT / "pyproject.toml"
IS_ROOT = os.geteuid() == 0
UNDER_CI = os.environ.get("CI", "").lower() == "true"
CACHE = Path(
    os.environ.get("LAB_CACHE")
    or ("/var/tmp/scalewatch-lab" if IS_ROOT else Path.home() / ".cache/scalewatch-lab")
).absolute()
# Empty outside a seal. Inside, it shows the checkout under test at a path any user can reach.
SEALED_CHECKOUT = CACHE / "checkout"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
STEP_TIMEOUT_S = 1200
PIP = "pip==26.3.1"  # Dependency groups need 25.1 or later.


class Missing(Exception):
    """This machine lacks a tool, so whatever needs it is left out (a failure under CI)."""


class InstallError(Exception):
    """An install step ran and failed."""


def run(*command, env=None, cwd=None):
    """Run one install step quietly and return its output."""
    words = [str(word) for word in command]
    path = f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}"
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        done = subprocess.run(
            words,
            env={**inherited, "PATH": path, **(env or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=STEP_TIMEOUT_S,
            umask=0o022,
        )
    except FileNotFoundError:
        raise Missing(f"{words[0]} is not installed") from None
    except subprocess.TimeoutExpired:
        raise InstallError(f"`{' '.join(words)}` took over {STEP_TIMEOUT_S} s") from None
    if done.returncode:
        raise InstallError(f"`{' '.join(words)}` failed:\n{done.stdout[-4000:]}")
    return done.stdout


def prepare_cache():
    CACHE.mkdir(parents=True, exist_ok=True)
    if CACHE.lstat().st_uid != os.geteuid():
        raise InstallError(f"{CACHE} belongs to another user. Set LAB_CACHE to another folder.")
    for part in (SEALED_CHECKOUT, CACHE / "locks", CACHE / "stamps"):
        part.mkdir(exist_ok=True)


@contextlib.contextmanager
def locked(name):
    prepare_cache()
    with open(CACHE / "locks" / name, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def optional():
    """Outside CI, carry on without a part whose tool is missing. Its tests skip in `require`."""
    try:
        yield
    except Missing as missing:
        if UNDER_CI:
            raise
        print(f"Left out: {missing}", flush=True)


def folder(name):
    """Where the environment or folder of this name is, installed or not."""
    own = CACHE / _for_these_dependencies(name)
    return own if own.exists() else CACHE / name


def require(name):
    """For tests: the installed folder of this name. Skips without it, or fails under CI."""
    import pytest

    if not (CACHE / "stamps" / folder(name).name).exists():
        (pytest.fail if UNDER_CI else pytest.skip)(f"{name} could not be installed here")
    return folder(name)


def once(name, recipe, build):
    """Call `build(folder)` unless the folder was already built from an equal `recipe`."""
    target, stamp = CACHE / name, CACHE / "stamps" / name
    with locked(name):
        if not (target.exists() and stamp.exists() and stamp.read_text() == _digest(recipe)):
            print(f"Installing {name}", file=sys.stderr, flush=True)
            stamp.unlink(missing_ok=True)
            shutil.rmtree(target, ignore_errors=True)
            build(target)
            stamp.write_text(_digest(recipe))
    return target


def debian(*packages):
    """Install Debian packages system-wide, without starting their services."""
    if not _absent(packages):
        return
    if not (IS_ROOT and shutil.which("apt-get")):
        raise Missing(f"installing {', '.join(packages)} needs root and apt-get")
    with locked("apt"):
        if not (absent := _absent(packages)):
            return
        print(f"Installing {' '.join(absent)}", file=sys.stderr, flush=True)
        apt = ("apt-get", "-qy", "-o", "DPkg::Lock::Timeout=600", "-o", "Acquire::Retries=3")
        # One unreachable source fails the update, yet the others may have all we need.
        with contextlib.suppress(InstallError):
            run(*apt, "update")
        with _services_stay_down():
            quiet = {"DEBIAN_FRONTEND": "noninteractive"}
            run(*apt, "install", "--no-install-recommends", *absent, env=quiet)


def conda(name, *packages):
    """A conda-forge environment. Its programs are in `bin` under the returned folder."""

    def build(target):
        if not shutil.which("micromamba"):
            raise Missing(f"{name} comes from conda-forge, and micromamba is not on PATH")
        create = ("micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge")
        with locked("micromamba"):
            run(*create, "-r", CACHE / "micromamba", "-p", target, *packages)

    return once(name, packages, build)


def pip(name, *requirements, python=None, product=False, constrained=False):
    """A virtual environment holding `requirements`, which should be pinned.

    `python="3.8"` takes that version from conda-forge unless the lab's own Python is that one.
    `product` adds the `scalewatch` command, which inside a seal runs the checkout under test.
    `constrained` holds every other package to the main environment's version.
    """
    base = _python_of_version(python) if python else lab_python()
    limits = ("-c", CONSTRAINTS) if constrained else ()

    def build(target):
        _make_venv(base, target)
        _pip(target, "install", *limits, *requirements, *([CHECKOUT] if product else []))
        if product:
            shutil.rmtree(_site_packages(target) / "scalewatch")
            _link_sealed_checkout(target)

    if constrained or product:
        name = _for_these_dependencies(name)
    return once(name, (base, requirements, constrained, product), build)


def wheels(name, *requirements):
    """Wheels of the product's dependencies, its build tools and `requirements`.

    A seal has no network: install there with `pip install --no-index --find-links FOLDER`.
    """
    main = main_environment()

    def build(target):
        wanted = ("hatchling", CHECKOUT, *requirements)
        _pip(main, "wheel", "-c", CONSTRAINTS, "--wheel-dir", target, *wanted)
        for own in target.glob("scalewatch-*"):
            own.unlink()

    return once(_for_these_dependencies(name), (lab_python(), requirements), build)


def slurm():
    """What `tests.lab.slurm.Slurm` needs."""
    debian("munge", "nftables", "slurm-client", "slurmctld", "slurmd")


def main_environment():
    """The checkout, editable, with the `dev` group. Each checkout and Python has its own."""
    base = lab_python()

    def build(target):
        _make_venv(base, target)
        _pip(target, "install", PIP)
        _pip(target, "install", "-c", CONSTRAINTS, "--group", f"{PYPROJECT}:dev")
        product = ("--no-build-isolation", "-e", f"{CHECKOUT}[kubernetes,ec2]")
        _pip(target, "install", "-c", CONSTRAINTS, *product)
        _link_sealed_checkout(target)

    return once(_for_these_dependencies(f"main-{_digest((CHECKOUT, base))[:8]}"), PIP, build)


def lab_python():
    """The running Python, or Debian's if the labs' ordinary users could not run this one."""
    running = Path(sys.executable).resolve()
    if not IS_ROOT or reachable_by_all(running):
        return running
    with contextlib.suppress(Missing):
        debian("python3", "python3-venv")
        return Path("/usr/bin/python3").resolve()
    return running


def reachable_by_all(path):
    return all(part.stat().st_mode & 0o001 for part in (path, *path.parents))


def _python_of_version(version):
    own = lab_python()
    if run(own, "--version").split()[1].startswith(f"{version}."):
        return own
    return conda(f"python-{version}", f"python={version}") / "bin/python"


def _make_venv(python, target):
    if python.parent == Path("/usr/bin") and IS_ROOT and shutil.which("apt-get"):
        debian("python3-venv")
    run(python, "-m", "venv", target)


def _pip(environment, *arguments):
    run(environment / "bin/python", "-m", "pip", "--disable-pip-version-check", *arguments)


def _site_packages(environment):
    return next(environment.glob("lib/python3.*/site-packages"))


def _link_sealed_checkout(environment):
    # Python reads these files in name order, so this one comes before the editable install's.
    (_site_packages(environment) / "0-sealed-checkout.pth").write_text(f"{SEALED_CHECKOUT}\n")


def _for_these_dependencies(name):
    """A name that changes with the checkout's dependencies.

    A change then builds a new folder, and leaves the old one to the runs that are using it.
    """
    tables = re.split(r"^(?=\[)", PYPROJECT.read_text(), flags=re.MULTILINE)
    deciding = [table.strip() for table in tables if not table.lstrip("[").startswith("tool.")]
    return f"{name}-{_digest((deciding, CONSTRAINTS.read_text()))[:8]}"


def _digest(recipe):
    return hashlib.sha256(repr(recipe).encode()).hexdigest()


def _absent(packages):
    if not shutil.which("dpkg-query"):
        return list(packages)
    query = ["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n", *packages]
    known = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return [package for package in packages if f"{package} installed" not in known]


@contextlib.contextmanager
def _services_stay_down():
    policy = Path("/usr/sbin/policy-rc.d")
    if policy.exists():  # The machine's owner has already decided.
        yield
        return
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    try:
        yield
    finally:
        policy.unlink()
