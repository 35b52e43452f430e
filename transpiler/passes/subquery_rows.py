"""A part of a correlated subquery, with its conditions on the outer row held back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    Call,
    Column,
    Expression,
    all_of,
    columns_in,
    conjuncts,
    fingerprint,
    integer,
    name_of,
    predicate,
    substitute,
    tells_equal_values_apart,
)
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import Sides, sides_of
from transpiler.types import BIGINT


class Rows(NamedTuple):
    """What it gives for one outer row: the rows of `relation` that meet the conditions."""

    relation: rel.Relation | None
    """None is a single row, whose values are the outer row's."""
    conditions: list[Expression]

    def owns(self, expressions: Iterable[Expression]) -> bool:
        """Whether the relation can compute these on all of its rows, before any outer row is known."""
        nodes = list(expressions)
        if not self.relation or (self.conditions and any(map(may_raise, nodes))):
            return False
        return set(rel.outputs(self.relation)).issuperset(columns_in(nodes))

    def sides(self) -> Sides:
        return sides_of(self.conditions, self.relation or rel.one_row())

    def equals(self) -> dict[Column, Expression]:
        """Outer columns that an expression of the relation's can stand for."""
        keys = reversed(self.sides().keys)
        return {k.left: k.right for k in keys if isinstance(k.left, Column) and not tells_equal_values_apart(k.left)}

    def where(self, conditions: Iterable[Expression]) -> Rows:
        rows = self
        for condition in conditions:
            local = substitute(condition, rows.equals())
            relation = rows.relation
            if not (relation and rows.owns([local])):
                rows = Rows(rows.relation, [*rows.conditions, condition])
            elif isinstance(relation, rel.Join) and relation.kind == "inner" and relation.asof is None:
                rows = Rows(replace(relation, conditions=[*relation.conditions, local]), rows.conditions)
            else:
                rows = Rows(rel.Filter(relation, [local]), rows.conditions)
        return rows


def one_of(alternatives: list[list[Expression]], choice: Column) -> tuple[Rows, list[Expression]]:
    """A row for each alternative, and for each place the value that the row's alternative has there."""

    def chosen(values: tuple[Expression, ...]) -> Expression:
        if len(set(values)) == 1:
            return values[0]
        branches = (part for n, value in enumerate(values[:-1]) for part in (predicate("=", choice, integer(n)), value))
        return Call("case", (*branches, values[-1]), values[0].type)

    numbers = rel.Values([choice], [[integer(number)] for number in range(len(alternatives))])
    return Rows(numbers, []), list(map(chosen, zip(*alternatives, strict=True)))


def united(branches: list[Rows], values: list[list[Expression]]) -> tuple[Rows, list[Expression]] | None:
    """UNION ALL and the values of its columns, if no branch reads a table or all have the same keys."""
    if not any(branch.relation for branch in branches):
        alternatives = [[all_of(branch.conditions), *own] for branch, own in zip(branches, values, strict=True)]
        rows, (kept, *chosen) = one_of(alternatives, Column("branch", BIGINT))
        return Rows(rows.relation, conjuncts(kept)), chosen
    sides = [branch.sides() for branch in branches]
    if len({tuple((key.operator, fingerprint(key.left)) for key in each.keys) for each in sides}) > 1:
        return None
    common = {n: own[0] for n, own in enumerate(zip(*values, strict=True)) if len(set(own)) == 1}
    parts = []
    for branch, own, each in zip(branches, values, sides, strict=True):
        local = [substitute(value, branch.equals()) for n, value in enumerate(own) if n not in common]
        if not (branch.relation and each.only_keys and not each.left and branch.owns(local)):
            return None
        items = {Column(name_of(item), item.type): item for item in (*(key.right for key in each.keys), *local)}
        parts.append(rel.Branch(rel.Extend(rel.filtered(branch.relation, each.right), items), list(items)))
    union = rel.SetOperation("union", False, parts, list(map(rel.copy_of, parts[0].columns)))
    columns = iter(union.columns)
    links: list[Expression] = [key._replace(right=next(columns)).condition() for key in sides[0].keys]
    return Rows(union, links), [common.get(n) or next(columns) for n in range(len(values[0]))]
