"""The bounds of functions of dates and times, each made of a few steps: to the wall clock, to the day, and back."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import lru_cache

from transpiler.functions.time_parts import PARTS
from transpiler.ir.expressions import Call, Constant, Expression
from transpiler.passes.bounds import rules
from transpiler.passes.bounds.calendar import (
    HOUR,
    UTC,
    Zone,
    civil,
    iso_week,
    month_number,
    month_start,
    months_later,
    zone_named,
)
from transpiler.passes.bounds.numbers import ADD, SUBTRACT, floored, from_double, moved, scaled, to_double, within
from transpiler.passes.bounds.spans import DAY, DAYS
from transpiler.passes.bounds.terms import Term, Terms, apply, constant_in, describes, rising
from transpiler.types import (
    DATE,
    DOUBLE,
    INSTANTS,
    INTEGERS,
    INTERVAL,
    NAIVE_TIMESTAMPS,
    TIME,
    TIMESTAMP,
    VARCHAR,
    Type,
)

MOMENTS = NAIVE_TIMESTAMPS | INSTANTS | {"DATE"}
_SECOND = 10**6
_LENGTHS = {
    "microsecond": 1,
    "millisecond": 1000,
    "second": _SECOND,
    "minute": 60 * _SECOND,
    "hour": HOUR,
    "day": DAY,
    "week": 7 * DAY,
}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
_MONDAY = 10_959 * DAY
"""2000-01-03, where weeks and buckets start."""
_MONTH_NUMBER, _MONTH_START = rising(month_number), rising(month_start)


@lru_cache(maxsize=64)
def _conversions(zone: Zone) -> tuple[rules.Monotone, rules.Monotone]:
    return (
        rules.Monotone(lambda x: x + zone.offsets(x)[0], lambda x: x + zone.offsets(x - 2 * DAY)[1]),
        rules.Monotone(lambda x: x - zone.offsets(x)[1], lambda x: x - zone.offsets(x - 2 * DAY)[0]),
    )


def _to_clock(instant: Term, zone: Zone) -> Term:
    return instant if zone == UTC else apply(_conversions(zone)[0], instant)


def _to_instant(clock: Term, zone: Zone) -> Term:
    return clock if zone == UTC else apply(_conversions(zone)[1], clock)


def _zone_of(type_: Type, terms: Terms) -> Zone:
    return zone_named(terms.time_zone) if type_.id in INSTANTS else UTC


def microseconds_of(node: Expression, terms: Terms) -> Term:
    return scaled(terms.of(node), DAY if node.type == DATE else 1)


def clock_of(node: Expression, terms: Terms) -> Term:
    return _to_clock(microseconds_of(node, terms), _zone_of(node.type, terms))


def _day_of(node: Expression, terms: Terms) -> Term:
    return terms.of(node) if node.type == DATE else floored(clock_of(node, terms), DAY)


def from_clock(clock: Term, type_: Type, terms: Terms) -> Term:
    if type_.id in ("TIMESTAMP_S", "TIMESTAMP_MS"):
        return moved(clock, -_SECOND, _SECOND)
    return floored(clock, DAY) if type_ == DATE else _to_instant(clock, _zone_of(type_, terms))


def _are_moments(*nodes: Expression) -> bool:
    return all(node.type.id in MOMENTS for node in nodes)


def _part(node: Expression) -> str | None:
    return PARTS.get(str(constant_in(node)).lower())


@describes("cast")
def _cast(call: Call, terms: Terms, x: Term) -> Term | None:
    if not _are_moments(call, *call.args):
        return None
    if {call.type.id, call.args[0].type.id} <= INSTANTS:
        return x
    return from_clock(clock_of(call.args[0], terms), call.type, terms)


@describes("timezone")
def _at_time_zone(call: Call, terms: Terms, *args: Term) -> Term | None:
    if len(args) != 2 or not _are_moments(call, call.args[1]):
        return None
    name, convert = constant_in(call.args[0]), _to_clock if call.args[1].type.id in INSTANTS else _to_instant
    converted = convert(microseconds_of(call.args[1], terms), zone_named(name))
    return converted if name else apply(rules.OrNull(), converted)


def _day_of_year(day: int) -> tuple[int, int]:
    year = civil(day)[0]
    return year, day - month_start(12 * year) + 1


def _year_and_week(day: int) -> int:
    year, week = iso_week(day)
    return 100 * year + week


def _by_year(read: Callable[[int], int]) -> rules.Monotone:
    """A zone can move the first instant into the year before 1, which DuckDB may call the year 0, or 1 (BC)."""
    end_of_year_one = read(DAYS[0] + 363)
    return rules.Monotone(
        lambda day: read(day) if day >= DAYS[0] else read(day) - 2 * end_of_year_one,
        lambda day: read(day) if day > DAYS[0] + 363 else end_of_year_one,
    )


_FIELDS: dict[str, rules.Rule] = {
    "year": _by_year(lambda day: civil(day)[0]),
    "isoyear": _by_year(lambda day: iso_week(day)[0]),
    "yearweek": _by_year(_year_and_week),
    "last_day": rising(lambda day: month_start(month_number(day) + 1) - 1),
    "quarter": rules.Cyclic(lambda day: (civil(day)[0], (civil(day)[1] + 2) // 3), 4),
    "month": rules.Cyclic(lambda day: civil(day)[:2], 12),
    "week": rules.Cyclic(iso_week, 53),
    "dayofyear": rules.Cyclic(_day_of_year, 366),
    "day": rules.Cyclic(lambda day: (month_number(day), civil(day)[2]), 31),
}


for _name, _ends in {"isodow": (1, 7), "dayofweek": (0, 6), "hour": (0, 23), "minute": (0, 59)}.items():
    _FIELDS[_name] = within(*_ends)


def field_of(name: str, clock: Term) -> Term:
    return apply(_FIELDS[name], floored(clock, DAY))


@describes([*_FIELDS])
def _field(call: Call, terms: Terms, x: Term) -> Term | None:
    return apply(_FIELDS[call.name], _day_of(call.args[0], terms)) if _are_moments(*call.args) else None


def _bucket(clock: Term, size: int, origin: int = _MONDAY) -> Term:
    past = origin % size
    return moved(scaled(floored(moved(clock, -past), size), size), past)


def _month_bucket(clock: Term, months: int, origin: int) -> Term:
    return scaled(apply(_MONTH_START, _bucket(apply(_MONTH_NUMBER, floored(clock, DAY)), months, origin)), DAY)


def start_of(part: str, clock: Term) -> Term:
    return _month_bucket(clock, _MONTHS[part], 0) if part in _MONTHS else _bucket(clock, _LENGTHS[part])


@describes("date_trunc")
def _truncated(call: Call, terms: Terms, name: Term, x: Term) -> Term | None:
    part, node = _part(call.args[0]), call.args[1]
    if not _are_moments(call, node) or part is None or part not in _MONTHS | _LENGTHS:
        return None
    if part in _LENGTHS and _LENGTHS[part] < HOUR and _zone_of(node.type, terms) != UTC:
        return moved(x, -_LENGTHS[part], 0)
    return from_clock(start_of(part, clock_of(node, terms)), call.type, terms)


_ANY_BUCKET = rules.Monotone(operator.sub, lambda x, width: x, (1, -1))


@describes("time_bucket")
def _bucket_of_any_width(call: Call, terms: Terms, width: Term, x: Term, *rest: Term) -> Term | None:
    usable = constant_in(call.args[0]) is None and not rest and _are_moments(call) and call.type != DATE
    return apply(_ANY_BUCKET, x, width) if usable else None


@describes("time_bucket")
def _time_bucket(call: Call, terms: Terms, *args: Term) -> Term | None:
    """Buckets follow UTC unless a zone is given."""
    width, node, *rest = call.args
    third = rest[0] if rest else Constant(TIMESTAMP, _MONDAY)
    extra, given = third.type, constant_in(third)
    if not _are_moments(call, node) or constant_in(width) is None or given is None:
        return None
    months, days, micros = constant_in(width)
    size, x = days * DAY + micros, microseconds_of(node, terms)
    if min(months, days, micros) < 0 or bool(months) == bool(size) or (extra == INTERVAL and given[0]):
        return None
    zone = zone_named(given) if extra == VARCHAR else UTC
    if zone != UTC and micros:
        return moved(x, -size, 0)
    offset = given[1] * DAY + given[2] if extra == INTERVAL else 0
    origin = given * (DAY if extra == DATE else 1) if extra.id in MOMENTS else _MONDAY
    clock = moved(_to_clock(x, zone), -offset)
    start = _month_bucket(clock, months, month_number(origin // DAY)) if months else _bucket(clock, size, origin)
    return floored(_to_instant(moved(start, offset), zone), DAY if call.type == DATE else 1)


@describes("epoch epoch_ms epoch_us epoch_ns")
def _epoch(call: Call, terms: Terms, x: Term) -> Term | None:
    if not (_are_moments(*call.args) or call.args[0].type == INTERVAL):
        return None
    micros = microseconds_of(call.args[0], terms)
    if call.name == "epoch":
        return to_double(micros, _SECOND)
    return scaled(micros, *{"epoch_ms": (1, 1000), "epoch_us": (1, 1), "epoch_ns": (1000, 1)}[call.name])


_COUNTS = {"make_timestamp": 1, "make_timestamptz": 1, "make_date": 1, "make_timestamp_ms": 1000, "epoch_ms": 1000}
_DATE_OF_FIELDS = rising(lambda year, month, day: month_start(12 * year + month - 1) + day - 1, 1, 1, 1)


@describes([*_COUNTS, "make_timestamp_ns"])
def _made(call: Call, terms: Terms, *args: Term) -> Term | None:
    if not all(arg.type.id in INTEGERS for arg in call.args):
        return None
    if len(args) == 1:
        return scaled(args[0], _COUNTS[call.name]) if call.name in _COUNTS else scaled(args[0], 1, 1000)
    return apply(_DATE_OF_FIELDS, *args) if call.name == "make_date" else None


describes("to_timestamp")(lambda call, terms, seconds: from_double(seconds, _SECOND, call.type))


@lru_cache(maxsize=16)
def _of_months(months: int) -> rules.Monotone:
    return rules.Monotone(
        lambda count: min(28 * count, 31 * count) * months * DAY,
        lambda count: max(28 * count, 31 * count) * months * DAY,
    )


@describes([f"to_{part}s" for part in (*_LENGTHS, *_MONTHS)])
def _interval(call: Call, terms: Terms, count: Term) -> Term:
    part = call.name[3:-1]
    if part in _MONTHS:
        return apply(_of_months(_MONTHS[part]), count, vague=True)
    length = (
        from_double(count, _LENGTHS[part], INTERVAL) if call.args[0].type == DOUBLE else scaled(count, _LENGTHS[part])
    )
    return _as_interval(length)


_ITSELF = rising(int)


def _as_interval(length: Term) -> Term:
    return apply(_ITSELF, length, vague=True)


@describes("*")
def _interval_times(call: Call, terms: Terms, *args: Term) -> Term | None:
    if call.type != INTERVAL or len(args) != 2:
        return None
    interval, factor = call.args if call.args[0].type == INTERVAL else call.args[::-1]
    if factor.type.id in INTEGERS and (times := constant_in(factor)):
        return scaled(terms.of(interval), times, vague=True)
    months, days, micros = constant_in(interval) or (0, 0, 0)
    if factor.type.id not in INTEGERS or (months and (days or micros)) or (months or days * DAY + micros) <= 0:
        return None
    count = terms.of(factor)
    return _as_interval(apply(_of_months(months), count) if months else scaled(count, days * DAY + micros))


@lru_cache(maxsize=64)
def _months_later(months: int) -> rules.Monotone:
    return rules.Monotone(
        lambda x: months_later(x, months, latest=False), lambda x: months_later(x, months, latest=True)
    )


@lru_cache(maxsize=64)
def _stepping(zone: Zone, sign: int) -> rules.Monotone:
    """An instant moved by days, which need not have 24 hours. Also the interval between two instants, in reverse."""

    def edge(side: int) -> Callable[[int, int], int]:
        return lambda x, by: x + sign * by + side * zone.swing(x - 4 * DAY, x + sign * by - 4 * DAY)

    return rules.Monotone(edge(-1), edge(1), (1, sign))


@describes("+ -")
def _moved(call: Call, terms: Terms, *args: Term) -> Term | None:
    if len(args) != 2 or not _are_moments(call):
        return None
    node, by = call.args if _are_moments(call.args[0]) else call.args[::-1]
    sign, rule = (1, ADD) if call.name == "+" else (-1, SUBTRACT)
    if call.type == DATE:
        return apply(rule, terms.of(node), terms.of(by)) if by.type.id in INTEGERS else None
    x, zone = microseconds_of(node, terms), _zone_of(node.type, terms)
    if by.type not in (INTERVAL, TIME) or _zone_of(call.type, terms) != zone:
        return None
    if by.type == TIME or constant_in(by) is None:
        return apply(rule if zone == UTC else _stepping(zone, sign), x, terms.of(by))
    months, days, micros = (sign * part for part in constant_in(by))
    if months and micros and node.type.id in INSTANTS:  # which comes first depends on their signs
        return apply(_stepping(zone, sign), x, terms.of(by))
    if months:
        return _to_instant(moved(apply(_months_later(months), _to_clock(x, zone)), days * DAY + micros), zone)
    return apply(_stepping(zone, sign), x, terms.of(by)) if days else moved(x, micros)


@lru_cache(maxsize=64)
def _distance(zone: Zone) -> rules.Monotone:
    def edge(side: int) -> Callable[[int, int], int]:
        return lambda end, start: end - start + side * zone.swing(end - 4 * DAY, start - 4 * DAY)

    return rules.Monotone(edge(-1), edge(1), (1, -1))


@describes("-")
def _difference(call: Call, terms: Terms, *args: Term) -> Term | None:
    """It has no months, so unlike other intervals it has one length, which a condition can narrow."""
    if len(args) != 2 or not _are_moments(*call.args) or call.args[0].type != call.args[1].type:
        return None
    return apply(_distance(_zone_of(call.args[0].type, terms)), *args)


@describes("date_diff date_sub")
def _units_between(call: Call, terms: Terms, *args: Term) -> Term | None:
    part, ends = _part(call.args[0]), call.args[:0:-1]
    if not _are_moments(*ends):
        return None
    zone = _zone_of(ends[0].type, terms)
    slack = int(call.name == "date_sub" or zone != UTC or part == "decade")
    if part in _MONTHS:
        counts = [floored(apply(_MONTH_NUMBER, _day_of(end, terms)), _MONTHS[part]) for end in ends]
    elif part in ("day", "week"):
        days = moved(apply(SUBTRACT, *(_day_of(end, terms) for end in ends)), -slack, slack)
        return scaled(days, 1, 7 if part == "week" else 1)
    elif part in _LENGTHS:
        slack = 3 if part == "hour" and zone != UTC else 1
        counts = [floored(microseconds_of(end, terms), _LENGTHS[part]) for end in ends]
    else:
        return None
    return moved(apply(SUBTRACT, *counts), -slack, slack)
