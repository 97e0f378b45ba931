import json
import random
import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.host.files import CUT_MARK
from scalewatch.host.redaction.spans import LINE_LEFT_OUT
from scalewatch.host.text import redact, safe_line, safe_lines, sanitize
from tests.unit.host.secret_forms import (
    FORMS,
    HARMLESS,
    SECRETS,
    filled,
    hexadecimal,
    in_base64,
    made_of,
    mixed,
    pem,
)

SAMPLES = Path(__file__).parents[2] / "samples"
EVIDENCE = "OSError: Timed out trying to connect to tcp://192.0.2.1:8786 after 30 s"


@pytest.mark.parametrize("form", FORMS.strip("\n").split("\n"))
def test_a_secret_goes_and_the_lines_around_it_stay(form):
    text, words = filled(form)
    lines = safe_lines(f"{EVIDENCE}\n{text}\n{EVIDENCE}")
    assert (lines[0], lines[-1]) == (EVIDENCE, EVIDENCE)
    for shown in ("\n".join(lines), safe_line(text), sanitize(text)):
        assert [word for word in words if word in shown] == []
    assert safe_lines("\n".join(lines)) == lines


@pytest.mark.parametrize("line", HARMLESS.strip("\n").split("\n"))
def test_a_line_that_only_looks_secret_stays(line):
    assert safe_line(line) == line


def test_no_sample_log_is_changed():
    logs = [path for path in (SAMPLES / "logs").rglob("*") if path.is_file()]
    assert len(logs) > 40
    for path in logs:
        assert redact(path.read_text()).count("[redacted]") == 0, path


def test_only_the_value_goes():
    text, _ = filled(
        "GET http://n1:8888/api?token=<HEX>&page=2 failed: {'password': '<S>', 'n': 1}"
    )
    assert safe_line(text) == (
        "GET http://n1:8888/api?token=[redacted]&page=2 failed: {'password': '[redacted]', 'n': 1}"
    )


def test_a_line_whose_secret_has_no_known_place_is_left_out():
    assert safe_lines("a\n+ htpasswd -b users ann zebra\nb") == ["a", LINE_LEFT_OUT, "b"]


@pytest.mark.parametrize(
    ("prefix", "body"),
    [
        ("ghp_", mixed(36)),
        ("glpat-", mixed(9) + "-" + mixed(10)),
        ("hf_", made_of(string.ascii_letters, 34)),
        ("AKIA", made_of(string.ascii_uppercase + "234567", 16)),
        ("dapi", hexadecimal(32)),
        ("xoxb-", f"{made_of(string.digits, 11)}-{made_of(string.digits, 12)}-{mixed(24)}"),
        ("", ".".join([in_base64('{"alg":"HS256"}'), in_base64('{"sub":"ann"}'), mixed(20)])),
        ("", in_base64("\n".join(pem()))),
    ],
    ids=["github", "gitlab", "hugging-face", "aws", "databricks", "slack", "jwt", "kubeconfig"],
)
def test_a_token_is_known_by_its_shape(prefix, body):
    assert safe_line(f"refused {prefix}{body} at n1") == "refused [redacted] at n1"
    assert safe_line(f"{prefix}{body[:8]}\x1b[31m{body[8:]}\x1b[0m") == "[redacted]"
    assert sanitize(f"{prefix}{body}") == "[redacted]"


def test_most_unnamed_random_keys_go():
    keys = [made_of(string.ascii_letters + string.digits + "+/", 40) for _ in range(500)]
    assert sum(key not in safe_line(f"got {key}") for key in keys) >= 475


@pytest.mark.parametrize("prefix", ["", "3: ", "[2026-01-01 10:00:00] (pid=4) "])
@pytest.mark.parametrize("kept", [slice(None), slice(0, 4), slice(3, None)])
def test_a_key_goes_though_either_end_is_cut_off(prefix, kept):
    block = [prefix + line for line in pem()[kept]]
    before, hidden, *after = safe_lines("\n".join([CUT_MARK, *block, CUT_MARK, EVIDENCE]))
    assert (before, after) == (CUT_MARK, [CUT_MARK, EVIDENCE])
    assert hidden.removeprefix(prefix) == "[redacted]"


def test_a_key_on_one_line_goes():
    block = "\n".join(pem())
    assert safe_line(f"read {json.dumps(block)} at n1") == 'read "[redacted]" at n1'
    assert safe_line(json.dumps(block)[:150]) == '"[redacted]'
    assert safe_line(json.dumps(block)[150:]) == '[redacted]"'


def test_crews_certificate_goes_and_its_address_stays():
    certificate = r"\n".join(pem("CERTIFICATE"))
    call = 'crew::crew_worker(settings = list(url = "tls+tcp://n1:34167", tls = c("{}", "")))'
    assert safe_line(call.format(certificate)) == call.format("[redacted]")


@pytest.mark.parametrize("most", range(20, 50, 3))
def test_the_limit_of_a_line_does_not_expose_a_secret(most):
    assert SECRETS["<S>"][:3] not in sanitize(filled("clone ftp://ann:<S><S>@host/x")[0], most)


def test_a_path_must_still_open():
    path = "/data/token=train2024/slurm-1.out"
    assert sanitize(path) == path


@given(st.randoms(use_true_random=False))
def test_no_mixture_of_forms_breaks_it(chosen: random.Random):
    forms = [filled(form)[0] for form in chosen.sample(FORMS.split("\n"), 6)]
    text = "".join(form[chosen.randrange(9) : chosen.randrange(9, 80)] for form in forms)
    assert safe_line(text, 100).isprintable()
    assert len(safe_line(text, 100)) <= 100
