"""A connection: looks tables up, transpiles, and hands the query to an engine."""

from __future__ import annotations

import logging
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import pyarrow as pa

from gateway.connection.budget import Budget
from gateway.connection.explanation import Explanation
from gateway.connection.result import Result
from gateway.connection.tables import Preparer, plain
from gateway.connection.writer import Writer
from gateway.core.errors import ClosedError, GatewayError, StaleSchemaError
from gateway.core.googlesql import check_one_select, typed_parameters
from gateway.core.names import parse_name
from gateway.core.settings import Settings, checked
from gateway.engines.base import Engine, Execution, Limits, Merge, Name, Parameters, Request, Statistics, TableInfo
from gateway.engines.embedded.definitions import Definitions
from transpiler import Parameter, Policy, Query, Transpiler

if TYPE_CHECKING:
    from gateway.parity import Verdict
    from gateway.parity.comparer import Comparer

_log = logging.getLogger("duckbq")


class Gateway:
    """Made by `connect`. Safe to share between threads."""

    def __init__(self, engine: Engine, transpiler: Transpiler, settings: Settings, definitions: Definitions) -> None:
        self.settings = settings
        self.writer = Writer(self, engine, self._merge)
        self._engine = engine
        self._preparer = Preparer(engine, transpiler, settings, definitions, self.writer.staged)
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
        self.check_open()
        limits = self._limits(max_bytes, timeout)

        def run(refresh: bool) -> Result:
            started = time.perf_counter()
            request = self._preparer.prepare(sql, parameters, tables, policy, refresh=refresh)
            return self._run(
                lambda limits: self._engine.run(request, limits),
                request.query.sql,
                request.query.parameters,
                limits,
                time.perf_counter() - started,
            )

        try:
            return run(refresh=False)
        except StaleSchemaError:
            return run(refresh=True)

    def native(
        self,
        sql: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        max_bytes: int | str | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Runs one GoogleSQL SELECT as it is, under the same cap. Parameters are written `@name`."""
        self.check_open()
        check_one_select(sql)
        typed = typed_parameters(plain(parameters))
        limits = self._limits(max_bytes, timeout)
        return self._run(lambda capped: self._engine.run_native(sql, typed, capped), sql, typed, limits, 0)

    def explain(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
    ) -> Explanation:
        """The GoogleSQL, what it reads and what it would cost. Runs nothing."""
        self.check_open()
        request = self._preparer.prepare(sql, parameters, tables, policy, refresh=True)
        size = self._engine.estimate(request.query.sql, request.query.parameters)
        return Explanation.of(request, size, self.settings.price_per_tib, self.settings.max_bytes)

    def transpile(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
    ) -> Query:
        """The query in GoogleSQL, to read or to paste into the console."""
        self.check_open()
        return self._preparer.prepare(sql, parameters, tables, policy, encode=False).query

    def parity(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
        rows: int | None = None,
        generated: bool = False,
        seed: int = 0,
        engine: Literal["reference", "bigquery"] | None = None,
    ) -> Verdict:
        """Compares DuckDB's rows with the GoogleSQL's, on each table's first `rows` rows or on generated ones.

        The GoogleSQL runs on BigQuery if the connection has a scratch dataset there, else on the reference engine.
        """
        from gateway.parity.samples import Sample

        self.check_open()
        return self._comparer.compare(sql, parameters, tables, policy, Sample.of(rows, generated, seed), engine)

    def tables(self) -> list[str]:
        self.check_open()
        return sorted({*self._engine.list_tables(), *self.settings.names})

    def table_names(self, sql: str) -> list[Name]:
        """The tables that a query reads, each as the parts of its name. Looks none of them up."""
        return self._preparer.table_names(sql)

    def schema(self, name: str) -> pa.Schema:
        """A table's columns, in DuckDB's Arrow types."""
        return self.describe(name).schema

    def describe(self, name: str) -> TableInfo:
        """A table as it is now. Raises `TableNotFoundError` or `PermissionDeniedError`."""
        self.check_open()
        return self._preparer.look_up(parse_name(name), refresh=True)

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
        if "_comparer" in vars(self):
            self._comparer.close()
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
    ) -> Request:
        """Looks the query's tables up and transpiles it, with no dry run."""
        self.check_open()
        return self._preparer.prepare(sql, parameters, tables, policy)

    def check_open(self) -> None:
        if self._closed:
            raise ClosedError("The connection is closed.")

    @cached_property
    def _comparer(self) -> Comparer:
        from gateway.parity.comparer import Comparer

        return Comparer(self._engine, self._preparer, self.writer, self._budget, self.settings)

    def _merge(self, merges: Sequence[tuple[Name, Merge]]) -> Statistics:
        resolved = [(self._preparer.resolve(name), merge) for name, merge in merges]
        limits = self._limits(None, None)
        return self._budget.spend(limits, lambda capped: self._engine.merge(resolved, capped), lambda done: done)

    def _limits(self, max_bytes: int | str | None, timeout: float | None) -> Limits:
        given = checked({"max_bytes": max_bytes, "timeout": timeout})
        return Limits(given.get("max_bytes", self.settings.max_bytes), given.get("timeout", self.settings.timeout))

    def _run(
        self,
        job: Callable[[Limits], Execution],
        sql: str,
        parameters: Sequence[Parameter],
        limits: Limits,
        transpile_seconds: float,
    ) -> Result:
        started = time.perf_counter()
        try:
            execution = self._budget.spend(
                limits, job, lambda done: done.statistics, lambda: self._engine.estimate(sql, parameters)
            )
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
        result = Result(execution, sql, self.settings)
        self._results[id(result)] = result
        return result
