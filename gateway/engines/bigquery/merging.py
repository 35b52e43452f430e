"""Merges staged tables into lasting ones, in one transaction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from gateway.core.errors import BadInputError, UnavailableError
from gateway.engines.base import Limits, Merge, Name, Statistics, TableInfo
from gateway.engines.bigquery.catalog import Address, Catalog
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.staging import Scratch, create_table

# Not names that a column is likely to have: BigQuery would take such a column for the whole row.
_OLD, _NEW = "_duckbq_old", "_duckbq_new"
_PLAINLY_COMPARED = {
    "BOOL",
    "INT64",
    "NUMERIC",
    "BIGNUMERIC",
    "STRING",
    "BYTES",
    "DATE",
    "TIME",
    "DATETIME",
    "TIMESTAMP",
}


def merge(jobs: Jobs, catalog: Catalog, merges: Sequence[tuple[Name, Merge]], limits: Limits) -> Statistics:
    statements: list[str] = []
    missing = {}
    for name, each in merges:
        existing = catalog.find(name)
        address = existing.handle if existing else catalog.address(name)
        _check(address, existing, each.rows)
        if existing:
            statements += _assertions(existing, each.rows)
        else:
            missing[address] = each.rows.handle.fields
        statements += _statements(address, each)
    for address, fields in missing.items():  # BigQuery allows no CREATE TABLE in a transaction
        create_table(jobs.api, address, fields)
    try:
        job = jobs.write(";\n".join(["BEGIN TRANSACTION", *statements, "COMMIT TRANSACTION;"]), limits)
    except ServiceError as error:
        if error.is_passing and not error.of_job:
            raise UnavailableError(
                f"BigQuery stopped answering ({error}), so the merge was applied whole or not at all. "
                "It is safe to run again."
            ) from None
        raise
    statistics = job.statistics()
    statistics.total_rows = None
    return statistics


def _check(address: Address, existing: TableInfo | None, rows: TableInfo) -> None:
    problem = None
    if address.table.endswith("*") or (existing and existing.kind != "table"):
        problem = "it is not a plain table."
    for column, reason in rows.table.unsupported.items():
        problem = f"column {column}: {reason}"
    known = {name.lower() for name in (existing or rows).schema.names}
    if unknown := [name for name in rows.schema.names if name.lower() not in known]:
        problem = f"it has no column {unknown[0]}."
    if problem:
        raise BadInputError(f"Nothing was written. Cannot merge into {address}: {problem}")


def _assertions(existing: TableInfo, rows: TableInfo) -> Iterator[str]:
    """BigQuery would round a number into a column of fewer digits. It refuses other changes of type by itself."""
    stored_types = {column.name.lower(): column.type for column in existing.schema}
    for column in rows.schema:
        if rows.column_types[column.name] not in ("INT64", "NUMERIC", "BIGNUMERIC") or pa.types.is_null(column.type):
            continue
        stored, value, scale = stored_types[column.name.lower()], f"`{column.name}`", getattr(column.type, "scale", 0)
        if pa.types.is_floating(stored):
            kept = f"ROUND(CAST(CAST({value} AS FLOAT64) AS BIGNUMERIC), {scale})"
        elif pa.types.is_decimal(stored) and stored.scale < scale:
            kept = f"ROUND({value}, {stored.scale})"
        else:
            continue
        message = f"Nothing was written: {existing.handle} would round a value of {column.name}."
        yield f'ASSERT NOT EXISTS (SELECT 1 FROM `{rows.table.path}` AS {_NEW} WHERE {kept} != {value}) AS "{message}"'


def _statements(address: Address, merge: Merge) -> Iterator[str]:
    rows: TableInfo = merge.rows
    target, source = f"`{address}` AS {_OLD}", f"`{rows.table.path}` AS {_NEW}"
    same_key = _same(rows, merge.key)
    has_key = f"EXISTS (SELECT 1 FROM {source} WHERE {same_key})"
    if merge.replace_by:
        in_group = f"EXISTS (SELECT 1 FROM {source} WHERE {_same(rows, merge.replace_by)})"
        yield f"DELETE FROM {target} WHERE {in_group} AND NOT {has_key}"
    # A column of untyped NULLs is staged as INT64, which the target's column need not be.
    values = {f"`{c.name}`": "NULL" if pa.types.is_null(c.type) else f"{_NEW}.`{c.name}`" for c in rows.schema}
    insert = f"INSERT INTO `{address}` ({', '.join(values)}) SELECT {', '.join(values.values())} FROM {source}"
    if merge.repeats:
        yield f"DELETE FROM {target} WHERE {has_key}"
        yield insert
        return
    assignments = (
        f"{column} = COALESCE({value}, {_OLD}.{column})" if merge.keep_on_null else f"{column} = {value}"
        for column, value in values.items()
    )
    yield f"UPDATE {target} SET {', '.join(assignments)} FROM {source} WHERE {same_key}"
    yield f"{insert} WHERE NOT EXISTS (SELECT 1 FROM {target} WHERE {same_key})"


def _same(rows: TableInfo, columns: Sequence[str]) -> str:
    """Always an equality, which BigQuery's joins need; a bare one where it can be, which prunes clustered tables."""
    scratch: Scratch = rows.handle
    spelled = {name.lower(): name for name in rows.schema.names}
    conditions = []
    for column in (spelled[each.lower()] for each in columns):
        is_plain = rows.column_types[column] in _PLAINLY_COMPARED and column not in scratch.columns_with_nulls
        sides = (f"{alias}.`{column}`" for alias in (_OLD, _NEW))
        conditions.append(" = ".join(side if is_plain else f"TO_JSON_STRING({side})" for side in sides))
    return " AND ".join(conditions)
