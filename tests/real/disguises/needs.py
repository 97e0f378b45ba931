from tests.lab import install as lab

MINUTES = 6


def install():
    lab.slurm()
