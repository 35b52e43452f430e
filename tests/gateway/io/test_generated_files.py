"""Whatever a file holds, we give DuckDB's rows, the rows that it was made from, or an error that names the place."""

import csv
import datetime as dt
import io
import json
import os
import random
import re
from contextlib import suppress

import duckdb
import pytest

import gateway

SEEDS = range(int(os.environ.get("GENERATED_FILES", "120")))
NUMBERS = [
    str,
    str,
    "{:,}".format,
    "${:,}".format,
    lambda number: str(number).replace(".", ","),
    lambda number: f"{number:,}".translate(str.maketrans(".,", ",.")),
    lambda number: f"({-number})" if number < 0 else str(number),
]
DATES = ["%Y-%m-%d", "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%b %d, %Y"]
VALUES = {
    "size": [0, 7, -3, 950, 1200, 1_250_000],
    "price": [0.5, 1.25, -2.5, 101.125, 1200.5],
    "day": [dt.date(2026, 1, 5), dt.date(2026, 2, 1), dt.date(2026, 3, 22), dt.date(2025, 12, 24)],
    "symbol": ["ES", "NQ", "#1", "a, b", "it's", 'say "no"', "two\nlines", "é", "x;y", "130A"],
}


def table(chance):
    names = chance.sample(list(VALUES), chance.randint(2, 4))
    rows = [[chance.choice(VALUES[name]) for name in names] for _ in range(chance.randint(1, 6))]
    for row in rows:
        if chance.random() < 0.25:
            row[chance.randrange(len(names))] = None
    return names, rows


def speller(chance):
    """One file spells all its values one way."""
    number, day = chance.choice(NUMBERS), chance.choice(DATES)
    return lambda value: (
        value if isinstance(value, str) else f"{value:{day}}" if isinstance(value, dt.date) else number(value)
    )


def csv_text(chance, names, rows):
    separator, spell, missing = chance.choice(",,;\t|"), speller(chance), chance.choice(["", "", "NA", "#N/A"])
    lines = []
    for row in [names, *rows]:
        cells = [
            missing * (name != "symbol") if cell is None else spell(cell) for name, cell in zip(names, row, strict=True)
        ]
        csv.writer(line := io.StringIO(), delimiter=separator).writerow(cells)
        lines.append(line.getvalue().removesuffix("\r\n"))
    tidy = "\n".join(lines)
    gaps = separator * (len(names) - 1)
    for _ in range(chance.choice([0, 0, 1, 2])):
        note = chance.choice(["", "  ", gaps, "# trading halted", "# halted, then, a little, later, resumed"])
        lines.insert(chance.randint(1, len(lines)), note)
    if chance.random() < 0.3:
        lines[:0] = chance.choice(
            [
                ["Daily report"],
                ["Daily report" + gaps, gaps],
                ["# from a, b and c", ""],
                [""],
                ["", "# a", "Daily report"],
            ]
        )
    return tidy, chance.choice(["", "\ufeff"]) + chance.choice(["\n", "\r\n"]).join(
        [*lines, *[""] * chance.randrange(3)]
    )


def json_text(chance, names, rows):
    day, indent = chance.choice(DATES), chance.choice([None, None, None, 2])
    records = [{name: cell for name, cell in zip(names, row, strict=True) if cell is not None} for row in rows]
    lines = [json.dumps(record, default=lambda value: f"{value:{day}}", indent=indent) for record in records]
    tidy = "\n".join(lines)
    if chance.random() < 0.3:
        lines.insert(chance.randint(0, len(lines)), chance.choice(["", " ", '{"size": ']))
    return tidy, chance.choice(["\n", "\r\n"]).join([*lines, ""])


def is_right(got, *rights):
    """Column by column, as a column that DuckDB leaves as text may stay so."""
    choices = [list(zip(*rows, strict=True)) for rows in rights if got and rows and len(rows[0]) == len(got[0])]
    return got in rights or (
        bool(got)
        and all(any(column == each[at] for each in choices) for at, column in enumerate(zip(*got, strict=True)))
    )


@pytest.mark.parametrize(("name", "text_of"), [("t.csv", csv_text), ("t.jsonl", json_text)])
def test_rows_are_duckdbs_or_the_clean_ones_or_the_error_names_the_place(tmp_path, name, text_of):
    plain, wrong, read = duckdb.connect(), [], 0
    gw = gateway.connect(files := {"t": None})
    for seed in SEEDS:
        chance = random.Random(seed)
        names, rows = table(chance)
        files["t"] = path = tmp_path / f"{seed}{name}"
        own = []
        for text in text_of(chance, names, rows):  # tidy, and then as it is to be read
            path.write_bytes(text.encode())
            with suppress(duckdb.Error):
                own.append(plain.execute(f"FROM '{path}'").fetchall())
        try:
            got = list(gw.query("FROM t").rows())
        except gateway.BadInputError as error:
            if not (path.name in str(error) and re.search(r"(?i)line|column \w+ has '", str(error))):
                wrong.append((path.read_bytes(), str(error)))
        else:
            read += 1
            if not is_right(got, rows, *own):
                wrong.append((path.read_bytes(), got))
    assert not wrong, "\n".join(map(repr, wrong))
    assert read > 0.7 * len(SEEDS)
