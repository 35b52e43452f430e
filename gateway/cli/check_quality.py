"""`duckbq check quality`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.common import EngineName, Json, On, note
from gateway.cli.queries import TimeZone
from gateway.cli.reports import Html, JUnit, Output


def command(
    suite: Annotated[Path, typer.Argument(metavar="SUITE", help="A YAML file of checks.")],
    on: On = None,
    engine: EngineName = None,
    filter: Annotated[
        str | None, typer.Option(metavar="SQL", help="Check only these rows, in place of the suite's filter.")
    ] = None,
    samples: Annotated[int, typer.Option(metavar="N", help="Show up to N rows of each check that warns or fails.")] = 0,
    failures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write every failing row there, a Parquet file a check.")
    ] = None,
    as_of: Annotated[str | None, typer.Option(metavar="TIME", help="Run as if it were then, for a backfill.")] = None,
    time_zone: TimeZone = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the SQL and its cost, and run nothing.")] = False,
    max_bytes: Annotated[str | None, typer.Option(metavar="SIZE", help="The most that the whole run may bill.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Plans prompts. Default: DUCKBQ_MODEL.")] = None,
    plans: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where plans are kept. Default: dq_plans beside the suite.")
    ] = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Run a suite of data-quality checks, with one scan of each table."""
    from gateway import connect
    from gateway.checks.quality import check_quality

    output = Output(as_json, junit, html)
    with connect(on, engine=engine, max_bytes=max_bytes, time_zone=time_zone) as gateway:
        report = check_quality(
            gateway,
            suite,
            filter=filter,
            model=model,
            plans=plans,
            samples=samples,
            dry_run=dry_run,
            as_of=as_of,
            failures=failures,
        )
    if report.plan.location and not as_json:
        note(f"Plan: {report.plan.location}")
    output.finish(report)
