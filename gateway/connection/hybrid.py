"""Runs a split query: its parts on the engine, and the rest on a local DuckDB that holds their rows."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial

import duckdb
import pyarrow as pa

from gateway.connection import first_jobs
from gateway.connection.downloads import download
from gateway.connection.failures import duckdb_fails_too
from gateway.connection.jobs import Jobs
from gateway.connection.local_part import LocalPart
from gateway.core.documents import temporary_folder
from gateway.core.errors import OverCapError, QueryFailedError, UnsupportedError
from gateway.core.settings import Settings
from gateway.engines.base import Execution, Name, Parameters, Request, Statistics, TableInfo
from gateway.io.database import limit_memory
from transpiler import Split, TranspilationError, row_order_needed

_FAILURES = (QueryFailedError, UnsupportedError)
"""How a job fails on values that DuckDB may have an answer for, such as a float that overflows."""
_WORTH_A_TRY = 2**30
"""The most that is billed only to learn whether an answer follows the order of rows."""


class Hybrid:
    """One query. If its parts fail, or their order changes the answer, it is run over the tables' own rows instead."""

    def __init__(
        self,
        plan: Callable[..., Split],
        parameters: Parameters,
        tables: Mapping[Name, TableInfo],
        jobs: Jobs,
        settings: Settings,
        local: duckdb.DuckDBPyConnection | None = None,
    ) -> None:
        """`plan` is `Transpiler.split` for this query. `local` holds an empty stand-in for each table.

        By default a DuckDB is opened for the query.
        """
        started = time.perf_counter()
        self._plan_anywhere = plan
        known = {name: info.table for name, info in tables.items()}
        self._plan = partial(plan, parameters, tables=known, local=local, any_type=not jobs.engine.runs_googlesql)
        self.split = self._plan()
        self._planning_seconds = time.perf_counter() - started
        self._parameters = parameters
        self.tables = tables
        self._jobs = jobs
        self._settings = settings
        self._local = local
        self._failure: Exception | None = None

    @property
    def requests(self) -> list[Request]:
        """What the engine runs."""
        is_own = self.split.local_sql is None and not self.split.is_rewritten
        return [Request(query, self._parameters if is_own else None, self.tables) for query in self.split.queries]

    @property
    def sql(self) -> str:
        """The GoogleSQL of all parts."""
        return ";\n\n".join(query.sql for query in self.split.queries)

    def over(self, tables: Mapping[Name, TableInfo], jobs: Jobs) -> Hybrid:
        """The same query on other rows."""
        return Hybrid(self._plan_anywhere, self._parameters, tables, jobs, self._settings, self._local)

    def run(self) -> Execution:
        started = time.perf_counter()
        execution = self._run()
        execution.statistics.transpile_seconds = self._planning_seconds
        execution.statistics.run_seconds = time.perf_counter() - started
        return execution

    def store(self) -> tuple[TableInfo, Statistics]:
        """Only a query that leaves no local part can stay with the engine."""
        if self.split.local_sql:
            raise self.split.refusals[0]
        return first_jobs.store(self._jobs, self.requests[0])

    @contextmanager
    def loaded(self, database: duckdb.DuckDBPyConnection | None = None) -> Iterator[LocalPart]:
        """While it is open, the DuckDB holds the rows that the local SQL reads. By default that is `local`."""
        database = database or self._local
        assert database
        while True:
            with LocalPart(database, *self._downloaded(), self._parameters, self._jobs) as local:
                if not local.follows_row_order():
                    yield local
                    return
            if self.split.sending != "parts":
                raise row_order_needed(self.split)
            self.split = self._plan(sending="rows")

    def _run(self) -> Execution:
        if self.split.local_sql is None:
            try:
                return first_jobs.run(self._jobs, self.requests[0])
            except _FAILURES as error:
                self._fall_back(error)
        if self._local:
            with self.loaded() as local:
                return local.computed()
        with ExitStack() as resources:
            spill = resources.enter_context(temporary_folder())
            database = resources.enter_context(self.split.open(temp_directory=spill))
            limit_memory(database, self._settings.memory_limit)
            with self.loaded(database) as local:
                answer = local.stored()
            answer.on_close(resources.pop_all().close)
            return answer

    def _downloaded(self) -> tuple[Split, list[pa.Table]]:
        split, engine = self.split, self._jobs.engine
        if split.order_reader and split.sending != "parts" and engine.is_billed:
            sizes = [engine.estimate(query.sql, query.parameters) for query in split.queries]
            if None in sizes or sum(filter(None, sizes)) > _WORTH_A_TRY:
                raise self._failure or row_order_needed(split)
        try:
            return split, download(self._jobs, self.requests, self._settings.max_download, split)
        except (*_FAILURES, OverCapError) as error:
            if self._failure:
                self._failure.add_note(f"It could not run on this machine instead: {error}")
            if self._failure or isinstance(error, OverCapError):
                raise self._failure or error from None
            self._fall_back(error)
        return self._downloaded()

    def _fall_back(self, failure: Exception) -> None:
        if duckdb_fails_too(failure, "\n".join(query.duckdb_sql for query in self.split.queries)):
            raise failure
        self._failure = failure
        try:
            self.split = self._plan(sending="bare rows")
        except TranspilationError:
            raise failure from None
