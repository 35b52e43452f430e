"""Expands what BigQuery lacks into window functions that it has: GROUPS, EXCLUDE, and EXCEPT or INTERSECT ALL."""

from __future__ import annotations

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Measure, SortKey, WindowCall
from transpiler.ir.rebuild import rebuild
from transpiler.types import BIGINT


def number_rows_and_groups(root: rel.Root) -> rel.Root:
    return rebuild(root, rel.Window, _with_numbers)


def _with_numbers(node: rel.Window) -> rel.Relation:
    below: dict[Column, WindowCall] = {}

    def number(name: str, function: str, call: WindowCall) -> Column:
        below[column := Column(name, BIGINT)] = WindowCall(Measure(function, (), BIGINT), call.partition, call.order)
        return column

    def numbered(call: WindowCall) -> WindowCall:
        if call.frame.unit != "groups" and not call.exclude:
            return call
        peers = number("peers", "dense_rank", call)
        if call.exclude:
            call = replace(call, identity=(number("place", "row_number", call), peers))
        if call.frame.unit == "groups":
            call = replace(call, frame=call.frame._replace(unit="range"), order=(SortKey(peers, nulls_first=True),))
        return call

    items = {column: numbered(call) for column, call in node.items.items()}
    return rel.Window(rel.Window(node.input, below), items) if below else node


def number_duplicates(root: rel.Root) -> rel.Root:
    """With each copy of a row numbered, the DISTINCT form of the operation counts copies as ALL does."""
    return rebuild(root, rel.SetOperation, _with_copy_numbers)


def _with_copy_numbers(node: rel.SetOperation) -> rel.Relation:
    if node.distinct or node.kind == "union":
        return node
    branches = []
    for branch in node.branches:
        copy = Column("copy", BIGINT)
        numbering = WindowCall(Measure("row_number", (), BIGINT), tuple(branch.columns))
        branches.append(rel.Branch(rel.Window(branch.relation, {copy: numbering}), [*branch.columns, copy]))
    return rel.SetOperation(node.kind, True, branches, [*node.columns, Column("copy", BIGINT)])
