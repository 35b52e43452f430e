"""A DuckDB that holds schemas only, and can reach no file, network, extension or Python variable."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import msgspec
import pyarrow as pa

from transpiler import limits
from transpiler.binding import nodes
from transpiler.errors import InvalidQueryError, TranspilationError
from transpiler.ir.duckdb_sql import text_literal
from transpiler.tables import Table
from transpiler.types import Type, quoted

Parameters = Sequence[Any] | Mapping[str, Any]
_SEALED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "disable_database_invalidation": True,  # a fault on one query must not fail all that follow
    "threads": 1,
    "pivot_filter_threshold": 1_000_000,  # plans every PIVOT as filtered aggregates
    "memory_limit": "1GB",
}
# As a subquery, the plan's top names every result column.
_PREFIX = "FROM ("
PLAN_OFFSET = len(_PREFIX)
_PARSE = "json_serialize_sql(?, skip_null := true, skip_empty := true, skip_default := true)"
_PLAN = "json_serialize_plan(?, optimize := false)"
_PLANNED_UNSEEN = 300
"""A longer query is measured before it is planned: nested macros and reused aliases can double it at every level."""
_FAILED = '{"error":true'


def invalid(message: str, span: tuple[int, int] | None = None) -> InvalidQueryError:
    reason = " ".join(re.split(r"\n+LINE \d+:", message)[0].split())
    reason += "" if reason.endswith((".", "?", "!")) else "."
    return InvalidQueryError("InvalidQuery", reason, "Please correct the query.", span=span)


class SealedConnection:
    """Not safe to share between threads: the transpiler holds a lock around it."""

    def __init__(self, time_zone: str) -> None:
        self._connection = duckdb.connect(config=_SEALED)
        self.execute(f"SET TimeZone = {text_literal(time_zone)}")
        self.execute("PRAGMA disable_optimizer; SET enable_external_access = false; SET lock_configuration = true")
        self._schemas: dict[tuple[str, ...], tuple[pa.Schema, tuple[Type, ...]]] = {}
        self._parse, self._plan, self._parse_and_plan = self._connection.extract_statements(
            f"SELECT {_PARSE}; SELECT {_PLAN}; SELECT {_PARSE}, {_PLAN}"
        )

    def execute(self, sql: str | duckdb.Statement, parameters: Parameters | None = None) -> list[tuple[Any, ...]]:
        self._planned: tuple[str, str] | None = None  # any statement may change what a name means
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except duckdb.Error as error:
            raise invalid(str(error)) from None

    def evaluate(self, expression: str, parameters: Parameters | None = None) -> pa.Array:
        try:
            return self._connection.sql(f"SELECT {expression}", params=parameters).to_arrow_table().column(0).chunk(0)
        except duckdb.Error as error:
            raise invalid(str(error)) from None

    @contextmanager
    def one_instant(self) -> Iterator[None]:
        """Within a transaction the clock stands still, for the binder and for each constant that is evaluated."""
        self.execute("BEGIN")
        try:
            yield
        finally:
            self.execute("ROLLBACK")

    def forget(self, key: tuple[str, ...]) -> None:
        if self._schemas.pop(key, None) is not None:
            self.execute(f"DROP TABLE {'.'.join(map(quoted, key))}")

    def declare(self, key: tuple[str, ...], name: tuple[str, ...], table: Table) -> None:
        """Makes `name`, whose full name is `key`, an empty table with this schema."""
        schema = table.visible
        if self._schemas.get(key) == (schema, table.types):
            return
        target = ".".join(map(quoted, name))
        if len(name) == 3:
            self.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {quoted(name[0])}")
        if len(name) > 1:
            self.execute(f"CREATE SCHEMA IF NOT EXISTS {'.'.join(map(quoted, name[:-1]))}")
        try:
            empty = self._connection.from_arrow(pa.RecordBatchReader.from_batches(schema, []).__arrow_c_stream__())
        except duckdb.Error as error:
            raise invalid(f"DuckDB cannot hold the table {'.'.join(name)}: {error}") from None
        types = table.types[: len(schema)] or empty.types
        columns = (f"{quoted(column)} {type_}" for column, type_ in zip(empty.columns, types, strict=True))
        self.execute(f"CREATE OR REPLACE TABLE {target} ({', '.join(columns)})")
        self._schemas[key] = schema, table.types

    def parse(self, sql: str) -> dict[str, Any]:
        """The syntax tree. A short query is planned in the same visit, since each visit has a fixed cost."""
        if len(sql) <= _PLANNED_UNSEEN and sql.count("(") <= _PLANNED_UNSEEN // 20:
            text, plan = self.execute(self._parse_and_plan, [sql, _wrapped(sql)])[0]
            self._planned = sql, plan
        else:
            text = self.execute(self._parse, [sql])[0][0]
        if text.startswith(_FAILED):
            if "Only SELECT" in text and re.search(r"\bpivot", sql, re.I):
                reason = "Without a value list its columns depend on the data."
                raise TranspilationError("Pivot", reason, hint="list the values: ON column IN ('a', 'b')")
            raise _failure(text, 0)
        (statement,) = msgspec.json.decode(text)["statements"]
        return statement["node"]  # type: ignore[no-any-return]

    def plan(self, sql: str) -> nodes.Projection:
        planned, self._planned = self._planned, None
        text = planned[1] if planned and planned[0] == sql else self.execute(self._plan, [_wrapped(sql)])[0][0]
        if text.startswith(_FAILED):
            raise _failure(text, PLAN_OFFSET)
        try:
            return nodes.decode(text)
        except msgspec.DecodeError as error:
            reason = f"DuckDB's plan holds something that is not translated: {str(error).split(' - at ')[0]}."
            raise TranspilationError("UnknownPlanNode", reason) from None

    def describe(self, sql: str, parameters: Parameters | None) -> list[tuple[str, str]]:
        """The result's names and types."""
        return [row[:2] for row in self.execute(f"DESCRIBE {sql}", parameters)]


def _wrapped(sql: str) -> str:
    return f"{_PREFIX}{sql}\n)"


def _failure(text: str, offset: int) -> TranspilationError:
    error = msgspec.json.decode(text)
    span = None
    if place := re.fullmatch(r"\[(\d+),(\d+)\]", error.get("location", "")):
        start = max(0, int(place[1]) - offset)
        span = start, start + int(place[2])
    if error["error_message"].startswith("Max expression depth"):
        return limits.too_large(f"{limits.NESTING} levels of nesting")
    if error["error_type"].lower() in ("serialization", "not implemented", "internal"):
        return TranspilationError("UnknownPlanNode", f"DuckDB cannot export this plan: {error['error_message']}.")
    return invalid(error["error_message"], span)
