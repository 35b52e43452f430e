"""Compares a table's columns with those that a suite expects. It reads no row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import type_name
from gateway.checks.quality.tables import CheckedTable
from gateway.core.names import folded, nearest
from gateway.core.text import sql_text
from gateway.io.database import converter

_BIGQUERY_NAMES = {"float64": "DOUBLE", "bytes": "BLOB", "bignumeric": "DECIMAL"}


def schema_differences(expected: Mapping[str, str | None], table: CheckedTable) -> Iterator[str]:
    held = {folded(column.name): type_name(column.type) for column in table.schema}
    for name, written in expected.items():
        actual = held.get(folded(name))
        wanted = None if written in (None, actual) else _family(name, str(written))
        if actual is None:
            yield f"{name} is missing.{nearest(name, table.schema.names)}"
        elif wanted and folded(wanted) != folded(actual):
            yield f"{name} is {actual}, not {wanted}."


def _family(column: str, written: str) -> str:
    import duckdb

    with converter("UTC") as cursor:
        try:
            type_ = cursor.sqltype(_BIGQUERY_NAMES.get(folded(written), written))
            return type_name(cursor.sql(f"SELECT CAST(NULL AS {type_})").to_arrow_table().schema.types[0])
        except duckdb.Error as error:
            reason = " ".join(str(error).split())
            raise CheckError(f"The type of {column}, {sql_text(written)}, is not one of DuckDB's. {reason}") from None
