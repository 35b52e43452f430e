"""`duckbq diff`."""

from __future__ import annotations

from typing import Annotated

import typer

from gateway.cli.common import Json
from gateway.cli.reports import Html, JUnit, Output
from gateway.render.progress import progress

_TARGET = "A folder, a file, bigquery://project/dataset, s3://... or gs://..."


def command(
    left: Annotated[str, typer.Argument(metavar="LEFT", help=_TARGET)],
    right: Annotated[str, typer.Argument(metavar="RIGHT", help=_TARGET)],
    table: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Default: all of either side.")] = None,
    key: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Matches rows. Repeat it for more.")] = None,
    where: Annotated[str | None, typer.Option(metavar="SQL", help="Compare only these rows.")] = None,
    tolerance: Annotated[float, typer.Option(metavar="AMOUNT", help="How far floats may differ.")] = 0,
    exclude: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out.")] = None,
    samples: Annotated[int, typer.Option(metavar="N", help="Show up to N rows of each kind of difference.")] = 5,
    max_bytes: Annotated[str | None, typer.Option(metavar="SIZE", help="The most that the whole run may bill.")] = None,
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
) -> None:
    """Prove that two targets hold the same rows, or show where they differ."""
    from gateway.checks.diff import diff_tables

    output = Output(as_json, junit, html)
    with progress("Comparing"):
        report = diff_tables(
            left,
            right,
            table,
            key,
            where,
            tolerance=tolerance,
            exclude=exclude or (),
            samples=samples,
            max_bytes=max_bytes,
        )
    output.finish(report)
