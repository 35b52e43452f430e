"""The local half of a split query, on a DuckDB that holds the rows of its parts."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self, TypeVar

import duckdb
import pyarrow as pa

from gateway.connection.jobs import Jobs
from gateway.core.errors import QueryFailedError
from gateway.engines.base import Batches, Execution, Parameters, Statistics
from gateway.engines.embedded.cursors import Cursors
from gateway.engines.embedded.execution import EmbeddedExecution
from gateway.engines.waiting import Waiter
from gateway.io.formats import brief
from transpiler import Part, Split

_ROWS = "__duckbq_rows"
_ANSWER = "__duckbq_answer"
_MOST_SORTS = 16
_Value = TypeVar("_Value")


class LocalPart:
    """While it is entered, `sql` can be run on the database with `parameters`."""

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        split: Split,
        fetched: Sequence[pa.Table],
        parameters: Parameters,
        jobs: Jobs,
    ) -> None:
        assert split.local_sql
        self.sql = split.local_sql
        self.parameters = None if split.is_rewritten else parameters or None
        self._database = database
        self._split = split
        self._jobs = jobs
        remote = iter(fetched)
        self._rows: list[tuple[Part, pa.Table]] = [
            (part, next(remote) if part.query else part.rows) for part in split.parts
        ]
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            for part, rows in self._rows:
                undo.callback(self._quietly, part.remove)
                self._fill(part, rows)
            if self._split.needs_one_thread:
                ((threads,),) = self._execute("SELECT current_setting('threads')")
                undo.callback(self._quietly, f"SET threads = {threads}")
                self._execute("SET threads = 1")
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def follows_row_order(self) -> bool:
        """Whether the answer changes when the rows that came in no order are sorted by each column, up and down."""
        if not self._split.order_reader:
            return False
        unordered = [(part, rows) for part, rows in self._rows if part.query and not part.query.ordered]
        digits = (
            f"printf('%.9g', v{index})" if pa.types.is_floating(type_) else f"v{index}"
            for index, type_ in enumerate(self._split.schema.types)
        )
        columns = ", ".join(f"v{index}" for index in range(len(self._split.schema)))
        fingerprint = f"SELECT count(*), sum(hash({', '.join(digits)})) FROM ({self.sql}\n) answer({columns})"
        first = self._execute(fingerprint, self.parameters)
        for orders in zip(
            *(_orders(rows.num_columns, max(each.num_columns for _, each in unordered)) for _, rows in unordered),
            strict=True,
        ):
            for (part, rows), order in zip(unordered, orders, strict=True):
                self._fill(part, rows, f" ORDER BY {order}")
            if self._execute(fingerprint, self.parameters) != first:
                return True
        return False

    def computed(self) -> Execution:
        """The answer, in memory."""
        table = self._waited(lambda: self._database.sql(self.sql, params=self.parameters).to_arrow_table())
        return Computed(table, self._statistics(table.num_rows))

    def stored(self) -> Stored:
        """The answer, in a table of the database, which may spill."""
        ((rows,),) = self._execute(f"CREATE TABLE {_ANSWER} AS {self.sql}\n", self.parameters)
        return Stored(self._database, self._split.schema, self._statistics(rows))

    def _statistics(self, rows: int) -> Statistics:
        bills = [job.bytes_billed for job in self._jobs.ran]
        billed = None if None in bills or not self._jobs.engine.is_billed else sum(filter(None, bills))
        return Statistics(self._jobs.engine.name, bytes_billed=billed, total_rows=rows)

    def _fill(self, part: Part, rows: pa.Table, order: str = "") -> None:
        self._execute(part.empty)
        self._database.register(_ROWS, rows.rename_columns([f"v{index}" for index in range(rows.num_columns)]))
        try:
            self._execute(part.fill + order)
        finally:
            with suppress(duckdb.Error):
                self._database.unregister(_ROWS)

    def _execute(self, sql: str, parameters: Parameters = None) -> list[tuple[Any, ...]]:
        return self._waited(lambda: self._database.execute(sql, parameters).fetchall())

    def _quietly(self, sql: str) -> None:
        with suppress(duckdb.Error):  # in a transaction that has failed, the rollback does as much
            self._database.execute(sql)

    def _waited(self, work: Callable[[], _Value]) -> _Value:
        try:
            with Waiter(self._database.interrupt, self._jobs.seconds_left()) as waiter:
                return waiter.wait_for(work)
        except (duckdb.Error, pa.ArrowException) as error:
            raise QueryFailedError(brief(error)) from error


def _orders(width: int, widest: int) -> Iterator[str]:
    yield "random()"
    for first in range(min(widest, _MOST_SORTS)):
        for direction in ("ASC NULLS LAST", "DESC NULLS FIRST"):
            yield ", ".join(f"v{(first + step) % width} {direction}" for step in range(width))


class Computed(Execution):
    def __init__(self, table: pa.Table, statistics: Statistics) -> None:
        self.schema, self.statistics = table.schema, statistics
        self._table = table

    def batches(self) -> Batches:
        yield from self._table.to_batches()

    def close(self) -> None:
        """Nothing runs any more."""


class Stored(EmbeddedExecution):
    def __init__(self, database: duckdb.DuckDBPyConnection, schema: pa.Schema, statistics: Statistics) -> None:
        self._cursors = Cursors()
        super().__init__(partial(self._cursors.lent, database.cursor, None, ()), f"FROM {_ANSWER}", None, None, schema)
        self.statistics = statistics
        self._release: Callable[[], object] = lambda: None

    def on_close(self, release: Callable[[], None]) -> None:
        """Also if it is never closed, but forgotten."""
        self._release = weakref.finalize(self, release)

    def close(self) -> None:
        super().close()
        self._cursors.close()
        self._release()
