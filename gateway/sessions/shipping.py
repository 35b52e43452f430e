"""Turns an expanded query into one for the connection: its local parts become frames that go with it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import pyarrow as pa

from gateway.connection.staged import Staged
from gateway.core.text import sql_name
from gateway.sessions import enums
from gateway.sessions.catalog import Catalog, Entry, Remote, Stored, Target
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.expansion import TABLE_FIELDS, rename
from gateway.sessions.local import Column, Local, Values, values_for
from gateway.sessions.syntax import Node, become, children, ctes_of, function_of, kind_of, lowered, path_of, walk
from gateway.sessions.text import Text

_TRANSLATED = ("range", "generate_series", "unnest")
_TRAVELS_AS_TEXT = re.compile(r"ENUM\(.*\)|BIT|BIGNUM|TIME WITH TIME ZONE|UHUGEINT", re.S)
_NEEDS_THE_TYPE = re.compile(r"typeof|enum_\w+|can_cast_implicitly|cast_to_type")


@dataclass
class Shipment:
    query: Node
    tables: dict[str, Staged | pa.Table] = field(default_factory=dict)
    targets: list[tuple[Node, Target]] = field(default_factory=list)
    """Each place that reads a table of the target."""


class Shipping:
    def __init__(self, local: Local, catalog: Catalog, query: Node, values: Values) -> None:
        self._local = local
        self._syntax = local.syntax
        self._catalog = catalog
        self._values = values
        self._shipment = Shipment(query)
        self._written = deepcopy(query)
        self._sort: Node | None = None
        self._ctes = {entry["key"].lower() for node in walk(query) for entry in ctes_of(node)}
        self._needs_types = any(_NEEDS_THE_TYPE.fullmatch(node.get("function_name", "")) for node in walk(query))
        self._shipped: dict[str | Remote, Node] = {}

    def ship(self) -> Shipment:
        self._visit(self._shipment.query)
        for node in [each for each in walk(self._shipment.query) if kind_of(each) == "cast"]:
            self._cast_to_text(node)
        if self._sort:
            enums.sort_by_places(self._shipment.query, self._sort, self._syntax)
        return self._shipment

    def _visit(self, node: Node) -> None:
        if found := remote_at(node, self._catalog):
            self._remote(node, *found)
        elif "cte_map" in node and self._is_local(node) and self._local.columns_alone(node, self._values) is not None:
            become(node, self._syntax.all_of(self._frame(self._syntax.subquery(dict(node)))))
        elif self._is_source(node) and self._local.columns_alone(self._syntax.all_of(node), self._values) is not None:
            name = function_of(node) or node.get("table_name") or ""
            if kind_of(node) == "BASE_TABLE" and self._catalog.find(path_of(node)) is None:
                name = re.split(r"[/\\]", name)[-1].partition(".")[0]  # a file is known by its stem
            become(node, {**self._frame({**node, "alias": node.get("alias") or name}), "alias": name}, "alias")
        elif kind_of(node) == "BASE_TABLE" and not self._is_cte(node):
            self._local.columns(self._syntax.sql(self._syntax.all_of(node)))  # raises
        else:
            for child in children(node):
                self._visit(child)

    def _is_cte(self, node: Node) -> bool:
        path = lowered(path_of(node)) if kind_of(node) == "BASE_TABLE" else ("", "")
        return path[:-1] in ((), ("recurring",)) and path[-1] in self._ctes

    def _is_source(self, node: Node) -> bool:
        """A local table, view, frame or file, or DuckDB's catalog."""
        if kind_of(node) == "BASE_TABLE":
            return not self._is_cte(node) and not remote_at(node, self._catalog)
        return kind_of(node) == "SHOW_REF" or function_of(node) not in ("", *_TRANSLATED)

    def _is_local(self, query: Node) -> bool:
        nodes = list(nodes_that_run(query))
        own = {entry["key"].lower() for node in nodes for entry in ctes_of(node)}
        borrows = any(self._is_cte(node) and path_of(node)[-1].lower() not in own for node in nodes)
        is_remote = any(remote_at(node, self._catalog) for node in nodes)
        return not borrows and not is_remote and any(map(self._is_source, nodes))

    def _frame(self, table: Node) -> Node:
        query = self._syntax.all_of(table)
        sql, values = self._syntax.sql(query), values_for(query, self._values)
        if sql not in self._shipped:
            for entry in self._catalog.remote_among(self._local.scans(sql, values)):
                what = function_of(table) or table.get("table_name") or "This subquery"
                raise SessionRefusalError(f"{what} cannot read the remote table {entry.path[-1]}.")
            columns = self._local.columns(sql, values)
            plain = [Column(c.name, "VARCHAR" if _TRAVELS_AS_TEXT.fullmatch(c.type) else c.type) for c in columns]
            casts = ", ".join(column.cast(f"#{place}") for place, column in enumerate(plain, 1))
            rows = self._local.arrow(f"SELECT {casts} FROM ({sql})", values)
            self._shipped[sql] = self._typed(rows, rows.schema.names, columns, "")
        return self._syntax.table(self._syntax.table_sql(self._shipped[sql]))

    def _remote(self, node: Node, entry: Entry, remote: Remote) -> None:
        if isinstance(remote, Target):
            rename(node, self._syntax.table(sql_name(*remote.name)))
            self._shipment.targets.append((node, remote))
            return
        if remote not in self._shipped:
            columns = self._local.columns(f"FROM {entry.name}")
            clauses = f" WHERE {remote.condition}" if remote.condition else ""
            if remote.rows <= 1 and not remote.staged.info.table.row_order:
                clauses += " ORDER BY 0 + 0"  # one row is in order, so rows that are appended to it can be too
            self._shipped[remote] = self._typed(remote.staged, remote.columns, columns, clauses)
        table = self._syntax.table(self._syntax.table_sql(self._shipped[remote]))
        become(node, {**table, "alias": path_of(node)[-1]}, *TABLE_FIELDS)

    def _typed(self, rows: Staged | pa.Table, names: Sequence[str], columns: list[Column], clauses: str) -> Node:
        """Reads these of the rows' columns under DuckDB's names and types."""
        name = f"duckbq_table_{len(self._shipment.tables) + 1}"
        self._shipment.tables[name] = rows
        held = {column.name: column for column in columns_of(rows, self._local)}
        items = [
            f"{sql_name(own)} AS {sql_name(column.name)}"
            if self._is_alike(held[own], column)
            else column.cast(sql_name(own))
            for own, column in zip(names, columns, strict=True)
        ]
        if not clauses and items == [f"{sql_name(own)} AS {sql_name(own)}" for own in held]:
            return self._syntax.table(name)
        return self._syntax.table(f"(SELECT {', '.join(items)} FROM {name}{clauses})")

    def _is_alike(self, held: Column, wanted: Column) -> bool:
        return held[1:] == wanted[1:] or (held.type == "VARCHAR" and bool(self._labels_as_text(wanted.type)))

    def _labels_as_text(self, type_: str) -> str:
        """Those of an ENUM for which its text gives this query's answer."""
        text = Text(type_)
        if text[0] != "ENUM" or text[text.end - 1] != ")" or self._needs_types:
            return ""
        labels = [text.name(start)[0] for start, _ in text.split(2, text.end - 1)]
        return text.between(1) if labels == sorted(labels) or self._ignores_label_order else ""

    @cached_property
    def _ignores_label_order(self) -> bool:
        """But for its last ORDER BY, which is then noted."""
        for node in [each for each in walk(self._written) if kind_of(each) == "BASE_TABLE" and self._is_source(each)]:
            if columns := self._local.columns_alone(self._syntax.all_of({**node, "column_name_alias": []}), None):
                # DuckDB cannot print a plan that reads a frame.
                alike = self._syntax.table(f"(SELECT {', '.join(column.cast('NULL') for column in columns)})")
                become(node, {**alike, "alias": path_of(node)[-1]}, *TABLE_FIELDS)
        for node in [each for each in walk(self._written) if kind_of(each) == "parameter"]:
            sql = self._syntax.expression_sql({**node, "alias": ""})
            become(node, self._syntax.expression(self._local.literal(sql, values_for(node, self._values))), "alias")
        asked = "SELECT json_serialize_plan(?, optimize := false)"
        found = msgspec.json.decode(self._local.rows(asked, [self._syntax.sql(self._written)])[0][0])
        if found["error"]:
            return False
        plan = found["plans"][0]
        is_sorted = any(each["type"] == "ORDER_MODIFIER" for each in self._written["modifiers"])
        sort = enums.last_sort(plan) if is_sorted else None
        if not enums.ignores_label_order(plan, but=sort):
            return False
        self._sort = sort
        return True

    def _cast_to_text(self, cast: Node) -> None:
        if (cast.get("type_expr") or {}).get("type_name", "").upper() != "ENUM":
            return
        (column,) = self._local.columns(
            f"SELECT {self._syntax.expression_sql({**cast, 'child': self._syntax.expression('NULL')})}"
        )
        if not (labels := self._labels_as_text(column.type)) or any(map(_may_vary, walk(cast))):
            return
        # A cast that is bound to fail, whose message shows the value.
        failure = "NULL" if cast["try_cast"] else "('no label of the ENUM: ' || x)::INTEGER::VARCHAR"
        checked = self._syntax.expression(f"CASE WHEN x NOT IN {labels} THEN {failure} ELSE x END")
        value = {**self._syntax.expression("x::VARCHAR"), "child": cast["child"]}
        for node in [each for each in walk(checked) if kind_of(each) == "column_ref"]:
            become(node, value)
        become(cast, checked, "alias")


def _may_vary(node: Node) -> bool:
    """Whether it could give another value if it were written twice."""
    return kind_of(node) == "subquery" or node.get("function_name", "").lower().startswith(
        ("random", "uuid", "nextval")
    )


def columns_of(rows: Staged | pa.Table, local: Local) -> list[Column]:
    if not isinstance(rows, Staged) or not (table := rows.info.table).types:
        return local.types_of(rows.schema)
    types = dict(zip(table.schema.names, table.types, strict=True))
    nulls = ["NULL" if types[name].id == "NULL" else f"NULL::{types[name]}" for name in rows.schema.names]
    columns = local.columns(f"SELECT {', '.join(nulls)}")
    return [column._replace(name=name) for column, name in zip(columns, rows.schema.names, strict=True)]


def remote_at(node: Node, catalog: Catalog) -> tuple[Entry, Target | Stored] | None:
    """In an expanded query, a table has its full name."""
    entry = catalog.entries().get(lowered(path_of(node))) if kind_of(node) == "BASE_TABLE" else None
    remote = catalog.remote_of(entry)
    return (entry, remote) if entry and remote else None


def nodes_that_run(node: Node) -> Iterator[Node]:
    """Not those under DESCRIBE."""
    yield node
    if kind_of(node) != "SHOW_REF" or node["show_type"] == "SUMMARY":
        for child in children(node):
            yield from nodes_that_run(child)
