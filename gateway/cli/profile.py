"""`duckbq profile`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.common import EngineName, Json, On, note
from gateway.cli.queries import MaxBytes, TimeZone
from gateway.cli.reports import Html, Output
from gateway.core.documents import write_text
from gateway.core.errors import BadInputError


def command(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A table of --on.")],
    on: On = None,
    engine: EngineName = None,
    filter: Annotated[str | None, typer.Option(metavar="SQL", help="Profile only these rows.")] = None,
    suite: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write a suite that the table passes today.")
    ] = None,
    time_zone: TimeZone = None,
    max_bytes: MaxBytes = None,
    as_json: Json = False,
    html: Html = False,
) -> None:
    """Show each column's NULLs, distinct values and range, from one scan."""
    from gateway import connect
    from gateway.checks.quality import profile_table

    output = Output(as_json, False, html)
    if suite and suite.exists():
        raise BadInputError(f"{suite} exists, and may hold your edits. Delete it, or name another file.")
    with connect(on, engine=engine, max_bytes=max_bytes, time_zone=time_zone) as gateway:
        profile = profile_table(gateway, table, filter=filter)
    if suite:
        write_text(suite, profile.to_suite())
        note(f"Suite: {suite}")
    output.finish(profile)
