"""Casts from text to dates, times and intervals. Regular expressions follow DuckDB's lenient grammar."""

from __future__ import annotations

import string

from transpiler.emit.sql import Operand, Sql, call, case, cast, fn, if_, named
from transpiler.emit.values import Value, null
from transpiler.functions.casts_time import in_precision
from transpiler.functions.intervals import Parts, assemble, total
from transpiler.functions.time_zones import (
    DAY,
    MICROSECONDS,
    MIDNIGHT,
    SECOND,
    in_zone,
    instant,
    session_zone,
    shifted,
)
from transpiler.registry import casts
from transpiler.types import DATE, INTERVAL, NAIVE_TIMESTAMPS, TIME, TIMESTAMPTZ, VARCHAR, Type

SPACE = r"[\s\v]"
SPECIAL = rf"(?i)^{SPACE}*-?(inf|infinity|epoch){SPACE}*$"

_MONTH, _DAY = "(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_SIXTY = r"[0-5]?\d"
_ANY_DATE = "(?:" + "|".join(rf"{s}\d\d?{s}\d\d?" for s in ("-", "/", " ", r"\\")) + ")"
_HOUR = r"0{0,7}(?:[01]?\d|2[0-4])"
_CLOCK = rf"{SPACE}*{_HOUR}:(?:{_SIXTY}(?::(?:{_SIXTY}(?:\.\d*)?)?)?)?"
OFFSET = r"[+-]\d\d(?:\d\d|:\d\d(?::\d\d)?)?"
_ZONE = rf"(?:(?:Z|{OFFSET}| [\w/+:-]*){SPACE}*)?"
_TIMESTAMP = rf"^{SPACE}*\d+{_ANY_DATE}(?:[\s\vT]{_CLOCK}{_ZONE})?$"
_DATE = rf"^{SPACE}*\d+{_ANY_DATE}(?:[\s\vT]{_CLOCK}{_ZONE}|{SPACE}*)$"
_NEAR_OFFSET = r"[+-](?:0\d|1[0-5])(?:\d\d|:\d\d(?::\d\d)?)?"
_TIME = rf"^{_CLOCK}$|^{SPACE}*{_HOUR}:{_SIXTY}:{_SIXTY}(?:\.\d*)?{SPACE}*(?:Z|{_NEAR_OFFSET})?{SPACE}*$"
_BROKEN_OFFSET = rf"^{SPACE}*\d.*:[\d.]*[+-][\d:]+:(?:\D|$)"
_OTHER_ERA = (
    rf"^{SPACE}*(?:(?:-\d+|0+|0*[1-9]\d{{4,6}})[-/ \\]{_MONTH}[-/ \\]{_DAY}(?:\D|$)|\d+{_ANY_DATE}{SPACE}\(BC\))"
)


def safe_call(name: str, *operands: Operand) -> Sql:
    return call(f"SAFE.{name}", *operands)


def number(digits: Sql) -> Sql:
    return cast(digits, "INT64", safe=True)


def beyond_bigquery(text: Sql) -> Sql:
    return fn.ERROR(fn.CONCAT("This is not a plain date or time within the years 1 to 9999: ", text))


def or_unreadable(value: Sql, text: Sql, target: Type) -> Sql:
    return fn.COALESCE(
        value, if_(text.is_null(), null(target), fn.ERROR(fn.CONCAT(f"Cannot read as {target}: ", text)))
    )


def offset_microseconds(offset: Sql) -> Sql:
    """Of +01, -0130 or +01:30:15."""
    seconds = named(
        number(fn.RPAD(fn.REPLACE(offset, ":", ""), 7, "0")),
        lambda digits: digits - fn.DIV(digits, 100) * 40 - fn.DIV(digits, 10_000) * 2400,
    )
    return seconds * SECOND


def _date(text: Sql) -> Sql:
    return named(fn.REGEXP_EXTRACT_ALL(text, r"\d+"), lambda n: safe_call("DATE", *(number(n.at(i)) for i in range(3))))


def _clock(text: Sql) -> Sql:
    """The microseconds in the first h:m:s of the text, or zero."""

    def added(fields: Sql) -> Sql:
        hours, minutes, seconds = (fn.IFNULL(cast(fields.at(i), "NUMERIC", safe=True), 0) for i in range(3))
        return cast(((hours * 60 + minutes) * 60 + seconds) * SECOND, "INT64")

    return named(fn.SPLIT(fn.REGEXP_EXTRACT(text, r"\d+:\d*(?::\d+(?:\.\d{1,6})?)?"), ":"), added)


def _wall_clock(text: Sql) -> Sql:
    return named(_clock(text), lambda micros: shifted(fn.DATETIME(_date(text)), "DATETIME", if_(micros <= DAY, micros)))


def _reading(text: Value, target: Type, safe: bool, *grammars: tuple[str, Sql]) -> Sql:
    odd = fn.REGEXP_CONTAINS(text, f"{SPECIAL}|{_OTHER_ERA}|{_BROKEN_OFFSET}")
    value = case((odd, beyond_bigquery(text)), *((fn.REGEXP_CONTAINS(text, form), read) for form, read in grammars))
    return value if safe else or_unreadable(value, text, target)


@casts(VARCHAR, DATE)
def _text_to_date(text: Value, target: Type, safe: bool) -> Sql:
    return _reading(text, target, safe, (_DATE, if_(_clock(text) <= DAY, _date(text))))


@casts(VARCHAR, NAIVE_TIMESTAMPS - {"TIMESTAMP_NS"})
def _text_to_timestamp(text: Value, target: Type, safe: bool) -> Sql:
    """An offset or a zone is ignored."""
    return _reading(text, target, safe, (_TIMESTAMP, in_precision(_wall_clock(text), target, safe)))


@casts(VARCHAR, TIMESTAMPTZ)
def _text_to_instant(text: Value, target: Type, safe: bool) -> Sql:
    def placed(clock: Sql, zone: Sql) -> Sql:
        utc, name = fn.TIMESTAMP(clock, "UTC"), Value(fn.SUBSTR(zone, 2), VARCHAR)
        return case(
            (clock.is_null() | zone.is_null(), instant(clock, session_zone())),
            (fn.UPPER(zone).is_in(["Z", " UTC"]), utc),
            (fn.STARTS_WITH(zone, " "), in_zone(name, lambda zone: instant(clock, zone))),
            otherwise=shifted(utc, "TIMESTAMP", -offset_microseconds(zone)),
        )

    suffix = fn.REGEXP_EXTRACT(text, rf":[\d.]*(Z|[+-][\d:]+| [\w/+:-]+){SPACE}*$")
    moment = named(_wall_clock(text), lambda clock: named(suffix, lambda zone: placed(clock, zone)))
    return _reading(text, target, safe, (_TIMESTAMP, moment))


@casts(VARCHAR, TIME)
def _text_to_time(text: Value, target: Type, safe: bool) -> Sql:
    def of_day(micros: Sql) -> Sql:
        time = shifted(MIDNIGHT, "TIME", micros)
        return case((micros < DAY, time), (micros.eq(DAY), beyond_bigquery(text)))

    return _reading(text, target, safe, (_TIME, named(_clock(text), of_day)), (_TIMESTAMP, fn.TIME(_wall_clock(text))))


_UNITS = {
    "years?|yrs?|y": Parts(months=12),
    "quarters?": Parts(months=3),
    "months?|mons?": Parts(months=1),
    "weeks?|w": Parts(days=7),
    "days?|d": Parts(days=1),
    "hours?|hrs?|h": Parts(micros=MICROSECONDS["HOUR"]),
    "minutes?|mins?|m": Parts(micros=MICROSECONDS["MINUTE"]),
    "seconds?|secs?|s": Parts(micros=SECOND),
    "milliseconds?|ms": Parts(micros=1000),
    "microseconds?|us": Parts(micros=1),
}
_COUNTS = "".join(rf"(?:-?\d{{1,9}} *(?:{unit})(?: +|$))?" for unit in _UNITS)
_INTERVAL = rf"^ *{_COUNTS}(?:-?\d{{1,7}}:{_SIXTY}(?::{_SIXTY}(?:\.\d+)?)?)?$"


@casts(VARCHAR, INTERVAL)
def _text_to_interval(text: Value, target: Type, safe: bool) -> Sql:
    """Whole counts from the largest unit down, then a clock. Text that DuckDB may read in some other way fails."""

    def read(lower: Sql) -> Sql:
        def count(unit: str) -> Sql:
            return fn.IFNULL(number(fn.REGEXP_EXTRACT(lower, rf"(-?\d+) *(?:{unit})\b")), 0)

        months, days, micros = (
            total(
                *((count(unit), size) for unit, parts in _UNITS.items() if isinstance(size := parts[i], int) and size)
            )
            for i in range(3)
        )
        clock = _clock(lower) * if_(fn.REGEXP_CONTAINS(lower, r"-\d+:"), -1, 1)
        return case(
            (~fn.REGEXP_CONTAINS(lower, r"^[@\s\v-]*\d"), None),
            (fn.REGEXP_CONTAINS(lower, _INTERVAL), assemble(Parts(months, days, micros + clock))),
            (text.not_null(), fn.ERROR(fn.CONCAT("Write intervals like '1 day 2 hours' or '26:00:00', not ", text))),
        )

    value = named(fn.TRANSLATE(text, string.ascii_uppercase, string.ascii_lowercase), read)
    return value if safe else or_unreadable(value, text, target)
