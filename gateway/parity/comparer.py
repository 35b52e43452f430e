"""Runs one query on both sides. Samples stay loaded between calls."""

from __future__ import annotations

import random
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from gateway.connection.connection import Connection
from gateway.connection.writer import Writer
from gateway.core.errors import BadInputError, QueryFailedError, QueryTimeoutError, UnsupportedError, needs_extra
from gateway.core.text import sql_name
from gateway.engines.base import Engine, Execution, Limits, Name, Parameters, Request, TableInfo
from gateway.engines.embedded import EmbeddedEngine
from gateway.parity.judging import Answer
from gateway.parity.oracle import Oracle
from gateway.parity.samples import Sample, awkward_rows
from gateway.parity.verdicts import Outcome, Verdict
from transpiler import InvalidQueryError, Policy, TranspilationError

MAX_RESULT_ROWS = 1_000_000
_LOCAL_TIMEOUT = 60
_KEPT_SAMPLES = 64


@dataclass
class _Held:
    """One table's sample."""

    original: TableInfo
    rows: pa.Table
    orders: dict[int, TableInfo] = field(default_factory=dict)
    in_bigquery: TableInfo | None = None


class Comparer:
    def __init__(self, connection: Connection) -> None:
        self._engine = connection.engine
        self._preparer = connection.preparer
        self._writer = Writer(connection)
        self._budget = connection.budget
        self._settings = connection.settings
        self._duckdb = EmbeddedEngine({}, connection.settings, connection.preparer.definitions)
        connection.closing.callback(self.close)
        self._held: dict[tuple[Name, Sample], _Held] = {}
        self._lock = threading.Lock()

    def compare(
        self,
        sql: str,
        parameters: Parameters,
        local: Mapping[str, Any] | None,
        policy: str | Policy | None,
        sample: Sample,
        engine: str | None,
    ) -> Verdict:
        engine = self._chosen(engine)
        verdict = partial(Verdict, sql=sql, engine=engine, sample=str(sample))
        try:
            request = self._preparer.prepare(sql, parameters, local, policy)
            with self._lock:
                held = {name: self._hold(name, info, sample) for name, info in request.tables.items() if info.handle}
                staged = {name: self._in_bigquery(each) for name, each in held.items() if engine == "bigquery"}
            sent = Request(request.query, request.parameters, self._in_order(request, held, 0))
            if staged:
                tables = {name: _moved(info, staged.get(name)) for name, info in request.tables.items()}
                sent = self._preparer.transpile(sql, parameters, tables, policy)
        except TranspilationError as error:
            outcome = Outcome.SKIPPED if isinstance(error, InvalidQueryError) else Outcome.REFUSED
            return verdict(outcome, detail="\n".join([str(error), *getattr(error, "__notes__", ())]))

        verdict = partial(verdict, googlesql=sent.query.sql)

        def ask(text: str, order: int) -> Answer:
            tables = self._in_order(request, held, order)
            timeout = self._settings.timeout or _LOCAL_TIMEOUT
            return _read(self._duckdb.execute(text, request.parameters, tables, timeout))

        oracle = Oracle(request.query.duckdb_sql, ask, reads_tables=bool(held))
        try:
            verdict = partial(verdict, rows=oracle.answer.table.num_rows)
        except (QueryFailedError, BadInputError) as error:
            return verdict(Outcome.SKIPPED, detail=f"DuckDB fails: {error}")
        except (UnsupportedError, QueryTimeoutError) as error:
            return verdict(Outcome.UNJUDGED, detail=str(error))
        try:
            got = _read(self._run(self._engine if engine == "bigquery" else self._reference, sent))
        except (QueryFailedError, pa.ArrowException) as error:
            return verdict(Outcome.INVALID, detail=str(error))
        except (UnsupportedError, QueryTimeoutError) as error:
            return verdict(Outcome.UNJUDGED, detail=str(error))

        outcome, detail = oracle.judge(got, ordered=sent.query.ordered)
        if outcome is not Outcome.DIFFERENT and oracle.sql.strip(" \n;") != sql.strip(" \n;"):
            # The transpiler wrote the query with its tiebreaks, so the user's own text is asked as well.
            with suppress(QueryFailedError, UnsupportedError, QueryTimeoutError):
                second = Oracle(sql, ask, reads_tables=bool(held)).judge(got, ordered=sent.query.ordered)
                outcome, detail = second if second[0] is Outcome.DIFFERENT else (outcome, detail)
        if outcome is Outcome.TIES and sent.query.reads_clock:
            outcome, detail = Outcome.UNJUDGED, "The query reads the clock, and DuckDB's answer changes between runs."
        return verdict(outcome, detail=detail)

    def close(self) -> None:
        vars(self).get("_reference", self._duckdb).close()

    def _in_order(self, request: Request, held: Mapping[Name, _Held], order: int) -> dict[Name, TableInfo]:
        """The request's tables, each holding its sample: as it is (order 0), reversed (1) or shuffled."""
        tables = dict(request.tables)
        for name, each in held.items():
            if order not in each.orders:
                places = list(range(each.rows.num_rows))[:: -1 if order else 1]
                if order > 1:
                    random.Random(f"{name}{order}").shuffle(places)
                rows = each.rows.take(pa.array(places, pa.int64()))
                each.orders[order] = self._duckdb.stage(rows, "sample", timedelta.max)
            tables[name] = replace(tables[name], handle=each.orders[order].handle)
        return tables

    def _hold(self, name: Name, info: TableInfo, sample: Sample) -> _Held:
        held = self._held.pop((name, sample), None)
        if held is None or held.original.handle is not info.handle or held.original.table != info.table:
            held = _Held(info, self._rows(name, info, sample))
        self._held[name, sample] = held
        if len(self._held) > _KEPT_SAMPLES:
            del self._held[next(iter(self._held))]
        return held

    def _rows(self, name: Name, info: TableInfo, sample: Sample) -> pa.Table:
        if sample.seed is not None:
            return awkward_rows(info.schema, sample.rows, f"{sample.seed}/{name[-1].lower()}", info.table.tiebreak)
        rows = self._engine.head(info, sample.rows)
        if rows is None:
            columns = ", ".join(sql_name(each) for each in info.schema.names if each not in info.table.unsupported)
            sql = f"SELECT {columns} FROM sampled LIMIT {sample.rows}"
            request = self._preparer.transpile(sql, None, {("sampled",): info}, "research")
            rows = _read(self._run(self._engine, request)).table
        filled = [
            rows[each.name].cast(each.type) if each.name in rows.column_names else pa.nulls(len(rows), each.type)
            for each in info.schema
        ]
        return pa.Table.from_arrays(filled, names=info.schema.names)

    def _in_bigquery(self, held: _Held) -> TableInfo:
        if held.in_bigquery is None:
            readable = held.rows.drop_columns(list(held.original.table.unsupported))
            held.in_bigquery = self._writer.stage(readable).info
        return held.in_bigquery

    def _run(self, engine: Engine, request: Request) -> Execution:
        limits = Limits(self._settings.max_bytes, self._settings.timeout)
        return self._budget.spend(limits, partial(engine.run, request), lambda done: done.statistics)

    def _chosen(self, engine: str | None) -> str:
        on_bigquery = self._engine.name == "bigquery"
        if engine is None:
            return "bigquery" if on_bigquery and self._settings.scratch_dataset else "reference"
        if engine != "reference" and not (engine == "bigquery" and on_bigquery):
            raise BadInputError("Parity runs on engine='reference', or on 'bigquery' with a bigquery:// target.")
        return engine

    @cached_property
    def _reference(self) -> Engine:
        with needs_extra("reference"):
            from gateway.engines.reference import ReferenceEngine
        return ReferenceEngine(self._duckdb)


def _moved(info: TableInfo, staged: TableInfo | None) -> TableInfo:
    """A table with its own columns and declarations, but the sample's place and rows."""
    return info if staged is None else replace(staged, table=replace(info.table, path=staged.table.path))


def _read(execution: Execution) -> Answer:
    kept, rows = [], 0
    with closing(execution), closing(execution.batches()) as batches:
        for batch in batches:
            kept.append(batch)
            if (rows := rows + batch.num_rows) > MAX_RESULT_ROWS:
                raise UnsupportedError(f"The result has over {MAX_RESULT_ROWS:,} rows. Take a smaller sample.")
    return Answer(pa.Table.from_batches(kept, kept[0].schema if kept else execution.schema))
