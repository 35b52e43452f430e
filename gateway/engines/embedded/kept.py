"""Spells a statement so that DuckDB keeps its plan. On small tables, planning takes far longer than running.

DuckDB plans even a prepared statement again if it scans any table. So the rows arrive as parameters, in JSON.
"""

from __future__ import annotations

import json
from collections.abc import Mapping

import pyarrow as pa

from gateway.core.text import sql_name, sql_text
from gateway.engines.base import Name, TableInfo

MAX_BYTES = 200_000
"""Of all the tables together. At twice this, JSON costs more than a new plan."""
_EXACT_IN_JSON = {pa.string(): "VARCHAR", pa.int64(): "BIGINT", pa.bool_(): "BOOLEAN"}


def small_tables(tables: Mapping[Name, TableInfo]) -> dict[str, pa.Table]:
    """All of them, or none if any is unfit to be a parameter."""
    found = {}
    for (name,), info in tables.items():
        rows = info.handle.data if info.handle else info.table.rows
        if not isinstance(rows, pa.Table) or (info.handle and info.handle.casts):
            return {}
        if not (rows.num_columns and _EXACT_IN_JSON.keys() >= set(rows.schema.types)):
            return {}
        found[name] = rows
    return found if sum(rows.nbytes for rows in found.values()) <= MAX_BYTES else {}


def preparation(sql: str, tables: Mapping[str, pa.Table]) -> str:
    unpacked = (_unpacked(name, rows.schema, number) for number, (name, rows) in enumerate(tables.items(), 1))
    return f"PREPARE kept AS WITH {', '.join(unpacked)} FROM ({sql}\n)"


def call(tables: Mapping[str, pa.Table]) -> str:
    packed = ({f"c{at}": column.to_pylist() for at, column in enumerate(rows.columns)} for rows in tables.values())
    return f"EXECUTE kept({', '.join(sql_text(json.dumps(columns)) for columns in packed)})"


def _unpacked(name: str, schema: pa.Schema, number: int) -> str:
    shape = json.dumps({f"c{at}": [_EXACT_IN_JSON[type_]] for at, type_ in enumerate(schema.types)})
    columns = ", ".join(f"unnest(packed.c{at}) AS {sql_name(column)}" for at, column in enumerate(schema.names))
    return f"{sql_name(name)} AS (SELECT {columns} FROM (SELECT from_json_strict(${number}::TEXT, '{shape}') packed))"
