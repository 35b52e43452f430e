"""Stages a graph on a connection and runs the rules there."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import gateway
from gateway.checks.graph.binding import Binding
from gateway.checks.graph.files import FilePath, GraphFiles, read_graph
from gateway.checks.graph.findings import failure_of
from gateway.checks.graph.models import ExtractedGraph
from gateway.checks.graph.ontology import Ontology
from gateway.checks.graph.records import GraphLike
from gateway.checks.graph.report import ValidationFailure, ValidationReport
from gateway.checks.graph.resolved import ResolvedGraph, resolve
from gateway.checks.graph.rules import rules_sql
from gateway.checks.graph.staging import SCHEMAS, Rows, collect, rows_of_objects, rows_of_runs


@dataclass(frozen=True)
class StagedGraph:
    """A graph in scratch tables on one connection."""

    connection: gateway.Gateway
    tables: Mapping[str, gateway.Staged]

    def query(self, sql: str) -> gateway.Result:
        return self.connection.query(sql, tables=self.tables, policy="research")


GraphSource = GraphLike | Mapping[str, Any] | FilePath | GraphFiles | StagedGraph


def validate_extracted_graph(
    spec: ResolvedGraph,
    graph: GraphSource,
    *,
    allow_external_endpoints: bool = False,
    on: gateway.Gateway | None = None,
) -> ValidationReport:
    """Checks a graph given as objects or as files. The rules run on `on`, by default in this process."""
    failures = iter_failures(spec, graph, allow_external_endpoints=allow_external_endpoints, on=on)
    return ValidationReport(tuple(failures))


def validate_extracted_graph_from_ontology(
    ontology: Ontology,
    binding: Binding,
    graph: GraphSource,
    *,
    allow_external_endpoints: bool = False,
    on: gateway.Gateway | None = None,
) -> ValidationReport:
    spec = resolve(ontology, binding)
    return validate_extracted_graph(spec, graph, allow_external_endpoints=allow_external_endpoints, on=on)


def iter_failures(
    spec: ResolvedGraph,
    graph: GraphSource,
    *,
    allow_external_endpoints: bool = False,
    on: gateway.Gateway | None = None,
) -> Generator[ValidationFailure, None, None]:
    """The report's failures, in its order, without holding them all."""
    with stage_graph(graph, on=on) as staged, closing(staged.query(rules_sql(spec, allow_external_endpoints))) as found:
        yield from map(failure_of, found.rows())


def validate_batch(
    spec: ResolvedGraph,
    graphs: Sequence[GraphLike],
    *,
    allow_external_endpoints: bool = False,
    on: gateway.Gateway | None = None,
) -> dict[int, list[ValidationFailure]]:
    """Checks each graph by itself, all in one query. Returns the failures of those that have any, by index."""
    failures: dict[int, list[ValidationFailure]] = {}
    with _staged(collect(rows_of_objects(graphs)), on) as staged:
        for row in staged.query(rules_sql(spec, allow_external_endpoints)).rows():
            failures.setdefault(row[0], []).append(failure_of(row))
    return failures


@contextmanager
def stage_graph(graph: GraphSource, *, on: gateway.Gateway | None = None) -> Iterator[StagedGraph]:
    """Reads a graph once, for several checks. Its tables are dropped on leaving."""
    if isinstance(graph, StagedGraph):
        yield graph
    elif isinstance(graph, str | os.PathLike | GraphFiles):
        with (
            tempfile.TemporaryDirectory(prefix="duckbq-graph-") as folder,
            _staged(_spool(rows_of_runs(read_graph(graph)), Path(folder)), on) as staged,
        ):
            yield staged
    else:
        objects = ExtractedGraph.model_validate(graph) if isinstance(graph, Mapping) else graph
        with _staged(collect(rows_of_objects([objects])), on) as staged:
            yield staged


@contextmanager
def _staged(tables: Mapping[str, Any], on: gateway.Gateway | None) -> Iterator[StagedGraph]:
    connection = on or local_connection()
    with ExitStack() as scratch:
        staged = {name: scratch.enter_context(connection.writer.stage(rows)) for name, rows in tables.items()}
        yield StagedGraph(connection, staged)


def local_connection() -> gateway.Gateway:
    return _connection_of(os.getpid())


@cache
def _connection_of(process: int) -> gateway.Gateway:
    """One for each process, as DuckDB's threads do not survive a fork."""
    return gateway.connect({}, engine="embedded", memory_limit=memory_limit())


def memory_limit() -> str:
    """What DuckDB may hold before it spills to disk."""
    return os.environ.get("DUCKBQ_MEMORY_LIMIT") or "500MB"


def _spool(rows: Rows, folder: Path) -> dict[str, gateway.File]:
    """Writes the tables as Parquet, on a second thread while this one parses."""
    import pyarrow.parquet as pq

    paths = {table: folder / f"{table}.parquet" for table in SCHEMAS}
    repetitive = ["graph", "entity_name", "relationship_name", "slot", "element", "name", "kind", "type_name"]
    with ExitStack() as stack:
        writers = {
            table: stack.enter_context(
                pq.ParquetWriter(
                    path, SCHEMAS[table], compression="none", use_dictionary=repetitive, write_statistics=False
                )
            )
            for table, path in paths.items()
        }
        thread = stack.enter_context(ThreadPoolExecutor(1))
        writing: dict[str, Future[None]] = {}
        for table, batch in rows:
            if table in writing:
                writing[table].result()
            writing[table] = thread.submit(writers[table].write_batch, batch)
        for last in writing.values():
            last.result()
    return {table: gateway.File(path, options={"hive_partitioning": False}) for table, path in paths.items()}
