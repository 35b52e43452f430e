"""Finds the cheapest way from some rows to a lasting table."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

import transpiler
from gateway.connection.connection import Connection, Options
from gateway.connection.jobs import Job
from gateway.connection.result import Result
from gateway.connection.staged import Staged
from gateway.core.errors import BadInputError, OverCapError, TableNotFoundError
from gateway.core.names import folded
from gateway.engines.base import Destination, Limits, Parameters, Request, Statistics
from transpiler import TranspilationError

_UNITS = ("hour", "day", "month", "year")
_MOST_CLUSTERING_COLUMNS = 4


class Saving:
    """One call of `Writer.save`. All its jobs share one cap and one timeout."""

    def __init__(
        self, connection: Connection, stage: Callable[..., Staged], destination: Destination, options: Options
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"save() got an unexpected keyword argument {min(unknown)!r}")
        self._connection = connection
        self._engine = connection.engine
        self._stage = stage
        self._destination = destination
        self._options = options
        self._limits = connection.limits(options.get("max_bytes"), options.get("timeout"))
        self._started = time.monotonic()
        self._billed: int | None = 0

    def save(self, rows: Any, parameters: Parameters) -> Statistics:
        self._connection.check_open()
        if not isinstance(rows, str) and parameters is not None:
            raise BadInputError("save() takes parameters only with the text of a query.")
        if not self._destination.replace:
            with suppress(TableNotFoundError):
                self._engine.describe(self._destination.name, refresh=True)
                raise self._destination.taken()
        with ExitStack() as temporary:
            request = (
                self._of_query(rows, parameters, temporary) if isinstance(rows, str) else self._of(rows, temporary)
            )
            return self._write(request)

    def _of_query(self, sql: str, parameters: Parameters, temporary: ExitStack) -> Request:
        tables, policy, zone = self._options.get("tables"), self._options.get("policy"), self._options.get("time_zone")
        with suppress(TranspilationError):  # `query` refuses it too, unless its policy can split it
            request = self._connection.preparer.prepare(sql, parameters, tables, policy, refresh=True, time_zone=zone)
            self._checked(request.query.schema)
            # Of several jobs the last may have to be undone, and WITH RECURSIVE can stand in no subquery.
            needs_a_result = request.query.first_jobs or re.match(r"WITH\s+RECURSIVE", request.query.sql)
            if not (needs_a_result and self._engine.runs_googlesql):
                return request
        result = temporary.enter_context(closing(self._connection.query(sql, parameters, **self._options)))
        self._billed = result.statistics.bytes_billed if self._engine.is_billed else 0
        return self._of(result, temporary)

    def _of(self, rows: Any, temporary: ExitStack) -> Request:
        if isinstance(rows, Result):
            self._checked(rows.schema)
            if self._engine.is_billed and (request := rows.in_place()):
                return request
            rows = pa.RecordBatchReader.from_batches(rows.schema, iter(rows))
        staged = rows if isinstance(rows, Staged) else temporary.enter_context(self._stage(rows))
        return self._connection.preparer.prepare("FROM saved", None, {"saved": staged}, transpiler.CHECKING)

    def _write(self, request: Request) -> Statistics:
        cap, timeout = self._limits.max_bytes, self._limits.timeout
        left = Limits(
            cap if self._billed is None else cap - self._billed,  # a hidden bill cannot be taken off
            timeout and max(timeout - (time.monotonic() - self._started), 0.001),
        )
        write = partial(self._engine.save, request, self._checked(request.query.schema))
        estimate = partial(self._engine.estimate, request.query.sql, request.query.parameters)
        try:
            statistics = self._connection.budget.spend(left, write, lambda done: done, estimate)
        except OverCapError as error:
            if error.setting == "max_bytes" and self._billed:
                raise OverCapError(error.size and error.size + self._billed, cap) from None
            raise
        if (log := self._options.get("log")) is not None:
            log.append(Job(request.query.sql, "The saved table", statistics.job_id, statistics.bytes_billed))
        if self._billed is None or statistics.bytes_billed is None:
            return replace(statistics, bytes_billed=None)
        return replace(statistics, bytes_billed=self._billed + statistics.bytes_billed)

    def _checked(self, schema: pa.Schema) -> Destination:
        """With its columns as the rows spell them. Every engine refuses what BigQuery would."""
        wanted, columns = self._destination, {folded(column.name): column for column in schema}
        if len(columns) < len(schema):
            raise BadInputError(f"Nothing was written: two columns have one name, among {', '.join(schema.names)}.")
        if isinstance(wanted.cluster_by, str) or len(wanted.cluster_by) > _MOST_CLUSTERING_COLUMNS:
            raise BadInputError(f"cluster_by must be a list of up to {_MOST_CLUSTERING_COLUMNS} columns.")
        if wanted.partition_unit not in (_UNITS if wanted.partition_by else ["day"]):
            raise BadInputError(f"partition_unit goes with partition_by, and is one of {', '.join(_UNITS)}.")

        def column(argument: str, name: object) -> pa.Field:
            if not isinstance(name, str) or folded(name) not in columns:
                raise BadInputError(
                    f"{argument}: the rows have no column {name!r}. They have {', '.join(schema.names)}."
                )
            return columns[folded(name)]

        partition = None if wanted.partition_by is None else column("partition_by", wanted.partition_by)
        clusters = [column("cluster_by", name) for name in wanted.cluster_by]
        kinds = [pa.types.is_timestamp, *([] if wanted.partition_unit == "hour" else [pa.types.is_date])]
        if partition is not None and not any(test(partition.type) for test in kinds):
            raise BadInputError(
                f"partition_by: {partition.name} is {partition.type}, not a timestamp, or a date for days or longer."
            )
        for each in clusters:
            unfit = (
                pa.types.is_floating,
                pa.types.is_nested,
                pa.types.is_binary,
                pa.types.is_time,
                pa.types.is_interval,
            )
            if any(test(each.type) for test in unfit):
                raise BadInputError(f"cluster_by: BigQuery does not cluster by {each.type}, as {each.name} is.")
        partition_by = None if partition is None else partition.name
        return replace(wanted, partition_by=partition_by, cluster_by=[each.name for each in clusters])
