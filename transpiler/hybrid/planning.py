"""Decides the split. DuckDB's own optimizer first moves filters, columns and limits towards the tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import duckdb
from substrait.plan_pb2 import Plan

from transpiler.binding.binder import Parsed, declare
from transpiler.binding.connection import Parameters, SealedConnection, invalid
from transpiler.catalog import Catalog, Entry, full_name
from transpiler.errors import TranspilationError
from transpiler.hybrid import draws, scans, shapes, syntax
from transpiler.hybrid.database import FOLDING, PUSHDOWN, Database
from transpiler.hybrid.normal_form import NormalForm, Unsplittable, for_bigquery, normal_form, tidied, with_constants
from transpiler.hybrid.permission import check_permitted
from transpiler.hybrid.remote import Remote
from transpiler.hybrid.split import Part, Sending, Split
from transpiler.hybrid.splitter import Piece, Splitter
from transpiler.hybrid.syntax import Name, Node, function_name, table_name, walk
from transpiler.ir.duckdb_sql import text_literal
from transpiler.policy import Policy
from transpiler.query import Query
from transpiler.tables import Table
from transpiler.types import quoted

_ROWS = "__duckbq_rows"
_SELF_DESCRIBING = {"current_query", "stats", "vector_type"}


def setup_for(parsed: Parsed, catalog: Catalog, connection: SealedConnection, time_zone: str) -> Iterator[str]:
    """Statements that make the query's tables, views and macros."""
    declare(parsed, catalog, connection)
    yield f"SET GLOBAL TimeZone = {text_literal(time_zone)}"
    for name, _ in _entries(parsed, catalog):
        if len(name) == 3:
            yield f"ATTACH IF NOT EXISTS ':memory:' AS {quoted(name[0])}"
        if len(name) > 1:
            yield f"CREATE SCHEMA IF NOT EXISTS {_spelled(name[:-1])}"
        columns = (f"{quoted(column)} {type_}" for column, type_ in connection.describe(f"FROM {_spelled(name)}", None))
        yield f"CREATE TABLE {_spelled(name)} ({', '.join(columns)})"
    yield from (definition.create() for definition in parsed.definitions)


class Planner:
    def __init__(
        self,
        parsed: Parsed,
        parameters: Parameters | None,
        catalog: Catalog,
        connection: SealedConnection,
        local: duckdb.DuckDBPyConnection,
        transpile: Callable[[str, bool], Query],
        any_type: bool,
    ) -> None:
        """`transpile` takes a part, and whether its rows are to be stored."""
        self._parsed = parsed
        self._parameters = parameters
        self._catalog = catalog
        self._connection = connection
        self._database = Database(local)
        self._transpile = transpile
        self._any_type = any_type

    def split(self, policy: Policy, refusal: TranspilationError | None, sending: Sending, store: bool) -> Split:
        text = self._parsed.text
        if name := min(_SELF_DESCRIBING.intersection(self._parsed.functions), default=None):
            reason = "It would describe the local part of the query, and not what you wrote."
            raise TranspilationError(name, reason, "Please remove it.", span=self._parsed.functions[name], final=True)
        try:
            columns = self._database.columns(text, self._parameters)
            schema = self._database.arrow_schema(text, self._parameters, [name for name, _ in columns])
        except duckdb.Error as error:
            raise (refusal if refusal and refusal.construct == "InvalidQuery" else invalid(str(error))) from None
        check_permitted(policy, self._parsed, self._bound, refusal)
        drawn = draws.draws_in(self._bound) if self._bound else ()
        split = Split(
            (), text, schema, refusals=(refusal,) if refusal else (), draws=drawn, reads_clock=self._parsed.reads_clock
        )
        # Only DuckDB's own plan over the tables' own rows meets them in DuckDB's order.
        if sending == "parts" and not (refusal and refusal.lacks_order):
            with suppress(Unsplittable, duckdb.Error):
                return self._largest_parts(split, columns, store)
        return self._last_resort(replace(split, sending="rows" if sending == "parts" else sending))

    def _largest_parts(self, split: Split, columns: list[tuple[str, str]], store: bool) -> Split:
        if (
            not self._bound
            or self._parsed.statement.names_rowid
            or not self._stored & {*map(table_name, walk(self._bound))}
        ):
            raise Unsplittable
        bound = with_constants(tidied(self._bound), self._volatile, self._evaluate)
        remote = self._remote(normal_form(draws.with_draws_as_columns(bound)))
        if (whole := remote.translate(remote.form.body)) and whole.query.schema == split.schema:
            query = self._transpile(whole.sql, True) if store else whole.query
            return replace(split, parts=Split.whole(query).parts, local_sql=None, is_rewritten=True, refusals=())
        splitter = Splitter(remote)
        rest = splitter.rest()
        stand_ins = [
            {"key": each.table, "value": {"query_node": each.query, "materialized": "CTE_MATERIALIZE_DEFAULT"}}
            for each in splitter.pieces
        ]
        if (
            self._database.columns(self._spell({**rest, "cte_map": {"map": stand_ins + rest["cte_map"]["map"]}}))
            != columns
        ):
            raise Unsplittable
        named = (each for each in remote.refusals if each.construct.lower() in self._parsed.functions)
        refusals = {each.construct: each for each in (*named, *split.refusals)}
        parts = *map(self._piece, splitter.pieces), *self._frames(rest)
        reader = _order_reader(rest, parts)
        has_one_answer = all(self._tables[path].table.row_order for path in self._stored)
        if reader and has_one_answer and any(map(shapes.reads_positions, walk(rest))):
            raise Unsplittable
        return replace(
            split,
            parts=parts,
            local_sql=self._spell(rest),
            is_rewritten=True,
            needs_one_thread=any(map(shapes.follows_row_order, walk(rest))),
            refusals=tuple(refusals.values()),
            order_reader=reader,
        )

    def _last_resort(self, split: Split) -> Split:
        """The user's own SQL, over stand-ins that hold every row that it can read."""
        remote = self._remote(NormalForm({}, {}))

        def source(path: Name) -> Node:
            width = len(self._tables[path].table.visible)
            return syntax.table(path, scans.ALIAS, map(syntax.value_name, range(width)))

        def can_send(path: Name, condition: Node) -> bool:
            if path not in self._stored or shapes.calls_any(condition, self._volatile):
                return False
            query = remote.can_test(condition, source(path))
            if not query or query.reads_clock or remote.may_raise(condition, source(path)):
                return False
            return split.sending == "rows" or any(scan.pruning_columns for scan in query.scans)

        names_rowid = self._parsed.statement.names_rowid
        if self._bound:
            needed = scans.needed_from_tables(self._bound, lambda *test: not names_rowid and can_send(*test))
        else:
            needed = {
                path: scans.Needed([*range(len(each.table.visible))], None) for path, each in self._tables.items()
            }
        parts = list(self._frames(self._bound))
        for path, (positions, condition) in needed.items():
            if path in self._stored:
                visible = self._tables[path].table.visible
                # A query that reads no column still counts the rows.
                items = [syntax.column(scans.ALIAS, syntax.value_name(index)) for index in positions] or [syntax.NULL]
                rows = syntax.select(syntax.numbered(items), source(path), condition)
                translated = remote.translate(rows)
                query = translated.query if translated else self._for_duckdb(rows, path, remote.refusals[-1])
                names = ", ".join(quoted(visible.names[index]) for index in positions or [0])
                parts.append(_stand_in(path, f"({names}) FROM {_ROWS}", query=query))
        unseen = "rowid" if names_rowid else None if self._bound else "query"
        reader = _order_reader(self._bound and tidied(self._bound), parts, unseen)
        one_thread = not self._bound or any(map(shapes.follows_row_order, walk(self._bound)))
        return replace(split, parts=tuple(parts), order_reader=reader, needs_one_thread=one_thread)

    def _for_duckdb(self, rows: Node, path: Name, refusal: TranspilationError) -> Query:
        """A table's rows, with a column that no GoogleSQL can return."""
        name, table = self._tables[path]
        if not self._any_type or table.hidden or not refusal.construct.startswith("Type "):
            raise refusal
        sql = self._spell(for_bigquery(rows, {path: name})) + _order_by(table, scans.ALIAS)
        schema = self._database.arrow_schema(self._spell(rows), None, [item["alias"] for item in rows["select_list"]])
        return Query("", schema, Plan(), sql, ordered=bool(table.row_order))

    @cached_property
    def _bound(self) -> Node | None:
        """None if DuckDB cannot print the query."""
        try:
            return syntax.parse(self._database.bound(self._parsed.text, self._parameters, PUSHDOWN), self._connection)
        except (duckdb.Error, TranspilationError):
            return None

    @cached_property
    def _tables(self) -> dict[Name, Entry]:
        """By the full name of each one's stand-in."""
        return {self._database.path(_spelled(entry.name)): entry for entry in _entries(self._parsed, self._catalog)}

    @cached_property
    def _stored(self) -> set[Name]:
        return {path for path, entry in self._tables.items() if entry.table.rows is None}

    @cached_property
    def _volatile(self) -> set[str]:
        return self._database.volatile(filter(None, map(function_name, walk(self._bound))))

    def _remote(self, form: NormalForm) -> Remote:
        names = {path: entry.name for path, entry in self._tables.items()}
        return Remote(form, names, self._stored, self._volatile, self._spell, lambda sql: self._transpile(sql, False))

    def _spell(self, query: Node) -> str:
        return syntax.spell(query, self._connection)

    def _evaluate(self, constants: list[Node]) -> list[Node]:
        """One that fails comes back as it is."""
        query = self._spell(syntax.select(syntax.numbered(constants), {"type": "EMPTY"}))
        folded = syntax.parse(self._database.bound(query, None, FOLDING), self._connection)
        return folded["select_list"] if folded["from_table"]["type"] == "EMPTY" else constants

    def _piece(self, piece: Piece) -> Part:
        """DuckDB's own types for the columns, which Arrow does not always tell."""
        empty = f"CREATE OR REPLACE TEMP TABLE {piece.table} AS FROM ({self._spell(piece.query)}) LIMIT 0"
        fill = f"INSERT INTO {piece.table} FROM {_ROWS}"
        return Part(empty, fill, f"DROP TABLE IF EXISTS {piece.table}", piece.translated.query)

    def _frames(self, reader: Node | None) -> Iterator[Part]:
        read = set(map(table_name, walk(reader)))
        for path, (_, table) in self._tables.items():
            if table.rows is not None and (path in read or not reader):
                shown = (
                    syntax.value_name(at) for at, name in enumerate(table.schema.names) if name not in table.hidden
                )
                yield _stand_in(
                    path, f"SELECT {', '.join(shown)} FROM {_ROWS}{_order_by(table, _ROWS)}", rows=table.rows
                )


def _order_by(table: Table, alias: str) -> str:
    """The table's row order, over columns that are named by their positions."""
    places = {name.lower(): syntax.value_name(index) for index, name in enumerate(table.schema.names)}
    keys = [
        f"{alias}.{places[name.lower()]}{' DESC' * descending} NULLS {'FIRST' if nulls_first else 'LAST'}"
        for name, descending, nulls_first in table.order_keys
    ]
    return f" ORDER BY {', '.join(keys)}" * bool(keys)


def _stand_in(path: Name, source: str, **contents: Any) -> Part:
    """It is made anew, so that its row ids start at zero."""
    table = _spelled(path)
    empty = f"CREATE OR REPLACE {'TEMP ' * (path[0] == 'temp')}TABLE {table} AS FROM {table} LIMIT 0"
    return Part(empty, f"INSERT INTO {table} {source}", empty, **contents)


def _order_reader(local: Node | None, parts: Iterable[Part], otherwise: str | None = None) -> str | None:
    if all(part.query is None or part.query.ordered for part in parts):
        return None
    return next(filter(None, map(shapes.follows_row_order, walk(local))), otherwise)


def _entries(parsed: Parsed, catalog: Catalog) -> list[Entry]:
    return [catalog[key] for key in dict.fromkeys(map(full_name, parsed.statement.tables)) if key in catalog]


def _spelled(name: Name) -> str:
    return ".".join(map(quoted, name))
