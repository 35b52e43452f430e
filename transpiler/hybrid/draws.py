"""Samples and random numbers, as a SELECT that adds a column for each draw: the one form that BigQuery is given."""

from __future__ import annotations

from transpiler.hybrid import shapes, syntax
from transpiler.hybrid.syntax import Node, column, function_name, numbered, select, value_name, walk

_ALIAS = "drawn"
_ESTIMATES = {"approx_count_distinct", "approx_quantile", "reservoir_quantile", "approx_top_k"}
_RANDOM = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"}


def draws_in(query: Node) -> tuple[str, ...]:
    """What has no single answer in DuckDB either."""
    names = ("a sample" if _is_unseeded(node.get("sample")) else function_name(node) for node in walk(query))
    return tuple(dict.fromkeys(name for name in names if name in {"a sample", *_ESTIMATES, *_RANDOM}))


def with_draws_as_columns(query: Node) -> Node:
    if shapes.calls_any(query, {"setseed"}):
        return query

    def rule(node: Node) -> Node | None:
        if node.get("type") != "SELECT_NODE" or node["from_table"]["type"] in ("EMPTY", "EXPRESSION_LIST"):
            return None
        return _drawing(_sampled(node) if _is_unseeded(node.get("sample")) else node)

    return syntax.rewrite_upwards(query, rule)  # type: ignore[no-any-return]


def _is_unseeded(sample: Node | None) -> bool:
    return bool(sample and not sample.get("repeatable"))


def _sampled(block: Node) -> Node:
    sample, rest = block["sample"], syntax.without(block, "sample", "from_table")
    names = syntax.columns_in(rest)
    rows = select(numbered([*(column(*name) for name in names), syntax.call("random")]), block["from_table"])
    *kept, draw = (column(_ALIAS, value_name(index)) for index in range(len(names) + 1))
    size = sample["sample_size"].get("value", 0)
    picked = select(numbered(kept), syntax.subquery(rows, _ALIAS))
    if sample.get("is_percentage") and sample["method"] != "Reservoir":
        picked["where_clause"] = {
            "class": "COMPARISON",
            "type": "COMPARE_LESSTHAN",
            "left": draw,
            "right": _number(size / 100),
        }
    else:
        limit = (
            {"limit": _number(size), "limit_type": "PERCENTAGE"}
            if sample.get("is_percentage")
            else {"limit": syntax.integer(size)}
        )
        order = syntax.ascending(draw)
        picked["modifiers"] = [{"type": "ORDER_MODIFIER", "orders": [order]}, {"type": "LIMIT_MODIFIER", **limit}]
    return {
        **syntax.substitute(rest, dict(zip(names, kept, strict=True))),
        "from_table": syntax.subquery(picked, _ALIAS),
    }


def _number(value: float) -> Node:
    return syntax.cast(syntax.constant("STRING", repr(value)), "DOUBLE")


def _drawing(block: Node) -> Node:
    """A call that DuckDB makes once for each group, or for each element of a list, stays where it is."""
    given = syntax.conjuncts(block.get("where_clause"))
    drawing = [each for each in given if shapes.calls_any(each, {"random"})]
    rest = {**syntax.without(block, "from_table"), "where_clause": syntax.joined("AND", drawing)}
    aggregates = list(filter(shapes.is_aggregate, walk(rest, nested=False)))
    each_row = [aggregates, drawing] if aggregates or block.get("group_expressions") else rest
    nodes = walk(each_row, nested=False, stop=lambda node: node.get("class") == "LAMBDA")
    calls = [node for node in nodes if function_name(node) == "random"]
    if not calls or block.get("sample"):
        return block
    names = syntax.columns_in(rest)
    places = {key: column(_ALIAS, value_name(index)) for index, key in enumerate([*names, *map(id, calls)])}
    others = syntax.joined("AND", [each for each in given if not shapes.calls_any(each, {"random"})])
    rows = select(numbered([*(column(*name) for name in names), *calls]), block["from_table"], others)
    rest = syntax.rewrite(rest, lambda node: places.get(syntax.column_name(node) or id(node)), nested=False)
    return {**rest, "from_table": syntax.subquery(rows, _ALIAS)}
