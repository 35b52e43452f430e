"""Temporary tables: where they lie, and how rows are loaded into one."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import IO, Any

import pyarrow as pa
from google.cloud import bigquery

from gateway.core.documents import writing_temporary
from gateway.core.errors import BadInputError, GatewayError
from gateway.engines.base import TableInfo
from gateway.engines.bigquery.api import Api, Resource, having_billed, service_errors
from gateway.engines.bigquery.catalog import Address, Catalog
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.spooling import Spool
from gateway.engines.bigquery.types import declared_type
from transpiler import Table

_ONE_REQUEST_BYTES = 5 * 2**20
_CHUNK_BYTES = 100 * 2**20  # the client's
_SLOWEST_BYTES_A_SECOND = 2**17
_NEEDS_DATASET = "Set scratch_dataset= in connect(), duckbq.toml or DUCKBQ_SCRATCH_DATASET, in your data's location."


@dataclass(frozen=True)
class Scratch:
    """A temporary table's `handle`."""

    address: Address
    fields: list[Resource]
    columns_with_nulls: frozenset[str]
    ranges: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    """Where it is known, the least and the greatest value of each column that could partition a table."""


class Staging:
    def __init__(self, jobs: Jobs, catalog: Catalog, scratch_dataset: str | None) -> None:
        self._jobs = jobs
        self._catalog = catalog
        self._scratch_dataset = scratch_dataset
        self._hidden_datasets: dict[str | None, Address] = {}

    def stage(self, rows: pa.Table | pa.RecordBatchReader, name: str, expires: timedelta) -> TableInfo:
        """A column that BigQuery cannot hold exactly does not block the table: a query that reads it is refused."""
        spool = Spool(rows.schema)
        with writing_temporary():
            file = tempfile.TemporaryFile()  # noqa: SIM115
        with file:
            spool.write(rows.to_batches() if isinstance(rows, pa.Table) else rows, file)
            with having_billed(0), self.new_table(name, spool.fields, expires) as address:
                if spool.row_count:
                    self._load(file, spool, address)
        return TableInfo(
            Table(rows.schema, path=str(address), unsupported=spool.unsupported),
            column_types={each["name"]: declared_type(each) for each in spool.fields},
            handle=Scratch(address, spool.fields, frozenset(spool.columns_with_nulls), spool.ranges),
        )

    @contextmanager
    def new_table(self, name: str, fields: list[Resource], expires: timedelta) -> Iterator[Address]:
        """It is made empty, with its expiry, so that no crash can leave data behind for good. A failure drops it."""
        address = self._address(name)
        expiry = str(int((time.time() + expires.total_seconds()) * 1000))
        try:
            try:
                create_table(self._jobs.api, address, fields, expirationTime=expiry, labels=self._jobs.labels("stage"))
            except ServiceError as error:
                if self._scratch_dataset or error.is_passing or error.status == 401:
                    raise
                raise BadInputError(f"BigQuery made no temporary table: {error}. {_NEEDS_DATASET}") from None
            yield address
        except BaseException:
            self.discard(address)
            raise

    def discard(self, address: Address) -> None:
        with suppress(ServiceError, GatewayError):  # it expires by itself
            drop_table(self._jobs.api.within(0), address)

    def _address(self, name: str) -> Address:
        if self._scratch_dataset:
            return self._catalog.address((*self._scratch_dataset.rsplit(".", 1), name))
        # Each user owns a hidden dataset in each location, for query results. A dry run tells its name.
        # https://cloud.google.com/bigquery/docs/cached-results#how_cached_results_are_stored
        location = self._catalog.location()
        if location not in self._hidden_datasets:
            if not (table := self._jobs.dry_run("SELECT 1", location=location)["destination"]):
                raise BadInputError(f"BigQuery named no dataset for temporary tables. {_NEEDS_DATASET}")
            self._hidden_datasets[location] = Address.of(table)
        return self._hidden_datasets[location]._replace(table=name)

    def _load(self, file: IO[bytes], spool: Spool, address: Address) -> None:
        configuration = bigquery.LoadJobConfig(
            source_format="PARQUET" if spool.is_parquet else "NEWLINE_DELIMITED_JSON",
            schema=spool.fields,
            create_disposition="CREATE_NEVER",
            write_disposition="WRITE_APPEND",
            column_name_character_map="STRICT",
            labels=self._jobs.labels("stage"),
        )
        if spool.is_parquet:
            configuration.parquet_options = bigquery.ParquetOptions.from_api_repr({"enableListInference": True})
        size = file.tell()

        def upload(reference: Resource, timeout: float) -> Resource:
            # A socket's timeout bounds the whole write of a chunk, even while bytes flow.
            seconds = timeout + min(size, _CHUNK_BYTES) / _SLOWEST_BYTES_A_SECOND
            with service_errors():
                job = self._jobs.api.client.load_table_from_file(
                    file,
                    bigquery.TableReference.from_api_repr(address.reference),
                    rewind=True,
                    size=size,
                    num_retries=0 if size < _ONE_REQUEST_BYTES else 6,  # in parts, the client resumes where it broke
                    job_id=reference["jobId"],
                    location=reference.get("location"),
                    job_config=configuration,
                    timeout=seconds,
                )
            return {"jobReference": reference | {"location": job.location}}

        self._jobs.load(upload)


def create_table(api: Api, address: Address, fields: list[Resource], **properties: object) -> None:
    table = {"tableReference": address.reference, "schema": {"fields": fields}, **properties}
    try:
        api.call("POST", f"{address.dataset_url}/tables", table)
    except ServiceError as error:
        if error.status != 409:  # an attempt whose reply was lost has made it, or another writer has
            raise


def drop_table(api: Api, address: Address) -> None:
    try:
        api.call("DELETE", address.url)
    except ServiceError as error:
        if error.status != 404:
            raise
