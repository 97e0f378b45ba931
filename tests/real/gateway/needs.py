"""A real Dask Gateway and JupyterHub beside the private Slurm, and faketime for a slow clock."""

from tests.lab import install as lab

MINUTES = 3


def install():
    lab.slurm()
    lab.debian("faketime")
    lab.pip(
        "gateway",
        "dask-gateway==2026.3.0",
        "dask-gateway-server[jobqueue]==2026.3.0",
        "jupyterhub==5.4.2",
        constrained=True,
    )
