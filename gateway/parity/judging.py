"""Holds the GoogleSQL's answer to everything that DuckDB's answers, on several row orders, agree on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import pyarrow as pa

from gateway.core.text import count_of, shorten
from gateway.parity.rows import Row, boundaries, pair, rows_of, same_rows
from gateway.parity.verdicts import Outcome
from gateway.render.display import cell_text

_SHOWN_ROWS = 3
_TIES = (
    "DuckDB's own answer changes with the order of its input rows. "
    "Declare tiebreak columns, or sort by more keys, to make it one answer."
)


@dataclass(frozen=True)
class Answer:
    table: pa.Table

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self.table)

    def column(self, index: int) -> list[Row]:
        return [(row[index],) for row in self.rows]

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


def judge(answers: Sequence[Answer], got: Answer, *, ordered: bool) -> tuple[Outcome, str]:
    first, *others = answers
    pairings = [pair(first.rows, other.rows) for other in others]
    if any(None in pairing or len(pairing) != len(first.rows) for pairing in pairings):
        return _judge_among_ties(answers, got)
    pairing = pair(first.rows, got.rows)
    if None in pairing or len(pairing) != len(first.rows):
        return Outcome.DIFFERENT, _row_difference(first, got)
    if ordered:
        # Rows that DuckDB itself swaps are tied, and may come in any order.
        fixed = set(range(len(pairing))).intersection(*map(boundaries, pairings))
        if broken := fixed - boundaries(pairing):
            at = min(broken)
            lines = ["The same rows, in another order.", *first.show("DuckDB", [at]), *got.show("GoogleSQL", [at])]
            return Outcome.DIFFERENT, "\n".join(lines)
    return Outcome.SAME, ""


def _judge_among_ties(answers: Sequence[Answer], got: Answer) -> tuple[Outcome, str]:
    first = answers[0]
    if all(len(answer.rows) == len(first.rows) for answer in answers):
        for index, name in enumerate(first.table.column_names):
            values = first.column(index)
            is_settled = all(same_rows(values, answer.column(index)) for answer in answers[1:])
            if len(got.rows) != len(values) or (is_settled and not same_rows(values, got.column(index))):
                heading = f"Ties change DuckDB's answer, but do not explain column {name}."
                return Outcome.DIFFERENT, f"{heading}\n{_row_difference(first, got)}"
    return Outcome.TIES, _TIES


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
