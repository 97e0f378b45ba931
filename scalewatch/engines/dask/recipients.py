"""Where the results of workers that are going should be copied. Pure."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from scalewatch.engines import keeping
from scalewatch.engines.dask.members import Member, Members, working
from scalewatch.engines.keeping import Allowances, Jobs
from scalewatch.model.words import long_duration

Key = Hashable  # a string, or a tuple that starts with one
_SPILL_FRACTION = 0.6  # of its memory limit, past which Dask starts writing to disk
# One transfer, which both workers hold in memory twice for a moment. Dask's own are this size.
_BATCH_BYTES = 50_000_000
_BATCH_KEYS = 1000
_NO_ROOM = "it holds results, and no other worker has room for them"


class Holdings(NamedTuple):
    keys: Mapping[str, Sequence[Key]]  # by the address of each worker that is going
    holders: Mapping[Key, frozenset[str]]
    sizes: Mapping[Key, int]  # in bytes, as Dask estimates them


class Transfer(NamedTuple):
    job: str
    source: str
    recipient: str
    keys: tuple[Key, ...]
    size_bytes: int


class Placement(NamedTuple):
    transfers: list[Transfer]
    reasons: dict[str, str]  # why these jobs must stay


def place(jobs: Jobs, holdings: Holdings, members: Members, allowances: Allowances) -> Placement:
    """A job whose results do not all fit stays, and may then take those of the others."""
    placer = _Placer(holdings, members, allowances)
    staying = working(members) - set(keeping.addresses_of(jobs))
    placement = Placement([], {})
    for job in keeping.longest_lived_first(jobs, allowances):
        sources = [worker.address for worker in jobs[job]]
        seconds = keeping.seconds_to_match(jobs[job], allowances)
        fit = keeping.lasting(staying, seconds, allowances)
        transfers = placer.try_job(job, sources, fit)
        if transfers is not None:
            placement.transfers.extend(transfers)
            continue
        if staying and not fit:
            left = long_duration(seconds)
            why = f"it holds results, and no other worker is known to have {left} left"
        else:
            why = _NO_ROOM
        placement.reasons[job] = why
        staying.update(sources)
    return placement


class _Placer:
    def __init__(self, holdings: Holdings, members: Members, allowances: Allowances) -> None:
        self._holdings, self._members = holdings, members
        self._rooms = {
            address: _room_bytes(members[address], allowances[address].memory_bytes)
            for address in members.keys() & allowances.keys()
        }
        self._recipient_of: dict[Key, str] = {}
        self._empty_bytes = min(
            (max(0, one.process_bytes - one.result_bytes) for one in members.values()), default=0
        )

    def try_job(self, job: str, sources: Sequence[str], fit: set[str]) -> list[Transfer] | None:
        """None if something does not fit, and then no room is taken."""
        rooms = {address: self._rooms[address] for address in sorted(fit)}
        recipient_of: dict[Key, str] = {}
        transfers = []
        for source in sources:
            held = self._holdings.keys.get(source, ())
            keys = [key for key in held if key not in recipient_of and not self._is_safe(key, fit)]
            unexplained = self._unexplained_bytes(source)
            for batch, size in self._batches(keys):
                recipient = max(rooms, key=rooms.__getitem__, default=None)
                if recipient is None or rooms[recipient] < size + unexplained:
                    return None
                share = unexplained * len(batch) // len(held)
                rooms[recipient] -= size + share
                recipient_of |= dict.fromkeys(batch, recipient)
                transfers.append(Transfer(job, source, recipient, batch, size + share))
        self._rooms |= rooms
        self._recipient_of |= recipient_of
        return transfers

    def _is_safe(self, key: Key, fit: set[str]) -> bool:
        holders = self._holdings.holders.get(key, frozenset())
        return self._recipient_of.get(key) in fit or not fit.isdisjoint(holders)

    def _unexplained_bytes(self, source: str) -> int:
        """Dask counts an object of the user's own class as 48 bytes, whatever is inside it.

        So all that a worker uses beyond an empty one may come along with any of its results.
        """
        member = self._members.get(source, Member())
        counted = sum(self._holdings.sizes.get(k, 0) for k in self._holdings.keys.get(source, ()))
        return max(0, member.process_bytes - self._empty_bytes - counted)

    def _batches(self, keys: Sequence[Key]) -> Iterator[tuple[tuple[Key, ...], int]]:
        """The largest results first, while there is most room."""
        sizes = self._holdings.sizes
        batch: list[Key] = []
        total = 0
        for key in sorted(keys, key=lambda key: sizes.get(key, 0), reverse=True):
            size = sizes.get(key, 0)
            if batch and (total + size > _BATCH_BYTES or len(batch) == _BATCH_KEYS):
                yield tuple(batch), total
                batch, total = [], 0
            batch.append(key)
            total += size
        if batch:
            yield tuple(batch), total


def _room_bytes(member: Member, job_share_bytes: int) -> float:
    limit = member.limit_bytes or job_share_bytes or math.inf
    return _SPILL_FRACTION * limit - member.process_bytes
