"""An ASOF join as one sort: both sides in time order, with the last right row carried forward."""

from __future__ import annotations

from typing import cast

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    FALSE,
    TRUE,
    UP_TO_HERE,
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    WindowCall,
    all_of,
    predicate,
)
from transpiler.ir.keys import Link
from transpiler.ir.usage import rebuild_needed
from transpiler.passes.both_sides import BothSides, as_struct, from_struct, matchable
from transpiler.types import BOOLEAN


def expand_asof_joins(root: rel.Root) -> rel.Root:
    found = any(isinstance(node, rel.Join) and node.asof is not None for node in root.nodes)
    return rebuild_needed(root, _expanded) if found else root


def _expanded(join: rel.Relation, needed: set[Column]) -> rel.Relation:
    if not isinstance(join, rel.Join) or join.asof is None:
        return join
    links = [Link(each.name, *each.args) for each in cast(list[Call], join.conditions)]
    forward, keeps_right = "<" in links[-1].operator, join.kind in ("right", "full")
    wanted = [column for column in rel.outputs(join.right) if column in needed]

    both = BothSides(links, (each for each in rel.outputs(join.left) if each in needed), reuses_links=not keeps_right)
    is_left, row = both.is_left, both.column("right_row", None, as_struct(wanted))
    order = both.order(links[-1].operator)
    for tie in join.asof:
        order.append(
            SortKey(both.column("", None, tie.expression), tie.descending != forward, tie.nulls_first != forward)
        )

    def over(name: str, value: Expression) -> WindowCall:
        return WindowCall(
            Measure(name, (value,), value.type), both.compared[:-1], tuple(order), UP_TO_HERE, name != "lead"
        )

    match = Column("match", row.type)
    tests = {"left": [], "full": [], "anti": [predicate("is_null", match)]}
    kept: list[Expression] = [is_left, *tests.get(join.kind, [predicate("is_not_null", match)])]
    found: Expression = match
    if keeps_right:  # a right row is matched exactly when a left row follows it
        usable, taken = both.column("usable", FALSE, all_of(matchable(links))), Column("taken", BOOLEAN)
        carried = Call("case", (usable, row, Constant(row.type, None)), row.type)
        windows = {match: over("last_value", carried), taken: over("lead", is_left)}
        unmatched = predicate("IS DISTINCT FROM", predicate("and", usable, taken), TRUE)
        kept = [predicate("case", is_left, all_of(kept[1:]), unmatched)]
        found, right = Call("case", (is_left, match, row), row.type), join.right
    else:
        windows, right = {match: over("last_value", row)}, rel.filtered(join.right, matchable(links))
    restored = both.restored | from_struct(found, wanted)
    return rel.Extend(rel.Filter(rel.Window(both.union(join.left, right), windows), kept), restored)
