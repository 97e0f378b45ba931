from tests.lab import install as lab

MINUTES = 4


def install():
    lab.slurm()
    folder = lab.pip("ray", "ray[default]==2.60.0")
    # The second autoscaler opens this file of defaults, which the wheel leaves out.
    provider = next(folder.glob("lib/*/site-packages/ray/autoscaler/_private/fake_multi_node"))
    (provider / "example.yaml").write_text("{}\n")
