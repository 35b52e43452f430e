"""DuckDB's syntax trees, as `json_serialize_sql` gives them. Nothing here changes a tree in place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from transpiler.binding.connection import SealedConnection, invalid

Node = dict[str, Any]
Name = tuple[str, ...]
"""Of a column, as (alias, column), or of a table."""

MARK = ("__mark_join_marker",)
"""The one column that has no alias: what a MARK join adds."""
NULL: Node = {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": "NULL_LITERAL"}}
_NESTED_QUERIES = ("subquery", "cte_map")
_INCIDENTAL = ("alias", "query_location", "query_location_length")


def parse(sql: str, connection: SealedConnection) -> Node:
    tree = msgspec.json.decode(connection.execute("SELECT json_serialize_sql(?, skip_default := true)", [sql])[0][0])
    if tree["error"]:
        raise invalid(tree["error_message"])
    return tree["statements"][0]["node"]  # type: ignore[no-any-return]


def spell(query: Node, connection: SealedConnection) -> str:
    tree = msgspec.json.encode({"error": False, "statements": [{"node": query}]}).decode()
    return str(connection.execute("SELECT json_deserialize_sql(?)", [tree])[0][0])


def walk(tree: Any, *, nested: bool = True, stop: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Every node, from left to right. Without `nested`, only those of this SELECT itself."""
    stack = [tree]
    while stack:
        if isinstance(node := stack.pop(), list):
            stack += reversed(node)
        elif isinstance(node, dict):
            yield node
            if not (stop and stop(node)):
                stack += [child for key, child in reversed(node.items()) if nested or key not in _NESTED_QUERIES]


def rewrite(tree: Any, rule: Callable[[Node], Node | None], *, nested: bool = True) -> Any:
    """From the top down. What `rule` returns is not visited, and an expression keeps its alias."""
    if isinstance(tree, list):
        return [rewrite(item, rule, nested=nested) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if (replacement := rule(tree)) is not None:
        return named(replacement, tree.get("alias", "")) if "class" in tree else replacement
    return {
        key: rewrite(child, rule, nested=nested) if nested or key not in _NESTED_QUERIES else child
        for key, child in tree.items()
    }


def rewrite_upwards(tree: Any, rule: Callable[[Node], Node | None]) -> Any:
    """Children first."""
    if isinstance(tree, list):
        return [rewrite_upwards(item, rule) for item in tree]
    if not isinstance(tree, dict):
        return tree
    node = {key: rewrite_upwards(child, rule) for key, child in tree.items()}
    if (replacement := rule(node)) is None:
        return node
    return named(replacement, node.get("alias", "")) if "class" in node else replacement


def substitute(tree: Any, columns: Mapping[Name, Node]) -> Any:
    return rewrite(tree, lambda node: columns.get(column_name(node)), nested=False)


def replaced(block: Node, old: Node, new: Node) -> Node:
    return rewrite(block, lambda node: new if node == old else None, nested=False)  # type: ignore[no-any-return]


def identity(tree: Any) -> Any:
    """Equal for expressions that are written alike."""
    if isinstance(tree, list):
        return tuple(map(identity, tree))
    if not isinstance(tree, dict):
        return tree
    return frozenset((key, identity(child)) for key, child in tree.items() if key not in _INCIDENTAL)


# Reading


def column_name(node: Node) -> Name:
    """Empty unless the node is a column."""
    return tuple(node["column_names"]) if node.get("class") == "COLUMN_REF" else ()


def is_column(node: Node) -> bool:
    """A lambda's parameter is written like a column with no alias."""
    name = column_name(node)
    return len(name) > 1 or name == MARK


def columns_in(tree: Any) -> list[Name]:
    return list(dict.fromkeys(column_name(node) for node in walk(tree, nested=False) if is_column(node)))


def provided_by(source: Node) -> Callable[[Name], bool]:
    """Whether a column comes from this FROM item."""
    nodes = list(walk(source, nested=False))
    aliases = {node.get("alias") for node in nodes if "class" not in node}
    marks = any(node.get("join_type") == "MARK" for node in nodes)
    return lambda name: marks if name == MARK else len(name) > 1 and name[0] in aliases


def function_name(node: Node) -> str:
    """Empty unless the node is a call, over a window or not."""
    return str(node.get("function_name", "")).lower()


def arguments(call: Node) -> list[Node]:
    return [each["expression"] for each in call.get("arguments", ())]


def table_name(node: Node) -> Name:
    """Empty unless the node reads a table or a CTE."""
    return tuple(node["qualified_name"]["path"]) if node.get("type") == "BASE_TABLE" else ()


def conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    return [condition] if condition else []


def modifiers(query: Node, kind: str) -> list[Node]:
    return [each for each in query.get("modifiers", ()) if each["type"] == f"{kind}_MODIFIER"]


def without(node: Node, *keys: str) -> Node:
    return {key: child for key, child in node.items() if key not in keys}


# Building


def named(expression: Node, alias: str) -> Node:
    return {**expression, "alias": alias}


def column(*name: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": list(name)}


def constant(kind: str, text: str) -> Node:
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": kind, "text": text}}


def integer(value: int) -> Node:
    return constant("INTEGER", str(value))


def call(name: str, *args: Node, **fields: Any) -> Node:
    """A built-in function, whatever macros the user has."""
    return {
        "class": "FUNCTION",
        "type": "FUNCTION",
        "function_name": name,
        "catalog": "system",
        "schema": "main",
        "qualified_name": {"path": ["system", "main", name]},
        "order_bys": {"type": "ORDER_MODIFIER"},
        "arguments": [{"expression": named(each, "")} for each in args],
        **fields,
    }


def cast(value: Node, type_name: str) -> Node:
    type_ = {"class": "TYPE", "type": "TYPE", "type_name": type_name, "qualified_name": {"path": [type_name]}}
    return {"class": "CAST", "type": "OPERATOR_CAST", "child": value, "type_expr": type_}


def operator(kind: str, *children: Node) -> Node:
    return {"class": "OPERATOR", "type": f"OPERATOR_{kind}", "children": list(children)}


def joined(kind: str, conditions: Sequence[Node]) -> Node | None:
    """`kind` is AND or OR."""
    if len(conditions) < 2:
        return conditions[0] if conditions else None
    return {"class": "CONJUNCTION", "type": f"CONJUNCTION_{kind}", "children": list(conditions)}


def in_turn(conditions: Sequence[Node]) -> Node | None:
    """All must hold, and each is evaluated only on rows that passed those before it."""
    if len(conditions) < 2:
        return joined("AND", conditions)
    check = {"when_expr": conditions[0], "then_expr": in_turn(conditions[1:])}
    return {"class": "CASE", "type": "CASE_EXPR", "case_checks": [check], "else_expr": constant("BOOLEAN", "false")}


def ascending(key: Node) -> Node:
    return {"type": "ASCENDING", "null_order": "NULLS LAST", "expression": key}


def select(items: Iterable[Node], source: Node, where: Node | None = None, **clauses: Any) -> Node:
    return {
        "type": "SELECT_NODE",
        "cte_map": {},
        "select_list": list(items),
        "from_table": source,
        "where_clause": where,
        "aggregate_handling": "STANDARD_HANDLING",
        **clauses,
    }


def numbered(items: Iterable[Node]) -> list[Node]:
    """As a select list, which is never empty."""
    return [named(item, value_name(index)) for index, item in enumerate(list(items) or [integer(0)])]


def value_name(index: int) -> str:
    return f"v{index}"


def subquery(query: Node, alias: str, columns: Iterable[str] = ()) -> Node:
    return {"type": "SUBQUERY", "alias": alias, "subquery": {"node": query}, "column_name_alias": list(columns)}


def table(name: Name, alias: str = "", columns: Iterable[str] = ()) -> Node:
    catalog, schema, last = ("", "", *name)[-3:]
    return {
        "type": "BASE_TABLE",
        "alias": alias,
        "catalog_name": catalog,
        "schema_name": schema,
        "table_name": last,
        "qualified_name": {"path": list(name)},
        "column_name_alias": list(columns),
    }
