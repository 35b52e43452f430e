"""The bounds of times as text, in formats that sort as time does, and of the start of a text."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import product

from transpiler.functions.time_formats import format_tokens
from transpiler.ir.expressions import Call, Expression
from transpiler.passes.bounds import rules
from transpiler.passes.bounds.calendar import civil, iso_week, month_start, weeks_before
from transpiler.passes.bounds.spans import (
    DAY,
    MICROSECONDS,
    MOST_PARTS,
    TEXT_BYTES,
    Spans,
    anything,
    between,
    of_prefix,
    of_value,
    spans,
    to_text,
    union,
)
from transpiler.passes.bounds.terms import Term, Terms, apply, constant_in, describes, rising
from transpiler.passes.bounds.times import MOMENTS, clock_of, field_of, from_clock, microseconds_of, start_of
from transpiler.types import DATE, INTEGERS, TIMESTAMP, VARCHAR

_FIELDS: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "%Y": (4, lambda day, second: civil(day)[0]),
    "%m": (2, lambda day, second: civil(day)[1]),
    "%d": (2, lambda day, second: civil(day)[2]),
    "%j": (3, lambda day, second: day - month_start(12 * civil(day)[0]) + 1),
    "%W": (2, lambda day, second: weeks_before(day, 0)),
    "%U": (2, lambda day, second: weeks_before(day, 6)),
    "%G": (4, lambda day, second: iso_week(day)[0]),
    "%V": (2, lambda day, second: iso_week(day)[1]),
    "%H": (2, lambda day, second: second // 3600),
    "%M": (2, lambda day, second: second // 60 % 60),
    "%S": (2, lambda day, second: second % 60),
}
"""Each with its number of digits."""
_SORTABLE = ("%Y%m%d%H%M%S", "%Y%j%H%M%S", "%Y%W", "%Y%U", "%G%V")
_NEAR = (MICROSECONDS[0] - 300 * DAY, MICROSECONDS[1] + 300 * DAY)
"""A zone can move a clock into the year 0 or 10000."""
_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}
_LONE_FIELDS = {"%m": "month", "%d": "day"}
_TWO_DIGITS = rising(lambda field: of_prefix(f"{field:02}")[0])
_READ_BACK = {"%Y-%m-%d": "day", "%Y-%m-01": "month"}
_EPOCH = dt.datetime(1970, 1, 1)


def _sortable_start(format_: str) -> tuple[list[str], bool]:
    """The tokens of as much of the format as sorts by time, and whether that is all of it."""
    kept: list[str] = []
    fields = ""
    for token in format_tokens(format_):
        fields += token * token.startswith("%")
        if token == "%" or not any(order.startswith(fields) for order in _SORTABLE):
            return kept, False
        kept.append(token)
    return kept, len(_spelled(kept, 0).encode()) <= TEXT_BYTES


def _spelled(tokens: list[str], clock: int) -> str:
    when = divmod(clock // 10**6, 86_400)
    return "".join(f"{_FIELDS[each][1](*when):0{_FIELDS[each][0]}}" if each in _FIELDS else each for each in tokens)


@lru_cache(maxsize=64)
def _formatting(format_: str) -> rules.Rule | None:
    template, whole = _sortable_start(format_)
    lead, year, _ = "".join(template).partition("%")
    if not year:
        return None
    rule = rules.Monotone(
        lambda x: of_prefix(_spelled(template, x))[0], lambda x: of_prefix(_spelled(template, x))[not whole]
    )
    near = rules.Partial(rule, (MICROSECONDS,), spans(of_prefix(lead + year) for year in ("0", "10000")))
    return rules.Partial(near, (_NEAR,), anything(VARCHAR).nullable(False))


def _formatted(node: Expression) -> tuple[Expression, str] | None:
    """The moment and the format of a call of strftime."""
    if isinstance(node, Call) and node.name == "strftime" and node.args[0].type.id in MOMENTS:
        format_ = constant_in(node.args[1])
        return (node.args[0], format_) if isinstance(format_, str) else None
    return None


@describes("strftime")
def _strftime(call: Call, terms: Terms, *args: Term) -> Term | None:
    if call.args[0].type == VARCHAR:  # this way round the zone is ignored
        rule = _formatting(constant_in(call.args[0]) or "")
        return apply(rule, microseconds_of(call.args[1], terms)) if rule else None
    found = _formatted(call)
    if found and found[1] in _LONE_FIELDS:
        return apply(_TWO_DIGITS, field_of(_LONE_FIELDS[found[1]], clock_of(found[0], terms)))
    rule = found and _formatting(found[1])
    return apply(rule, clock_of(call.args[0], terms)) if rule else None


@lru_cache(maxsize=64)
def _as_digits(format_: str) -> rules.Rule | None:
    """As in `strftime(day, '%Y%m%d')::INT`."""
    template, whole = _sortable_start(format_)
    if not (whole and format_ and _SORTABLE[0].startswith(format_)):
        return None

    def value(clock: int) -> int:
        return int(_spelled(template, clock))

    rule = rules.Monotone(
        lambda x: value(x) if x >= MICROSECONDS[0] else 0, lambda x: value(max(x, MICROSECONDS[0] + 365 * DAY - 1))
    )
    return rules.Partial(rule, (_NEAR,), between(-(2**70), 2**70))


@describes("cast")
def _cast(call: Call, terms: Terms, x: Term) -> Term | None:
    (node,) = call.args
    if node.type.id in MOMENTS and call.type == VARCHAR:
        rule = _formatting(_ISO[10] if node.type == DATE else _ISO[19] + "%f")
        return apply(rule, clock_of(node, terms)) if rule else None
    if call.type.id in INTEGERS and (found := _formatted(node)):
        rule = _as_digits(found[1])
        return apply(rule, clock_of(found[0], terms)) if rule else None
    if call.type.id in MOMENTS and (found := _formatted(node)) and found[1] in _READ_BACK:
        return from_clock(start_of(_READ_BACK[found[1]], clock_of(found[0], terms)), call.type, terms)
    if node.type == VARCHAR and call.type.id in MOMENTS:
        return from_clock(apply(_Parsed(None), x), call.type, terms)
    return None


@describes("strptime")
def _strptime(call: Call, terms: Terms, text: Term, format_: Term) -> Term | None:
    given = constant_in(call.args[1])
    plain = isinstance(given, str) and re.fullmatch(r"(%[YmdHMS]|[-/:. T])+", given) and "%Y" in given
    return apply(_Parsed(given), text) if plain and call.type == TIMESTAMP else None


class _Parsed(rules.Strict, frozen=True):
    """Texts that are known one by one, as those of a list are, and are spelled just as the format would write them."""

    format: str | None

    def image(self, args: rules.Args) -> Spans:
        found = []
        for low, high in args[0].parts:
            text = to_text(low).decode("latin-1") if low == high else ""
            format_ = self.format or _ISO.get(len(text), "%Y")
            try:
                moment = dt.datetime.strptime(text, format_)
            except (ValueError, re.error):
                moment = None
            if moment is None or moment.year < 1000 or moment.strftime(format_) != text or format_ == "%Y":
                return anything(TIMESTAMP)
            found.append((moment - _EPOCH) // dt.timedelta(microseconds=1))
        return spans(zip(found, found, strict=True))


@describes("||")
def _joined(call: Call, terms: Terms, *args: Term) -> Term | None:
    return apply(_Joined(), *args) if len(args) == 2 and all(arg.type == VARCHAR for arg in call.args) else None


class _Joined(rules.Strict, frozen=True):
    """As in `day || ' 09:30'`, of texts that are known one by one."""

    def image(self, args: rules.Args) -> Spans:
        if len(args[0].parts) * len(args[1].parts) > MOST_PARTS or any(a < z for arg in args for a, z in arg.parts):
            return anything(VARCHAR)
        texts = ([to_text(low).decode(errors="replace") for low, _ in arg.parts] for arg in args)
        return union(of_value(VARCHAR, "".join(pair)) for pair in product(*texts))


@describes("~~ ~~* starts_with")
def _starts_with(call: Call, terms: Terms, x: Term, *rest: Term) -> Term | None:
    pattern = constant_in(call.args[1])
    if len(rest) != 1 or call.args[0].type != VARCHAR or not isinstance(pattern, str):
        return None
    start = (
        pattern if call.name == "starts_with" else re.split("[%_]" if call.name == "~~" else r"[^0-9/: -]", pattern)[0]
    )
    return apply(rules.Among(between(*of_prefix(start)), exact=False), x)


@lru_cache(maxsize=TEXT_BYTES)
def _shortening(length: int) -> rules.Rule:
    rest = of_prefix("." * length)
    mask = rest[1] - rest[0]

    def high(text: int) -> int:
        """Beyond ASCII, that many characters are more bytes."""
        start = text & ~mask
        return start if max(start.to_bytes(32, "big")) <= 128 else text | mask

    return rules.Monotone(lambda text: text & ~mask, high)


@describes("left substring array_slice")
def _start(call: Call, terms: Terms, x: Term, *rest: Term) -> Term | None:
    *first, length = map(constant_in, call.args[1:])
    from_start = first in ([], [1], [()]) and (call.name == "left") == (not first)
    usable = call.args[0].type == VARCHAR and from_start and isinstance(length, int) and 0 < length <= TEXT_BYTES
    return apply(_shortening(length), x) if usable else None
