"""A policy judges the whole query, so that nothing that it denies runs locally in its place."""

from __future__ import annotations

from collections.abc import Iterator

from transpiler.binding.binder import Parsed
from transpiler.errors import TranspilationError
from transpiler.functions import FUNCTIONS
from transpiler.hybrid import shapes, syntax
from transpiler.hybrid.syntax import Node, function_name, walk
from transpiler.lowering.expressions import COMPARISONS, OPERATORS
from transpiler.policy import HYBRID, Policy

_SYNTAX = {**COMPARISONS, **OPERATORS, "COMPARE_NOT_IN": "in", "CASE_EXPR": "case", "GROUPING_FUNCTION": "grouping"}


def check_permitted(policy: Policy, parsed: Parsed, bound: Node | None, refusal: TranspilationError | None) -> None:
    if policy.relations >= HYBRID.relations and policy.functions >= HYBRID.functions:
        return
    if not bound:
        raise refusal or TranspilationError(
            "UnknownPlanNode", "The policy cannot be checked on this query.", final=True
        )
    nodes = list(walk(bound))
    names = [*parsed.functions, *(function_name(node) or _operator(node) for node in nodes)]
    constructs = [*parsed.statement.constructs, *(each for node in nodes for each in _relations(node))]
    policy.check(constructs, [FUNCTIONS[name].name for name in names if name in FUNCTIONS])


def _operator(node: Node) -> str:
    if node.get("class") == "CAST":
        return "try_cast" if node.get("try_cast") else "cast"
    return _SYNTAX.get(node["type"], "") if "class" in node else ""


def _relations(node: Node) -> Iterator[str]:
    held = {
        "Read": len(syntax.table_name(node)) > 1,
        "Project": "select_list" in node,
        "Filter": node.get("where_clause"),
        "Aggregate": node.get("group_expressions") or shapes.is_aggregate(node) or node.get("distinct_on_targets"),
        "GroupingSets": len(node.get("group_sets", ())) > 1,
        "Sort": "select_list" in node and syntax.modifiers(node, "ORDER"),
        "Fetch": node.get("type") == "LIMIT_MODIFIER",
        "Unnest": function_name(node) == "unnest",
    }
    return (name for name, is_held in held.items() if is_held)
