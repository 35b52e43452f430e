"""The reference engine. The embedded engine finds and reads its tables."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa
import sqlglot
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service

from gateway.core.errors import ClosedError, QueryFailedError, TableNotFoundError, UnsupportedError
from gateway.core.googlesql import STRING_OR_COMMENT
from gateway.engines.base import Batches, Destination, Engine, Execution, Limits, Name, Request, Statistics, TableInfo
from gateway.engines.embedded import EmbeddedEngine
from gateway.engines.reference import dialect, values
from gateway.engines.reference.catalog import Catalog
from gateway.engines.reference.runtime import shared_runtime
from gateway.io.files import File
from transpiler import Parameter, Scan

DEFAULT_TIMEOUT = 120


class ReferenceEngine(Engine):
    name = "reference"

    def __init__(self, local: EmbeddedEngine) -> None:
        self._local = local
        self._runtime = shared_runtime()
        self._catalog = Catalog(self._runtime, local.head)
        self._closed = False

    def describe(self, name: Name, *, refresh: bool = False) -> TableInfo:
        return self._local.describe(name, refresh=refresh)

    def adopt(self, table: TableInfo) -> TableInfo:
        return self._local.adopt(table)

    def list_tables(self) -> list[str]:
        return self._local.list_tables()

    def head(self, table: TableInfo, rows: int) -> pa.Table:
        return self._local.head(table, rows)

    def run(self, request: Request, limits: Limits) -> Execution:
        batch = self._run(request, limits)
        try:
            return _Finished(request.query.restore(batch))
        except (pa.ArrowException, OverflowError) as error:
            raise QueryFailedError(f"Overflow: a value in the result does not fit its column's type: {error}") from None

    def store(self, request: Request, limits: Limits) -> tuple[TableInfo, Statistics]:
        assert request.query.stored
        rows = pa.table(self._run(request, limits))
        table = replace(request.query.stored, path=f"duckbq_stored_{os.urandom(8).hex()}")
        return TableInfo(table, handle=rows), Statistics(self.name, total_rows=rows.num_rows)

    def run_native(self, sql: str, parameters: Sequence[Parameter], limits: Limits) -> Execution:
        tables = {}
        with suppress(sqlglot.errors.SqlglotError):  # the engine has the better message
            for table in sqlglot.parse_one(sql, "bigquery").find_all(sqlglot.exp.Table):
                name = tuple(part.name for part in table.parts)
                with suppress(TableNotFoundError):  # it may be a CTE
                    tables[".".join(name)] = self.describe(name)
        return _Finished(self._evaluate(sql, parameters, tables, (), limits))

    def stage(self, rows: pa.Table | pa.RecordBatchReader, name: str, expires: timedelta) -> TableInfo:
        return self._local.stage(rows, name, expires)

    def stage_file(self, file: File, name: str, expires: timedelta) -> TableInfo:
        return self._local.stage_file(file, name, expires)

    def save(self, request: Request, destination: Destination, limits: Limits) -> Statistics:
        rows = self._local.stage(self.run(request, limits).table(), "saved", timedelta.max)
        local = Request(replace(request.query, duckdb_sql="FROM saved"), None, {("saved",): rows})
        return replace(self._local.save(local, destination, limits), engine=self.name)

    def drop(self, staged: TableInfo) -> None:
        if not staged.table.types:
            self._local.drop(staged)

    def close(self) -> None:
        self._closed = True  # which stops a query that is running
        with self._runtime.lock:
            self._catalog.release()
        self._local.close()

    def _run(self, request: Request, limits: Limits) -> pa.RecordBatch:
        query = request.query
        tables = {path: info for path, info in request.paths.items() if info.handle is not None}
        return self._evaluate(query.sql, query.parameters, tables, query.scans, limits)

    def _evaluate(
        self,
        sql: str,
        parameters: Sequence[Parameter],
        tables: Mapping[str, TableInfo],
        scans: Iterable[Scan],
        limits: Limits,
    ) -> pa.RecordBatch:
        dialect.check_text(sql)
        options = {"language_options": dialect.LANGUAGE, "default_timezone": dialect.DEFAULT_TIME_ZONE}
        request = service.EvaluateQueryRequest(sql=_with_whole_paths(sql, tables), options=options)
        for parameter in parameters:
            type_ = values.scalar_type(parameter.type)
            if isinstance(parameter.value, list | tuple):
                type_ = values.array_of(type_)
            request.options.query_parameters.add(name=parameter.name, type=type_)
            request.params.add(name=parameter.name, value=values.encoder(type_)(parameter.value))
        with self._runtime.lock:
            if self._closed:
                raise ClosedError("The connection is closed.")
            request.registered_catalog_id = self._catalog.holding(tables)
            for scan in scans:
                for column, reason in self._catalog.left_out(scan.path).items():
                    if column in scan.columns:
                        raise UnsupportedError(f"BigQuery could not hold {scan.path}.{column}: {reason}.")
            timeout = limits.timeout or DEFAULT_TIMEOUT
            reply = self._runtime.call("EvaluateQuery", request.SerializeToString(), timeout, lambda: self._closed)
        return _batch(service.EvaluateQueryResponse.FromString(reply))


class _Finished(Execution):
    def __init__(self, batch: pa.RecordBatch) -> None:
        self.schema = batch.schema
        self.statistics = Statistics("reference", total_rows=batch.num_rows)
        self._batch = batch

    def batches(self) -> Batches:
        yield self._batch

    def close(self) -> None:
        """Nothing runs any more."""


def _batch(reply: service.EvaluateQueryResponse) -> pa.RecordBatch:
    columns = reply.prepared.columns
    records = [row.cell for row in reply.content.table_data.row]
    arrays = []
    for index, column in enumerate(columns):
        type_, decode = values.arrow_type(column.type), values.decoder(column.type)
        try:
            arrays.append(pa.array([decode(record[index]) for record in records], type_))
        except (pa.ArrowInvalid, OverflowError) as error:
            raise QueryFailedError(f"Arrow cannot hold a value of column {column.name}: {error}") from None
    return pa.RecordBatch.from_arrays(arrays, dialect.result_names(column.name for column in columns))


def _with_whole_paths(sql: str, paths: Iterable[str]) -> str:
    """Quotes each dotted path as one name, because only tables at the top of a catalog can have rows."""
    for path in sorted((path for path in paths if "." in path), key=len, reverse=True):
        dotted = r"`?\.`?".join(map(re.escape, path.split(".")))
        pattern = rf"{STRING_OR_COMMENT}|(?<![\w.`-])(`?{dotted}`?)(?![\w.`-])"
        sql = re.sub(pattern, lambda found: f"`{found[1].replace('`', '')}`" if found[1] else found[0], sql, flags=re.S)
    return sql
