"""The clock, and dates and times made of numbers."""

from __future__ import annotations

from transpiler.emit.sql import Sql, cast, fn
from transpiler.emit.values import Value
from transpiler.functions.intervals import whole_microseconds
from transpiler.functions.time_zones import SECOND, from_microseconds, in_zone, instant, session_zone, shifted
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
refuse("make_timestamp_ns", "BigQuery keeps time to the microsecond.", "use make_timestamp(nanoseconds // 1000)")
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


def _microseconds(seconds: Value) -> Sql:
    return cast(fn.TRUNC(seconds), "INT64") * SECOND + cast((seconds - fn.TRUNC(seconds)) * SECOND, "INT64")


@scalar("make_time", BIGINT, BIGINT, DOUBLE, raises=True)
def _make_time(hour: Value, minute: Value, seconds: Value) -> Sql:
    return shifted(fn.TIME(hour, minute, 0), "TIME", _microseconds(seconds))


@scalar("make_timestamp", *_FIELDS, raises=True)
def _make_timestamp(year: Value, month: Value, day: Value, hour: Value, minute: Value, seconds: Value) -> Sql:
    return shifted(fn.DATETIME(year, month, day, hour, minute, 0), "DATETIME", _microseconds(seconds))


@scalar("make_timestamptz", *_FIELDS, VARCHAR, raises=True)
def _make_timestamptz(
    year: Value, month: Value, day: Value, hour: Value, minute: Value, seconds: Value, zone: Value | None = None
) -> Sql:
    clock = _make_timestamp(year, month, day, hour, minute, seconds)
    return instant(clock, session_zone()) if zone is None else in_zone(zone, lambda zone: instant(clock, zone))
