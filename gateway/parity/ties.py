"""Where DuckDB's own answer changes with the order of its input, holds the other answer to all that does not."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from gateway.parity.rows import Row, exact_part, pair, same_rows

_FEW_VALUES = 2
_MAY_MEET_TIES = re.compile(
    r"\b(over|limit|offset|fetch|asof|distinct\s+on)\b"
    r"|\b(first|last|any_value|arbitrary|arg_?m\w+|m(in|ax)_by|mode|list|listagg|\w+_agg|\w*group_\w+)\s*\(",
    re.IGNORECASE,
)


def may_meet_ties(texts: Iterable[str]) -> bool:
    """From a query's words, and not from the transpiler under test. It errs towards yes."""
    return any(map(_MAY_MEET_TIES.search, texts))


def projected(rows: Sequence[Row], columns: Sequence[int]) -> list[Row]:
    return [tuple(row[at] for at in columns) for row in rows]


def settled_columns(answers: Sequence[list[Row]], width: int) -> list[int]:
    """Columns that, taken together, are the same in every answer. They tell which row is which."""
    first, *others = answers
    settled: list[int] = []
    for at in range(width):
        wanted = projected(first, [*settled, at])
        if all(other is first or same_rows(wanted, projected(other, [*settled, at])) for other in others):
            settled.append(at)
    return settled


def missing_though_constant(
    answers: Sequence[list[Row]], got: list[Row], columns: Sequence[int], trusted: int
) -> list[int]:
    """The rows of the first answer that every answer has, in these columns, and that `got` lacks.

    If an answer past the first `trusted` still lacks one, a tie of many rows has yet to go every way: none is sure.
    """
    first = projected(answers[0], columns)
    constant = list(range(len(first)))
    for count, other in enumerate(answers):
        if other is not answers[0]:
            partners = pair(projected(other, columns), [first[at] for at in constant])
            if None in partners and count >= trusted:
                return []
            constant = [at for at, partner in zip(constant, partners, strict=True) if partner is not None]
    partners = pair(projected(got, columns), [first[at] for at in constant])
    return [at for at, partner in zip(constant, partners, strict=True) if partner is None]


def never_given(
    answers: Sequence[list[Row]], got: list[Row], key: Sequence[int], column: int, trusted: int
) -> list[int]:
    """The rows of `got` where DuckDB gives one of two values, and `got` has one that DuckDB gives in no row."""
    given: dict[Row, set[Row]] = {}
    for count, rows in enumerate(answers):
        for name, row in zip(map(exact_part, projected(rows, key)), rows, strict=True):
            values = given.setdefault(name, set())
            if count >= trusted and len(values) <= _FEW_VALUES and (row[column],) not in values:
                return []
            values.add((row[column],))
    names, anywhere = list(map(exact_part, projected(got, key))), set().union(*given.values())
    counts = Counter(names)
    return [
        at
        for at, name in enumerate(names)
        if counts[name] == 1
        and 0 < len(given.get(name, ())) <= _FEW_VALUES
        and (got[at][column],) not in anywhere
        and pair(list(given[name]), [(got[at][column],)]) == [None]
    ]
