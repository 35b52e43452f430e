"""Keeps the keys of every record, and nothing else: in memory while they are few, then in temporary files."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

import gateway
from gateway.checks.dictionary.keys import key_column
from gateway.checks.dictionary.model import Field
from gateway.checks.dictionary.values import key_type
from gateway.core.documents import temporary_folder, writing

MEMORY_BYTES = 48 * 2**20
_PENDING_CELLS = 100_000


def key_schema(fields: Sequence[Field], positions: Sequence[int]) -> pa.Schema:
    keys = [(key_column(at), key_type(fields[at])) for at in positions]
    return pa.schema([("place", pa.int64()), ("record", pa.string()), *keys])


class KeyIndex:
    def __init__(self, schemas: Mapping[str, pa.Schema]) -> None:
        self._schemas = schemas
        self._pending: dict[str, list[Any]] = {name: [] for name in schemas}
        """Rows end to end, as a list of lists would keep the garbage collector busy."""
        self._tables: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._files: defaultdict[str, list[Path]] = defaultdict(list)
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._bytes = 0

    def add_row(self, name: str, row: Sequence[Any]) -> None:
        pending = self._pending[name]
        pending += row
        if len(pending) >= _PENDING_CELLS:
            self._pack(name)

    def add(self, name: str, keys: pa.Table) -> None:
        self._tables[name].append(keys.cast(self._schemas[name]))
        self._bytes += keys.nbytes
        if self._bytes > MEMORY_BYTES:
            self._spill()

    def contents(self) -> dict[str, pa.Table | gateway.File]:
        """The keys of each schema that has any, ready to stage."""
        for name in self._pending:
            self._pack(name)
        if not self._files:
            return {name: pa.concat_tables(tables) for name, tables in self._tables.items()}
        self._spill()
        pa.default_memory_pool().release_unused()
        return {name: gateway.File(tuple(paths)) for name, paths in self._files.items()}

    def close(self) -> None:
        self._tables.clear()
        if self._folder:
            self._folder.cleanup()

    def _pack(self, name: str) -> None:
        if cells := self._pending[name]:
            self._pending[name], schema = [], self._schemas[name]
            self.add(name, pa.table([cells[at :: len(schema)] for at in range(len(schema))], schema=schema))

    def _spill(self) -> None:
        import pyarrow.parquet

        self._folder = self._folder or temporary_folder("duckbq-keys-")
        for name in list(self._tables):
            path = Path(self._folder.name, f"{sum(map(len, self._files.values()))}.parquet")
            keys = pa.concat_tables(self._tables[name])
            with writing(path):
                pyarrow.parquet.write_table(
                    keys, path, row_group_size=122_880, use_dictionary=False, write_statistics=False
                )
            self._files[name].append(path)
            del self._tables[name]
        self._bytes = 0
