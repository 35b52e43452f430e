"""Reads a CSV file whose options nobody gave.

Left to itself, DuckDB's sniffer drops rows that it takes for a title or a comment, guesses between 01/02 and 02/01,
and rounds a late 2.5 in a column that began with whole numbers. So the layout is fixed here, and it only picks types.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gateway.errors import BadInputError
from gateway.sources import File
from gateway.text import sql_name, sql_text

_READ_WHOLE_BYTES = 2**21
_LAYOUT_BYTES = 2**16
_DECIMAL_COMMA = re.compile(r"\s*-?[\d.]+,\d+\s*")
_TOTAL = re.compile(rb'"?(?:grand )?totals?:?"?', re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"^(%[dm])([/-])(%[dm])")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    titles: int
    header: list[str]
    decimal_comma: bool


def select_csv(file: File, cursor: duckdb.DuckDBPyConnection) -> str:
    first, *others = file.paths
    layout = _layout(first)
    for path in others:
        if (other := _layout(path)).delimiter != layout.delimiter or other.titles != layout.titles:
            raise BadInputError(f"{path} and {first} are one table, but differ in their separator or title lines.")
    options: dict[str, Any] = {"delim": layout.delimiter, "skip": layout.titles, "quote": '"', "comment": ""}
    if layout.decimal_comma:
        options["decimal_separator"] = ","
    is_small = sum(path.stat().st_size for path in file.paths) <= _READ_WHOLE_BYTES
    sampling = {"sample_size": -1} if is_small else {}

    sniffed = _sniff(cursor, first, options | sampling, len(layout.header))
    options |= {"header": sniffed["HasHeader"], "escape": "\\" if sniffed["Escape"] == "\\" else '"'}
    for option, format_ in (("dateformat", sniffed["DateFormat"]), ("timestampformat", sniffed["TimestampFormat"])):
        if format_:
            _check_unambiguous(cursor, first, options | sampling, sniffed, option, format_)
            options[option] = format_
    types = {column["name"]: column["type"] for column in sniffed["Columns"]}
    if others:
        options |= sampling
        everything = cursor.sql(replace(file, options=options | {**file.options, "hive_partitioning": False}).select)
        types = dict(zip(everything.columns, map(str, everything.types), strict=True))

    guarded = [] if is_small else [name for name, type_ in types.items() if type_ == "BIGINT"]
    types |= dict.fromkeys(guarded, "VARCHAR")
    options |= {"types": types} if others else {"columns": types, "auto_detect": False}
    reader = replace(file, options=options | dict(file.options)).reader
    casts = ", ".join(_whole_number(name, first) for name in guarded)
    select = f"SELECT * {_unused(cursor, reader, layout, list(types))} {casts and f'REPLACE ({casts})'} FROM {reader}"
    delimiter, has_empty_rows = layout.delimiter.encode(), False
    for path in file.paths:
        _check_no_total(path, text := _ends(path), delimiter)
        has_empty_rows |= re.search(rb"\n%s+(?:[\r\n]|\Z)" % re.escape(delimiter), text) is not None
    if has_empty_rows:  # of separators only, as spreadsheets leave them
        return f"FROM ({select} WHERE {' OR '.join(f'{sql_name(name)} IS NOT NULL' for name in types)})"
    return select


def _layout(path: Path) -> _Layout:
    with pa.input_stream(path) as stream:
        head = stream.read(_LAYOUT_BYTES)
    if not head.strip():
        raise BadInputError(f"{path} is empty.")
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise BadInputError(f"{path} is UTF-16 text. Save it as UTF-8.")
    text = head.decode("utf-8-sig", errors="replace")  # DuckDB names the line of a bad byte
    parsed = {delimiter: list(csv.reader(io.StringIO(text, None), delimiter=delimiter)) for delimiter in "\t;|,"}
    widths = {each: Counter(len(row) for row in rows if row).most_common(1) for each, rows in parsed.items()}
    width_of = {each: found[0] if found and found[0][0] > 1 else (1, 0) for each, found in widths.items()}
    delimiter = max(parsed, key=lambda each: (width_of[each][1], width_of[each][0], each == ","))
    rows, width = parsed[delimiter], width_of[delimiter][0]
    titles = next((at for at, row in enumerate(rows) if not _is_title(row, width)), 0)
    header = rows[titles] if rows else []
    if len(gaps := [name for name in header[1:] if not name.strip()]) > 1 and any(header[header.index(gaps[0], 1) :]):
        raise BadInputError(f"{path}, line {titles + 1}: some columns have no name. Make the header one full line.")
    decimal_comma = delimiter == ";" and any(_DECIMAL_COMMA.fullmatch(cell) for row in rows[titles:] for cell in row)
    return _Layout(delimiter, titles, header, decimal_comma)


def _is_title(row: list[str], width: int) -> bool:
    filled = [at for at, cell in enumerate(row) if cell.strip()]
    if len(row) < width:
        return len(filled) <= width // 2
    return not filled or (filled == [0] and width > 1)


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


def _check_unambiguous(
    cursor: duckdb.DuckDBPyConnection,
    path: Path,
    options: dict[str, Any],
    sniffed: dict[str, Any],
    option: str,
    format_: str,
) -> None:
    swapped = _DAY_AND_MONTH.sub(r"\3\2\1", format_)
    if swapped == format_:
        return
    kind = "DATE" if option == "dateformat" else "TIMESTAMP"
    other = _sniff(cursor, path, options | {option: swapped}, 0)
    for column, alternative in zip(sniffed["Columns"], other["Columns"], strict=True):
        if column["type"] == kind == alternative["type"]:
            raise BadInputError(
                f"{path}: the dates in column {column['name']} read both day first and month first. Save them as "
                f"2026-01-31, or connect to {{'name': gateway.File(path, options={{'{option}': '{format_}'}})}}."
            )


def _whole_number(name: str, path: Path) -> str:
    column = sql_name(name)
    before = sql_text(f"CSV Error in {path}: column {name} starts with whole numbers, but later has ")
    after = sql_text(f". Connect to {{'name': gateway.File(path, options={{'types': {{{name!r}: 'DOUBLE'}}}})}}.")
    inexact = f"TRY_CAST({column} AS BIGINT) IS DISTINCT FROM {column}::DOUBLE"
    return (
        f"CASE WHEN (contains({column}, '.') OR contains({column}, 'e-')) AND {inexact} "
        f"THEN error({before} || {column} || {after}) ELSE {column}::BIGINT END AS {column}"
    )


def _unused(cursor: duckdb.DuckDBPyConnection, reader: str, layout: _Layout, names: list[str]) -> str:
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
