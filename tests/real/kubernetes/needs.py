from tests.lab import install as lab

MINUTES = 3


def install():
    lab.conda("kubernetes", "etcd=3", "kubernetes-server=1.34.3", "kubernetes-client=1.34.3")
    lab.pip("dask-operator", "dask-kubernetes==2026.3.0", constrained=True)
