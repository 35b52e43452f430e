"""Loads Arrow data into an expiring table of the scratch dataset."""

from __future__ import annotations

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import IO

import pyarrow as pa
from google.cloud import bigquery

from gateway.core.errors import GatewayError
from gateway.engines.base import TableInfo
from gateway.engines.bigquery.api import Api, Resource, service_errors
from gateway.engines.bigquery.catalog import Address
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.spooling import Spool
from gateway.engines.bigquery.types import declared_type
from transpiler import Table

_ONE_REQUEST_BYTES = 5 * 2**20


@dataclass(frozen=True)
class Scratch:
    """A staged table's `handle`."""

    address: Address
    fields: list[Resource]
    columns_with_nulls: frozenset[str]


def stage(jobs: Jobs, rows: pa.Table | pa.RecordBatchReader, address: Address, expires: timedelta) -> TableInfo:
    """A column that BigQuery cannot hold exactly does not block the table: a query that reads it is refused."""
    upload = Spool(rows.schema)
    with tempfile.TemporaryFile() as file:
        upload.write(rows.to_batches() if isinstance(rows, pa.Table) else rows, file)
        scratch = Scratch(address, upload.fields, frozenset(upload.columns_with_nulls))
        # The table is made first, with its expiry, so that no crash can leave data behind for good.
        expiry = str(int((time.time() + expires.total_seconds()) * 1000))
        try:
            create_table(jobs.api, address, upload.fields, expirationTime=expiry, labels=jobs.labels("stage"))
            if upload.row_count:
                _load(jobs, file, scratch, upload.is_parquet)
        except BaseException:
            with suppress(ServiceError, GatewayError):
                drop_table(jobs.api.within(0), address)
            raise
    return TableInfo(
        Table(rows.schema, path=str(address), unsupported=upload.unsupported),
        column_types={field["name"]: declared_type(field) for field in upload.fields},
        handle=scratch,
    )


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


def _load(jobs: Jobs, file: IO[bytes], scratch: Scratch, is_parquet: bool) -> None:
    configuration = bigquery.LoadJobConfig(
        source_format="PARQUET" if is_parquet else "NEWLINE_DELIMITED_JSON",
        schema=scratch.fields,
        create_disposition="CREATE_NEVER",
        write_disposition="WRITE_APPEND",
        column_name_character_map="STRICT",
        labels=jobs.labels("stage"),
    )
    if is_parquet:
        configuration.parquet_options = bigquery.ParquetOptions.from_api_repr({"enableListInference": True})
    destination = bigquery.TableReference.from_api_repr(scratch.address.reference)
    size = file.tell()

    def upload(reference: Resource, timeout: float) -> Resource:
        with service_errors():
            job = jobs.api.client.load_table_from_file(
                file,
                destination,
                rewind=True,
                size=size,
                num_retries=0 if size < _ONE_REQUEST_BYTES else 6,  # in parts, the client resumes where it broke
                job_id=reference["jobId"],
                location=reference.get("location"),
                job_config=configuration,
                timeout=timeout,
            )
        return {"jobReference": reference | {"location": job.location}}

    jobs.load(upload)
