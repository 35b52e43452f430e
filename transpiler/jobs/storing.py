"""A query's rows as a temporary table, which keeps DuckDB's types, names and order."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from transpiler.emit.encoding import column_name
from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, SortKey
from transpiler.tables import OrderKey, Table, unique_names
from transpiler.types import INTEGER, NULL, arrow_schema


def storable(root: rel.Root, tiebreak: Sequence[SortKey] = ()) -> tuple[rel.Root, Table]:
    """The plan that fills the table, and the table. Keys that the query does not return become hidden columns."""
    keys = [key.column for key in (*root.order, *tiebreak)]
    hidden = [column for column in dict.fromkeys(keys) if column not in root.columns]
    columns = [*root.columns, *hidden]
    names = unique_names([*root.names, *(f"duckbq_order_{index}" for index in range(len(hidden)))])
    name_of: dict[Column, str] = dict(zip(columns, names, strict=True))
    types = tuple(INTEGER if column.type == NULL else column.type for column in columns)  # as in DuckDB's own tables
    table = Table(
        arrow_schema(names, types, root.time_zone),
        tiebreak=tuple(name_of[key.column] for key in tiebreak),
        row_order=tuple(OrderKey(name_of[key.column], key.descending, key.nulls_first) for key in root.order),
        hidden=tuple(names[len(root.columns) :]),
        types=types,
    )
    return replace(root, columns=columns, names=list(map(column_name, names)), order=(), encode=True), table
