"""Exact quantiles, read from the sorted array of a group's values. BigQuery's own are approximate or analytic only."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from transpiler.emit.aggregates import Rows
from transpiler.emit.ordering import Key, sort_keys
from transpiler.emit.sql import Elements, Sql, array, cast, fn, if_, named
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.casts import stored
from transpiler.registry import aggregate
from transpiler.types import DECIMALS, DOUBLE, INT64S, INTEGERS, LISTS, NUMBERS, SCALARS, TEXT, Type, decimal

_INTERPOLATED = INTEGERS | DECIMALS | {"DOUBLE", "TIMESTAMP", "TIMESTAMPTZ"}
_HALF = decimal(2, 1), 5
_Pick = Callable[[Sql, Type, Any], Sql]
"""Takes the sorted values, and a fraction with its type."""


def _quantiles(rows: Rows, x: Value, fractions: Value, pick: _Pick) -> Sql:
    wanted, listed = fractions.constant("The fraction"), fractions.type.id == "LIST"
    if listed and not wanted:
        raise Unsupported("The list of fractions is empty.")
    each, type_ = (wanted, fractions.type.element) if listed else ([wanted], fractions.type)
    ordered = rows.call("ARRAY_AGG", x, ignore_nulls=True, order=[Key(x.present(), descending=min(each) < 0)])

    def read(values: Sql) -> Sql:
        picked = [pick(values, type_, abs(fraction)) for fraction in each]
        return if_(values.is_null(), None, array(picked)) if listed else picked[0]

    return named(ordered, read).knowing(sparse=False)


def _discrete(values: Sql, type_: Type, fraction: Any) -> Sql:
    count = fn.ARRAY_LENGTH(values)
    rank = count - cast(fn.FLOOR(count - count * constant(type_, fraction)), "INT64")
    return values.at(fn.GREATEST(rank, 1) - 1)


def _continuous(of: Type) -> _Pick:
    def pick(values: Sql, type_: Type, fraction: Any) -> Sql:
        def at(place: Sql) -> Sql:
            low, high = (values.at(cast(rounded(place), "INT64")) for rounded in (fn.FLOOR, fn.CEIL))
            return if_(place.eq(fn.FLOOR(place)), low, _between(of, low, high, place - fn.FLOOR(place)))

        return named((fn.ARRAY_LENGTH(values) - 1) * (fraction / 10**type_.scale), at)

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
    else:
        digits = cast(fn.TRUNC(cast(low * unit, "FLOAT64") + step), "BIGNUMERIC")
    return stored(digits / unit, "BIGNUMERIC", type_)


@aggregate("quantile_disc quantile", SCALARS - {"INTERVAL"}, NUMBERS | LISTS)
def _quantile_disc(rows: Rows, x: Value, fractions: Value) -> Sql:
    return _quantiles(rows, x, fractions, _discrete)


@aggregate("quantile_cont", _INTERPOLATED, NUMBERS | LISTS)
def _quantile_cont(rows: Rows, x: Value, fractions: Value) -> Sql:
    if rows.over and rows.over.frame.is_whole and fractions.type.id != "LIST":
        fraction = fractions.known / 10**fractions.type.scale
        # A whole partition needs no array for each row. Negated, NaN sorts at the end where DuckDB has it.
        if x.type == DOUBLE and fraction == 0.5:
            return 0 - rows.over.whole(fn.PERCENTILE_CONT(-x, 0.5))
        if x.type.id in INT64S and fraction >= 0:
            return rows.over.whole(fn.PERCENTILE_CONT(cast(x, "FLOAT64"), fraction))
    return _quantiles(rows, x, fractions, _continuous(x.type))


aggregate("median", _INTERPOLATED)(lambda rows, x: _quantile_cont(rows, x, constant(*_HALF)))
aggregate("median", TEXT | {"BOOLEAN", "NULL"})(lambda rows, x: _quantile_disc(rows, x, constant(*_HALF)))


@aggregate("mad", DECIMALS | {"DOUBLE"})
def _median_absolute_deviation(rows: Rows, x: Value) -> Sql:
    median = _continuous(x.type)

    def around(values: Sql, centre: Sql) -> Sql:
        each = Elements(values)
        distance = Value(fn.ABS(each.value - centre), x.type).present()
        return named(each.collect(distance, order=sort_keys([Key(distance)])), lambda sorted_: median(sorted_, *_HALF))

    ordered = rows.call("ARRAY_AGG", x, ignore_nulls=True, order=[Key(x.present())])
    return named(ordered, lambda values: named(median(values, *_HALF), lambda centre: around(values, centre)))
