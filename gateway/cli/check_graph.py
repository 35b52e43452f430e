"""`duckbq check graph`."""

from __future__ import annotations

import itertools
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import gateway
from gateway.cli.common import EngineName, Json, On, finish, print_json_stream
from gateway.cli.queries import MaxBytes
from gateway.cli.reports import Html, JUnit, Output
from gateway.render.progress import progress


def command(
    binding: Annotated[Path, typer.Option(metavar="FILE", help="The binding's YAML.")],
    graph: Annotated[
        Path | None,
        typer.Argument(
            metavar="GRAPH",
            help="A JSON, JSON Lines or Parquet file, or a folder with a `nodes` and an `edges` file.",
            show_default=False,
        ),
    ] = None,
    ontology: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default NAME.ontology.yaml beside the binding.")
    ] = None,
    edges: Annotated[Path | None, typer.Option(metavar="FILE", help="The edges, if GRAPH holds only nodes.")] = None,
    allow_external_endpoints: Annotated[
        bool, typer.Option("--allow-external-endpoints", help="Let edges point to nodes outside the graph.")
    ] = False,
    tables: Annotated[
        bool, typer.Option("--tables", help="Check the bound tables' columns and rows, in place of a GRAPH.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="With --tables: a nullable key column fails.")] = False,
    per_session: Annotated[
        bool, typer.Option("--per-session", help="With --tables: keys are unique within each session.")
    ] = False,
    samples: Annotated[int, typer.Option(min=0, metavar="N", help="How many failures or examples to print.")] = 10,
    on: On = None,
    engine: EngineName = None,
    max_bytes: MaxBytes = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Check a graph, or the tables that hold one, against an ontology."""
    output = Output(as_json, junit, html)
    if tables == (graph is not None):
        raise gateway.BadInputError("Give either a GRAPH or --tables.")
    if (edges or allow_external_endpoints) if tables else (strict or per_session):
        raise gateway.BadInputError(
            "--edges and --allow-external-endpoints go with a GRAPH; --strict and --per-session go with --tables."
        )
    from gateway.checks import graph as checks
    from gateway.checks.graph.local import memory_limit
    from gateway.checks.graph.report import FailureCounts
    from gateway.checks.graph.spec import load_documents
    from gateway.checks.graph.table_checks import ColumnsAndRows

    declared, bound = load_documents(ontology, binding)
    spec = checks.resolve(declared, bound)
    if graph is None:
        with gateway.connect(on, engine=engine, max_bytes=max_bytes) as connection, progress("Checking the tables"):
            columns = checks.validate_binding(ontology=declared, binding=bound, on=connection, strict=strict)
            rows = checks.TableReport()
            if readable := all(failure.code == "key_column_nullable" for failure in columns.failures):
                rows = checks.validate_tables(spec, on=connection, per_session=per_session, examples=samples)
        output.finish(ColumnsAndRows((*columns.failures, *rows.failures), columns.warnings, readable))
    source = checks.GraphFiles(graph, edges) if edges else graph
    with ExitStack() as stack:
        place = None
        if on or engine:
            place = stack.enter_context(
                gateway.connect(on or {}, engine=engine, max_bytes=max_bytes, memory_limit=memory_limit())
            )
        rest = checks.iter_failures(spec, source, allow_external_endpoints=allow_external_endpoints, on=place)
        stack.callback(rest.close)
        with progress("Checking the graph"):
            first = list(itertools.islice(rest, 1))
            counts = None if as_json else FailureCounts.of(itertools.chain(first, rest), samples)
        if counts is not None:
            output.finish(counts, "--json lists them all.")
        print_json_stream({"ok": not first}, "failures", itertools.chain(first, rest))
    finish(not first)
