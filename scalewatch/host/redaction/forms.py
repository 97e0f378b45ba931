"""Secrets known by their place: in a URL, a header, a program's arguments or a login file.

The patterns are matched against lower-case text, and their group is what is hidden.
"""

from collections.abc import Iterator
from typing import NamedTuple

from scalewatch.host.redaction.spans import LINE_LEFT_OUT, REDACTED, Span, compiled


class _Form(NamedTuple):
    hints: tuple[str, ...]  # the pattern is tried only on text that holds one of these
    pattern: str
    mark: str = REDACTED


_ARGUMENT = r"""("[^"\n]{1,500}"|'[^'\n]{1,500}'|[^\s"']+)"""
_GAP = r"""(?:[ =]{1,8}|["'], ?["'])"""  # between arguments, on a command line or in a list
_LATER = r"""\b[^\n]{0,300}?[ "']"""  # further along the same command
_NOT_A_DIGEST = r"(?!sha\d)"  # as in image:tag@sha256:...
_HTTP_CLIENTS = ("curl", "lftp", "smbclient", "http ")
_PASSWORD_FLAGS = {
    **dict.fromkeys(("sshpass", "mongo", "sqlcmd", "ipmitool", "cqlsh", "ncftp"), "-p"),
    **dict.fromkeys(("ldap", "ascp"), "-w"),
    "redis-cli": "-a",
}

_FORMS = (
    # URLs. A password may hold an unescaped @ or /, and a token may stand for the user's name.
    _Form(
        ("@",),
        r""":\\?/\\?/[^\s/:"']{0,100}:(?!\d{1,5}[/,])((?:(?!:\\?/\\?/)[^\s"']){1,2000})@"""
        rf"{_NOT_A_DIGEST}[\w\[]",
    ),
    _Form(("@",), r"""https?:\\?/\\?/([^\s/:@"']{1,2000}):?@"""),
    _Form(("@",), r"://((?=[a-z_-]{0,200}\d)[\w-]{20,200})[:@][^\s/]{0,200}?(?<=@)"),
    _Form(
        ("@",),
        r"""(?<![^\s="'(])(?!mailto)[\w.-]{1,60}:(?!slot|//)([^\s:@"']{6,200})@"""
        rf"{_NOT_A_DIGEST}\w",
    ),
    _Form(("%40",), r"%3a%2f%2f[\w.-]{0,100}%3a([\w%.~-]{1,300}?)%40"),
    _Form(("sqlplus", "jdbc:oracle"), r"(?:sqlplus (?:-\w+ )?|:thin:)\w{1,60}/([^\s@]{1,200})"),
    _Form(("=",), r"""[?&](?:key|code|sig|ticket|[\w-]{0,20}signature)=([^\s&"']{8,})"""),
    _Form(
        ("hooks", "webhook", "/bot"),
        r"(?:hooks\.slack\.com/\w{1,20}|/api/webhooks|/webhookb2|telegram\.org(?=/bot))"
        r"/([\w/@:-]{16,})",
    ),
    _Form(("/t/",), r"://[\w.:-]{1,200}(?:/\w{1,20})?/t/([\w-]{20,})"),  # a private conda channel
    # Headers.
    _Form(
        ("authorization",),
        r"""authorization[\\"':=, b\[]{1,16}(?:basic|bearer|token|apikey|negotiate|ntlm|key) +"""
        r"""([^\s"'\\]+)""",
    ),
    _Form(("authorization",), r"authorization: ?(?:digest|oauth|aws4?\S{0,20}) ([^\n]+)"),
    _Form(("bearer",), r"\bbearer(?: {1,8}|%20)((?=[a-z]{0,40}[\d_.-]\w|[a-z]{16})[\w.~+/=-]{8,})"),
    _Form(("cookie",), r"cookie: ?([\w.-]{1,100}=[^\n']+)"),
    # Programs whose flag for a secret says nothing by itself.
    _Form(
        _HTTP_CLIENTS,
        rf"\b(?:{'|'.join(_HTTP_CLIENTS)}){_LATER}(?:-[a-z]{{0,5}}u|--user|--proxy-user)"
        rf"""{_GAP}?(?=["']?[^\s:,%]{{0,100}}[:,%](?!//)){_ARGUMENT}""",
    ),
    _Form(("curl",), rf"\bcurl{_LATER}-b{_GAP}(?=\S{{1,100}}=){_ARGUMENT}"),
    _Form(("mysql", "mariadb", "7z"), rf"\b(?:mysql\w{{0,9}}|mariadb|7z){_LATER}-p{_ARGUMENT}"),
    _Form((" login", "'login'"), rf"[ ']login(?=[ ']){_LATER}-p{_GAP}{_ARGUMENT}"),
    *(
        _Form((program,), rf"\b{program}\w{{0,9}}{_LATER}{flag}{_GAP}?{_ARGUMENT}")
        for program, flag in _PASSWORD_FLAGS.items()
    ),
    _Form(("zip ",), rf"\b(?:un)?zip(?: -\w{{1,9}}){{0,5}} -p (?!\S{{1,200}}\.zip){_ARGUMENT}"),
    _Form((" login",), r"\b(?:wandb|vault) login(?: --[a-z-]{1,20}){0,5} ([\w.-]{16,})"),
    _Form(("pass:",), rf"-(?:pass\w{{0,4}}|k) pass:{_ARGUMENT}"),
    _Form(("enter pass",), r"enter pass(?:word|phrase) for [^\n]{1,200}?: ([^\n]+)"),  # echoed
    _Form(("identified by",), rf"identified by {_ARGUMENT}"),
    # Calls that take a user's name and then the password, as a traceback quotes them.
    _Form(
        ("login(", "auth(", "credentials(", "authenticate("),
        r"""(?:login|auth|credentials|authenticate)\([^\n(),]{1,100}, ?(?=["'])""" + _ARGUMENT,
    ),
    # Login files: kaggle.json, .netrc and .pgpass.
    _Form(("username",), r"""username["']: ?\S{1,100},\s{0,20}["']key["']: ?["'](\w{16,})"""),
    _Form(
        ("password",), rf"\b(?:machine|login)\s{{1,20}}\S{{1,200}}\s{{1,20}}password +{_ARGUMENT}"
    ),
    _Form((":5432:", ":*:"), r"[\w*]:(?:5432|\*):[\w*-]{1,64}:[\w*.@-]{1,64}:([^\n]+)"),
    # The secret is an unnamed argument or is piped in, and could be anywhere on the line.
    _Form(
        ("-stdin", "chpasswd", "htpasswd -", "--with-token", "| kinit", "| sudo", "mc alias set"),
        r"(?m)^((?=[^\n]*?(?:echo |printf |<<<))[^\n]*"
        r"(?:-stdin|chpasswd|--with-token|\| kinit|\| sudo -s)[^\n]*"
        r"|[^\n]*(?:htpasswd -[a-z]{0,5}b|mc alias set)[^\n]*)",
        LINE_LEFT_OUT,
    ),
    _Form(
        ("send",), r"""(?m)^([^\n]*\bsend(?: --|ing)? "[^"\n]{1,200}\\r"[^\n]*)""", LINE_LEFT_OUT
    ),
)
_HINTS = {hint for form in _FORMS for hint in form.hints}


def find(lowered: str) -> Iterator[Span]:
    present = set(filter(lowered.__contains__, _HINTS))
    if not present:
        return
    for form in _FORMS:
        if not present.isdisjoint(form.hints):
            for found in compiled(form.pattern).finditer(lowered):
                yield Span(found.start(1), found.end(1), form.mark)
