"""The calendar and the zones, for any year. A day is its number since 1970, and a moment its microseconds."""

from __future__ import annotations

import datetime as dt
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from transpiler.passes.bounds.spans import DAY, Part

HOUR = DAY // 24
_CYCLE = 146_097
"""The days in 400 years, after which the calendar repeats, weekdays included."""
_EPOCH = dt.date(1970, 1, 1).toordinal()
_MODERN = 10_957 * DAY
"""The year 2000. Offsets before it are not relied on."""


def _in_cycle(day: int) -> tuple[int, dt.date]:
    cycles, rest = divmod(day, _CYCLE)
    return 400 * cycles, dt.date.fromordinal(_EPOCH + rest)


def civil(day: int) -> tuple[int, int, int]:
    years, date = _in_cycle(day)
    return years + date.year, date.month, date.day


def iso_week(day: int) -> tuple[int, int]:
    years, date = _in_cycle(day)
    year, week, _ = date.isocalendar()
    return years + year, week


def weeks_before(day: int, first_weekday: int) -> int:
    """How many weeks have begun in its year. Monday is 0."""
    into_week = (day + 3 - first_weekday) % 7
    return (day - month_start(12 * civil(day)[0]) + 7 - into_week) // 7


def month_number(day: int) -> int:
    year, month, _ = civil(day)
    return 12 * year + month - 1


def month_start(number: int) -> int:
    cycles, rest = divmod(number - 12 * 2000, 12 * 400)
    return cycles * _CYCLE + dt.date(2000 + rest // 12, rest % 12 + 1, 1).toordinal() - _EPOCH


def months_later(moment: int, months: int, *, latest: bool) -> int:
    """Several days can land on a month's last, so there it is the start of that day, or with `latest` its end."""
    day, time = divmod(moment, DAY)
    number = month_number(day)
    last = month_start(number + months + 1) - 1
    moved = month_start(number + months) + day - month_start(number)
    return moved * DAY + time if moved < last else last * DAY + (DAY - 1) * latest


class Zone(NamedTuple):
    """The least and the greatest offset from UTC that a zone has in any year since 2000.

    No bound depends on the day that clocks change, and an hour is added each way, since BigQuery, DuckDB and this
    machine can each have another edition of the rules.
    """

    least: int
    greatest: int

    def offsets(self, moment: int) -> Part:
        return self if moment >= _MODERN or self == UTC else (-DAY, DAY)

    def swing(self, *moments: int) -> int:
        """How far the offsets at these moments may differ."""
        if self == UTC:
            return 0
        return self.greatest - self.least - HOUR if min(moments) >= _MODERN else 2 * DAY


UTC, ANY_ZONE = Zone(0, 0), Zone(-DAY, DAY)


@lru_cache(maxsize=64)
def zone_named(name: str | None) -> Zone:
    if name in ("UTC", "Etc/UTC"):
        return UTC
    try:
        zone = ZoneInfo(name or "")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ANY_ZONE
    fortnights = (dt.datetime(1999, 12, 1) + dt.timedelta(days=14 * count) for count in range(26 * 40))
    offsets = {(zone.utcoffset(each) or dt.timedelta()) // dt.timedelta(microseconds=1) for each in fortnights}
    return Zone(min(offsets) - HOUR, max(offsets) + HOUR)
