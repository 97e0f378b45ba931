"""Clusters that a flag, a variable or a head on this machine names."""

import contextlib
import os
from collections.abc import Iterator

from scalewatch.host import files, network
from scalewatch.host.text import safe_line
from scalewatch.model.addresses import host_and_port, is_url, split_address
from scalewatch.model.errors import SourceError, UsageError
from scalewatch.settings import Settings

VARIABLES = ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")


def named_addresses(settings: Settings) -> list[str]:
    addresses = []
    for typed in filter(is_url, settings.schedulers):
        try:
            addresses.append(spelled(typed))
        except ValueError as error:
            raise UsageError(
                f"--scheduler {safe_line(typed, 80)} is not a dashboard's URL: {error}. "
                "Write it like http://HOST:8265"
            ) from None
    if not settings.user:
        for name in VARIABLES:
            with contextlib.suppress(ValueError):  # `doctor` reports it
                addresses.append(spelled(os.environ.get(name, "")))
    return list(dict.fromkeys(filter(None, addresses)))


def spelled(typed: str) -> str:
    """A dashboard's URL, a Ray Client address or a head's `host:port`. Raises ValueError."""
    # A browser's address bar adds the page, as in /#/overview.
    typed = typed.strip().partition("#")[0].partition("?")[0].rstrip("/")
    if typed in ("", "auto", "local"):
        return ""
    scheme, host, port = split_address(typed)
    if scheme not in ("", "ray", "http", "https") or not (scheme or port):
        raise ValueError("it is neither HOST:PORT nor a ray:// or http:// address")
    if not typed.isprintable():
        raise ValueError("it holds a control character")
    address = host_and_port(host, port)
    if scheme:
        address = f"{scheme}://{address}"
    path = typed.partition("://")[2].partition("/")[2] if is_url(typed) else ""
    return f"{address}/{path}" if path else address


def local_head() -> str:
    """The address that this user's `ray start` left behind, if a head here still listens on it."""
    folder = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    path = os.path.join(folder, "ray", "ray_current_cluster")
    with contextlib.suppress(SourceError, ValueError):
        if files.on_disk(path, lambda: os.stat(path)).st_uid == os.getuid():
            address = spelled(files.read_text(path))
            scheme, host, port = split_address(address)
            if port and not scheme and network.is_listening(port) and network.is_this_machine(host):
                return address
    return ""


def local_option(program: str, head_port: int, option: str) -> str:
    """An option of one of the processes that make up this user's head on this machine."""
    for words in _own_command_lines():
        if any("/ray/" in word and word.endswith(f"/{program}") for word in words[:3]):
            options = dict(word.partition("=")[::2] for word in words)
            if options.get("--gcs-address", "").endswith(f":{head_port}"):
                return options.get(option, "")
    return ""


def _own_command_lines() -> Iterator[list[str]]:
    uid = os.getuid()
    for pid in filter(str.isdecimal, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with contextlib.suppress(OSError):
            if os.stat(f"/proc/{pid}").st_uid == uid:
                with open(f"/proc/{pid}/cmdline", "rb") as file:
                    yield os.fsdecode(file.read(1 << 16)).split("\0")
