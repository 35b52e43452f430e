"""The clock, and dates and times made of numbers."""

from __future__ import annotations

from transpiler.emit.sql import Sql, cast, fn, if_, let
from transpiler.emit.values import Value
from transpiler.functions.intervals import Parts, whole_microseconds
from transpiler.functions.time_arithmetic import clock_plus
from transpiler.functions.time_zones import (
    DAY,
    MIDNIGHT,
    SECOND,
    from_microseconds,
    in_zone,
    instant,
    session_zone,
    shifted,
)
from transpiler.registry import macros, refuse, resolved, scalar
from transpiler.types import BIGINT, DOUBLE, INTEGER, STRUCTS, VARCHAR

resolved(
    "now today current_date get_current_timestamp transaction_timestamp current_localtimestamp current_localtime",
    __name__,
    strict=True,
    reads_clock=True,
)
macros("ago", __name__, reads_clock=True)
resolved("age", __name__, reads_clock=True)  # with one argument
resolved("make_timestamp_ns", __name__)  # inside a cast
refuse("make_timestamp_ns", "BigQuery keeps time to the microsecond.", "cast it to TIMESTAMP, which rounds")
refuse("get_current_time", "BigQuery has no time of day with a zone.", "use localtime, or now()")

_FIELDS = (BIGINT,) * 5 + (DOUBLE,)

scalar("make_timestamp", BIGINT)(lambda micros: from_microseconds(micros))
scalar("make_timestamptz", BIGINT)(lambda micros: fn.TIMESTAMP_MICROS(micros))
scalar("make_date", INTEGER)(lambda days: fn.DATE_FROM_UNIX_DATE(days))
scalar("make_date", BIGINT, BIGINT, BIGINT, raises=True)(lambda year, month, day: fn.DATE(year, month, day))
scalar("make_date", STRUCTS)(lambda fields: fn.DATE(*fields.members()))


@scalar("make_timestamp_ms", BIGINT)
@scalar("epoch_ms", BIGINT)
def _from_milliseconds(count: Value) -> Sql:
    return fn.DATETIME(fn.TIMESTAMP_MILLIS(count), "UTC")


@scalar("to_timestamp", DOUBLE)
def _from_seconds(seconds: Value) -> Sql:
    return fn.TIMESTAMP_MICROS(whole_microseconds(seconds, SECOND))


def _time_of_day(hour: Sql, minute: Sql, seconds: Sql) -> Sql:
    fraction = cast((seconds - fn.TRUNC(seconds)) * SECOND, "INT64")
    return ((hour * 60 + minute) * 60 + cast(fn.TRUNC(seconds), "INT64")) * SECOND + fraction


def _valid_time(hour: Sql, minute: Sql, seconds: Sql, last: int) -> Sql:
    def checked(micros: Sql) -> Sql:
        valid = (hour >= 0) & minute.between(0, 59) & (seconds > -5e-7) & (seconds < 61) & (micros <= last)
        return if_(micros.not_null() & ~valid, fn.ERROR("The time of day is out of range"), micros)

    return let(_time_of_day(hour, minute, seconds), checked)


@scalar("make_time", BIGINT, BIGINT, DOUBLE, raises=True)
def _make_time(hour: Value, minute: Value, seconds: Value) -> Sql:
    return shifted(MIDNIGHT, "TIME", _valid_time(hour, minute, seconds, DAY - 1))


@scalar("make_timestamp", *_FIELDS, raises=True)
def _make_timestamp(year: Value, month: Value, day: Value, hour: Value, minute: Value, seconds: Value) -> Sql:
    def made(micros: Sql) -> Sql:
        return shifted(fn.DATETIME(year, month, day, if_(micros.is_null(), None, 0), 0, 0), "DATETIME", micros)

    return let(if_((year + month + day).is_null(), None, _valid_time(hour, minute, seconds, DAY)), made)


@scalar("make_timestamptz", *_FIELDS, VARCHAR)
def _make_timestamptz(
    year: Value, month: Value, day: Value, hour: Value, minute: Value, seconds: Value, zone: Value | None = None
) -> Sql:
    """Here a field that is out of range carries into the next."""
    parts = Parts(month - 1, day - 1, _time_of_day(hour, minute, seconds))
    clock = clock_plus(fn.DATETIME(year, 1, 1, 0, 0, 0), parts)
    return instant(clock, session_zone()) if zone is None else in_zone(zone, lambda zone: instant(clock, zone))
