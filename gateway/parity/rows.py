"""Compares rows: floats within 1e-9, NaN equal to NaN, everything else exactly."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa

TOLERANCE = 1e-9
_SEARCH_WIDTH = 200
_NAN = "NaN"
Row = tuple[Any, ...]
Pairing = list[int | None]
"""For each row of one answer, the position of its partner in another."""


def rows_of(table: pa.Table) -> list[Row]:
    """Hashable rows. Times become integers, as Python's types hold neither nanoseconds nor infinity."""
    columns = [map(_frozen, column.cast(_plain(column.type)).to_pylist()) for column in table.columns]
    return list(zip(*columns, strict=True))


def pair(wanted: Sequence[Row], got: Sequence[Row]) -> Pairing:
    """Gives each row of `got` an equal row of `wanted`: that in the same place if it can."""
    partners: Pairing = [at if at < len(wanted) and _equal(wanted[at], row) else None for at, row in enumerate(got)]
    free: dict[Row, deque[int]] = defaultdict(deque)
    for at, row in enumerate(wanted):
        if at >= len(got) or partners[at] is None:
            free[row].append(at)
    for at, row in enumerate(got):
        if partners[at] is None and free.get(row):
            partners[at] = free[row].popleft()

    # What is left can differ only in the last digits of floats, so partners sort close together.
    near: dict[Row, list[int]] = defaultdict(list)
    for at in sorted((at for places in free.values() for at in places), key=lambda at: _floats(wanted[at])):
        near[exact_part(wanted[at])].append(at)
    for at in sorted((at for at, partner in enumerate(partners) if partner is None), key=lambda at: _floats(got[at])):
        candidates = near.get(exact_part(got[at]), [])
        for index, candidate in enumerate(candidates[:_SEARCH_WIDTH]):
            if _equal(wanted[candidate], got[at]):
                partners[at] = candidates.pop(index)
                break
    return partners


def same_rows(wanted: Sequence[Row], got: Sequence[Row]) -> bool:
    """In any order."""
    return len(wanted) == len(got) and None not in pair(wanted, got)


def boundaries(pairing: Pairing) -> set[int]:
    """The places up to which two orders of the same rows hold the same rows."""
    furthest = accumulate((partner or 0 for partner in pairing), max)
    return {at for at, reach in enumerate(furthest) if reach == at}


def _equal(left: Any, right: Any) -> bool:
    if left == right:
        return True
    if isinstance(left, float) and isinstance(right, float):
        return math.isclose(left, right, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(_equal, left, right))
    return False


def _frozen(value: Any) -> Any:
    if isinstance(value, float):
        return _NAN if math.isnan(value) else value
    if isinstance(value, dict):
        return tuple(map(_frozen, value.values()))
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def exact_part(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(exact_part, value))
    return float if isinstance(value, float) else value


def _floats(value: Any) -> list[float]:
    if isinstance(value, tuple):
        return [number for item in value for number in _floats(item)]
    return [float(f"{round(value, 7):.7g}")] if isinstance(value, float) else []


def _plain(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_plain(field.type)) for field in type_])
    if pa.types.is_list(type_):
        return pa.list_(_plain(type_.value_type))
    if pa.types.is_temporal(type_) and not pa.types.is_interval(type_):
        return pa.int32() if type_.bit_width == 32 else pa.int64()
    return type_
