"""Constant expressions are evaluated by DuckDB itself, so its reading of dates, intervals and numbers is exact."""

from __future__ import annotations

import datetime as dt
import operator
import re
from collections.abc import Sequence
from typing import Any, cast

from transpiler.binding.connection import SealedConnection
from transpiler.binding.values import from_arrow
from transpiler.errors import TranspilationError
from transpiler.ir.duckdb_sql import Printer
from transpiler.ir.expressions import Call, Constant, walk
from transpiler.types import ANY, EXACT, INT64S, INTEGER_RANGES, Type, storage, to_arrow

_PLAIN = INT64S | {"BOOLEAN", "DOUBLE", "VARCHAR"}
"""Python holds these as a `Constant` does."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?(?P<offset>[+-](0\d|1[0-4])(:[0-5]\d)?)?)?", re.A)
_CLOCK = re.compile(r"([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", re.A)
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_EPOCH = dt.datetime(1970, 1, 1)


def evaluate(calls: Sequence[Call], connection: SealedConnection, time_zone: str) -> list[Constant]:
    """The calls have one type."""
    for node in walk(*calls):
        if node.type.id not in ANY and node.type.id != "LAMBDA":
            storage(node.type)
    type_, printed = calls[0].type, list(map(Printer({}).expression, calls))
    if len(calls) == 1 and type_.id in _PLAIN:  # through Arrow it would take twice as long
        value, found = connection.evaluate_plainly(printed[0])
        if value is None or found == type_.id:
            return [Constant(type_, value, _parameter_in(calls[0]))]
    result = connection.evaluate(f"[{', '.join(printed)}]").values
    if result.null_count == len(result):
        return [Constant(type_, None) for _ in calls]
    if result.type != to_arrow(type_, time_zone):
        raise TranspilationError(calls[0].name, "DuckDB gives this constant another type when it stands alone.")
    values = zip(calls, from_arrow(result, type_), strict=True)
    return [Constant(type_, value, _parameter_in(call)) for call, value in values]


def _parameter_in(call: Call) -> str | None:
    return next((node.parameter for node in walk(call) if isinstance(node, Constant) and node.parameter), None)


def quick_call(call: Call) -> Constant | None:
    """A list of literals, or a sum such as `2025 + 1`, without the cost of asking DuckDB."""
    type_ = call.type.element if call.name == "list_value" else call.type
    if not all(isinstance(arg, Constant) and arg.type == type_ and arg.value is not None for arg in call.args):
        return None
    values = tuple(cast(Constant, arg).value for arg in call.args)
    if call.name == "list_value" and values and type_.id in _PLAIN | {"DECIMAL", "DATE"}:
        return Constant(call.type, values, _parameter_in(call))
    if call.name in _ARITHMETIC and len(values) == 2 and type_.id in INT64S:
        value = _ARITHMETIC[call.name](*values)
        return Constant(type_, value, _parameter_in(call)) if value in INTEGER_RANGES[type_.id] else None
    return None


def quick_cast(source: Constant, target: Type, time_zone: str) -> Constant | None:
    """The commonest casts, which nearly every query has, without the cost of asking DuckDB."""
    if source.value is None or source.type == target:
        return Constant(target, source.value, source.parameter)
    value = _converted(source.value, source.type, target, time_zone)
    return None if value is None else Constant(target, value, source.parameter)


def _converted(value: Any, source: Type, target: Type, time_zone: str) -> Any:
    if source.id in EXACT:
        if target.id == "DOUBLE" and abs(value) < 2**53 and source.scale <= 15:
            return value / 10**source.scale
        if target.id in EXACT and target.scale >= source.scale:
            scaled = value * 10 ** (target.scale - source.scale)
            fits = abs(scaled) < 10**target.width if target.width else scaled in INTEGER_RANGES[target.id]
            return scaled if fits else None
    elif source.id == "DATE" and (target.id == "TIMESTAMP" or (target.id == "TIMESTAMPTZ" and time_zone == "UTC")):
        return value * 86_400_000_000 if abs(value) < 700_000 else None
    elif source.id == "VARCHAR" and target.id == "TIME" and (clock := _CLOCK.fullmatch(value)):
        hours, minutes, seconds = map(int, clock.groups("0"))
        return ((hours * 60 + minutes) * 60 + seconds) * 10**6
    elif source.id == "VARCHAR" and (iso := _ISO.fullmatch(value)):
        try:
            moment = dt.datetime.fromisoformat(value)
        except ValueError:
            return None
        elapsed = moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or dt.timedelta())
        if iso["offset"]:
            return elapsed // dt.timedelta(microseconds=1) if target.id == "TIMESTAMPTZ" else None
        if target.id == "TIMESTAMP" or (target.id == "TIMESTAMPTZ" and time_zone == "UTC"):
            return elapsed // dt.timedelta(microseconds=1)
        return elapsed.days if target.id == "DATE" else None
    return None
