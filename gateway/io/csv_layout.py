"""Finds a CSV file's separator and its header, which spreadsheets put below titles."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.core.text import WHITE_SPACE
from gateway.io.formats import suffix_of
from gateway.io.text_files import MAX_LINE_CHARACTERS, TextFile, mended

MAX_TITLE_LINES = 20
_SEPARATORS = "\t,;|"
_LAYOUT_BYTES = 2**16
_DECIMAL_COMMA = re.compile(r"\s*-?\d[\d.\s]*,\d+\s*")
_DECIMAL_POINT = re.compile(r"\s*-?\d[\d,]*\.\d+\s*")


@dataclass(frozen=True)
class Layout:
    separator: str
    titles: int
    rows: list[list[str]]
    """The first ones, from the header on."""
    point: str | None = None
    """The decimal mark, if those rows show one."""

    @property
    def header(self) -> list[str]:
        return self.rows[0] if self.rows else []


def layout_by_names(file: TextFile, count_names: Callable[[list[str]], int]) -> Layout | None:
    """For a reader that knows what columns to expect: the line and separator that give the most of their names."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with file.open() as stream:
        lines = [file.line(stream).lstrip("\ufeff") for _ in range(MAX_TITLE_LINES + 1)]
    candidates = [
        Layout(separator, titles, list(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for titles, line in enumerate(lines)
        if line.strip(WHITE_SPACE + _SEPARATORS)
        for separator in "," * (suffix_of(file.path) == ".csv") + _SEPARATORS
    ]
    if not candidates:
        raise BadInputError(f"{file.path} is empty: it needs at least a header.")
    best = max(candidates, key=lambda each: count_names(each.header))
    if "\0" in (line := lines[best.titles]) or mended(line) != line:
        raise BadInputError(f"{file.path}, line {best.titles + 1}: not {file.expected}.")
    return best if count_names(best.header) or best.titles < candidates[-1].titles else None


def find_layout(path: Path) -> Layout:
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
    cells = [cell for row in rows[titles:] for cell in row]
    has_comma = delimiter == ";" and any(map(_DECIMAL_COMMA.fullmatch, cells))
    point = "," if has_comma else "." if any(map(_DECIMAL_POINT.fullmatch, cells)) else None
    return Layout(delimiter, titles, rows[titles:], point)


def _is_title(row: list[str], width: int) -> bool:
    filled = [at for at, cell in enumerate(row) if cell.strip()]
    if len(row) < width:
        return len(filled) <= width // 2
    return not filled or (filled == [0] and width > 1)
