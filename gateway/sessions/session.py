"""DuckDB's Python connection, with remote tables."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar, Unpack

import duckdb
from duckdb import _relation, _seam

from gateway.connection.connection import Connection, Options
from gateway.connection.explanation import Explanation
from gateway.connection.jobs import Job
from gateway.connection.local_part import Computed
from gateway.connection.result import Result
from gateway.connection.writer import Writer
from gateway.core import forks
from gateway.core.text import sql_name, sql_text
from gateway.engines.base import Statistics
from gateway.io.database import limit_memory
from gateway.sessions.catalog import Shared
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.host import RelationHost, text_of
from gateway.sessions.local import Values
from gateway.sessions.outcomes import SUCCESS, Outcome, counted, kept
from gateway.sessions.text import statements_of, words_of
from transpiler import read_parameters

_T = TypeVar("_T")
# DuckDB's methods that read no table. Any other is either defined here or missing, so none can reach a stand-in.
_PASSED_ON = frozenset(
    """description fetchone fetchmany fetchall fetchnumpy df fetchdf fetch_df fetch_df_chunk tf torch complete abort
    array_type decimal_type dtype enum_type list_type map_type row_type sqltype string_type struct_type type union_type
    create_function remove_function unregister extract_statements get_table_names checkpoint interrupt query_progress
    install_extension load_extension register_filesystem unregister_filesystem list_filesystems
    filesystem_is_registered enable_profiling disable_profiling get_profiling_information
    _catalog_version _check_text _name_scope _register_filelike _register_source _register_values _result_as_arrow
    _statement_count""".split()  # noqa: SIM905
)


class Session(RelationHost):
    """Made by `gateway.session` or `Gateway.session`. Its relations are DuckDB's own."""

    def __init__(self, shared: Shared, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(shared, connection)
        self.closing = ExitStack()
        """Whatever closes with it."""
        self._rowcount: int | None = None

    @classmethod
    def open(cls, connection: Connection) -> Session:
        connection.check_open()
        database = duckdb.connect()
        database.execute(f"SET GLOBAL TimeZone = {sql_text(connection.settings.time_zone)}")
        limit_memory(database, connection.settings.memory_limit)
        session = forks.spared(cls(Shared(connection), database))
        session.closing.callback(session._shared.drop_all)
        waiting = list(connection.preparer.definitions.values())
        while len(failed := [each for each in waiting if not session._defines(each)]) < len(waiting):
            waiting = failed
        return session

    @property
    def jobs(self) -> list[Job]:
        """Every job so far, those of its cursors too."""
        return list(self._shared.jobs)

    @property
    def in_transaction(self) -> bool:
        return self._router.catalog.in_transaction

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Tools such as marimo ask `isinstance` whether they have a DuckDB connection."""
        return duckdb.DuckDBPyConnection

    def result(self, sql: str, parameters: Values = None, **options: Unpack[Options]) -> Result | None:
        """Runs one statement. Its rows, if it has any, come as those of `Gateway.query` do, with their cost."""
        connection, first = self._shared.connection, len(self._shared.jobs)
        with self._applying(options):
            if self._router.is_plain_query(sql, parameters):
                found = self._router.queries.result(sql, parameters)
                if isinstance(found, Result):
                    return found
                rows = self._local.arrow(*found)
                self._router.catalog.check_unchanged(found.sql)
            else:
                reported = self._submit(sql, parameters, "arrow")
                if reported.return_type != "query_result":
                    return None
                rows = reported.arrow_table()
        jobs = self._shared.jobs[first:]
        bills = [job.bytes_billed for job in jobs]
        billed = sum(filter(None, bills)) if connection.engine.is_billed and None not in bills else None
        execution = Computed(rows, Statistics(connection.engine.name, bytes_billed=billed, total_rows=len(rows)))
        zone = self._local.rows("SELECT current_setting('TimeZone')")[0][0]
        return Result(execution, ";\n\n".join(job.sql for job in jobs), jobs, zone, connection.settings.price_per_tib)

    def parameters_from_text(self, sql: str, texts: Mapping[str, str]) -> dict[str, Any]:
        """As `Gateway.parameters_from_text`, for any statement and with the session's own tables."""

        def plan(statement: str) -> str:
            self._router.declare(statement)
            return str(self._local.rows("SELECT json_serialize_plan(?, optimize := false)", [statement])[0][0])

        return read_parameters(sql, texts, plan)

    def explain(self, sql: str, parameters: Values = None, **options: Unpack[Options]) -> Explanation:
        """A query's GoogleSQL, what it reads and what it would cost. Runs nothing."""
        with self._applying(options):
            if not self._router.is_plain_query(sql, parameters):
                raise SessionRefusalError("Only a SELECT can be explained, and a PIVOT once it lists its values.")
            return self._router.queries.explain(sql, parameters)

    def submit(self, script: str, parameters: Values = None) -> Any:
        """As `execute`, but the result stands apart from the connection."""
        earlier, last = self._run_all_but_last(script, parameters, discards=True)
        result = self._submit(last, parameters or None)
        return result if earlier is None or result.return_type == "query_result" else earlier

    @property
    def rowcount(self) -> int:
        return self._duckdb.rowcount if self._rowcount is None else self._rowcount

    @property
    def writer(self) -> Writer:
        """The connection's, whose `save` also knows this session's tables."""
        return Writer(self._shared.connection, self)

    def hand_over(self, query: Any, take: Callable[..., _T], connection: Connection, table: tuple[str, ...]) -> _T:
        """Gives the writer of a connection the rows of a relation, or of a SELECT, to save as `table`."""
        name = f"duckbq_saved_{os.urandom(4).hex()}"
        if not isinstance(query, str):
            self.register(name, query)
        elif len(statements := statements_of(query)) == 1:
            self.sql(f"CREATE TEMP VIEW {name} AS {statements[0]}")
        else:
            raise SessionRefusalError("Only one SELECT can be saved.")
        try:
            with self._router.guarded():
                is_foreign = connection is not self._shared.connection
                saved = self._router.queries.hand_over(f"FROM {name}", take, is_local=is_foreign)
                self._router.catalog.declare([table], refresh=True)
                return saved
        finally:
            with suppress(duckdb.TransactionException):  # its rollback does as much
                self.sql(f"DROP VIEW IF EXISTS {name}")

    def execute(self, query: str | duckdb.Statement, parameters: Values = None) -> Self:
        self._rowcount = None
        earlier, last = self._run_all_but_last(text_of(query), parameters, discards=True)
        outcome = self._outcome(last, parameters, streams=True, discards=True)
        if earlier is not None:
            result = self._run(self._duckdb._submit, outcome)
            is_query = (outcome.return_type or result.return_type) == "query_result"
            outcome = kept(self._local, result if is_query else earlier)
        return self._open_result(outcome)

    def executemany(self, query: str | duckdb.Statement, parameters: Iterable[Values] | None = None) -> Self:
        self._rowcount = None
        _, sql = self._run_all_but_last(text_of(query), None, discards=True)
        if self._router.is_plain(sql):
            self._local.call(self._duckdb.executemany, sql, parameters)
            self._router.catalog.check_unchanged(sql)
            return self
        sets = list(parameters or ())
        if not sets:
            self._duckdb.executemany(sql, sets)  # raises
        self._discard()
        with self._router.guarded():
            self._router.declare(sql)
            outcome = self._router.writes.insert_many(sql, sets)
        if outcome:
            return self._open_result(counted(outcome.rowcount // len(sets))._replace(rowcount=outcome.rowcount))
        self._rowcount = max(sum([self.execute(sql, values).rowcount for values in sets]), -1)
        return self

    def append(self, table_name: str, df: Any, *, by_name: bool = False) -> Self:
        handle = self._duckdb._register_source(df)
        target = sql_name(*_relation._split_qualified(table_name))
        self._submit(f"INSERT INTO {target} {'BY NAME' if by_name else ''} FROM {sql_name(handle.name)}")
        return self

    def appender(self, table: str, **options: Any) -> Any:
        self._keep_local(f"FROM {table}", "An appender")
        return self._duckdb.appender(table, **options)

    def query_appender(self, dml: str, *arguments: Any, **options: Any) -> Any:
        self._keep_local(dml, "An appender")
        return self._duckdb.query_appender(dml, *arguments, **options)

    def register(self, view_name: str, python_object: Any) -> Self:
        if isinstance(python_object, duckdb.DuckDBPyRelation) and id(python_object._con) == id(self):
            self._duckdb.register(view_name, self._local.own(python_object))
            self._note_view(("temp", "main", view_name), python_object._registry_text())
        else:
            self._duckdb.register(view_name, python_object)
        return self

    # DuckDB 2.0 dropped these four from its connection. Ibis and older notebooks still call them.

    def fetch_arrow_table(self, rows_per_batch: int = _seam.DEFAULT_BATCH_SIZE) -> Any:
        return self._duckdb._result_as_arrow(rows_per_batch, reader=False)

    def fetch_record_batch(self, rows_per_batch: int = _seam.DEFAULT_BATCH_SIZE) -> Any:
        return self._duckdb._result_as_arrow(rows_per_batch, reader=True)

    arrow = fetch_record_batch

    def pl(self) -> Any:
        import polars

        return polars.from_arrow(self.fetch_arrow_table())

    def begin(self) -> Self:
        return self.execute("BEGIN")

    def commit(self) -> Self:
        return self.execute("COMMIT") if self.in_transaction else self

    def rollback(self) -> Self:
        return self.execute("ROLLBACK")

    def cursor(self) -> Session:
        """Shares the tables, but not the temporary ones, as in DuckDB."""
        cursor = Session(self._shared, self._duckdb.cursor())
        cursor.variables = self.variables
        return cursor

    duplicate = cursor

    def close(self) -> None:
        self._duckdb.close()  # first, as it refuses while another thread is using it
        self._router.catalog.close()
        self.closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Session: {self._shared.connection.engine.name} engine>"

    def __getattr__(self, name: str) -> Any:
        if name not in _PASSED_ON:
            raise AttributeError(f"'Session' object has no attribute {name!r}")
        found = getattr(self._duckdb, name)
        if name in ("create_function", "remove_function", "unregister", "checkpoint"):
            return lambda *arguments, **options: found(*arguments, **options) and self
        return found

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *_PASSED_ON})

    @contextmanager
    def _applying(self, options: Options) -> Iterator[None]:
        self._look_around()
        self._discard()
        self._router.queries.options = options
        try:
            with self._router.guarded():
                yield
        finally:
            self._router.queries.options = {}

    def _open_result(self, outcome: Outcome) -> Self:
        if outcome.return_type:
            # Like the report of a change, the rows of a script's earlier statement leave the connection free.
            outcome = outcome._replace(sql=f"{outcome.sql}; {SUCCESS.sql}")
            self._rowcount = outcome.rowcount
        self._run(self._duckdb.execute, outcome)
        return self

    def _keep_local(self, sql: str, what: str) -> None:
        self._router.declare(sql)
        words = self._shared.mentions.reached_by(sql)
        catalog = self._router.catalog
        for entry in catalog.entries().values():
            if entry.oid in catalog.remote and words_of(entry.path[-1]) <= words:
                raise SessionRefusalError(f"{what} cannot use the remote table {entry.path[-1]}. Use append or INSERT.")
        self._shared.kept_local |= words

    def _defines(self, statement: str) -> bool:
        """One that fails needs another first, or a table that the target lacks."""
        with suppress(duckdb.Error):
            self.execute(statement)
            return True
        return False


for _name, _method in _relation.CONNECTION_METHODS.items():
    setattr(Session, _name, _method)
