"""A join makes copies of a left row, one for each match. Numbered beforehand, they can be brought together again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    TRUE,
    Column,
    Expression,
    Measure,
    WindowCall,
    all_of,
    holds,
    integer,
    predicate,
    tells_equal_values_apart,
)
from transpiler.ir.keys import is_unique
from transpiler.types import BIGINT, BOOLEAN

ROW_NUMBER = Measure("row_number", (), BIGINT)


class Copies(NamedTuple):
    keys: tuple[Column, ...]
    number: Column
    """Among the left rows that agree on the keys: numbering them all would take a single worker."""
    left_columns: list[Column]

    @property
    def identity(self) -> tuple[Column, ...]:
        return *self.keys, self.number

    def grouped(
        self, relation: rel.Relation, groups: dict[Column, Expression], measures: dict[Column, Measure]
    ) -> rel.Relation:
        """An aggregate within the copies of each left row, which keeps that row's columns."""
        restored = {column: rel.copy_of(column) for column in (*self.left_columns, self.number)}
        exact = [column for column in self.identity if not tells_equal_values_apart(column)]
        identity = {restored[c] if c in exact else rel.copy_of(c): c for c in self.identity}
        kept = {copy: Measure("any_value", (c,), c.type) for c, copy in restored.items() if c not in exact}
        return rel.Extend(rel.Aggregate(relation, {**identity, **groups}, kept | measures), dict(restored))


def numbered(left: rel.Relation, keys: Iterable[Column]) -> tuple[rel.Relation, Copies]:
    copies = Copies(tuple(dict.fromkeys(keys)), Column("copy", BIGINT), list(dict.fromkeys(rel.outputs(left))))
    if is_unique(left, set(copies.keys)):
        return rel.Extend(left, {copies.number: integer(1)}), copies
    return rel.Window(left, {copies.number: WindowCall(ROW_NUMBER, copies.keys)}), copies


def flagged(right: rel.Relation) -> tuple[rel.Relation, Expression]:
    """With a test that tells its rows from those that an outer join pads."""
    flag = Column("found", BOOLEAN)
    return rel.Extend(right, {flag: TRUE}), predicate("is_not_null", flag)


def paired(
    left: rel.Relation, right: rel.Relation | None, conditions: Sequence[Expression]
) -> tuple[rel.Relation, Expression]:
    """Each left row beside its matches, or alone, and whether it is a match. With no right side it is its own."""
    if right:
        right, found = flagged(right)
        return rel.Join("left", left, right, list(conditions)), found
    if not conditions:
        return left, TRUE
    flag = Column("found", BOOLEAN)
    return rel.Extend(left, {flag: holds(all_of(conditions))}), flag
