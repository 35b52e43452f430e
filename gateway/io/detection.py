"""Settles, once for each version of a table's files, the SQL that reads them."""

from __future__ import annotations

from dataclasses import replace

import duckdb

from gateway.core.errors import BadInputError
from gateway.io.formats import format_of
from gateway.io.sources import File

_SCHEMAS = """
SELECT count(DISTINCT columns) FROM (
    SELECT list((name, type, converted_type, scale, precision, logical_type, num_children) ORDER BY column_id)
    FROM {} GROUP BY file_name
) AS files(columns)
"""


def settled_select(file: File, cursor: duckdb.DuckDBPyConnection) -> str:
    """For files that were found rather than described by the user."""
    match format_of(file.paths[0]):
        case "csv":
            from gateway.io.csv_types import select_csv

            return select_csv(file, cursor)
        case "json":
            if not any(path.stat().st_size for path in file.paths):
                raise BadInputError(f"{file.paths[0]} is empty.")
            # A key or a fraction that first shows after the sample would be lost.
            whole = {"sample_size": -1, "maximum_sample_files": -1, "hive_partitioning": False}
            options = {"format": "newline_delimited", "records": "true", "dateformat": "iso"}
            found = cursor.sql(replace(file, options=options | whole).select)
            columns = dict(zip(found.columns, map(str, found.types), strict=True))
            return replace(file, options={**file.options, **options, "columns": columns}).select
    if file.options.get("union_by_name"):
        # It makes each query open every file, which only files that differ need.
        uniform = replace(file, options={})
        if cursor.sql(_SCHEMAS.format(uniform.call("parquet_schema"))).fetchall() == [(1,)]:
            return uniform.select
    return file.select
