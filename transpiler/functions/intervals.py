"""Intervals. Both engines keep months, days and microseconds apart, and compare with 30 days of 24 hours a month."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from transpiler.emit.sql import Elements, Sql, array, bind, cast, fn, if_, let, ordered, sql, variable, words
from transpiler.emit.values import Value, unmatched
from transpiler.functions.casts import round_half_even
from transpiler.functions.time_zones import DAY, MICROSECONDS, SECOND, Count, extract, floor_mod, span
from transpiler.registry import scalar
from transpiler.types import BIGINT, DOUBLE, INT64S, INTERVAL

_CENTURY = 36_525


class Parts(NamedTuple):
    months: Count = 0
    days: Count = 0
    micros: Count = 0

    def negated(self) -> Parts:
        return Parts(*(-part for part in self))


class Assembled(Value):
    """An interval whose parts are at hand, so that adding it need not take it apart again."""

    def __init__(self, whole: Sql, parts: Parts) -> None:
        super().__init__(whole, INTERVAL)
        self.parts = parts


def is_zero(count: Count) -> bool:
    return isinstance(count, int) and count == 0


def total(*terms: tuple[Count, int]) -> Count:
    """The sum of each count times its factor."""
    scaled = [count if factor == 1 else count * factor for count, factor in terms if not is_zero(count)]
    return reduce(operator.add, scaled) if scaled else 0


def parts_of(x: Value) -> Parts:
    """Of a NULL interval at least one part is NULL, and the others may be zero."""
    if x.literal:
        return Parts(*x.known)
    return x.parts if isinstance(x, Assembled) else extracted(x)


def extracted(x: Sql) -> Parts:
    seconds = (extract("HOUR", x) * 60 + extract("MINUTE", x)) * 60 + extract("SECOND", x)
    months = extract("YEAR", x) * 12 + extract("MONTH", x)
    return Parts(months, extract("DAY", x), seconds * SECOND + extract("MICROSECOND", x))


def assemble(parts: Parts) -> Sql:
    units = zip(parts, ("MONTH", "DAY", "MICROSECOND"), strict=True)
    return reduce(operator.add, [_of_unit(count, unit) for count, unit in units if not is_zero(count)])


def _of_unit(count: Count, unit: str) -> Sql:
    return words("(", span(count, unit), ")")


def length(x: Value) -> Sql:
    """In microseconds, as intervals are compared."""
    months, days, micros = parts_of(x)
    return sql(total((total((months, 30), (days, 1)), DAY), (micros, 1)))


def whole_microseconds(count: Sql, size: int) -> Sql:
    return cast(let(count * size, round_half_even), "INT64")


def _maker(part: str, size: int) -> Callable[[Value], Sql]:
    def make(count: Value) -> Sql:
        parts = Parts(**{part: whole_microseconds(count, size) if count.type == DOUBLE else total((count, size))})
        return Assembled(assemble(parts), parts)

    return make


for _name, _months in {"months": 1, "quarters": 3, "years": 12}.items():
    scalar(f"to_{_name}", INT64S, strict=True)(_maker("months", _months))
for _name, _months in {"decades": 120, "centuries": 1200, "millennia": 12_000}.items():
    scalar(f"to_{_name}", INT64S, strict=True)(_maker("months", _months))
for _name, _days in {"days": 1, "weeks": 7}.items():
    scalar(f"to_{_name}", INT64S, strict=True)(_maker("days", _days))
for _name in ("HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"):
    scalar(f"to_{_name.lower()}s", INT64S | {"DOUBLE"}, strict=True)(_maker("micros", MICROSECONDS[_name]))


@scalar("normalized_interval", INTERVAL, strict=True)
def _normalized(x: Value) -> Sql:
    def spread(whole: Sql) -> Sql:
        rest = floor_mod(whole, 30 * DAY)
        return assemble(Parts(fn.DIV(whole - rest, 30 * DAY), fn.DIV(rest, DAY), fn.MOD(rest, DAY)))

    return let(length(x), spread)


scalar("+", INTERVAL, INTERVAL, strict=True)(lambda a, b: a + b)
scalar("-", INTERVAL, INTERVAL, strict=True)(lambda a, b: a - b)
scalar("-", INTERVAL, strict=True)(lambda x: x * -1)


@scalar("*", INTERVAL, BIGINT, strict=True)
def _times(x: Value, factor: Value) -> Sql:
    if x.literal and any(x.known):
        return Assembled(x * factor, Parts(*(total((factor, part)) if part else 0 for part in x.known)))
    return x * factor


scalar("*", BIGINT, INTERVAL, strict=True)(lambda factor, x: _times(x, factor))


def _scaled(x: Value, scale: Callable[[Sql], Sql]) -> Sql:
    """A month's fraction spills into days, and a day's into time, each rounded to six places as in PostgreSQL."""

    def rounded(value: Sql) -> Sql:
        return let(value * 1e6, round_half_even) / 1e6

    def whole(value: Sql) -> Sql:
        return cast(fn.TRUNC(value), "INT64")

    months, days, micros, spilled, seconds = variables = [variable() for _ in range(5)]
    values = [
        *(scale(cast(part, "FLOAT64")) for part in parts_of(x)),
        rounded((months - fn.TRUNC(months)) * 30),
        rounded((days - fn.TRUNC(days) + spilled - fn.TRUNC(spilled)) * 86_400),
    ]
    time = micros + (seconds - fn.TRUNC(seconds / 86_400) * 86_400) * 1e6
    all_days = whole(days) + whole(spilled) + whole(seconds / 86_400)
    result = assemble(Parts(whole(months), all_days, cast(let(time, round_half_even), "INT64")))
    # Past a century a DOUBLE has no room for microseconds, and DuckDB's builds round them differently.
    too_long = ((fn.ABS(days) > _CENTURY) & days.ne(fn.TRUNC(days))) | (fn.ABS(micros) > _CENTURY * DAY)
    return bind(zip(variables, values, strict=True), if_(too_long, unmatched(x), result))


scalar("*", INTERVAL, DOUBLE, strict=True)(lambda x, factor: _scaled(x, lambda part: part * factor))
scalar("*", DOUBLE, INTERVAL, strict=True)(lambda factor, x: _scaled(x, lambda part: part * factor))
scalar("/", INTERVAL, DOUBLE, strict=True)(lambda x, divisor: _scaled(x, lambda part: part / divisor))


def _extreme(descending: bool) -> Callable[..., Sql]:
    """Unlike its comparisons, DuckDB's greatest and least go by the months first, then the days."""

    def pick(*options: Value) -> Sql:
        each = Elements(array(options))
        order = [ordered(sql(part), descending=descending) for part in extracted(each.value)]
        return each.select(each.value, where=each.value.not_null(), order=order, limit=1)

    return pick


scalar("greatest", rest=INTERVAL, handles_null=True)(_extreme(descending=True))
scalar("least", rest=INTERVAL, handles_null=True)(_extreme(descending=False))
