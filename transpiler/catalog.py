"""The tables that a query may name, by the names that DuckDB gives them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from transpiler.errors import TranspilationError
from transpiler.query import Scan
from transpiler.tables import Table, TableName

Tables = Mapping[Any, pa.Schema | Table]
"""Keyed by `TableName`."""


class Entry(NamedTuple):
    name: tuple[str, ...]
    """As it was declared."""
    table: Table


Catalog = Mapping[tuple[str, ...], Entry]


def full_name(name: TableName) -> tuple[str, ...]:
    parts = (name,) if isinstance(name, str) else name
    return ("memory", "main")[: 3 - len(parts)] + tuple(part.lower() for part in parts)


def catalog_of(tables: Tables) -> Catalog:
    catalog = {}
    for name, given in tables.items():
        table = given if isinstance(given, Table) else Table(given)
        if not isinstance(table.schema, pa.Schema):
            raise TypeError(f"Table {name!r} needs a pyarrow.Schema or a Table, not {type(given).__name__}")
        for column in (*table.tiebreak, *(key.column for key in table.order_keys)):
            if column.lower() not in table.positions:
                raise ValueError(f"Table {name!r} has no column {column!r} to break ties by")
        if table.partition and table.partition.lower() not in table.positions:
            raise ValueError(f"Table {name!r} has no column {table.partition!r} to be partitioned by")
        catalog[full_name(name)] = Entry((name,) if isinstance(name, str) else tuple(name), table)
    return catalog


def refuse_unsupported_columns(scans: Iterable[Scan], by_path: Catalog) -> None:
    tables = {".".join(path): entry.table for path, entry in by_path.items()}
    for scan in scans:
        check_readable(tables[scan.path], scan.columns)


def check_readable(table: Table, columns: Iterable[str]) -> None:
    for column in columns:
        if reason := table.unsupported.get(column):
            hint = f"leave it out: * EXCLUDE ({column})"
            raise TranspilationError(f"Column {column}", reason.rstrip(".") + ".", hint=hint, final=table.rows is None)
