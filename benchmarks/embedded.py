"""Start-up, and the embedded engine beside plain DuckDB: from Python, a notebook and the command line."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import gateway
from benchmarks.harness import DUCKBQ, best_runs, best_seconds, duration, is_quick, print_markdown, ratio

Row = tuple[str, str, str, str, str]
_TICKS = """
SELECT TIMESTAMP '2026-01-05' + to_milliseconds(n * 50) AS ts, 'S' || hash(n) % 500 AS symbol,
    100 + hash(n + 1) % 10000 / 100 AS price, (1 + hash(n + 2) % 900)::BIGINT AS size
FROM range({rows}) AS counted(n)
"""
_GROUPED = "SELECT symbol, count(*), sum(price * size) / sum(size), max(price) FROM trades GROUP BY symbol"
_WINDOWED = """
SELECT max(abs(change)) FROM (SELECT price - lag(price) OVER (PARTITION BY symbol ORDER BY ts) AS change FROM trades)
"""
_BARE_TYPER = "import typer; app = typer.Typer(); app.command()(lambda: None); app(['--help'])"
_LIBRARIES = "import duckdb, pyarrow, sqlglot, substrait.plan_pb2"


def start_up(folder: Path, rounds: int) -> Iterator[Row]:
    first_query = f"import gateway; gateway.connect({str(folder)!r}).query({_GROUPED!r}).to_arrow()"
    runs = best_runs(
        {
            "help": [*DUCKBQ, "--help"],
            "typer": [sys.executable, "-c", _BARE_TYPER],
            "python": [sys.executable, "-c", first_query],
            "command": [*DUCKBQ, "query", "--on", folder, _GROUPED],
            "libraries": [sys.executable, "-c", _LIBRARIES],
        },
        rounds,
    )
    importing = "importing duckdb, pyarrow, sqlglot and substrait"
    yield _row("`duckbq --help`", runs["help"].seconds, "a bare Typer app", runs["typer"].seconds)
    yield _row("First query, from Python", runs["python"].seconds, importing, runs["libraries"].seconds)
    yield _row("First query, `duckbq query`", runs["command"].seconds, importing, runs["libraries"].seconds)


def queries(folder: Path, rows: int, rounds: int) -> Iterator[Row]:
    plain = duckdb.connect()
    plain.execute(f"CREATE VIEW trades AS FROM '{folder}/trades.parquet'")
    with gateway.connect(folder, policy="research") as gw, tempfile.TemporaryDirectory() as written:
        out, shell = Path(written), _notebook(gw=gw, plain=plain)
        jobs = {
            "GROUP BY": (lambda: gw.query(_GROUPED).to_arrow(), lambda: plain.sql(_GROUPED).to_arrow_table()),
            "Window": (lambda: gw.query(_WINDOWED).to_arrow(), lambda: plain.sql(_WINDOWED).to_arrow_table()),
            "Stream every row": (
                lambda: sum(map(len, gw.query("FROM trades"))),
                lambda: sum(map(len, plain.sql("FROM trades").to_arrow_reader())),
            ),
            "Notebook cell, shown as HTML": (
                lambda: _show(shell, f"%%duckbq\n{_GROUPED}"),
                lambda: _show(shell, f"plain.sql({_GROUPED!r}).df()"),
            ),
            "Write Parquet": (
                lambda: gw.query("FROM trades").to_parquet(out / "ours.parquet"),
                lambda: plain.sql("FROM trades").to_parquet(f"{out}/theirs.parquet", compression="zstd"),
            ),
            "Write CSV": (
                lambda: gw.query("FROM trades").to_csv(out / "ours.csv"),
                lambda: plain.sql("FROM trades").to_csv(f"{out}/theirs.csv"),
            ),
        }
        for name, (ours, theirs) in jobs.items():
            seconds = best_seconds({"ours": ours, "theirs": theirs}, rounds)
            yield _row(f"{name}, {rows:,} rows", seconds["ours"], "DuckDB", seconds["theirs"])
    script = f"import duckdb; print(duckdb.sql({_WINDOWED.replace('trades', repr(f'{folder}/trades.parquet'))!r}))"
    command = [*DUCKBQ, "query", "--on", folder, "--policy", "research", _WINDOWED]
    runs = best_runs({"ours": command, "theirs": [sys.executable, "-c", script]}, min(rounds, 5))
    yield _row(
        f"Window, `duckbq query`, {rows:,} rows", runs["ours"].seconds, "a DuckDB script", runs["theirs"].seconds
    )


def _notebook(**variables: object) -> InteractiveShell:
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.display_formatter.active_types = ["text/plain", "text/html"]
    shell.run_line_magic("reload_ext", "gateway")
    shell.push(variables)
    return shell


def _show(shell: InteractiveShell, cell: str) -> str:
    """What a kernel does with a cell, short of sending the result."""
    return shell.display_formatter.format(shell.ev(shell.transform_cell(cell)))[0]["text/html"]


def _row(work: str, ours: float, peer: str, theirs: float) -> Row:
    return work, duration(ours), peer, duration(theirs), ratio(ours, theirs)


def main() -> None:
    quick = is_quick(__doc__)
    table: list[Row] = []
    for rows, rounds in ((1000, 20), (200_000, 1) if quick else (10_000_000, 5)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            duckdb.sql(_TICKS.format(rows=rows)).to_parquet(f"{folder}/trades.parquet")
            if not table:
                table += start_up(folder, 2 if quick else 10)
            table += queries(folder, rows, rounds)
    print_markdown(
        "Start-up and the embedded engine", ["Work", "duckbq", "Peer", "Peer's time", "Ours ÷ peer's"], table
    )


if __name__ == "__main__":
    main()
