"""The rows of a query."""

from __future__ import annotations

import itertools
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from gateway.connection.jobs import Job
from gateway.core import forks
from gateway.core.errors import ClosedError, GatewayError
from gateway.core.text import count_of, for_terminal, format_bytes, format_price
from gateway.engines.base import Batches, Execution, Request, Statistics
from gateway.io import writers
from gateway.io.database import converter
from transpiler import unique_names

if TYPE_CHECKING:
    import pandas
    import polars

_PREVIEW_ROWS = 10
_READ_AHEAD_ROWS = 1000  # a small result is read to its end, so that its size is known


class Result:
    """Iterate for Arrow batches in bounded memory, or convert it whole. Reading it again never bills again."""

    def __init__(self, execution: Execution, sql: str, jobs: list[Job], time_zone: str, price_per_tib: float) -> None:
        self.sql = sql
        """The GoogleSQL, as one statement."""
        self.jobs = jobs
        """Every job that the query ran, in order."""
        self._execution = execution
        self._time_zone = time_zone
        self._price_per_tib = price_per_tib
        self._owner = forks.Owner()
        self._lock = threading.RLock()
        self._table: pa.Table | None = None
        # What a preview has read, and the stream that it stopped in: the next reader carries on from there.
        self._head: list[pa.RecordBatch] = []
        self._rest: Batches | None = None
        self._closed = False

    @property
    def schema(self) -> pa.Schema:
        return self._execution.schema

    @property
    def statistics(self) -> Statistics:
        return self._execution.statistics

    @property
    def price(self) -> float | None:
        """What the query cost, in US dollars."""
        billed = self.statistics.bytes_billed
        return None if billed is None else billed / 2**40 * self._price_per_tib

    def __iter__(self) -> Batches:
        with self._lock:
            self._check_open()
            table, head, rest = self._table, self._head, self._rest
            self._head, self._rest = [], None
        if table is not None:
            yield from table.to_batches()
            return
        stream = rest or forks.spared(self._stream())
        try:
            for batch in itertools.chain(head, stream):
                yield batch
                self._owner.check()
        finally:
            if self._owner.is_here:
                stream.close()

    def head(self, rows: int = 10) -> pa.Table:
        """The first rows. They are kept, so the result can still be read from its start."""
        with self._lock:
            self._check_open()
            if self._table is None:
                # The stream is kept, so it must not keep the result: dropping that then frees its threads at once.
                stream = self._rest or forks.spared(Result._stream(weakref.proxy(self)))
                head, self._head, self._rest = self._head, [], None
                while sum(map(len, head)) <= max(rows, _READ_AHEAD_ROWS):
                    if (batch := next(stream, None)) is None:
                        self._table = pa.Table.from_batches(head, self.schema)
                        break
                    head.append(batch)
                else:
                    self._head, self._rest = head, stream
                    return pa.Table.from_batches(head, self.schema).slice(0, rows)
            return self._table.slice(0, rows)

    def to_arrow(self) -> pa.Table:
        with self._lock:
            self._check_open()
            if self._table is None and self._rest is not None:
                self._table = pa.Table.from_batches(iter(self), self.schema)
            elif self._table is None:
                started = time.perf_counter()
                self._table = self._execution.table()
                self.statistics.read_seconds += time.perf_counter() - started
                self.statistics.total_rows = self._table.num_rows
            return self._table

    def to_pylist(self) -> list[dict[str, Any]]:
        return self.to_arrow().to_pylist()  # type: ignore[no-any-return]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Python tuples, in bounded memory."""
        for batch in self:
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def to_pandas(self) -> pandas.DataFrame:
        """With the column types of DuckDB's own `.df()`."""
        with converter(self._time_zone) as cursor:
            return cursor.from_arrow(self._with_unique_names()).df()

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self._with_unique_names())

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """Streams the rows to a file, which appears only once it is whole."""
        self._save(writers.write_parquet, path)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        self._save(writers.write_csv, path)

    def to_jsonl(self, path: str | os.PathLike[str]) -> None:
        self._save(writers.write_jsonl, path)

    def summary(self, shown: int | None = None) -> str:
        """The number of rows, or how many of them are shown, and the cost."""
        statistics = self.statistics
        total = statistics.total_rows
        if total is None:
            parts = [] if shown is None else [f"First {count_of(shown, 'row')}"]
        else:
            parts = [count_of(total, "row") if shown in (None, total) else f"First {shown:,} of {total:,} rows"]
        if statistics.cache_hit:
            parts.append("from BigQuery's cache, nothing billed")
        elif statistics.bytes_billed is not None and self.price is not None:
            parts.append(f"{format_bytes(statistics.bytes_billed)} billed ({format_price(self.price)})")
        else:
            parts.append(f"{statistics.engine} engine")
        seconds = statistics.transpile_seconds + statistics.run_seconds + statistics.read_seconds
        return ", ".join([*parts, f"{seconds:.2f} s"])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, iter(self)).__arrow_c_stream__(requested_schema)

    def in_place(self) -> Request | None:
        """For `gw.writer.save`: a query that reads these rows where they lie, if that is in BigQuery."""
        self._check_open()
        return self._execution.in_place()

    def close(self) -> None:
        """Cancels the job if it still runs, and frees its threads and rows."""
        if not self._owner.is_here:
            return
        self._closed = True
        self._execution.close()
        with self._lock:
            if self._rest is not None:
                self._rest.close()
            self._table, self._head, self._rest = None, [], None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        from gateway.render import display

        try:
            head = self.head(_PREVIEW_ROWS)
        except GatewayError as error:
            return for_terminal(f"<Result: {error}>")
        return f"{display.text_table(head.column_names, display.shown_rows(head))}\n{self.summary(head.num_rows)}"

    def _repr_html_(self) -> str:
        from gateway.render import display

        try:
            head = self.head(_PREVIEW_ROWS)
        except GatewayError as error:
            return display.html_block(display.html_line(f"{type(error).__name__}: {error}"))
        return display.html_block(
            display.html_table(head.column_names, display.shown_rows(head)),
            display.html_line(self.summary(head.num_rows)),
            display.html_code(self.sql, folded_under="GoogleSQL"),
        )

    def _with_unique_names(self) -> pa.Table:
        return self.to_arrow().rename_columns(unique_names(self.schema.names))

    def _save(self, write: writers.Writer, path: str | os.PathLike[str]) -> None:
        with closing(self.__iter__()) as batches:
            writers.save(write, batches, self.schema, path, self._time_zone)

    def _stream(self) -> Batches:
        rows = 0
        with closing(self._execution.batches()) as batches:
            while True:
                self._check_open()
                started = time.perf_counter()
                batch = next(batches, None)
                self.statistics.read_seconds += time.perf_counter() - started
                self._check_open()  # a cancelled stream may just end, which must not pass for the last row
                if batch is None:
                    break
                rows += batch.num_rows
                if batch.num_rows:
                    yield batch
        self.statistics.total_rows = rows

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError("The result, or its connection, is closed.")
        if self._table is None:
            self._owner.check()
