"""One query on DuckDB."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from gateway.core.errors import BadInputError, ClosedError, GatewayError, QueryFailedError
from gateway.engines.base import Batches, Execution, Parameters, Statistics
from gateway.engines.waiting import Waiter
from gateway.io.database import submit
from gateway.io.formats import brief


class EmbeddedExecution(Execution):
    """DuckDB computes rows as they are read, so each pass runs the query, and errors come with the rows."""

    def __init__(
        self,
        borrow: Callable[[], AbstractContextManager[tuple[duckdb.DuckDBPyConnection, ThreadPoolExecutor]]],
        sql: str,
        parameters: Parameters,
        timeout: float | None,
        schema: pa.Schema | None,
    ) -> None:
        self.schema = schema
        self.statistics = Statistics("embedded")
        self._borrow = borrow
        self._sql = sql
        self._parameters = parameters
        self._timeout = timeout
        self._closed = False
        self._passes: set[object] = set()

    @property
    def is_running(self) -> bool:
        return bool(self._passes)

    def batches(self) -> Batches:
        with self._cursor() as (cursor, waiter):
            reader = waiter.wait_for(lambda: submit(cursor, self._sql, self._parameters, "stream").arrow_reader())
            if self.schema is None:
                self.schema = reader.schema
            while (batch := waiter.wait_for(lambda: next(reader, None))) is not None:
                yield self._conformed(batch)

    def table(self) -> pa.Table:
        with self._cursor() as (cursor, waiter):
            rows = waiter.wait_for(lambda: submit(cursor, self._sql, self._parameters, "arrow").arrow_table())
            return self._conformed(rows)

    def write(self) -> int:
        """Runs a statement that fills a table, and counts its rows."""
        with self._cursor() as (cursor, waiter):
            return int(waiter.wait_for(lambda: cursor.execute(self._sql, self._parameters or None).fetchall()[0][0]))

    def close(self) -> None:
        self._closed = True

    def _conformed(self, rows: Any) -> Any:
        if self.schema is None or rows.schema.equals(self.schema):
            return rows
        return rows.rename_columns(self.schema.names).cast(self.schema)

    @contextmanager
    def _cursor(self) -> Iterator[tuple[duckdb.DuckDBPyConnection, Waiter]]:
        self._passes.add(this := object())
        try:
            with self._borrow() as (cursor, worker):
                yield cursor, Waiter(cursor.interrupt, self._timeout, lambda: self._closed, worker)
        except GatewayError:
            raise
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if self._closed:
                raise ClosedError("The result was closed while it was being read.") from None
            message = brief(error)
            unreadable = any(sign in message for sign in ("CSV Error", "IO Error", "in file", "Cannot read"))
            raise (BadInputError if unreadable else QueryFailedError)(message) from None
        finally:
            self._passes.remove(this)
