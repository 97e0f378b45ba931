"""One dashboard's HTTP interface."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from scalewatch.engines.replies import from_json, table
from scalewatch.host import files, http
from scalewatch.host.text import safe_line, sanitize
from scalewatch.model.errors import SourceError
from scalewatch.model.relay import Relay

Row = dict[str, Any]
MOST_ROWS = 10_000  # Ray refuses to list more
_TIMEOUT_SECONDS = 8.0
_TOKEN_ADVICE = "put the head's token in RAY_AUTH_TOKEN or ~/.ray/auth_token"


class Rows(NamedTuple):
    rows: list[Row]
    total: int

    @property
    def whole(self) -> bool:
        return len(self.rows) >= self.total


class Dashboard:
    """Lives for one reading, and is the only holder of the token."""

    def __init__(self, url: str, relay: Relay | None = None) -> None:
        self.url, self._relay = url, relay
        self._durations: list[float] = []
        self._headers: Mapping[str, str] = {}

    @property
    def has_token(self) -> bool:
        return bool(self._headers)

    @property
    def spent_seconds(self) -> float:
        """The dashboard's own time. The quickest request stands for the network's part in each."""
        return sum(self._durations) - len(self._durations) * min(self._durations, default=0.0)

    def confirm(self, may_have_token: Callable[[], bool]) -> None:
        """Makes sure that it is Ray's before anything else is asked, or a token is sent."""
        reply = self._request("/api/version", 4.0)
        self._durations.clear()  # that one was mostly our own time, loading the HTTP client
        if reply.status in (401, 403):
            if "authentication_mode" not in _object(self._request("/api/authentication_mode")):
                raise SourceError(f"{self.url} asks for a login that is not Ray's token", "auth")
            if not may_have_token():
                raise SourceError(
                    f"{self.url} asks for a token, but may be someone else's; "
                    f"if it is yours, add --scheduler {self.url}",
                    "auth",
                )
            reply = self._log_in()
        if "ray_version" not in _object(reply):
            raise SourceError(
                f"{self.url} answers (HTTP {reply.status}), but is not Ray's dashboard", "protocol"
            )

    def data(self, path: str, timeout_seconds: float = _TIMEOUT_SECONDS) -> Row:
        reply = self._request(path, timeout_seconds)
        answer = _object(reply)
        if reply.status != 200 or not isinstance(data := answer.get("data"), dict):
            said = str(answer.get("msg") or "").strip().rpartition("\n")[2]
            raise SourceError(
                f"Ray's dashboard could not answer {path.partition('?')[0]}: "
                f"{safe_line(said, 200) or f'HTTP {reply.status}'}",
                "protocol",
            )
        return data

    def rows(
        self,
        kind: str,
        state: tuple[str, str] | None = None,
        *,
        detail: bool = False,
        timeout_seconds: float = _TIMEOUT_SECONDS,
    ) -> Rows:
        """A list from the state API. `state` is a predicate and a value, such as ("=", "ALIVE")."""
        query = f"limit={MOST_ROWS}&detail={int(detail)}&timeout={timeout_seconds:.0f}"
        if state:
            query += f"&filter_keys=state&filter_predicates={quote(state[0])}"
            query += f"&filter_values={state[1]}"
        result = self.data(f"/api/v0/{kind}?{query}", timeout_seconds)["result"]
        # Ray cuts the list once before it applies the filter, and once after.
        cut_before = max(0, result["total"] - result["num_after_truncation"])
        return Rows(list(result["result"]), result["num_filtered"] + cut_before)

    def _log_in(self) -> http.Reply:
        token, source = _token()
        if not token:
            raise SourceError(f"Ray's dashboard {self.url} needs a token; {_TOKEN_ADVICE}", "auth")
        # Kubernetes' proxy keeps the usual header for itself.
        name = "X-Ray-Authorization" if self._relay else "Authorization"
        self._headers = {name: f"Bearer {token}"}
        reply = self._request("/api/version")
        if reply.status in (401, 403):
            raise SourceError(
                f"Ray's dashboard {self.url} rejected the token in {source}; {_TOKEN_ADVICE}",
                "auth",
            )
        return reply

    def _request(self, path: str, timeout_seconds: float = _TIMEOUT_SECONDS) -> http.Reply:
        started = time.monotonic()
        try:
            if self._relay is None:
                url = self.url + path
                return http.get(url, headers=self._headers, timeout_seconds=timeout_seconds)
            return http.Reply(200, self._relay.get(path, self._headers, timeout_seconds))
        except SourceError as error:
            if error.kind == "auth" and self._relay is not None:
                return http.Reply(401, b"")
            raise
        finally:
            self._durations.append(time.monotonic() - started)


def _object(reply: http.Reply) -> Row:
    return table(from_json(reply.body))


def _token() -> tuple[str, str]:
    """The token and where it is from, looked for in Ray's own order."""
    token, source = os.environ.get("RAY_AUTH_TOKEN", "").strip(), "RAY_AUTH_TOKEN"
    if not token:
        chosen = os.environ.get("RAY_AUTH_TOKEN_PATH")
        source = chosen or "~/.ray/auth_token"
        try:
            token = files.read_text(os.path.expanduser(source)).strip()
        except SourceError as error:
            if chosen or not isinstance(error, files.MissingFileError):
                raise SourceError(f"Ray's token cannot be read: {error}", "auth") from None
    if not (token.isascii() and token.isprintable()):
        raise SourceError(f"{sanitize(source)} does not hold a token; {_TOKEN_ADVICE}", "auth")
    return token, sanitize(source)
