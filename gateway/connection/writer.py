"""The explicit way to write. The caller names each table, and no query text can."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from typing import Any, Protocol, Unpack, runtime_checkable

import pyarrow as pa

import transpiler
from gateway.connection.connection import Connection, Options
from gateway.connection.saving import Saving
from gateway.connection.staged import Staged
from gateway.connection.uploads import temporary_name
from gateway.core.errors import BadInputError
from gateway.core.names import folded, parse_name
from gateway.core.text import sql_name
from gateway.engines.base import Destination, Merge, Name, Parameters, Statistics
from gateway.io.files import File
from gateway.io.frames import check_nothing_is_cut, to_rows


@runtime_checkable
class Source(Protocol):
    """A session, which knows the tables that its queries and relations name."""

    def hand_over(
        self, query: Any, take: Callable[..., Statistics], connection: Connection, table: Name
    ) -> Statistics: ...


class Writer:
    def __init__(self, connection: Connection, session: Source | None = None) -> None:
        self._session = session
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
                check_nothing_is_cut(merge.rows)
                rows = merge.rows if isinstance(merge.rows, Staged) else scratch.enter_context(self.stage(merge.rows))
                self._check_keys(merge, rows)
                ready.append((parse_name(merge.table), replace(merge, rows=rows.info)))
            return self._connection.merge(ready) if ready else Statistics(self._engine.name)

    def save(
        self,
        rows: Any,
        table: str,
        parameters: Parameters = None,
        *,
        partition_by: str | None = None,
        partition_unit: str = "day",
        cluster_by: Sequence[str] = (),
        replace: bool = False,
        **options: Unpack[Options],
    ) -> Statistics:
        """Makes a lasting table, whole or not at all. Rows that are in BigQuery stay there.

        `rows` is a SELECT, with the `parameters` and options of `query`; a result; a session's relation; or whatever
        `stage` takes or gives.
        """
        name = self._connection.preparer.resolve(parse_name(table))
        check_nothing_is_cut(rows)
        destination = Destination(name, partition_by, partition_unit, cluster_by, replace)

        def take(rows: Any, parameters: Parameters, **followed: Unpack[Options]) -> Statistics:
            return Saving(self._connection, self.stage, destination, followed | options).save(rows, parameters)

        session = self._session if isinstance(rows, str) else getattr(rows, "_con", None)  # a relation's connection
        if not isinstance(session, Source):
            return take(rows, parameters)
        if parameters is not None or "tables" in options:
            raise BadInputError("In a session, save a relation that has its values: con.sql(query, params=...).")
        return session.hand_over(rows, take, self._connection, parse_name(table))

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
        found = self._connection.query(repeated, tables={"incoming": rows}, policy=transpiler.CHECKING)
        for values in found.to_pylist():
            raise BadInputError(f"Nothing was written: the rows for {merge.table} repeat the key {values}.")
