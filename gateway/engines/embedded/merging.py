"""A merge, as DuckDB statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gateway.engines.base import Merge
from gateway.text import sql_name


def merge_statements(table: str, incoming: str, merge: Merge) -> Iterator[str]:
    columns = [sql_name(column) for column in merge.rows.schema.names]
    yield f"CREATE TABLE IF NOT EXISTS {table} AS FROM {incoming} LIMIT 0"
    if merge.replace_by:
        yield (
            f"DELETE FROM {table} AS old WHERE EXISTS (FROM {incoming} AS new WHERE {_same(merge.replace_by)}) "
            f"AND NOT EXISTS (FROM {incoming} AS new WHERE {_same(merge.key)})"
        )
    yield (
        f"MERGE INTO {table} AS old USING {incoming} AS new ON {_same(merge.key)} "
        f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{column} = new.{column}' for column in columns)} "
        f"WHEN NOT MATCHED THEN INSERT ({', '.join(columns)}) VALUES ({', '.join(f'new.{each}' for each in columns)})"
    )


def _same(columns: Sequence[str]) -> str:
    return " AND ".join(f"old.{sql_name(column)} IS NOT DISTINCT FROM new.{sql_name(column)}" for column in columns)
