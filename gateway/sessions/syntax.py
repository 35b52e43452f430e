"""DuckDB's syntax trees, as `json_serialize_sql` gives them."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import duckdb
import msgspec

from gateway.sessions.errors import SessionRefusalError

Node = dict[str, Any]
Path = tuple[str, ...]


class Syntax:
    """Parses and prints on a connection of its own, where a failure cannot abort the user's transaction."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def query(self, sql: str) -> Node:
        text = self._connection.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0]
        parsed = msgspec.json.decode(text)
        if parsed["error"]:
            raise SessionRefusalError(f"A session cannot take this statement apart: {parsed['error_message']}")
        return parsed["statements"][0]["node"]  # type: ignore[no-any-return]

    def change(self, sql: str) -> Node:
        """INSERT, UPDATE and DELETE have a tree only inside a WITH."""
        return ctes_of(self.query(f"WITH change AS ({sql}\n) SELECT 1"))[0]["value"]["query_node"]  # type: ignore[no-any-return]

    def expression(self, sql: str) -> Node:
        return self.query(f"SELECT {sql}")["select_list"][0]  # type: ignore[no-any-return]

    def table(self, sql: str) -> Node:
        return self.query(f"FROM {sql}")["from_table"]  # type: ignore[no-any-return]

    def subquery(self, query: Node) -> Node:
        table = self.table("(SELECT 1)")
        table["subquery"]["node"] = query
        return table

    def all_of(self, table: Node) -> Node:
        return {**self.query("FROM t"), "from_table": table}

    def within(self, ctes: list[list[Node]], query: Node) -> Node:
        """The query under these WITH lists, outermost first."""
        for entries in reversed([entries for entries in ctes if entries]):
            query = self.all_of(self.subquery(query)) if ctes_of(query) else dict(query)
            query["cte_map"] = {"map": deepcopy(entries)}
        return query

    def sql(self, query: Node) -> str:
        text = msgspec.json.encode({"error": False, "statements": [{"node": query}]}).decode()
        return self._connection.execute("SELECT json_deserialize_sql(?)", [text]).fetchall()[0][0]  # type: ignore[no-any-return]

    def expression_sql(self, *expressions: Node) -> str:
        return self.sql({**self.query("SELECT 1"), "select_list": expressions}).removeprefix("SELECT ")

    def table_sql(self, table: Node) -> str:
        return self.sql(self.all_of(table)).removeprefix("SELECT * FROM ")


def children(node: Node) -> Iterator[Node]:
    pending = list(node.values())[::-1]
    while pending:
        value = pending.pop()
        if type(value) is dict:
            yield value
        elif type(value) is list:
            pending += value[::-1]


def walk(node: Node) -> Iterator[Node]:
    """Parents first. A node that is changed meanwhile is followed as it then is."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(list(children(node)))


def scoped(node: Node, ctes: list[list[Node]] | None = None) -> Iterator[tuple[Node, list[list[Node]]]]:
    """Children first, each with the WITH lists that it can see."""
    ctes, own = ctes or [], ctes_of(node)
    for index, entry in enumerate(own):
        yield from scoped(entry, [*ctes, own[:index]])
    for child in children(node):
        if child is not node.get("cte_map"):
            yield from scoped(child, [*ctes, own] if own else ctes)
    yield node, ctes


def become(node: Node, other: Node, *kept: str) -> None:
    """Replaces a node where it stands, keeping those of these fields that it has a value for."""
    other = {**other, **{field: node[field] for field in kept if node.get(field)}}
    node.clear()
    node.update(other)


def kind_of(node: Node) -> str:
    """A table's or a query's kind. An expression's is its class in lower case, since both have a SUBQUERY."""
    kind = node["class"].lower() if "class" in node else node.get("type")
    return kind if isinstance(kind, str) else ""


def ctes_of(node: Node) -> list[Node]:
    return node["cte_map"].get("map") or [] if "cte_map" in node else []


def path_of(node: Node) -> Path:
    return tuple(node["qualified_name"]["path"])


def lowered(path: Path) -> Path:
    return tuple(part.lower() for part in path)


def function_of(table: Node) -> str:
    """The name of a table function, or nothing for any other node."""
    return table["function"].get("function_name", "").lower() if kind_of(table) == "TABLE_FUNCTION" else ""


def parameters_of(node: Node) -> set[str]:
    return {each["identifier"].lower() for each in walk(node) if kind_of(each) == "parameter"}
