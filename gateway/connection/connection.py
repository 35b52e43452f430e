"""A connection: looks tables up, transpiles, and has an engine run the query's jobs."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

import duckdb

import transpiler
from gateway.connection import first_jobs
from gateway.connection.budget import Budget
from gateway.connection.jobs import Job, Jobs
from gateway.connection.like import Likeness
from gateway.connection.result import Result
from gateway.connection.staged import Staged
from gateway.connection.tables import Preparer, plain
from gateway.connection.transpilers import Transpilers
from gateway.core import forks
from gateway.core.errors import ClosedError, GatewayError
from gateway.core.names import folded
from gateway.core.settings import Settings, checked
from gateway.engines.base import Engine, Execution, Limits, Merge, Name, Parameters, Request, Statistics, TableInfo
from gateway.engines.embedded import EmbeddedEngine

if TYPE_CHECKING:
    from gateway.connection.explanation import Explanation
    from gateway.connection.hybrid import Hybrid
    from transpiler import Policy, Split

_Done = TypeVar("_Done")


class Options(TypedDict, total=False):
    """What applies to one query. None means the connection's own."""

    tables: Mapping[str, Any] | None
    policy: str | Policy | None
    time_zone: str | None
    max_bytes: int | str | None
    timeout: float | None
    log: list[Job] | None
    """Gains each job as it ends, also if the query then fails."""
    jobs: Jobs | None
    """The account of a query that this one is a step of."""
    local: duckdb.DuckDBPyConnection | None
    """Under `hybrid`, binds the query and runs its local part. It holds an empty stand-in for each table."""


class Connection:
    """What `Gateway`, sessions and parity share. Safe to share between threads."""

    def __init__(self, engine: Engine, transpilers: Transpilers, settings: Settings, likeness: Likeness) -> None:
        self.settings = settings
        self.transpilers = transpilers
        self.engine = engine
        self.budget = Budget(settings.budget, is_billed=engine.is_billed)
        self.staged: dict[str, Staged] = {}
        self.preparer = Preparer(engine, transpilers, settings, likeness, self.staged)
        self.closing = ExitStack()
        """Whatever must be closed before the engine is."""
        self.closing.callback(engine.close)
        self.closing.callback(self.preparer.uploads.close)
        self._results: weakref.WeakValueDictionary[int, Result] = weakref.WeakValueDictionary()
        self._owner = forks.Owner()
        self._closed = False
        forks.spared(self)

    @property
    def policy(self) -> Policy:
        return self.transpilers.in_zone().policy

    def query(self, sql: str, parameters: Parameters = None, **options: Unpack[Options]) -> Result:
        jobs = self.jobs(**options)

        def run(request: Request, transpile_seconds: float) -> Result:
            started = time.perf_counter()
            execution = first_jobs.run(jobs, request)
            execution.statistics.transpile_seconds = transpile_seconds
            execution.statistics.run_seconds = time.perf_counter() - started
            return self.result(execution, request.query.sql, jobs, request.query.time_zone)

        def run_split(hybrid: Hybrid) -> Result:
            return self.result(hybrid.run(), hybrid.sql, jobs, options.get("time_zone"))

        if self.splits(options):
            return self._split(sql, parameters, jobs, options, run_split)
        return self._prepared(sql, parameters, options, run)

    def query_own(self, sql: str, tables: Mapping[str, Staged | TableInfo]) -> Result:
        if not isinstance(self.engine, EmbeddedEngine):
            return self.query(sql, tables=tables, policy=transpiler.CHECKING)
        jobs = self.jobs()
        infos: dict[Name, TableInfo] = {(name,): self.preparer.local(table) for name, table in tables.items()}
        return self.result(self.engine.execute_own(sql, infos, jobs.seconds_left()), "", jobs)

    def hybrid(self, sql: str, parameters: Parameters = None, **options: Unpack[Options]) -> Hybrid:
        """The query's split. Runs nothing yet."""
        return self._split(sql, parameters, self.jobs(**options), options, lambda hybrid: hybrid)

    def store(self, sql: str, parameters: Parameters = None, **options: Unpack[Options]) -> Staged:
        """Computes a query into a temporary table, which keeps its DuckDB types, its names and its order."""
        jobs = self.jobs(**options)
        if self.splits(options):
            info, statistics = self._split(sql, parameters, jobs, options, lambda hybrid: hybrid.store(), store=True)
        else:
            info, statistics = self._prepared(
                sql, parameters, options, lambda request, _: first_jobs.store(jobs, request), store=True
            )
        return self.keep(str(info.table.path), info, statistics.total_rows, jobs.ran)

    def native(self, sql: str, parameters: Mapping[str, Any] | None = None, **options: Unpack[Options]) -> Result:
        from gateway.core.googlesql import check_one_select, typed_parameters

        jobs = self.jobs(**options)
        check_one_select(sql)
        return self.result(jobs.run_native(sql, typed_parameters(plain(parameters))), sql, jobs)

    def explain(self, sql: str, parameters: Parameters = None, **options: Unpack[Options]) -> Explanation:
        from gateway.connection.explanation import Explanation

        jobs = self.jobs(**options)
        if self.splits(options):
            hybrid = self._split(sql, parameters, jobs, options, lambda hybrid: hybrid, refresh=True)
            return Explanation.of(hybrid.requests, jobs, self.settings.price_per_tib, hybrid.split)
        request = self._prepared(sql, parameters, options, lambda request, _: request, refresh=True)
        return Explanation.of([request], jobs, self.settings.price_per_tib)

    def jobs(self, **options: Unpack[Options]) -> Jobs:
        """Starts the account of one query."""
        self.check_open()
        limits = self.limits(options.get("max_bytes"), options.get("timeout"))
        return options.get("jobs") or Jobs(self.engine, self.budget, limits, self.check_open, options.get("log"))

    def result(self, execution: Execution, sql: str, jobs: Jobs, time_zone: str | None = None) -> Result:
        """The rows of a query's last job, with the bill of them all."""
        if len(jobs.ran) > 1 and self.engine.is_billed:
            bills = [job.bytes_billed for job in jobs.ran]
            execution.statistics.bytes_billed = None if None in bills else sum(filter(None, bills))
            execution.statistics.cache_hit = execution.statistics.cache_hit and not any(bills)
        result = Result(execution, sql, jobs.ran, time_zone or self.settings.time_zone, self.settings.price_per_tib)
        self._results[id(result)] = result
        if self._closed:  # by another thread, meanwhile
            result.close()
        return result

    def keep(self, name: str, info: TableInfo, rows: int | None = None, jobs: Sequence[Job] = ()) -> Staged:
        """Makes a scratch table readable by name, until it is dropped or the connection closes."""
        if previous := self.staged.get(folded(name)):
            previous.drop()
        staged = self.staged[folded(name)] = Staged(name, info, self._drop, rows, jobs)
        return staged

    def merge(self, merges: Sequence[tuple[Name, Merge]]) -> Statistics:
        self.check_open()
        resolved = [(self.preparer.resolve(name), merge) for name, merge in merges]
        limits = self.limits()
        return self.budget.spend(limits, lambda capped: self.engine.merge(resolved, capped), lambda done: done)

    def limits(self, max_bytes: int | str | None = None, timeout: float | None = None) -> Limits:
        given = checked({"max_bytes": max_bytes, "timeout": timeout})
        return Limits(given.get("max_bytes", self.settings.max_bytes), given.get("timeout", self.settings.timeout))

    def close(self) -> None:
        if self._closed or not self._owner.is_here:
            return
        self._closed = True
        with self.closing:
            for result in list(self._results.values()):
                result.close()
            for staged in list(self.staged.values()):
                with suppress(GatewayError):  # it expires by itself
                    staged.drop()

    def check_open(self) -> None:
        self._owner.check()
        if self._closed:
            raise ClosedError("The connection is closed.")

    def _drop(self, staged: Staged) -> None:
        if self._owner.is_here and self.staged.get(folded(staged.name)) is staged:
            del self.staged[folded(staged.name)]
            self.engine.drop(staged.info)

    def splits(self, options: Options) -> bool:
        policy = options.get("policy") or self.policy
        return policy.splits if isinstance(policy, transpiler.Policy) else policy == transpiler.HYBRID.name

    def _split(
        self,
        sql: str,
        parameters: Parameters,
        jobs: Jobs,
        options: Options,
        work: Callable[[Hybrid], _Done],
        *,
        store: bool = False,
        refresh: bool = False,
    ) -> _Done:
        from gateway.connection.hybrid import Hybrid

        in_zone = self.transpilers.in_zone(options.get("time_zone"))

        def plan(*given: Any, **how: Any) -> Split:
            with self.preparer.timed(options.get("timeout")):
                return in_zone.split(sql, *given, policy=options.get("policy"), store=store, **how)

        def attempt(tables: dict[Name, TableInfo]) -> _Done:
            return work(Hybrid(plan, plain(parameters), tables, jobs, self.settings, options.get("local")))

        return self.preparer.with_tables(sql, options.get("tables"), attempt, refresh=refresh)

    def _prepared(
        self,
        sql: str,
        parameters: Parameters,
        options: Options,
        work: Callable[[Request, float], _Done],
        *,
        store: bool = False,
        refresh: bool = False,
    ) -> _Done:
        """`work` is given the transpiled query, and the seconds that it took."""
        started = time.perf_counter()

        def attempt(tables: dict[Name, TableInfo]) -> _Done:
            policy, zone, timeout = options.get("policy"), options.get("time_zone"), options.get("timeout")
            request = self.preparer.transpile(
                sql, parameters, tables, policy, store=store, time_zone=zone, timeout=timeout
            )
            return work(request, time.perf_counter() - started)

        return self.preparer.with_tables(sql, options.get("tables"), attempt, refresh=refresh)
