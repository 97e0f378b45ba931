from tests.lab import install as lab

MINUTES = 3


def install():
    lab.slurm()
    lab.conda("crew", "r-crew=1.3.0", "r-mirai=2.6.1", "r-targets=1.12.0", "r-autometric=0.1.2")
