"""The questions that restrictions and conditions ask about a value, each defined once for Python and for SQL."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Any

from gateway.checks.dictionary.model import Range, Scalar, ValueType
from gateway.checks.dictionary.patterns import compile_pattern, for_re2
from gateway.checks.dictionary.values import fold, fold_sql, literal, literals, spellings_of, trim_sql
from gateway.core.text import WHITE_SPACE, sql_text

# The bound comes first, so that `partial` can fix it.
_REVERSED = {">=": operator.le, ">": operator.lt, "<=": operator.ge, "<": operator.gt}
_EXACT_DOUBLES = 2**53
_MAX_DIGITS = 309
_SHORT_LIST = 5
"""Comparing a cell with this many entries as it stands takes less time than changing its case."""


@dataclass(frozen=True)
class Predicate:
    """About a value that is present and of the expected type."""

    python: Callable[[Any], object]
    sql: Callable[[str], str]
    unportable: str | None = None
    """A pattern in it that RE2 cannot run, so that only `python` works."""
    sees_spelling: bool = False
    """Whether the answer can change when a string takes its code list's spelling, which is costly in SQL."""
    entries: int = 0
    """How many constants its SQL lists."""


ALWAYS = Predicate(lambda _: True, lambda _: "TRUE")
NEVER = Predicate(lambda _: False, lambda _: "FALSE")


def all_of(parts: Sequence[Predicate]) -> Predicate:
    if len(parts) <= 1 or NEVER in parts:
        return NEVER if NEVER in parts else parts[0] if parts else ALWAYS
    first, rest = all_of(parts[: len(parts) // 2]).python, all_of(parts[len(parts) // 2 :]).python
    return Predicate(
        lambda value: first(value) and rest(value),
        lambda value: " AND ".join(f"({part.sql(value)})" for part in parts),
        next((part.unportable for part in parts if part.unportable), None),
        any(part.sees_spelling for part in parts),
    )


def listed(entries: Iterable[Scalar], value_type: ValueType) -> Predicate:
    """Exactly one of the entries. Those of another type match nothing."""
    kept = dict.fromkeys(value for entry in entries if (value := _as_type(entry, value_type)) is not None)
    if not kept:
        return NEVER
    return Predicate(
        kept.__contains__,
        lambda value: f"{value} IN ({literals(kept, value_type)})",
        sees_spelling=True,
        entries=len(kept),
    )


def listed_loosely(entries: Sequence[Scalar], value_type: ValueType, padded: bool = False) -> Predicate:
    """As `listed`, but strings compare trimmed and in any case. `padded` says that a value may need the trimming."""
    if value_type != "string":
        return listed(entries, value_type)
    exact = frozenset(entry for entry in entries if isinstance(entry, str))
    folded = sorted(spellings_of(exact))
    if not folded:
        return NEVER
    known = frozenset(folded)

    def sql(text: str) -> str:
        loosely = f"{fold_sql(trim_sql(text) if padded else text, folded)} IN ({literals(folded)})"
        return f"({text} IN ({literals(sorted(exact))}) OR {loosely})" if len(exact) <= _SHORT_LIST else loosely

    return Predicate(lambda text: text in exact or fold(text.strip(WHITE_SPACE)) in known, sql, entries=len(folded))


def matching(patterns: Sequence[str], value_type: ValueType) -> Predicate:
    return all_of([_matching(pattern) for pattern in patterns]) if value_type == "string" else NEVER


def within(bounds: Range, value_type: ValueType) -> Predicate:
    if value_type not in ("integer", "number"):
        return NEVER
    return all_of([_compared(comparison, bound, value_type) for comparison, bound in bounds.bounds])


def counted(count: int | float | Range) -> Predicate:
    """About an array's length."""
    length = within(count if isinstance(count, Range) else Range(min=count, max=count), "number")
    return Predicate(lambda items: length.python(len(items)), lambda items: length.sql(f"len({items})"))


def every(item: Predicate) -> Predicate:
    test = item.python
    return replace(
        item,
        python=lambda items: all(map(test, items)),
        sql=lambda items: f"{_how_many_sql(items, item)} = len({items})",
    )


def some(item: Predicate) -> Predicate:
    if item is NEVER:
        return NEVER
    test = item.python
    return replace(
        item, python=lambda items: any(map(test, items)), sql=lambda items: f"{_how_many_sql(items, item)} > 0"
    )


def same_items(entries: Sequence[Scalar], value_type: ValueType) -> Predicate:
    """An array with the entries and their repeats, in any order."""

    def repeated(entry: Scalar, times: int) -> Predicate:
        item = listed_loosely([entry], value_type)
        return Predicate(
            lambda items: sum(1 for each in items if item.python(each)) == times,
            lambda items: f"{_how_many_sql(items, item)} = {times}",
        )

    values = [_as_type(entry, value_type) for entry in entries]
    if None in values:
        return NEVER
    repeats = Counter(fold(value.strip(WHITE_SPACE)) if value_type == "string" else value for value in values)
    return all_of([counted(len(entries)), *(repeated(entry, times) for entry, times in repeats.items())])


def _as_type(entry: Scalar, value_type: ValueType) -> Any:
    """A dictionary's constant as a value of that type, or None if no such value equals it."""
    if isinstance(entry, str | bool):
        return entry if value_type == ("string" if isinstance(entry, str) else "boolean") else None
    exact = Decimal(str(entry))  # as written: the double nearest to 1e30 is not 10**30
    if value_type == "integer":
        return int(exact) if exact == int(exact) else None
    return float(exact) if value_type == "number" and abs(float(exact)) != float("inf") else None


def _matching(pattern: str) -> Predicate:
    portable = for_re2(pattern)
    return Predicate(
        compile_pattern(pattern).find,
        lambda text: f"regexp_matches({text}, {sql_text(portable or pattern)})",
        pattern if portable is None else None,
        sees_spelling=True,
    )


def _compared(comparison: str, bound: int | float, value_type: ValueType) -> Predicate:
    exact = _as_type(bound, value_type)
    exact = bound if exact is None else exact
    nearest = literal(exact, "number")

    def sql(value: str) -> str:
        if value_type == "number":
            return f"{value} {comparison} {nearest}"
        double = f"TRY_CAST({value} AS DOUBLE)"
        if abs(exact) < _EXACT_DOUBLES:
            return f"{double} {comparison} {nearest}"
        # Integers that round to the same double have the same sign, and their digits settle the rest.
        digits = [f"lpad(ltrim({each}, '-'), {_MAX_DIGITS}, '0')" for each in (value, literal(exact, "integer"))]
        by_digits = f" {comparison} ".join(digits if exact > 0 else reversed(digits))
        return f"CASE WHEN {double} = {nearest} THEN {by_digits} ELSE {double} {comparison} {nearest} END"

    return Predicate(partial(_REVERSED[comparison], exact), sql)


def _how_many_sql(items: str, item: Predicate) -> str:
    return f"len(list_filter({items}, lambda item: {item.sql('item')}))"
