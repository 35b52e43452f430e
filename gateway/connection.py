"""A connection: looks tables up, transpiles, and hands the query to an engine."""

from __future__ import annotations

import logging
import re
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self, TypeVar

import pyarrow as pa

from gateway.budget import Budget
from gateway.engines.base import Engine, Execution, Limits, Name, Parameters, Request, Statistics, TableInfo
from gateway.errors import BadInputError, ClosedError, GatewayError, StaleSchemaError, TableNotFoundError
from gateway.explanation import Explanation
from gateway.names import folded, parse_name
from gateway.result import Result
from gateway.settings import Settings, parse_size
from gateway.sources import to_table
from gateway.text import format_bytes
from gateway.writer import Staged, Writer
from transpiler import InvalidQueryError, Policy, Table, Transpiler

MAX_FRAME_ROWS = 10_000
MAX_FRAME_BYTES = 2**19
_Done = TypeVar("_Done")
_log = logging.getLogger("duckbq")


class UnknownTableError(InvalidQueryError, TableNotFoundError):
    """A query names a table that is not there: both a typo and a missing table."""

    exit_code = 1

    def __str__(self) -> str:
        return self.reason


class Gateway:
    """Made by `connect`. Safe to share between threads."""

    def __init__(
        self, engine: Engine, settings: Settings, policy: str | Policy, definitions: Sequence[str] = ()
    ) -> None:
        self.settings = settings
        self.writer = Writer(self, engine)
        self._engine = engine
        self._transpiler = Transpiler({}, policy=policy, time_zone=settings.time_zone, definitions=tuple(definitions))
        self._names = {folded(name): parse_name(table) for name, table in settings.names.items()}
        self._tiebreaks = {folded(name): columns for name, columns in settings.tiebreak.items()}
        self._budget = Budget(settings.budget)
        self._results: weakref.WeakValueDictionary[int, Result] = weakref.WeakValueDictionary()
        self._closed = False

    @property
    def engine(self) -> str:
        """`embedded`, `reference` or `bigquery`."""
        return self._engine.name

    @property
    def bytes_billed(self) -> int:
        """By this connection so far."""
        return self._budget.spent

    def query(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
        max_bytes: int | str | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Runs one DuckDB SELECT. `tables` adds small frames or staged tables, for this query only."""

        def run(refresh: bool) -> Result:
            started = time.perf_counter()
            request = self.prepare(sql, parameters, tables=tables, policy=policy, refresh=refresh)
            return self._run(
                lambda limits: self._engine.run(request, limits),
                request.query.sql,
                self._limits(max_bytes, timeout),
                time.perf_counter() - started,
            )

        try:
            return run(refresh=False)
        except StaleSchemaError:
            return run(refresh=True)

    def explain(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
    ) -> Explanation:
        """The GoogleSQL, what it reads and what it would cost. Runs nothing."""
        request = self.prepare(sql, parameters, tables=tables, policy=policy, refresh=True, encode=False)
        size = self._engine.estimate(request)
        return Explanation.of(request, size, self.settings.price_per_tib, self.settings.max_bytes)

    def tables(self) -> list[str]:
        self.check_open()
        return sorted({*self._engine.list_tables(), *self.settings.names})

    def schema(self, name: str) -> pa.Schema:
        """A table's columns, in DuckDB's Arrow types."""
        return self.describe(name).schema

    def describe(self, name: str) -> TableInfo:
        """A table as it is now. Raises `TableNotFoundError` or `PermissionDeniedError`."""
        self.check_open()
        return self._look_up(parse_name(name), refresh=True)

    def close(self) -> None:
        """Closes open results and drops staged tables."""
        if self._closed:
            return
        self._closed = True
        for result in list(self._results.values()):
            result.close()
        for staged in list(self.writer.staged.values()):
            with suppress(GatewayError):  # it expires by itself
                staged.drop()
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Gateway: {self.engine} engine>"

    def prepare(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
        refresh: bool = False,
        encode: bool = True,
    ) -> Request:
        """Looks the query's tables up and transpiles it."""
        self.check_open()
        local = {folded(name): data for name, data in (tables or {}).items()}
        found = {}
        for name in self._transpiler.table_names(sql):
            try:
                info = (
                    _local_table(name, local[folded(name)]) if folded(name) in local else self._look_up(name, refresh)
                )
            except TableNotFoundError as error:
                raise UnknownTableError("Table", str(error), "Correct the name.") from None
            found[name] = self._declared(name, info, sql)
        try:
            known: dict[Any, Table] = {name: info.table for name, info in found.items()}
            query = self._transpiler.transpile(sql, parameters, tables=known, policy=policy, encode=encode)
        except InvalidQueryError:
            if refresh or self.engine != "bigquery":
                raise
            # The column that DuckDB misses may be newer than the schema that the engine remembers.
            return self.prepare(sql, parameters, tables=tables, policy=policy, refresh=True, encode=encode)
        return Request(query, parameters, found)

    def resolve(self, name: str | Name) -> Name:
        """The table that a name stands for."""
        parts = parse_name(name)
        return self._names.get(folded(parts), parts)

    def billed(
        self, job: Callable[[Limits], _Done], statistics: Callable[[_Done], Statistics], limits: Limits | None = None
    ) -> _Done:
        """Runs a job within the cap and the budget."""
        return self._budget.spend(limits or self._limits(None, None), job, statistics)

    def check_open(self) -> None:
        if self._closed:
            raise ClosedError("The connection is closed.")

    def _limits(self, max_bytes: int | str | None, timeout: float | None) -> Limits:
        cap = self.settings.max_bytes if max_bytes is None else parse_size(max_bytes)
        return Limits(cap, self.settings.timeout if timeout is None else timeout)

    def _run(self, job: Callable[[Limits], Execution], sql: str, limits: Limits, transpile_seconds: float) -> Result:
        started = time.perf_counter()
        try:
            execution = self.billed(job, lambda done: done.statistics, limits)
        except StaleSchemaError:
            raise
        except BaseException as error:
            _log.info("query on %s failed: %s", self.engine, type(error).__name__)
            raise
        statistics = execution.statistics
        statistics.transpile_seconds, statistics.run_seconds = transpile_seconds, time.perf_counter() - started
        _log.info(
            "query on %s: job=%s bytes_billed=%s cache_hit=%s seconds=%.3f",
            *(self.engine, statistics.job_id, statistics.bytes_billed, statistics.cache_hit, statistics.run_seconds),
            extra={"statistics": statistics},
        )
        result = Result(execution, sql, self.settings.price_per_tib)
        self._results[id(result)] = result
        return result

    def _look_up(self, name: Name, refresh: bool) -> TableInfo:
        if staged := self.writer.staged.get(folded(name)):
            return staged.info
        return self._engine.describe(self.resolve(name), refresh=refresh)

    def _declared(self, name: Name, info: TableInfo, sql: str) -> TableInfo:
        """Adds the table's tiebreak columns, and the pseudo-columns that the query mentions."""
        table = info.table
        for column in info.pseudo_columns:
            if re.search(rf"\b{column.name}\b", sql, re.IGNORECASE):
                table = replace(table, schema=table.schema.append(column))
        spellings = (name, self.resolve(name), table.path or name)
        if tiebreak := next(filter(None, (self._tiebreaks.get(folded(each)) for each in spellings)), None):
            columns = {folded(column): column for column in table.schema.names}
            for column in tiebreak:
                if folded(column) not in columns:
                    raise BadInputError(f"tiebreak: {'.'.join(name)} has no column {column}.")
            table = replace(table, tiebreak=tuple(columns[folded(column)] for column in tiebreak))
        return info if table is info.table else replace(info, table=table)


def _local_table(name: Name, data: Any) -> TableInfo:
    if isinstance(data, Staged):
        return data.info
    rows = to_table(data)
    if rows.num_rows > MAX_FRAME_ROWS or rows.nbytes > MAX_FRAME_BYTES:
        raise BadInputError(
            f"{'.'.join(name)} has {rows.num_rows:,} rows in {format_bytes(rows.nbytes)}. A frame travels inside the "
            f"query, so the limit is {MAX_FRAME_ROWS:,} rows and {format_bytes(MAX_FRAME_BYTES)}. "
            "Pass gw.writer.stage(frame) in its place."
        )
    return TableInfo(Table(rows.schema, rows=rows))
