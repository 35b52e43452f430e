"""`duckbq run`, `tables` and `describe`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.common import EngineName, Json, On, note, print_json, print_table, say
from gateway.cli.queries import MaxBytes, Parameters, PolicyName, TimeZone, open_gateway, parse_parameters, read_sql
from gateway.core.errors import BadInputError
from gateway.core.names import parameter_names
from gateway.core.text import count_of, for_terminal, format_bytes
from gateway.render.display import shown_rows
from gateway.render.progress import progress

if TYPE_CHECKING:
    import gateway


def run(
    script: Annotated[str, typer.Argument(metavar="SCRIPT", help="A .sql file, statements, or - for standard input.")],
    on: On = None,
    policy: PolicyName = None,
    parameters: Parameters = None,
    rows: Annotated[int, typer.Option("--rows", min=1, help="How many rows of each result to show.")] = 100,
    engine: EngineName = None,
    time_zone: TimeZone = None,
    max_bytes: MaxBytes = None,
    as_json: Json = False,
) -> None:
    """Run a DuckDB script in a session. It stops at the first statement that fails."""
    from gateway.sessions.text import numbered_statements

    text, values = read_sql(script), parse_parameters(parameters)
    if wrong := sorted(values.keys() ^ set(parameter_names(text))):
        raise BadInputError(
            f"The script has no ${wrong[0]}." if wrong[0] in values else f"${wrong[0]} needs a value: -p {wrong[0]}=..."
        )
    if not (statements := list(numbered_statements(text))):
        raise BadInputError("The script has no statement.")
    reports = []
    with open_gateway(on, policy=policy, engine=engine, time_zone=time_zone, max_bytes=max_bytes) as gw:
        session = gw.session()
        session.variables = {}
        session.extract_statements(text)  # a slip near the end must not cost all the jobs before it
        for line, sql in statements:
            try:
                with progress(f"Line {line}"):
                    texts = {name: values[name] for name in parameter_names(sql)}
                    result = session.result(sql, session.parameters_from_text(sql, texts))
                    if result is not None and as_json:
                        reports.append({"line": line, "rows": _json_rows(result, gw.settings.time_zone)})
                    head = None if result is None or as_json else result.head(rows)
            except Exception as error:
                earlier = "" if (line, sql) == statements[0] else " Those before it have run."
                error.add_note(f"In the statement at line {line}.{earlier}")
                raise
            if result is not None and head is not None:
                print_table(head.column_names, shown_rows(head))
                say(f"{result.summary(head.num_rows)}\n")
        if as_json:
            print_json({"ok": True, "results": reports, "jobs": session.jobs, "bytes_billed": gw.bytes_billed})
        else:
            note(f"{count_of(len(session.jobs), 'job')}, {format_bytes(gw.bytes_billed)} billed.")


def tables(on: On = None, as_json: Json = False) -> None:
    """List the target's tables."""
    from gateway import connect

    with connect(on, warm=False) as gw:
        names = gw.tables()
    if as_json:
        print_json({"ok": True, "tables": names})
    for name in () if as_json else names:
        say(for_terminal(name))


def describe(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="table, dataset.table or project.dataset.table")],
    on: On = None,
    as_json: Json = False,
) -> None:
    """Show a table's columns, in DuckDB's types. Bills nothing."""
    import pyarrow as pa

    from gateway import connect
    from gateway.io.database import converter

    with connect(on, warm=False) as gw:
        info = gw.describe(table)
    with converter("UTC") as cursor:
        types = cursor.from_arrow(pa.Table.from_batches([], info.schema)).types
    columns = []
    for field, type_ in zip(info.schema, types, strict=True):
        notes = ["partitions the table"] * (field.name in info.partition_columns) + [
            info.table.unsupported.get(field.name, "")
        ]
        columns.append(
            {"name": field.name, "type": str(type_), "nullable": field.nullable, "note": " ".join(notes).strip()}
        )
    if as_json:
        print_json({"ok": True, "path": info.table.path, "kind": info.kind, "columns": columns})
    else:
        print_table(list(columns[0]), [list(column.values()) for column in columns])


def _json_rows(result: gateway.Result, time_zone: str) -> list[Any]:
    from gateway.io.writers import json_lines

    return [json.loads(line) for lines in json_lines(result, result.schema, time_zone) for line in lines.splitlines()]
