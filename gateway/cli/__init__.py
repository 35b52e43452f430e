"""The `duckbq` command. Its modules import DuckDB, Arrow and the rest only inside a command."""

from __future__ import annotations

import atexit
import copy
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Annotated

import typer

from gateway.cli import (
    check_data,
    check_graph,
    check_quality,
    demo,
    diff,
    extractors,
    parity,
    profile,
    queries,
    scripts,
)
from gateway.cli.common import note
from gateway.cli.failures import report_failure

app = typer.Typer(
    help="Write DuckDB SQL, run it on BigQuery: DuckDB's answer or a loud error.",
    epilog="Exit 0 is fine, 1 is a refusal or findings, 2 is bad usage or unreadable input.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("demo")(demo.command)
app.command("transpile")(queries.transpile)
app.command("explain")(queries.explain)
app.command("query")(queries.query)
app.command("run")(scripts.run)
app.command("tables")(scripts.tables)
app.command("describe")(scripts.describe)
app.command("parity")(parity.command)
app.command("diff")(diff.command)
app.command("profile")(profile.command)
check = typer.Typer(help="Validate a graph, a dataset or a table.", no_args_is_help=True)
app.add_typer(check, name="check")
check.command("graph")(check_graph.command)
check.command("data")(check_data.command)
check.command("quality")(check_quality.command)
app.add_typer(extractors.app, name="extractors")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"duckbq {version('duckbq')} (DuckDB {version('duckdb')})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None: ...


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is not None:
        _run(list(arguments))
        return
    # The process is ours, and short. Collecting during imports and at exit would be a quarter of a small query.
    gc.set_threshold(250_000)  # above what the imports of any command make
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Arrow imports NumPy, whose idle threads spin at the start
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    # Extractors are the user's code, and a graph's nanoseconds become Python values only through pandas.
    with nullcontext() if sys.argv[1:2] == ["extractors"] or sys.argv[1:3] == ["check", "graph"] else _shortcuts():
        _run(sys.argv[1:])


def _run(arguments: list[str]) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            typer.main.get_command(_narrowed(arguments[:1])).main(arguments, prog_name="duckbq")
    except Exception as error:
        sys.exit(report_failure(error, as_json="--json" in arguments))


@contextmanager
def _shortcuts() -> Iterator[None]:
    """For a process that runs no Python of the user's."""
    # Arrow and Google's client load NumPy and pandas for nothing, unless NumPy seems to be missing.
    sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    exits: list[int] = []

    def leave() -> None:
        """After the exit handlers of all that the command loaded, and without taking each module apart."""
        with suppress(OSError, AttributeError):  # Python then reports the stream that failed
            sys.stdout.flush()
            sys.stderr.flush()
            if exits:
                os._exit(exits[0])

    atexit.register(leave)
    try:
        yield
    except SystemExit as ending:
        exits += [ending.code] if isinstance(ending.code, int) else []
        raise


def _narrowed(names: Sequence[str]) -> typer.Typer:
    """Only the command that is asked for, if there is one: Typer builds the options of all that it is given."""
    narrow = copy.copy(app)
    narrow.registered_commands = [each for each in app.registered_commands if each.name in names]
    narrow.registered_groups = [each for each in app.registered_groups if each.name in names]
    return narrow if narrow.registered_commands or narrow.registered_groups else app
