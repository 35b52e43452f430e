"""Merges staged tables into lasting ones, in one transaction."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from gateway.core.errors import BadInputError, GatewayError, OverCapError, UnavailableError
from gateway.engines.base import Limits, Merge, Name, Statistics, TableInfo
from gateway.engines.bigquery.api import backoff, having_billed
from gateway.engines.bigquery.catalog import Address, Catalog
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.job import Clock
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.staging import Scratch, create_table
from gateway.engines.bigquery.types import value_text

_LEAST_BILL = 10 * 2**20
_ATTEMPTS = 6
_RIVAL = re.compile(r"due to concurrent update")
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
    size = 0
    for name, each in merges:
        existing = catalog.find(name)
        address = existing.handle if existing else catalog.address(name)
        _check(address, existing, each.rows)
        own = [*(_assertions(existing, each.rows) if existing else ()), *_statements(address, existing, each)]
        # Each statement is billed, and may be capped, by itself. So they are priced together first.
        size += sum(max((existing and jobs.estimate(statement)) or 0, _LEAST_BILL) for statement in own)
        statements += own
        if not existing:
            missing[address] = each.rows.handle.fields
    if size > jobs.cap(limits):
        raise OverCapError(size, jobs.cap(limits))
    for address, fields in missing.items():  # BigQuery allows no CREATE TABLE in a transaction
        create_table(jobs.api, address, fields)
    return _commit(jobs, ";\n".join(["BEGIN TRANSACTION", *statements, "COMMIT TRANSACTION;"]), size, limits)


def _commit(jobs: Jobs, script: str, size: int, limits: Limits) -> Statistics:
    """BigQuery cancels one of two transactions that change the same table. That one is run again, within the cap."""
    clock, delays, billed, attempts = Clock(limits.timeout), backoff(), 0, 0
    while True:
        left = Limits(jobs.cap(limits) - billed, limits.timeout and clock.left())
        try:
            statistics = jobs.write(script, (), left, "merge").statistics()
        except (ServiceError, GatewayError) as error:
            error.bytes_billed = None if error.bytes_billed is None else billed + error.bytes_billed
            if not (isinstance(error, ServiceError) and _RIVAL.search(str(error))):
                raise
            billed = billed + size if error.bytes_billed is None else error.bytes_billed
            with having_billed(billed):
                if (attempts := attempts + 1) == _ATTEMPTS or billed + size > jobs.cap(limits):
                    raise UnavailableError(
                        f"Nothing was written, as others were writing: {error}. Try again."
                    ) from None
                time.sleep(min(next(delays), clock.left()))
                clock.check()
        else:
            total = None if statistics.bytes_billed is None else billed + statistics.bytes_billed
            return replace(statistics, bytes_billed=total, total_rows=None)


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


def _statements(address: Address, existing: TableInfo | None, merge: Merge) -> Iterator[str]:
    """New keys are inserted and then changed like the old ones: two transactions that only insert would both commit."""
    rows: TableInfo = merge.rows
    target, source = f"`{address}` AS {_OLD}", f"`{rows.table.path}` AS {_NEW}"
    same_key = _same(rows, merge.key)
    near_key = _partitions(existing, rows, merge.key, "key")
    has_key = f"EXISTS (SELECT 1 FROM {source} WHERE {same_key})"
    if merge.replace_by:
        in_group = f"EXISTS (SELECT 1 FROM {source} WHERE {_same(rows, merge.replace_by)})"
        near_group = _partitions(existing, rows, merge.replace_by, "replace_by")
        yield f"DELETE FROM {target} WHERE {in_group} AND NOT {has_key}{near_group}"
    # A column of untyped NULLs is staged as INT64, which the target's column need not be.
    values = {f"`{c.name}`": "NULL" if pa.types.is_null(c.type) else f"{_NEW}.`{c.name}`" for c in rows.schema}
    insert = f"INSERT INTO `{address}` ({', '.join(values)}) SELECT {', '.join(values.values())} FROM {source}"
    yield f"{insert} WHERE NOT EXISTS (SELECT 1 FROM {target} WHERE {same_key}{near_key})"
    if merge.repeats:
        yield f"DELETE FROM {target} WHERE {has_key}{near_key}"
        yield insert
        return
    assignments = (
        f"{column} = COALESCE({value}, {_OLD}.{column})" if merge.keep_on_null else f"{column} = {value}"
        for column, value in values.items()
    )
    yield f"UPDATE {target} SET {', '.join(assignments)} FROM {source} WHERE {same_key}{near_key}"


def _partitions(existing: TableInfo | None, rows: TableInfo, matched: Sequence[str], argument: str) -> str:
    """A constant filter on the target's partitions, which follows if rows are matched on the partition column."""
    if not (existing and existing.partition_columns):
        return ""
    scratch: Scratch = rows.handle
    column = existing.partition_columns[0]
    incoming = next((name for name in scratch.ranges if name.lower() == column.lower()), "")
    kind = next((kind for name, kind in existing.column_types.items() if name.lower() == column.lower()), None)
    if incoming and column.lower() in map(str.lower, matched) and rows.column_types[incoming] == kind:
        low, high = (f"CAST('{value_text(end)}' AS {kind})" for end in scratch.ranges[incoming])
        is_null = f"{_OLD}.`{column}` IS NULL"
        if scratch.ranges[incoming][0] is None:
            return f" AND {is_null}"
        between = f"{_OLD}.`{column}` BETWEEN {low} AND {high}"
        return f" AND ({between} OR {is_null})" if incoming in scratch.columns_with_nulls else f" AND {between}"
    if existing.requires_partition_filter:
        needs = f"so {argument}= must include it, as a {kind}" if kind else "which rows cannot be matched on"
        raise BadInputError(f"Nothing was written. {existing.handle} requires a filter on {column}, {needs}.")
    return ""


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
