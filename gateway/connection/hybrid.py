"""Runs a split query: its parts on the engine, and the rest on a local DuckDB that holds their rows."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import duckdb

from gateway.connection import first_jobs
from gateway.connection.downloads import DownloadTooLargeError, download
from gateway.connection.jobs import Jobs
from gateway.connection.local_part import LocalPart
from gateway.core.errors import QueryFailedError, UnsupportedError
from gateway.core.settings import Settings
from gateway.engines.base import Execution, Name, Parameters, Request, TableInfo
from transpiler import Sending, Split, row_order_needed

FAILURES = (QueryFailedError, UnsupportedError)
"""How a job fails on values that DuckDB may have an answer for, such as a float that overflows."""
_WORTH_A_TRY = 2**30
"""The most that is billed only to learn whether an answer follows the order of rows."""


class Hybrid:
    """One query. If its parts fail, or their order changes the answer, it is run over the tables' own rows instead."""

    def __init__(
        self,
        plan: Callable[[Sending], Split],
        parameters: Parameters,
        tables: Mapping[Name, TableInfo],
        jobs: Jobs,
        settings: Settings,
        local: duckdb.DuckDBPyConnection | None = None,
    ) -> None:
        """`local` holds an empty stand-in for each table. By default a DuckDB is opened for this query."""
        self.split = plan("parts")
        self._plan = plan
        self._parameters = parameters
        self._tables = tables
        self._jobs = jobs
        self._settings = settings
        self._local = local

    @property
    def requests(self) -> list[Request]:
        """What the engine runs."""
        parameters = None if self.split.is_rewritten else self._parameters
        return [Request(query, parameters, self._tables) for query in self.split.queries]

    @property
    def sql(self) -> str:
        """The GoogleSQL of all parts."""
        return ";\n\n".join(query.sql for query in self.split.queries)

    def run(self, failure: Exception | None = None) -> Execution:
        """`failure` is how the query has already failed in one piece."""
        if self.split.local_sql is None and not failure:
            try:
                return first_jobs.run(self._jobs, self.requests[0])
            except FAILURES as error:
                failure = error
        with ExitStack() as stack:
            if self._local:
                return stack.enter_context(self._loaded(self._local, failure)).computed()
            spill = stack.enter_context(tempfile.TemporaryDirectory(prefix="duckbq-"))
            limit = self._settings.memory_limit
            if failure:
                self.split = self._plan("bare rows")
            database = self.split.open(temp_directory=spill, **({"memory_limit": f"{limit}B"} if limit else {}))
            stack.callback(database.close)
            with self._loaded(database, failure) as local:
                return local.stored(stack)

    @contextmanager
    def loaded(self) -> Iterator[LocalPart]:
        """While it is open, the caller's DuckDB holds the rows that the local SQL reads."""
        assert self._local and self.split.local_sql
        with self._loaded(self._local, None) as local:
            yield local

    @contextmanager
    def _loaded(self, database: duckdb.DuckDBPyConnection, failure: Exception | None) -> Iterator[LocalPart]:
        while True:
            if failure and self.split.sending != "bare rows":
                self.split = self._plan("bare rows")
            self._refuse_a_dear_try()
            try:
                rows = download(self._jobs, self.requests, self._settings.max_download, self.split)
            except (*FAILURES, DownloadTooLargeError) as error:
                if failure:
                    failure.add_note(f"DuckDB could not run it here instead: {error}")
                if failure or isinstance(error, DownloadTooLargeError):
                    raise failure or error from None
                failure = error
                continue
            with LocalPart(database, self.split, self._parameters, rows, self._jobs) as local:
                if not local.follows_row_order():
                    yield local
                    return
            if self.split.sending != "parts":
                raise row_order_needed(self.split)
            self.split = self._plan("rows")

    def _refuse_a_dear_try(self) -> None:
        if self.split.order_reader and self.split.sending != "parts" and self._jobs.engine.is_billed:
            sizes = [self._jobs.engine.estimate(query.sql, query.parameters) for query in self.split.queries]
            if None in sizes or sum(filter(None, sizes)) > _WORTH_A_TRY:
                raise row_order_needed(self.split)
