"""Frames too large to travel inside a query, which go to temporary tables."""

from __future__ import annotations

import hashlib
import io
import os
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pyarrow as pa

from gateway.core.errors import GatewayError
from gateway.engines.base import Engine, TableInfo

_LIFETIME = timedelta(hours=24)
_REUSED_SECONDS = 18 * 3600  # a job may run for six hours
_KEPT_IN_MEMORY = 8
_HASHED_ROWS = 2**16
_POSITION = f"duckbq_position_{os.urandom(4).hex()}"  # no column of a frame has this name


def temporary_name() -> str:
    return f"duckbq_staged_{os.urandom(8).hex()}"


class Uploads:
    """Each content is uploaded once, whatever it is called, and again only before it would expire."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tables: dict[tuple[bytes, int], TableInfo] = {}
        self._began = time.time()
        self._lock = threading.Lock()

    def table_of(self, rows: pa.Table) -> TableInfo:
        if not self._engine.runs_googlesql:  # DuckDB reads the frame where it is
            return self._staged(rows)
        key = _digest(rows), int((time.time() - self._began) // _REUSED_SECONDS)
        with self._lock:
            if key not in self._tables:
                if not self._engine.is_billed and len(self._tables) >= _KEPT_IN_MEMORY:
                    del self._tables[next(iter(self._tables))]
                self._tables[key] = self._staged(rows)
            return self._tables[key]

    def _staged(self, rows: pa.Table) -> TableInfo:
        """With each row's position, as a frame has an order."""
        numbered = rows.append_column(pa.field(_POSITION, pa.int64(), nullable=False), pa.arange(0, rows.num_rows))
        info = self._engine.stage(numbered, temporary_name(), _LIFETIME)
        return replace(info, table=replace(info.table, row_order=(_POSITION,), hidden=(_POSITION,)))

    def close(self) -> None:
        while self._tables:
            with suppress(GatewayError):  # it expires by itself
                self._engine.drop(self._tables.popitem()[1])


class _Hashing(io.RawIOBase):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return len(data)


def _digest(rows: pa.Table) -> bytes:
    sink = _Hashing()
    with pa.ipc.new_stream(pa.PythonFile(sink, "w"), rows.schema.remove_metadata()) as writer:
        for start in range(0, rows.num_rows, _HASHED_ROWS):
            writer.write_table(rows.slice(start, _HASHED_ROWS).combine_chunks())
    return sink.hash.digest()
