"""The DuckDB that reads and spells data."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Literal

import duckdb

from gateway.core.forks import PerProcess, spared
from gateway.core.settings import parse_size
from gateway.core.text import sql_text
from gateway.io.batches import BATCH_ROWS

_SIZES = "SELECT current_setting('memory_limit'), current_setting('threads')"
_BYTES_A_THREAD = 64 * 10**6
_LIBRARIES = 250 * 10**6
_ROOM_FOR_ALL_ELSE = 1500 * 10**6


def open_duckdb(**config: Any) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB that downloads nothing, sees no Python variables and spills only where it is told to."""
    sealed: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    connection = duckdb.connect(config=sealed | config)
    connection.execute("SET GLOBAL python_enable_replacements = false")
    with suppress(duckdb.InvalidInputException):  # in Jupyter without ipywidgets, where there is no bar anyway
        connection.execute("SET enable_progress_bar = false")
    return spared(connection)


def limit_memory(connection: duckdb.DuckDBPyConnection, limit: int | None) -> None:
    """DuckDB takes 80% of the machine or container. In a small one, the rest is too little for Python and Arrow."""
    ((size, threads),) = connection.execute(_SIZES).fetchall()
    if limit is None:
        usual = parse_size(size)
        whole = usual * 5 // 4
        limit = max(whole - _ROOM_FOR_ALL_ELSE, (whole - _LIBRARIES) // 2, _BYTES_A_THREAD)
        if limit >= usual:
            return
    # Each thread needs memory that cannot spill.
    threads = max(1, min(threads, limit // _BYTES_A_THREAD))
    connection.execute(f"SET threads = {threads}; SET memory_limit = '{limit}B'")


_converter = PerProcess(open_duckdb)


def converter(time_zone: str) -> duckdb.DuckDBPyConnection:
    """A cursor for spelling and converting values as DuckDB does."""
    return _converter().cursor().execute(f"SET SESSION TimeZone = {sql_text(time_zone)}")


def submit(cursor: Any, sql: str, parameters: Any, form: Literal["arrow", "stream"]) -> Any:
    """The private call under a relation. `cursor.sql` would bind twice, and `cursor.execute` copy the rows."""
    return cursor._submit(sql, parameters or None, form, BATCH_ROWS)
