"""A merge, as DuckDB statements."""

from __future__ import annotations

from collections.abc import Sequence

import duckdb
from duckdb.sqltypes import DuckDBPyType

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
        if stored != type_:
            column = sql_name(name)
            changed = f"SELECT {column}::VARCHAR FROM {incoming} WHERE {_changes(column, type_, stored)} LIMIT 1"
            for (value,) in cursor.execute(changed).fetchall():
                raise BadInputError(f"Nothing was written: {merge.table}.{name} is {stored}, and cannot hold {value}.")


def _changes(value: str, type_: DuckDBPyType, stored: DuckDBPyType) -> str:
    """Whether storing the value would change it, or any part of it."""
    parts, held = _parts(type_), _parts(stored)
    if held and type_.id == "varchar":
        texts = ", ".join(f"{sql_name(name)} VARCHAR" for name in held)
        shape = {"struct": f"STRUCT({texts})", "map": "MAP(VARCHAR, VARCHAR)"}.get(stored.id, "VARCHAR[]")
        return _changes(f"{value}::{shape}", DuckDBPyType(shape), stored)
    if type_.id == stored.id == "struct":
        fields = {name: f"({value}).{sql_name(name)}" for name in parts}
        return " OR ".join(
            f"({_changes(field, parts[name], held[name])})" if name in held else f"{field} IS NOT NULL"
            for name, field in fields.items()
        )
    if parts and parts.keys() == held.keys():
        lists = {"child": value, "key": f"map_keys({value})", "value": f"map_values({value})"}
        return " OR ".join(
            f"list_bool_or([{_changes('item', parts[name], held[name])} FOR item IN {lists[name]}])" for name in parts
        )
    if type_.id != "varchar":
        return f"{value}::{stored}::{type_} <> {value}"
    # Text has no spelling to come back to, so it is compared in the widest type of the stored kind.
    if stored.id in ("date", "timestamp", "timestamp_s", "timestamp_ms", "timestamp with time zone"):
        has_nanoseconds = rf"regexp_matches({value}, '\.\d{{6}}0*[1-9]')"
        return f"{value}::{stored}::TIMESTAMPTZ <> {value}::TIMESTAMPTZ OR {has_nanoseconds}"
    if stored.id in ("decimal", "float") or stored.id.endswith(("int", "integer")):
        exact = f"TRY_CAST({value} AS DECIMAL(38, 18))"
        rounds = f"{value}::{stored}::VARCHAR::DOUBLE <> TRY_CAST({value} AS DOUBLE)"
        return (
            rounds if stored.id == "float" else f"{rounds} OR TRY_CAST({value}::{stored} AS DECIMAL(38, 18)) <> {exact}"
        )
    return "false"


def _parts(type_: DuckDBPyType) -> dict[str, DuckDBPyType]:
    children = type_.children if type_.id in ("struct", "list", "array", "map") else []
    return {name.lower(): child for name, child in children if isinstance(child, DuckDBPyType)}


def _same(columns: Sequence[str]) -> str:
    return " AND ".join(f"old.{sql_name(column)} IS NOT DISTINCT FROM new.{sql_name(column)}" for column in columns)
