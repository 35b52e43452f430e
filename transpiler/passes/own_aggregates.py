"""A CTE that is joined to its own aggregate is read once, under a window.

BigQuery would run it twice, and a float sum that comes out differently the second time equals no maximum.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    Column,
    Expression,
    WindowCall,
    all_of,
    fingerprint,
    integer,
    is_small,
    only_if,
    predicate,
    substitute,
)
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import link_of
from transpiler.ir.rebuild import map_inputs, rebuild
from transpiler.passes.matching import COUNT, is_analytic, where
from transpiler.types import BIGINT

_COPIED_NODES = 500
Values = dict[Column, Expression]


def window_own_aggregates(root: rel.Root) -> rel.Root:
    return rebuild(root, rel.Join, _windowed) if root.shared else root


def _windowed(join: rel.Join) -> rel.Relation:
    if join.asof is not None or join.kind not in ("inner", "left", "semi", "single"):
        return join
    swapped = replace(join, left=join.right, right=join.left)
    return _with_window(join) or (_with_window(swapped) if join.kind == "inner" else None) or join


def _peeled(node: rel.Relation) -> tuple[rel.Relation, Values, list[Expression]]:
    """What lies under the filters and computed columns, and those in its terms."""
    if not isinstance(node, rel.Filter | rel.Extend):
        return node, {}, []
    below, values, conditions = _peeled(node.input)
    read = [substitute(each, values) for each in rel.operands(node)]
    if not all(is_small(each, _COPIED_NODES) for each in read):
        return node, {}, []
    if isinstance(node, rel.Filter):
        return below, values, conditions + read
    return below, values | dict(zip(node.items, read, strict=True)), conditions


def _references(node: rel.Relation, shared: rel.Shared) -> Iterator[tuple[rel.Reference, Values]]:
    """Those of which every row here holds a row, each with the columns that only rename others."""
    if isinstance(node, rel.Reference) and node.shared is shared:
        yield node, {}
    sides = [] if isinstance(node, rel.Aggregate | rel.SetOperation) else rel.inputs(node)
    if isinstance(node, rel.Join) and node.kind != "inner":
        sides = {"full": [], "right": sides[1:]}.get(node.kind, sides[:1])
    for side in sides:
        for reference, values in _references(side, shared):
            items = node.items.items() if isinstance(node, rel.Extend) else ()
            yield reference, values | {c: values.get(item, item) for c, item in items if isinstance(item, Column)}


def _with_window(join: rel.Join) -> rel.Relation | None:
    aggregate, results, having = _peeled(join.right)
    if (
        not isinstance(aggregate, rel.Aggregate)
        or aggregate.sets
        or not all(map(is_analytic, aggregate.measures.values()))
    ):
        return None
    source, values, kept = _peeled(aggregate.input)
    if not isinstance(source, rel.Reference) or source.shared.step or source.shared.is_domain:
        return None
    if any(map(may_raise, [*kept, *having, *(substitute(key, values) for key in aggregate.groups.values())])):
        return None
    if not aggregate.groups and not _may_vary(source.shared):
        return None  # a second scan is billed once and runs on many workers, unlike a window with no partition
    conditions = [substitute(condition, results) for condition in join.conditions]
    links = [link for each in conditions if (link := link_of(each, set(rel.outputs(aggregate)))) and link.is_key]
    for reference, renamed in _references(join.left, source.shared):
        ours = {there: here for here, there in reference.columns.items()}
        widened = {ours.get(there) or rel.copy_of(there): there for there in source.shared.body.columns}
        ours = {there: here for here, there in widened.items()}
        same: Values = {here: ours[there] for here, there in source.columns.items()}
        keys = {column: substitute(substitute(key, values), same) for column, key in aggregate.groups.items()}
        linked = {(link.right, fingerprint(substitute(link.left, renamed))) for link in links}
        if not linked.issuperset((column, fingerprint(key)) for column, key in keys.items()):
            continue
        filters, count = [substitute(each, same) for each in kept], Column("matches", BIGINT)
        fresh = {column: rel.copy_of(column) for column in rel.outputs(aggregate)}
        measures = {fresh[c]: each.reading(values).reading(same) for c, each in aggregate.measures.items()}
        calls = {
            c: WindowCall(where(each, filters), tuple(keys.values())) for c, each in {count: COUNT, **measures}.items()
        }
        window = rel.Window(replace(reference, columns=reference.columns | widened), calls)
        rows = _replaced(join.left, reference, rel.Extend(window, {fresh[column]: key for column, key in keys.items()}))
        tests: list[Expression] = [predicate(">", count, integer(0))] if keys and filters else []
        tests += [substitute(each, fresh) for each in (*having, *conditions)]
        items = {column: substitute(results.get(column, column), fresh) for column in rel.outputs(join.right)}
        if join.kind in ("inner", "semi"):
            return rel.Extend(rel.filtered(rows, tests), items)
        return rel.Extend(rows, {column: only_if(all_of(tests), item) for column, item in items.items()})
    return None


def _may_vary(shared: rel.Shared) -> bool:
    nodes = rel.Root(shared.body.relation, [], []).nodes
    return any(isinstance(node, rel.Aggregate | rel.Window | rel.Fetch) for node in nodes)


def _replaced(node: rel.Relation, old: rel.Relation, new: rel.Relation) -> rel.Relation:
    return new if node is old else map_inputs(node, lambda below: _replaced(below, old, new))
