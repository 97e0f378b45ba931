"""The batch adapters, listed without importing them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from scalewatch.settings import Settings

if TYPE_CHECKING:
    from scalewatch.batch.base import BatchSystem

# Name: the class, and the prefixes of the variables that change what it finds.
BATCH_SYSTEMS = {
    "slurm": ("slurm.system.Slurm", ("SLURM_CONF",)),
    "htcondor": ("htcondor.system.HTCondor", ("CONDOR_", "_CONDOR_", "_condor_")),
    "kubernetes": ("kubernetes.system.Kubernetes", ("KUBE", "JUPYTERHUB_USER")),
    "ec2": ("ec2.system.EC2", ("AWS_",)),
    "local": ("local.Local", ()),
}


def settings_files(name: str) -> list[str]:
    """The user's own files that choose which cluster this system's client talks to."""
    paths = (os.environ.get("KUBECONFIG") or "~/.kube/config") if name == "kubernetes" else ""
    return [os.path.expanduser(path) for path in paths.split(os.pathsep) if path]


def load(name: str, settings: Settings) -> "BatchSystem":
    module, _, class_name = BATCH_SYSTEMS[name][0].rpartition(".")
    system: BatchSystem = getattr(import_module(f"scalewatch.batch.{module}"), class_name)(settings)
    return system
