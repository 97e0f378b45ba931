"""Secrets known by their own shape: an issuer's prefix, or a long run of random characters."""

import re
from collections.abc import Iterator
from itertools import pairwise

from scalewatch.host.redaction.spans import Span, compiled, has_any

# The prefixes are those in gitleaks' default rules, and a few more that scientists meet.
_PREFIXES = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "sgp_", "GR1348941"),  # code hosts
    *("glpat-", "glptt-", "glrt-", "gldt-", "glcbt-", "glft-", "gloas-", "glsoat-", "glagent-"),
    *("glffct-", "glimt-"),
    *("pypi-", "npm_", "rubygems_", "CLOJARS_", "AKCp", "cmVmd", "dckr_pat_"),  # registries
    *("hf_", "api_org_", "sk-", "pplx-", "gsk_", "nvapi-", "dapi", "pnu_", "pnb_"),  # models, data
    *("ABSK", "bedrock-api-key-", "AIza", "ya29.", "GOCSPX-", "LTAI", "HRKU-"),  # clouds
    *("dop_v1_", "doo_v1_", "dor_v1_", "fo1_", "fm2_", "tk-us-", "sha256~", "pul-", "pscale_"),
    *("hvs.", "hvb.", "dp.pt.", "ops_eyJ", "AGE-SECRET-KEY-", "tskey-"),  # vaults
    *("glc_", "glsa_", "sntrys_", "sntryu_", "dt0c01.", "PMAK-", "lin_api_", "ntn_"),  # services
    *("xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "SG.", "xkeysib-"),
    *("sk_live_", "sk_test_", "rk_live_", "rk_test_", "sq0atp-", "shpat_", "shpss_"),
)
# A token may follow a separator or an escape such as \n or %20, but does not start inside a word.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_AWS_PREFIXES = ("AKIA", "ASIA", "ABIA", "ACCA")
_FIXED_SHAPES = (
    (_AWS_PREFIXES, rf"{_START}(?:{'|'.join(_AWS_PREFIXES)})[A-Z0-9]{{16}}(?![A-Za-z0-9])"),
    (("eyJ", "ZXlK"), rf"{_START}(?:eyJ|ZXlK)[\w+/=.-]{{16,}}"),  # a JWT, or any JSON in base64
    (("LS0tLS1CRUdJTi",), r"LS0tLS1CRUdJTi[\w+/=]*"),  # PEM in base64, as in a kubeconfig
    (("Q~",), r"(?<![\w~.])[\w~.]{3}\dQ~[\w~.-]{31,}"),  # an Azure client secret
)
# A longer run than a UUID or an English word has, or capitals close together.
_MAY_HOLD_A_TOKEN = r"[A-Za-z0-9]{16}|[A-Z][a-z0-9_-]{0,3}[A-Z]"
_SHORTEST_BODY = 16
_SHORTEST_RANDOM = 32
_DASK_KEY = r"[A-Za-z_][\w.-]*-(?:[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"


def find(text: str) -> Iterator[Span]:
    for word in compiled(r"[A-Za-z0-9_+/=.~%\\-]{20,}").finditer(text):
        if compiled(_MAY_HOLD_A_TOKEN).search(word[0]):
            for start, end in _in_word(word[0]):
                yield Span(word.start() + start, word.start() + end)


def _in_word(word: str) -> Iterator[tuple[int, int]]:
    for hints, shape in _FIXED_SHAPES:
        if has_any(word, hints):
            yield from (found.span() for found in compiled(shape).finditer(word))
    for prefix in filter(word.__contains__, _PREFIXES):
        shape = rf"{_START}{re.escape(prefix)}([\w+-]+(?:\.[\w-]{{7,}})*)"
        for found in compiled(shape).finditer(word):
            if _is_token_body(found[1]) and not is_dask_key(found[0]):
                yield found.span()
    if not word.startswith(("/", "./", "~/", "_Z")):  # a path, or a C++ symbol in a stack trace
        for found in compiled(rf"[\w+/-]{{{_SHORTEST_RANDOM},}}={{0,2}}").finditer(word):
            if looks_random(found[0]):
                yield found.span()


def _is_token_body(body: str) -> bool:
    """Tells a token from a name with the same start, such as `hf_hub_download_to_cache`."""
    if len(body) < _SHORTEST_BODY:
        return False
    if body.isalnum() or compiled(r"[A-Za-z0-9]{48}").search(body):
        return len(body) >= 20
    return _share_of_changes(body) >= 0.2 and body not in (body.lower(), body.upper())


def is_dask_key(text: str) -> bool:
    return len(text) <= 200 and compiled(_DASK_KEY).fullmatch(text) is not None


def looks_random(word: str) -> bool:
    """Like base64. Hashes and UUIDs have one letter case, and names change case less often."""
    sample = word[:200]
    capitals, small = sum(map(str.isupper, sample)), sum(map(str.islower, sample))
    separators = sum(map(sample.count, "/_-"))
    if min(capitals, small) < len(sample) / 6 or separators > len(sample) / 10:
        return False
    return _share_of_changes(sample) >= 0.45 and not compiled("[0-9a-f]{24}").search(sample)


def _share_of_changes(word: str) -> float:
    """How often neighbours differ in kind: capital, small letter or digit. Random text has 0.6."""
    kinds = [(letter.isupper(), letter.isdigit()) for letter in word[:200] if letter.isalnum()]
    return sum(left != right for left, right in pairwise(kinds)) / max(1, len(kinds))


def is_unlike_a_word(text: str, shortest: int) -> bool:
    """Whether it mixes letters with digits or signs, as no word of a sentence does."""
    if len(text) < shortest or not compiled("[A-Za-z]").search(text):
        return False
    return compiled(r"[0-9!#$%&*+@^~]|[a-z][A-Z]{2}").search(text) is not None
