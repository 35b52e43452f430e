"""`duckbq check data`."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.common import EngineName, Json, On, finish, print_json, print_table, say, to_json
from gateway.errors import BadInputError
from gateway.files import replacing
from gateway.text import count_of, for_spreadsheet, shorten

if TYPE_CHECKING:
    from gateway.checks.dictionary import Finding, Report

_GENERATING = "Generating data"
_ERROR_COLUMNS = ("file", "line", "record", "schema", "field", "value", "reason", "rule", "message")
_MAX_PRINTED_SAMPLES = 50
_VALUE_WIDTH = 60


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
    errors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every finding: as .csv, .tsv or else JSON Lines.")
    ] = None,
    samples: Annotated[int, typer.Option(min=0, help="Findings to show of each kind.")] = 3,
    encoding: Annotated[str, typer.Option(help="Of text files, such as cp1252 or utf-16.")] = "utf-8",
    as_json: Json = False,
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

    if generate:
        if files or on or errors:
            raise BadInputError("--generate checks nothing, so it takes no FILES, --on or --errors.")
        made = generate_data(dictionary, generate, rows=rows, faults=faults, seed=seed)
        if as_json:
            known = [fault._asdict() for fault in made.faults]
            print_json({"ok": True, "files": made.files, "records": made.records, "faults": known})
        else:
            print_table(("file", "records"), [(made.files[name], count) for name, count in made.records.items()])
            say(f"\nChecking them will give {count_of(len(made.faults), 'finding')}.")
        finish(True)
    with _error_writer(
        errors, [dictionary, *(Path(_source(each)[1]) for each in files or ()), Path(on or dictionary)]
    ) as write:
        data = [(schema, source) if schema else source for schema, source in map(_source, files or ())]
        report = check_data(
            dictionary, data, on=on, engine=engine, encoding=encoding, samples=samples, on_finding=write
        )
    if as_json:
        print_json(report.to_dict())
    else:
        _print(report, errors)
    finish(report.ok)


def _source(argument: str) -> tuple[str | None, str]:
    schema, _, source = argument.partition("=")
    return (schema, source) if source and "/" not in schema and not Path(argument).exists() else (None, argument)


@contextmanager
def _error_writer(path: Path | None, inputs: list[Path]) -> Iterator[Callable[[Finding], object] | None]:
    if path is None:
        yield None
        return
    if (
        path.is_file()
        and not _holds_findings(path)
        and any(path.resolve().is_relative_to(each.resolve()) for each in inputs)
    ):
        raise BadInputError(f"--errors would overwrite {path}, which is among the inputs. Name another file.")
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        if path.suffix.lower() not in (".csv", ".tsv"):
            yield lambda finding: stream.write(to_json(finding) + "\n")
            return
        table = csv.writer(stream, "excel" if path.suffix.lower() == ".csv" else "excel-tab")
        table.writerow(_ERROR_COLUMNS)
        yield lambda finding: table.writerow(for_spreadsheet(_text(getattr(finding, name))) for name in _ERROR_COLUMNS)


def _holds_findings(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as stream:
        start = stream.read(100)
    return not start or start.replace("\t", ",").startswith(('{"reason":"', ",".join(_ERROR_COLUMNS)))


def _text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else to_json(value)


def _print(report: Report, errors: Path | None) -> None:
    total, checked = sum(report.counts.values()), count_of(sum(report.records.values()), "record")
    found = count_of(total, "finding") if total else "No findings"
    say(f"{found} in {checked} of {count_of(len(report.records), 'schema')}.")
    if report.ok:
        return
    say()
    print_table(
        ("count", "reason", "schema", "field", "rule"),
        [(count, reason, schema, field or "", rule) for (reason, schema, field, rule), count in report.kinds.items()],
    )
    if shown := report.samples[:_MAX_PRINTED_SAMPLES]:
        say()
        print_table(
            ("where", "field", "value", "rule", "problem"),
            [(_where(f), f.field or "", shorten(_text(f.value), _VALUE_WIDTH), f.rule, _problem(f)) for f in shown],
        )
    if errors:
        say(f"\nAll are in {errors}.")
    elif len(shown) < total:
        say(f"\nShowing {len(shown):,} of {total:,}. --errors FILE writes them all.")


def _where(finding: Finding) -> str:
    source = finding.file or finding.schema
    return f"{source}:{finding.line}" if finding.line else f"{source} {finding.record or ''}".rstrip()


def _problem(finding: Finding) -> str:
    return finding.message + (f" (items {finding.invalid_items}, from 0)" if finding.invalid_items else "")
