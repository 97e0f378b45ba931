"""The model's values as JSON: packed for sharing, or by field name for files that must last.

msgspec does not replace this. It writes every job whole, so for 10,000 waiting twins its file was
5 to 7 times larger, reading it took 6 times as long, and the reader's process grew by 70%.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, groupby, repeat
from operator import ne
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

_Convert = Callable[[Any], Any]


def _same(value: Any) -> Any:
    return value


def _is_record(kind: Any) -> bool:
    return hasattr(kind, "_fields")


@cache
def packers(kind: Any) -> tuple[_Convert, _Convert]:
    """How to pack a value of this type for `json`, and how to get it back."""
    origin, parts = get_origin(kind), get_args(kind)
    if _is_record(kind):
        return _record_packers(kind)
    if origin in (Union, UnionType):
        return _optional_packers(parts[0])
    if origin is tuple:
        return _tuple_packers(parts[0])
    if origin is dict:
        return _dict_packers(parts[1])
    return _same, _same


def _record_packers(kind: Any) -> tuple[_Convert, _Convert]:
    packs, unpacks = zip(*map(packers, kind.__annotations__.values()), strict=True)

    def pack(record: Any) -> list[Any]:
        return [convert(field) for convert, field in zip(packs, record, strict=True)]

    def unpack(row: list[Any]) -> Any:
        return kind._make([convert(field) for convert, field in zip(unpacks, row, strict=True)])

    return pack, unpack


def _optional_packers(kind: Any) -> tuple[_Convert, _Convert]:
    pack, unpack = packers(kind)
    if pack is _same and unpack is _same:
        return _same, _same
    return (
        lambda value: None if value is None else pack(value),
        lambda value: None if value is None else unpack(value),
    )


def _tuple_packers(item_kind: Any) -> tuple[_Convert, _Convert]:
    if _is_record(item_kind):
        return _column_packers(item_kind)
    unpack = packers(item_kind)[1]
    if unpack is _same:
        return _same, tuple
    return _same, lambda items: tuple(map(unpack, items))


def _dict_packers(value_kind: Any) -> tuple[_Convert, _Convert]:
    if _is_record(value_kind):
        pack, unpack = _column_packers(value_kind)
        return (
            lambda table: [list(table), pack(table.values())],
            lambda halves: dict(zip(halves[0], unpack(halves[1]), strict=True)),
        )
    if get_origin(value_kind) is tuple:
        return _same, lambda table: {key: tuple(items) for key, items in table.items()}
    return _same, _same


def _runs(column: tuple[Any, ...]) -> tuple[Sequence[Any], Sequence[int]]:
    """Values with their counts, or every value and no counts when few repeat."""
    if column.count(column[0]) == len(column):
        return column[:1], (len(column),)
    # Counting is wasted on a column of ids, which a few neighbours are enough to show.
    middle = column[len(column) // 2 :][:8]
    if all(map(ne, middle, middle[1:])):
        return column, ()
    runs = [(value, len(list(run))) for value, run in groupby(column)]
    return [value for value, _ in runs], [count for _, count in runs]


def _list_packers(kind: Any) -> tuple[_Convert, _Convert]:
    """As `packers`, for many values at once. Records inside records go by column too."""
    if _is_record(kind):
        return _column_packers(kind)
    pack, unpack = packers(kind)
    return (
        _same if pack is _same else lambda values: [*map(pack, values)],
        _same if unpack is _same else lambda values: map(unpack, values),
    )


def _column_packers(kind: Any) -> tuple[_Convert, _Convert]:
    """By column, with repeats counted: 10,000 queued jobs differ in only a few fields."""
    fields = [_list_packers(field) for field in kind.__annotations__.values()]

    def pack(records: Iterable[Any]) -> list[Any]:
        columns = []
        for (pack_values, _), column in zip(fields, zip(*records, strict=True), strict=False):
            values, counts = _runs(column)
            columns.append([pack_values(values), counts])
        return columns

    def unpack(packed: list[Any]) -> tuple[Any, ...]:
        if not packed:
            return ()
        columns: list[Iterable[Any]] = []
        for (_, unpack_values), (values, counts) in zip(fields, packed, strict=True):
            values = unpack_values(values)
            columns.append(chain.from_iterable(map(repeat, values, counts)) if counts else values)
        return tuple(map(kind._make, zip(*columns, strict=True)))

    return pack, unpack


@cache
def shape(kind: Any) -> str:
    """Differs whenever the packed form does, so that two releases never misread each other."""
    if _is_record(kind):
        return f"({','.join(name + shape(field) for name, field in kind.__annotations__.items())})"
    return "".join(shape(part) for part in get_args(kind) if not isinstance(part, str))


def to_named(record: Any) -> dict[str, Any]:
    """A flat record's fields, without those at their defaults."""
    defaults = record._field_defaults
    return {
        name: value
        for name, value in zip(record._fields, record, strict=True)
        if name not in defaults or defaults[name] != value
    }


def from_named(kind: Any, fields: dict[str, Any]) -> Any:
    """Unknown fields are passed over. Raises TypeError for a missing or mistyped one."""
    types = kind.__annotations__
    known = {name: value for name, value in fields.items() if name in types}
    if not all(_fits(value, types[name]) for name, value in known.items()):
        raise TypeError(f"not a {kind.__name__}")
    return kind(**{name: packers(types[name])[1](value) for name, value in known.items()})


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if origin is tuple:
        sized = isinstance(value, list) and (parts[-1] is ... or len(value) == len(parts))
        return sized and all(_fits(item, parts[0]) for item in value)
    if kind in (int, float):
        return isinstance(value, int | float) and abs(value) < 1e18
    return isinstance(value, kind) and (kind is not str or value.isprintable())
