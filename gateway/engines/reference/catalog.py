"""The tables that the reference engine holds, kept loaded between queries."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service

from gateway.core.errors import UnsupportedError
from gateway.engines.base import TableInfo
from gateway.engines.reference.dialect import LANGUAGE
from gateway.engines.reference.runtime import Runtime
from gateway.engines.reference.values import arrow_type, declared_type, encoder
from gateway.io.tables import Source
from transpiler import Table

MAX_ROWS = 1_000_000
_KEPT_TABLES, _KEPT_BYTES = 16, 2**21  # of those that the present query does not read: each is registered again
_given_up: list[tuple[int, int]] = []  # catalogs to unregister, each as a generation and an id


@dataclass(frozen=True)
class _Loaded:
    identity: object
    message: bytes
    """A request to register this table. Joined end to end, such requests merge."""
    left_out: Mapping[str, str]
    """Columns that BigQuery could not hold, each with the reason."""


class Catalog:
    """A registered catalog cannot change, so a new table means a new catalog."""

    def __init__(self, runtime: Runtime, read: Callable[[TableInfo, int], pa.Table]) -> None:
        self._runtime = runtime
        self._read = read
        self._tables: dict[str, _Loaded] = {}
        self._id = 0
        self._generation: int | None = None
        self._give_up: Callable[[], object] = lambda: None

    def holding(self, tables: Mapping[str, TableInfo]) -> int:
        """The id of a catalog that has these tables, by path."""
        needed = {path.lower(): self._loaded(path, info) for path, info in tables.items()}
        is_current = all(self._tables.get(key) is table for key, table in needed.items())
        if is_current and self._generation == self._runtime.generation:
            return self._id
        others = dict([(key, table) for key, table in self._tables.items() if key not in needed][:_KEPT_TABLES])
        self._tables = needed | (others if sum(len(table.message) for table in others.values()) < _KEPT_BYTES else {})
        self.release()
        head = service.RegisterCatalogRequest(
            simple_catalog={"name": "duckbq", "builtin_function_options": {"language_options": LANGUAGE}}
        )
        request = b"".join([head.SerializeToString(), *(table.message for table in self._tables.values())])
        self._id = service.RegisterResponse.FromString(self._runtime.call("RegisterCatalog", request)).registered_id
        self._generation = self._runtime.generation
        # The collector may run in the middle of a call to the engine, so it only leaves a note.
        self._give_up = weakref.finalize(self, _given_up.append, (self._generation, self._id))
        return self._id

    def left_out(self, path: str) -> Mapping[str, str]:
        table = self._tables.get(path.lower())
        return table.left_out if table else {}

    def release(self) -> None:
        """Also frees the catalogs of connections that were dropped without being closed."""
        self._generation = None
        self._give_up()
        while _given_up:
            generation, number = _given_up.pop()
            if generation == self._runtime.generation:
                request = service.UnregisterRequest(registered_id=number)
                self._runtime.call("UnregisterCatalog", request.SerializeToString())

    def _loaded(self, path: str, info: TableInfo) -> _Loaded:
        known = self._tables.get(path.lower())
        identity, source = info.handle, info.handle
        if isinstance(source, Source) and source.is_live:
            live = source.data[: MAX_ROWS + 1] if isinstance(source.data, pa.Table) else self._read(info, MAX_ROWS + 1)
            identity = Table(info.schema, rows=live)  # equal only to one with the same bytes
        if known and (known.identity is identity or (isinstance(known.identity, Table) and known.identity == identity)):
            return known
        is_stored = isinstance(info.handle, pa.Table)  # by an earlier job, in BigQuery's types
        rows = info.handle if is_stored else self._read(info, MAX_ROWS + 1)
        if rows.num_rows > MAX_ROWS:
            raise UnsupportedError(f"{path} has over {MAX_ROWS:,} rows, the most that the reference engine loads.")
        request = service.RegisterCatalogRequest()
        declared = request.simple_catalog.table.add(name=path)
        content = request.table_content[path].table_data
        content.SetInParent()
        records = [content.row.add().cell for _ in range(rows.num_rows)]
        left_out = {}
        for field, column in zip(rows.schema if is_stored else info.schema, rows.columns, strict=True):
            try:
                type_ = declared_type(field.type)
                held = column.cast(arrow_type(type_))
                held.validate(full=True)  # Python would read the time 24:00 as 00:00
                cells = list(map(encoder(type_), held.to_pylist()))
            except (UnsupportedError, ValueError, OverflowError) as error:
                left_out[field.name] = str(error)
                continue
            declared.column.add(name=field.name, type=type_)
            for record, cell in zip(records, cells, strict=True):
                record.add(**cell)
        loaded = _Loaded(identity, request.SerializeToString(), left_out)
        # Equal rows can differ in the bytes under their NULLs, and a new catalog is slow to register.
        return known if known and (known.message, known.left_out) == (loaded.message, left_out) else loaded
