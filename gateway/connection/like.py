"""What `like=` takes from a user's own DuckDB connection, so that queries give that connection's answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import duckdb

from gateway.core.duckdb_settings import changed_settings
from gateway.core.errors import BadInputError
from gateway.core.names import folded
from gateway.engines.embedded.definitions import Definitions, definitions_of

# The tables of a database file are the user's copy of the target. Those in memory are work in progress.
_OWN_TABLES = """
SELECT table_name FROM duckdb_tables() JOIN duckdb_databases() USING (database_name)
WHERE schema_name = 'main' AND (temporary OR (database_name = current_database() AND path IS NULL))
"""


@dataclass(frozen=True)
class Likeness:
    definitions: Definitions = field(default_factory=dict)
    time_zone: str | None = None
    refused_tables: Mapping[str, str] = field(default_factory=dict)
    """By folded name, each with the reason."""


def likeness_of(connection: duckdb.DuckDBPyConnection | None) -> Likeness:
    if connection is None:
        return Likeness()
    if not isinstance(connection, duckdb.DuckDBPyConnection):
        raise BadInputError(f"like= takes a DuckDB connection, not a {type(connection).__name__}.")
    try:
        for name, value in changed_settings(connection).items():
            raise BadInputError(f"like=: its setting {name} = {value} changes answers, and is not followed. RESET it.")
        [(zone, schemas)] = connection.execute("SELECT current_setting('TimeZone'), current_schemas(false)").fetchall()
        if set(schemas) - {"main"}:
            raise BadInputError("like=: its search_path or USE names a schema other than main, which is not followed.")
        refused = {
            folded(name): f"like=: {name} is a table that your connection made, so the target's may hold other rows. "
            "Make it a view, drop it, pass it in tables=, or use gateway.session()."
            for (name,) in connection.execute(_OWN_TABLES).fetchall()
        }
        return Likeness(definitions_of(connection), zone, refused)
    except duckdb.Error as error:
        raise BadInputError(f"like=: {error}") from None
