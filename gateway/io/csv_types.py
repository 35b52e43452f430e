"""Reads a CSV file whose options nobody gave.

Left to itself, DuckDB's sniffer drops rows that it takes for a title or a comment, guesses between 01/02 and 02/01,
and rounds a late 2.5 in a column that began with whole numbers. So the layout is fixed here, and it only picks types.
"""

from __future__ import annotations

import csv
import io
import itertools
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.core.text import count_of, sql_name
from gateway.io import csv_values
from gateway.io.csv_layout import Layout, find_layout
from gateway.io.sources import File

_READ_WHOLE_BYTES = 2**21
_LAYOUT_BYTES = 2**16
_SAMPLE_ROWS = 20_480  # as DuckDB's sniffer
_BLANK_LINE = re.compile(rb"\n +(?:[\r\n]|\Z)")
_TOTAL = re.compile(rb'"?(?:grand )?totals?:?"?', re.IGNORECASE)


def select_csv(file: File, cursor: duckdb.DuckDBPyConnection) -> str:
    first, *others = file.paths
    layout = find_layout(first)
    for path in others:
        if (other := find_layout(path)).separator != layout.separator or other.titles != layout.titles:
            raise BadInputError(f"{path} and {first} are one table, but differ in their separator or title lines.")
    options: dict[str, Any] = {"delim": layout.separator, "skip": layout.titles, "quote": '"', "comment": ""}
    if layout.point == ",":
        options["decimal_separator"] = ","
    is_irregular, has_empty_rows = _survey(file, layout.separator.encode())
    if is_irregular:
        options |= _lenient_options(file, layout)
    is_small = sum(path.stat().st_size for path in file.paths) <= _READ_WHOLE_BYTES
    sampling = {"sample_size": -1} if is_small else {}

    sniffed = _sniff(cursor, first, options | sampling, len(layout.header))
    options |= {"header": sniffed["HasHeader"], "escape": "\\" if sniffed["Escape"] == "\\" else '"'}
    types = {column["name"]: column["type"] for column in sniffed["Columns"]}
    # The sniffer picks an order for day and month unasked, so only the dates that it found year first are left to it.
    settled = []
    for option, kind in (("DateFormat", "DATE"), ("TimestampFormat", "TIMESTAMP")):
        if (format_ := sniffed[option] or "%Y").startswith("%Y"):
            settled += [name for name in types if types[name] == kind]
            options |= {option.lower(): format_} if sniffed[option] else {}
    if others:
        options |= sampling
        everything = cursor.sql(replace(file, options=options | {**file.options, "hive_partitioning": False}).select)
        types = dict(zip(everything.columns, map(str, everything.types), strict=True))

    guarded = [] if is_small else [name for name, type_ in types.items() if type_ == "BIGINT"]
    texts = [
        name
        for name, type_ in types.items()
        if type_ == "VARCHAR" or (type_ in ("DATE", "TIMESTAMP") and name not in settled)
    ]
    types |= dict.fromkeys(guarded + texts, "VARCHAR")
    options |= {"types": types} if others else {"columns": types, "auto_detect": False}
    reader = replace(file, options=options | dict(file.options)).reader

    place = os.path.commonpath(file.paths)
    casts = {name: csv_values.whole_number(csv_values.Column(place, name)) for name in guarded}
    sample = reader if is_small else f"(FROM {reader} LIMIT {_SAMPLE_ROWS})"
    for at, name in enumerate(types):
        if name in texts and (cast := _converted(csv_values.Column(place, name), at, layout, sample, cursor)):
            casts[name] = cast
    replaced = ", ".join(f"{cast} AS {sql_name(name)}" for name, cast in casts.items())
    unused = _unused(cursor, reader, layout, list(types))
    if has_empty_rows or "null_padding" in options:
        reader = f"(FROM {reader} WHERE {' OR '.join(f'{sql_name(name)} IS NOT NULL' for name in types)})"
    return f"SELECT * {unused} {replaced and f'REPLACE ({replaced})'} FROM {reader}"


def _converted(
    column: csv_values.Column,
    at: int,
    layout: Layout,
    sample: str,
    cursor: duckdb.DuckDBPyConnection,
) -> str | None:
    """The SQL for a column that DuckDB reads as text, if it is to be anything else."""
    if csv_values.may_be_values(row[at] for row in layout.rows[1:] if at < len(row)):
        cells = [cell for (cell,) in cursor.sql(f"SELECT {sql_name(column.name)} FROM {sample}").fetchall() if cell]
        if cast := csv_values.conversion(column, cells, layout.point, cursor):
            return cast
    has_padded_separators = at and all(name.startswith(" ") for name in layout.header[1:])
    return f"nullif({column.text}, '')" if has_padded_separators else None


def _sniff(cursor: duckdb.DuckDBPyConnection, path: Path, options: dict[str, Any], width: int) -> dict[str, Any]:
    try:
        found = cursor.sql("FROM " + File(path, "csv", options).call("sniff_csv"))
        return dict(zip(found.columns, found.fetchall()[0], strict=True))
    except duckdb.InvalidInputException:
        # The sniffer does not say where a file is ragged, but a plain read does.
        columns = {f"c{index}": "VARCHAR" for index in range(width)}
        plain = File(path, "csv", options | {"auto_detect": False, "columns": columns, "escape": '"'})
        try:
            cursor.sql(f"SELECT count(COLUMNS(*)) FROM {plain.reader}").fetchall()
        except duckdb.InvalidInputException as error:
            if "invalid state" in str(error):
                raise BadInputError(f"{path} mixes kinds of line ending, or has a stray quote.") from None
            raise
        raise


def _survey(file: File, delimiter: bytes) -> tuple[bool, bool]:
    """Whether there are lines that DuckDB's strict mode rejects, and rows of separators only, as spreadsheets leave."""
    is_irregular = has_empty_rows = False
    for path in file.paths:
        _check_no_total(path, text := _ends(path), delimiter)
        is_irregular |= _BLANK_LINE.search(text) is not None or _mixes_line_endings(text)
        has_empty_rows |= re.search(rb"\n%s+(?:[\r\n]|\Z)" % re.escape(delimiter), text) is not None
    return is_irregular, has_empty_rows


def _mixes_line_endings(text: bytes) -> bool:
    """Outside quotes: Excel ends its rows one way, and breaks a cell's lines the other."""
    return b"\r\n" in text and re.search(rb"[^\r]\n", re.sub(rb'"[^"]*"', b'""', text)) is not None


def _lenient_options(file: File, layout: Layout) -> dict[str, Any]:
    """For mixed line endings and lines of spaces. They would let ragged rows pass too, so those are sought here."""
    blanks, width = set(), len(layout.header)
    for path in file.paths:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", errors="replace", newline="") as text:
            rows = csv.reader(text, delimiter=layout.separator, strict=True)
            try:
                for row in itertools.islice(rows, layout.titles, None):
                    if len(row) == 1 < width and row[0].isspace():
                        blanks.add(row[0])
                    elif len(row) not in (0, width):
                        raise csv.Error(f"{count_of(len(row), 'cell')}, where the header has {width}")
            except csv.Error as error:
                raise BadInputError(f"{path}, line {rows.line_num}: {error}.") from None
    padding = {"null_padding": True, "nullstr": ["", *sorted(blanks)], "parallel": False} if blanks else {}
    return {"strict_mode": False, **padding}


def _unused(cursor: duckdb.DuckDBPyConnection, reader: str, layout: Layout, names: list[str]) -> str:
    """Leaves out the column that a separator at the end of each line makes."""
    if len(names) != len(layout.header) or len(names) < 2 or layout.header[-1].strip():
        return ""
    last = sql_name(names[-1])
    return "" if cursor.sql(f"FROM {reader} WHERE {last} IS NOT NULL LIMIT 1").fetchall() else f"EXCLUDE ({last})"


def _ends(path: Path) -> bytes:
    """A small file whole, and of a large one its start and its end."""
    with pa.input_stream(path) as stream:
        text: bytes = stream.read(_READ_WHOLE_BYTES)
        if stream.seekable() and stream.size() > _READ_WHOLE_BYTES:
            text += b"..." + stream.read_at(_LAYOUT_BYTES, stream.size() - _LAYOUT_BYTES)
    return text


def _check_no_total(path: Path, text: bytes, delimiter: bytes) -> None:
    """It would double every sum. A row with no gaps is data: TOTAL is a company too."""
    cells = text.rstrip(b"\r\n" + delimiter).rpartition(b"\n")[2].split(delimiter)
    ends_in_gap = text.rstrip(b"\r\n").endswith(delimiter)
    if _TOTAL.fullmatch(cells[0]) and (b"" in cells or ends_in_gap) and b"\n" in text.strip():
        raise BadInputError(f"{path}: the last row is a total, not data. Delete it, or read it as a gateway.File.")
