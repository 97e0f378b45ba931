"""Which names stand for a secret. The words follow gitleaks' and detect-secrets' lists."""

from enum import Enum, auto
from functools import lru_cache

from scalewatch.host.redaction.spans import compiled, has_any

# Every name that `kind_of` accepts holds one of these.
HINTS = (
    *("pass", "pw", "secret", "token", "key", "cred", "auth", "cookie", "session", "signature"),
    *("_pat", "_sas", "psk", "jwt", "bearer", "contrasena"),
)

_PASSWORDS = ("password", "passwd", "passphrase", "passcode", "passwort", "contrasena")
_ONLY_LOOK_LIKE_PASS = ("bypass", "compass", "lowpass", "highpass", "bandpass", "askpass")
_TOKEN_ENDINGS = ("token", "tokens", "secret", "secrets", "credential", "credentials", "creds")
_TOKEN_WORDS = ("auth", "authorization", "cookie", "cookies", "pat", "sas", "psk", "jwt", "bearer")
_KINDS_OF_SECRET_KEY = (
    *("api", "app", "application", "access", "account", "auth", "client", "consumer", "db"),
    *("database", "deploy", "encryption", "hmac", "license", "master", "priv", "private"),
    *("service", "session", "shared", "signing", "ssh", "storage", "subscription", "tls"),
)
# The name is about a secret, as in TOKEN_FILE, and its value helps to find a fault.
_HARMLESS_LAST_WORDS = (
    *("file", "files", "path", "dir", "folder", "name", "names", "ref", "id", "url", "uri"),
    *("endpoint", "type", "mode", "method", "length", "len", "size", "count", "limit", "env"),
    *("expiry", "expires", "expiration", "lifetime", "ttl", "timeout", "enabled", "required"),
    *("helper", "provider", "stdin", "error", "exception", "warning", "py", "go", "cc", "json"),
)
# The word before makes it an error's name, or a token or key in another sense.
_HARMLESS_QUALIFIERS = (
    *("invalid", "expired", "missing", "unexpected", "bad", "no", "pad", "eos", "bos", "unk"),
    *("max", "num", "task", "dask", "cache", "sort", "primary", "foreign", "public", "partition"),
    *("group", "topology", "object"),
)


class Kind(Enum):
    PASSWORD = auto()  # its value may be any text, even a plain word
    TOKEN = auto()  # likewise after `=`, but the word is common in error messages
    DOUBTFUL = auto()  # a secret only if its value looks like one
    PLAIN_KEY = auto()  # just `key`, which is nearly always a Dask task's


@lru_cache(maxsize=512)
def kind_of(name: str) -> Kind | None:
    """None when the name does not stand for a secret."""
    words = [word.lower() for word in compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+").findall(name)]
    if not words or words[-1] in _HARMLESS_LAST_WORDS:
        return Kind.DOUBTFUL if words[-2:] in (["session", "id"], ["secret", "id"]) else None
    last, joined = words[-1], "".join(words)
    if len(words) > 1 and words[-2] in _HARMLESS_QUALIFIERS:
        return None
    if has_any(joined, _PASSWORDS) or last == "pw" or last.endswith("pwd"):
        return Kind.PASSWORD
    if last.endswith("pass") and last not in _ONLY_LOOK_LIKE_PASS:
        return Kind.PASSWORD if name.isupper() or joined != "pass" else Kind.TOKEN
    if last.endswith(_TOKEN_ENDINGS) or last in _TOKEN_WORDS:
        return Kind.TOKEN
    if "secret" in words or "token" in words:
        return Kind.TOKEN if name.isupper() or last.endswith("key") else Kind.DOUBTFUL
    if last in ("signature", "sessionid"):
        return Kind.DOUBTFUL
    return _kind_of_key(name, joined)


def _kind_of_key(name: str, joined: str) -> Kind | None:
    if ".account.key." in name:  # Hadoop puts the account's host last
        return Kind.TOKEN
    qualifier, key, after = joined.rpartition("key")
    if not key or after not in ("", "s", "data", "value", "base"):
        return None
    if not qualifier:
        return Kind.DOUBTFUL if name == "KEY" else Kind.PLAIN_KEY
    if qualifier.endswith((*_KINDS_OF_SECRET_KEY, "secret")) or name.endswith("_KEY"):
        return Kind.TOKEN
    return Kind.DOUBTFUL
