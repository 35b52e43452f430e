"""BigQuery has no ENUM. One can stand there as its text, in a query that never reads the order of its labels."""

from __future__ import annotations

from collections.abc import Iterator

from gateway.core.text import sql_text
from gateway.sessions.syntax import Node, Syntax, become, walk

_EQUALITIES = {"COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM"}
_BLIND_OPERATORS = {"COMPARE_IN", "COMPARE_NOT_IN", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "OPERATOR_COALESCE"}
_BLIND_OPERATORS |= {*_EQUALITIES, "OPERATOR_CAST", "CASE_EXPR"}
_BLIND_FUNCTIONS = {"count", "first", "last", "any_value", "lag", "lead", "first_value", "last_value"}
_BLIND_FIELDS = {"expressions", "groups", "partitions", "distinct_targets", "then_expr"}
_PICKS = {"arg_min", "arg_max", "min_by", "max_by"}


def ignores_label_order(plan: Node, but: Node | None) -> bool:
    """Whether a bound plan would give the same answer over text, leaving one of its sorts aside."""
    spared = {id(key) for key in but["orders"]} if but else set()
    return not any(_is_ranked(each) for node in walk(plan) if id(node) not in spared for each in _maybe_compared(node))


def last_sort(plan: Node) -> Node | None:
    """The query's own ORDER BY, if it sorts by nothing but the result's columns."""
    while plan["type"] in ("LOGICAL_LIMIT", "LOGICAL_MATERIALIZED_CTE"):
        plan = plan["children"][-1]
    is_sort = plan["type"] == "LOGICAL_ORDER_BY"
    return plan if is_sort and all(key["expression"]["type"] == "BOUND_REF" for key in plan["orders"]) else None


def sort_by_places(query: Node, sort: Node, syntax: Syntax) -> None:
    """Writes the `last_sort` again, with each label's place for its text."""
    if not any(_is_ranked(key["expression"]) for key in sort["orders"]):
        return
    keys = []
    for key in sort["orders"]:
        value = f"#{key['expression'].get('index', 0) + 1}"
        if _is_ranked(key["expression"]):
            value = f"list_position([{', '.join(map(sql_text, _labels(key['expression'])))}], {value})"
        keys.append(f"{value} {'DESC' if key['type'] == 'DESCENDING' else 'ASC'} {key['null_order']}")
    outer = syntax.query(f"FROM t ORDER BY {', '.join(keys)}")
    outer["modifiers"] += [each for each in query["modifiers"] if each["type"].startswith("LIMIT")]
    inner = {**query, "modifiers": [each for each in query["modifiers"] if each["type"] == "DISTINCT_MODIFIER"]}
    become(query, {**outer, "from_table": syntax.subquery(inner)})


def _maybe_compared(node: Node) -> Iterator[Node]:
    """A node's operands, but for those that it only passes on or tests for equality."""
    name = node.get("qname", {}).get("path", [""])[-1]
    if str(node.get("type")) in _BLIND_OPERATORS or node.get("comparison") in _EQUALITIES:
        return
    for field, value in node.items():
        operands = value if isinstance(value, list) else [value]
        if field == "children" and name in _PICKS:
            operands = operands[1:]
        if field not in _BLIND_FIELDS and not (field == "children" and name in _BLIND_FUNCTIONS):
            yield from (each for each in operands if isinstance(each, dict))


def _labels(expression: Node) -> list[str]:
    type_ = expression.get("return_type") or {}
    return list(type_["type_info"]["values"]) if type_.get("id") == "ENUM" else []


def _is_ranked(expression: Node) -> bool:
    """Whether it is an ENUM that sorts unlike its text."""
    labels = _labels(expression)
    return labels != sorted(labels)
