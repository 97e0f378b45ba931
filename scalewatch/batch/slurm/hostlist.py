"""Slurm's compressed node lists."""

import re
from functools import lru_cache
from itertools import islice, product

_MOST_HOSTS = 20_000


@lru_cache(maxsize=1024)
def expand(hostlist: str) -> tuple[str, ...]:
    """`n[01-02,7],gpu3` is n01, n02, n7 and gpu3."""
    hosts: list[str] = []
    for pattern in re.findall(r"(?:[^,\[\]]|\[[0-9,-]*\])+", hostlist):
        pieces = re.split(r"\[([0-9,-]*)\]", pattern)
        choices = [_numbers(piece) if index % 2 else [piece] for index, piece in enumerate(pieces)]
        hosts.extend(map("".join, islice(product(*choices), _MOST_HOSTS - len(hosts))))
    return tuple(hosts)


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for low, high in re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", ranges):
        span = range(int(low), int(high or low) + 1)[: _MOST_HOSTS - len(numbers)]
        numbers.extend(str(number).zfill(len(low)) for number in span)
    return numbers
