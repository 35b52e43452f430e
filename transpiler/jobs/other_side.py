"""BigQuery prunes on constants alone. Where one side of a join would bound a scan, a first job looks that side up."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Measure, all_of, columns_in, predicate
from transpiler.ir.usage import Usage
from transpiler.jobs import parts
from transpiler.jobs.statements import Statements
from transpiler.passes.bounds import known_range, scans_bounded_by
from transpiler.query import Steps
from transpiler.types import BIGINT, INT64S, TEMPORAL


class OtherSide(Struct):
    join: rel.Join
    side: rel.Relation
    columns: list[Column]
    """All that the rest of the plan reads of it."""
    bounding: list[Column]
    tables: list[str]

    @property
    def purpose(self) -> str:
        return f"Looks up the values that bound the partitions of {' and '.join(self.tables)}"

    @property
    def evaluates(self) -> dict[rel.Relation, list[Column]]:
        return {self.side: self.columns}

    @property
    def key(self) -> object:
        return frozenset(self.bounding)

    def run(self, root: rel.Root, statements: Statements) -> Steps[rel.Root]:
        known = yield from self._known(statements)
        left, right = (known if each is self.side else each for each in (self.join.left, self.join.right))
        return parts.with_sides(root, self.join, left, right)

    def _known(self, statements: Statements) -> Steps[rel.Relation]:
        """The side as literal rows, or else under a filter that states its range."""
        side, is_small = self.side, _is_small(self.side)
        is_steady = statements.is_steady(side, self.columns)
        if not is_small and (not is_steady or _is_summary(side)):
            side, is_steady = (yield from statements.store(self.purpose, side, self.columns)), True
        if is_small or not any(isinstance(node, rel.Read) and node.partition for node in parts.nodes_of(side)):
            first = side if is_small else rel.Fetch(side, (), parts.MOST_ROWS + 1)
            if rows := parts.literal_rows(
                self.columns, (yield from statements.fetch(self.purpose, first, self.columns))
            ):
                return rows
        if not is_steady:
            side = yield from statements.store(self.purpose, side, self.columns)
        for column in self.bounding:
            if column.type.id in TEMPORAL | INT64S:
                side = yield from self._within_range(statements, side, column)
        return side

    def _within_range(self, statements: Statements, side: rel.Relation, column: Column) -> Steps[rel.Relation]:
        measures = {
            **{Column(name, column.type): Measure(name, (column,), column.type) for name in ("min", "max")},
            Column("nulls", BIGINT): Measure("count_star", (), BIGINT, filter=predicate("is_null", column)),
        }
        [(low, high, nulls)] = yield from statements.fetch(self.purpose, rel.Aggregate(side, {}, measures), [*measures])
        within = all_of([parts.compared(">=", column, low or 0), parts.compared("<=", column, high or 0)])
        return rel.Filter(side, [predicate("or", within, predicate("is_null", column)) if nulls else within])


def find(root: rel.Root, join: rel.Join, usage: Usage) -> Iterator[OtherSide]:
    for side in (join.right, join.left):
        inside = parts.nodes_of(side)
        if rel.Read not in map(type, inside) or not _may_be_selective(side, inside, join):
            continue
        columns = [column for column in rel.outputs(side) if column in usage.needed.get(side, ())]
        reached = {each: scans_bounded_by(root, side, each) for each in columns if not _is_known(root, side, each)}
        bounded = {
            column: wide
            for column, reads in reached.items()
            if (wide := [read for read in reads if parts.is_wide(read) and read not in inside])
        }
        if bounded:
            paths = dict.fromkeys(".".join(read.path) for reads in bounded.values() for read in reads)
            yield OtherSide(join, side, columns, list(bounded), list(paths))


def _is_known(root: rel.Root, side: rel.Relation, column: Column) -> bool:
    """To within a few days, which is near enough."""
    return column.type.id in TEMPORAL and parts.are_few_days(known_range(root, side, column).parts, column.type)


def _may_be_selective(side: rel.Relation, inside: list[rel.Relation], join: rel.Join) -> bool:
    """The rows of all days of one table bound no other, and looking them up would only read them again."""
    if not any(map(parts.is_wide, inside)) or _is_small(side) or _is_summary(side):
        return True
    return join.asof is not None and side is join.left and any(map(_is_own_filter, inside))


def _is_own_filter(node: rel.Relation) -> bool:
    """On more than the partitions, which are known already."""
    if not isinstance(node, rel.Filter):
        return False
    partition = node.input.partition if isinstance(node.input, rel.Read) else None
    return any(column.name != partition for column in columns_in(node.conditions))


def _top(node: rel.Relation) -> tuple[rel.Relation, bool]:
    """The first operator that does more than add columns or drop rows, and whether any are dropped on the way."""
    is_filtered = False
    while isinstance(node, rel.Extend | rel.Filter | rel.Reference):
        is_filtered |= isinstance(node, rel.Filter)
        node = node.shared.body.relation if isinstance(node, rel.Reference) else node.input
    return node, is_filtered


def _is_small(side: rel.Relation) -> bool:
    match top := _top(side)[0]:
        case rel.Aggregate():
            return (not top.groups and not top.sets) or _is_small(top.input)
        case rel.Fetch():
            return top.count is not None and top.count <= parts.MOST_ROWS
        case rel.Values():
            return len(top.rows) <= 1
        case rel.Join():
            return _is_small(top.left) and _is_small(top.right)
    return False


def _is_summary(side: rel.Relation) -> bool:
    """Whether it picks among groups or rows, as HAVING, QUALIFY and the last day of each symbol do."""
    top, is_filtered = _top(side)
    if isinstance(top, rel.Aggregate) and any(each.type.id in TEMPORAL for each in top.measures):
        return True
    return is_filtered and isinstance(top, rel.Aggregate | rel.Window)
