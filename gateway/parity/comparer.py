"""Runs one query on both sides. Samples stay loaded between calls."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from substrait.plan_pb2 import Plan

from gateway.connection.connection import Connection
from gateway.connection.hybrid import Hybrid
from gateway.connection.jobs import Jobs
from gateway.connection.tables import plain
from gateway.connection.writer import Writer
from gateway.core.errors import (
    BadInputError,
    GatewayError,
    QueryFailedError,
    QueryTimeoutError,
    UnsupportedError,
    needs_extra,
)
from gateway.core.names import folded
from gateway.core.text import sql_name
from gateway.engines.base import Engine, Execution, Limits, Name, Parameters, Request, TableInfo
from gateway.engines.embedded import EmbeddedEngine
from gateway.engines.embedded.definitions import mentioned_in
from gateway.io.frames import is_pandas
from gateway.io.tables import Source
from gateway.parity.holdings import ROW_ORDER, Held
from gateway.parity.judging import TIES, Answer, schema_difference
from gateway.parity.oracle import Oracle
from gateway.parity.samples import Sample
from gateway.parity.ties import may_meet_ties
from gateway.parity.verdicts import Outcome, Verdict
from transpiler import InvalidQueryError, Policy, Query, TranspilationError

MAX_RESULT_ROWS = 1_000_000
_LOCAL_TIMEOUT = 60
_KEPT_SAMPLES = 64
_MOST_ROWS_SEARCHED = 1_000_000
_MOST_BYTES_FOR_A_SAMPLE = 100 * 2**20


class Comparer:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._engine = connection.engine
        self._preparer = connection.preparer
        self._writer = Writer(connection)
        self._budget = connection.budget
        self._settings = connection.settings
        self._duckdb = EmbeddedEngine({}, connection.settings, connection.preparer.definitions)
        connection.closing.callback(self.close)
        self._held: dict[tuple[Name, Sample], Held] = {}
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
            splits = self._connection.splits({"policy": policy})
            hybrid = self._connection.hybrid(sql, parameters, tables=local, policy=policy) if splits else None
            request = (
                self._outline(sql, parameters, hybrid)
                if hybrid
                else self._preparer.prepare(sql, parameters, local, policy)
            )
            with self._lock:
                held = {name: self._hold(name, info, sample, local or {}) for name, info in request.tables.items()}
                stored = {name: each for name, each in held.items() if each.original.handle}
                staged = {name: self._in_bigquery(each) for name, each in stored.items() if engine == "bigquery"}
            tables = {name: held[name].for_googlesql(info) for name, info in request.tables.items()}
            sent = replace(request, tables=tables)
            if staged:
                tables = {name: _moved(info, staged.get(name)) for name, info in request.tables.items()}
                sent = sent if hybrid else self._preparer.transpile(sql, parameters, tables, policy)
        except TranspilationError as error:
            outcome = Outcome.SKIPPED if isinstance(error, InvalidQueryError) else Outcome.REFUSED
            return verdict(outcome, detail=_with_notes(error))

        verdict = partial(verdict, googlesql=sent.query.sql)
        if made_up := [".".join(name) for name, each in held.items() if each.is_made_up]:
            verdict = partial(
                verdict, sample=f"{sample}, but generated rows for {', '.join(made_up)}, to spare the bill"
            )

        oracle = self._oracle(sql, request, held)
        try:
            verdict = partial(verdict, rows=oracle.answer.table.num_rows)
        except (QueryFailedError, BadInputError) as error:
            return verdict(Outcome.SKIPPED, detail=f"DuckDB fails: {error}")
        except (UnsupportedError, QueryTimeoutError) as error:
            return verdict(Outcome.UNJUDGED, detail=str(error))
        try:
            runner = self._engine if engine == "bigquery" else self._reference
            got = _read(hybrid.over(tables, self._jobs(runner)).run() if hybrid else self._run(runner, sent))
        except TranspilationError as error:  # the local part turned out to follow an order that the rows lack
            return verdict(Outcome.REFUSED, detail=_with_notes(error))
        except (QueryFailedError, pa.ArrowException) as error:
            return verdict(Outcome.INVALID, detail=str(error))
        except (UnsupportedError, QueryTimeoutError) as error:
            return verdict(Outcome.UNJUDGED, detail=str(error))

        if hybrid and (draws := hybrid.split.draws):
            if difference := schema_difference(oracle.answer.table.schema, got.table.schema):
                return verdict(Outcome.DIFFERENT, detail=difference)
            reason = (
                f"Estimates, samples and random numbers have no single answer in DuckDB either: {', '.join(draws)}."
            )
            return verdict(Outcome.UNJUDGED, detail=f"{reason} The columns are the same.")
        outcome, detail = oracle.judge(got, ordered=sent.query.ordered)
        is_declared = any(info.table.tiebreak or info.table.row_order for info in request.tables.values())
        if outcome is not Outcome.DIFFERENT and is_declared and request.query.duckdb_sql != sql:
            # Of the answers that DuckDB may give, the declared order picks one. The transpiler wrote it into the query.
            with suppress(QueryFailedError, UnsupportedError, QueryTimeoutError):
                second = self._oracle(request.query.duckdb_sql, request, held).judge(got, ordered=sent.query.ordered)
                outcome, detail = (outcome, detail) if second[0] is Outcome.TIES else second
        if outcome is Outcome.SAME and any(each.is_cut or each.is_made_up for each in held.values()):
            outcome, detail = self._past_the_sample(sql, request, held)
        if outcome is Outcome.TIES and sent.query.reads_clock:
            outcome, detail = Outcome.UNJUDGED, "The query reads the clock, and DuckDB's answer changes between runs."
        return verdict(outcome, detail=detail)

    def compare_script(
        self, statements: Sequence[str], parameters: Mapping[str, Any], sample: Sample
    ) -> Iterator[Verdict]:
        from gateway.parity.scripts import compare_script

        def sample_of(name: Name, info: TableInfo) -> pa.Table:
            with self._lock:
                return self._hold(name, info, sample, {}).rows

        return compare_script(self._connection, statements, parameters, sample_of, str(sample))

    def close(self) -> None:
        vars(self).get("_reference", self._duckdb).close()

    def _outline(self, sql: str, parameters: Parameters, hybrid: Hybrid) -> Request:
        """A split query as if it were one request, for DuckDB's side."""
        split, zone = hybrid.split, self._settings.time_zone
        if split.local_sql is None and not split.is_rewritten:
            return hybrid.requests[0]
        query = Query(hybrid.sql, split.schema, Plan(), sql, reads_clock=split.reads_clock, time_zone=zone)
        return Request(query, plain(parameters), hybrid.tables)

    def _jobs(self, engine: Engine) -> Jobs:
        return Jobs(engine, self._budget, self._connection.limits(), self._connection.check_open, None)

    def _oracle(self, sql: str, request: Request, held: Mapping[Name, Held]) -> Oracle:
        def ask(text: str, order: int) -> Answer:
            # Where the transpiler has not written a row order into the query, the rows are put in it.
            lay = request.query.duckdb_sql == sql
            tables = {
                name: held[name].for_duckdb(info, ROW_ORDER if lay and info.table.row_order else order)
                for name, info in request.tables.items()
            }
            timeout, zone = self._settings.timeout or _LOCAL_TIMEOUT, request.query.time_zone
            return _read(self._duckdb.execute(text, request.parameters, tables, timeout, None, zone))

        return Oracle(sql, ask)

    def _past_the_sample(self, sql: str, request: Request, held: Mapping[Name, Held]) -> tuple[Outcome, str]:
        """The sample has no ties that matter, but the rest may."""
        if not may_meet_ties([sql, *mentioned_in(sql, self._preparer.definitions)]):
            return Outcome.SAME, ""
        sampled = {name: each.original for name, each in held.items() if each.is_cut or each.is_made_up}
        if all(isinstance(info.handle, Source) for info in sampled.values()):
            with suppress(GatewayError):
                most = Sample(_MOST_ROWS_SEARCHED, None)
                whole = {
                    name: Held.of(name[-1], info, most, partial(self._head, info)) for name, info in sampled.items()
                }
                if self._oracle(request.query.duckdb_sql, request, {**held, **whole}).has_ties(
                    ordered=request.query.ordered
                ):
                    return Outcome.TIES, f"The sample is the same, but the tables have ties past it. {TIES}"
                if not any(each.is_cut for each in whole.values()):
                    return Outcome.SAME, ""
        if all(info.table.tiebreak or info.table.row_order for info in sampled.values()):
            return Outcome.SAME, ""
        return Outcome.SAME_ON_SAMPLE, "Ties past the sample could change the answer. Declare tiebreak columns."

    def _hold(self, name: Name, info: TableInfo, sample: Sample, local: Mapping[str, Any]) -> Held:
        if not info.handle:
            frame = next((data for key, data in local.items() if folded(key) == folded(name)), None)
            return Held(info, info.table.rows, frame=frame if is_pandas(frame) else None)
        held = self._held.pop((name, sample), None)
        version = _version(info, sample)
        if held is None or held.original.handle is not info.handle or held.version != version:
            held = Held.of(name[-1], info, sample, partial(self._head, info))
            held.version = version
        self._held[name, sample] = held
        if len(self._held) > _KEPT_SAMPLES:
            del self._held[next(iter(self._held))]
        return held

    def _head(self, info: TableInfo, count: int) -> pa.Table | None:
        """None if it takes a dear query: BigQuery bills every row that a view reads, whatever the LIMIT."""
        if (rows := self._engine.head(info, count)) is not None:
            return rows
        columns = ", ".join(sql_name(each) for each in info.schema.names if each not in info.table.unsupported)
        with suppress(QueryFailedError, TranspilationError):  # such as for want of a partition filter
            sql = f"SELECT {columns} FROM sampled LIMIT {count}"
            request = self._preparer.transpile(sql, None, {("sampled",): info}, "research")
            size = self._engine.estimate(request.query.sql, request.query.parameters)
            if size is not None and size <= min(_MOST_BYTES_FOR_A_SAMPLE, self._settings.max_bytes):
                return _read(self._run(self._engine, request)).table
        return None

    def _in_bigquery(self, held: Held) -> TableInfo:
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


def _with_notes(error: Exception) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def _version(info: TableInfo, sample: Sample) -> object:
    """Differs whenever the sample may. A frame can be edited in place."""
    if not (isinstance(info.handle, Source) and info.handle.is_live and sample.seed is None):
        return info.table
    data = info.handle.data
    return replace(info.table, rows=data[: sample.rows + 1]) if isinstance(data, pa.Table) else object()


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
