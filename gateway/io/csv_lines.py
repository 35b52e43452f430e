"""Deals with the lines of a CSV file that are no data: empty rows, comments and totals."""

from __future__ import annotations

import csv
import itertools
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from gateway.core.errors import BadInputError
from gateway.core.text import count_of
from gateway.io.csv_layout import Layout
from gateway.io.formats import compression_of
from gateway.io.text_files import TextFile, open_bytes

SMALL_BYTES = 2**21
_END_BYTES = 2**16
_TOTAL = re.compile(r"\s*(?:grand )?totals?:?\s*", re.IGNORECASE)


def irregularities(layouts: dict[Path, Layout]) -> dict[str, Any]:
    """The options for empty rows, lines of spaces, comments and mixed line endings, if the files' ends have any."""
    options: dict[str, Any] = {}
    has_notes = False
    for path, layout in layouts.items():
        _check_no_total(path, text := _ends(path), layout)
        body = "\n" + text.split("\n", layout.titles + 1)[-1]
        if re.search(rf"\n{re.escape(layout.separator)}+(?:[\r\n]|\Z)", body):
            options["has_empty_rows"] = True
        # Outside quotes: Excel ends its rows one way, and breaks a cell's lines the other.
        if "\r\n" in text and re.search(r"[^\r]\n", re.sub(r'"[^"]*"', '""', text)):
            options["strict_mode"] = False
        has_notes |= any(
            line.isspace() or layout.is_comment(line.split(layout.separator))
            for line in re.findall(r"\n( +(?![^\r\n])|#[^\r\n]*)", body)
        )
    return options | _skipping_options(layouts) if has_notes or "strict_mode" in options else options


def _skipping_options(layouts: dict[Path, Layout]) -> dict[str, Any]:
    """Such options would let ragged rows pass, or cut a cell at its `#`, so every line is looked at here."""
    lone: set[str] = set()
    skips: set[int] = set()  # DuckDB does not count comments among the lines to skip
    comment = hashed = inline = None
    for path, layout in layouts.items():
        width = len(layout.header)
        with TextFile(path, errors="replace").open() as text:
            rows = csv.reader(text, delimiter=layout.separator, quotechar=layout.quote, strict=True)
            try:
                skips.add(sum(not "".join(row[:1]).startswith("#") for row in itertools.islice(rows, layout.titles)))
                for row in rows:
                    is_comment = row != layout.header and layout.is_comment(row)
                    if len(row) == 1 and (is_comment or (row[0].isspace() and width > 1)):
                        lone.add(row[0])
                    elif is_comment:
                        comment = f"{path}, line {rows.line_num}"
                    elif row and (len(row) < width or any(row[width:])):
                        raise csv.Error(f"{count_of(len(row), 'cell')}, where the header has {width}")
                    elif "#" in (cells := "".join(row)):
                        hashed = hashed or rows.line_num
                        if " # " in cells:  # a comment after the data, if the file has others
                            inline = f"{path}, line {rows.line_num}"
            except csv.Error as error:
                raise BadInputError(f"{path}, line {rows.line_num}: {error}.") from None
    if inline and any(each.startswith("#") for each in lone):
        raise BadInputError(f"{inline}: # may be data here, or start a comment. Delete the file's comments.")
    if comment and hashed:
        raise BadInputError(f"{comment}: # starts a comment here, but is data on line {hashed}. Delete the comment.")
    padding = {"null_padding": True, "nullstr": sorted(lone), "parallel": False, "has_empty_rows": True}
    if comment and len(skips) > 1:
        raise BadInputError(f"{comment}: the parts of this table differ in their titles. Delete the comment.")
    commented = {"comment": "#", "skip": min(skips)} if comment else {}
    return {"strict_mode": False} | commented | (padding if lone else {})


def _ends(path: Path) -> str:
    """A small file whole, and of a large one its start and its end."""
    with open_bytes(path) as stream:
        data: bytes = stream.read(SMALL_BYTES)
        if len(data) == SMALL_BYTES:
            data += b"..."
            if compression_of(path) == "none":
                stream.seek(-_END_BYTES, os.SEEK_END)
                data += stream.read()
    return data.decode(errors="replace")


def _check_no_total(path: Path, text: str, layout: Layout) -> None:
    """It would double every sum. TOTAL is a company too, so the row must have a gap, or the sum of a column."""
    above, _, last = text.rstrip().removesuffix("\n").rpartition("\n")
    while above and not last.strip(f"\r {layout.separator}"):
        above, _, last = above.rpartition("\n")
    cells = next(csv.reader([last.strip("\r\n").replace("\r", " ")], delimiter=layout.separator), [])
    if not above or not _TOTAL.fullmatch(next(filter(None, cells), "")):
        return
    rows = [row for row in layout.rows[1:] if len(row) == len(cells) and row != cells]
    is_total = "" in cells[: len("\n".join(layout.header).rstrip().split("\n"))]
    for at, cell in enumerate(cells if len(rows) > 1 else ()):
        with suppress(ValueError):
            is_total |= math.isclose(float(cell), sum(float(row[at] or 0) for row in rows)) and float(cell) != 0
    if is_total:
        raise BadInputError(
            f"{path}: the last row is a total, not data. Delete it, or have DuckDB alone read the file: "
            "gateway.File(path, options={'auto_detect': True})."
        )
