from tests.lab import install as lab
from tests.real.ray import needs as ray

MINUTES = 5


def install():
    lab.slurm()
    ray.install()
