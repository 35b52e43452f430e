"""Writes what is known of a partition column as a condition that BigQuery prunes on."""

from __future__ import annotations

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Call, Column, Constant, Expression, all_of, conjuncts, predicate
from transpiler.ir.rebuild import map_inputs, rebuild_trees
from transpiler.passes.bounds.flow import Flow, stored
from transpiler.passes.bounds.knowledge import Knowledge
from transpiler.passes.bounds.spans import DAY, Spans, between, of_value, spans, union
from transpiler.passes.bounds.times import MOMENTS
from transpiler.types import DATE, EXACT, INT64S, INTEGER_RANGES

_FAR = 100 * 365
"""Days. An end this near to the year 1 or 9999 only reflects the ends of another column, and is left out."""
_PRUNING = {"=", "<", "<=", ">", ">=", "in", "is_null"}
_LIKELY: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(EXACT, (1, 2200, 2**61)),
    **dict.fromkeys(MOMENTS, (0, _FAR * DAY)),
    "DATE": (0, _FAR),
    "DOUBLE": (1.0, 2.0**32),
    "VARCHAR": ("1970-01-01", "2070-01-01"),
}


def partition_column(read: rel.Read) -> Column | None:
    found = (column for column in read.columns if column.name == read.partition)
    return next((column for column in found if column.type.id in MOMENTS | INT64S), None)


def whole(column: Column) -> Spans:
    values = INTEGER_RANGES.get(column.type.id)
    return between(values[0], values[-1]).nullable() if values else stored(column)


def needed(flow: Flow, read: rel.Read, column: Column) -> Spans:
    everything = whole(column)
    values = flow.at(read).of(flow.terms.of(column)) & everything
    margin = 0 if column.type.id in INT64S else _FAR * (1 if column.type == DATE else DAY)
    parts = (
        (
            low if low > everything.low + margin else everything.low,
            high if high < everything.high - margin else everything.high,
        )
        for low, high in values.parts
    )
    return spans(parts, values.null)


def with_bounds(root: rel.Root) -> rel.Root:
    flow = Flow(root)

    def visit(node: rel.Relation) -> rel.Relation:
        read, conditions = (node.input, node.conditions) if isinstance(node, rel.Filter) else (node, [])
        if not isinstance(read, rel.Read):
            return map_inputs(node, visit)
        column = partition_column(read)
        if column is None or (values := needed(flow, read, column)).parts == whole(column).parts:
            return node
        added = _conditions(column, values)
        if written := [each for each in conditions if _is_bare(each, column)]:
            already = _kept(flow, written, column)
            added = [each for each in added if not already <= _kept(flow, [each], column)]
        return rel.filtered(replace(read, ranges=_ranges(column, values)), [*conditions, *added])

    return rebuild_trees(root, lambda tree, _: rel.Branch(visit(tree.relation), tree.columns))


def _is_bare(condition: Expression, column: Column) -> bool:
    """Whether BigQuery is sure to prune on it. Its documents do not say that of parameters."""
    if not isinstance(condition, Call):
        return False
    if condition.name in ("and", "or"):
        return all(_is_bare(each, column) for each in condition.args)
    variables = [arg for arg in condition.args if not isinstance(arg, Constant) or arg.parameter]
    return condition.name in _PRUNING and variables == [column]


def _kept(flow: Flow, conditions: list[Expression], column: Column) -> Spans:
    term = flow.terms.of(column)
    return Knowledge({term: whole(column)}).where(map(flow.terms.of, conditions)).of(term)


def _ranges(column: Column, values: Spans) -> tuple[tuple[int | None, int | None], ...]:
    ends = whole(column)
    return tuple((None if low == ends.low else low, None if high == ends.high else high) for low, high in values.parts)


def _conditions(column: Column, values: Spans) -> list[Expression]:
    def compare(name: str, *numbers: int) -> Expression:
        return predicate(name, column, *(Constant(column.type, number) for number in numbers))

    ends = whole(column)
    # Whole seconds are all that a coarse type's literal can hold.
    step = {"TIMESTAMP_S": 10**6, "TIMESTAMP_MS": 1000}.get(column.type.id, 1)
    points = [low for low, high in values.parts if low == high and step == 1]
    ways = [compare("in" if len(points) > 1 else "=", *points)] if points else []
    for low, high in values.parts:
        if low < high or step > 1:
            lower = [compare(">=", low // step * step)] if low > ends.low else []
            upper = [compare("<", (high // step + 1) * step)] if high < ends.high else []
            ways.append(all_of(lower + upper))
    ways += [predicate("is_null", column)] * values.null
    if not ways:  # no row at all, in a form that counts as a partition filter
        return [compare(">", 0), compare("<", 0)]
    return conjuncts(ways[0]) if len(ways) == 1 else [predicate("or", *ways)]


def narrowed_by(root: rel.Root, relation: rel.Relation, expression: Expression) -> list[rel.Read]:
    """Tries a value at each end of the likely ones, since one of them may add nothing to the filters that there are."""
    reads = {node: column for node in root.nodes if isinstance(node, rel.Read) and (column := partition_column(node))}
    plain = Flow(root)
    if not reads or expression.type.id not in _LIKELY:
        return []
    known = plain.at(relation).of(plain.terms.of(expression))
    likely = known & union(of_value(expression.type, end) for end in _LIKELY[expression.type.id])
    ends = [
        *(low for low, _ in likely.parts),
        *((known.low, known.high) if known.parts and len(likely.parts) < 2 else ()),
    ]
    trials = [Flow(root, assumed={relation: (expression, between(end, end))}) for end in ends]
    return [
        read
        for read, column in reads.items()
        if any(needed(trial, read, column).parts != needed(plain, read, column).parts for trial in trials)
    ]
