"""Arrow batches on their way from a reader or to a writer."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

BATCH_ROWS = 122_880  # one DuckDB row group
_Value = TypeVar("_Value")


def parquet_batches(path: Path, rows: int) -> pa.RecordBatchReader:
    from pyarrow import parquet

    file = parquet.ParquetFile(path, arrow_extensions_enabled=True, buffer_size=2**20, pre_buffer=False)
    # pandas stores a frame's own index as a column, which is no part of the data.
    kept = [at for at, name in enumerate(file.schema_arrow.names) if not re.fullmatch(r"__index_level_\d+__", name)]
    schema = pa.schema(map(file.schema_arrow.field, kept))
    return pa.RecordBatchReader.from_batches(schema, (batch.select(kept) for batch in file.iter_batches(rows)))


def chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Gathers small batches, for work that has a fixed cost each time."""
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= BATCH_ROWS or size >= 2**24:
            yield pa.Table.from_batches(held, schema)
            held, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(held, schema)


def text_bytes(texts: pa.Array) -> pa.Buffer:
    """A text array's values end to end, without a copy."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return pa.py_buffer(b"")
    bounds = memoryview(offsets).cast("B").cast("i" if texts.type == pa.string() else "q")
    start, end = bounds[texts.offset], bounds[texts.offset + len(texts)]
    return data.slice(start, end - start)


@contextmanager
def working_ahead(tasks: Iterable[Callable[[], _Value]], depth: int, threads: int = 1) -> Iterator[Iterator[_Value]]:
    """The tasks' results in order, while other threads work on the next `depth` of them."""

    def results() -> Iterator[_Value]:
        while coming:
            coming.extend(islice(submitted, 1))
            yield coming.popleft().result()

    first = list(islice(rest := iter(tasks), 2))
    if len(first) < 2:  # a new thread would double the time of a small task
        yield (task() for task in first)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        submitted = map(pool.submit, chain(first, rest))
        del first
        coming = deque(islice(submitted, depth))
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
