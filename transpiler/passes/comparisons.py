"""Moves a cast from a column to the constant that it is compared with, so that the filter prunes partitions."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

from transpiler.ir.expressions import MIRRORED, Call, Column, Constant, Expression, predicate
from transpiler.types import EXACT, INT64S, INTEGER_RANGES, Type, storage

_DAY = 86_400_000_000
_EPOCH = dt.datetime(1970, 1, 1)
# Short of the ends of BigQuery's calendar, so that any zone's midnight is within it.
_DAYS = range(-719_160, 2_932_895)
_MICROSECONDS = range(_DAYS.start * _DAY, _DAYS.stop * _DAY)
_AGREED = range(47_482 * _DAY)
"""From 1970 to 2100. Copies of the time zone database differ on earlier years."""
_Rising = Callable[[int], Any]


def bare(condition: Expression, time_zone: str) -> Expression:
    if not isinstance(condition, Call):
        return condition
    name, args = condition.name, condition.args
    if name in ("and", "or", "not"):
        return predicate(name, *(bare(arg, time_zone) for arg in args))
    if name in MIRRORED and isinstance(args[0], Constant):
        name, args = MIRRORED[name], args[::-1]
    if name not in MIRRORED and name != "in":
        return condition
    cast, constants = args[0], [arg for arg in args[1:] if isinstance(arg, Constant) and arg.value is not None]
    if not (isinstance(cast, Call) and cast.name == "cast" and isinstance(column := cast.args[0], Column)):
        return condition
    if len(constants) < len(args) - 1 or not (model := _model(column.type, cast.type, time_zone)):
        return condition
    spans = [_preimage(*model, constant, column.type) for constant in constants]
    found = [span for span in spans if span]
    if len(found) < len(spans):
        return condition
    if model[0] is _AGREED and any(_clocks_go_back(end.value, time_zone) for span in found for end in span):
        return condition
    if name == "in":
        if all(low.value + 1 == high.value for low, high in found):
            return predicate("in", column, *(low for low, _ in found))
        return (
            predicate("or", *(_compare("=", column, *span) for span in found)) if 1 < len(found) <= 100 else condition
        )
    return _compare(name, column, *found[0])


def _compare(name: str, column: Column, low: Constant, high: Constant) -> Expression:
    """The values from `low` up to `high`, and no others, are cast to the constant."""
    if low.value + 1 == high.value:
        return predicate(name, column, low)
    if name == "=":
        return predicate("and", predicate(">=", column, low), predicate("<", column, high))
    if name == "!=":
        return predicate("or", predicate("<", column, low), predicate(">=", column, high))
    return predicate(">=" if ">" in name else "<", column, low if name in (">=", "<") else high)


def _preimage(domain: range, cast: _Rising, constant: Constant, type_: Type) -> tuple[Constant, Constant] | None:
    target = Fraction(constant.value, 10**constant.type.scale) if constant.type.scale else constant.value
    if not cast(domain.start) < target < cast(domain.stop - 1):
        return None
    low = _first(domain, lambda value: cast(value) >= target)
    high = low + 1 if cast(low) == target < cast(low + 1) else _first(domain, lambda value: cast(value) > target)
    return Constant(type_, low, constant.parameter), Constant(type_, high, constant.parameter)


def _first(domain: range, holds: Callable[[int], bool]) -> int:
    """Bisects by hand: the standard library's cannot index a range this long."""
    below, above = domain.start, domain.stop - 1
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if holds(middle) else (middle, above)
    return above


def _model(source: Type, target: Type, time_zone: str) -> tuple[range, _Rising] | None:
    """The column's values as integers, and the cast as a function of them that never falls."""
    pair = source.id, target.id
    if source.id in INT64S and target.id == "DOUBLE":
        return INTEGER_RANGES[source.id], float
    if (
        source.id in EXACT
        and target.id in EXACT
        and target.scale >= source.scale
        and storage(source) != storage(target)
    ):
        domain = INTEGER_RANGES.get(source.id) or range(1 - 10**source.width, 10**source.width)
        return domain, (lambda value: Fraction(value, 10**source.scale)) if source.scale else int
    if pair == ("DATE", "TIMESTAMPTZ") and time_zone != "UTC":
        return _DAYS, lambda days: _midnight(days, ZoneInfo(time_zone))
    if pair == ("TIMESTAMPTZ", "DATE") and time_zone != "UTC":
        return _AGREED, lambda micros: (micros + _offset(micros, time_zone)) // _DAY
    if time_zone != "UTC" and "TIMESTAMPTZ" in pair:
        return None
    if pair in (("DATE", "TIMESTAMP"), ("DATE", "TIMESTAMPTZ")):
        return _DAYS, lambda days: days * _DAY
    if pair in (("TIMESTAMP", "DATE"), ("TIMESTAMPTZ", "DATE")):
        return _MICROSECONDS, lambda micros: micros // _DAY
    return (_MICROSECONDS, int) if set(pair) == {"TIMESTAMP", "TIMESTAMPTZ"} else None


def _offset(micros: int, time_zone: str) -> int:
    offset = dt.datetime.fromtimestamp(micros // 10**6, ZoneInfo(time_zone)).utcoffset() or dt.timedelta()
    return offset // dt.timedelta(microseconds=1)


def _clocks_go_back(midnight: int, time_zone: str) -> bool:
    """If they do so around midnight, a day can begin twice."""
    return _offset(midnight + _DAY // 8, time_zone) < _offset(midnight - _DAY // 8, time_zone)


def _midnight(days: int, zone: ZoneInfo) -> int:
    local = _EPOCH + dt.timedelta(days=days)
    # Of a repeated hour DuckDB takes the later pass, and in a skipped one the offset from before.
    offset = min(zone.utcoffset(local.replace(fold=fold)) or dt.timedelta() for fold in (0, 1))
    return days * _DAY - offset // dt.timedelta(microseconds=1)
