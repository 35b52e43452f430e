"""time_bucket, and lists of evenly spaced moments."""

from __future__ import annotations

from collections.abc import Callable

from transpiler.emit.sql import Elements, Sql, case, fn, if_, let, sql, word
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.intervals import is_zero, length, parts_of
from transpiler.functions.time_arithmetic import clock_plus, days_later, instant_plus, whole_days
from transpiler.functions.time_zones import (
    DAY,
    Count,
    Zone,
    between,
    epoch_microseconds,
    extract,
    floor_mod,
    from_microseconds,
    in_zone,
    instant,
    is_utc,
    session_zone,
    shifted,
    utc_offset,
    wall_clock,
    zone_named,
)
from transpiler.registry import scalar
from transpiler.types import DATE, INTERVAL, TIME, TIMESTAMP, TIMESTAMPTZ, VARCHAR

_BUCKETED = frozenset({"DATE", "TIMESTAMP", "TIMESTAMPTZ"})
_BAD_WIDTH = "A bucket's width is positive, and does not mix months, days and time."
_REPEATED = "time_bucket is not translated for an hour in which clocks go back across midnight"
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
        raise Unsupported(_BAD_WIDTH)
    return months, days * DAY + micros


def _floored(count: Sql, width: Count, origin: Count) -> Sql:
    past = origin % width if isinstance(origin, int) and isinstance(width, int) else origin
    return let(count, lambda count: count - floor_mod(count if is_zero(past) else count - past, width))


def _month_number(clock: Sql) -> Sql:
    return extract("YEAR", clock) * 12 + extract("MONTH", clock) - 1


def _month_bucket(clock: Sql, months: Count, origin: Sql | None) -> Sql:
    if origin is None and isinstance(months, int) and (unit := {1: "MONTH", 3: "QUARTER", 12: "YEAR"}.get(months)):
        return fn.DATETIME_TRUNC(clock, word(unit))
    number = _floored(let(clock, _month_number), months, 24_000 if origin is None else _month_number(origin))
    return let(number, lambda number: fn.DATETIME(fn.DIV(number, 12), fn.MOD(number, 12) + 1, 1, 0, 0, 0))


def _utc_clock(x: Value) -> Sql:
    return fn.DATETIME(x, "UTC") if x.type == TIMESTAMPTZ else wall_clock(x)


@scalar("time_bucket", INTERVAL, _BUCKETED, _BUCKETED)
def _bucket(width: Value, x: Value, origin: Value | None = None) -> Sql:
    """Whatever the session's zone, buckets follow UTC."""

    def of_months(months: Count) -> Sql:
        clock = _month_bucket(_utc_clock(x), months, None if origin is None else _utc_clock(origin))
        return fn.TIMESTAMP(clock, "UTC") if x.type == TIMESTAMPTZ else clock

    def of_time(micros: Count) -> Sql:
        count = _floored(epoch_microseconds(x), micros, _FIRST_MONDAY if origin is None else epoch_microseconds(origin))
        return fn.TIMESTAMP_MICROS(count) if x.type == TIMESTAMPTZ else from_microseconds(count)

    def of_either(months: Sql, whole: Sql) -> Sql:
        invalid = (whole <= 0) | (months.ne(0) & whole.ne(months * (30 * DAY)))
        return case((invalid, fn.ERROR(_BAD_WIDTH)), (months.ne(0), of_months(months)), otherwise=of_time(whole))

    if width.literal:
        months, micros = _width(width, x)
        start = of_months(months) if months else of_time(micros)
    else:
        start = let(sql(parts_of(width).months), lambda months: let(length(width), lambda n: of_either(months, n)))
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
        origin = fn.TIMESTAMP(constant(TIMESTAMP, _FIRST_MONDAY), zone)
        if months:
            start = instant(_month_bucket(fn.DATETIME(x, zone), months, None), zone)
            return start if is_utc(zone) else let(start, lambda start: if_(x < start, fn.ERROR(_REPEATED), start))
        if not days or is_utc(zone):
            return _bucket(width, x, Value(origin, TIMESTAMPTZ))
        start = by_days(origin, zone_named(name.constant("For buckets of days the time zone")))
        near_midnight = extract("HOUR", fn.DATETIME(x, zone)).is_in([23, 0])
        falls_back = utc_offset(shifted(x, "TIMESTAMP", 2, "HOUR"), zone) < utc_offset(x, zone)
        return if_((x < origin) & near_midnight & falls_back, fn.ERROR(_REPEATED), start)

    return in_zone(name, bucket)


def _monthly(start: Value, stop: Value, months: int, inclusive: bool) -> Sql:
    """Each step starts from the one before, so a day that a short month has cut stays cut."""
    first, last = _utc_clock(start), _utc_clock(stop)
    each = Elements(fn.GENERATE_ARRAY(0, between(first, last, "DATETIME", "MONTH"), months))
    passed = Elements(fn.GENERATE_ARRAY(0, each.value, months))
    day = passed.select(fn.MIN(extract("DAY", shifted(first, "DATETIME", passed.value, "MONTH"))))
    moved = shifted(first, "DATETIME", each.value, "MONTH")
    clocks = Elements(each.collect(shifted(moved, "DATETIME", day - extract("DAY", moved), "DAY")))
    low, high = (clocks.value, last) if months > 0 else (last, clocks.value)
    item = fn.TIMESTAMP(clocks.value, "UTC") if start.type == TIMESTAMPTZ else clocks.value
    return clocks.collect(item, where=low <= high if inclusive else low < high)


def _evenly(start: Value, stop: Value, by: int, inclusive: bool) -> Sql:
    last = epoch_microseconds(stop)
    each = Elements(fn.GENERATE_ARRAY(epoch_microseconds(start), last if inclusive else last - by // abs(by), by))
    return each.collect(fn.TIMESTAMP_MICROS(each.value) if start.type == TIMESTAMPTZ else from_microseconds(each.value))


def _series(inclusive: bool) -> Callable[[Value, Value, Value], Sql]:
    def translate(start: Value, stop: Value, step: Value) -> Sql:
        months, days, micros = step.constant("The step")
        if (months and (days or micros)) or days * micros < 0 or not any(step.known):
            raise Unsupported("Between columns its step is in months, or in days and time of one sign.")
        if (months or days) and start.type == TIMESTAMPTZ and not is_utc(session_zone()):
            raise Unsupported("In this time zone days differ in length.", "cast both ends to TIMESTAMP")
        by = days * DAY + micros
        moments = _monthly(start, stop, months, inclusive) if months else _evenly(start, stop, by, inclusive)
        return if_(start.is_null() | stop.is_null(), None, moments).knowing(sparse=False)

    return translate


scalar("generate_series", _BUCKETED, _BUCKETED, INTERVAL)(_series(inclusive=True))
scalar("range", _BUCKETED, _BUCKETED, INTERVAL)(_series(inclusive=False))
