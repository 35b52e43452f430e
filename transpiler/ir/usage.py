"""Which columns a plan's answer depends on."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Expression, columns_in
from transpiler.ir.keys import matches_once
from transpiler.ir.rebuild import map_inputs, rebuild_trees

_T = TypeVar("_T")


class Usage:
    def __init__(self, root: rel.Root) -> None:
        self.needed: dict[rel.Relation, set[Column]] = {}
        """For each relation, the columns that are read above it. Some may belong to its neighbours in a join."""
        self.live: dict[rel.Relation, rel.Relation] = {}
        """Each relation without the work that gives only other columns."""
        self._reads: list[Column] = []
        self._referred: defaultdict[rel.Shared, set[Column]] = defaultdict(set)
        hidden = [key.column for key in root.order if key.column not in root.columns]
        self._visit(root.relation, self._reading(set(), [*root.columns, *hidden]))
        for shared in filter(self._referred.__contains__, root.shared):
            for tree in shared.trees:
                self._visit(tree.relation, self._reading(set(), self.kept_columns(tree, shared)))

    @cached_property
    def reads(self) -> Counter[Column]:
        return Counter(self._reads)

    def kept_columns(self, tree: rel.Branch, shared: rel.Shared | None) -> list[Column]:
        if shared is None or shared.step:
            return tree.columns
        return [column for column in dict.fromkeys(tree.columns) if column in self._referred[shared]]

    def _reading(self, needed: set[Column], expressions: Iterable[Expression]) -> set[Column]:
        columns = columns_in(expressions)
        self._reads += columns
        return needed.union(columns)

    def _visit(self, node: rel.Relation, needed: set[Column]) -> None:
        self.needed[node] = needed
        live = self.live[node] = _narrowed(node, needed)
        match node := live:
            case rel.Extend():
                self._visit(node.input, self._reading(needed.difference(node.items), node.items.values()))
            case rel.Read():
                pass
            case rel.Reference():
                self._referred[node.shared].update(node.columns.values())
            case rel.SetOperation():
                for branch in node.branches:
                    self._visit(branch.relation, self._reading(set(), branch.columns))
            case rel.Fetch():  # it sorts by a value's alias, so the value is not written again
                self._visit(node.input, needed.union(key.column for key in node.order))
            case rel.Aggregate():
                self._visit(node.input, self._reading(set(), rel.operands(node)))
            case rel.Filter() | rel.Window() | rel.Unnest() | rel.Join():
                ties = node.asof if isinstance(node, rel.Join) and node.asof else ()
                needed = self._reading(needed, [*rel.operands(node), *(key.expression for key in ties)])
                for below in rel.inputs(node):
                    self._visit(below, needed)


def rebuild_needed(root: rel.Root, rule: Callable[[rel.Relation, set[Column]], rel.Relation]) -> rel.Root:
    """Rebuilds each relation with only the columns that are read above it, which `rule` is told."""
    usage = Usage(root)

    def visit(node: rel.Relation) -> rel.Relation:
        return rule(map_inputs(usage.live[node], visit), usage.needed[node])

    def rebuilt(tree: rel.Branch, shared: rel.Shared | None) -> rel.Branch:
        is_read = tree.relation in usage.live
        return rel.Branch(visit(tree.relation), usage.kept_columns(tree, shared)) if is_read else tree

    return rebuild_trees(root, rebuilt)


def _kept(items: dict[Column, _T], needed: set[Column]) -> dict[Column, _T]:
    return {column: item for column, item in items.items() if column in needed}


def _narrowed(node: rel.Relation, needed: set[Column]) -> rel.Relation:
    match node:
        case rel.Extend() | rel.Window():
            return node if needed.issuperset(node.items) else replace(node, items=_kept(node.items, needed))
        case rel.Read():
            columns = [column for column in node.columns if column in needed]
            return node if columns == node.columns else replace(node, columns=columns)
        case rel.Aggregate() if not (node.groups or node.sets) and needed.isdisjoint(node.measures):
            return rel.one_row()
        case rel.Aggregate() if not needed.issuperset(node.measures):
            return replace(node, measures=_kept(node.measures, needed))
        case rel.Reference() if not needed.issuperset(node.columns):
            return replace(node, columns=_kept(node.columns, needed))
        case rel.Join(kind="mark") if node.mark not in needed:
            return rel.Extend(node.left, {})
        case rel.Join(kind="left") if needed.isdisjoint(rel.outputs(node.right)) and (
            node.asof is not None or matches_once(node.right, node.conditions)
        ):
            return rel.Extend(node.left, {})
        case rel.Values() | rel.SetOperation(kind="union", distinct=False) if not needed.issuperset(node.columns):
            places = [index for index, column in enumerate(node.columns) if column in needed]
            columns = [node.columns[index] for index in places]
            if isinstance(node, rel.Values):
                return rel.Values(columns, [[row[index] for index in places] for row in node.rows])
            branches = [rel.Branch(each.relation, [each.columns[index] for index in places]) for each in node.branches]
            return replace(node, branches=branches, columns=columns)
    return node
