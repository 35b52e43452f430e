"""`duckbq transpile`, `explain` and `query`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gateway
from gateway.cli.common import EngineName, Json, On, note, print_json, print_table, say, to_json
from gateway.core.documents import read_text
from gateway.core.errors import BadInputError, TableNotFoundError
from gateway.core.text import for_terminal
from gateway.render.display import shown_rows
from gateway.render.progress import Progress, progress

if TYPE_CHECKING:
    import pyarrow as pa

Sql = Annotated[str, typer.Argument(metavar="SQL", help="A query, a .sql file, or - for standard input.")]
PolicyName = Annotated[
    str | None, typer.Option("--policy", metavar="NAME", help="strict (default), research or hybrid.")
]
TimeZone = Annotated[str | None, typer.Option("--time-zone", metavar="ZONE", help="UTC by default.")]
MaxBytes = Annotated[str | None, typer.Option("--max-bytes", metavar="SIZE", help="The cap, such as 50GB.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME=VALUE", help="A value for $NAME: JSON, or else plain text."),
]
_BARE_NAME = re.compile(r"[\w./\\~-]+")
_WHOLE_STATEMENTS = {"ABORT", "ANALYZE", "BEGIN", "CHECKPOINT", "COMMIT", "END", "ROLLBACK", "VACUUM"}


def transpile(
    sql: Sql,
    on: On = None,
    policy: PolicyName = None,
    parameters: Parameters = None,
    time_zone: TimeZone = None,
    as_json: Json = False,
) -> None:
    """Print a query's GoogleSQL, ready to paste. The target supplies the tables' columns."""
    from gateway.core.googlesql import with_literals

    with open_gateway(on, policy=policy, time_zone=time_zone) as gw:
        query = gw.transpile(*_with_values(gw, sql, parameters))
    if as_json:
        print_json({"ok": True, "sql": query.sql, "columns": _columns(query.schema), "parameters": query.parameters})
    else:
        say(with_literals(query.sql, query.parameters))


def explain(
    sql: Sql,
    on: On = None,
    policy: PolicyName = None,
    parameters: Parameters = None,
    time_zone: TimeZone = None,
    max_bytes: MaxBytes = None,
    plan: Annotated[bool, typer.Option("--plan", help="Also print the Substrait plan.")] = False,
    as_json: Json = False,
) -> None:
    """Show a query's GoogleSQL, what it reads and what it would cost. Runs nothing."""
    with open_gateway(on, policy=policy, time_zone=time_zone, max_bytes=max_bytes) as gw, progress("Estimating"):
        explanation = gw.explain(*_with_values(gw, sql, parameters))
    if as_json:
        print_json({"ok": True, **explanation.to_dict(), **({"plan": str(explanation.plan)} if plan else {})})
    else:
        say(f"{explanation}\n\n{explanation.plan}" if plan else explanation)


def query(
    sql: Sql,
    on: On = None,
    policy: PolicyName = None,
    parameters: Parameters = None,
    path: Annotated[
        Path | None, typer.Option("--output", "-o", help="Stream every row to a .parquet, .csv or .jsonl file.")
    ] = None,
    rows: Annotated[int, typer.Option("--rows", min=1, help="How many rows to show as a table.")] = 100,
    native: Annotated[bool, typer.Option("--native", help="The query is GoogleSQL: run it as it is.")] = False,
    engine: EngineName = None,
    time_zone: TimeZone = None,
    max_bytes: MaxBytes = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="Cancel the query after this.")] = None,
    as_json: Json = False,
) -> None:
    """Run a query."""
    from gateway.io import writers

    write = path and writers.writer_for(path)
    if path and not path.parent.is_dir():  # better learnt before the query is billed
        raise BadInputError(f"Cannot write {path}: there is no folder {path.parent}.")
    with open_gateway(
        on, policy=policy, engine=engine, time_zone=time_zone, max_bytes=max_bytes, timeout=timeout
    ) as gw:
        with progress("Running") as shown:
            result = (gw.native if native else gw.query)(*_with_values(gw, sql, parameters, native))
            if path and write:
                writers.save(write, _counted(result, shown), result.schema, path, gw.settings.time_zone)
            else:
                head = result.head(rows)
        if path and as_json:
            print_json({"ok": True, "path": path, "statistics": result.statistics})
        elif path:
            note(f"Wrote {for_terminal(path)}: {result.summary()}")
        elif as_json:
            _print_all(result, gw.settings.time_zone)
        else:
            print_table(head.column_names, shown_rows(head))
            if result.statistics.total_rows == head.num_rows:
                note(result.summary())
            else:
                say(f"{result.summary(head.num_rows)}. For the rest, use --rows, --json or -o FILE.")


@contextmanager
def open_gateway(on: str | None, **options: Any) -> Iterator[gateway.Gateway]:
    """With no target at all, queries that read no table still run."""
    from gateway.core.settings import load_settings

    target = on or load_settings({}).target
    with gateway.connect(target or {}, **options) as gw:
        try:
            yield gw
        except Exception as error:
            if not target and (isinstance(error, TableNotFoundError) or "Catalog Error: Table" in str(error)):
                error.add_note("There is no target. Give one with --on, or set it in duckbq.toml.")
            elif "single read-only SELECT" in str(error):
                error.add_note("If that is no typo: `duckbq run` and `duckbq parity` take any statement, and scripts.")
            raise


def read_sql(argument: str) -> str:
    if argument == "-":
        return sys.stdin.read().removeprefix("\ufeff")
    is_path = argument.lower().endswith(".sql") and not argument.upper().startswith(("SELECT ", "WITH ", "FROM "))
    if not is_path and _BARE_NAME.fullmatch(argument) and argument.upper() not in _WHOLE_STATEMENTS:
        raise BadInputError(f"{argument} is neither SQL nor a file whose name ends in .sql.")
    return read_text(argument) if is_path else argument


def parse_parameters(pairs: list[str] | None) -> dict[str, str]:
    texts = {}
    for pair in pairs or ():
        name, equals, texts[name] = pair.partition("=")
        if not (name and equals):
            raise BadInputError(f"--param takes NAME=VALUE, not {pair!r}.")
    return texts


def _with_values(
    gw: gateway.Gateway, argument: str, pairs: list[str] | None, native: bool = False
) -> tuple[str, dict[str, Any] | None]:
    from transpiler import read_parameters

    sql, texts = read_sql(argument), parse_parameters(pairs)
    return sql, (read_parameters if native else gw.parameters_from_text)(sql, texts) if texts else None


def _columns(schema: pa.Schema) -> list[dict[str, str]]:
    return [{"name": field.name, "type": str(field.type)} for field in schema]


def _counted(result: gateway.Result, shown: Progress) -> Iterator[pa.RecordBatch]:
    shown.description, shown.total = "Writing", result.statistics.total_rows
    for batch in result:
        shown.advance(batch.num_rows)
        yield batch


def _print_all(result: gateway.Result, time_zone: str) -> None:
    """`ok` comes last, so that a stream that breaks off never claims it."""
    from gateway.io.writers import json_lines

    sys.stdout.write(f'{{"columns":{to_json(_columns(result.schema))},"rows":[')
    for index, lines in enumerate(json_lines(result, result.schema, time_zone)):
        sys.stdout.write((",\n" if index else "\n") + lines.decode().removesuffix("\n").replace("\n", ",\n"))
    sys.stdout.write(f'\n],"statistics":{to_json(result.statistics)},"ok":true}}\n')
