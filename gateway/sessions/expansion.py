"""Makes a query stand alone: writes out views, relations, macros, variables and types, and names tables in full."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import NamedTuple

from gateway.core.text import sql_name, sql_text
from gateway.sessions.catalog import Catalog, Entry, Stored
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.local import Local, Values, values_for
from gateway.sessions.macros import Macros
from gateway.sessions.mentions import key_of
from gateway.sessions.syntax import Node, Path, become, children, ctes_of, function_of, kind_of, lowered, path_of, walk
from gateway.sessions.text import Text

# What DuckDB's relations call their steps, the Python objects that they read, and the query that they began as.
_STEP, SOURCE, UNNAMED = "__duckdb_s", "__duckdb_source_", "unnamed_relation_"
_SESSION_STATE = {"getvariable", "current_setting", "current_schema", "current_schemas", "current_database"}
_MAX_DEPTH = 100
TABLE_FIELDS = ("alias", "column_name_alias", "sample")


class _Scope(NamedTuple):
    ctes: Mapping[str, str | Node]
    """Each name's new name, or the query to write in its place."""
    lists: list[list[Node]]
    home: Path | None = None
    tables: Node | None = None
    """The FROM clause that columns belong to."""
    depth: int = 0


class Expansion:
    def __init__(self, local: Local, catalog: Catalog, values: Values) -> None:
        self.constructs: set[str] = set()
        """What the user wrote and a policy may ban, where the expanded query no longer tells."""
        self._local = local
        self._syntax = local.syntax
        self._catalog = catalog
        self._values = values
        self._macros = Macros(local, catalog)
        self._numbers = itertools.count(1)

    def expand(self, query: Node) -> None:
        self._visit(query, _Scope({}, []))
        while kind_of(query) == "SELECT_NODE" and (inner := _wrapped(query)):
            become(query, inner)

    def _visit(self, node: Node, scope: _Scope) -> None:
        kind = kind_of(node)
        if scope.depth > _MAX_DEPTH:
            raise SessionRefusalError(f"Views and macros are nested more than {_MAX_DEPTH} deep.")
        if kind.endswith("_QUERY_NODE"):
            raise SessionRefusalError(f"{kind.split('_')[0]} inside WITH cannot be used with remote tables.")
        if "cte_map" in node:
            self._query(node, scope)
        elif kind == "BASE_TABLE":
            self._table(node, scope)
        elif kind == "TABLE_FUNCTION":
            self._table_function(node, scope)
        elif kind == "SHOW_REF" and node["show_type"] != "SUMMARY":
            return
        elif kind == "column_ref":
            self._column(node, scope)
        elif kind == "type" and key_of(node["type_name"]) in self._catalog.mentions.defined:
            (column,) = self._local.columns(f"SELECT NULL::{sql_name(*path_of(node))}")
            become(node, self._syntax.expression(f"NULL::{column.type}")["type_expr"], "alias")
        elif kind not in ("function", "window") or not self._function(node, scope):
            if kind == "subquery" or (kind == "SUBQUERY" and not _is_relations_own(node) and not _is_ours(node)):
                self.constructs.add("Subquery")
            if enum := node.get("pivot_enum"):
                self._pivot_values(node, enum)
            for child in children(node):
                self._visit(child, scope)

    def _query(self, node: Node, scope: _Scope) -> None:
        kept: list[Node] = []
        for entry in ctes_of(node):
            name, body = entry["key"].lower(), entry["value"]["query_node"]
            if self._catalog.mentions.knows(name):  # it would hide a table from the views that are written out
                entry["key"] += f"_{next(self._numbers)}_"
            inner = scope._replace(lists=[*scope.lists, list(kept)])
            if kind_of(body) == "RECURSIVE_CTE_NODE":
                body["cte_name"] = entry["key"]
                inner = inner._replace(ctes={**scope.ctes, name: entry["key"]})
            is_step = name.startswith(_STEP) or _reads_one_source(body)
            self._visit(body, inner)
            scope = scope._replace(ctes={**scope.ctes, name: body if is_step else entry["key"]})
            kept += [] if is_step else [entry]
        node["cte_map"] = {"map": kept}
        scope = scope._replace(lists=[*scope.lists, kept], tables=node.get("from_table"))
        items = [(item, deepcopy(item)) for item in node.get("select_list") or () if not item.get("alias")]
        for child in sorted(children(node), key=lambda child: child is not scope.tables):
            if child is not node["cte_map"]:
                self._visit(child, scope)
        if scope.tables and any(each.get("column_names", [""])[-1].lower() == "rowid" for each in walk(node)):
            self._number_rows(node, scope.tables)
        for item, written in items:
            is_named = kind_of(written) == "column_ref" or any(kind_of(each) == "star" for each in _own(written))
            if item != written and not is_named:
                item["alias"] = self._syntax.expression_sql(written)

    def _number_rows(self, query: Node, tables: Node) -> None:
        """A remote table's `rowid` is its row's place, until rows are deleted."""
        has_star = any(kind_of(each) == "star" for item in query["select_list"] for each in _own(item))
        for table in (each for each in _leaves(tables) if kind_of(each) == "BASE_TABLE"):
            entry = self._catalog.entries().get(lowered(path_of(table)))
            if not entry or not (remote := self._catalog.remote_of(entry)):
                continue
            if "rowid" in [column.name.lower() for column in self._local.columns(f"FROM {entry.name}")]:
                continue
            if isinstance(remote, Stored) and remote.has_gaps:
                raise SessionRefusalError(
                    f"{entry.path[-1]} is remote and rows have left their places, so it has no rowid."
                )
            if not has_star:
                self._write_out(
                    table, self._syntax.query(f"SELECT *, row_number() OVER () - 1 AS rowid FROM {entry.name}")
                )

    def _table(self, node: Node, scope: _Scope) -> None:
        path = path_of(node)
        node["alias"] = node.get("alias") or ""
        cte = scope.ctes.get(path[-1].lower()) if len(path) == 1 or lowered(path[:-1]) == ("recurring",) else None
        if isinstance(cte, str):
            self._rename(node, (*path[:-1], cte))
        elif cte is not None:
            self._write_out(node, deepcopy(cte))
        elif entry := self._catalog.find(path, scope.home):
            if entry.is_view and self._catalog.remote_among(self._local.scans(f"FROM {entry.name}")):
                self._view(node, entry, scope)
            else:
                self._rename(node, entry.path)
        elif sql := self._relation(path):
            self._write_out(node, self._expanded(sql, _Scope({}, [], depth=scope.depth)))

    def _relation(self, path: Path) -> str | None:
        relation = self._local.relations.get(path[-1])
        return relation._registry_text() if relation is not None else self._catalog.shared.relations.get(path[-1])

    def _view(self, node: Node, view: Entry, scope: _Scope) -> None:
        text = Text(view.sql)
        after_name = text.subject()[2]
        body = self._catalog.shared.views.get(view.oid) or text.between(text.find("AS", start=after_name) + 1)
        query = self._expanded(body, _Scope({}, [], view.path[:2], depth=scope.depth))
        if text[after_name] == "(":
            names = [column.name for column in self._local.columns(f"FROM {view.name}")]
            given = node.get("column_name_alias") or []
            node["column_name_alias"] = [*given, *names[len(given) :]]
        self._write_out(node, query)

    def _table_function(self, node: Node, scope: _Scope) -> None:
        name, call = function_of(node), node["function"]
        body = self._macros.expand(call, scope.home, lambda _: None, is_table=True) if name else None
        if body is not None:
            self.constructs.add("Macro")
        elif name in ("query", "query_table"):
            body = self._syntax.query(self._query_text(name, call))
        else:
            for argument in call.get("arguments") or ():
                self._visit(argument, scope)
            return
        self._visit(body, scope._replace(depth=scope.depth + 1))
        become(node, {**self._syntax.subquery(body), "alias": call["function_name"]}, *TABLE_FIELDS)

    def _query_text(self, name: str, call: Node) -> str:
        arguments = [{**each["expression"], "alias": ""} for each in call["arguments"]]
        for node in walk({"arguments": arguments}):
            if kind_of(node) == "column_ref":  # a table function takes a bare word for a string
                become(node, self._syntax.expression(sql_text(".".join(node["column_names"]))))
        sql = f"SELECT {self._syntax.expression_sql(*arguments)}"
        first, *by_name = self._local.rows(sql, values_for(call, self._values))[0]
        if name == "query":
            return str(first)
        tables = [sql_name(*Text(table).name(0)[0]) for table in ([first] if isinstance(first, str) else first)]
        return f" UNION ALL {'BY NAME ' * any(by_name)}".join(f"FROM {table}" for table in tables)

    def _function(self, node: Node, scope: _Scope) -> bool:
        body = self._macros.expand(node, scope.home, lambda argument: self._qualify(argument, scope), is_table=False)
        if body is not None:
            self.constructs.add("Macro")
            become(node, body, "alias")
            self._visit(node, scope._replace(depth=scope.depth + 1))
        elif node["function_name"].lower() in _SESSION_STATE:
            sql = self._syntax.expression_sql({**node, "alias": ""})
            become(node, self._syntax.expression(self._local.literal(sql, values_for(node, self._values))), "alias")
        else:
            return False
        return True

    def _qualify(self, argument: Node, scope: _Scope) -> None:
        """Puts its table's name before each column."""
        for column in [each for each in _own(argument) if len(each.get("column_names") or ()) == 1]:
            (name,) = column["column_names"]
            for table in _leaves(scope.tables) if scope.tables else ():
                query = self._syntax.within(scope.lists, self._syntax.all_of(table))
                found = self._local.columns_alone(query, self._values) or ()
                if name.lower() in [each.name.lower() for each in found]:
                    if not table.get("alias"):
                        table["alias"] = table.get("table_name") or function_of(table) or f"_{next(self._numbers)}_"
                    column["column_names"] = [table["alias"], name]
                    break

    def _column(self, node: Node, scope: _Scope) -> None:
        """Drops the schema from `schema.table.column`, since the table may get another."""
        names = node["column_names"]
        for length in (3, 2):
            if len(names) > length and self._catalog.find(tuple(names[:length]), scope.home):
                node["column_names"] = names[length - 1 :]
                return

    def _pivot_values(self, pivot: Node, enum: str) -> None:
        labels = self._local.rows(f"SELECT enum_range(NULL::{sql_name(enum)})")[0][0]
        listed = ", ".join(map(sql_text, labels))
        (written,) = self._syntax.table(f"t PIVOT (count(*) FOR x IN ({listed}))")["pivots"]
        become(pivot, written, "pivot_expressions")

    def _expanded(self, sql: str, scope: _Scope) -> Node:
        query = self._syntax.query(sql)
        self._visit(query, scope._replace(depth=scope.depth + 1))
        return query

    def _write_out(self, table: Node, query: Node) -> None:
        become(table, {**self._syntax.subquery(query), "alias": path_of(table)[-1]}, *TABLE_FIELDS)

    def _rename(self, table: Node, path: Path) -> None:
        rename(table, self._syntax.table(sql_name(*path)))


def rename(table: Node, other: Node) -> None:
    """Reads `other` in a table's place, under the table's name."""
    name = path_of(table)[-1]
    is_alike = kind_of(other) == "BASE_TABLE" and path_of(other)[-1].lower() == name.lower()
    become(table, {**other, "alias": "" if is_alike else name}, *TABLE_FIELDS, "at_clause")


def is_bare(query: Node) -> bool:
    """Whether a query is `SELECT * FROM ...` with no other clause but its modifiers."""
    if kind_of(query) != "SELECT_NODE" or len(query["select_list"]) != 1 or kind_of(query["select_list"][0]) != "star":
        return False
    star = {field for field, value in query["select_list"][0].items() if value}
    clauses = ("where_clause", "group_expressions", "group_sets", "having", "qualify", "sample")
    is_plain = star <= {"class", "type", "query_location", "query_location_length"}
    return is_plain and query["aggregate_handling"] == "STANDARD_HANDLING" and not any(map(query.get, clauses))


def _wrapped(query: Node) -> Node | None:
    """The query that a relation's `SELECT * FROM (...)` only passes on."""
    table = query["from_table"]
    if not is_bare(query) or query.get("modifiers") or ctes_of(query) or kind_of(table) != "SUBQUERY":
        return None
    is_plain = _is_relations_own(table) and not table.get("sample") and not table.get("column_name_alias")
    return table["subquery"]["node"] if is_plain else None


def _is_relations_own(table: Node) -> bool:
    return bool(table.get("alias", "").startswith((UNNAMED, SOURCE)))


def _is_ours(table: Node) -> bool:
    return any(item["alias"].startswith("duckbq_") for item in table["subquery"]["node"].get("select_list") or ())


def _reads_one_source(query: Node) -> bool:
    return is_bare(query) and query["from_table"].get("table_name", "").startswith(SOURCE)


def _own(expression: Node) -> Iterator[Node]:
    """An expression's nodes, without those of its subqueries."""
    yield expression
    for child in children(expression):
        if child is not expression.get("subquery"):
            yield from _own(child)


def _leaves(table: Node) -> list[Node]:
    return [*_leaves(table["left"]), *_leaves(table["right"])] if kind_of(table) == "JOIN" else [table]
