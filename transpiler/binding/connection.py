"""A DuckDB that holds schemas only, and can reach no file, network, extension or Python variable."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

import duckdb
import msgspec
import pyarrow as pa

from transpiler import limits
from transpiler.binding import nodes
from transpiler.binding.growth import check_simple_cases
from transpiler.deadline import check_time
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
    "async_threads": 0,  # a forked child aborts when it frees them
    "pivot_filter_threshold": 1_000_000,  # plans every PIVOT as filtered aggregates
    "memory_limit": f"{limits.DUCKDB_MEGABYTES}MB",
    "temp_directory": "",
}
# As a subquery, the plan's top names every result column.
_PREFIX = "FROM ("
PLAN_OFFSET = len(_PREFIX)
_PARSE = "json_serialize_sql(?, skip_null := true, skip_empty := true, skip_default := true)"
_PLAN = "json_serialize_plan(?, optimize := false)"
_KEPT_TABLES = 256
_T = TypeVar("_T")
_FAILED = '{"error":true'


def invalid(message: str, span: tuple[int, int] | None = None) -> InvalidQueryError:
    reason = " ".join(re.split(r"\n+LINE \d+:", message)[0].split())
    reason += "" if reason.endswith((".", "?", "!")) else "."
    return InvalidQueryError("InvalidQuery", reason, "Please correct the query.", span=span)


_ahead: list[duckdb.DuckDBPyConnection] = []


def start_ahead() -> None:
    """Starts the next transpiler's DuckDB. That frees the interpreter, so another thread can import the rest."""
    if not _ahead:
        _ahead.append(duckdb.connect(config=_SEALED))


def _started() -> duckdb.DuckDBPyConnection:
    try:
        return _ahead.pop()
    except IndexError:
        return duckdb.connect(config=_SEALED)


class SealedConnection:
    """Not safe to share between threads: the transpiler holds a lock around it."""

    def __init__(self, time_zone: str) -> None:
        self._connection = _started()
        self._constant_bytes = self._constant_values = 0
        """What has been evaluated for the latest plan."""
        self._connection.execute(f"SET TimeZone = {text_literal(time_zone)}")
        self._connection.execute(f"SET max_execution_time = {limits.DUCKDB_SECONDS * 1000}")
        self._connection.execute(
            "PRAGMA disable_optimizer; SET enable_external_access = false; SET lock_configuration = true"
        )
        self._planned: tuple[str, str] | None = None
        self._schemas: dict[tuple[str, ...], tuple[pa.Schema, tuple[Type, ...]]] = {}
        self._connection.execute(  # with Python's parameters, each would be bound again on every call
            f"PREPARE parse AS SELECT {_PARSE}; PREPARE plan AS SELECT {_PLAN};"
            f"PREPARE parse_and_plan AS SELECT {_PARSE}, {_PLAN}"
        )

    def execute(self, sql: str, parameters: Parameters | None = None) -> list[tuple[Any, ...]]:
        self._planned = None  # any statement may change what a name means
        return self._visit(lambda: self._connection.execute(sql, parameters).fetchall())

    def _prepared(self, name: str, *texts: str) -> tuple[str, ...]:
        return self.execute(f"EXECUTE {name}({', '.join(map(text_literal, texts))})")[0]

    def evaluate(self, expression: str, parameters: Parameters | None = None) -> pa.Array:
        connection: Any = self._connection  # `sql` ends in this private call, but binds once more before it
        table = self._visit(lambda: connection._submit(f"SELECT {expression} AS v", parameters, "arrow").arrow_table())
        values = table.column(0).chunk(0)
        self._count(_leaves(values), values.nbytes)
        return values

    def evaluate_plainly(self, expression: str) -> tuple[Any, str]:
        """As a Python value, with the name of its type."""
        ((value,),) = self.execute(f"SELECT {expression} AS v")
        self._count(1, len(value) if isinstance(value, str) else 0)
        return value, str(self._connection.description[0][1])

    def _count(self, values: int, size: int) -> None:
        self._constant_values += values
        self._constant_bytes += size
        if self._constant_bytes > limits.CONSTANT_BYTES or self._constant_values > limits.CONSTANT_VALUES:
            raise too_many_constants()

    def _visit(self, work: Callable[[], _T]) -> _T:
        check_time()
        try:
            return work()
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from None
            raise
        except duckdb.InterruptException:
            check_time()
            raise limits.too_large(f"{limits.DUCKDB_SECONDS} seconds of work in one constant") from None
        except duckdb.OutOfMemoryException:
            raise _too_much_memory() from None
        except duckdb.Error as error:
            raise invalid(str(error)) from None

    @contextmanager
    def one_instant(self) -> Iterator[None]:
        """Within a transaction the clock stands still, for the binder and for each constant that is evaluated."""
        try:
            self.execute("BEGIN")
            yield
        finally:
            with suppress(duckdb.TransactionException):  # Ctrl-C came before it began
                self._connection.rollback()

    def forget(self, key: tuple[str, ...]) -> None:
        if self._schemas.pop(key, None) is not None:
            self.execute(f"DROP TABLE {'.'.join(map(quoted, key))}")

    def make_room(self, needed: Container[tuple[str, ...]]) -> None:
        """Forgets the oldest tables beyond a limit: a long session can name ever new ones."""
        for key in list(islice(self._schemas, max(len(self._schemas) - _KEPT_TABLES, 0))):
            if key not in needed:
                self.forget(key)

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

    def parse(self, sql: str, *, then_plan: bool = False) -> dict[str, Any]:
        """The syntax tree. A query that need not be measured first is planned at once: each visit has a fixed cost."""
        check_simple_cases(sql)
        if then_plan:
            text, plan = self._prepared("parse_and_plan", sql, _wrapped(sql))
            self._planned = sql, plan
        else:
            (text,) = self._prepared("parse", sql)
        if text.startswith(_FAILED):
            if "Only SELECT" in text and re.search(r"\bpivot", sql, re.I):
                reason = "Without a value list its columns depend on the data."
                raise TranspilationError("Pivot", reason, hint="list the values: ON column IN ('a', 'b')")
            raise _failure(text, 0)
        (statement,) = msgspec.json.decode(text)["statements"]
        return statement["node"]  # type: ignore[no-any-return]

    def plan_text(self, sql: str) -> str:
        """As `json_serialize_plan` gives it, which may be an error."""
        planned, self._planned = self._planned, None
        return planned[1] if planned and planned[0] == sql else self._prepared("plan", _wrapped(sql))[0]

    def plan(self, sql: str) -> nodes.Projection:
        self._constant_bytes = self._constant_values = 0
        if (text := self.plan_text(sql)).startswith(_FAILED):
            raise _failure(text, PLAN_OFFSET)
        try:
            return nodes.decode(text)
        except msgspec.DecodeError as error:
            reason = f"DuckDB's plan holds something that is not translated: {str(error).split(' - at ')[0]}."
            raise TranspilationError("UnknownPlanNode", reason) from None

    def describe(self, sql: str, parameters: Parameters | None) -> list[tuple[str, str]]:
        """The result's names and types."""
        return [row[:2] for row in self.execute(f"DESCRIBE {sql}", parameters)]


def _leaves(values: pa.Array) -> int:
    if pa.types.is_struct(values.type):
        return sum(map(_leaves, values.flatten()))
    return max(len(values), _leaves(values.values)) if pa.types.is_list(values.type) else len(values)


def too_many_constants() -> TranspilationError:
    return limits.too_large(f"{limits.CONSTANT_VALUES:,} values or {limits.CONSTANT_BYTES // 10**6} MB of constants")


def _too_much_memory() -> TranspilationError:
    return limits.too_large(f"{limits.DUCKDB_MEGABYTES} MB of constants and expressions for DuckDB to hold")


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
    if error["error_type"].lower() == "out of memory":
        return _too_much_memory()
    if error["error_type"].lower() in ("serialization", "not implemented", "internal"):
        return TranspilationError("UnknownPlanNode", f"DuckDB cannot export this plan: {error['error_message']}.")
    return invalid(error["error_message"], span)
