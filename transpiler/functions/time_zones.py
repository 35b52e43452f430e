"""Instants and wall clocks. DuckDB's TIMESTAMPTZ is GoogleSQL's TIMESTAMP, and its TIMESTAMP is a DATETIME.

Every call names its zone, even UTC, because a BigQuery project can set another default.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from transpiler.emit.context import current
from transpiler.emit.sql import Operand, Sql, call, fn, if_, let, sql, word, words
from transpiler.emit.values import Unsupported, Value
from transpiler.registry import scalar
from transpiler.types import DATE, NAIVE_TIMESTAMPS, TIMESTAMP, TIMESTAMPTZ, VARCHAR, storage

MICROSECONDS = {
    "DAY": 86_400_000_000,
    "HOUR": 3_600_000_000,
    "MINUTE": 60_000_000,
    "SECOND": 1_000_000,
    "MILLISECOND": 1_000,
    "MICROSECOND": 1,
}
DAY, SECOND = MICROSECONDS["DAY"], MICROSECONDS["SECOND"]
WALL_CLOCKS = NAIVE_TIMESTAMPS | {"DATE"}
MOMENTS = WALL_CLOCKS | {"TIMESTAMPTZ"}
MIDNIGHT = word("TIME '00:00:00'")
Count = Sql | int
Zone = Sql | str

_UTC = re.compile(r"(Etc/)?(UTC|UCT|GMT([+-]?0)?|Greenwich|Universal|Zulu)")
_REGIONAL = r"^(UTC|GMT|[A-Z][A-Za-z]+/[A-Za-z0-9_+/-]+)$"


@cache
def _zone_names() -> dict[str, str]:
    names = files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()
    return {name.lower(): name for name in names if name != "Factory"}


def zone_named(name: str) -> str:
    spelled = name if name == "UTC" else _zone_names().get(name.lower())
    if spelled is None:
        raise Unsupported(f"BigQuery does not know the time zone {name!r}.", "use a name such as America/New_York")
    return "UTC" if _UTC.fullmatch(spelled) else spelled


def session_zone() -> str:
    return zone_named(current.get().time_zone)


def in_zone(name: Value, body: Callable[[Zone], Sql]) -> Sql:
    """The engines read offsets and abbreviations differently, so a column must hold names of the tz database."""
    if name.literal:
        return body(zone_named(name.known))
    unknown = fn.ERROR(fn.CONCAT("Use a time zone name such as America/New_York, not ", name))
    return let(if_(~fn.REGEXP_CONTAINS(name, _REGIONAL), unknown, name), body)


def is_utc(zone: Zone) -> bool:
    return isinstance(zone, str) and zone == "UTC"


def span(count: Operand, unit: str) -> Sql:
    return words("INTERVAL ", sql(count), f" {unit}")


def shifted(x: Sql, held_as: str, count: Count, unit: str = "MICROSECOND") -> Sql:
    if not isinstance(count, int):
        return call(f"{held_as}_ADD", x, span(count, unit))
    if unit == "MICROSECOND":
        unit = next(name for name, size in MICROSECONDS.items() if count % size == 0 and name != "DAY")
        count //= MICROSECONDS[unit]
    return call(f"{held_as}_{'SUB' if count < 0 else 'ADD'}", x, span(abs(count), unit)) if count else x


def between(start: Sql, end: Sql, held_as: str, unit: str = "MICROSECOND") -> Sql:
    return call(f"{held_as}_DIFF", end, start, word(unit))


def extract(part: str, x: Sql) -> Sql:
    return fn.EXTRACT(words(f"{part} FROM ", x))


def floor_mod(x: Sql, by: Count) -> Sql:
    return fn.MOD(fn.MOD(x, by) + by, by)


def wall_clock(x: Value) -> Sql:
    """Any moment as a DATETIME, in the session's zone."""
    if x.type == TIMESTAMPTZ:
        return fn.DATETIME(x, session_zone())
    return fn.DATETIME(x) if x.type == DATE else x


def calendar_day(x: Value) -> Sql:
    if x.type == TIMESTAMPTZ:
        return fn.DATE(x, session_zone())
    return x if x.type == DATE else fn.DATE(x)


def instant(clock: Sql, zone: Zone) -> Sql:
    """When a DATETIME is shown in a zone. Of a repeated hour GoogleSQL takes the first pass, and DuckDB the second."""
    if isinstance(zone, str) and (zone == "UTC" or zone.startswith("Etc/")):
        return fn.TIMESTAMP(clock, zone)

    def resolve(clock: Sql) -> Sql:
        tomorrow = call("SAFE.TIMESTAMP", call("SAFE.DATETIME_ADD", clock, span(1, "DAY")), zone)
        return let(
            shifted(tomorrow, "TIMESTAMP", -DAY),
            lambda later: if_(fn.DATETIME(later, zone).eq(clock), later, fn.TIMESTAMP(clock, zone)),
        )

    return let(clock, resolve)


def utc_offset(moment: Sql, zone: Zone, unit: str = "MICROSECOND") -> Sql:
    return between(fn.DATETIME(moment, "UTC"), fn.DATETIME(moment, zone), "DATETIME", unit)


def epoch_microseconds(x: Value) -> Sql:
    """Since 1970, where a wall clock counts as UTC; or, for a time, since midnight."""
    if storage(x.type) == "TIME":
        return since_midnight(x)
    if x.type == DATE:
        return fn.UNIX_DATE(x) * DAY
    return fn.UNIX_MICROS(x if x.type == TIMESTAMPTZ else fn.TIMESTAMP(x, "UTC"))


def since_midnight(time: Sql) -> Sql:
    return between(MIDNIGHT, time, "TIME")


def from_microseconds(count: Sql) -> Sql:
    """The DATETIME that is so long after the start of 1970."""
    return fn.DATETIME(fn.TIMESTAMP_MICROS(count), "UTC")


@scalar("timezone", VARCHAR, TIMESTAMPTZ)
def _clock_in_zone(name: Value, moment: Value) -> Sql:
    return in_zone(name, lambda zone: fn.DATETIME(moment, zone))


@scalar("timezone", VARCHAR, frozenset({DATE.id, TIMESTAMP.id}))
def _instant_in_zone(name: Value, clock: Value) -> Sql:
    return in_zone(name, lambda zone: instant(wall_clock(clock), zone))
