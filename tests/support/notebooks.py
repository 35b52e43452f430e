"""Runs a notebook on DuckDB and on a session, and compares every step."""

import contextlib
import functools
import re
import runpy
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from gateway.parity.rows import pair, rows_of

FOLDER = Path(__file__).parents[1] / "gateway" / "sessions" / "notebooks"
ROW_ORDER = {"trades": ["trade_id"], "instruments": ["symbol"], "bars": ["day", "symbol"]}
SPARE_ROWS = 30
"""What a notebook may fetch beyond the rows that it shows: far fewer than a large table has."""
_MARKET = """
CREATE TEMP MACRO pick(n, salt, choices) AS choices[1 + (md5_number_lower(n || salt) % len(choices))::INTEGER];
CREATE TABLE trades AS SELECT
    n AS trade_id,
    TIMESTAMPTZ '2025-12-29 03:00:00+00' + to_minutes(n * 97) AS ts,
    pick(n, 'symbol', ['ES', 'ES', 'CL', 'CL', 'AAPL', 'AAPL', 'aapl', NULL]) AS symbol,
    (pick(n, 'price', [1, 1, 1, -1, NULL]) * n * 1.37)::DECIMAL(38, 9) AS price,
    pick(n, 'size', [0, 1, 5, 5, -7, 60, 100, n * 3, NULL])::BIGINT AS size,
    pick(n, 'side', ['B', 'B', 'B', 'S', 'S', 'S', NULL]) AS side,
    pick(n, 'venue', ['XNAS', 'XCME', 'arcx', NULL]) AS venue,
    pick(n, 'note', ['', '12', 'it''s', 'Genève', NULL]) AS note
FROM range(1, 91) AS counted(n);
CREATE TABLE instruments AS SELECT symbol, sector, listed::DATE AS listed, active FROM (VALUES
    ('AAPL', 'Tech', '1980-12-12', true), ('CL', NULL, '1983-03-30', false), ('ES', 'Index', '1997-09-09', true),
    ('OLD', 'Tech', '1903-01-02', NULL), ('aapl', 'Tech', NULL, true)) AS listed(symbol, sector, listed, active);
CREATE TABLE bars AS SELECT
    DATE '2026-01-01' + n::INTEGER AS day, symbol, pick(n, symbol, [1.5, 2, 40, NULL])::DOUBLE AS open,
    (n + 0.25)::DOUBLE AS close, pick(n, symbol, [n, 7, NULL]) AS volume, ['halt', 'roll'][:n % 3] AS tags,
    {bid: open, ask: close} AS book
FROM range(20) AS counted(n), (VALUES ('AAPL'), ('CL'), ('ES')) AS listed(symbol) ORDER BY day, symbol;
"""


@dataclass
class Notebook:
    name: str
    source: object
    """A script, or a function that takes the connection and yields values."""

    def declared(self, what, default=None):
        """The number after `fetches:` or `jobs:` in a comment or the docstring."""
        found = re.search(rf"{what}: (\d+)", self.source if isinstance(self.source, str) else self.source.__doc__ or "")
        return int(found[1]) if found else default

    def steps(self, con):
        """Each with its label, and its rows, value or error."""
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            if not isinstance(self.source, str):
                return [(f"value {number}", value) for number, value in enumerate(self.source(con), 1)]
            return [(sql.strip(), _rows(con, sql)) for sql in self.source.strip().split(";\n")]


def notebooks():
    for path in sorted(FOLDER.glob("*.sql")):
        _, *parts = re.split(r"^-- ([\w-]+)\n", path.read_text(), flags=re.M)
        yield from map(Notebook, parts[::2], parts[1::2])
    for name, function in runpy.run_path(str(FOLDER / "python.py")).items():
        if name.startswith("habit_"):
            yield Notebook(name.removeprefix("habit_"), function)


def duckdb_with_market():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    return connection.execute(f"SET GLOBAL TimeZone = 'UTC'; {_MARKET}; DROP MACRO pick")


@functools.cache
def market():
    """In reverse, since a remote table has no order of its own."""
    with duckdb_with_market() as con:
        return {name: con.sql(f"FROM {name} ORDER BY rowid DESC").to_arrow_table() for name in ROW_ORDER}


def check(notebook, session):
    """Asserts that each step gives DuckDB's rows or DuckDB's kind of error, and that few rows were fetched."""
    with duckdb_with_market() as con:
        wanted = notebook.steps(con)
    for (label, want), (_, got) in zip(wanted, notebook.steps(session), strict=True):
        if isinstance(want, Exception):
            assert isinstance(got, type(want)), label
        elif isinstance(got, Exception):
            raise got
        elif isinstance(want, pa.Table):
            assert (got.column_names, got.schema.types) == (want.column_names, want.schema.types), label
            partners = pair(rows_of(want), rows_of(got))
            is_ordered = re.search(r"(ORDER BY [^()]*|LIMIT \d+)$", label.rstrip(";"))
            assert None not in partners, (label, want, got)
            assert (partners if is_ordered else sorted(partners)) == list(range(len(want))), (label, want, got)
        else:
            assert got == want, label
    shown = sum(len(want) if isinstance(want, pa.Table) else 1 for _, want in wanted)
    assert sum(job.rows_fetched for job in session.jobs) <= shown + SPARE_ROWS + notebook.declared("fetches", 0)


def _rows(con, sql):
    try:
        relation = con.sql(sql)
        return None if relation is None else relation.to_arrow_table()
    except duckdb.Error as error:
        return error
