"""`duckbq check graph`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gateway
from gateway.cli.common import EngineName, Json, On, finish, print_json, print_json_stream, say
from gateway.cli.reports import print_report
from gateway.core.text import count_of
from gateway.render.progress import progress

if TYPE_CHECKING:
    from gateway.checks.graph import Binding, Ontology, ValidationFailure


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
    as_json: Json = False,
) -> None:
    """Check a graph, or the tables that hold one, against an ontology."""
    if tables == (graph is not None):
        raise gateway.BadInputError("Give either a GRAPH or --tables.")
    if (edges or allow_external_endpoints) if tables else (strict or per_session):
        raise gateway.BadInputError(
            "--edges and --allow-external-endpoints go with a GRAPH; --strict and --per-session go with --tables."
        )
    from gateway.checks.graph import GraphFiles, iter_failures, resolve
    from gateway.checks.graph.local import memory_limit
    from gateway.checks.graph.spec import load_documents

    documents = load_documents(ontology, binding)
    with ExitStack() as stack:
        if graph is None:
            connection = stack.enter_context(gateway.connect(on, engine=engine))
            ok = _check_tables(*documents, connection, strict, per_session, samples, as_json)
        else:
            place = None
            if on or engine:
                place = stack.enter_context(gateway.connect(on or {}, engine=engine, memory_limit=memory_limit()))
            source = GraphFiles(graph, edges) if edges else graph
            failures = iter_failures(
                resolve(*documents), source, allow_external_endpoints=allow_external_endpoints, on=place
            )
            ok = _print_failures(stack.enter_context(closing(failures)), samples, as_json)
    finish(ok)


def _print_failures(failures: Iterator[ValidationFailure], samples: int, as_json: bool) -> bool:
    from gateway.checks.graph.report import summarize

    with progress("Checking the graph"):
        first = list(itertools.islice(failures, 1))
        every = itertools.chain(first, failures)
        parts = [] if as_json else list(summarize(every, samples))
    if as_json:
        print_json_stream({"ok": not first}, "failures", every)
    else:
        print_report(parts)
        if first:
            say("--json lists them all.")
    return not first


def _check_tables(
    ontology: Ontology,
    binding: Binding,
    on: gateway.Gateway,
    strict: bool,
    per_session: bool,
    samples: int,
    as_json: bool,
) -> bool:
    from gateway.checks.graph import FailureCode, resolve, validate_binding, validate_tables

    with progress("Checking the tables"):
        columns = validate_binding(ontology=ontology, binding=binding, on=on, strict=strict)
        readable = all(failure.code is FailureCode.KEY_COLUMN_NULLABLE for failure in columns.failures)
        spec = resolve(ontology, binding)
        rows = validate_tables(spec, on=on, per_session=per_session, examples=samples) if readable else None
    failures = [*columns.failures, *(rows.failures if rows else ())]
    if as_json:
        print_json({"ok": not failures, "rows_checked": readable, "failures": failures, "warnings": columns.warnings})
        return not failures
    # Each report ends in its own total, and one line sums up both.
    parts = [part for report in (columns, rows) if report for part in list(report.parts())[:-1]]
    unread = "" if readable else " The rows were not checked."
    print_report([*parts, f"{count_of(len(failures), 'failure')}.{unread}" if failures else "The tables are valid."])
    return not failures
