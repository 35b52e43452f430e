"""Writes rows to the file that a load job reads, in BigQuery's own types, noting what those cannot express."""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gateway.core.errors import BadInputError, UnsupportedError
from gateway.engines.bigquery.api import Resource
from gateway.engines.bigquery.types import (
    COLUMN_NAME,
    declared_type,
    is_repeated,
    kind_of,
    leaves,
    stored_field,
    table_schema,
    value_text,
)

_ROW_GROUP_BYTES = 16 * 2**20
_JSON_ROWS = 10_000
PARTITIONING_TYPES = {"DATE", "DATETIME", "TIMESTAMP", "INT64"}


class Spool:
    def __init__(self, schema: pa.Schema) -> None:
        self.fields: list[Resource] = []
        self.unsupported: dict[str, str] = {}
        self.columns_with_nulls: set[str] = set()
        if len({name.lower() for name in schema.names}) < len(schema):
            raise BadInputError(f"To BigQuery, which ignores case, two of these columns are one: {schema.names}.")
        for column in schema:
            try:
                if not COLUMN_NAME.fullmatch(column.name):
                    raise UnsupportedError("BigQuery does not allow this column name.")
                self.fields.append(stored_field(column.name, column.type))
            except UnsupportedError as error:
                self.unsupported[column.name] = str(error)
        if not self.fields:
            raise BadInputError(f"BigQuery can hold none of the columns: {self.unsupported}.")
        self._schema, _ = table_schema(self.fields)
        self.row_count = 0
        self.ranges: dict[str, tuple[Any, Any]] = {
            field["name"]: (None, None) for field in self.fields if declared_type(field) in PARTITIONING_TYPES
        }
        # Parquet is far quicker, but loads no JSON column: https://cloud.google.com/bigquery/docs/json-data
        self.is_parquet = all(kind_of(field) != "JSON" for field in leaves(self.fields))

    def write(self, batches: Iterable[pa.RecordBatch], file: IO[bytes]) -> None:
        if self.is_parquet:
            with pq.ParquetWriter(file, self._schema, compression="zstd", store_schema=False) as writer:
                for group in self._groups(batches):
                    writer.write_table(group)
            return
        record = {"type": "STRUCT", "fields": self.fields}
        with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1) as lines:
            for batch in (part for group in self._groups(batches) for part in group.to_batches(_JSON_ROWS)):
                lines.write("".join(json.dumps(_json_value(row, record)) + "\n" for row in batch.to_pylist()).encode())

    def _groups(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        group: list[pa.RecordBatch] = []
        group_bytes = 0
        for batch in batches:
            columns = [self._stored(batch.column(column.name), column) for column in self._schema]
            group.append(pa.RecordBatch.from_arrays(columns, schema=self._schema))
            self.row_count += batch.num_rows
            group_bytes += batch.nbytes
            if group_bytes > _ROW_GROUP_BYTES:
                yield pa.Table.from_batches(group)
                group, group_bytes = [], 0
        if group:
            yield pa.Table.from_batches(group)

    def _stored(self, values: pa.Array, column: pa.Field) -> pa.Array:
        if values.null_count:
            self.columns_with_nulls.add(column.name)
        try:
            stored = values.cast(column.type)
            _check_values(stored)
        except (pa.ArrowException, UnsupportedError) as error:
            self.unsupported.setdefault(column.name, f"BigQuery cannot hold one of its values: {error}")
            return pa.nulls(len(values), column.type)
        if column.name in self.ranges and stored.null_count < len(stored):
            self._widen(column.name, stored)
        return stored

    def _widen(self, column: str, values: pa.Array) -> None:
        try:
            ends = [*pc.min_max(values).as_py().values(), *(each for each in self.ranges[column] if each is not None)]
            self.ranges[column] = min(ends), max(ends)
        except (OverflowError, ValueError):  # beyond the year 9999, which the load reports
            del self.ranges[column]


def _check_values(values: pa.Array) -> None:
    if pa.types.is_list(values.type):
        items = values.flatten()
        if values.null_count or items.null_count:
            raise UnsupportedError("it stores no NULL list, and no NULL in a list.")
        _check_values(items)
    elif pa.types.is_struct(values.type):
        for member in values.drop_null().flatten():
            _check_values(member)
    elif isinstance(values.type, pa.JsonType):
        texts = values.drop_null().to_pylist()
        if "null" in texts:
            raise UnsupportedError("a load does not tell JSON's null from NULL. Stage it as text.")
        if not all(map(_is_compact_json, texts)):
            raise UnsupportedError("it would respell the JSON, with sorted keys and no white space. Stage it as text.")


def _is_compact_json(text: str) -> bool:
    try:
        return json.dumps(json.loads(text), sort_keys=True, separators=(",", ":"), ensure_ascii=False) == text
    except (ValueError, RecursionError):
        return False


def _json_value(value: Any, field: Resource) -> Any:
    if is_repeated(field):
        return [_json_value(item, field | {"mode": "NULLABLE"}) for item in value]
    if kind_of(field) == "STRUCT":
        present = (each for each in field["fields"] if value[each["name"]] is not None)
        return {each["name"]: _json_value(value[each["name"]], each) for each in present}
    return json.loads(value) if kind_of(field) == "JSON" else value_text(value)
