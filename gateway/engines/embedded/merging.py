"""A merge, as DuckDB statements."""

from __future__ import annotations

from collections.abc import Sequence

import duckdb

from gateway.core.errors import BadInputError
from gateway.core.text import sql_name
from gateway.engines.base import Merge


def apply_merge(cursor: duckdb.DuckDBPyConnection, table: str, incoming: str, merge: Merge) -> None:
    cursor.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM {incoming} LIMIT 0")
    _check_values_fit(cursor, table, incoming, merge)
    has_key = f"EXISTS (FROM {incoming} AS new WHERE {_same(merge.key)})"
    if merge.replace_by:
        in_group = f"EXISTS (FROM {incoming} AS new WHERE {_same(merge.replace_by)})"
        cursor.execute(f"DELETE FROM {table} AS old WHERE {in_group} AND NOT {has_key}")
    if merge.repeats:
        cursor.execute(f"DELETE FROM {table} AS old WHERE {has_key}")
        cursor.execute(f"INSERT INTO {table} BY NAME FROM {incoming}")
        return
    columns = [sql_name(column) for column in merge.rows.schema.names]
    updates = (f"{c} = coalesce(new.{c}, old.{c})" if merge.keep_on_null else f"{c} = new.{c}" for c in columns)
    cursor.execute(
        f"MERGE INTO {table} AS old USING {incoming} AS new ON {_same(merge.key)} "
        f"WHEN MATCHED THEN UPDATE SET {', '.join(updates)} "
        f"WHEN NOT MATCHED THEN INSERT ({', '.join(columns)}) VALUES ({', '.join(f'new.{each}' for each in columns)})"
    )


def _check_values_fit(cursor: duckdb.DuckDBPyConnection, table: str, incoming: str, merge: Merge) -> None:
    """DuckDB would round 2.5 into an integer column, or cut a timestamp down to its date."""
    old, new = cursor.sql(f"FROM {table}"), cursor.sql(f"FROM {incoming}")
    stored_types = {name.lower(): type_ for name, type_ in zip(old.columns, old.types, strict=True)}
    for name, type_ in zip(new.columns, new.types, strict=True):
        stored = stored_types.get(name.lower())
        if stored is None:
            raise BadInputError(f"Nothing was written: {merge.table} has no column {name}.")
        if stored != type_ and "VARCHAR" not in str(type_):
            column = sql_name(name)
            changed = f"SELECT {column}::VARCHAR FROM {incoming} WHERE {column}::{stored}::{type_} <> {column} LIMIT 1"
            for (value,) in cursor.execute(changed).fetchall():
                raise BadInputError(f"Nothing was written: {merge.table}.{name} is {stored}, and cannot hold {value}.")


def _same(columns: Sequence[str]) -> str:
    return " AND ".join(f"old.{sql_name(column)} IS NOT DISTINCT FROM new.{sql_name(column)}" for column in columns)
