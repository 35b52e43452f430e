"""`duckbq parity`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.cli.common import Json, On, note
from gateway.cli.queries import MaxBytes, Parameters, PolicyName, TimeZone, open_gateway, parse_parameters
from gateway.cli.reports import Html, JUnit, Output
from gateway.core.names import parameter_names
from gateway.render.progress import progress


def command(
    files: Annotated[list[Path], typer.Argument(help="Files or folders of queries, each under a '-- name' line.")],
    on: On = None,
    policy: PolicyName = None,
    rows: Annotated[
        int | None, typer.Option(min=1, help="Rows from each table: the first 10,000, or 200 generated.")
    ] = None,
    generated: Annotated[bool, typer.Option("--generated", help="Use awkward rows made from the schemas.")] = False,
    seed: Annotated[int, typer.Option(help="For generated rows.")] = 0,
    engine: Annotated[Literal["reference", "bigquery"] | None, typer.Option(help="Where the GoogleSQL runs.")] = None,
    parameters: Parameters = None,
    time_zone: TimeZone = None,
    max_bytes: MaxBytes = None,
    log: Annotated[Path | None, typer.Option(help="Where the evidence goes: logs/tract2_test_run.log.")] = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Compare DuckDB's answers with those of the emitted GoogleSQL."""
    from gateway.parity.cases import read_cases
    from gateway.parity.evidence import DEFAULT_LOG, write_evidence
    from gateway.parity.sweep import Sweep

    output = Output(as_json, junit, html)
    log = log or DEFAULT_LOG
    cases = [case for file in files for case in read_cases(file)]
    values = parse_parameters(parameters) or {}
    verdicts = []
    with (
        open_gateway(on, policy=policy, time_zone=time_zone, max_bytes=max_bytes) as gw,
        progress("Comparing", len(cases), "cases") as shown,
    ):
        for case in cases:
            used = {name: values[name] for name in parameter_names(case.sql) if name in values} if values else None
            verdicts.append(gw.parity(case.sql, used or None, rows=rows, generated=generated, seed=seed, engine=engine))
            shown.advance()
    results = list(zip(cases, verdicts, strict=True))
    write_evidence([(f"{case.path}:{case.line} {case.name}", verdict) for case, verdict in results], log)
    if not as_json:
        note(f"Evidence: {log}")
    output.finish(Sweep(results, log))
