"""The BigQuery engine."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta

import pyarrow as pa
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient

from gateway.core.errors import BadInputError, StaleSchemaError
from gateway.core.settings import Settings
from gateway.engines.base import Engine, Execution, Limits, Merge, Name, Request, Statistics, TableInfo
from gateway.engines.bigquery import clients, merging, staging
from gateway.engines.bigquery.api import Api, Resource, explained_errors
from gateway.engines.bigquery.catalog import DATASET, PROJECT, Catalog
from gateway.engines.bigquery.execution import BigQueryExecution, Storage
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.jobs import Job, Jobs
from transpiler import Parameter, Query, TranspilationError

TRUST_SECONDS = 60
"""How long after a query its repeats may be sent with no look at its tables."""
_REMEMBERED_QUERIES = 1000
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
        if client is None:
            client = clients.make_client(settings.billing_project or project, settings)
            owned.callback(client.close)
        if storage_client is None and (storage_client := clients.make_storage_client(client, settings)):
            owned.callback(storage_client.transport.close)
        obstacle = None if storage_client else "with a custom endpoint, pass storage_client= or set storage_endpoint"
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
        self._scratch_dataset = settings.scratch_dataset
        self._owned = owned
        self._checked_runs: dict[tuple[str, str], _CheckedRun] = {}
        self._known_selects: set[str] = set()

    @explained_errors()
    def describe(self, name: Name, *, refresh: bool = False) -> TableInfo:
        return self._catalog.describe(name, refresh)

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
    def run(self, request: Request, limits: Limits) -> Execution:
        """A new query's tables are checked before it runs. A repeat is sent at once, and checked if in doubt."""
        query = request.query
        key = query.sql, repr(query.parameters)
        earlier = self._checked_runs.get(key)
        if earlier is None or time.monotonic() - earlier.time > TRUST_SECONDS:
            earlier = None
            self._check_tables(request)
        try:
            job = self._jobs.select(query.sql, query.parameters, limits, "query")
        except ServiceError as error:
            if earlier and not error.is_passing:
                self._check_tables(request)
            raise
        result_schema = (job.first_page or {}).get("schema")
        if not (earlier and earlier.result_schema == result_schema and _saw_no_change(job, query)):
            if earlier:
                self._check_tables(request, job.statistics().bytes_billed)
            if len(self._checked_runs) >= _REMEMBERED_QUERIES:
                self._checked_runs.clear()
            self._checked_runs[key] = _CheckedRun(time.monotonic(), result_schema)
        return BigQueryExecution(job, self._storage, limits.timeout, query)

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
        return BigQueryExecution(self._jobs.select(sql, parameters, limits, "native"), self._storage, limits.timeout)

    @explained_errors()
    def estimate(self, sql: str, parameters: Sequence[Parameter]) -> int | None:
        statistics = self._jobs.dry_run(sql, parameters)
        size = statistics.get("totalBytesProcessed")
        is_guess = statistics.get("totalBytesProcessedAccuracy") in ("UNKNOWN", "LOWER_BOUND")
        return None if size is None or is_guess else int(size)

    @explained_errors()
    def stage(self, rows: pa.Table | pa.RecordBatchReader, name: str, expires: timedelta) -> TableInfo:
        if not self._scratch_dataset:
            raise BadInputError(
                "Uploading to BigQuery needs a dataset for expiring tables, in the same location as your data. "
                "Set scratch_dataset= in connect(), duckbq.toml or DUCKBQ_SCRATCH_DATASET."
            )
        address = self._catalog.address((*self._scratch_dataset.rsplit(".", 1), name))
        return staging.stage(self._jobs, rows, address, expires)

    @explained_errors()
    def drop(self, staged: TableInfo) -> None:
        staging.drop_table(self._jobs.api, staged.handle.address)

    @explained_errors()
    def merge(self, merges: Sequence[tuple[Name, Merge]], limits: Limits) -> Statistics:
        return merging.merge(self._jobs, self._catalog, merges, limits)

    def close(self) -> None:
        self._jobs.closed = True
        self._owned.close()

    def _check_tables(self, request: Request, bytes_billed: int | None = None) -> None:
        if self._catalog.has_changed(request.tables.values()):
            self._checked_runs.clear()
            error = StaleSchemaError("A table's columns changed while the query was starting. Run it again.")
            error.bytes_billed = bytes_billed or 0
            raise error


def _saw_no_change(job: Job, query: Query) -> bool:
    """BigQuery answers from its cache only while the tables are untouched; a job that read nothing misread nothing."""
    statistics = job.statistics()
    if statistics.cache_hit:
        return True
    # A column that is read but not named came from a `*`, which a new column would widen even in an empty table.
    named = set(re.findall(r"\w+", query.duckdb_sql.lower()))
    has_star = any(column.lower() not in named for scan in query.scans for column in scan.columns)
    return statistics.bytes_processed == 0 and not has_star
