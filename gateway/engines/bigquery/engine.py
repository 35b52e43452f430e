"""The BigQuery engine."""

from __future__ import annotations

import re
import time
import uuid
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pyarrow as pa
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient

from gateway.core.errors import BadInputError, IncompleteResultError, QueryFailedError, StaleSchemaError
from gateway.core.googlesql import without_literals
from gateway.core.settings import Settings
from gateway.engines.base import Destination, Engine, Execution, Limits, Merge, Name, Request, Statistics, TableInfo
from gateway.engines.bigquery import clients, merging, saving
from gateway.engines.bigquery.api import Api, Resource, explained_errors, having_billed
from gateway.engines.bigquery.catalog import DATASET, PROJECT, Address, Catalog
from gateway.engines.bigquery.execution import BigQueryExecution, Storage
from gateway.engines.bigquery.failures import ExpiredError, ServiceError
from gateway.engines.bigquery.job import Clock, Job
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.staging import Scratch, Staging, drop_table
from gateway.engines.bigquery.types import declared_type
from transpiler import Parameter, Query, TranspilationError

TRUST_SECONDS = 60
"""How long after a query its repeats may be sent with no look at its tables."""
_REMEMBERED_QUERIES = 256
_TARGET = re.compile(rf"bigquery://({PROJECT})(?:/({DATASET}))?/?")


def open_engine(
    target: str,
    settings: Settings,
    *,
    client: bigquery.Client | None = None,
    storage_client: BigQueryReadClient | None = None,
) -> Engine:
    """Sends no request. Clients that the caller passes stay open when the engine closes."""
    found = _TARGET.fullmatch(target)
    if not found:
        raise BadInputError(f"{target!r} is not a BigQuery target. Write bigquery://project/dataset.")
    project, dataset = found[1].lower(), found[2]
    if settings.billing_project and not re.fullmatch(PROJECT, settings.billing_project):
        raise BadInputError(f"billing_project: {settings.billing_project!r} is not a project id.")
    if client and settings.billing_project not in (None, client.project):
        raise BadInputError(f"billing_project is {settings.billing_project}, but client= bills {client.project}.")
    with ExitStack() as owned:
        made = None
        if client is None:
            client, made = clients.make_clients(settings.billing_project or project, settings)
            owned.callback(client.close)
        if storage_client is None and settings.storage_endpoint:
            made = clients.loopback_storage_client(settings.storage_endpoint)
        if made:
            owned.callback(made.transport.close)
        storage_client = storage_client or made
        obstacle = (
            None if storage_client else "pass storage_client= beside client=, or set storage_endpoint beside endpoint"
        )
        default_dataset = {"projectId": project, "datasetId": dataset} if dataset else None
        jobs = Jobs(Api(client, settings.retry_deadline).within(settings.timeout), settings, default_dataset)
        storage = Storage(storage_client, settings.streams, obstacle)
        return BigQueryEngine(jobs, Catalog(jobs, project, dataset), storage, settings, owned.pop_all())


@dataclass(frozen=True)
class _CheckedRun:
    """A run of a query whose tables had just been looked at."""

    time: float
    result_schema: Resource | None


class BigQueryEngine(Engine):
    name = "bigquery"
    is_billed = True

    def __init__(self, jobs: Jobs, catalog: Catalog, storage: Storage, settings: Settings, owned: ExitStack) -> None:
        self._jobs = jobs
        self._catalog = catalog
        self._storage = storage
        self._staging = Staging(jobs, catalog, settings.scratch_dataset)
        self._owned = owned
        self._checked_runs: dict[tuple[str, str], _CheckedRun] = {}
        self._known_selects: set[str] = set()

    @explained_errors()
    def describe(self, name: Name, *, refresh: bool = False) -> TableInfo:
        return self._catalog.describe(name, refresh)

    def adopt(self, table: TableInfo) -> TableInfo:
        path = tuple(str(table.table.path).rsplit(".", 2))
        return self.describe(path) if table.column_types else super().adopt(table)

    @explained_errors()
    def list_tables(self) -> list[str]:
        return self._catalog.list_tables()

    @explained_errors()
    def head(self, table: TableInfo, rows: int) -> pa.Table | None:
        try:
            return self._catalog.head(table, rows)
        except ServiceError as error:
            if error.is_denial:  # row-level security allows queries only
                return None
            raise

    @explained_errors()
    def state_of(self, table: TableInfo) -> Hashable:
        return self._catalog.state_of(table.handle) if isinstance(table.handle, Address) else 0

    @explained_errors()
    def now(self) -> datetime:
        """By BigQuery's clock, which refuses to read as of an instant in its future."""
        millisecond = self._jobs.dry_run("SELECT 1")["creationTime"]
        return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(millisecond))

    @explained_errors()
    def run(self, request: Request, limits: Limits) -> Execution:
        """A new query's tables are checked before it runs. A repeat is sent at once, and checked if in doubt."""
        query = request.query
        key = query.sql, repr(query.parameters)
        earlier = self._checked_runs.get(key)
        if earlier is None or time.monotonic() - earlier.time > TRUST_SECONDS:
            earlier = None
            self._check_tables(request)
        try:
            with _naming_expired_tables(request):
                job, table = self._select(query.sql, query.parameters, limits, "query", query.ordered)
        except ServiceError as error:
            if earlier and not error.is_passing:
                with having_billed(error.bytes_billed):
                    self._check_tables(request)
            raise
        with self._after(job, table):
            result_schema = (job.first_page or {}).get("schema")
            if not (earlier and earlier.result_schema == result_schema and _saw_no_change(job, query)):
                if earlier:
                    self._check_tables(request)
                if len(self._checked_runs) >= _REMEMBERED_QUERIES:
                    self._checked_runs.clear()
                self._checked_runs[key] = _CheckedRun(time.monotonic(), result_schema)
            return BigQueryExecution(job, self._storage, limits.timeout, query, partial(self._discard, table))

    @explained_errors()
    def store(self, request: Request, limits: Limits) -> tuple[TableInfo, Statistics]:
        query = request.query
        assert query.stored
        self._check_tables(request)
        # Runs of the same text share a result table, which the next may replace. The comment is ours alone.
        sql = f"{query.sql}\n-- {uuid.uuid4()}"
        # A query that reads no table could run anywhere, and tables of two locations cannot be joined.
        is_placed = any(info.handle for path, info in request.paths.items() if path in {s.path for s in query.scans})
        location = None if is_placed else self._catalog.location()
        with _naming_expired_tables(request):
            job, table = self._select(sql, query.parameters, limits, "store", False, location)
        with self._after(job, table):
            fields = (job.first_page or {}).get("schema", {}).get("fields")
            if not (fields and job.destination):
                raise IncompleteResultError(
                    f"Job {job.reference['jobId']} did not say where its rows are. Run it again."
                )
            address = Address.of(job.destination)
            info = TableInfo(
                replace(query.stored, path=str(address)),
                column_types={field["name"]: declared_type(field) for field in fields},
                handle=Scratch(address, fields, frozenset(field["name"] for field in fields)),
            )
            return info, job.statistics()

    @explained_errors()
    def run_native(self, sql: str, parameters: Sequence[Parameter], limits: Limits) -> Execution:
        if sql not in self._known_selects:
            # Whatever our parser made of the text, BigQuery's has the last word.
            kind = self._jobs.dry_run(sql, parameters).get("statementType")
            if kind != "SELECT":
                raise TranspilationError(
                    kind or "Statement",
                    "Only one SELECT may run here.",
                    "Write through gw.writer or the BigQuery client.",
                )
            if len(self._known_selects) >= _REMEMBERED_QUERIES:
                self._known_selects.clear()
            self._known_selects.add(sql)
        is_ordered = bool(re.search(r"\bORDER\s+BY\b", without_literals(sql), re.IGNORECASE))
        job, table = self._select(sql, parameters, limits, "native", is_ordered)
        with self._after(job, table):
            return BigQueryExecution(job, self._storage, limits.timeout, None, partial(self._discard, table))

    @explained_errors()
    def estimate(self, sql: str, parameters: Sequence[Parameter]) -> int | None:
        return self._jobs.estimate(sql, parameters)

    @explained_errors()
    def stage(self, rows: pa.Table | pa.RecordBatchReader, name: str, expires: timedelta) -> TableInfo:
        return self._staging.stage(rows, name, expires)

    @explained_errors()
    def drop(self, staged: TableInfo) -> None:
        drop_table(self._jobs.api, staged.handle.address)

    @explained_errors()
    def merge(self, merges: Sequence[tuple[Name, Merge]], limits: Limits) -> Statistics:
        return merging.merge(self._jobs, self._catalog, merges, limits)

    @explained_errors()
    def save(self, request: Request, destination: Destination, limits: Limits) -> Statistics:
        self._check_tables(request)
        with _naming_expired_tables(request):
            return saving.save(self._jobs, self._catalog, request.query, destination, limits)

    def close(self) -> None:
        self._jobs.closed = True
        self._owned.close()

    def _select(
        self,
        sql: str,
        parameters: Sequence[Parameter],
        limits: Limits,
        purpose: str,
        is_ordered: bool,
        location: str | None = None,
    ) -> tuple[Job, Address | None]:
        """Also returns the table that was made for a result too large for BigQuery's own. That failure is free."""
        clock = Clock(limits.timeout)
        try:
            return self._jobs.select(sql, parameters, limits, purpose, location=location), None
        except ServiceError as error:
            if error.reason != "responseTooLarge":
                raise
            if is_ordered:
                with having_billed(0):
                    raise QueryFailedError(
                        "BigQuery keeps the order of no result over 10 GB. Leave out the ORDER BY, or read it in parts."
                    ) from None
        with self._staging.new_table(f"duckbq_result_{uuid.uuid4().hex}", [], timedelta(hours=24)) as table:
            clock.check()
            limits = replace(limits, timeout=limits.timeout and clock.left())
            return self._jobs.select(sql, parameters, limits, purpose, into=table.reference), table

    @contextmanager
    def _after(self, job: Job, table: Address | None) -> Iterator[None]:
        """A failure once the job is done tells its bill, and leaves no table."""
        try:
            with having_billed(job.statistics().bytes_billed):
                yield
        except BaseException:
            self._discard(table)
            raise

    def _discard(self, table: Address | None) -> None:
        if table:
            self._staging.discard(table)

    def _check_tables(self, request: Request) -> None:
        if self._catalog.has_changed(request.tables.values()):
            self._checked_runs.clear()
            raise StaleSchemaError("A table's columns changed while the query was starting. Run it again.")


@contextmanager
def _naming_expired_tables(request: Request) -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        for name, info in request.tables.items():
            if (
                error.reason == "notFound"
                and isinstance(info.handle, Scratch)
                and info.handle.address.table in str(error)
            ):
                raise ExpiredError(
                    f"The temporary table {'.'.join(name)} has expired, or was dropped. Make it again."
                ) from None
        raise


def _saw_no_change(job: Job, query: Query) -> bool:
    """BigQuery answers from its cache only while the tables are untouched; a job that read nothing misread nothing."""
    statistics = job.statistics()
    if statistics.cache_hit:
        return True
    # A column that is read but not named came from a `*`, which a new column would widen even in an empty table.
    named = set(re.findall(r"\w+", query.duckdb_sql.lower()))
    has_star = any(column.lower() not in named for scan in query.scans for column in scan.columns)
    return statistics.bytes_processed == 0 and not has_star
