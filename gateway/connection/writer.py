"""The explicit way to write. It takes Arrow data, and no query text can reach it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pyarrow as pa

from gateway.connection.connection import Connection
from gateway.connection.staged import Staged
from gateway.connection.uploads import temporary_name
from gateway.core.errors import BadInputError
from gateway.core.names import folded, parse_name
from gateway.core.text import sql_name
from gateway.engines.base import Merge, Statistics
from gateway.io.frames import to_rows
from gateway.io.sources import File


class Writer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._engine = connection.engine

    def stage(
        self,
        data: Any,
        *,
        name: str | None = None,
        schema: pa.Schema | None = None,
        expires: timedelta = timedelta(hours=24),
    ) -> Staged:
        """Stores a frame, a stream of batches or a `File` until it is dropped or expires, or the connection closes."""
        self._connection.check_open()
        unique = temporary_name()
        if isinstance(data, File):
            info = self._engine.stage_file(data, unique, expires)
        else:
            info = self._engine.stage(to_rows(data, schema), unique, expires)
        return self._connection.keep(name or unique, info)

    def merge(self, merges: Iterable[Merge]) -> Statistics:
        """Applies all merges or none, creating the tables that are missing. Doing it again changes nothing."""
        with ExitStack() as scratch:
            ready = []
            for merge in merges:
                rows = merge.rows if isinstance(merge.rows, Staged) else scratch.enter_context(self.stage(merge.rows))
                self._check_keys(merge, rows)
                ready.append((parse_name(merge.table), replace(merge, rows=rows.info)))
            return self._connection.merge(ready) if ready else Statistics(self._engine.name)

    def _check_keys(self, merge: Merge, rows: Staged) -> None:
        if isinstance(merge.key, str) or isinstance(merge.replace_by, str) or not merge.key:
            raise BadInputError(f"The key for {merge.table} must be a list of one or more columns.")
        for column in (*merge.key, *merge.replace_by):
            if folded(column) not in map(folded, rows.schema.names):
                raise BadInputError(f"The rows for {merge.table} have no key column {column}.")
        if merge.repeats:
            return
        key = ", ".join(map(sql_name, merge.key))
        repeated = f"SELECT {key} FROM incoming GROUP BY {key} HAVING count(*) > 1 LIMIT 1"
        for values in self._connection.query(repeated, tables={"incoming": rows}, policy="research").to_pylist():
            raise BadInputError(f"Nothing was written: the rows for {merge.table} repeat the key {values}.")
