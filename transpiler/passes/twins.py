"""A view that is named twice, or an aggregate that is written twice, becomes one shared relation if it could vary.

Then a float sum equals its own maximum, as later passes compute it once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Call, Column, Expression, Measure, SortKey, columns_in, fingerprint
from transpiler.ir.hazards import DRAW
from transpiler.ir.rebuild import map_inputs, rebuild_trees
from transpiler.ir.repeatability import Repeatability

Terms = dict[Column, int]


def share_twin_aggregates(root: rel.Root) -> rel.Root:
    grouped = [node for node in root.nodes if isinstance(node, rel.Aggregate) and node.groups and node.measures]
    if len(grouped) < 2:
        return root
    meanings, repeatability = _Meanings(), Repeatability()
    families: defaultdict[int, list[rel.Aggregate]] = defaultdict(list)
    for node in grouped:
        if not node.sets and repeatability.varies(node, node.measures):
            families[meanings.of(node)[0]].append(node)
    merged: dict[rel.Relation, tuple[rel.Aggregate, dict[Column, Column]]] = {}
    for family in families.values():
        for host in family if len(family) > 1 else ():
            if found := _merged(host, family, meanings):
                merged |= found
                break

    @cache
    def shared(host: rel.Aggregate) -> tuple[rel.Shared, dict[Column, Column]]:
        inner = {column: rel.copy_of(column) for column in rel.outputs(host)}
        body = rel.Extend(map_inputs(host, visit), {copy: column for column, copy in inner.items()})
        return rel.Shared("grouped", rel.Branch(body, list(inner.values()))), inner

    def visit(node: rel.Relation) -> rel.Relation:
        if node not in merged:
            return map_inputs(node, visit)
        host, columns = merged[node]
        once, inner = shared(host)
        return rel.Reference(once, {here: inner[there] for here, there in columns.items()})

    return rebuild_trees(root, lambda tree, _: rel.Branch(visit(tree.relation), tree.columns)) if merged else root


def _merged(
    host: rel.Aggregate, family: list[rel.Aggregate], meanings: _Meanings
) -> dict[rel.Relation, tuple[rel.Aggregate, dict[Column, Column]]] | None:
    """For each, one aggregate that gives all their columns, and which. None if the host's input lacks an operand."""
    given = {term: column for column, term in meanings.of(host.input)[1].items()}
    known = {meanings.of(host)[1][column]: column for column in rel.outputs(host)}
    measures = dict(host.measures)
    for twin in family:
        renamed = {column: given[term] for column, term in meanings.of(twin.input)[1].items() if term in given}
        for column, measure in twin.measures.items():
            if (term := meanings.of(twin)[1][column]) not in known:
                if not renamed.keys() >= set(columns_in(measure.operands())):
                    return None
                known[term] = rel.copy_of(column)
                measures[known[term]] = measure.reading(renamed)
    whole = replace(host, measures=measures)
    return {twin: (whole, {c: known[term] for c, term in meanings.of(twin)[1].items()}) for twin in family}


class _Meanings:
    """Numbers that are equal for relations with the same rows, and within those for columns with the same values."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[rel.Relation, tuple[int, Terms]] = {}

    def of(self, node: rel.Relation) -> tuple[int, Terms]:
        if node not in self._known:
            rows, columns = self._describe(node)
            self._known[node] = self._number(rows), {column: self._number(term) for column, term in columns.items()}
        return self._known[node]

    def _number(self, key: Hashable) -> int:
        return key if isinstance(key, int) else self._numbers.setdefault(key, len(self._numbers))

    def _describe(self, node: rel.Relation) -> tuple[Hashable, dict[Column, Hashable]]:
        sides = list(map(self.of, rel.inputs(node)))
        below: dict[Column, Hashable] = {
            column: (side, term) if len(sides) > 1 else term
            for side, (_, terms) in enumerate(sides)
            for column, term in terms.items()
        }
        rows = tuple(number for number, _ in sides)

        def term(item: Expression | None) -> Hashable:
            if isinstance(item, Call):
                return item.name, item.type, *map(term, item.args)
            return below.get(item, item) if isinstance(item, Column) else item and fingerprint(item)

        def order(keys: Iterable[SortKey]) -> Hashable:
            return tuple((term(key.expression), key.descending, key.nulls_first) for key in keys)

        def measured(each: Measure) -> Hashable:
            return "measure", each.name, each.distinct, term(each.filter), order(each.order), *map(term, each.args)

        match node:
            case rel.Read():
                return ("read", node.path), {column: column.name for column in node.columns}
            case rel.Reference():
                return node.shared, dict(node.columns)
            case rel.Extend():
                return rows[0], below | {column: term(item) for column, item in node.items.items()}
            case rel.Filter():
                return ("filter", rows, frozenset(map(term, node.conditions))), below
            case rel.Aggregate() if not node.sets:
                keys: dict[Column, Hashable] = {column: ("key", term(key)) for column, key in node.groups.items()}
                measures = {column: measured(each) for column, each in node.measures.items()}
                return ("groups", rows, frozenset(keys.values())), keys | measures
            case rel.Window() if all(call.measure.name != DRAW for call in node.items.values()):
                for column, call in node.items.items():
                    frame = (
                        call.frame.unit,
                        *((bound.side, term(bound.offset)) for bound in (call.frame.start, call.frame.end)),
                    )
                    over = order(call.order), frame, call.ignore_nulls, call.exclude, *map(term, call.partition)
                    below[column] = measured(call.measure), over
                return rows[0], below
            case rel.Join(mark=None):
                ties = node.asof is not None and order(node.asof)
                given = {column: below[column] for column in rel.outputs(node)}
                return (node.kind, rows, tuple(map(term, node.conditions)), ties), given
            case rel.SetOperation():
                listed = tuple(tuple(map(term, branch.columns)) for branch in node.branches)
                return (node.kind, node.distinct, rows, listed), {c: ("place", n) for n, c in enumerate(node.columns)}
        return node, {column: column for column in rel.outputs(node)}
