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


def partial_aggregate(block: Node, rest: Node, remote: Remote, alias: str) -> tuple[Node, Node] | None:
    """A query over the block's FROM and WHERE, and `rest`, the other clauses, over its columns as `alias`."""
    source = block["from_table"]
    spanning = [node for node in walk(rest, nested=False, stop=shapes.spans_rows) if shapes.spans_rows(node)]
    measures = [node for node in spanning if node["type"] != "GROUPING_FUNCTION"]
    if not (measures or block.get("group_expressions") or shapes.is_plain_distinct(block)):
        return None
    if block.get("sample") or shapes.calls_any(rest, remote.volatile) or not all(map(_has_two_steps, measures)):
        return None
    sent: dict[Any, Node] = {}

    def send(value: Node) -> Node:
        sent.setdefault(key := syntax.identity(value), value)
        return column(alias, value_name(list(sent).index(key)))

    def stays_local(measure: Node) -> bool:
        operands = [
            each for each in (*arguments(measure), measure.get("filter")) if each and not syntax.is_column(each)
        ]
        return bool(measure.get("distinct")) or any(remote.may_raise(each, source) for each in operands)

    local = {id(each) for each in measures if stays_local(each)}
    if any(id(each) in local and not _counts_rows_or_values(each) for each in measures):
        return None

    def rule(node: Node) -> Node | None:
        if syntax.is_column(node):
            return send(node)
        if not shapes.is_aggregate(node):
            return None
        if id(node) not in local:
            return _second_step(node, send)
        if node.get("distinct") or function_name(node) in _IGNORING_REPEATS:
            return None
        tests = [syntax.operator("IS_NOT_NULL", each) for each in arguments(node)] + syntax.conjuncts(
            node.get("filter")
        )
        keep = syntax.rewrite(syntax.in_turn(tests[::-1]), rule, nested=False)
        return _total(call("sum", send(call("count_star")), filter=keep))

    second = syntax.rewrite(rest, rule, nested=False)
    keys = [index for index, each in enumerate(sent.values()) if syntax.is_column(each)]
    groups = {"group_expressions": list(filter(syntax.is_column, sent.values())), "group_sets": [[*range(len(keys))]]}
    first = syntax.select(syntax.numbered(sent.values()), source, block["where_clause"], **groups)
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


def _second_step(measure: Node, send: Callable[[Node], Node]) -> Node:
    name = function_name(measure)
    if name in ("avg", "mean"):
        parts = (call(each, *arguments(measure), filter=measure.get("filter")) for each in ("sum", "count"))
        return call("/", *(syntax.cast(call("sum", send(each)), "DOUBLE") for each in parts))
    return _total(call("sum", send(measure))) if name.startswith("count") else call(name, send(measure))


def _total(counts: Node) -> Node:
    return syntax.cast(syntax.operator("COALESCE", counts, syntax.integer(0)), "BIGINT")


def _has_look_alikes(type_: pa.DataType) -> bool:
    """0.0 groups with -0.0, and 30 days with a month, yet a local function can tell them apart."""
    return bool(pa.types.is_floating(type_) or pa.types.is_interval(type_) or pa.types.is_nested(type_))
