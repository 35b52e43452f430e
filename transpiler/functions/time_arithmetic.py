"""Moving dates and times by intervals, and the distances between them."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from functools import partial
from zoneinfo import ZoneInfo

from transpiler.emit.sql import Sql, cast, fn, if_, let, named, or_, word
from transpiler.emit.values import Unsupported, Value, unmatched
from transpiler.functions.intervals import Assembled, Parts, assemble, is_zero, parts_of
from transpiler.functions.time_parts import day_of, nearest, part_named, truncated
from transpiler.functions.time_zones import (
    DAY,
    MICROSECONDS,
    MOMENTS,
    SECOND,
    Count,
    Zone,
    between,
    calendar_day,
    epoch_microseconds,
    extract,
    instant,
    is_utc,
    session_zone,
    shifted,
    since_midnight,
    utc_offset,
    wall_clock,
)
from transpiler.registry import macros, scalar
from transpiler.types import DATE, INTEGER, INTERVAL, TIME, TIMESTAMP, TIMESTAMPTZ, VARCHAR, storage

macros("date_add", __name__)

_MOVABLE = MOMENTS | {"TIME"}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "isoyear": 12, "decade": 120, "century": 1200, "millennium": 12_000}
_DAYS = {"day": 1, "dayofweek": 1, "isodow": 1, "dayofyear": 1, "julian": 1, "week": 7, "yearweek": 7}


def days_later(moment: Sql, days: Count, zone: Zone) -> Sql:
    """Moves by 24 hours a day, then makes up for a change of offset. In a skipped hour the later instant stands."""
    if is_utc(zone) or is_zero(days):
        return shifted(moment, "TIMESTAMP", days, "DAY")

    def adjusted(start: Sql, end: Sql) -> Sql:
        def settled(same_clock: Sql) -> Sql:
            exists = utc_offset(same_clock, zone).eq(utc_offset(end, zone))
            return if_(exists, same_clock, fn.GREATEST(same_clock, end))

        return let(shifted(end, "TIMESTAMP", fn.MOD(utc_offset(start, zone) - utc_offset(end, zone), DAY)), settled)

    return let(moment, lambda start: let(shifted(start, "TIMESTAMP", days, "DAY"), lambda end: adjusted(start, end)))


def months_later(moment: Sql, months: Count, zone: Zone) -> Sql:
    def moved(start: Sql) -> Sql:
        return instant(shifted(fn.DATETIME(start, zone), "DATETIME", months, "MONTH"), zone)

    if isinstance(months, int) or is_utc(zone):
        return moment if is_zero(months) else moved(moment)
    return let(moment, lambda start: if_(months.eq(0), start, moved(start)))


def instant_plus(moment: Sql, parts: Parts, zone: Zone) -> Sql:
    """DuckDB adds the time last, but first if any part is negative."""
    months, days, micros = parts

    def forwards() -> Sql:
        return shifted(days_later(months_later(moment, months, zone), days, zone), "TIMESTAMP", micros)

    def backwards() -> Sql:
        return days_later(months_later(shifted(moment, "TIMESTAMP", micros), months, zone), days, zone)

    if is_zero(micros) or (is_zero(months) and (is_zero(days) or is_utc(zone))):
        return forwards()
    if any(isinstance(part, int) and part < 0 for part in parts):
        return backwards()
    doubts = [part < 0 for part in parts if isinstance(part, Sql)]
    return if_(or_(doubts), backwards(), forwards()) if doubts else forwards()


def clock_plus(clock: Sql, parts: Parts) -> Sql:
    dated = shifted(shifted(clock, "DATETIME", parts.months, "MONTH"), "DATETIME", parts.days, "DAY")
    return shifted(dated, "DATETIME", parts.micros)


def _moved(x: Value, by: Value, parts: Parts) -> Sql:
    if x.type == TIMESTAMPTZ:
        return instant_plus(x, parts, session_zone())
    if x.type != TIME:
        return clock_plus(wall_clock(x), parts)
    time = shifted(x, "TIME", parts.micros)
    return if_(by.is_null(), None, time) if is_zero(parts.micros) and by.nullable else time


@scalar("+", _MOVABLE, INTERVAL, strict=True)
def _plus(x: Value, by: Value) -> Sql:
    return _moved(x, by, parts_of(by))


@scalar("-", _MOVABLE, INTERVAL, strict=True)
def _minus(x: Value, by: Value) -> Sql:
    return _moved(x, by, parts_of(by).negated())


scalar("+", INTERVAL, _MOVABLE, strict=True)(lambda by, x: _plus(x, by))
scalar("+", DATE, INTEGER, strict=True)(lambda day, days: shifted(day, "DATE", days, "DAY"))
scalar("+", INTEGER, DATE, strict=True)(lambda days, day: shifted(day, "DATE", days, "DAY"))
scalar("-", DATE, INTEGER, strict=True)(lambda day, days: day - days)
scalar("+", DATE, TIME, strict=True)(lambda day, time: fn.DATETIME(day, time))
scalar("+", TIME, DATE, strict=True)(lambda time, day: fn.DATETIME(day, time))
scalar("-", DATE, DATE, strict=True)(lambda end, start: between(start, end, "DATE", "DAY"))


def _in_order(start: Sql, end: Sql, measure: Callable[[Sql, Sql], Sql]) -> Sql:
    """`measure(earlier, later)`, negated if the end comes first."""
    size = let(fn.LEAST(start, end), lambda low: let(fn.GREATEST(start, end), lambda high: measure(low, high)))
    return size * if_(start > end, -1, 1)


def _steps_within(guess: Sql, start: Sql, end: Sql, step: Callable[[Sql], Sql]) -> Sql:
    """How many steps from the start, in either direction, do not pass the end. The guess is that, or one more."""

    def corrected(count: Sql) -> Sql:
        return count - fn.SIGN(count) * cast(let(step(count), lambda to: if_(start < end, to > end, to < end)), "INT64")

    return let(guess, corrected)


def whole_days(start: Sql, end: Sql, zone: str) -> Sql:
    if is_utc(zone):
        return fn.DIV(between(start, end, "TIMESTAMP"), DAY)
    offsets = [ZoneInfo(zone).utcoffset(dt.datetime(year, 1, 1)) or dt.timedelta() for year in range(1800, 2030, 10)]
    if max(offsets) - min(offsets) >= dt.timedelta(hours=12):
        raise Unsupported(f"{zone} has crossed the date line, where DuckDB counts days in a way of its own.")
    guess = nearest(between(start, end, "TIMESTAMP"), DAY)
    return _steps_within(guess, start, end, lambda days: days_later(start, days, zone))


@scalar("-", TIMESTAMP, TIMESTAMP, strict=True)
@scalar("-", TIMESTAMPTZ, TIMESTAMPTZ, strict=True)
def _difference(end: Value, start: Value) -> Sql:
    """Whole days, which in a zone need not have 24 hours, and the rest."""
    checked = partial(_unless_misrounded, start, end)
    if end.type == TIMESTAMP or is_utc(zone := session_zone()):
        elapsed = checked(between(start, end, storage(end.type)))
        return Assembled(checked(fn.JUSTIFY_HOURS(end - start)), Parts(0, fn.DIV(elapsed, DAY), fn.MOD(elapsed, DAY)))

    def measure(earlier: Sql, later: Sql) -> Sql:
        return let(
            whole_days(earlier, later, zone),
            lambda days: assemble(Parts(0, days, between(days_later(earlier, days, zone), later, "TIMESTAMP"))),
        )

    return checked(_in_order(start, end, measure))


def _unless_misrounded(start: Value, end: Value, difference: Sql) -> Sql:
    """Up to 1970 DuckDB rounds the later instant up to a millisecond, which can gain it a day or a millisecond."""
    if end.type == TIMESTAMP or any(each.literal and each.known >= 1000 for each in (start, end)):
        return difference

    def is_misrounded(later: Sql) -> Sql:
        is_close = fn.MOD(fn.ABS(between(start, end, "TIMESTAMP")), SECOND) > SECOND - 2000
        return (later < 1000) & fn.MOD(later, 1000).ne(0) & ((later > 0) | is_close)

    return if_(named(fn.UNIX_MICROS(fn.GREATEST(start, end)), is_misrounded), unmatched(end), difference)


@scalar("age", MOMENTS, MOMENTS)
def _age(end: Value, start: Value) -> Sql:
    """Subtracts field by field, borrowing as many days as the earlier month has."""

    def of_clocks(earlier: Sql, later: Sql) -> Sql:
        def into_month(clock: Sql) -> Sql:
            return extract("DAY", clock) * DAY + since_midnight(fn.TIME(clock))

        def borrowing(rest: Sql) -> Sql:
            months = between(earlier, later, "DATETIME", "MONTH") - cast(rest < 0, "INT64")
            micros = rest + if_(rest < 0, extract("DAY", fn.LAST_DAY(earlier)) * DAY, 0)
            return assemble(Parts(months)) + fn.JUSTIFY_HOURS(assemble(Parts(micros=micros)))

        return let(into_month(later) - into_month(earlier), borrowing)

    return _in_order(start, end, lambda *ends: of_clocks(*(wall_clock(Value(each, end.type)) for each in ends)))


def _divided(count: Sql, by: int) -> Sql:
    return count if by == 1 else fn.DIV(count, by)


def _clock_unit(part: str) -> str:
    unit = "SECOND" if part == "epoch" else part.upper()
    if unit not in MICROSECONDS:
        raise Unsupported(f"It does not count in {part}.")
    return unit


@scalar("date_diff datediff", VARCHAR, _MOVABLE, _MOVABLE)
def _boundaries_crossed(name: Value, start: Value, end: Value) -> Sql:
    """But weeks are whole multiples of seven days."""
    part = part_named(name)
    if start.type == TIMESTAMPTZ and (part == "yearweek" or not is_utc(session_zone())):
        first, last = (truncated("day" if part == "week" else part, each) for each in (start, end))
        return let(first, lambda first: let(last, lambda last: _calendar_units(part, first, last)))
    if part in _DAYS:
        return _divided(between(calendar_day(start), calendar_day(end), "DATE", "DAY"), _DAYS[part])
    if part in ("month", "quarter", "year"):
        return between(calendar_day(start), calendar_day(end), "DATE", part.upper())
    if part in _MONTHS:
        field = "ISOYEAR" if part == "isoyear" else "YEAR"
        first, last = (_divided(extract(field, day_of(each)), _MONTHS[part] // 12) for each in (start, end))
        return last - first
    unit = _clock_unit(part)
    if start.type == TIME:
        return between(fn.TIME_TRUNC(start, word(unit)), fn.TIME_TRUNC(end, word(unit)), "TIME", unit)
    first, last = (fn.DATETIME_TRUNC(wall_clock(each), word(unit)) for each in (start, end))
    return between(first, last, "DATETIME", unit)


def _calendar_units(part: str, start: Sql, end: Sql) -> Sql:
    """Between instants DuckDB counts from the start, even backwards."""
    zone = session_zone()
    if part == "isoyear":
        raise Unsupported("DuckDB counts ISO years between instants in a way of its own.", "cast both to TIMESTAMP")
    if part in _DAYS:
        return _divided(whole_days(start, end, zone), _DAYS[part])
    if part not in _MONTHS:
        return _divided(between(start, end, "TIMESTAMP"), MICROSECONDS[_clock_unit(part)])
    guess = between(fn.DATE(start, zone), fn.DATE(end, zone), "DATE", "MONTH")
    return _divided(_steps_within(guess, start, end, lambda months: months_later(start, months, zone)), _MONTHS[part])


@scalar("date_sub datesub", VARCHAR, _MOVABLE, _MOVABLE)
def _whole_units(name: Value, start: Value, end: Value) -> Sql:
    part = part_named(name)
    if start.type == TIMESTAMPTZ and (part in _MONTHS or part in _DAYS or part == "hour"):
        # DuckDB's calendar keeps milliseconds only.
        first, last = (fn.TIMESTAMP_TRUNC(each, word("MILLISECOND"), "UTC") for each in (start, end))
        return _calendar_units(part, first, last)

    def whole_months(earlier: Sql, later: Sql) -> Sql:
        guess = between(earlier, later, "DATETIME", "MONTH")
        return let(guess, lambda months: months - cast(clock_plus(earlier, Parts(months)) > later, "INT64"))

    if part in _MONTHS:
        return _divided(_in_order(wall_clock(start), wall_clock(end), whole_months), _MONTHS[part])
    size = _DAYS[part] * DAY if part in _DAYS else MICROSECONDS[_clock_unit(part)]
    return _divided(epoch_microseconds(end) - epoch_microseconds(start), size)
