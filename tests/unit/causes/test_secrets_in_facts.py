"""What is kept of a log is cut from it, and no cut may part a secret from its name."""

from tests.unit.causes.samples import facts

VALUE = "correct" + "horse" + "battery"


def test_a_value_named_on_the_line_before():
    kept = facts(f"settings:\n  password: |\n    {VALUE}\ndone\n")
    assert kept.last_lines[-1] == "done"
    assert VALUE not in str(kept)


def test_evidence_that_starts_inside_a_long_value():
    kept = facts(f"token={VALUE * 40} ModuleNotFoundError: No module named 'x'\n")
    assert kept.cause == "missing-module"
    assert VALUE not in str(kept)
