from tests.lab import install as lab

MINUTES = 2
# Name: its Python and pins. The latest version is the main environment's.
OLD_VERSIONS = {
    "dask-2.30": (
        "3.8",
        ("dask==2.30.0", "distributed==2.30.1", "click==7.1.2", "msgpack==1.0.5", "tornado==6.1"),
    ),
    "dask-2022.10": (
        "3.8",
        ("dask==2022.10.2", "distributed==2022.10.2", "click==8.1.7", "msgpack==1.0.5"),
    ),
    "dask-2024.8": (
        "3.11",
        ("dask==2024.8.2", "distributed==2024.8.2", "click==8.1.7", "tornado==6.4.2"),
    ),
}


def install():
    for name, (python, pins) in OLD_VERSIONS.items():
        with lab.optional():
            lab.pip(name, *pins, python=python)
