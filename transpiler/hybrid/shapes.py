"""What a SELECT in normal form does to its rows."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from transpiler.hybrid import syntax
from transpiler.hybrid.database import builtin_functions
from transpiler.hybrid.syntax import Node, function_name, walk

_ORDERED_AGGREGATES = {"first", "last", "arbitrary", "list", "array_agg", "string_agg", "group_concat", "listagg"}
_ORDERED_AGGREGATES |= {"mode", "lttb", "variant_group_object", "approx_top_k"}
_RANKS = {"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"}
_EXACT_AGGREGATES = {"count", "count_star", "min", "max", "bool_and", "bool_or"}
_BLOCKING_CLAUSES = ("group_expressions", "group_sets", "having", "qualify", "sample")


def is_aggregate(node: Node) -> bool:
    return node.get("class") == "FUNCTION" and builtin_functions().get(function_name(node)) == "aggregate"


def spans_rows(node: Node) -> bool:
    """Whether an expression's value comes from several rows, or makes several."""
    special = node.get("class") in ("WINDOW", "SUBQUERY", "STAR") or node.get("type") == "GROUPING_FUNCTION"
    return special or is_aggregate(node) or function_name(node) == "unnest"


def leaves(tree: Any) -> list[Node]:
    """The columns, aggregates, windows and unnested values from which a SELECT's expressions are computed."""
    found = (node for node in walk(tree, nested=False, stop=spans_rows) if spans_rows(node) or syntax.is_column(node))
    return list({syntax.identity(node): node for node in found}.values())


def is_row_by_row(block: Node) -> bool:
    """Whether it only filters, computes and sorts."""
    return not (
        any(block.get(clause) for clause in _BLOCKING_CLAUSES)
        or len(block.get("modifiers", ())) > len(syntax.modifiers(block, "ORDER"))
        or any(map(spans_rows, walk([block["select_list"], block.get("modifiers")], nested=False)))
    )


def calls_any(tree: Any, names: Container[str]) -> bool:
    return any(function_name(node) in names for node in walk(tree))


def is_plain_distinct(block: Node) -> bool:
    """DuckDB prints DISTINCT as DISTINCT ON every column."""
    return any(
        {*map(syntax.identity, block["select_list"])} <= {*map(syntax.identity, each["distinct_on_targets"])}
        for each in syntax.modifiers(block, "DISTINCT")
        if each.get("distinct_on_targets")
    )


def is_repeatable(node: Node) -> bool:
    """Whether this node gives the very same rows each time. Sums of floats, ties and limits do not."""
    if node.get("type") == "SELECT_NODE" and syntax.modifiers(node, "DISTINCT"):
        return is_plain_distinct(node) and not node.get("sample")
    if function_name(node) and (node["class"] == "WINDOW" or is_aggregate(node)):
        return function_name(node) in _RANKS or (node["class"] != "WINDOW" and function_name(node) in _EXACT_AGGREGATES)
    return not (node.get("type") == "LIMIT_MODIFIER" or node.get("sample") or node.get("ref_type") == "ASOF")


def picks_a_mode(node: Node) -> bool:
    """DuckDB prints mode(x) as this, over the count of each value. Among equal counts its own hash decides."""
    keep = node.get("filter") or {}
    return (
        function_name(node) == "arg_max"
        and keep.get("type") == "OPERATOR_IS_NOT_NULL"
        and syntax.identity(keep["children"][0]) == syntax.identity(syntax.arguments(node)[0])
    )


def follows_row_order(node: Node) -> str | None:
    """The name of what the node does, if that depends on the order in which its rows arrive."""
    name = function_name(node)
    if node.get("class") == "WINDOW":
        counts_rows = "ROWS" in node["start"] + node["end"]
        if node.get("orders") or node.get("arg_orders") or name in _RANKS:
            return None
        return name if node["type"] != "WINDOW_AGGREGATE" or name in _ORDERED_AGGREGATES or counts_rows else None
    if name:
        unordered = name in _ORDERED_AGGREGATES and not node.get("order_bys", {}).get("orders")
        return name if unordered else "mode" if picks_a_mode(node) else None
    picks_rows = any(each.get("distinct_on_targets") for each in syntax.modifiers(node, "DISTINCT"))
    if picks_rows and not syntax.modifiers(node, "ORDER") and not is_plain_distinct(node):
        return "DistinctOn"
    if node.get("sample"):
        return "Sample" if node["sample"].get("repeatable") else None
    return "PositionalJoin" if node.get("ref_type") == "POSITIONAL" else None


def reads_positions(node: Node) -> bool:
    """Whether a row in the middle can decide its answer, which a trial of a few orders may never put there."""
    return bool(follows_row_order(node)) and not is_aggregate(node)
