"""`duckbq parity`."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import typer

from gateway.cli.common import Json, On, note
from gateway.cli.queries import MaxBytes, Parameters, PolicyName, TimeZone, open_gateway, parse_parameters
from gateway.cli.reports import Html, JUnit, Output
from gateway.core.errors import BadInputError
from gateway.core.names import parameter_names
from gateway.render.progress import progress


def command(
    files: Annotated[
        list[Path], typer.Argument(help="Scripts, or files or folders of queries, each under a '-- name' line.")
    ],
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
    from gateway.parity.cases import Case, read_cases
    from gateway.parity.evidence import DEFAULT_LOG, write_evidence
    from gateway.parity.sweep import Sweep
    from gateway.parity.verdicts import Verdict
    from gateway.sessions.text import is_query
    from transpiler import read_parameters

    output = Output(as_json, junit, html)
    log = log or DEFAULT_LOG
    cases = [case for file in files for case in read_cases(file)]
    texts = parse_parameters(parameters)
    results: list[tuple[Case, Verdict]] = []
    with (
        open_gateway(on, policy=policy, time_zone=time_zone, max_bytes=max_bytes) as gw,
        progress("Comparing", len(cases), "cases") as shown,
    ):
        for path, grouped in groupby(cases, lambda case: case.path):
            in_file = list(grouped)
            if not all(is_query(case.sql) for case in in_file):
                if engine == "bigquery":
                    raise BadInputError(f"{path} is a script, and those are compared on the reference engine.")
                script = "\n;\n".join(case.sql for case in in_file)
                verdicts = gw.parity_of_script(
                    script, read_parameters(script, texts), rows=rows, generated=generated, seed=seed
                )
                results += zip(in_file, verdicts, strict=True)
                shown.advance(len(in_file))
                continue
            for case in in_file:
                named = {name: texts[name] for name in parameter_names(case.sql) if name in texts}
                used = gw.parameters_from_text(case.sql, named) if named else None
                results.append(
                    (case, gw.parity(case.sql, used, rows=rows, generated=generated, seed=seed, engine=engine))
                )
                shown.advance()
    write_evidence([(f"{case.path}:{case.line} {case.name}", verdict) for case, verdict in results], log)
    if not as_json:
        note(f"Evidence: {log}")
    output.finish(Sweep(results, log))
