"""time_bucket, and lists of evenly spaced moments."""

from __future__ import annotations

from collections.abc import Callable

from transpiler.emit.sql import Elements, Sql, fn, if_, let, word
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.intervals import parts_of
from transpiler.functions.time_arithmetic import clock_plus, days_later, instant_plus, whole_days
from transpiler.functions.time_zones import (
    DAY,
    Count,
    Zone,
    epoch_microseconds,
    extract,
    floor_mod,
    from_microseconds,
    in_zone,
    instant,
    is_utc,
    session_zone,
    wall_clock,
    zone_named,
)
from transpiler.registry import scalar
from transpiler.types import DATE, INTERVAL, TIME, TIMESTAMP, TIMESTAMPTZ, VARCHAR

_BUCKETED = frozenset({"DATE", "TIMESTAMP", "TIMESTAMPTZ"})
_FIRST_MONDAY = 946_857_600_000_000
"""2000-01-03, where buckets start. Buckets of months start two days earlier."""


def _width(width: Value, x: Value) -> tuple[int, int]:
    """Months or microseconds."""
    months, days, micros = width.constant("The bucket width")
    if (
        (months and (days or micros))
        or (days and micros and x.type == TIMESTAMPTZ)
        or (months or days * DAY + micros) <= 0
    ):
        raise Unsupported("A bucket's width is positive, and does not mix months, days and time.")
    return months, days * DAY + micros


def _floored(count: Sql, width: int, origin: Count) -> Sql:
    def floor(count: Sql) -> Sql:
        past = origin % width if isinstance(origin, int) else origin
        return count - floor_mod(count if isinstance(past, int) and not past else count - past, width)

    return let(count, floor)


def _month_number(clock: Sql) -> Sql:
    return extract("YEAR", clock) * 12 + extract("MONTH", clock) - 1


def _month_bucket(clock: Sql, months: int, origin: Sql | None) -> Sql:
    if origin is None and (unit := {1: "MONTH", 3: "QUARTER", 12: "YEAR"}.get(months)):
        return fn.DATETIME_TRUNC(clock, word(unit))
    number = _floored(let(clock, _month_number), months, 24_000 if origin is None else _month_number(origin))
    return let(number, lambda number: fn.DATETIME(fn.DIV(number, 12), fn.MOD(number, 12) + 1, 1, 0, 0, 0))


def _utc_clock(x: Value) -> Sql:
    return fn.DATETIME(x, "UTC") if x.type == TIMESTAMPTZ else wall_clock(x)


@scalar("time_bucket", INTERVAL, _BUCKETED, _BUCKETED)
def _bucket(width: Value, x: Value, origin: Value | None = None) -> Sql:
    """Whatever the session's zone, buckets follow UTC."""
    months, micros = _width(width, x)
    if months:
        clock = _month_bucket(_utc_clock(x), months, None if origin is None else _utc_clock(origin))
        start = fn.TIMESTAMP(clock, "UTC") if x.type == TIMESTAMPTZ else clock
    else:
        count = _floored(epoch_microseconds(x), micros, _FIRST_MONDAY if origin is None else epoch_microseconds(origin))
        start = fn.TIMESTAMP_MICROS(count) if x.type == TIMESTAMPTZ else from_microseconds(count)
    return fn.DATE(start) if x.type == DATE else start


@scalar("time_bucket", INTERVAL, _BUCKETED, INTERVAL)
def _offset_bucket(width: Value, x: Value, offset: Value) -> Sql:
    parts = parts_of(offset)
    if x.type == TIMESTAMPTZ:
        start = let(instant_plus(x, parts.negated(), "UTC"), lambda moved: _bucket(width, Value(moved, x.type)))
        return let(start, lambda start: instant_plus(start, parts, "UTC"))
    start = let(clock_plus(wall_clock(x), parts.negated()), lambda moved: _bucket(width, Value(moved, TIMESTAMP)))
    return fn.DATE(clock_plus(start, parts)) if x.type == DATE else clock_plus(start, parts)


@scalar("time_bucket", INTERVAL, TIME, frozenset({TIME.id, INTERVAL.id}))
def _bucket_of_day(width: Value, x: Value, start: Value | None = None) -> Sql:
    """Times count as on the first day of 1970."""

    def dated(time: Value) -> Value:
        return Value(fn.DATETIME(constant(DATE, 0), time), TIMESTAMP)

    if start is not None and start.type == INTERVAL:
        return fn.TIME(_offset_bucket(width, dated(x), start))
    return fn.TIME(_bucket(width, dated(x), None if start is None else dated(start)))


@scalar("time_bucket", INTERVAL, TIMESTAMPTZ, VARCHAR)
def _zoned_bucket(width: Value, x: Value, name: Value) -> Sql:
    months, days = _width(width, x)[0], width.known[1]

    def by_days(origin: Sql, zone: str) -> Sql:
        start = let(fn.DIV(whole_days(origin, x, zone), days) * days, lambda count: days_later(origin, count, zone))
        return let(start, lambda start: if_(x < start, days_later(start, -days, zone), start))

    def bucket(zone: Zone) -> Sql:
        if months:
            return instant(_month_bucket(fn.DATETIME(x, zone), months, None), zone)
        origin = fn.TIMESTAMP(constant(TIMESTAMP, _FIRST_MONDAY), zone)
        if days and not is_utc(zone):
            return by_days(origin, zone_named(name.constant("For buckets of days the time zone")))
        return _bucket(width, x, Value(origin, TIMESTAMPTZ))

    return in_zone(name, bucket)


def _series(inclusive: bool) -> Callable[[Value, Value, Value], Sql]:
    def translate(start: Value, stop: Value, step: Value) -> Sql:
        months, days, micros = step.constant("The step")
        zoned = start.type == TIMESTAMPTZ
        if months or days * micros < 0 or not (days or micros) or (days and zoned and not is_utc(session_zone())):
            reason = "Between columns it takes steps of one length only."
            raise Unsupported(reason, "add multiples of the interval to the start, over a range of integers")
        by = days * DAY + micros
        last = epoch_microseconds(stop)
        each = Elements(fn.GENERATE_ARRAY(epoch_microseconds(start), last if inclusive else last - by // abs(by), by))
        moments = each.collect(fn.TIMESTAMP_MICROS(each.value) if zoned else from_microseconds(each.value))
        return if_(start.is_null() | stop.is_null(), None, moments).knowing(sparse=False)

    return translate


scalar("generate_series", _BUCKETED, _BUCKETED, INTERVAL)(_series(inclusive=True))
scalar("range", _BUCKETED, _BUCKETED, INTERVAL)(_series(inclusive=False))
