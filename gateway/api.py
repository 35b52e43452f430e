"""The connection that users hold."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import pyarrow as pa

from gateway.connection.connection import Connection, Options
from gateway.connection.result import Result
from gateway.connection.targets import open_connection
from gateway.core.errors import UnsupportedError
from gateway.core.names import parse_name
from gateway.engines.base import Name, Parameters, TableInfo
from transpiler import TranspilationError

if TYPE_CHECKING:
    import duckdb

    from gateway.connection.explanation import Explanation
    from gateway.connection.staged import Staged
    from gateway.connection.writer import Writer
    from gateway.parity import Verdict
    from gateway.parity.comparer import Comparer
    from gateway.sessions import Session
    from transpiler import Policy, Query


def connect(
    target: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    policy: str | Policy | None = None,
    like: duckdb.DuckDBPyConnection | None = None,
    client: Any = None,
    storage_client: Any = None,
    filesystem: Any = None,
    create: bool = False,
    warm: bool = True,
    **options: Any,
) -> Gateway:
    """Connects to a folder, a file, a dict of frames or paths, or a `bigquery://`, `s3://` or `gs://` address.

    `options` are the fields of `Settings`. What is not given comes from `DUCKBQ_*` variables or `duckbq.toml`.
    Without `warm`, the transpiler starts only when a query needs it, as `query_own` on local data never does.
    """
    clients = {"client": client, "storage_client": storage_client, "filesystem": filesystem}
    return Gateway(open_connection(target, policy=policy, like=like, create=create, warm=warm, **clients, **options))


def session(target: str | os.PathLike[str] | Mapping[str, Any] | None = None, **options: Any) -> Session:
    """DuckDB's Python connection, with the target's tables in it. Takes what `connect` takes."""
    gw = connect(target, **options)
    opened = gw.session()
    opened.closing.callback(gw.close)
    return opened


class Gateway:
    """Made by `connect`. Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self.settings = connection.settings
        self._connection = connection
        self._preparer = connection.preparer

    @cached_property
    def writer(self) -> Writer:
        """The explicit way to write."""
        from gateway.connection.writer import Writer

        return Writer(self._connection)

    @property
    def engine(self) -> str:
        """`embedded`, `reference` or `bigquery`."""
        return self._connection.engine.name

    @property
    def bytes_billed(self) -> int:
        """By this connection so far."""
        return self._connection.budget.spent

    def query(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
        max_bytes: int | str | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Runs one DuckDB SELECT. `tables` adds small frames or staged tables, for this query only."""
        options = Options(tables=tables, policy=policy, max_bytes=max_bytes, timeout=timeout)
        try:
            return self._connection.query(sql, parameters, **options)
        except TranspilationError as error:
            if error.construct != "Pivot" or error.final or not self._connection.splits(options):
                raise
        from gateway.sessions.open_pivots import query_with_open_pivots

        return query_with_open_pivots(self._connection, sql, parameters, **options)

    def query_own(self, sql: str, tables: Mapping[str, Staged | TableInfo]) -> Result:
        """For a check's own SELECT, in which users' text stands only as quoted names and values.

        It must read only `tables`. Other engines get it transpiled. The embedded one runs it as it is, so there
        the result has rows, but no `sql` or `schema` of its own.
        """
        return self._connection.query_own(sql, tables)

    def session(self) -> Session:
        """DuckDB's Python connection, under this one's policy, cap and budget. Its tables last until it closes."""
        from gateway.sessions import Session

        return Session.open(self._connection)

    def native(
        self,
        sql: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        max_bytes: int | str | None = None,
        timeout: float | None = None,
    ) -> Result:
        """Runs one GoogleSQL SELECT as it is, under the same cap. Parameters are written `@name`."""
        return self._connection.native(sql, parameters, max_bytes=max_bytes, timeout=timeout)

    def explain(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
    ) -> Explanation:
        """The GoogleSQL, what it reads and what it would cost. Runs nothing."""
        return self._connection.explain(sql, parameters, tables=tables, policy=policy)

    def transpile(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
        encode: bool = False,
    ) -> Query:
        """The query in GoogleSQL, to read or to paste. With `encode`, as it is run: for `Query.restore` to read."""
        self._connection.check_open()
        return self._preparer.prepare(sql, parameters, tables, policy, encode=encode).query

    def parity(
        self,
        sql: str,
        parameters: Parameters = None,
        *,
        tables: Mapping[str, Any] | None = None,
        policy: str | Policy | None = None,
        rows: int | None = None,
        generated: bool = False,
        seed: int = 0,
        engine: Literal["reference", "bigquery"] | None = None,
    ) -> Verdict:
        """Compares DuckDB's rows with the GoogleSQL's, on each table's first `rows` rows or on generated ones.

        The GoogleSQL runs on BigQuery if the connection has a scratch dataset there, else on the reference engine.
        """
        from gateway.parity.samples import Sample

        self._connection.check_open()
        return self._comparer.compare(sql, parameters, tables, policy, Sample.of(rows, generated, seed), engine)

    def parity_of_script(
        self,
        script: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        rows: int | None = None,
        generated: bool = False,
        seed: int = 0,
    ) -> list[Verdict]:
        """Compares each statement on DuckDB and in a session on the reference engine, over the samples of `parity`."""
        from gateway.parity.samples import Sample
        from gateway.sessions.text import numbered_statements

        self._connection.check_open()
        statements = [sql for _, sql in numbered_statements(script)]
        return list(self._comparer.compare_script(statements, parameters or {}, Sample.of(rows, generated, seed)))

    def tables(self) -> list[str]:
        self._connection.check_open()
        return sorted({*self._connection.engine.list_tables(), *self.settings.names})

    def table_names(self, sql: str) -> list[Name]:
        """The tables that a query reads, each as the parts of its name. Looks none of them up."""
        self._connection.check_open()
        return self._preparer.table_names(sql)

    def parameters_from_text(self, sql: str, texts: Mapping[str, str]) -> dict[str, Any]:
        """Values as typed on a command line: JSON, or else text. A number that the query compares with text is text."""
        self._connection.check_open()
        return self._preparer.parameters_from_text(sql, texts)

    def schema(self, name: str) -> pa.Schema:
        """A table's columns, in DuckDB's Arrow types."""
        return self.describe(name).schema

    def describe(self, name: str) -> TableInfo:
        """A table as it is now. Raises `TableNotFoundError` or `PermissionDeniedError`."""
        self._connection.check_open()
        return self._preparer.look_up(parse_name(name), refresh=True)

    def close(self) -> None:
        """Closes open results and drops staged tables."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise UnsupportedError("A connection cannot be sent to another process. Call connect() in each process.")

    def __repr__(self) -> str:
        return f"<Gateway: {self.engine} engine>"

    @cached_property
    def _comparer(self) -> Comparer:
        from gateway.parity.comparer import Comparer

        return Comparer(self._connection)
