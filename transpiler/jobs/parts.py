"""Questions about a part of a plan, and how to put another in its place."""

from __future__ import annotations

import math
from collections.abc import Iterable

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Constant, Expression, predicate
from transpiler.ir.rebuild import rebuild
from transpiler.types import INT64S, Type

DAY = 86_400_000_000
MOST_ROWS = 1000
"""A look-up writes up to this many rows into the next job."""
_FEW_DAYS = 14


def day_of(type_: Type) -> int:
    """A day, as a `Constant` of the type counts. An integer has no unit, and counts as days."""
    return 1 if type_.id == "DATE" or type_.id in INT64S else DAY


def is_wide(node: rel.Relation) -> bool:
    """Whether it reads enough partitions for a look-up to save some."""
    if not (isinstance(node, rel.Read) and node.partition):
        return False
    column = next((each for each in node.columns if each.name == node.partition), None)
    return node.ranges is None or column is None or not are_few_days(node.ranges, column.type)


def are_few_days(ranges: Iterable[tuple[int | None, int | None]], type_: Type) -> bool:
    lengths = [math.inf if low is None or high is None else high - low for low, high in ranges]
    return sum(lengths) <= _FEW_DAYS * day_of(type_)


def nodes_of(relation: rel.Relation) -> list[rel.Relation]:
    """Those of the shared relations that it reads too."""
    return rel.Root(relation, [], []).nodes


def is_recursive(relation: rel.Relation) -> bool:
    return any(shared.step for shared in rel.shared_relations(relation))


def with_sides(root: rel.Root, join: rel.Join, left: rel.Relation, right: rel.Relation) -> rel.Root:
    return rebuild(root, rel.Join, lambda node: replace(node, left=left, right=right) if node is join else node)


def compared(name: str, expression: Expression, value: int) -> Expression:
    return predicate(name, expression, Constant(expression.type, value))


def literal_rows(columns: list[Column], rows: list[tuple[object, ...]]) -> rel.Values | None:
    """None if they are too many, or too long, to write into a statement."""
    if len(rows) > MOST_ROWS or len(repr(rows)) > 100_000:
        return None
    return rel.Values(columns, [list(map(Constant, (column.type for column in columns), row)) for row in rows])
