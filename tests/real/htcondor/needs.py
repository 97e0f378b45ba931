import os
import platform
import re
from pathlib import Path

from tests.lab import install as lab

MINUTES = 4
# By module: each of these wheels has only one of the two.
BINDINGS = {"htcondor2": "25.14.1", "htcondor": "23.0.28"}
RELEASE = "trixie"  # Debian 12 has no HTCondor, and conda-forge's has no daemons


def install():
    if platform.freedesktop_os_release().get("VERSION_CODENAME") == RELEASE:
        lab.debian("condor")
        lab.once("condor", "installed", _point_at_the_system)
    else:
        lab.debian("debian-archive-keyring", "patchelf")
        lab.once("condor", (RELEASE, "unpacked"), _unpack)
    for name, version in BINDINGS.items():
        with lab.optional():
            lab.pip(
                f"bindings-{name}",
                f"htcondor=={version}",
                python="3.11",
                product=True,
                constrained=True,
            )


def _point_at_the_system(folder):
    folder.mkdir()
    (folder / "usr").symlink_to("/usr")


def _unpack(folder):
    """The newer release's package, run by that release's own loader and libraries."""
    for package in _download(folder / "apt"):
        if re.match(r"condor|lib|zlib", package.name):
            lab.run("dpkg-deb", "--extract", package, folder)
    lab.run("rm", "-r", folder / "apt")
    usr = folder / "usr"
    loader = next(usr.glob("lib/*-linux-gnu/ld-linux*.so*"))
    libraries = [loader.parent, loader.parent / "condor", usr / "lib", usr / "lib/condor"]
    for program in _binaries(usr, "bin/condor_*", "sbin/condor_*", "libexec/condor/*"):
        if b"/ld-linux" in program.read_bytes()[:4096]:
            lab.run("patchelf", "--set-interpreter", loader, program)
            search_path = os.pathsep.join(map(str, libraries))
            lab.run("patchelf", "--force-rpath", "--set-rpath", search_path, program)
    # A library's own search path would hide the program's.
    for library in _binaries(usr, "lib/**/libcondor*.so*", "lib/**/libclassad*.so*"):
        lab.run("patchelf", "--remove-rpath", library)
    lab.run(usr / "bin/condor_version", env={"CONDOR_CONFIG": os.devnull})


def _download(state):
    """Through the machine's own mirror, with package lists apart from the machine's."""
    mirrors = lab.run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        lab.run("apt-get", "-q", "update")
        mirrors = lab.run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
        mirrors = mirrors.split()
    if not mirrors:
        raise lab.Missing("HTCondor comes from a Debian mirror, and apt has none")
    for part in ("lists/partial", "archives/partial", "parts"):
        (state / part).mkdir(parents=True)
    (state / "status").touch()
    keyring = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
    (state / "sources.list").write_text(f"deb [signed-by={keyring}] {mirrors[0]} {RELEASE} main\n")
    settings = {
        "Acquire::Retries": 3,
        "Dir::Cache": state,
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": state / "parts",
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": state / "status",
    }
    apt = ["apt-get", "-qy", *(f"-o{name}={value}" for name, value in settings.items())]
    lab.run(*apt, "update")
    lab.run(*apt, "install", "--download-only", "--no-install-recommends", "condor")
    return sorted((state / "archives").glob("*.deb"))


def _binaries(folder, *patterns):
    for pattern in patterns:
        for path in folder.glob(pattern):
            if path.is_file() and not path.is_symlink():
                with path.open("rb") as file:
                    if file.read(4) == b"\x7fELF":
                        yield path
