"""DuckDB names a column by its position, except below a table function, where it names the operator that made it."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import astuple

from transpiler.binding import nodes

Bindings = list[tuple[int, int]]


def resolve(node: nodes.Relation) -> Bindings:
    """Gives each column reference at and below `node` its position, and returns what the node's own columns are."""
    inputs = [resolve(child) for child in node.children]
    scope = [binding for each in inputs for binding in each]
    if isinstance(node, nodes.ComparisonJoin):
        for condition in node.conditions:
            _place(condition.left, scope)
            _place(condition.right, inputs[1])
    else:
        _place([field for field in astuple(node) if field is not node.children], scope)
    return _outputs(node, inputs, scope)


def _place(part: object, scope: Bindings) -> None:
    for reference in _references(part):
        reference.position = scope.index((reference.binding.table_index, reference.binding.column_index))


def _references(part: object) -> Iterator[nodes.ColumnRef]:
    if isinstance(part, nodes.ColumnRef):
        yield part
    elif isinstance(part, list | nodes.Node):
        for each in part if isinstance(part, list) else astuple(part):
            yield from _references(each)


def _made(operator: int, count: int) -> Bindings:
    return [(operator, index) for index in range(count)]


def _picked(bindings: Bindings, positions: list[int]) -> Bindings:
    return [bindings[index] for index in positions] or bindings


def _outputs(node: nodes.Relation, inputs: list[Bindings], scope: Bindings) -> Bindings:
    match node:
        case nodes.Get():
            return _made(node.table_index, len(node.column_indexes)) + [scope[each] for each in node.projected_input]
        case nodes.DummyScan():
            return _made(node.table_index, 1)
        case nodes.EmptyResult():
            return [(each.table_index, each.column_index) for each in node.bindings]
        case nodes.ExpressionGet():
            return _made(node.table_index, len(node.expr_types))
        case nodes.Projection():
            return _made(node.table_index, len(node.expressions))
        case nodes.CteRef():
            return _made(node.table_index, len(node.chunk_types))
        case nodes.SetOperation() | nodes.RecursiveCte():
            return _made(node.table_index, len(inputs[0]))
        case nodes.Cte():
            return inputs[1]
        case nodes.Filter():
            return _picked(scope, node.projection_map)
        case nodes.OrderBy():
            return _picked(scope, node.projections)
        case nodes.Window():
            return scope + _made(node.window_index, len(node.expressions))
        case nodes.Unnest():
            return scope + _made(node.unnest_index, len(node.expressions))
        case nodes.Aggregate():
            keys, flags = _made(node.group_index, len(node.groups)), len(node.grouping_functions)
            return keys + _made(node.aggregate_index, len(node.expressions)) + _made(node.groupings_index, flags)
        case nodes.AnyJoin() | nodes.ComparisonJoin():
            left = _picked(inputs[0], node.left_projection_map)
            if node.join_type in ("SEMI", "ANTI", "MARK"):
                return left + _made(node.mark_index, node.join_type == "MARK")
            return left + _picked(inputs[1], node.right_projection_map)
    return scope
