"""A transpiled query."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Parameter:
    """A BigQuery query parameter, `@name` in the GoogleSQL."""

    name: str
    type: str
    """A scalar GoogleSQL type such as `INT64`: the element's type if `value` is a list."""
    value: Any


@dataclass(frozen=True)
class Scan:
    """One read of a table."""

    path: str
    columns: tuple[str, ...]
    pruning_columns: tuple[str, ...]
    """Columns that a filter at this read compares, bare, with a constant: what can prune partitions."""


@dataclass(frozen=True)
class Query:
    sql: str
    """GoogleSQL."""
    schema: pa.Schema
    """The names and types that DuckDB returns."""
    plan: Any
    """The substrait Plan that was checked and emitted."""
    duckdb_sql: str
    """What a local DuckDB runs, with the caller's parameters: the query itself, with any tiebreaks appended."""
    parameters: tuple[Parameter, ...] = ()
    scans: tuple[Scan, ...] = ()
    ordered: bool = False
    """Whether the query fixes the order of its rows."""
    reads_clock: bool = False

    def restore(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Turns a batch of the GoogleSQL's result, in BigQuery's Arrow types, into a batch of `schema`."""
        columns = [batch.column(index).cast(field.type) for index, field in enumerate(self.schema)]
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)
