"""The DuckDB connection under a session. DuckDB's relations speak to it through the private calls used here."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import duckdb
import msgspec
import pyarrow as pa
from duckdb import _relation, _seam

from gateway.core.text import sql_name
from gateway.sessions.syntax import Node, Path, Syntax, parameters_of, walk
from gateway.sessions.text import Text

Values = Any
"""A statement's parameters: a sequence, a mapping or None."""
_T = TypeVar("_T")
_CALL = compile("_duckbq_work()", "<session>", "eval")
_PASSED_OVER = ("gateway.sessions", "duckdb.", "contextlib")


class Column(NamedTuple):
    name: str
    type: str
    collation: str = ""

    def cast(self, expression: str) -> str:
        collate = f" COLLATE {sql_name(self.collation)}" if self.collation else ""
        if self.type == '"NULL"':
            return f"NULL AS {sql_name(self.name)}"
        return f"CAST({expression} AS {self.type}){collate} AS {sql_name(self.name)}"


class Local:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection: Any = connection
        self.variables: dict[str, Any] = {}
        """The caller's Python variables, while a statement runs."""
        self.relations: dict[str, duckdb.DuckDBPyRelation] = {}
        """Those of them that are this session's relations."""
        self.held: list[object] = []
        """Rows that the present statement reads."""
        self._explain_output: str | None = None

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.connection.cursor())

    def see(self, variables: Mapping[str, Any], owner: object) -> None:
        self.relations = {
            name: self.own(value)
            for name, value in variables.items()
            if type(value) is duckdb.DuckDBPyRelation and value._con is owner
        }
        self.variables = {**variables, **self.relations}

    def own(self, relation: Any) -> duckdb.DuckDBPyRelation:
        """DuckDB reads a relation by name only if it belongs to the very connection."""
        twin = object.__new__(duckdb.DuckDBPyRelation)
        for slot in set(duckdb.DuckDBPyRelation.__slots__) - {"__weakref__"}:
            setattr(twin, slot, getattr(relation, slot))
        twin._con = self.connection
        return twin

    def call(self, method: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
        """DuckDB looks for frames among the variables of the Python frame that calls it."""
        return eval(_CALL, self.variables, {"_duckbq_work": partial(method, *arguments, **options)})  # type: ignore[no-any-return]

    def submit(self, sql: str, values: Values = None, form: str = "rows") -> Any:
        return self.call(self.connection._submit, sql, values or None, form)

    def rows(self, sql: str, values: Values = None) -> list[tuple[Any, ...]]:
        return self.submit(sql, values).fetchall()  # type: ignore[no-any-return]

    def arrow(self, sql: str, values: Values = None) -> pa.Table:
        return self.submit(sql, values, "arrow").arrow_table()

    def columns(self, sql: str, values: Values = None) -> list[Column]:
        """Binds without running. An error leaves a transaction usable."""
        names, types, *_ = self.call(self.connection._bind, sql, values=values or None)
        return [
            Column(name, str(type_), _seam.collation(type_) or "") for name, type_ in zip(names, types, strict=True)
        ]

    def columns_alone(self, query: Node, values: Values) -> list[Column] | None:
        """None for a query that needs the columns of those around it."""
        with suppress(duckdb.BinderException, duckdb.CatalogException):
            return self.columns(self.syntax.sql(query), values_for(query, values))
        return None

    def types_of(self, schema: pa.Schema) -> list[Column]:
        return self.columns(f"FROM {self.hold(pa.Table.from_batches([], schema))}")

    def hold(self, rows: Any) -> str:
        """A name for Arrow data or for a result of DuckDB's, until the next statement."""
        is_result = isinstance(rows, _seam.Result)
        handle = (self.connection._register_collection if is_result else self.connection._register_source)(rows)
        self.held.append(handle)
        return sql_name(handle.name)

    def select(self, rows: Any, columns: Sequence[Column]) -> str:
        """A query that gives Arrow data DuckDB's names and types again."""
        casts = ", ".join(column.cast(f"#{place}") for place, column in enumerate(columns, 1))
        return f"SELECT {casts} FROM {self.hold(rows)}"

    def scans(self, sql: str, values: Values = None) -> set[Path]:
        """The tables in the plan before it is optimized, which drops those that it knows to be empty."""
        explain = f"EXPLAIN (FORMAT json) {sql}"
        plans = dict(self.rows(explain, values)) if self._explain_output else {}
        if "logical_plan" not in plans:
            self._explain_output = self.rows("SELECT current_setting('explain_output')")[0][0]
            self.submit("SET explain_output = 'all'")
            plans = dict(self.rows(explain, values))
        return set(_tables_in({"plan": msgspec.json.decode(plans["logical_plan"])}))

    def restore_explain_output(self) -> None:
        if self._explain_output:
            self.submit(f"SET explain_output = '{self._explain_output}'")
            self._explain_output = None

    def literal(self, expression: str, values: Values) -> str:
        """An expression's present value, as SQL that needs nothing of this session."""
        text = Text(self.rows(f"EXPLAIN (SQL) SELECT {expression} AS v", values)[0][1])
        return text.between(1, text.end - 2).replace('"system".main.', "")


def _tables_in(plan: Node) -> Iterator[Path]:
    for node in walk(plan):
        if isinstance(name := node.get("Table"), str):
            yield tuple(part.lower() for part in _relation._split_qualified(name))


def callers_variables() -> dict[str, Any]:
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_PASSED_OVER):
        frame = frame.f_back
    return {**frame.f_globals, **frame.f_locals}


def values_for(query: Node, values: Values) -> dict[str, Any] | None:
    """DuckDB refuses a value that a statement has no place for."""
    if not values:
        return None
    given = values if isinstance(values, Mapping) else dict(enumerate(values, 1))
    used = parameters_of(query)
    return {str(name): value for name, value in given.items() if str(name).lower() in used} or None
