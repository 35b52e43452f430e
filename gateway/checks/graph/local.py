"""Work that is done in this process, in bounded memory, wherever the rules run."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path

import pyarrow as pa

import gateway
from gateway.core.documents import temporary_folder, writing
from gateway.io.batches import working_ahead

_MAX_ROWS_SORTED_IN_MEMORY = 100_000
_REPETITIVE_COLUMNS = ["graph", "entity_name", "relationship_name", "slot", "element", "name", "kind", "type_name"]


def memory_limit() -> str:
    """What DuckDB may hold before it spills to disk."""
    return os.environ.get("DUCKBQ_MEMORY_LIMIT") or "500MB"


def local_connection() -> gateway.Gateway:
    return _connection_of(os.getpid())


@cache
def _connection_of(process: int) -> gateway.Gateway:
    """One for each process, as DuckDB's threads do not survive a fork."""
    return gateway.connect({}, engine="embedded", memory_limit=memory_limit(), warm=False)


@contextmanager
def spooled(
    lots: Iterable[Iterable[tuple[str, pa.RecordBatch]]], schemas: Mapping[str, pa.Schema]
) -> Iterator[dict[str, gateway.File]]:
    """Each table's batches as a temporary file. A second thread writes one lot while this one gets the next."""
    import pyarrow.parquet as pq

    options = {"compression": "none", "use_dictionary": _REPETITIVE_COLUMNS, "write_statistics": False}
    with temporary_folder("duckbq-graph-") as folder:
        paths = {table: Path(folder, f"{table}.parquet") for table in schemas}
        with writing(folder), ExitStack() as stack:
            writers = {
                table: stack.enter_context(pq.ParquetWriter(path, schemas[table], **options))
                for table, path in paths.items()
            }

            def write(lot: Iterable[tuple[str, pa.RecordBatch]]) -> None:
                for table, batch in lot:
                    writers[table].write_batch(batch)

            deque(stack.enter_context(working_ahead((partial(write, lot) for lot in lots), 1)), maxlen=0)
        pa.default_memory_pool().release_unused()  # DuckDB has an allocator of its own
        yield {table: gateway.File(path, options={"hive_partitioning": False}) for table, path in paths.items()}


def sorted_batches(result: gateway.Result, keys: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """A sort in the same query as large joins runs DuckDB out of memory, and BigQuery gives a sort one worker."""
    with closing(result):
        batches = iter(result)
        held, rows = [], 0
        for batch in batches:
            held.append(batch)
            rows += len(batch)
            if rows > _MAX_ROWS_SORTED_IN_MEMORY:
                break
        else:
            if rows:
                yield from pa.Table.from_batches(held).sort_by([(key, "ascending") for key in keys]).to_batches()
            return
        local, every = local_connection(), ([("unsorted", batch)] for batch in itertools.chain(held, batches))
        sql = f"SELECT * FROM unsorted ORDER BY {', '.join(keys)}"
        with (
            spooled(every, {"unsorted": held[0].schema}) as files,
            local.writer.stage(files["unsorted"]) as unsorted,
            closing(local.query_own(sql, {"unsorted": unsorted})) as ordered,
        ):
            yield from ordered
