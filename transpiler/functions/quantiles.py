"""Exact quantiles, read from ranks or, in a moving frame, from a sorted array. BigQuery's aggregate is approximate."""

from __future__ import annotations

import platform
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from transpiler.emit.aggregates import Rows
from transpiler.emit.frames import Over
from transpiler.emit.ordering import Key, sort_keys
from transpiler.emit.sql import Elements, Sql, array, bind, case, cast, fn, if_, named, sql, variable
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.casts import stored
from transpiler.registry import aggregate
from transpiler.types import DECIMALS, DOUBLE, INT64S, INTEGERS, LISTS, NUMBERS, SCALARS, TEXT, Type, decimal

_INTERPOLATED = INTEGERS | DECIMALS | {"DOUBLE", "TIMESTAMP", "TIMESTAMPTZ"}
_FUSES = platform.machine() in ("aarch64", "arm64")
"""DuckDB's builds for ARM multiply and add with one rounding, which can move a decimal's last digit."""
_HALF = decimal(2, 1), 5


class Sorted(Struct):
    """A group's values in order, without the NULLs."""

    count: Sql
    at: Callable[[Callable[[Sql], Sql]], Sql]
    """The value at an offset that is a function of the count."""


_Pick = Callable[[Sorted, Type, Any], Sql]
"""Takes the values, and a fraction with its type."""


def in_order(rows: Rows, x: Value, read: Callable[[Sorted], Sql], *, descending: bool = False) -> Sql:
    if rows.aids and rows.over and rows.pieces:
        return read(Sorted(rows.call("COUNT", x), partial(_of_others, rows.over, x, rows.aids[0], rows.aids[1])))
    if rows.aids:
        place, count = rows.aids
        return read(Sorted(rows.call("COUNT", x), lambda at: rows.call("MAX", if_((place - 1).eq(at(count)), x))))
    gathered = rows.call("ARRAY_AGG", x, ignore_nulls=True, order=[Key(x.present(), descending)])
    return named(gathered, lambda values: read(_listed(values)))


def _of_others(over: Over, x: Value, place: Sql, count: Sql, at: Callable[[Sql], Sql]) -> Sql:
    """Without the current row, the values above it move down by one."""

    def value(offset: Sql) -> Sql:
        return over.whole(fn.MAX(if_((place - 1).eq(offset), x)))

    offset = at(count - 1)
    return case((x.is_null(), value(at(count))), (offset < place - 1, value(offset)), otherwise=value(offset + 1))


def _listed(values: Sql) -> Sorted:
    count = fn.ARRAY_LENGTH(values)
    return Sorted(count, lambda at: values.at(at(count)))


def _quantiles(rows: Rows, x: Value, fractions: Value, pick: _Pick) -> Sql:
    wanted, listed = fractions.constant("The fraction"), fractions.type.id == "LIST"
    if listed and not wanted:
        raise Unsupported("The list of fractions is empty.")
    each, type_ = (wanted, fractions.type.element) if listed else ([wanted], fractions.type)

    def read(values: Sorted) -> Sql:
        picked = [pick(values, type_, abs(fraction)) for fraction in each]
        return if_(values.count > 0, array(picked)) if listed else picked[0]

    return in_order(rows, x, read, descending=min(each) < 0).knowing(sparse=False)


def _discrete(values: Sorted, type_: Type, fraction: Any) -> Sql:
    def offset(count: Sql) -> Sql:
        return fn.GREATEST(count - cast(fn.FLOOR(count - count * constant(type_, fraction)), "INT64"), 1) - 1

    return values.at(offset)


def _continuous(of: Type) -> _Pick:
    def pick(values: Sorted, type_: Type, fraction: Any) -> Sql:
        def place(count: Sql) -> Sql:
            return (count - 1) * float(fraction / 10**type_.scale)

        low, high, at = variable(), variable(), variable()
        variables = [
            (low, values.at(lambda count: cast(fn.FLOOR(place(count)), "INT64"))),
            (high, values.at(lambda count: cast(fn.CEIL(place(count)), "INT64"))),
            (at, place(values.count)),
        ]
        return bind(variables, if_(at.eq(fn.FLOOR(at)), low, _between(of, low, high, at - fn.FLOOR(at))))

    return pick


def _between(type_: Type, low: Sql, high: Sql, share: Sql) -> Sql:
    if type_.id == "DECIMAL":
        return _between_decimals(type_, low, high, share)
    if type_.id in NUMBERS:
        return cast(low, "FLOAT64") * (1 - share) + cast(high, "FLOAT64") * share
    first, last = (fn.UNIX_MICROS(x if type_.id == "TIMESTAMPTZ" else fn.TIMESTAMP(x, "UTC")) for x in (low, high))
    moment = fn.TIMESTAMP_MICROS(first + cast((last - first) * share, "INT64"))
    return moment if type_.id == "TIMESTAMPTZ" else fn.DATETIME(moment, "UTC")


def _between_decimals(type_: Type, low: Sql, high: Sql, share: Sql) -> Sql:
    """DuckDB interpolates the unscaled digits in floating point, and drops the fraction."""
    unit = constant(decimal(39, 0), 10**type_.scale)
    step = cast((high - low) * unit, "FLOAT64") * share
    if type_.width > 18:
        digits = low * unit + cast(fn.TRUNC(step), "BIGNUMERIC")
    elif _FUSES:
        start, span = (cast(cast(each * unit, "FLOAT64"), "BIGNUMERIC") for each in (low, high - low))
        digits = cast(fn.TRUNC(cast(start + span * cast(share, "BIGNUMERIC"), "FLOAT64")), "BIGNUMERIC")
    else:
        digits = cast(fn.TRUNC(cast(low * unit, "FLOAT64") + step), "BIGNUMERIC")
    return stored(digits / unit, "BIGNUMERIC", type_)


@aggregate("quantile_disc quantile", SCALARS - {"INTERVAL"}, NUMBERS | LISTS)
def _quantile_disc(rows: Rows, x: Value, fractions: Value) -> Sql:
    return _quantiles(rows, x, fractions, _discrete)


def is_percentile(name: str, of: Type, fraction: Any) -> bool:
    """Whether BigQuery's own analytic percentiles give this quantile of a whole partition."""
    if name == "median":
        return of.id in INT64S | DECIMALS | {"DOUBLE"}
    return name == "quantile_cont" and of.id in INT64S and isinstance(fraction, int | float) and fraction >= 0


@aggregate("quantile_cont", _INTERPOLATED, NUMBERS | LISTS)
def _quantile_cont(rows: Rows, x: Value, fractions: Value) -> Sql:
    if (over := rows.partition) and not rows.aids and is_percentile("quantile_cont", x.type, fractions.known):
        return over.whole(fn.PERCENTILE_CONT(cast(x, "FLOAT64"), fractions.known / 10**fractions.type.scale))
    return _quantiles(rows, x, fractions, _continuous(x.type))


@aggregate("median", _INTERPOLATED)
def _median(rows: Rows, x: Value) -> Sql:
    over = rows.partition
    if over and x.type == DOUBLE:  # negated, NaN sorts at the end where DuckDB has it
        return 0 - over.whole(fn.PERCENTILE_CONT(-x, 0.5))
    if over and x.type.id == "DECIMAL":
        low, high = variable(), variable()
        middle = [(low, over.whole(fn.PERCENTILE_DISC(x, 0.5))), (high, -over.whole(fn.PERCENTILE_DISC(-x, 0.5)))]
        return bind(middle, if_(low.eq(high), low, _between_decimals(x.type, low, high, sql(0.5))))
    return _quantile_cont(rows, x, constant(*_HALF))


aggregate("median", TEXT | {"BOOLEAN", "NULL"})(lambda rows, x: _quantile_disc(rows, x, constant(*_HALF)))


@aggregate("mad", DECIMALS | {"DOUBLE"})
def _median_absolute_deviation(rows: Rows, x: Value) -> Sql:
    median = _continuous(x.type)

    def around(values: Sql, centre: Sql) -> Sql:
        each = Elements(values)
        distance = Value(fn.ABS(each.value - centre), x.type).present()
        return named(
            each.collect(distance, order=sort_keys([Key(distance)])), lambda sorted_: median(_listed(sorted_), *_HALF)
        )

    ordered = rows.call("ARRAY_AGG", x, ignore_nulls=True, order=[Key(x.present())])
    return named(ordered, lambda values: named(median(_listed(values), *_HALF), lambda centre: around(values, centre)))
