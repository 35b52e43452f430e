"""One query on DuckDB."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import pyarrow as pa

from gateway.engines.base import Batches, Execution, Parameters, Statistics
from gateway.errors import BadInputError, ClosedError, QueryFailedError, QueryTimeoutError
from gateway.sources import BATCH_ROWS, brief


class EmbeddedExecution(Execution):
    """DuckDB computes rows as they are read, so each pass runs the query, and errors come with the rows."""

    def __init__(
        self,
        open_cursor: Callable[[], duckdb.DuckDBPyConnection],
        sql: str,
        parameters: Parameters,
        timeout: float | None,
        schema: pa.Schema | None,
    ) -> None:
        self.schema = schema
        self.statistics = Statistics("embedded")
        self._open_cursor = open_cursor
        self._sql = sql
        self._parameters = parameters
        self._timeout = timeout
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        self._closed = False

    def batches(self) -> Batches:
        with self._cursor() as cursor:
            clock = _Clock(cursor, self._timeout)
            with self._working(clock):
                reader = self._relation(cursor).to_arrow_reader(BATCH_ROWS)
            if self.schema is None:
                self.schema = reader.schema
            while True:
                with self._working(clock):
                    batch = next(reader, None)
                    if batch is None:
                        return
                    batch = self._conformed(batch)
                yield batch

    def table(self) -> pa.Table:
        with self._cursor() as cursor, self._working(_Clock(cursor, self._timeout)):
            return self._conformed(self._relation(cursor).to_arrow_table())

    def close(self) -> None:
        self._closed = True
        for cursor in list(self._cursors):
            with suppress(duckdb.ConnectionException):
                cursor.interrupt()

    def _relation(self, cursor: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
        return cursor.sql(self._sql, params=self._parameters or None)

    def _conformed(self, rows: Any) -> Any:
        if self.schema is None or rows.schema.equals(self.schema):
            return rows
        return rows.rename_columns(self.schema.names).cast(self.schema)

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._working(None):
            cursor = self._open_cursor()
        self._cursors.add(cursor)
        try:
            yield cursor
        finally:
            self._cursors.discard(cursor)
            cursor.close()

    @contextmanager
    def _working(self, clock: _Clock | None) -> Iterator[None]:
        try:
            if clock:
                clock.start()
            yield
        except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
            if isinstance(error.__cause__, KeyboardInterrupt):
                self.close()
                raise KeyboardInterrupt from None
            if self._closed:
                raise ClosedError("The result was closed while it was being read.") from None
            if clock and clock.expired:
                raise QueryTimeoutError(f"The query ran for over {self._timeout:g} s. Raise timeout=.") from None
            message = brief(error)
            unreadable = "CSV Error" in message or "IO Error" in message or "in file" in message
            raise (BadInputError if unreadable else QueryFailedError)(message) from None
        finally:
            if clock:
                clock.stop()


class _Clock:
    """Interrupts a cursor once it has worked for `seconds`. The reader's own time does not count."""

    def __init__(self, cursor: duckdb.DuckDBPyConnection, seconds: float | None) -> None:
        self.expired = False
        self._cursor = cursor
        self._left = seconds
        self._timer: threading.Timer | None = None

    def start(self) -> None:
        if self._left is not None:
            self._started = time.monotonic()
            self._timer = threading.Timer(self._left, self._expire)
            self._timer.start()

    def stop(self) -> None:
        if self._timer and self._left is not None:
            self._timer.cancel()
            self._timer.join()
            self._left -= time.monotonic() - self._started

    def _expire(self) -> None:
        self.expired = True
        self._cursor.interrupt()
