"""The DuckDB that holds an empty stand-in for each table, and prints a bound query back as SQL."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import duckdb
import msgspec
import pyarrow as pa

from transpiler.binding.connection import Parameters
from transpiler.ir.duckdb_sql import text_literal

PUSHDOWN = ("filter_pushdown", "unused_columns", "limit_pushdown", "cte_inlining", "cte_filter_pusher")
"""Optimizers that move work towards the tables. None of them reads statistics, which call every stand-in empty."""
FOLDING = ("expression_rewriter",)
_SEALED: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "disable_database_invalidation": True,
}


def open_database(setup: Iterable[str], **settings: str | int) -> duckdb.DuckDBPyConnection:
    """A new DuckDB that can reach no file, network, extension or Python variable."""
    connection = duckdb.connect(config={**_SEALED, **settings})
    try:
        with suppress(duckdb.InvalidInputException):  # in Jupyter without ipywidgets, where there is no bar anyway
            connection.execute("SET enable_progress_bar = false")
        connection.execute("SET enable_external_access = false")
        for statement in setup:
            connection.execute(statement)
    except BaseException:
        connection.close()
        raise
    return connection


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def columns(self, sql: str, parameters: Parameters | None = None) -> list[tuple[str, str]]:
        """The result's names and types."""
        return [row[:2] for row in self._connection.sql(f"DESCRIBE {sql}\n", params=parameters or None).fetchall()]

    def arrow_schema(self, sql: str, parameters: Parameters | None, names: list[str]) -> pa.Schema:
        empty = self._connection.sql(f"FROM ({sql}\n) LIMIT 0", params=parameters or None).to_arrow_table()
        return empty.rename_columns(names).schema

    def bound(self, sql: str, parameters: Parameters | None = None, optimizers: Iterable[str] = ()) -> str:
        """The query with every name, star, macro, cast and subquery resolved."""
        with self._optimizing(optimizers):
            rows = self._connection.sql(f"EXPLAIN (SQL) {sql}\n", params=parameters or None).fetchall()
        return str(rows[-1][1])

    def path(self, table: str) -> tuple[str, ...]:
        """The catalog, schema and name of a table."""
        query = f"SELECT json_serialize_plan({text_literal(f'SELECT 1 FROM {table}')}, optimize := false)"
        (plan,) = msgspec.json.decode(self._connection.sql(query).fetchall()[0][0])["plans"]
        return tuple(plan["children"][0]["function_data"]["qualified_name"]["path"])

    def volatile(self, names: Iterable[str]) -> set[str]:
        """Those of the functions that can give another value at each call."""
        own = sorted(set(names) - builtin_functions().keys())
        asked = "SELECT lower(function_name) FROM duckdb_functions() WHERE stability = 'VOLATILE'"
        found = {name for (name,) in self._connection.sql(asked).fetchall()} if own else set()
        return found | {name for name, kind in builtin_functions().items() if kind == "volatile"}

    @contextmanager
    def _optimizing(self, optimizers: Iterable[str]) -> Iterator[None]:
        query = "SELECT current_setting('disabled_optimizers'), list(name) FROM duckdb_optimizers()"
        ((before, known),) = self._connection.sql(query).fetchall()
        self._connection.execute(f"SET disabled_optimizers = {text_literal(','.join({*known} - {*optimizers}))}")
        try:
            yield
        finally:
            self._connection.execute(f"SET disabled_optimizers = {text_literal(before)}")


@cache
def builtin_functions() -> dict[str, str]:
    """Each with its kind: aggregate, volatile or other."""
    with open_database(()) as connection:
        return dict(
            connection.sql("""
                SELECT lower(function_name), CASE
                    WHEN bool_or(function_type = 'aggregate') THEN 'aggregate'
                    WHEN bool_or(stability = 'VOLATILE') AND lower(function_name) != 'error' THEN 'volatile'
                    ELSE 'other' END
                FROM duckdb_functions() GROUP BY 1
            """).fetchall()
        )
