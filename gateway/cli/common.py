"""How every command takes a target, prints, shows progress and exits. Results go to stdout, the rest to stderr."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NoReturn

import typer

from gateway.core.text import for_terminal
from gateway.render.display import is_numeric, terminal_cell, text_table

On = Annotated[
    str | None,
    typer.Option("--on", metavar="TARGET", help="A folder, a file, bigquery://project/dataset, s3://... or gs://..."),
]
EngineName = Annotated[
    str | None, typer.Option("--engine", metavar="NAME", help="'reference' runs the GoogleSQL on local data.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for machines.")]


def say(text: object = "") -> None:
    print(for_terminal(text, multiline=True))


def note(text: object) -> None:
    print(for_terminal(text, multiline=True), file=sys.stderr)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Numbers align right. Cells wrap only on a terminal that is too narrow for them."""
    rows = list(rows)
    if title:
        say(for_terminal(title))
    text = text_table(headers, rows)
    if not sys.stdout.isatty() or max(map(len, text.split("\n"))) <= shutil.get_terminal_size().columns:
        print(text)
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        side: Literal["left", "right"] = "right" if is_numeric(rows, index) else "left"
        table.add_column(Text(terminal_cell(header)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text(terminal_cell(cell)) for cell in row))
    Console().print(table)


def to_json(value: Any) -> str:
    """Dataclasses, dates, decimals and bytes too. NaN and infinity become null."""
    import msgspec

    return msgspec.json.encode(value, enc_hook=str).decode()


def print_json(document: Any) -> None:
    print(to_json(document))


def print_json_stream(head: Mapping[str, Any], key: str, items: Iterable[Any]) -> None:
    """Prints one object: the fields of `head`, then `key` with a list that is never held whole."""
    sys.stdout.write(to_json({**head, key: []})[:-2])
    for index, item in enumerate(items):
        sys.stdout.write(f"{',' if index else ''}\n{to_json(item)}")
    sys.stdout.write("]}\n")


def finish(ok: bool) -> NoReturn:
    """Exits 0, or 1 for findings. For exit 2, raise `BadInputError` or another `GatewayError`."""
    raise typer.Exit(0 if ok else 1)
