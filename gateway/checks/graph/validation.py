"""Stages a graph on a connection and runs the rules there."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

import gateway
from gateway.checks.documents import describe_problems
from gateway.checks.graph.binding import Binding
from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.failure_wording import failure_of
from gateway.checks.graph.files import FilePath, GraphFiles, read_graph
from gateway.checks.graph.local import local_connection, sorted_batches, spooled
from gateway.checks.graph.models import ExtractedGraph
from gateway.checks.graph.ontology import Ontology
from gateway.checks.graph.records import GraphLike
from gateway.checks.graph.report import ValidationFailure, ValidationReport
from gateway.checks.graph.rules import REPORT_ORDER, rules_sql
from gateway.checks.graph.spec import ResolvedGraph, resolve
from gateway.checks.graph.spec_table import spec_table
from gateway.checks.graph.staging import SCHEMAS, GraphBatch, rows_of_runs
from gateway.checks.inputs import Target, connected
from gateway.render.progress import progress

_ROWS_AT_A_TIME = 4096


@dataclass(frozen=True)
class StagedGraph:
    """A graph in scratch tables on one connection."""

    connection: gateway.Gateway
    tables: Mapping[str, gateway.Staged]
    may_have_edges: bool = True

    def query(self, sql: str, **more: gateway.Staged) -> gateway.Result:
        return self.connection.query_own(sql, {**self.tables, **more})


GraphSource = GraphLike | Mapping[str, Any] | FilePath | GraphFiles | StagedGraph


def validate_extracted_graph(
    spec: ResolvedGraph,
    graph: GraphSource,
    *,
    allow_external_endpoints: bool = False,
    on: Target | None = None,
) -> ValidationReport:
    """Checks a graph given as objects or as files. The rules run on `on`, by default in this process."""
    failures = iter_failures(spec, graph, allow_external_endpoints=allow_external_endpoints, on=on)
    with progress("Checking the graph"):
        return ValidationReport(tuple(failures))


def validate_extracted_graph_from_ontology(
    ontology: Ontology,
    binding: Binding,
    graph: GraphSource,
    *,
    allow_external_endpoints: bool = False,
    on: Target | None = None,
) -> ValidationReport:
    spec = resolve(ontology, binding)
    return validate_extracted_graph(spec, graph, allow_external_endpoints=allow_external_endpoints, on=on)


def iter_failures(
    spec: ResolvedGraph,
    graph: GraphSource,
    *,
    allow_external_endpoints: bool = False,
    on: Target | None = None,
) -> Generator[ValidationFailure, None, None]:
    """The report's failures, in its order, without holding them all."""
    with stage_graph(graph, on=on) as staged:
        yield from map(failure_of, _findings(spec, staged, allow_external_endpoints))


def validate_batch(
    spec: ResolvedGraph,
    graphs: Sequence[GraphLike] | GraphBatch,
    *,
    allow_external_endpoints: bool = False,
    on: Target | None = None,
) -> dict[int, list[ValidationFailure]]:
    """Checks each graph by itself, all in one query. Returns the failures of those that have any, by index."""
    failures: dict[int, list[ValidationFailure]] = {}
    batch = graphs if isinstance(graphs, GraphBatch) else GraphBatch(graphs)
    with _staged(batch.tables(), on) as staged:
        for row in _findings(spec, staged, allow_external_endpoints):
            failures.setdefault(row[0], []).append(failure_of(row))
    return failures


@contextmanager
def stage_graph(graph: GraphSource, *, on: Target | None = None) -> Iterator[StagedGraph]:
    """Reads a graph once, for several checks. Its tables are dropped on leaving."""
    if isinstance(graph, StagedGraph):
        yield graph
    elif isinstance(graph, str | os.PathLike | GraphFiles):
        with spooled(rows_of_runs(read_graph(graph)), SCHEMAS) as files, _staged(files, on) as staged:
            yield staged
    else:
        with _staged(GraphBatch([_as_objects(graph)]).tables(), on) as staged:
            yield staged


def _as_objects(graph: GraphLike | Mapping[str, Any]) -> GraphLike:
    if isinstance(graph, Mapping):
        try:
            return ExtractedGraph.model_validate(graph)
        except ValidationError as error:
            raise GraphInputError(f"The dict is no graph: {describe_problems(error, ExtractedGraph)}") from None
    if not (hasattr(graph, "nodes") and hasattr(graph, "edges")):
        raise GraphInputError(
            f"A graph is a path, a dict or has `nodes` and `edges`; this is a {type(graph).__name__}."
        )
    return graph


@contextmanager
def _staged(tables: Mapping[str, Any], on: Target | None) -> Iterator[StagedGraph]:
    with connected(local_connection() if on is None else on) as connection, ExitStack() as scratch:
        staged = {name: scratch.enter_context(connection.writer.stage(rows)) for name, rows in tables.items()}
        yield StagedGraph(connection, staged, isinstance(tables["edges"], gateway.File) or len(tables["edges"]) > 0)


def _findings(spec: ResolvedGraph, graph: StagedGraph, allow_external_endpoints: bool) -> Iterator[tuple[Any, ...]]:
    with graph.connection.writer.stage(spec_table(spec)) as staged_spec:
        found = graph.query(rules_sql(spec, allow_external_endpoints, graph.may_have_edges), spec=staged_spec)
        for batch in sorted_batches(found, REPORT_ORDER):
            for start in range(0, len(batch), _ROWS_AT_A_TIME):
                columns = batch.slice(start, _ROWS_AT_A_TIME).columns
                yield from zip(*(column.to_pylist() for column in columns), strict=True)
