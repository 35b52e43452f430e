"""Aggregates in two steps, when a key or a filter is local: BigQuery groups by the columns that those read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from transpiler.hybrid import shapes, syntax
from transpiler.hybrid.remote import Remote
from transpiler.hybrid.syntax import Node, arguments, call, column, function_name, value_name, walk

_IGNORING_REPEATS = {"min", "max", "bool_and", "bool_or"}
_SUMMED = {"count", "count_star", "sum", "avg", "mean"}


def partial_aggregate(rows: Node, rest: Node, remote: Remote, alias: str) -> tuple[Node, Node] | None:
    """A query that groups `rows`, a FROM and a WHERE, and the SELECT `rest` over its columns as `alias`.

    `rest` may join them to other rows, of which each group then meets the same ones.
    """
    source = rows["from_table"]
    is_own = syntax.provided_by(source)
    spanning = [node for node in walk(rest, nested=False, stop=shapes.spans_rows) if shapes.spans_rows(node)]
    measures = [node for node in spanning if node["type"] != "GROUPING_FUNCTION"]
    if not (measures or rest.get("group_expressions") or shapes.is_plain_distinct(rest)):
        return None
    if rest.get("sample") or shapes.calls_any(rest, remote.volatile) or not all(map(_has_two_steps, measures)):
        return None
    sent: dict[Any, Node] = {}

    def send(value: Node) -> Node:
        sent.setdefault(key := syntax.identity(value), value)
        return column(alias, value_name(list(sent).index(key)))

    def can_send(value: Node) -> bool:
        if not all(map(is_own, syntax.columns_in(value))):
            return False
        return syntax.is_column(value) or not remote.may_raise(value, source)

    local = {id(each) for each in measures if each.get("distinct") or not all(map(can_send, arguments(each)))}
    if any(id(each) in local and not _counts_rows_or_values(each) for each in measures):
        return None

    def rule(node: Node) -> Node | None:
        if syntax.is_column(node):
            return send(node) if is_own(syntax.column_name(node)) else None
        if not shapes.is_aggregate(node):
            return None
        if id(node) not in local and (not node.get("filter") or can_send(node["filter"])):
            return _second_step(node, send, None)
        if id(node) not in local:
            return _second_step(syntax.without(node, "filter"), send, over_groups(node["filter"]))
        if node.get("distinct") or function_name(node) in _IGNORING_REPEATS:
            return None
        counted = [*syntax.conjuncts(node.get("filter")), *(syntax.operator("IS_NOT_NULL", x) for x in arguments(node))]
        return _second_step(call("count_star"), send, over_groups(syntax.in_turn(counted)))

    def over_groups(tree: Node | None) -> Any:
        return syntax.rewrite(tree, rule, nested=False)

    second = over_groups(rest)
    keys = [index for index, each in enumerate(sent.values()) if syntax.is_column(each)]
    groups = {"group_expressions": list(filter(syntax.is_column, sent.values())), "group_sets": [[*range(len(keys))]]}
    first = syntax.select(syntax.numbered(sent.values()), source, rows.get("where_clause"), **groups)
    translated = remote.translate(first) if keys else None
    if not translated or any(_has_look_alikes(translated.query.schema.types[index]) for index in keys):
        return None
    return first, second


def _has_two_steps(measure: Node) -> bool:
    if not shapes.is_aggregate(measure) or measure["order_bys"].get("orders") or measure.get("export_state"):
        return False
    name = function_name(measure)
    return name in _SUMMED or (name in _IGNORING_REPEATS and len(arguments(measure)) == 1)


def _counts_rows_or_values(measure: Node) -> bool:
    """Whether it can be computed from each distinct row and its count."""
    return bool(measure.get("distinct")) or function_name(measure) in {*_IGNORING_REPEATS, "count", "count_star"}


def _second_step(measure: Node, send: Callable[[Node], Node], keep: Node | None) -> Node:
    def combined(how: str, first_step: str) -> Node:
        return call(how, send(call(first_step, *arguments(measure), filter=measure.get("filter"))), filter=keep)

    name = function_name(measure)
    if name in ("avg", "mean"):
        return call("/", *(syntax.cast(combined("sum", each), "DOUBLE") for each in ("sum", "count")))
    if name.startswith("count"):
        return syntax.cast(syntax.operator("COALESCE", combined("sum", name), syntax.integer(0)), "BIGINT")
    return combined(name, name)


def _has_look_alikes(type_: pa.DataType) -> bool:
    """0.0 groups with -0.0, and 30 days with a month, yet a local function can tell them apart."""
    return bool(pa.types.is_floating(type_) or pa.types.is_interval(type_) or pa.types.is_nested(type_))
