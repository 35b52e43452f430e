"""Runs the jobs of one query. They share its cap, its timeout and its cancel."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import pyarrow as pa

from gateway.connection.budget import Budget
from gateway.core.errors import GatewayError, OverCapError, QueryTimeoutError
from gateway.engines.base import Batches, Engine, Execution, Limits, Request, Statistics, TableInfo
from transpiler import Parameter

_log = logging.getLogger("duckbq")
_Done = TypeVar("_Done")


@dataclass
class Job:
    """One statement that an engine ran."""

    sql: str = field(repr=False)
    """The GoogleSQL."""
    purpose: str
    job_id: str | None = None
    bytes_billed: int | None = None
    """None on a local engine, and where BigQuery does not say."""
    rows_fetched: int = 0
    """The rows that have come to this machine so far."""


class Jobs:
    """Not safe to share between threads: a query's jobs run one after another."""

    def __init__(
        self, engine: Engine, budget: Budget, limits: Limits, check_open: Callable[[], None], log: list[Job] | None
    ) -> None:
        self.engine = engine
        self.ran: list[Job] = []
        self._budget = budget
        self._limits = limits
        self._check_open = check_open
        self._log = [] if log is None else log
        self._started: float | None = None
        self._billed = 0

    @property
    def bytes_left(self) -> int:
        return max(self._limits.max_bytes - self._billed, 0)

    def run(self, request: Request, purpose: str) -> Execution:
        query = request.query
        job = Job(query.sql, purpose)
        return _Counted(self._start(job, query.parameters, partial(self.engine.run, request), _statistics), job)

    def fetch(self, request: Request, purpose: str) -> pa.Table:
        with closing(self.run(request, purpose)) as execution:
            return execution.table()

    def store(self, request: Request, purpose: str) -> tuple[TableInfo, Statistics]:
        """The caller drops the table."""
        job = Job(request.query.sql, purpose)
        return self._start(job, request.query.parameters, partial(self.engine.store, request), lambda done: done[1])

    def run_native(self, sql: str, parameters: Sequence[Parameter]) -> Execution:
        job = Job(sql, "The answer")
        work = partial(self.engine.run_native, sql, parameters)
        return _Counted(self._start(job, parameters, work, _statistics), job)

    def _start(
        self,
        job: Job,
        parameters: Sequence[Parameter],
        work: Callable[[Limits], _Done],
        statistics_of: Callable[[_Done], Statistics],
    ) -> _Done:
        self._check_open()
        limits = Limits(self.bytes_left, self.seconds_left())
        estimate = partial(self.engine.estimate, job.sql, parameters)
        started = time.perf_counter()
        try:
            done = self._budget.spend(limits, work, statistics_of, estimate)
        except BaseException as error:
            _log.info("query on %s failed: %s", self.engine.name, type(error).__name__)
            job.bytes_billed = getattr(error, "bytes_billed", None)
            if job.bytes_billed != 0:
                self._note(job)
            if not isinstance(error, GatewayError):
                raise
            failure = error
            if isinstance(error, OverCapError) and error.setting == "max_bytes" and self._billed:
                failure = OverCapError(error.size and error.size + self._billed, self._limits.max_bytes)
            if isinstance(error, QueryTimeoutError) and limits.timeout not in (None, self._limits.timeout):
                failure = self._too_slow()
            if job.bytes_billed is not None:  # the caller is told what the whole query has billed
                failure.bytes_billed = self._billed
            raise failure from error.__cause__
        statistics = statistics_of(done)
        statistics.run_seconds = time.perf_counter() - started
        job.job_id, job.bytes_billed = statistics.job_id, statistics.bytes_billed
        self._note(job)
        if job.bytes_billed is None and self.engine.is_billed:
            self._billed += limits.max_bytes
        _log.info(
            "query on %s: job=%s bytes_billed=%s cache_hit=%s seconds=%.3f",
            *(self.engine.name, job.job_id, job.bytes_billed, statistics.cache_hit, statistics.run_seconds),
            extra={"statistics": statistics},
        )
        return done

    def _note(self, job: Job) -> None:
        self.ran.append(job)
        self._log.append(job)
        self._billed += job.bytes_billed or 0

    def seconds_left(self) -> float | None:
        if self._started is None or self._limits.timeout is None:
            self._started = time.monotonic()
            return self._limits.timeout
        if (left := self._limits.timeout - (time.monotonic() - self._started)) <= 0:
            raise self._too_slow()
        return left

    def _too_slow(self) -> QueryTimeoutError:
        return QueryTimeoutError(
            f"The query passed its {self._limits.timeout:g} s limit and was cancelled. Raise timeout=."
        )


def _statistics(execution: Execution) -> Statistics:
    return execution.statistics


class _Counted(Execution):
    def __init__(self, execution: Execution, job: Job) -> None:
        self.schema, self.statistics = execution.schema, execution.statistics
        self._execution = execution
        self._job = job

    def batches(self) -> Batches:
        with closing(self._execution.batches()) as batches:
            for batch in batches:
                self._job.rows_fetched += batch.num_rows
                yield batch

    def table(self) -> pa.Table:
        table = self._execution.table()
        self._job.rows_fetched += table.num_rows
        return table

    def in_place(self) -> Request | None:
        return self._execution.in_place()

    def close(self) -> None:
        self._execution.close()
