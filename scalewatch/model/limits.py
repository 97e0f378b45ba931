"""Sizes past which input is refused."""

MAX_JOBS = 100_000
MAX_REPLY_BYTES = 64 << 20
MAX_SCRIPT_BYTES = 1 << 20
LOG_HEAD_BYTES = 64 << 10
LOG_TAIL_BYTES = 256 << 10
