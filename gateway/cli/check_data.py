"""`duckbq check data`."""

from __future__ import annotations

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.common import EngineName, Json, On, finish, print_json, print_table, say
from gateway.cli.queries import MaxBytes
from gateway.cli.reports import Html, JUnit, Output
from gateway.core.errors import BadInputError
from gateway.core.text import count_of

_GENERATING = "Generating data"


def command(
    dictionary: Annotated[Path, typer.Argument(metavar="DICTIONARY", help="A dictionary in Lectern's JSON format.")],
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILES...",
            help="TSV, CSV, Parquet or JSON Lines files, folders, or tables of --on. "
            "Each is named after its schema, or written SCHEMA=FILE.",
        ),
    ] = None,
    on: On = None,
    engine: EngineName = None,
    filters: Annotated[
        list[str] | None,
        typer.Option("--filter", metavar="[SCHEMA:]SQL", help="Check only these rows of each table, or of one."),
    ] = None,
    max_bytes: MaxBytes = None,
    errors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every finding: as .csv, .tsv or else JSON Lines.")
    ] = None,
    samples: Annotated[int, typer.Option(min=0, help="Findings to show of each kind.")] = 3,
    encoding: Annotated[str, typer.Option(help="Of text files, such as cp1252 or utf-16.")] = "utf-8",
    as_json: Json = False,
    junit: JUnit = False,
    html: Html = False,
    generate: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write a TSV file for each schema there.", rich_help_panel=_GENERATING),
    ] = None,
    rows: Annotated[int, typer.Option(min=0, help="Records in each file.", rich_help_panel=_GENERATING)] = 100,
    faults: Annotated[int, typer.Option(min=0, help="Records to spoil in each.", rich_help_panel=_GENERATING)] = 0,
    seed: Annotated[int, typer.Option(help="The same seed gives the same data.", rich_help_panel=_GENERATING)] = 0,
) -> None:
    """Check files or tables against a data dictionary."""
    from gateway.checks.dictionary import check_data, generate_data
    from gateway.checks.dictionary.error_files import error_writer

    output = Output(as_json, junit, html)
    if generate:
        if files or on or filters or errors or junit or html:
            raise BadInputError(
                "--generate checks nothing, so it takes no FILES, --on, --filter, --errors, --junit or --html."
            )
        made = generate_data(dictionary, generate, rows=rows, faults=faults, seed=seed)
        if as_json:
            known = [fault._asdict() for fault in made.faults]
            print_json({"ok": True, "files": made.files, "records": made.records, "faults": known})
        else:
            print_table(("file", "records"), [(made.files[name], count) for name, count in made.records.items()])
            say(f"\nChecking them will give {count_of(len(made.faults), 'finding')}.")
        finish(True)
    sources = [_source(each) for each in files or ()]
    if errors:
        _protect_inputs(errors, [dictionary, on or dictionary, *(source for _, source in sources)])
    with error_writer(errors) if errors else nullcontext() as write:
        report = check_data(
            dictionary,
            sources,
            on=on,
            filter=_filters(filters or []),
            engine=engine,
            max_bytes=max_bytes,
            encoding=encoding,
            samples=samples,
            on_finding=write,
        )
    output.finish(report, f"All are in {errors}." if errors else "--errors FILE writes them all.")


def _filters(arguments: list[str]) -> str | dict[str, str] | None:
    named = [found for each in arguments if (found := re.fullmatch(r"([\w -]+):(?![:=])(.*)", each, re.DOTALL))]
    by_schema = {found[1].strip(): found[2] for found in named}
    if len(arguments) > 1 and len(by_schema) < len(arguments):
        raise BadInputError("Give one --filter for all tables, or one --filter SCHEMA:SQL for each.")
    return by_schema or (arguments[0] if arguments else None)


def _source(argument: str) -> tuple[str | None, str]:
    schema, _, source = argument.partition("=")
    return (schema, source) if source and "/" not in schema and not Path(argument).exists() else (None, argument)


def _protect_inputs(errors: Path, inputs: list[Path | str]) -> None:
    from gateway.checks.dictionary.error_files import is_error_file

    among_inputs = any(errors.resolve().is_relative_to(Path(each).expanduser().resolve()) for each in inputs)
    if among_inputs and errors.is_file() and not is_error_file(errors):
        raise BadInputError(f"--errors would overwrite {errors}, which is among the inputs. Name another file.")
