"""Scheduler addresses in one spelling, from scripts, flags and scheduler files."""

import os

from scalewatch.engines.replies import from_json, table
from scalewatch.host import files
from scalewatch.host.text import safe_line
from scalewatch.model.addresses import join_address, split_address
from scalewatch.model.errors import SourceError, UsageError

READABLE_SCHEMES = ("tcp", "tls")


def canonical(address: str) -> str:
    """`scheme://host:port`. Raises ValueError with the reason when it is not an address."""
    scheme, host, port = split_address(address)
    if port is None:
        raise ValueError("it has no port")
    if not (scheme or "tcp").isalnum():
        raise ValueError("its scheme is not valid")
    return join_address(scheme or "tcp", host, port)


def named_address(text: str, origin: str) -> str:
    """The address that a user typed, or that the scheduler file they named holds."""
    text = text.strip()
    shown = f"{origin} {safe_line(text, 120)!r}"
    if "://" not in text and (":" not in text or "/" in text or text.endswith(".json")):
        text = _filed_address(os.path.expanduser(text), shown)
    try:
        address = canonical(text)
    except ValueError as error:
        raise UsageError(
            f"{shown} is not a Dask address: {error}. Write it like tcp://login1:8786"
        ) from None
    scheme = address.partition(":")[0]
    if scheme == "gateway":
        raise UsageError(f"{shown} is a Dask Gateway cluster; name its server with --gateway URL")
    if scheme not in READABLE_SCHEMES:
        raise UsageError(f"{shown} uses {scheme}://, and only tcp:// and tls:// can be read")
    return address


def _filed_address(path: str, shown: str) -> str:
    try:
        content = table(from_json(files.read_text(path)))
    except files.MissingFileError:
        raise UsageError(
            f"{shown} is neither a file nor an address like tcp://login1:8786"
        ) from None
    except SourceError as error:
        raise UsageError(f"{shown}: {error}") from None
    except ValueError:  # no file can have that name
        content = {}
    if isinstance(content.get("address"), str):
        return str(content["address"])
    raise UsageError(f'{shown} is not a scheduler file, which is JSON with an "address"')
