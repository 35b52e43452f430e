"""The embedded engine. Each running query has a cursor to itself, on which its tables are temporary views."""

from __future__ import annotations

import os
import re
import shutil
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gateway.core import forks
from gateway.core.documents import spill_place
from gateway.core.errors import BadInputError, QueryFailedError, TableNotFoundError, UnsupportedError
from gateway.core.names import folded, nearest
from gateway.core.settings import Settings
from gateway.core.text import sql_name, sql_text
from gateway.engines.base import (
    Destination,
    Engine,
    Execution,
    Limits,
    Merge,
    Name,
    Parameters,
    Request,
    Statistics,
    TableInfo,
)
from gateway.engines.embedded import kept
from gateway.engines.embedded.cursors import Cursors
from gateway.engines.embedded.definitions import Definitions, mentioned_in
from gateway.engines.embedded.execution import EmbeddedExecution
from gateway.engines.embedded.merging import apply_merge
from gateway.engines.embedded.store import DATABASE_SUFFIXES, Store
from gateway.io.batches import chunks
from gateway.io.database import limit_memory, open_duckdb
from gateway.io.detection import settled_select
from gateway.io.files import File, select_of
from gateway.io.formats import brief, reading
from gateway.io.tables import Finder, Source, file_source, find_tables
from transpiler import Table

_KEPT_SCHEMAS = 64
_STAGING = "duckbq_staging"
_MISREAD_AS_ARROW = ("TIME WITH TIME ZONE", "BIT", "BIGNUM", "VARIANT")
_LOST_IN_ARROW = re.compile(r"\b(UUID|U?HUGEINT|ENUM)\b")


class EmbeddedEngine(Engine):
    name = "embedded"
    runs_googlesql = False

    def __init__(
        self,
        target: Path | Mapping[str, Any],
        settings: Settings,
        definitions: Definitions,
        *,
        create: bool = False,
    ) -> None:
        self._definitions = definitions
        self._time_zone = settings.time_zone
        self._lock = threading.RLock()
        self._described: dict[Name, TableInfo] = {}
        self._staged_tables: dict[pa.Schema, Table] = {}
        database = target if isinstance(target, Path) and target.suffix.lower() in DATABASE_SUFFIXES else None
        with reading(target) if isinstance(target, Path) else nullcontext():
            is_absent = isinstance(target, Path) and not target.exists()
            self._finders = {} if database or is_absent else find_tables(target)
        if is_absent and not (create and database):
            advice = f" Give a pattern a table's name: {{'trades': '{target}'}}." if "*" in str(target) else ""
            raise BadInputError(f"There is no file or folder {target}.{advice}")
        self._files = target if isinstance(target, Path) and not database else None

        spill_folder = spill_place()
        self._remove_spill_folder = forks.clean_up(self, partial(shutil.rmtree, spill_folder, ignore_errors=True))
        self._connection = open_duckdb(temp_directory=spill_folder)
        limit_memory(self._connection, settings.memory_limit)
        try:
            self._connection.execute(f"SET GLOBAL TimeZone = {sql_text(settings.time_zone)}")
        except duckdb.Error as error:
            raise BadInputError(f"time_zone: {brief(error)}") from None
        self._cursors = Cursors()
        self._seen_statements: deque[int] = deque(maxlen=8)
        self._store = Store(self._connection, database, create)
        self._executions: weakref.WeakSet[EmbeddedExecution] = weakref.WeakSet()
        """Those that read the store."""

    def describe(self, name: Name, *, refresh: bool = False) -> TableInfo:
        with self._lock:
            path, source = self._find(name)
            known = self._described.get(name)
            if known is None or not _is_same_version(known.handle, source):
                known = self._described[name] = self._info(path, source)
            elif source.is_live and source.data is not known.handle.data:
                known = self._described[name] = replace(known, handle=source)
            return known

    def adopt(self, table: TableInfo) -> TableInfo:
        if not isinstance(table.handle, Source) or isinstance(table.handle.data, str):
            return super().adopt(table)
        return replace(table, table=replace(table.table, path=None))  # its own may be that of one of ours

    def list_tables(self) -> list[str]:
        with self._lock:
            if self._files:
                self._finders = find_tables(self._files)
            return sorted({*self._finders, *self._store.names()})

    def run(self, request: Request, limits: Limits) -> Execution:
        query = request.query
        return self.execute(
            query.duckdb_sql, request.parameters, request.tables, limits.timeout, query.schema, query.time_zone
        )

    def store(self, request: Request, limits: Limits) -> tuple[TableInfo, Statistics]:
        query, name = request.query, f"duckbq_stored_{os.urandom(8).hex()}"
        assert query.stored
        with self._lock:
            self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {_STAGING}")
        table, columns = sql_name(_STAGING, name), ", ".join(map(sql_name, query.stored.schema.names))
        sql = f"CREATE TABLE {table} AS FROM ({query.duckdb_sql}\n) AS query({columns})"
        rows = self.execute(sql, request.parameters, request.tables, limits.timeout, None, query.time_zone).write()
        return TableInfo(replace(query.stored, path=name), handle=Source(table)), Statistics(self.name, total_rows=rows)

    def execute(
        self,
        sql: str,
        parameters: Parameters,
        tables: Mapping[Name, TableInfo],
        timeout: float | None,
        schema: pa.Schema | None = None,
        time_zone: str | None = None,
    ) -> EmbeddedExecution:
        """Runs SQL that has passed the transpiler's guard. With no schema, rows come just as DuckDB makes them."""
        sources = {name: info.handle or Source(info.table.rows) for name, info in tables.items()}
        definitions = mentioned_in(sql, self._definitions)
        open_cursor = partial(self._cursor, sources, definitions, time_zone)
        borrow = partial(self._cursors.lent, open_cursor, (list(sources), definitions, time_zone), [*sources.values()])
        execution = EmbeddedExecution(borrow, sql, parameters, timeout, schema)
        if any(info.handle and isinstance(info.handle.data, str) for info in tables.values()):
            with self._lock:
                self._executions.add(execution)
        return execution

    def execute_own(self, sql: str, tables: Mapping[Name, TableInfo], timeout: float | None) -> EmbeddedExecution:
        """Runs a check's own SELECT. From its second run on small tables, its plan is kept."""
        if small := kept.small_tables(tables):
            statement = kept.preparation(sql, small)
            if hash(statement) in self._seen_statements:
                borrow = partial(
                    self._cursors.lent, lambda: self._cursor({}, [], None).execute(statement), statement, ()
                )
                return EmbeddedExecution(borrow, kept.call(small), None, timeout, None)
            self._seen_statements.append(hash(statement))
        return self.execute(sql, None, tables, timeout)

    def head(self, table: TableInfo, rows: int) -> pa.Table:
        return self.execute(f"FROM sampled LIMIT {rows}", None, {("sampled",): table}, None, table.schema).table()

    def _cursor(
        self, sources: Mapping[Name, Source], waiting: list[str], time_zone: str | None
    ) -> duckdb.DuckDBPyConnection:
        """A cursor on which these names, and the views and macros defined over them, can be queried."""
        cursor = self._connection.cursor()
        if time_zone not in (None, self._time_zone):
            cursor.execute(f"SET SESSION TimeZone = {sql_text(str(time_zone))}")
        for name, source in sources.items():
            self._bind(cursor, name, source)
        # One that fails was only a word in the text, or needs one that comes later.
        while len(failed := [each for each in waiting if not _define(cursor, each)]) < len(waiting):
            waiting = failed
        return cursor

    def stage(self, rows: pa.Table | pa.RecordBatchReader, name: str, expires: timedelta) -> TableInfo:
        if isinstance(rows, pa.Table):
            if (known := self._staged_tables.get(rows.schema)) is None:
                if len(self._staged_tables) >= _KEPT_SCHEMAS:
                    self._staged_tables.clear()
                known = self._staged_tables[rows.schema] = self._info(None, Source(rows.slice(0, 0))).table
            return TableInfo(known, handle=Source(rows))
        table = sql_name(_STAGING, name)
        with self._lock:
            self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {_STAGING}")
        with self._connection.cursor() as cursor:
            try:
                with _writing():
                    cursor.register("incoming", pa.Table.from_batches([], rows.schema))
                    cursor.execute(f"CREATE TABLE {table} AS FROM incoming")
                for chunk in chunks(rows, rows.schema):
                    with _writing():
                        cursor.register("incoming", chunk)
                        cursor.execute(f"INSERT INTO {table} FROM incoming")
            except BaseException:
                cursor.execute(f"DROP TABLE IF EXISTS {table}")
                raise
        return self._info(None, Source(table))

    def stage_file(self, file: File, name: str, expires: timedelta) -> TableInfo:
        return self._info(None, file_source(file))

    def drop(self, staged: TableInfo) -> None:
        if isinstance(staged.handle.data, str):
            with self._connection.cursor() as cursor:
                cursor.execute(f"DROP TABLE IF EXISTS {staged.handle.data}")

    def merge(self, merges: Sequence[tuple[Name, Merge]], limits: Limits) -> Statistics:
        if self._files:
            raise UnsupportedError("Files cannot be merged into atomically. Connect to a .duckdb file or to BigQuery.")
        with self._lock, self._connection.cursor() as cursor, _writing():
            self._store.open_for_writing(any(each.is_running for each in self._executions))
            cursor.begin()  # closing the cursor rolls back
            frames = []
            for index, (name, merge) in enumerate(merges):
                incoming, original = f"incoming_{index}", f"original_{index}"
                self._bind(cursor, (incoming,), merge.rows.handle)
                table = self._store.place_for(cursor, name)
                if key := _match(".".join(name), self._finders):
                    source = self._finders[key][0]()
                    if isinstance(source.data, File):
                        raise UnsupportedError(f"{key} is a file, and files cannot be merged into atomically.")
                    self._bind(cursor, (original,), source)
                    cursor.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM temp.main.{original}")
                    frames.append(key)
                apply_merge(cursor, table, f"temp.main.{incoming}", merge)
            cursor.commit()
            self._finders = {key: finders for key, finders in self._finders.items() if key not in frames}
            self._described.clear()
        return Statistics(self.name)

    def save(self, request: Request, destination: Destination, limits: Limits) -> Statistics:
        query = request.query
        with self._lock, self._connection.cursor() as cursor, _writing():
            key = _match(".".join(destination.name), self._finders)
            if self._files or (key and isinstance(self._finders[key][0]().data, File)):
                raise UnsupportedError("A table cannot be saved among files. Write one with the result's to_parquet.")
            self._store.open_for_writing(any(each.is_running for each in self._executions))
            if (key or self._store.find(destination.name)) and not destination.replace:
                raise destination.taken()
            table = self._store.place_for(cursor, destination.name)
        sql = f"CREATE {'OR REPLACE ' * destination.replace}TABLE {table} AS FROM ({query.duckdb_sql}\n)"
        rows = self.execute(sql, request.parameters, request.tables, limits.timeout, None, query.time_zone).write()
        with self._lock:
            self._store.open_for_writing()  # which lists its tables anew
            self._finders.pop(key or "", None)
            self._described.clear()
        return Statistics(self.name, total_rows=rows)

    def close(self) -> None:
        self._cursors.close()
        self._connection.close()
        self._store.close()
        self._remove_spill_folder()

    def _find(self, name: Name) -> tuple[str, Source]:
        """The table's name as the target spells it, since case matters in BigQuery, and its source."""
        text = ".".join(name[1:] if len(name) == 2 and name[0].lower() == "main" else name)
        if self._files and not _match(text, self._finders):
            self._finders = find_tables(self._files)
        if key := _match(text, self._finders):
            finders: list[Finder] = [
                one for each, ways in self._finders.items() if folded(each) == folded(key) for one in ways
            ]
            if len(finders) > 1:
                raise BadInputError(f"{len(finders)} files, folders or frames are named {key}. Rename one.")
            return key, finders[0]()
        if stored := self._store.find(name):
            return stored
        names = self.list_tables()
        listed = f" There are: {', '.join(names[:20])}." if names else " Connect to a target that has it (--on TARGET)."
        raise TableNotFoundError(f"There is no table {text}.{nearest(text, names) or listed}")

    def _info(self, path: str | None, source: Source) -> TableInfo:
        what = path or "the rows"
        if isinstance(source.data, File) and len(source.data.paths) == 1:
            what = str(source.data.paths[0])
        with self._connection.cursor() as cursor, reading(what):
            if isinstance(source.data, File):
                source = replace(source, select=settled_select(source.data, cursor, source.root))
            self._bind(cursor, ("described",), source)
            empty = cursor.sql("FROM described LIMIT 0")
            types = [str(type_) for type_ in empty.types]
            schema = empty.to_arrow_table().schema
            columns = cursor.execute(f"DESCRIBE {source.data}").fetchall() if isinstance(source.data, str) else []
        for index, (_, _, nullable, *_) in enumerate(columns):
            schema = schema.set(index, schema.field(index).with_nullable(nullable == "YES"))
        for index, type_ in enumerate(types):
            if type_ == "JSON":  # DuckDB exports it as plain text
                schema = schema.set(index, schema.field(index).with_type(pa.json_()))
        unsupported = {
            column: f"BigQuery has no type like {type_}."
            for column, type_ in zip(schema.names, types, strict=True)
            if type_ in _MISREAD_AS_ARROW
        }
        unsupported |= source.unsupported
        casts = {
            column: type_ for column, type_ in zip(schema.names, types, strict=True) if _LOST_IN_ARROW.search(type_)
        }
        source = replace(source, casts=casts) if casts else source
        key = self._store.primary_key(source) if path else ()
        tiebreak = key if unsupported.keys().isdisjoint(key) else ()
        return TableInfo(Table(schema, path, tiebreak, unsupported), handle=source)

    def _bind(self, cursor: duckdb.DuckDBPyConnection, name: Name, source: Source) -> None:
        data = source.data
        if len(name) > 1:
            # A temporary view has no schema, so a shared view of that name points at it.
            alias = "duckbq:" + ".".join(name).lower()
            self._bind(cursor, (alias,), source)
            with self._lock:
                if len(name) == 3:
                    cursor.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {sql_name(name[0])}")
                cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {sql_name(*name[:-1])}")
                cursor.execute(f"CREATE VIEW IF NOT EXISTS {sql_name(*name)} AS FROM temp.main.{sql_name(alias)}")
        elif isinstance(data, File | str):
            select = source.select or (data.select if isinstance(data, File) else f"FROM {data}")
            cursor.execute(f"CREATE OR REPLACE TEMP VIEW {sql_name(*name)} AS {select}")
        elif source.casts and isinstance(data, pa.Table):
            cursor.register(rows := f"duckbq:rows:{name[0]}", data)
            casts = {column: f"{sql_name(column)}::{type_}" for column, type_ in source.casts.items()}
            select = select_of(data.column_names, casts, sql_name(rows))
            cursor.execute(f"CREATE OR REPLACE TEMP VIEW {sql_name(*name)} AS {select}")
        else:
            cursor.register(name[0], data)


def _is_same_version(known: Source, source: Source) -> bool:
    is_alike = type(known.version) is type(source.version) and known.unsupported == source.unsupported
    return is_alike and known.version == source.version


def _define(cursor: duckdb.DuckDBPyConnection, statement: str) -> bool:
    try:
        cursor.execute(statement.replace("CREATE", "CREATE TEMP", 1))
    except duckdb.Error:
        return False
    return True


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise QueryFailedError(f"Nothing was written: {brief(error)}") from None


def _match(text: str, names: Mapping[str, object]) -> str | None:
    return next((name for name in names if folded(name) == folded(text)), None)
