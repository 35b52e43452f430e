"""Finds a CSV file's separator and its header, which spreadsheets put below titles."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gateway.core.errors import BadInputError
from gateway.core.text import WHITE_SPACE, count_of
from gateway.io.csv_values import is_value
from gateway.io.formats import suffix_of
from gateway.io.text_files import MAX_LINE_CHARACTERS, TextFile, mended

MAX_TITLE_LINES = 20
_SEPARATORS = "\t,;|"
_HEAD_CHARACTERS = 2**16
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]?|\d+)")


@dataclass(frozen=True)
class Layout:
    separator: str
    titles: int
    rows: list[list[str]]
    """The first ones, from the header on."""
    quote: str = '"'

    @property
    def header(self) -> list[str]:
        return self.rows[0] if self.rows else []

    @cached_property
    def has_values(self) -> bool:
        return any(is_value(cell) for row in self.rows for cell in row)

    def is_comment(self, row: Sequence[str]) -> bool:
        """`#N/A,1` and `# of trades,5` are data."""
        if not row or not row[0].startswith("#") or _SPREADSHEET_ERROR.fullmatch(row[0]):
            return False
        if len(row) != len(self.header):
            return row[0].startswith(("# ", "##")) or _is_prose(row)
        return row[0].startswith("# ") and _is_prose(row) and self.has_values


def _is_note(row: Sequence[str]) -> bool:
    return bool(row) and (row[0].startswith("# ") or (row[0].startswith("#") and len(row) > 1 and _is_prose(row)))


def _is_prose(row: Sequence[str]) -> bool:
    return all(cell.startswith(" ") and not is_value(cell) for cell in row[1:])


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
    for each in candidates:
        is_row = len(each.header) == len(best.header) > 1 and each.header[1].strip() and any(map(is_value, each.header))
        if each.titles == best.titles - 1 and each.separator == best.separator and is_row and all(each.header):
            raise BadInputError(f"{file.path}, line {best.titles}: a row of data stands above the header.")
    return best if count_names(best.header) or best.titles < candidates[-1].titles else None


def find_layout(path: Path, separators: Sequence[str] = "\t;|,") -> Layout | None:
    """None for an empty file."""
    file = TextFile(path, errors="replace")  # DuckDB names the line of a bad byte
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with file.open(newline=None) as stream:
        text = stream.read(_HEAD_CHARACTERS) + file.line(stream) + file.line(stream)
    if not text.strip():
        return None
    if "\0" in text[:8]:
        raise BadInputError(f"{path} is UTF-16 text, or no text at all. Save it as UTF-8.")
    quote = "'" if '"' not in text and re.search(r"(?m)(^|[,;|\t])'[^'\n]*'($|[,;|\t])", text) else '"'
    parsed = {each: list(csv.reader(io.StringIO(text), delimiter=each, quotechar=quote)) for each in separators}
    shapes = {each: _usual_width(rows) for each, rows in parsed.items()}
    separator = max(parsed, key=lambda each: (shapes[each], each == ","))
    titles = _count_titles(path, parsed[separator], shapes[separator][1])
    layout = Layout(separator, titles, parsed[separator][titles:], quote)
    if "" in "\n".join(layout.header).strip().split("\n") and _has_header(layout.rows[1:]) and all(layout.rows[1]):
        raise BadInputError(f"{path}, line {titles + 1}: some columns have no name. Make the header one full line.")
    return layout


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have it, and the width."""
    widths = [len(row) for row in rows if row and not _is_note(row) and not "".join(row).isspace()] or [1]
    counts = Counter(widths)
    if counts[widths[-1]] > 1 and widths[-1] > 1:
        del counts[1]  # a short table may have more titles than rows
    count, width = max((count, width) for width, count in counts.items())
    return (count, width) if width > 1 else (0, 1)


def _count_titles(path: Path, rows: list[list[str]], width: int) -> int:
    """A line that may be the header or a row is never one."""

    def may_be_title(row: list[str]) -> bool:
        if len(row) == width - 1 > 1 and not any(any(other[len(row) :]) for other in rows):
            return False  # a header above rows that end in a separator
        is_padded = width > 1 and not "".join(row[1:]).strip()
        return len(row) < width or is_padded or (_is_note(row) and len(row) > width) or not "".join(row).strip()

    titles = next((at for at, row in enumerate(rows) if not may_be_title(row)), 0)
    below = next((at for at in range(titles, len(rows)) if any(rows[at]) and not rows[at][0].startswith("# ")), titles)
    if _has_header(rows[below:]) or not (any(rows[below - 1]) or any(map(is_value, rows[below]))):
        titles = below  # comments as wide as the header, which `# symbol,price` above data is not
    header, has_header = rows[titles], _has_header(rows[titles:])
    for at, row in enumerate(rows[:titles]):
        filled = [cell for cell in row if cell.strip()]
        if not filled or _is_note(row) or (has_header and not (len(filled) > 1 and set(filled) < set(header))):
            continue
        reads_as_title = len(filled) == 1 and not is_value(row[0]) and (" " in row[0].strip() or not any(rows[at + 1]))
        heads_text = not any(is_value(cell) or cell.startswith(" ") for cell in header) and any(rows[titles + 1 :])
        if len(row) == width and not (reads_as_title and heads_text):
            return at
        is_one_number = re.fullmatch(r"-?[\d.]+,[\d.]+", ",".join(header)) and at + 1 == titles
        if len(filled) > 1 or is_value(row[0]) or is_one_number or not (reads_as_title or heads_text):
            raise BadInputError(
                f"{path}, line {at + 1}: {count_of(len(row), 'cell')}, where line {titles + 1} has {len(header)}. "
                "If it is a title, delete it. If not, give every row as many cells as the header."
            )
    return titles


def _has_header(rows: list[list[str]]) -> bool:
    """Beyond doubt: only names, with values under one of them."""
    if not rows or any(map(is_value, rows[0])):
        return False
    body = [row for row in rows[1:30] if len(row) >= len(rows[0])]
    return any(any(cells) and all(map(is_value, filter(None, cells))) for cells in zip(*body, strict=False))
