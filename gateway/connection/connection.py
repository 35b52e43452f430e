"""A connection: looks tables up, transpiles, and hands the query to an engine."""

from __future__ import annotations

import logging
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from gateway.connection.budget import Budget
from gateway.connection.explanation import Explanation
from gateway.connection.result import Result
from gateway.connection.staged import Staged
from gateway.connection.tables import Preparer, plain
from gateway.core.errors import ClosedError, GatewayError, StaleSchemaError
from gateway.core.googlesql import check_one_select, typed_parameters
from gateway.core.names import folded
from gateway.core.settings import Settings, checked
from gateway.engines.base import Engine, Execution, Limits, Merge, Name, Parameters, Statistics, TableInfo
from gateway.engines.embedded.definitions import Definitions
from transpiler import Parameter, Policy, Transpiler

_log = logging.getLogger("duckbq")


class Connection:
    """What `Gateway`, sessions and parity share. Safe to share between threads."""

    def __init__(self, engine: Engine, transpiler: Transpiler, settings: Settings, definitions: Definitions) -> None:
        self.settings = settings
        self.engine = engine
        self.budget = Budget(settings.budget)
        self.staged: dict[str, Staged] = {}
        self.preparer = Preparer(engine, transpiler, settings, definitions, self.staged)
        self.closing = ExitStack()
        """Whatever must be closed before the engine is."""
        self.closing.callback(engine.close)
        self._results: weakref.WeakValueDictionary[int, Result] = weakref.WeakValueDictionary()
        self._closed = False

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
        self.check_open()
        limits = self.limits(max_bytes, timeout)

        def run(refresh: bool) -> Result:
            started = time.perf_counter()
            request = self.preparer.prepare(sql, parameters, tables, policy, refresh=refresh)
            return self._run(
                lambda limits: self.engine.run(request, limits),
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
        self.check_open()
        check_one_select(sql)
        typed = typed_parameters(plain(parameters))
        limits = self.limits(max_bytes, timeout)
        return self._run(lambda capped: self.engine.run_native(sql, typed, capped), sql, typed, limits, 0)

    def explain(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
    ) -> Explanation:
        self.check_open()
        request = self.preparer.prepare(sql, parameters, tables, policy, refresh=True)
        size = self.engine.estimate(request.query.sql, request.query.parameters)
        return Explanation.of(request, size, self.settings.price_per_tib, self.settings.max_bytes)

    def keep(self, name: str, info: TableInfo) -> Staged:
        """Makes a scratch table readable by name, until it is dropped or the connection closes."""
        if previous := self.staged.get(folded(name)):
            previous.drop()
        staged = self.staged[folded(name)] = Staged(name, info, self._drop)
        return staged

    def merge(self, merges: Sequence[tuple[Name, Merge]]) -> Statistics:
        resolved = [(self.preparer.resolve(name), merge) for name, merge in merges]
        limits = self.limits()
        return self.budget.spend(limits, lambda capped: self.engine.merge(resolved, capped), lambda done: done)

    def limits(self, max_bytes: int | str | None = None, timeout: float | None = None) -> Limits:
        given = checked({"max_bytes": max_bytes, "timeout": timeout})
        return Limits(given.get("max_bytes", self.settings.max_bytes), given.get("timeout", self.settings.timeout))

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with self.closing:
            for result in list(self._results.values()):
                result.close()
            for staged in list(self.staged.values()):
                with suppress(GatewayError):  # it expires by itself
                    staged.drop()

    def check_open(self) -> None:
        if self._closed:
            raise ClosedError("The connection is closed.")

    def _drop(self, staged: Staged) -> None:
        if self.staged.get(folded(staged.name)) is staged:
            del self.staged[folded(staged.name)]
            self.engine.drop(staged.info)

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
            execution = self.budget.spend(
                limits, job, lambda done: done.statistics, lambda: self.engine.estimate(sql, parameters)
            )
        except StaleSchemaError:
            raise
        except BaseException as error:
            _log.info("query on %s failed: %s", self.engine.name, type(error).__name__)
            raise
        statistics = execution.statistics
        statistics.transpile_seconds, statistics.run_seconds = transpile_seconds, time.perf_counter() - started
        _log.info(
            "query on %s: job=%s bytes_billed=%s cache_hit=%s seconds=%.3f",
            *(
                self.engine.name,
                statistics.job_id,
                statistics.bytes_billed,
                statistics.cache_hit,
                statistics.run_seconds,
            ),
            extra={"statistics": statistics},
        )
        result = Result(execution, sql, self.settings)
        self._results[id(result)] = result
        return result
