"""Lines for `doctor`: versions, authentication and missing commands."""

import contextlib
import re
import shutil
from collections.abc import Sequence

from scalewatch.batch.htcondor.reader import Reader, Schedd, explained, quoted, string
from scalewatch.host import files
from scalewatch.model.assessment import Check
from scalewatch.model.errors import SourceError

OTHER_COMMANDS = {
    "condor_config_val": "find your schedd",
    "condor_status": "find your other schedds",
    "condor_history": "explain ended jobs",
    "condor_rm": "remove jobs",
}
_TOKEN_FIX = (
    "get a token: run `condor_token_fetch -token scalewatch` on the access point, and keep the"
    " file it writes in ~/.condor/tokens.d here"
)


def check_client(reader: Reader, schedds: Sequence[Schedd], *, bindings: bool) -> Check:
    """Tries one schedd, and says what to do if the client cannot talk to it."""
    client = "the htcondor package" if bindings else "HTCondor's commands"
    try:
        ours = _version(reader.version())
    except SourceError as error:
        fix = "Correct the file that this names, or point CONDOR_CONFIG at your pool's settings."
        return Check("htcondor", "problem", str(error), fix)
    theirs = _pool_version(reader, schedds)
    detail = f"{client} {ours}" + (f", with a schedd of {theirs}" if theirs else "")
    try:
        if schedds:
            reader.queue(schedds[0], "false", ["ClusterId"])
        else:
            reader.collector("schedd", "false", ["Name"])
    except SourceError as error:
        return diagnose(error, detail, ours, theirs, bindings=bindings)
    return Check("htcondor", "ok", detail)


def diagnose(error: SourceError, detail: str, ours: str, theirs: str, *, bindings: bool) -> Check:
    series = theirs.partition(".")[0]
    differs = bool(series) and series != ours.partition(".")[0]
    # Newer clients demand a proof of FS authentication that older daemons do not give.
    too_new = "doesn't match server's network address" in str(error)
    refused = explained(error, "").kind == "auth"
    fixes = []
    if too_new or differs:
        package = f"`pip install 'htcondor=={series}.*'`" if series else "`pip install htcondor==X`"
        fixes.append(f"use the pool's version ({package if bindings else 'load its module'})")
    if bindings and shutil.which("condor_q"):
        fixes.append("leave out --reader bindings")
    if refused:
        what = "a version mismatch breaks authentication" if too_new else "authentication failed"
        fixes.append(_TOKEN_FIX)
    else:
        what = "HTCondor did not answer"
        fixes.append("check that the pool is up, and that CONDOR_CONFIG names its settings")
    fix = "; or ".join(fixes)
    return Check(
        "htcondor", "problem", f"{detail}: {what} ({error})", f"{fix[0].upper()}{fix[1:]}."
    )


def _pool_version(reader: Reader, schedds: Sequence[Schedd]) -> str:
    if schedds and schedds[0].default:
        with contextlib.suppress(SourceError):  # this needs no authentication
            path = reader.config(["SCHEDD_ADDRESS_FILE"]).get("SCHEDD_ADDRESS_FILE", "")
            return _version(files.read_text(path))
    with contextlib.suppress(SourceError):
        which = f"Name == {quoted(schedds[0].name)}" if schedds else "true"
        for ad in reader.collector("schedd", which, ["CondorVersion"]):
            return _version(string(ad, "CondorVersion"))
    return ""


def _version(banner: str) -> str:
    found = re.search(r"CondorVersion: ([0-9.]{1,20})", banner)
    return found[1] if found else ""
