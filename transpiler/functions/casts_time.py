"""Casts among dates and times, and from them to text."""

from __future__ import annotations

from transpiler.emit.sql import Sql, array, cast, fn, if_, let, named, sql, word
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.intervals import extracted
from transpiler.functions.time_parts import nearest
from transpiler.functions.time_zones import (
    DAY,
    MICROSECONDS,
    MOMENTS,
    WALL_CLOCKS,
    between,
    calendar_day,
    epoch_microseconds,
    extract,
    floor_mod,
    from_microseconds,
    instant,
    is_utc,
    session_zone,
    utc_offset,
    wall_clock,
)
from transpiler.registry import casts, scalar
from transpiler.types import (
    DATE,
    INTERVAL,
    NAIVE_TIMESTAMPS,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    TIMESTAMPTZ_NS,
    VARCHAR,
    Type,
)

_TICKS = {"TIMESTAMP_S": MICROSECONDS["SECOND"], "TIMESTAMP_MS": MICROSECONDS["MILLISECOND"]}
_INNER_CALENDAR = (-719_160 * DAY, 2_932_894 * DAY)
_NANOSECOND_RANGE = (word("DATETIME '1677-09-21 00:12:43.145225'"), word("DATETIME '2262-04-11 23:47:16.854775'"))


@casts(MOMENTS, DATE)
def _to_date(x: Value, target: Type, safe: bool) -> Sql:
    return calendar_day(x).knowing(nullable=x.nullable)


@casts(NAIVE_TIMESTAMPS, TIME)
def _to_time(x: Value, target: Type, safe: bool) -> Sql:
    return fn.TIME(x).knowing(nullable=x.nullable)


@casts(MOMENTS, NAIVE_TIMESTAMPS)
def _to_timestamp(x: Value, target: Type, safe: bool) -> Sql:
    if (x.type.id, target.id) == ("TIMESTAMP_NS", "TIMESTAMP_S"):
        raise Unsupported("DuckDB has no such cast.", "cast to TIMESTAMP first")
    return in_precision(wall_clock(x).knowing(nullable=x.nullable), target, safe)


def in_precision(clock: Sql, target: Type, safe: bool) -> Sql:
    if size := _TICKS.get(target.id):
        return from_microseconds(nearest(epoch_microseconds(Value(clock, TIMESTAMP)), size) * size)
    if target.id == "TIMESTAMP_NS" and safe:
        return let(clock, lambda clock: if_(clock.between(*_NANOSECOND_RANGE), clock))
    return clock


@casts(WALL_CLOCKS, TIMESTAMPTZ)
def _to_instant(x: Value, target: Type, safe: bool) -> Sql:
    return instant(wall_clock(x), session_zone()).knowing(nullable=x.nullable)


@scalar("rezoned_microseconds", MOMENTS, MOMENTS, handles_null=True)
def _rezoned_microseconds(x: Value, like: Value) -> Sql:
    """`epoch_us` of a cast to the type of `like`, even outside the calendar. No clocks change in its outermost days."""

    def moved(micros: Sql) -> Sql:
        inside = fn.TIMESTAMP_MICROS(fn.LEAST(fn.GREATEST(micros, _INNER_CALENDAR[0]), _INNER_CALENDAR[1]))

        def shift(inside: Sql) -> Sql:
            if x.type == TIMESTAMPTZ:
                return utc_offset(inside, session_zone())
            return between(inside, instant(fn.DATETIME(inside, "UTC"), session_zone()), "TIMESTAMP")

        return micros + named(inside, shift)

    micros = let(epoch_microseconds(x), moved)
    return let(micros, lambda micros: micros - floor_mod(micros, DAY)) if like.type == DATE else micros


@casts(MOMENTS, TIMESTAMPTZ_NS)
def _to_fine_instant(x: Value, target: Type, safe: bool) -> Sql:
    if safe or not (x.type == TIMESTAMPTZ or is_utc(session_zone())):
        raise Unsupported("This cast to TIMESTAMPTZ_NS is not translated.", "use TIMESTAMPTZ")
    return x if x.type == TIMESTAMPTZ else _to_instant(x, target, safe)


def _without_zero_fraction(text: Sql) -> Sql:
    return fn.RTRIM(fn.RTRIM(text, "0"), ".")


def offset_text(moment: Sql) -> Sql:
    """The session zone's offset, such as +00, +05:45 or -04:56:02."""
    if is_utc(zone := session_zone()):
        return if_(moment.is_null(), None, "+00")

    def spelled(seconds: Sql) -> Sql:
        clock = fn.FORMAT_TIMESTAMP("%H:%M:%S", fn.TIMESTAMP_SECONDS(fn.ABS(seconds)), "UTC")
        return fn.CONCAT(if_(seconds < 0, "-", "+"), fn.REGEXP_REPLACE(clock, "(:00)+$", ""))

    return let(utc_offset(moment, zone, "SECOND"), spelled)


@casts(MOMENTS | {"TIME"}, VARCHAR)
def _to_text(x: Value, target: Type, safe: bool) -> Sql:
    if x.type == DATE:
        return cast(x, "STRING")
    if x.type == TIME:
        return _without_zero_fraction(fn.FORMAT_TIME("%H:%M:%E6S", x))
    clock = _without_zero_fraction(fn.FORMAT_DATETIME("%E4Y-%m-%d %H:%M:%E6S", wall_clock(x)))
    if x.type != TIMESTAMPTZ:
        return clock
    return fn.CONCAT(clock, "+00" if is_utc(session_zone()) else offset_text(x))


@casts(INTERVAL, VARCHAR)
def _interval_to_text(x: Value, target: Type, safe: bool) -> Sql:
    def counted(unit: str) -> Sql:
        count = extract(unit, x)
        return if_(count.ne(0), fn.CONCAT(cast(count, "STRING"), f" {unit.lower()}", if_(fn.ABS(count).eq(1), "", "s")))

    def clock(micros: Sql) -> Sql:
        fields = (fn.ABS(extract(unit, x)) for unit in ("HOUR", "MINUTE", "SECOND", "MICROSECOND"))
        text = _without_zero_fraction(fn.FORMAT("%s%02d:%02d:%02d.%06d", if_(micros < 0, "-", ""), *fields))
        return if_(micros.ne(0), text)

    pieces = array([counted("YEAR"), counted("MONTH"), counted("DAY"), let(sql(extracted(x).micros), clock)])
    return if_(x.is_null(), None, fn.IFNULL(fn.NULLIF(fn.ARRAY_TO_STRING(pieces, " "), ""), "00:00:00"))
