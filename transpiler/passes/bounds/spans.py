"""Sets of values, as unions of intervals. Every ordered type is numbered by integers that sort as its values do."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from transpiler.types import EXACT, TEMPORAL, Type

Part = tuple[int, int]
"""Both ends are included."""
MOST_PARTS = 100
DAY = 86_400_000_000
DAYS: Part = (-719_162, 2_932_896)
"""BigQuery's calendar, the years 1 to 9999."""
MICROSECONDS: Part = (DAYS[0] * DAY, (DAYS[1] + 1) * DAY - 1)
TEXT_BYTES = 28
"""Longer text is not told apart by its number."""
_TEXT_WIDTH = 32
_RAISED = bytes(range(1, 256)) + b"\xff"
"""Adds one to each byte of UTF-8, which leaves zero for the end of the text."""


class Spans(Struct, frozen=True, cache_hash=True):
    parts: tuple[Part, ...] = ()
    """In order, and apart."""
    null: bool = False

    def __bool__(self) -> bool:
        return self.null or bool(self.parts)

    def __and__(self, other: Spans) -> Spans:
        if self is other:
            return self
        ours, theirs, common = self.parts, other.parts, []
        i = j = 0
        while i < len(ours) and j < len(theirs):
            (a, b), (c, d) = ours[i], theirs[j]
            if a <= d and c <= b:
                common.append((max(a, c), min(b, d)))
            i, j = i + (b <= d), j + (d <= b)
        return Spans(tuple(common), self.null and other.null)

    def __or__(self, other: Spans) -> Spans:
        return union([self, other])

    def __le__(self, other: Spans) -> bool:
        return self & other == self

    @property
    def low(self) -> int:
        return self.parts[0][0]

    @property
    def high(self) -> int:
        return self.parts[-1][1]

    @property
    def is_point(self) -> bool:
        """Whether it has one value, besides any NULL."""
        return bool(self.parts) and self.low == self.high

    def nullable(self, null: bool = True) -> Spans:
        return self if null == self.null else Spans(self.parts, null)


def spans(parts: Iterable[Part], null: bool = False, most: int = MOST_PARTS) -> Spans:
    """If there are too many parts, the narrowest gaps are filled."""
    merged: list[Part] = []
    for low, high in sorted(parts):
        if low > high:
            continue
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    if len(merged) > most:
        widest = sorted(range(1, len(merged)), key=lambda at: merged[at - 1][1] - merged[at][0])[: most - 1]
        starts = [0, *sorted(widest)]
        merged = [(merged[start][0], merged[stop - 1][1]) for start, stop in zip(starts, [*starts[1:], 0], strict=True)]
    return Spans(tuple(merged), null)


def between(low: int, high: int) -> Spans:
    return Spans(((low, high),) if low <= high else ())


def union(sets: Iterable[Spans], most: int = MOST_PARTS) -> Spans:
    sets = list(sets)
    return spans((part for each in sets for part in each.parts), any(each.null for each in sets), most)


NULL = Spans(null=True)
FALSE, TRUE = between(0, 0), between(1, 1)


def truths(*, true: bool, false: bool) -> Spans:
    return between(int(not false), int(true))


def of_float(value: float) -> int:
    """As in DuckDB, the two zeros are one value and NaN is above all others."""
    bits: int = struct.unpack("q", struct.pack("d", abs(value) if value == value else math.nan))[0]
    return -bits if value < 0 else bits


def to_float(number: int) -> float:
    return math.copysign(struct.unpack("d", struct.pack("q", abs(number)))[0], number)


def of_prefix(text: str) -> Part:
    """From the text itself to the last that starts with it."""
    start = text.encode(errors="surrogatepass")[:TEXT_BYTES].translate(_RAISED)
    return int.from_bytes(start.ljust(_TEXT_WIDTH, b"\0"), "big"), int.from_bytes(
        start.ljust(_TEXT_WIDTH, b"\xff"), "big"
    )


def to_text(number: int) -> bytes:
    return bytes(byte - 1 for byte in number.to_bytes(_TEXT_WIDTH, "big").partition(b"\0")[0])


# Wider than the types are, so that no row is ruled out because a sum would overflow on it.
_WHOLE = {
    **{name: Spans(((-(2**130), 2**130),), True) for name in EXACT | {"INTERVAL"}},
    **{name: Spans(((-(2**70), 2**70),), True) for name in TEMPORAL},
    "DATE": Spans(((-(2**33), 2**33),), True),
    "TIME": Spans(((0, DAY),), True),
    "BOOLEAN": Spans(((0, 1),), True),
    "DOUBLE": Spans(((of_float(-math.inf), of_float(math.nan)),), True),
    "VARCHAR": Spans((of_prefix(""),), True),
}


def is_ordered(type_: Type) -> bool:
    return type_.id in _WHOLE


def anything(type_: Type) -> Spans:
    """A list stands for its elements. Of a type that is not numbered, only whether a value is NULL is known."""
    return anything(type_.element) if type_.id == "LIST" else _WHOLE.get(type_.id, _WHOLE["BOOLEAN"])


def of_value(type_: Type, value: Any) -> Spans:
    """`value` is in the form that a `Constant` holds."""
    if type_.id == "LIST":
        return union(of_value(type_.element, item) for item in value).nullable() if value else anything(type_)
    if value is None:
        return NULL
    if type_.id == "INTERVAL":  # how far it can move a clock
        months, days, micros = value
        low, high = sorted((months * length + days) * DAY + micros for length in (28, 31))
        return between(low, high)
    if not is_ordered(type_) or (type_.id == "VARCHAR" and len(value.encode(errors="surrogatepass")) > TEXT_BYTES):
        return anything(type_).nullable(False)
    number = of_float(value) if type_.id == "DOUBLE" else of_prefix(value)[0] if type_.id == "VARCHAR" else int(value)
    return between(number, number)
