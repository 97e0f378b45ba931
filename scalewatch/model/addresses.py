"""Taking scheduler addresses apart."""

from functools import lru_cache


def split_address(address: str) -> tuple[str, str, int | None]:
    """Scheme, host and port of `[scheme://]host[:port][/path]`. Raises ValueError for a bad one."""
    scheme, separator, rest = address.strip().partition("://")
    if not separator:
        scheme, rest = "", scheme
    location = rest.partition("/")[0]
    if location.startswith("["):
        host, _, port = location[1:].partition("]")
        port = port.removeprefix(":")
    else:
        host, _, port = location.partition(":")
    if not host or not all(char.isalnum() or char in "._-:%" for char in host):
        raise ValueError("it has no valid host name")
    if port and not (port.isascii() and port.isdigit() and len(port) < 6 and 0 < int(port) < 65536):
        raise ValueError("its port is not a number from 1 to 65535")
    return scheme.lower(), host.lower(), int(port) if port else None


def join_address(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


@lru_cache(maxsize=256)
def is_loopback(address: str) -> bool:
    """Whether the address means "here" on every host, and so names no scheduler in particular."""
    try:
        host = split_address(address)[1]
    except ValueError:
        return False
    return host.startswith("127.") or host in ("localhost", "::1", "::", "0.0.0.0")
