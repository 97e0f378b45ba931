"""A pod's log, through the API."""

import zlib

from scalewatch.batch.kubernetes.client import Client, checked
from scalewatch.batch.kubernetes.pods import Pod
from scalewatch.host.files import join_ends
from scalewatch.host.text import decode
from scalewatch.model.errors import SourceError
from scalewatch.model.limits import LOG_HEAD_BYTES, LOG_TAIL_BYTES
from scalewatch.model.logs import LogText

_TAIL_LINES = 2000  # the API counts a log's end only in lines


def read_log(client: Client, pod: Pod, known_signature: str) -> LogText | None:
    status = pod.container_status
    if pod.phase == "Pending" and not status.get("restartCount"):
        raise SourceError("its container has never started, so it has no log")
    path = pod.path._replace(part="log")

    def fetch(**params: int) -> bytes:
        reply = client.send("GET", path, params={"container": pod.container["name"], **params})
        return checked(reply, "GET", path).body

    tail = fetch(tailLines=_TAIL_LINES)
    signature = f"{status.get('restartCount', 0)}:{len(tail)}:{zlib.crc32(tail)}"
    if signature == known_signature:
        return None
    if tail.count(b"\n") < _TAIL_LINES and len(tail) <= LOG_HEAD_BYTES + LOG_TAIL_BYTES:
        return LogText(decode(tail), signature)
    text = join_ends(fetch(limitBytes=LOG_HEAD_BYTES), tail[-LOG_TAIL_BYTES:])
    return LogText(text, signature)
