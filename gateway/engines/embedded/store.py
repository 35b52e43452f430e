"""The tables that can be written to: those of a `.duckdb` file, or of a database in memory."""

from __future__ import annotations

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb

from gateway.core.documents import replacing
from gateway.core.errors import BadInputError
from gateway.core.names import folded
from gateway.core.text import sql_name, sql_text
from gateway.engines.base import Name
from gateway.io.formats import brief
from gateway.io.tables import Source

DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")
_CATALOG = "duckbq_stored"
_TABLES = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = "
_PRIMARY_KEYS = """
SELECT schema_name, table_name, constraint_column_names FROM duckdb_constraints()
WHERE constraint_type = 'PRIMARY KEY' AND database_name = """
_OPEN_IN_THIS_PROCESS = "Unique file handle conflict"


@dataclass(frozen=True)
class _Borrowed:
    """A table of another DuckDB instance, as a stream that can be read many times."""

    connection: duckdb.DuckDBPyConnection
    table: str

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.connection.cursor().sql(f"FROM {self.table}").__arrow_c_stream__(requested_schema)


class Store:
    """A file is opened for writing only when a merge needs that, as it locks out everyone else."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, path: Path | None, create: bool) -> None:
        self._connection = connection
        self._path = path
        self._is_writable = False
        self._tables: list[tuple[str, str]] | None = None
        self._own_orders = cache(partial(_own_orders, connection))
        self._owner: duckdb.DuckDBPyConnection | None = None
        if path and create and path.is_file() and not path.stat().st_size:  # as mkstemp leaves it
            with replacing(path) as draft:
                draft.unlink()
                connection.execute(f"ATTACH {sql_text(str(draft))} AS fresh (TYPE duckdb); DETACH fresh")
                shutil.copymode(path, draft)
            self.open_for_writing()
        elif path and not path.exists():
            self.open_for_writing()
        elif path:
            try:
                self._attach(read_only=True)
            except duckdb.Error as error:
                # The user's own connection holds the file, as with like=. DuckDB shares its instance by path.
                with suppress(duckdb.Error):
                    self._owner = duckdb.connect(path) if _OPEN_IN_THIS_PROCESS in str(error) else None
                if self._owner is None:
                    raise self._cannot_open(error) from None

    def names(self) -> list[str]:
        return [table if schema == "main" else f"{schema}.{table}" for schema, table in self._listed()]

    def find(self, name: Name) -> tuple[str, Source] | None:
        for schema, table in self._listed():
            if folded((schema, table)) == folded(_schema_and_table(name)):
                path = ".".join((*name[:-1], table))
                if self._owner is None:
                    stored = sql_name(_CATALOG, schema, table)
                    return path, Source(stored, unsupported=self._own_orders(stored))
                borrowed = _Borrowed(self._owner, sql_name(schema, table))
                version = tuple(self._owner.execute(f"DESCRIBE {borrowed.table}").fetchall())
                return path, Source(borrowed, version, unsupported=_own_orders(self._owner, borrowed.table))
        return None

    def primary_key(self, source: Source) -> tuple[str, ...]:
        is_borrowed = isinstance(source.data, _Borrowed)
        name = source.data.table if isinstance(source.data, _Borrowed) else source.data
        if not isinstance(name, str):
            return ()
        database = "current_database()" if is_borrowed else sql_text(_CATALOG)
        connection = self._owner if self._owner and is_borrowed else self._connection
        for schema, table, columns in connection.execute(_PRIMARY_KEYS + database).fetchall():
            if name in (sql_name(schema, table), sql_name(_CATALOG, schema, table)):
                return tuple(columns)
        return ()

    def open_for_writing(self, is_being_read: bool = False) -> None:
        self._tables = None
        if self._is_writable:
            return
        if self._path and is_being_read:
            raise BadInputError(f"Cannot write to {self._path} while a result is being read. Finish it, or close it.")
        try:
            self._attach(read_only=False)
        except duckdb.Error as error:
            with suppress(duckdb.Error):
                self._attach(read_only=True)
            raise self._cannot_open(error) from None
        self._is_writable = True

    def place_for(self, cursor: duckdb.DuckDBPyConnection, name: Name) -> str:
        """The SQL name of a table, whose schema is made if it is missing."""
        schema, table = _schema_and_table(name)
        cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {sql_name(_CATALOG, schema)}")
        return sql_name(_CATALOG, schema, table)

    def close(self) -> None:
        if self._owner:
            self._owner.close()

    def _listed(self) -> list[tuple[str, str]]:
        if self._owner:
            return self._owner.execute(_TABLES + "current_database()").fetchall()
        if self._tables is None:
            is_attached = self._path or self._is_writable
            self._tables = self._connection.execute(_TABLES + sql_text(_CATALOG)).fetchall() if is_attached else []
        return self._tables

    def _attach(self, *, read_only: bool) -> None:
        where = sql_text(str(self._path or ":memory:"))
        self._connection.execute(f"DETACH DATABASE IF EXISTS {_CATALOG}")
        self._connection.execute(f"ATTACH {where} AS {_CATALOG} (TYPE duckdb, READ_ONLY {read_only})")

    def _cannot_open(self, error: duckdb.Error) -> BadInputError:
        in_use = _OPEN_IN_THIS_PROCESS in str(error)
        reason = "another connection in this process has it open. Close that one." if in_use else brief(error)
        return BadInputError(f"Cannot open {self._path}: {reason}")


def _own_orders(connection: duckdb.DuckDBPyConnection, table: str) -> dict[str, str]:
    """Columns that Arrow takes for plain text, but that DuckDB compares otherwise. Only a plan shows a collation."""
    [(text,)] = connection.execute(f"SELECT json_serialize_plan({sql_text(f'FROM {table}')})").fetchall()
    columns = [column for plan in json.loads(text).get("plans", []) for column in plan["expressions"]]
    reason = "BigQuery cannot keep its collation or its ENUM's order. Make a view that has it as plain VARCHAR."
    return {column["alias"]: reason for column in columns if _has_own_order(column["return_type"])}


def _has_own_order(type_: Any) -> bool:
    if isinstance(type_, list):
        return any(map(_has_own_order, type_))
    if not isinstance(type_, dict):
        return False
    labels = type_.get("values", [])
    return bool(type_.get("collation")) or labels != sorted(labels) or _has_own_order(list(type_.values()))


def _schema_and_table(name: Name) -> Name:
    """Of `project.dataset.table`, the project has no local meaning."""
    return ("main", *name)[-2:]
