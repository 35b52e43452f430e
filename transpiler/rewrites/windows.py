"""Expands what BigQuery lacks into window functions that it has: GROUPS, EXCLUDE, and EXCEPT or INTERSECT ALL."""

from __future__ import annotations

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Measure, SortKey, WindowCall
from transpiler.types import BIGINT


def number_rows_and_groups(node: rel.Window) -> None:
    below: dict[Column, WindowCall] = {}
    for call in node.items.values():
        if call.frame.unit != "groups" and not call.exclude:
            continue
        below[peers := Column("peers", BIGINT)] = WindowCall(
            Measure("dense_rank", (), BIGINT), call.partition, call.order
        )
        if call.exclude:
            below[row := Column("place", BIGINT)] = WindowCall(
                Measure("row_number", (), BIGINT), call.partition, call.order
            )
            call.identity = row, peers
        if call.frame.unit == "groups":
            call.frame, call.order = call.frame._replace(unit="range"), (SortKey(peers, nulls_first=True),)
    if below:
        node.input = rel.Window(node.input, below)


def number_duplicates(node: rel.SetOperation) -> None:
    """With each copy of a row numbered, the DISTINCT form of the operation counts copies as ALL does."""
    for branch in node.branches:
        copy = Column("copy", BIGINT)
        numbering = WindowCall(Measure("row_number", (), BIGINT), tuple(branch.columns))
        branch.relation, branch.columns = rel.Window(branch.relation, {copy: numbering}), [*branch.columns, copy]
    node.columns, node.distinct = [*node.columns, Column("copy", BIGINT)], True
