"""`create_engine("duckbq://project/dataset")`. Each connection of an engine is a cursor of its one session."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import duckdb
from duckdb._sql_keywords import KEYWORDS
from sqlalchemy import URL, Connection, Engine, QueuePool, event, exc, types
from sqlalchemy.engine import default
from sqlalchemy.sql import compiler

from gateway import api
from gateway.core.errors import BadInputError
from gateway.core.text import sql_name
from gateway.sessions import Session

Row = tuple[Any, ...]
_TYPES: dict[str, types.TypeEngine[Any]] = {
    **dict.fromkeys(("tinyint", "utinyint", "smallint"), types.SMALLINT()),
    **dict.fromkeys(("usmallint", "integer"), types.INTEGER()),
    **dict.fromkeys(("uinteger", "bigint"), types.BIGINT()),
    **dict.fromkeys(("ubigint", "hugeint", "uhugeint"), types.NUMERIC(38, 0)),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), types.TIMESTAMP()),
    **dict.fromkeys(("varchar", "enum"), types.VARCHAR()),
    "timestamp with time zone": types.TIMESTAMP(timezone=True),
    "boolean": types.BOOLEAN(),
    "float": types.REAL(),
    "double": types.DOUBLE(),
    "date": types.DATE(),
    "time": types.TIME(),
    "interval": types.Interval(),
    "blob": types.BLOB(),
    "uuid": types.UUID(),
}
_TABLES = """
SELECT table_name FROM information_schema.tables
WHERE table_type = ? AND table_schema = coalesce(?, current_schema()) AND table_catalog IN (current_database(), 'temp')
ORDER BY ALL
"""
_SCHEMAS = "SELECT schema_name FROM information_schema.schemata WHERE catalog_name = current_database() ORDER BY ALL"


class _Connection:
    """DuckDB's own cursors would each have their own temporary tables and transaction."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.autocommit = False

    def cursor(self) -> _Cursor:
        return _Cursor(self.session)

    def commit(self) -> None:
        self.session.commit()

    def rollback(self) -> None:
        if self.session.in_transaction:
            self.session.rollback()

    def close(self) -> None:
        self.session.close()


class _Cursor:
    arraysize = 1

    def __init__(self, session: Session) -> None:
        self.description: list[Row] | None = None
        self.rowcount = -1
        self._session = session
        self._result: Any = None

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._result = self._session.submit(sql, parameters)
        self.description = self._result.description if self._result.return_type == "query_result" else None
        self.rowcount = self._result.rowcount

    def executemany(self, sql: str, parameters: Iterable[Sequence[Any]]) -> None:
        self.description, self.rowcount = None, self._session.executemany(sql, parameters).rowcount
        self._session.complete()

    def fetchone(self) -> Row | None:
        return next(iter(self.fetchmany(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(self._result.fetchmany(size or self.arraysize))

    def fetchall(self) -> list[Row]:
        return list(self._result.fetchall())

    def close(self) -> None:
        self._result = None


class _Names(compiler.IdentifierPreparer):
    reserved_words = set(KEYWORDS)  # noqa: RUF012


class _Statements(compiler.SQLCompiler):
    def limit_clause(self, select: Any, **options: Any) -> str:
        clauses = {"LIMIT": select._limit_clause, "OFFSET": select._offset_clause}
        return "".join(f" {word} {self.process(each, **options)}" for word, each in clauses.items() if each is not None)


class _TypeNames(compiler.GenericTypeCompiler):
    def visit_TIMESTAMP(self, type_: Any, **_: Any) -> str:
        return "TIMESTAMPTZ" if type_.timezone else "TIMESTAMP"

    def visit_float(self, type_: Any, **_: Any) -> str:
        return "FLOAT" if type_.precision and type_.precision <= 24 else "DOUBLE"

    def visit_ARRAY(self, type_: Any, **options: Any) -> str:
        return f"{self.process(type_.item_type, **options)}{'[]' * (type_.dimensions or 1)}"

    visit_datetime = visit_TIMESTAMP


class Dialect(default.DefaultDialect):
    name = driver = "duckbq"
    default_paramstyle = "qmark"
    supports_statement_cache = True
    supports_native_boolean = supports_native_decimal = supports_native_uuid = supports_multivalues_insert = True
    postfetch_lastrowid = False
    preparer = _Names
    statement_compiler = _Statements
    type_compiler_cls = _TypeNames

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._session: Session | None = None
        self._lock = threading.Lock()

    @classmethod
    def import_dbapi(cls) -> Any:
        return duckdb

    @classmethod
    def get_pool_class(cls, url: URL) -> Any:
        return _LatestFirst

    @classmethod
    def engine_created(cls, engine: Engine) -> None:
        event.listen(engine, "engine_disposed", lambda disposed: disposed.dialect.close_session())

    def create_connect_args(self, url: URL) -> tuple[list[Any], dict[str, Any]]:
        if url.username or url.password or url.port:
            raise BadInputError(
                "Write duckbq://project/dataset, duckbq:///folder, or duckbq:// for the settings' target."
            )
        target = f"bigquery://{url.host}/{url.database or ''}" if url.host else url.database or None
        return [], {"target": target, **url.query}

    def connect(self, *_: Any, **options: Any) -> Any:
        """`connect_args` takes what `gateway.session` takes, or `session=`, which then stays open."""
        with self._lock:
            if "session" in options:
                return _Connection(options["session"].cursor())
            self._session = self._session or api.session(**options)
            return _Connection(self._session.cursor())

    def close_session(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def do_begin(self, dbapi_connection: Any) -> None:
        if not dbapi_connection.autocommit:
            dbapi_connection.session.begin()

    def get_isolation_level_values(self, dbapi_connection: Any) -> Any:
        return ["REPEATABLE READ", "AUTOCOMMIT"]

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return "REPEATABLE READ"

    def set_isolation_level(self, dbapi_connection: Any, level: Any) -> None:
        dbapi_connection.autocommit = level == "AUTOCOMMIT"

    def _get_default_schema_name(self, connection: Connection) -> str:
        return "main"

    def get_schema_names(self, connection: Connection, **_: Any) -> list[str]:
        return list(connection.exec_driver_sql(_SCHEMAS).scalars())

    def get_table_names(self, connection: Connection, schema: str | None = None, **_: Any) -> list[str]:
        return list(connection.exec_driver_sql(_TABLES, ("BASE TABLE", schema)).scalars())

    def get_temp_table_names(self, connection: Connection, schema: str | None = None, **_: Any) -> list[str]:
        return list(connection.exec_driver_sql(_TABLES, ("LOCAL TEMPORARY", "main")).scalars())

    def get_view_names(self, connection: Connection, schema: str | None = None, **_: Any) -> list[str]:
        return list(connection.exec_driver_sql(_TABLES, ("VIEW", schema)).scalars())

    def has_table(self, connection: Connection, table_name: str, schema: str | None = None, **_: Any) -> bool:
        return _described(connection, table_name, schema) is not None

    def get_columns(self, connection: Connection, table_name: str, schema: str | None = None, **_: Any) -> Any:
        session = connection.connection.session
        return [
            {"name": name, "type": _type_of(session.sqltype(type_)), "nullable": nullable == "YES", "default": default}
            for name, type_, nullable, _, default, _ in _columns(connection, table_name, schema)
        ]

    def get_pk_constraint(self, connection: Connection, table_name: str, schema: str | None = None, **_: Any) -> Any:
        keys = [name for name, _, _, key, *_ in _columns(connection, table_name, schema) if key == "PRI"]
        return {"name": None, "constrained_columns": keys}

    def get_foreign_keys(self, connection: Connection, table_name: str, schema: str | None = None, **_: Any) -> Any:
        """Neither these nor indexes are reflected."""
        return []

    get_indexes = get_foreign_keys


class _LatestFirst(QueuePool):
    """One thread then always gets the same connection, with its temporary tables and variables."""

    def __init__(self, creator: Any, pool_size: int = 5, max_overflow: int = 10, timeout: float = 30, **options: Any):
        super().__init__(creator, pool_size, max_overflow, timeout, **{**options, "use_lifo": True})


def _described(connection: Connection, table: str, schema: str | None) -> list[Row] | None:
    """A relation is only bound, so a missing table leaves the transaction usable."""
    try:
        relation = connection.connection.session.sql(f"DESCRIBE {sql_name(*filter(None, (schema, table)))}")
    except duckdb.CatalogException:
        return None
    return list(relation.fetchall())


def _columns(connection: Connection, table: str, schema: str | None) -> list[Row]:
    if (columns := _described(connection, table, schema)) is None:
        raise exc.NoSuchTableError(table)
    return columns


def _type_of(type_: Any) -> types.TypeEngine[Any]:
    if type_.id == "decimal":
        return types.NUMERIC(*(number for _, number in type_.children))
    if type_.id == "list" and type_.children[0][1].id != "list":
        return types.ARRAY(_type_of(type_.children[0][1]))
    return _TYPES.get(type_.id, types.NullType())
