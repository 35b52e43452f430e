"""Means and medians of times and intervals."""

from __future__ import annotations

from collections.abc import Callable

from transpiler.emit.aggregates import Rows
from transpiler.emit.sql import Sql, bind, cast, fn, if_, let, named, sql, variable
from transpiler.emit.values import Value
from transpiler.functions.intervals import Parts, assemble, extracted, length
from transpiler.functions.quantiles import Sorted, in_order
from transpiler.functions.time_zones import DAY, MIDNIGHT, epoch_microseconds, from_microseconds, shifted
from transpiler.registry import aggregate
from transpiler.types import INTERVAL, TIME, TIMESTAMPTZ, Type


def _moment(micros: Sql, type_: Type) -> Sql:
    if type_ == TIME:
        return shifted(MIDNIGHT, "TIME", micros)
    return fn.TIMESTAMP_MICROS(micros) if type_ == TIMESTAMPTZ else from_microseconds(micros)


def _shared_out(rows: Rows, x: Sql, count: Sql, use: Callable[[Sql, Sql], Sql]) -> Sql:
    """`use` takes the quotient and the remainder of the sum."""
    total = rows.call("SUM", cast(x, "BIGNUMERIC"))
    return named(total, lambda total: use(cast(fn.DIV(total, count), "INT64"), cast(fn.MOD(total, count), "INT64")))


@aggregate("avg", frozenset({"TIMESTAMP", "TIMESTAMPTZ", "TIME"}))
def _mean_moment(rows: Rows, x: Value) -> Sql:
    def rounded(count: Sql) -> Sql:
        return _shared_out(
            rows, epoch_microseconds(x), count, lambda mean, rest: mean + cast(rest * 2 > count, "INT64")
        )

    return _moment(named(rows.call("COUNT", x), rounded), x.type)


@aggregate("avg", INTERVAL)
def _mean_interval(rows: Rows, x: Value) -> Sql:
    """What is left of the months goes to the days, and so on. DuckDB adds what is left of the microseconds whole."""

    def mean(count: Sql) -> Sql:
        months, days, micros = map(sql, extracted(x))

        def of_sums(months: Sql, days: Sql) -> Sql:
            spilled = fn.MOD(months, count) * 30
            rest = cast(fn.DIV(cast(fn.MOD(days, count) + fn.MOD(spilled, count), "NUMERIC") * DAY, count), "INT64")
            time = _shared_out(rows, micros, count, lambda share, left: share + left + rest)
            return assemble(Parts(fn.DIV(months, count), fn.DIV(days, count) + fn.DIV(spilled, count), time))

        return named(rows.call("SUM", months), lambda m: named(rows.call("SUM", days), lambda d: of_sums(m, d)))

    return named(rows.call("COUNT", x), mean)


@aggregate("median", frozenset({"DATE", "TIME", "INTERVAL"}))
def _median(rows: Rows, x: Value) -> Sql:
    def middle(values: Sorted) -> Sql:
        low, high = variable(), variable()
        ends = [(low, values.at(lambda count: fn.DIV(count - 1, 2))), (high, values.at(lambda count: fn.DIV(count, 2)))]
        return bind(ends, between(Value(low, x.type), Value(high, x.type), values.count))

    def between(low: Value, high: Value, count: Sql) -> Sql:
        if x.type != INTERVAL:
            return _moment(cast(epoch_microseconds(low) * 0.5 + epoch_microseconds(high) * 0.5, "INT64"), x.type)
        micros = let(length(low), lambda start: start + fn.DIV(length(high) - start + 1, 2))
        spread = let(micros, lambda micros: assemble(Parts(0, fn.DIV(micros, DAY), fn.MOD(micros, DAY))))
        return if_(fn.MOD(count, 2).eq(1), low, spread)

    return in_order(rows, x, middle)
