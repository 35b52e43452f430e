"""Holds the GoogleSQL's answer to everything that DuckDB's answers, on several row orders, agree on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import pyarrow as pa

from gateway.core.text import count_of, shorten
from gateway.parity import ties
from gateway.parity.rows import Row, boundaries, pair, rows_of, same_rows
from gateway.parity.verdicts import Outcome
from gateway.render.display import cell_text

_SHOWN_ROWS = 3
TIES = (
    "DuckDB's own answer changes with the order of its input rows. "
    "Declare tiebreak columns, or sort by more keys, to make it one answer."
)


@dataclass(frozen=True)
class Answer:
    table: pa.Table

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self.table)

    def show(self, label: str, places: Iterable[int]) -> list[str]:
        return [
            f"{label} row {at + 1}: ({', '.join(shorten(_literal(column[at]), 80) for column in self.table.columns)})"
            for at in list(places)[:_SHOWN_ROWS]
        ]


def schema_difference(wanted: pa.Schema, got: pa.Schema) -> str:
    for number, fields in enumerate(zip_longest(wanted, got), 1):
        left, right = (field and (field.name, field.type) for field in fields)
        if left != right:
            left, right = (f"{field.name} {field.type}" if field else "missing" for field in fields)
            return f"Column {number} is {left} in DuckDB and {right} from the GoogleSQL."
    return ""


def judge(answers: Sequence[Answer], got: Answer, *, ordered: bool, is_last: bool = False) -> tuple[Outcome, str]:
    """Until `is_last`, a difference may be a tie that more answers would show."""
    first, *others = answers
    if not all(other is first or same_rows(first.rows, other.rows) for other in others):
        difference = _difference_among_ties(answers, got, ordered, is_last)
        return (Outcome.DIFFERENT, difference) if difference else (Outcome.TIES, TIES)
    if not same_rows(first.rows, got.rows):
        return Outcome.DIFFERENT, _row_difference(first, got)
    difference = _order_difference(answers, got, range(got.table.num_columns)) if ordered else ""
    return (Outcome.DIFFERENT, difference) if difference else (Outcome.SAME, "")


def _difference_among_ties(answers: Sequence[Answer], got: Answer, ordered: bool, is_last: bool) -> str:
    first, names, rows = answers[0], got.table.column_names, [answer.rows for answer in answers]
    heading = "Ties change DuckDB's answer, but do not explain"
    if len(got.rows) != len(first.rows) and len(set(map(len, rows))) == 1:
        return f"{heading} the number of rows.\n{_row_difference(first, got)}"
    trusted = len(rows) // 2 if is_last else len(rows)
    key = ties.settled_columns(rows, len(names))
    parts = [(f"column {names[at]}", key[: place + 1]) for place, at in enumerate(key)]
    parts += [(f"column {name}", [*key, at]) for at, name in enumerate(names) if at not in key]
    for part, columns in [*parts, ("a row", list(range(len(names))))]:
        if missing := ties.missing_though_constant(rows, got.rows, columns, trusted):
            return "\n".join(
                [f"{heading} {part}.", *first.show("DuckDB always has", missing), _row_difference(first, got)]
            )
    for at, name in enumerate(names):
        if at not in key and (odd := ties.never_given(rows, got.rows, key, at, trusted)):
            return "\n".join([f"{heading} column {name}.", *got.show("DuckDB never has GoogleSQL", odd)])
    return _order_difference(answers, got, key) if ordered and key else ""


def _order_difference(answers: Sequence[Answer], got: Answer, columns: Sequence[int]) -> str:
    """Rows that DuckDB itself swaps are tied, and may come in any order."""
    distinct = [answers[0], *(each for each in answers if each is not answers[0])]
    first, *others, last = (ties.projected(each.rows, columns) for each in (*distinct, got))
    fixed = set(range(len(first))).intersection(*(boundaries(pair(first, other)) for other in others))
    if broken := fixed - boundaries(pair(first, last)):
        shown = [*answers[0].show("DuckDB", [min(broken)]), *got.show("GoogleSQL", [min(broken)])]
        return "\n".join(["The same rows, in another order.", *shown])
    return ""


def _row_difference(wanted: Answer, got: Answer) -> str:
    pairing = pair(wanted.rows, got.rows)
    missing = sorted(set(range(len(wanted.rows))).difference(pairing))
    extra = [at for at, partner in enumerate(pairing) if partner is None]
    heading = (
        f"DuckDB has {count_of(len(wanted.rows), 'row')}, {len(missing):,} without a match; "
        f"the GoogleSQL has {len(got.rows):,}, {len(extra):,} without a match."
    )
    return "\n".join([heading, *wanted.show("DuckDB", missing), *got.show("GoogleSQL", extra)])


def _literal(cell: pa.Scalar) -> str:
    return repr(cell.as_py()) if cell.is_valid and pa.types.is_string(cell.type) else cell_text(cell)
