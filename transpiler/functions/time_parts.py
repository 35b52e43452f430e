"""The fields of dates, times and intervals, and truncation to one of them."""

from __future__ import annotations

from collections.abc import Callable

from transpiler.emit.expressions import apply
from transpiler.emit.sql import Sql, cast, fn, if_, let, sql, struct, word
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.intervals import Parts, assemble, extracted, is_zero, length, parts_of, total
from transpiler.functions.time_zones import (
    DAY,
    MICROSECONDS,
    MOMENTS,
    SECOND,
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
from transpiler.types import DATE, INTERVAL, LISTS, TIME, TIMESTAMPTZ, VARCHAR, Type, field_names

macros("days_in_month", __name__)

_SPELLINGS = (
    "millennium mil mils millenniums millennia millenium",
    "century c cent centuries",
    "decade dec decs decades",
    "year y yr yrs years",
    "quarter quarters",
    "month mon mons months",
    "week w weeks weekofyear",
    "day d days dayofmonth",
    "hour h hr hrs hours",
    "minute m min mins minutes",
    "second s sec secs seconds",
    "millisecond ms msec msecs msecond mseconds milliseconds",
    "microsecond us usec usecs usecond useconds microseconds",
    "dayofweek dow weekday",
    "dayofyear doy",
    "julian jd",
    *("isodow", "isoyear", "yearweek", "epoch", "era", "timezone", "timezone_hour", "timezone_minute"),
)
PARTS = {spelling: names[0] for names in map(str.split, _SPELLINGS) for spelling in names}
_YEARS = {"decade": 10, "century": 100, "millennium": 1000}
_TIMED = MOMENTS | {"TIME", "INTERVAL"}


def part_named(name: Value) -> str:
    if part := PARTS.get(name.constant("The date part").lower()):
        return part
    raise Unsupported(f"{name.known!r} is not a date part.")


def day_of(x: Value) -> Sql:
    """What EXTRACT reads a date's fields from."""
    return calendar_day(x) if x.type == TIMESTAMPTZ else x


def _time_of(x: Value) -> Sql:
    return wall_clock(x) if x.type.id in MOMENTS else x


def _always(x: Sql, answer: int | bool) -> Sql:
    return if_(x.is_null(), None, answer)


_CALENDAR: dict[str, Callable[[Sql], Sql]] = {
    "year": lambda day: extract("YEAR", day),
    "quarter": lambda day: extract("QUARTER", day),
    "month": lambda day: extract("MONTH", day),
    "day dayofmonth": lambda day: extract("DAY", day),
    "dayofyear": lambda day: extract("DAYOFYEAR", day),
    "dayofweek weekday": lambda day: extract("DAYOFWEEK", day) - 1,
    "isodow": lambda day: fn.MOD(extract("DAYOFWEEK", day) + 5, 7) + 1,
    "week weekofyear": lambda day: extract("ISOWEEK", day),
    "isoyear": lambda day: extract("ISOYEAR", day),
    "yearweek": lambda day: extract("ISOYEAR", day) * 100 + extract("ISOWEEK", day),
    "decade": lambda day: fn.DIV(extract("YEAR", day), 10),
    "century": lambda day: fn.DIV(extract("YEAR", day) + 99, 100),
    "millennium": lambda day: fn.DIV(extract("YEAR", day) + 999, 1000),
    "era": lambda day: _always(day, 1),
}
_CLOCK: dict[str, Callable[[Sql], Sql]] = {
    "hour": lambda time: extract("HOUR", time),
    "minute": lambda time: extract("MINUTE", time),
    "second": lambda time: extract("SECOND", time),
    "millisecond": lambda time: extract("SECOND", time) * 1000 + extract("MILLISECOND", time),
    "microsecond": lambda time: extract("SECOND", time) * SECOND + extract("MICROSECOND", time),
}
_OF_INTERVAL: dict[str, Callable[[Sql], Sql]] = {
    "year": lambda x: extract("YEAR", x),
    "quarter": lambda x: fn.DIV(extract("MONTH", x), 3) + 1,
    "month": lambda x: extract("MONTH", x),
    "day": lambda x: extract("DAY", x),
    "decade": lambda x: fn.DIV(extract("YEAR", x), 10),
    "century": lambda x: fn.DIV(extract("YEAR", x), 100),
    "millennium": lambda x: fn.DIV(extract("YEAR", x), 1000),
}


def _reading(source: Callable[[Value], Sql], field: Callable[[Sql], Sql]) -> Callable[[Value], Sql]:
    return lambda x: field(source(x))


for _names, _field in _CALENDAR.items():
    scalar(_names, MOMENTS)(_reading(day_of, _field))
for _names, _field in _CLOCK.items():
    scalar(_names, _TIMED)(_reading(_time_of, _field))
for _names, _field in _OF_INTERVAL.items():
    scalar(_names, INTERVAL)(_field)


@scalar("nanosecond", _TIMED)
def _nanosecond(x: Value) -> Sql:
    """Unlike the other fields it ignores the zone, which shows where an offset has seconds."""
    return _CLOCK["microsecond"](fn.DATETIME(x, "UTC") if x.type == TIMESTAMPTZ else _time_of(x)) * 1000


@scalar("timezone", MOMENTS | {"TIME"})
def _offset_seconds(x: Value) -> Sql:
    return utc_offset(x, session_zone(), "SECOND") if x.type == TIMESTAMPTZ else _always(x, 0)


scalar("timezone_hour", MOMENTS | {"TIME"})(lambda x: fn.DIV(_offset_seconds(x), 3600))
scalar("timezone_minute", MOMENTS | {"TIME"})(lambda x: fn.MOD(fn.DIV(_offset_seconds(x), 60), 60))
scalar("dayname", MOMENTS)(lambda x: fn.FORMAT_DATE("%A", calendar_day(x)))
scalar("monthname", MOMENTS)(lambda x: fn.FORMAT_DATE("%B", calendar_day(x)))
scalar("last_day", MOMENTS)(lambda x: fn.LAST_DAY(calendar_day(x)))
# BigQuery holds no infinite dates.
scalar("isfinite", MOMENTS)(lambda x: _always(x, True))
scalar("isinf", MOMENTS)(lambda x: _always(x, False))


@scalar("julian", MOMENTS)
def _julian(x: Value) -> Sql:
    day = fn.UNIX_DATE(calendar_day(x)) + 2_440_588
    return cast(day, "FLOAT64") if x.type == DATE else day + since_midnight(fn.TIME(wall_clock(x))) / DAY


@scalar("epoch", _TIMED)
def _epoch(x: Value) -> Sql:
    """Here, and only here, an interval's year has 365.25 days."""
    if x.type == TIMESTAMPTZ:  # DuckDB adds two quotients, which shows in the last digit
        return fn.UNIX_MILLIS(x) / 1000 + fn.MOD(extract("MICROSECOND", x), 1000) / SECOND
    if x.type != INTERVAL:
        return epoch_microseconds(x) / SECOND
    months, days, micros = parts_of(x)
    years = 0 if is_zero(months) else fn.DIV(months, 12)
    seconds = total((months, 30 * 86_400), (years, 453_600), (days, 86_400))
    return sql(micros) / SECOND if is_zero(seconds) else seconds + sql(micros) / SECOND


@scalar("epoch_us", _TIMED)
def _epoch_us(x: Value) -> Sql:
    return length(x) if x.type == INTERVAL else epoch_microseconds(x)


scalar("epoch_ns", _TIMED)(lambda x: _epoch_us(x) * 1000)


@scalar("epoch_ms", _TIMED)
def _epoch_ms(x: Value) -> Sql:
    if x.type == INTERVAL:
        months, days, micros = parts_of(x)
        return sql(total((months, 30 * 86_400_000), (days, 86_400_000), (fn.DIV(micros, 1000), 1)))
    if x.type in (TIME, DATE):
        return fn.DIV(epoch_microseconds(x), 1000)
    return nearest(epoch_microseconds(x), 1000)


def nearest(count: Sql, size: int) -> Sql:
    """Divides, rounding halves away from zero."""
    return let(count, lambda count: fn.DIV(count + fn.SIGN(count) * (size // 2), size))


@scalar("date_part datepart", LISTS, _TIMED)
def _several_parts(names: Value, x: Value, *, returns: Type) -> Sql:
    """DuckDB's binder turns a single part into a call of its own function."""
    parts = (PARTS[name.lower()] for name in names.constant("The list of parts"))
    fields = (apply(part, [x], type_) for part, type_ in zip(parts, returns.children, strict=True))
    return if_(x.is_null(), None, struct(zip(field_names(returns), fields, strict=True)))


_TRUNCATES_TO = {
    **{part: part.upper() for part in ("year", "isoyear", "quarter", "month", *map(str.lower, MICROSECONDS))},
    **dict.fromkeys(("week", "yearweek"), "ISOWEEK"),
    **dict.fromkeys(("dayofweek", "isodow", "dayofyear", "julian"), "DAY"),
    "epoch": "SECOND",
}


def _truncated_clock(part: str, clock: Sql) -> Sql:
    if part in _YEARS:
        return fn.DATETIME(fn.DIV(extract("YEAR", clock), _YEARS[part]) * _YEARS[part], 1, 1, 0, 0, 0)
    if part not in _TRUNCATES_TO:
        raise Unsupported(f"It does not truncate to {part}.")
    return fn.DATETIME_TRUNC(clock, word(_TRUNCATES_TO[part]))


def truncated(part: str, x: Value) -> Sql:
    clock = _truncated_clock(part, wall_clock(x))
    if x.type != TIMESTAMPTZ:
        return clock
    zone, unit = session_zone(), _TRUNCATES_TO.get(part)
    if unit and (is_utc(zone) or unit.endswith("SECOND")):
        return fn.TIMESTAMP_TRUNC(x, word(unit), "UTC")
    if unit == "MINUTE":  # stays in its pass of a repeated hour, which larger units do not
        return shifted(x, "TIMESTAMP", between(wall_clock(x), clock, "DATETIME"))
    if (part == "quarter" or part in _YEARS) and not is_utc(zone):
        # DuckDB goes by way of the month's or the year's start, and keeps its time if midnight was skipped there.
        on_the_way = truncated("month" if part == "quarter" else "year", x)
        clock = fn.DATETIME(fn.DATE(clock), fn.TIME(on_the_way, zone))
    return instant(clock, zone)


@scalar("date_trunc datetrunc", VARCHAR, MOMENTS, strict=True)
def _truncate(name: Value, x: Value) -> Sql:
    return truncated(part_named(name), x)


@scalar("date_trunc", VARCHAR, INTERVAL, strict=True)
def _truncate_interval(name: Value, x: Value) -> Sql:
    part, (months, days, micros) = part_named(name), extracted(x)
    unit = _TRUNCATES_TO.get(part, "")

    def down(count: Sql | int, size: int) -> Sql:
        return sql(count) if size == 1 else fn.DIV(count, size) * size

    if size := {"MONTH": 1, "QUARTER": 3, "YEAR": 12, "ISOYEAR": 12}.get(unit) or 12 * _YEARS.get(part, 0):
        return assemble(Parts(down(months, size)))
    if size := {"DAY": 1, "ISOWEEK": 7}.get(unit, 0):
        return assemble(Parts(months, down(days, size)))
    if not unit:
        raise Unsupported(f"It does not truncate to {part}.")
    return assemble(Parts(months, days, down(micros, MICROSECONDS[unit])))
