"""A transpiled query."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import pyarrow as pa

from transpiler.tables import Table

if TYPE_CHECKING:
    from substrait.plan_pb2 import Plan

_T = TypeVar("_T")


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
    """Columns that a filter at this read compares with a constant in a way that can prune partitions."""
    partition: str | None = None
    """The column that the table is partitioned by."""
    ranges: tuple[tuple[Any, Any], ...] | None = None
    """The values of that column that are read, besides NULL: each range's first and last, with None for an open end.

    None if it has no bound.
    """


@dataclass(frozen=True)
class Query:
    sql: str
    """GoogleSQL."""
    schema: pa.Schema
    """The names and types that DuckDB returns."""
    plan: Plan
    """The substrait Plan that was checked and emitted."""
    duckdb_sql: str
    """What a local DuckDB runs, with the caller's parameters: the query itself, with any tiebreaks appended."""
    parameters: tuple[Parameter, ...] = ()
    scans: tuple[Scan, ...] = ()
    ordered: bool = False
    """Whether the query fixes the order of its rows."""
    ties: tuple[str, ...] = ()
    """The orders that tied rows can still change, which a `tiebreak` would settle."""
    reads_clock: bool = False
    encoded: bool = False
    """Whether lists and intervals arrive wrapped in structs, which `restore` unwraps."""
    time_zone: str = "UTC"
    stored: Table | None = None
    """If the rows are to be kept in a temporary table, that table. Later queries read it once it has its path."""
    first_jobs: FirstJobs | None = field(default=None, compare=False, repr=False)

    def restore(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Turns a batch of the GoogleSQL's result, in BigQuery's Arrow types, into a batch of `schema`."""
        columns = [self._restored(batch.column(index), field.type) for index, field in enumerate(self.schema)]
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _restored(self, array: pa.Array, wanted: pa.DataType) -> pa.Array:
        if array.null_count == len(array):
            return pa.nulls(len(array), wanted)
        if pa.types.is_struct(wanted):
            fields = [self._restored(child, field.type) for child, field in zip(array.flatten(), wanted, strict=True)]
            return pa.StructArray.from_arrays(fields, fields=list(wanted), mask=array.is_null())
        if pa.types.is_list(wanted):
            lists = pa.concat_arrays([array.field(0) if self.encoded else array])  # a copy starts at offset zero
            items = self._restored(lists.values.field(0) if self.encoded else lists.values, wanted.value_type)
            return pa.ListArray.from_arrays(lists.offsets, items, type=wanted, mask=array.is_null())
        if pa.types.is_interval(wanted) and self.encoded:
            parts = array.to_pylist()
            return pa.array([part and (part["months"], part["days"], part["micros"] * 1000) for part in parts], wanted)
        # Arrow's division of 256-bit decimals fails on some exact values unless the divisor is small.
        while pa.types.is_decimal256(array.type) and array.type.scale > (scale := getattr(wanted, "scale", 0)):
            array = array.cast(pa.decimal256(76, max(scale, array.type.scale - 9)))
        return array if array.type == wanted else array.cast(wanted)


@dataclass(frozen=True)
class Step:
    """One job of a query."""

    purpose: str
    query: Query
    is_last: bool = False


Steps = Generator[Step, Any, _T]


@dataclass(frozen=True)
class Splitting:
    looks_up: bool = True
    unsteady_tables: frozenset[str] = frozenset()
    """The paths of those that two jobs may see differently, such as views. Only one job reads each."""
    as_of: Mapping[str, datetime] = field(default_factory=dict)
    """The instant at which to read each table."""
    stores: bool = True
    """Whether a temporary table, or else the statement itself, computes a relation once."""


class FirstJobs(Protocol):
    """See `transpiler.jobs`."""

    stores: tuple[str, ...]

    @property
    def look_ups(self) -> Mapping[str, list[str]]: ...

    def steps(self, how: Splitting) -> Steps[None]: ...
