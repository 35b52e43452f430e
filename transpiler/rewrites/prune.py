"""Drops unused columns, since BigQuery bills by column, and expands what it lacks once the used ones are known."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct, field

from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Expression, columns_in
from transpiler.rewrites import asof, joins, totals, windows


class Usage(Struct):
    needed: dict[rel.Relation, set[Column]] = field(default_factory=dict)
    """For each relation, the columns that are read above it. Some may belong to its neighbours in a join."""
    reads: Counter[Column] = field(default_factory=Counter)


def prune(root: rel.Root) -> Usage:
    pruner = _Pruner()
    pending = rel.shared_relations(root.relation)
    wanted = [*root.columns, *(key.expression for key in root.order if key.expression not in root.columns)]
    root.relation = pruner.prune(root.relation, pruner.reading(set(), wanted))
    # An expansion shares relations of its own, which only what is already pruned reads.
    while pending := [each for each in pruner.kept if each not in pending and each not in pruner.done] + pending:
        pruner.finish(pending.pop(0))
    return pruner.usage


class _Pruner:
    def __init__(self) -> None:
        self.usage = Usage()
        self.kept: defaultdict[rel.Shared, set[Column]] = defaultdict(set)
        self.done: set[rel.Shared] = set()
        self._references: Counter[rel.Shared] = Counter()

    def reading(self, needed: set[Column], expressions: Iterable[Expression]) -> set[Column]:
        columns = columns_in(expressions)
        self.usage.reads.update(columns)
        return needed.union(columns)

    def finish(self, shared: rel.Shared) -> None:
        self.done.add(shared)
        if shared not in self.kept:
            return
        body, kept = shared.body, self.kept[shared]
        if shared.step:
            kept.update(body.columns)
            shared.step.relation = self.prune(shared.step.relation, self.reading(set(), shared.step.columns))
        else:
            body.columns = [column for column in dict.fromkeys(body.columns) if column in kept]
        body.relation = self.prune(body.relation, self.reading(set(), body.columns))
        if self._references[shared] > 1 and body.columns:
            _refuse_if_unrepeatable(body.relation)

    def prune(self, node: rel.Relation, needed: set[Column]) -> rel.Relation:
        result = self._prune(node, needed)
        self.usage.needed.setdefault(result, needed)
        return result

    def _prune(self, node: rel.Relation, needed: set[Column]) -> rel.Relation:
        match node:
            case rel.Read():
                node.columns = [column for column in node.columns if column in needed]
            case rel.Extend():
                node.items = {column: item for column, item in node.items.items() if column in needed}
                if not node.items:
                    return self.prune(node.input, needed)
                node.input = self.prune(node.input, self.reading(needed.difference(node.items), node.items.values()))
            case rel.Filter():
                node.input = self.prune(node.input, self.reading(needed, node.conditions))
            case rel.Aggregate():
                node.measures = {column: measure for column, measure in node.measures.items() if column in needed}
                if node.sets and not all(node.sets):
                    return self.prune(totals.split_off_totals(node), needed)
                if not node.groups and not node.measures:
                    return rel.one_row()
                operands = [operand for measure in node.measures.values() for operand in measure.operands()]
                node.input = self.prune(node.input, self.reading(set(), [*node.groups.values(), *operands]))
            case rel.Window():
                node.items = {column: call for column, call in node.items.items() if column in needed}
                if not node.items:
                    return self.prune(node.input, needed)
                windows.number_rows_and_groups(node)
                operands = [operand for call in node.items.values() for operand in call.operands()]
                node.input = self.prune(node.input, self.reading(needed, operands))
            case rel.Fetch():
                node.input = self.prune(node.input, needed.union(columns_in(key.expression for key in node.order)))
            case rel.Unnest():
                node.input = self.prune(node.input, self.reading(needed, [node.source]))
            case rel.Join():
                return self._join(node, needed)
            case rel.SetOperation():
                self._set_operation(node, needed)
            case rel.Reference():
                node.columns = {here: there for here, there in node.columns.items() if here in needed}
                self.kept[node.shared].update(node.columns.values())
                self._references[node.shared] += 1
            case rel.Values():
                kept = [index for index, column in enumerate(node.columns) if column in needed]
                node.columns = [node.columns[index] for index in kept]
                node.rows = [[row[index] for index in kept] for row in node.rows]
        return node

    def _join(self, node: rel.Join, needed: set[Column]) -> rel.Relation:
        if node.asof is not None:
            return self.prune(asof.expand(node, needed), needed)
        if node.kind in ("semi", "anti", "single", "mark") and not (node.mark in needed and joins.is_native_in(node)):
            return self.prune(joins.expand(node, needed), needed)
        if node.kind == "full":
            joins.give_an_equality(node)
        needed = self.reading(needed, node.conditions)
        node.left, node.right = self.prune(node.left, needed), self.prune(node.right, needed)
        return node

    def _set_operation(self, node: rel.SetOperation, needed: set[Column]) -> None:
        if node.kind == "union" and not node.distinct:
            kept = [index for index, column in enumerate(node.columns) if column in needed]
            node.columns = [node.columns[index] for index in kept]
            for branch in node.branches:
                branch.columns = [branch.columns[index] for index in kept]
        elif not node.distinct:
            windows.number_duplicates(node)
        for branch in node.branches:
            branch.relation = self.prune(branch.relation, self.reading(set(), branch.columns))


def _refuse_if_unrepeatable(node: rel.Relation) -> None:
    if isinstance(node, rel.Fetch) and not node.order and node.count != 0:
        reason = "BigQuery runs a subquery again each time it is read, and could pick other rows each time."
        raise TranspilationError("Limit", reason, hint="add an ORDER BY to this LIMIT")
    only_counts = (
        isinstance(node, rel.Aggregate) and not node.groups and not any(m.operands() for m in node.measures.values())
    )
    if not only_counts:
        for below in rel.inputs(node):
            _refuse_if_unrepeatable(below)
