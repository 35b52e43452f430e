"""Which columns can have a bearing on a partition column. The analysis spends no time on the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Call, Column, Expression, Measure, columns_in, fingerprint, substitute
from transpiler.ir.usage import Usage
from transpiler.passes.bounds.spans import is_ordered

FEW_ROWS = 256
"""Up to this many rows of VALUES, it is known which values stand together."""
PICKS = frozenset(
    [
        "min",
        "max",
        "first",
        "last",
        "any_value",
        "arg_min",
        "arg_max",
        "mode",
        "quantile_disc",
        "list",
        "first_value",
        "last_value",
        "nth_value",
        "lag",
        "lead",
    ]
)
"""Aggregates and window functions that give values of their first argument, or NULL."""


def picked(measure: Measure) -> Sequence[Expression]:
    """The arguments whose values it can give."""
    args = measure.args[::2] if measure.name in ("lag", "lead") else measure.args[:1]
    alike = all(measure.type == arg.type or measure.type.children == (arg.type,) for arg in args)
    return args if alike and measure.type.id != "STRUCT" else ()


def listed_values(node: rel.Relation, value: Expression) -> list[Expression]:
    """Its value on each row, if the rows are those of VALUES."""
    match node:
        case rel.Values() if isinstance(value, Column) and is_ordered(value.type):
            place = node.columns.index(value)
            return [row[place] for row in node.rows]
        case rel.Extend() if isinstance(value, Column):
            return listed_values(node.input, node.items.get(value, value))
        case rel.Reference() if isinstance(value, Column) and not node.shared.step:
            return listed_values(node.shared.body.relation, node.columns[value])
    return []


def related_columns(nodes: Iterable[rel.Relation], more: Iterable[Column]) -> set[Column]:
    groups: defaultdict[Column, list[list[Column]]] = defaultdict(list)
    pending = list(more)
    for node in nodes:
        if isinstance(node, rel.Read):
            pending += [column for column in node.columns if column.name == node.partition]
        for group in map(columns_in, _links(node)):
            for column in set(group):
                groups[column].append(group)
    related: set[Column] = set()
    while pending:
        related.add(column := pending.pop())
        for group in groups.pop(column, ()):
            pending += group
            group.clear()
    return related


def _links(node: rel.Relation) -> Iterator[Sequence[Expression]]:
    match node:
        case rel.Filter():
            yield from zip(node.conditions)
        case rel.Join():
            yield from ((each, node.mark or each) for each in node.conditions)
        case rel.Extend():
            yield from node.items.items()
        case rel.Reference():
            yield from node.columns.items()
        case rel.Unnest():
            yield node.element, node.source
        case rel.SetOperation():
            yield from zip(node.columns, *(branch.columns for branch in node.branches), strict=True)
        case rel.Values() if 1 < len(node.rows) <= FEW_ROWS:
            yield node.columns
        case rel.Aggregate():
            yield from node.groups.items()
            yield from ((column, *picked(each)) for column, each in node.measures.items() if each.name in PICKS)
        case rel.Window():
            calls = node.items.items()
            yield from ((column, *picked(call.measure)) for column, call in calls if call.measure.name in PICKS)


def guard_of_matches(join: rel.Relation, usage: Usage) -> Expression | None:
    """The condition, such as a tolerance, if the join's right side is read only as `CASE WHEN condition THEN ...`."""
    assert isinstance(join, rel.Join)
    above = {node.input: node for node in usage.live if isinstance(node, rel.Extend)}
    exposed: dict[Column, Expression] = {column: column for column in rel.outputs(join.right)}
    guards: dict[object, Expression] = {}
    node: rel.Relation = join
    while not usage.needed[node].isdisjoint(exposed):
        if node not in above:
            return None
        node = extend = above[node]
        for column, item in extend.items.items():
            if column not in usage.needed[node] or exposed.keys().isdisjoint(columns_in([item])):
                continue
            match item:
                case Call("case", (guard, _, otherwise)) if exposed.keys().isdisjoint(columns_in([otherwise])):
                    guard = substitute(guard, exposed)
                    guards[fingerprint(guard)] = guard
                case _:
                    exposed[column] = substitute(item, exposed)
    return next(iter(guards.values())) if len(guards) == 1 else None
