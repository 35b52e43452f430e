"""Loads Arrow data into an expiring table of the scratch dataset."""

from __future__ import annotations

import json
import re
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq
from google.cloud import bigquery

from gateway.core.errors import BadInputError, GatewayError, UnsupportedError
from gateway.engines.base import TableInfo
from gateway.engines.bigquery.api import Api, Resource, service_errors
from gateway.engines.bigquery.catalog import Address
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.types import declared_type, stored_field, table_schema
from transpiler import Table

# https://cloud.google.com/bigquery/docs/schemas#column_names
_COLUMN_NAME = re.compile(
    r"(?!_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_(?:SEQUENCE_NUMBER|TYPE|TIMESTAMP))"
    r"[\w &%=+:'<>#|-]{1,300}",
    re.IGNORECASE,
)
_ONE_REQUEST_BYTES = 5 * 2**20
_ROW_GROUP_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Scratch:
    """A staged table's `handle`."""

    address: Address
    fields: list[Resource]
    columns_with_nulls: frozenset[str]


def stage(jobs: Jobs, rows: pa.Table | pa.RecordBatchReader, address: Address, expires: timedelta) -> TableInfo:
    """A column that BigQuery cannot hold exactly does not block the table: a query that reads it is refused."""
    upload = _Upload(rows.schema)
    with tempfile.TemporaryFile() as file:
        row_count = upload.write(rows.to_batches() if isinstance(rows, pa.Table) else rows, file)
        scratch = Scratch(address, upload.fields, frozenset(upload.columns_with_nulls))
        # The table is made first, with its expiry, so that no crash can leave data behind for good.
        expiry = str(int((time.time() + expires.total_seconds()) * 1000))
        try:
            create_table(jobs.api, address, upload.fields, expirationTime=expiry, labels=jobs.labels("stage"))
            if row_count:
                _load(jobs, file, scratch)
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


class _Upload:
    """Writes rows as Parquet in BigQuery's own types, noting what they cannot express."""

    def __init__(self, schema: pa.Schema) -> None:
        self.fields: list[Resource] = []
        self.unsupported: dict[str, str] = {}
        self.columns_with_nulls: set[str] = set()
        if len({name.lower() for name in schema.names}) < len(schema):
            raise BadInputError(f"To BigQuery, which ignores case, two of these columns are one: {schema.names}.")
        for column in schema:
            try:
                if not _COLUMN_NAME.fullmatch(column.name):
                    raise UnsupportedError("BigQuery does not allow this column name.")
                self.fields.append(stored_field(column.name, column.type))
            except UnsupportedError as error:
                self.unsupported[column.name] = str(error)
        if not self.fields:
            raise BadInputError(f"BigQuery can hold none of the columns: {self.unsupported}.")
        self._schema, _ = table_schema(self.fields)

    def write(self, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> int:
        row_count = 0
        group: list[pa.RecordBatch] = []
        group_bytes = 0
        with pq.ParquetWriter(file, self._schema, compression="zstd", store_schema=False) as writer:
            for batch in batches:
                columns = [self._stored(batch.column(column.name), column) for column in self._schema]
                group.append(pa.RecordBatch.from_arrays(columns, schema=self._schema))
                row_count += batch.num_rows
                group_bytes += batch.nbytes
                if group_bytes > _ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group, group_bytes = [], 0
            if group:
                writer.write_table(pa.Table.from_batches(group))
        return row_count

    def _stored(self, values: pa.Array, column: pa.Field) -> pa.Array:
        if values.null_count:
            self.columns_with_nulls.add(column.name)
        try:
            stored = values.cast(column.type)
            _check_values(stored)
        except (pa.ArrowException, UnsupportedError) as error:
            self.unsupported.setdefault(column.name, f"BigQuery cannot hold one of its values: {error}")
            return pa.nulls(len(values), column.type)
        return stored


def _check_values(values: pa.Array) -> None:
    if pa.types.is_list(values.type):
        items = values.flatten()
        if values.null_count or items.null_count:
            raise UnsupportedError("it stores no NULL list, and no NULL in a list.")
        _check_values(items)
    elif pa.types.is_struct(values.type):
        for member in values.drop_null().flatten():
            _check_values(member)
    elif isinstance(values.type, pa.JsonType) and not all(map(_is_compact_json, values.drop_null().to_pylist())):
        raise UnsupportedError("it would respell the JSON, with sorted keys and no white space. Stage it as text.")


def _is_compact_json(text: str) -> bool:
    try:
        return json.dumps(json.loads(text), sort_keys=True, separators=(",", ":"), ensure_ascii=False) == text
    except (ValueError, RecursionError):
        return False


def _load(jobs: Jobs, file: IO[bytes], scratch: Scratch) -> None:
    configuration = bigquery.LoadJobConfig(
        source_format="PARQUET",
        schema=scratch.fields,
        create_disposition="CREATE_NEVER",
        write_disposition="WRITE_APPEND",
        parquet_options=bigquery.ParquetOptions.from_api_repr({"enableListInference": True}),
        column_name_character_map="STRICT",
        labels=jobs.labels("stage"),
    )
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
