"""Lowers set operations and DISTINCT."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Literal

from transpiler.ir.expressions import (
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    WindowCall,
    columns_in,
    fingerprint,
    integer,
    predicate,
)
from transpiler.ir.relations import Aggregate, Branch, Extend, Filter, SetOperation, Window, copy_of
from transpiler.lowering.lowered import Lowered, Tiebreak, key_columns, no_order
from transpiler.lowering.ties import Ties
from transpiler.types import BIGINT

_CARRIED_KEYS = 16
"""Each branch is padded with the keys of all the others, so a long union carries none."""


def set_operation(kind: Literal["union", "except", "intersect"], keep_all: bool, inputs: list[Lowered]) -> Lowered:
    columns = list(map(copy_of, inputs[0].columns))
    branches = [Branch(each.relation, list(each.columns)) for each in inputs]
    relation = SetOperation(kind, not keep_all, branches, list(columns))
    result = Lowered(relation, columns)
    inherited = reduce(Tiebreak.then, (each.identity for each in inputs))
    result.tiebreak = inherited.grouped_by(columns)  # rows that tie on every column are the same
    if kind == "union" and keep_all:
        if all(each.fixed for each in inputs):
            result.order = _carry(relation, [each.order for each in inputs])
            result.fixed = bool(result.order)
        if inherited.declared and (keys := _carry(relation, [each.identity.keys for each in inputs])):
            result.tiebreak = inherited._replace(keys=keys)
    return result


def _carry(union: SetOperation, orders: list[tuple[SortKey, ...]]) -> tuple[SortKey, ...]:
    """Keys that keep the branches in turn, and each in its own order."""
    keys = [(owner, key) for owner, order in enumerate(orders) for key in order]
    if len(keys) > _CARRIED_KEYS:
        return ()
    for index, branch in enumerate(union.branches):
        values = [key.expression if owner == index else Constant(key.expression.type, None) for owner, key in keys]
        items = {Column("", value.type): value for value in (integer(index), *values)}
        branch.relation = Extend(branch.relation, items)
        branch.columns += items
    number, carried = Column("branch", BIGINT, nullable=False), list(map(copy_of, key_columns(key for _, key in keys)))
    union.columns += [number, *carried]
    return SortKey(number), *(key._replace(expression=column) for (_, key), column in zip(keys, carried, strict=True))


def distinct(source: Lowered, targets: Sequence[Expression], order: tuple[SortKey, ...], ties: Ties) -> Lowered:
    if source.at_most_one_row:
        return source
    relation = source.relation
    if not all(_follows_from(column, targets, source) for column in source.columns):
        if not order and not source.fixed:
            raise no_order("DistinctOn", "add an ORDER BY that picks the row, and select what it sorts by")
        place = Column("place", BIGINT)
        call = WindowCall(
            Measure("row_number", (), BIGINT), tuple(targets), ties.settle("DISTINCT ON", order, source, targets)
        )
        first = Filter(Window(relation, {place: call}), [predicate("=", place, integer(1))])
        return Lowered(first, source.columns, tiebreak=source.tiebreak)
    if isinstance(relation, SetOperation) and (relation.distinct or relation.kind == "union"):
        width = len(source.columns)
        if relation.columns[:width] == source.columns and (len(relation.columns) == width or not relation.distinct):
            branches = [Branch(branch.relation, branch.columns[:width]) for branch in relation.branches]
            merged = SetOperation(relation.kind, True, branches, source.columns)
            return Lowered(merged, source.columns, tiebreak=source.tiebreak.grouped_by(source.columns))
    keys = {column: copy_of(column) for column in source.columns}
    grouped = Aggregate(relation, {key: column for column, key in keys.items()})
    return Lowered(grouped, [keys[c] for c in source.columns], tiebreak=source.tiebreak.grouped_by(list(keys.values())))


def _follows_from(column: Column, targets: Sequence[Expression], source: Lowered) -> bool:
    if column in targets:
        return True
    items = source.relation.items if isinstance(source.relation, Extend) else {}
    if column not in items:
        return False
    written = {fingerprint(items[target]) for target in targets if isinstance(target, Column) and target in items}
    return fingerprint(items[column]) in written or all(used in targets for used in columns_in([items[column]]))
