"""The rows of a finished job, by the quickest route that works."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pyarrow as pa
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient
from substrait.plan_pb2 import Plan

from gateway.core.errors import ClosedError, IncompleteResultError, QueryFailedError, QueryTimeoutError
from gateway.engines.base import Batches, Execution, Request
from gateway.engines.bigquery.api import Api, Resource, explained_errors
from gateway.engines.bigquery.catalog import Address
from gateway.engines.bigquery.failures import ExpiredError, ServiceError
from gateway.engines.bigquery.job import Job
from gateway.engines.bigquery.pages import decode_page
from gateway.engines.bigquery.storage import Download, Stalled
from gateway.engines.bigquery.types import kind_of, leaves, result_schema
from transpiler import Query

PAGE_ROWS = 10_000
_REST_ONLY_TYPES = {"INTERVAL", "RANGE"}


class SlowTransportWarning(RuntimeWarning):
    """A large result is being read as JSON pages."""


@dataclass
class Storage:
    """A connection's use of the Storage Read API."""

    client: BigQueryReadClient | None
    streams: int
    obstacle: str | None = None
    """Why it cannot be used at all, once that is known."""


class BigQueryExecution(Execution):
    """With a `query`, batches are restored to DuckDB's types. Without, they keep BigQuery's, and their order."""

    def __init__(
        self, job: Job, storage: Storage, timeout: float | None, query: Query | None, on_close: Callable[[], None]
    ) -> None:
        page = job.first_page or {}
        self.statistics = job.statistics()
        if self.statistics.total_rows is None or "schema" not in page:
            raise IncompleteResultError(f"Job {self.statistics.job_id} did not say what rows it has. Run it again.")
        self._job = job
        self._storage = storage
        self._timeout = timeout
        self._total_rows = self.statistics.total_rows
        self._fields: list[Resource] = page["schema"]["fields"]
        self._arriving = result_schema(self._fields)
        self._restore: Callable[[pa.RecordBatch], pa.RecordBatch] | None = query.restore if query else None
        self._is_ordered = bool(query and query.ordered)
        self._stream_count = storage.streams if query and not query.ordered else 1
        self._is_encoded = bool(query and query.encoded)
        self._on_close = on_close
        self._downloads: weakref.WeakSet[Download] = weakref.WeakSet()
        self._closed = False
        self.schema = query.schema if query else self._arriving
        rows = page.pop("rows", None) or []
        self._all_rows = rows if len(rows) >= self._total_rows else None
        if self._all_rows is not None:
            self.statistics.transport = "inline"

    def batches(self) -> Batches:
        received = 0
        try:
            with explained_errors(), self._noticing_expiry(), closing(self._arriving_batches()) as batches:
                for batch in batches:
                    received += batch.num_rows
                    if received > self._total_rows or self._closed:
                        break
                    yield self._restore(batch) if self._restore else batch
        except (pa.ArrowException, OverflowError) as error:
            raise QueryFailedError(f"A value in the result does not fit its column's type: {error}") from None
        self._check_open()
        if received != self._total_rows:
            raise IncompleteResultError(
                f"Job {self.statistics.job_id} made {self._total_rows:,} rows, but {received:,} arrived. "
                "Discard them, and read the result again."
            )

    def in_place(self) -> Request | None:
        self._check_open()
        with explained_errors():
            if not (table := self._job.destination):
                return None
        sql = f"SELECT * FROM `{Address.of(table)}`"
        return Request(Query(sql, self.schema, Plan(), "", encoded=self._is_encoded), None, {})

    def close(self) -> None:
        self._closed = True
        self._all_rows = None
        for download in list(self._downloads):
            download.close()
        self._on_close()

    @contextmanager
    def _noticing_expiry(self) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            if error.status != 404:
                raise
            raise ExpiredError(
                f"The rows of job {self.statistics.job_id} have expired: BigQuery keeps them about a day. Run it again."
            ) from None

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError("The result, or its connection, is closed.")

    def _arriving_batches(self) -> Batches:
        self._check_open()
        if (rows := self._all_rows) is not None:
            yield decode_page(rows, self._fields, self._arriving)
            return
        obstacle = self._storage.obstacle
        if kinds := _REST_ONLY_TYPES.intersection(map(kind_of, leaves(self._fields))):
            obstacle = f"the result has a column of type {min(kinds)}"
        if not obstacle and (client := self._storage.client):
            obstacle = yield from self._from_storage(client)
        if obstacle:
            message = f"Reading {self._total_rows:,} rows over paged REST, not the faster Storage Read API: {obstacle}."
            warnings.warn(message, SlowTransportWarning, stacklevel=1)
            yield from self._from_pages()

    def _from_storage(self, client: BigQueryReadClient) -> Generator[pa.RecordBatch, None, str | None]:
        """Returns the reason if the service fails before the first row, when pages can still take its place."""
        if not (table := self._job.destination):
            return "the job has no result table"
        api = self._job.api.within(self._timeout)
        self.statistics.transport = "storage"
        has_begun = False
        try:
            with closing(self._from_sessions(client, api, table)) as batches:
                for batch in batches:
                    has_begun = True
                    yield self._conformed(batch)
        except ServiceError as error:
            self._check_open()
            if isinstance(error, Stalled) and api.retry_deadline == self._timeout:
                raise QueryTimeoutError(f"The download was cancelled: {error}. Raise timeout=.") from None
            if has_begun or error.status == 404:
                raise
            if not error.is_denial:
                return str(error)
            self._storage.obstacle = f"permission was denied ({error}); ask for roles/bigquery.readSessionUser"
            return self._storage.obstacle
        return None

    def _from_sessions(self, client: BigQueryReadClient, api: Api, table: Resource) -> Batches:
        """A read session lasts six hours. The next one has the same rows in the same places only if they are sorted."""
        described = bigquery.Table.from_api_repr({"tableReference": table, "schema": {"fields": self._fields}})
        given = 0
        while True:
            download = Download(api.client.list_rows(described), client, self._stream_count, api.retry_deadline)
            self._downloads.add(download)
            self._check_open()
            skipped, seen = given, 0
            try:
                with closing(download.batches()) as batches:
                    for batch in batches:
                        seen += batch.num_rows
                        if seen > given:
                            batch, given = batch[batch.num_rows - (seen - given) :], seen
                            yield batch
                return
            except ServiceError as error:
                if "expired" not in str(error) or error.status == 401 or given == skipped:
                    raise
                if not self._is_ordered:
                    raise IncompleteResultError(
                        f"The download expired after {given:,} of {self._total_rows:,} rows, at six hours. "
                        "Discard them. Write the result to a file first, or give it an ORDER BY, which can be resumed."
                    ) from None

    def _from_pages(self) -> Batches:
        self.statistics.transport = "rest"
        token = None
        while True:
            page = self._job.page(PAGE_ROWS, token, self._timeout)
            token, rows = page.get("pageToken"), page.pop("rows", None) or []
            batch = decode_page(rows, self._fields, self._arriving)
            del rows
            yield batch
            if not token:
                return

    def _conformed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Storage keeps declared precisions and NOT NULLs, which the job's schema does not have."""
        if batch.schema.names != self._arriving.names:
            raise IncompleteResultError(f"The columns that arrived are not those of job {self.statistics.job_id}.")
        columns = [
            column if column.type == wanted else column.cast(wanted)
            for column, wanted in zip(batch.columns, self._arriving.types, strict=True)
        ]
        return pa.RecordBatch.from_arrays(columns, schema=self._arriving)
