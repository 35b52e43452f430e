"""The one interface of the embedded, reference and BigQuery engines. All of it may be called from many threads."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import pyarrow as pa

from gateway.core.errors import BadInputError, UnsupportedError
from gateway.io.detection import read_batches
from gateway.io.files import File
from transpiler import Parameter, Query, Table

Name = tuple[str, ...]
"""The parts of a table's name, as a query writes them."""
Parameters = Sequence[Any] | Mapping[str, Any] | None
Batches = Generator[pa.RecordBatch, None, None]


@dataclass(frozen=True)
class TableInfo:
    """What an engine knows about one table."""

    table: Table
    """Its columns in DuckDB's Arrow types, its path in GoogleSQL, and the columns that cannot be read."""
    kind: Literal["table", "view", "external"] = "table"
    column_types: Mapping[str, str] = field(default_factory=dict)
    """BigQuery only: each column's declared type, such as `INT64` or `ARRAY<STRING>`."""
    partition_columns: tuple[str, ...] = ()
    """A filter on any one of these columns or pseudo-columns prunes partitions."""
    requires_partition_filter: bool = False
    """BigQuery rejects a query of it that has no such filter."""
    pseudo_columns: tuple[pa.Field, ...] = ()
    """Such as `_PARTITIONTIME`: in the schema only for a query that mentions them."""
    handle: Any = field(default=None, compare=False, repr=False)
    """Whatever the engine needs to find the table again."""

    @property
    def schema(self) -> pa.Schema:
        return self.table.schema


@dataclass
class Statistics:
    """Filled in as a query runs. None means that the engine does not say."""

    engine: str
    job_id: str | None = None
    bytes_processed: int | None = None
    bytes_billed: int | None = None
    cache_hit: bool | None = None
    total_rows: int | None = None
    transport: str | None = None
    """How the rows arrive from BigQuery."""
    transpile_seconds: float = 0
    run_seconds: float = 0
    read_seconds: float = 0


@dataclass(frozen=True)
class Limits:
    max_bytes: int
    timeout: float | None = None


@dataclass(frozen=True)
class Request:
    """A transpiled query, with what it was transpiled from."""

    query: Query
    parameters: Parameters
    """The caller's, for `query.duckdb_sql`. Those for `query.sql` are `query.parameters`."""
    tables: Mapping[Name, TableInfo]

    @property
    def paths(self) -> dict[str, TableInfo]:
        """The tables as the GoogleSQL names them."""
        return {info.table.path or ".".join(name): info for name, info in self.tables.items()}


@dataclass(frozen=True)
class Merge:
    """Rows for one table: each replaces the row with the same key, or is added. NULL keys match each other."""

    table: str
    rows: Any
    """A frame, a stream of batches, a `File` or a `Staged` table. An engine receives a staged table's `TableInfo`."""
    key: Sequence[str]
    replace_by: Sequence[str] = ()
    """If given, other rows that share these columns with an incoming row are deleted: a group is replaced whole."""
    keep_on_null: bool = False
    """Whether a matched row keeps its value where the incoming one is NULL."""
    repeats: bool = False
    """Whether rows may share a key. All of them then replace all the rows that have it."""


@dataclass(frozen=True)
class Destination:
    """A lasting table to make. Only BigQuery has partitions and clusters."""

    name: Name
    partition_by: str | None = None
    partition_unit: str = "day"
    cluster_by: Sequence[str] = ()
    replace: bool = False

    def taken(self) -> BadInputError:
        return BadInputError(f"Nothing was written: {'.'.join(self.name)} exists. To overwrite it, pass replace=True.")


class Execution(ABC):
    """A query that has run, and its rows."""

    schema: pa.Schema
    statistics: Statistics

    @abstractmethod
    def batches(self) -> Batches:
        """Batches of `schema` from the first row on, in bounded memory. A second call never bills again."""

    def table(self) -> pa.Table:
        return pa.Table.from_batches(self.batches(), self.schema)

    def in_place(self) -> Request | None:
        """A query that reads these rows where they lie, if that is in BigQuery."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Cancels what still runs and frees its threads. May be called twice, and while another thread reads."""


class Engine(ABC):
    name: str
    runs_googlesql = True
    is_billed = False

    @abstractmethod
    def describe(self, name: Name, *, refresh: bool = False) -> TableInfo:
        """Called for each table of each query, so it caches. Raises `TableNotFoundError`."""

    @abstractmethod
    def list_tables(self) -> list[str]: ...

    def adopt(self, table: TableInfo) -> TableInfo:
        """A table that another connection described, if this engine can read it where it lies."""
        raise UnsupportedError(f"The {self.name} engine cannot read that table. Stage its rows.")

    def head(self, table: TableInfo, rows: int) -> pa.Table | None:
        """The table's first rows in `table.schema`'s types, if they can be had without a query."""
        return None

    @abstractmethod
    def run(self, request: Request, limits: Limits) -> Execution:
        """Returns once the rows can be read. Ctrl-C or the timeout cancels the job. May raise `StaleSchemaError`."""

    def store(self, request: Request, limits: Limits) -> tuple[TableInfo, Statistics]:
        """Runs a query into a temporary table that later ones can read, until it is dropped or expires.

        The table is `request.query.stored`, with the path where it lies.
        """
        raise UnsupportedError(f"The {self.name} engine cannot store a result.")

    def run_native(self, sql: str, parameters: Sequence[Parameter], limits: Limits) -> Execution:
        """Runs one GoogleSQL SELECT. Rows come in BigQuery's Arrow types."""
        raise UnsupportedError("GoogleSQL needs a bigquery:// target or engine='reference'.")

    def state_of(self, table: TableInfo) -> Hashable:
        """Differs once the table's rows have changed. None if that cannot be told."""
        return 0

    def now(self) -> datetime:
        """An instant as of which tables can be read, and that is after every write so far."""
        return datetime.now(UTC)

    def estimate(self, sql: str, parameters: Sequence[Parameter]) -> int | None:
        """The bytes that the query would bill, or None if that is unknown. Runs nothing."""
        return None

    @abstractmethod
    def stage(self, rows: pa.Table | pa.RecordBatchReader, name: str, expires: timedelta) -> TableInfo:
        """Stores rows in a new scratch table. `name` is a plain identifier, never used before."""

    def stage_file(self, file: File, name: str, expires: timedelta) -> TableInfo:
        return self.stage(read_batches(file), name, expires)

    @abstractmethod
    def drop(self, staged: TableInfo) -> None:
        """Removes a staged table."""

    def merge(self, merges: Sequence[tuple[Name, Merge]], limits: Limits) -> Statistics:
        """Applies all merges or none, creating a table that is missing. Keys are unique unless `repeats`."""
        raise UnsupportedError(f"The {self.name} engine cannot write to tables.")

    @abstractmethod
    def save(self, request: Request, destination: Destination, limits: Limits) -> Statistics:
        """Makes a lasting table of a query's rows, whole or not at all."""

    @abstractmethod
    def close(self) -> None: ...
