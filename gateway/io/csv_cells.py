"""Reads TSV and CSV files as text cells, with the line of each record, and names the lines that are not records."""

from __future__ import annotations

import csv
import io
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gateway.core.text import WHITE_SPACE, count_of
from gateway.io.csv_layout import Layout
from gateway.io.text_files import BadLine, TextFile, mended

_BLOCKS_AT_ONCE = 16
_PARSED_AT_ONCE = 2**19
_LINES_AT_ONCE = 2000
_Part = tuple[pa.Table, pa.Array]
"""Records, and the line of each."""


def read_cells(file: TextFile, layout: Layout, base: int = 0) -> Iterator[_Part | BadLine]:
    """The columns are named by the layout's header, which has no gaps or repeats. `base` is added to records' lines."""
    with file.open() as stream:
        for _ in range(layout.titles + 1):
            file.line(stream)
        yield from _Reader(file, stream, layout, base).read()


class _Reader:
    """Arrow parses runs of lines in which each is a sound record. Other runs are read line by line."""

    def __init__(self, file: TextFile, stream: TextIO, layout: Layout, base: int) -> None:
        self._file = file
        self._stream = stream
        self._separator = separator = layout.separator
        self._names = layout.header
        self._base = base
        self._lines_read = layout.titles + 1
        self._unread = ""  # lines past a block, taken from the stream in search of a closing quote
        cell = rf'(?:"(?:[^"\r\n]|"")*"| *(?:[^ "\r\n{separator}][^\r\n{separator}]*)?)'
        self._well_quoted = rf"\A{cell}(?:[\r\n{separator}]{cell})*\z"

    def read(self) -> Iterator[_Part | BadLine]:
        for block in self._file.blocks(self._stream, _BLOCKS_AT_ONCE):
            yield from self._read_block(self._unread + block)
        while self._unread:
            yield from self._read_block(self._unread)

    def _read_block(self, block: str) -> Iterator[_Part | BadLine]:
        self._unread = ""
        parts: list[_Part] = []
        if whole := self._parse_whole(block):
            parts.append(whole)
        else:
            lines, start = list(io.StringIO(block, newline="")), 0
            end = len(lines)
            while start < end:
                stop, before = min(start + _LINES_AT_ONCE, end), self._lines_read
                part = self._parse_whole("".join(lines[start:stop]))
                parts.append(part or (yield from self._parse_lines(lines, start, stop)))
                start += self._lines_read - before
            self._unread = "".join(lines[start:])
        yield self._without_blank_rows(
            pa.concat_tables(cells for cells, _ in parts), pa.concat_arrays([at for _, at in parts])
        )

    def _parse_whole(self, block: str) -> _Part | None:
        with suppress(UnicodeEncodeError, pa.ArrowInvalid):
            data, quoted = pa.py_buffer(block.encode()), '"' in block
            if not quoted or pc.match_substring_regex(_as_one_value(data), self._well_quoted)[0].as_py():
                cells = pyarrow.csv.read_csv(
                    data,
                    pyarrow.csv.ReadOptions(column_names=self._names, block_size=_PARSED_AT_ONCE, use_threads=False),
                    pyarrow.csv.ParseOptions(
                        delimiter=self._separator, quote_char=quoted and '"', ignore_empty_lines=False
                    ),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self._names, pa.string()), check_utf8=False),
                )
                first = self._base + self._lines_read + 1
                self._lines_read += len(cells)
                return cells, pa.arange(first, first + len(cells))
        return None

    def _parse_lines(self, lines: list[str], start: int, stop: int) -> Generator[BadLine, None, _Part]:
        rows, numbers = [], []
        while start < stop:
            cells, length = self._record(lines, start)
            number, text = self._lines_read + 1, "".join(lines[start : start + length])
            start += length
            self._lines_read += length
            if mended(text) != text:
                yield BadLine(number, text)
                cells = cells and list(map(mended, cells))
            if cells is None:
                yield BadLine(number, text, "has a quote that is not closed, or text after a closing one")
            elif len(cells) == len(self._names):
                rows.append(cells)
                numbers.append(self._base + number)
            elif "".join(cells).strip(WHITE_SPACE):
                problem = f"has {count_of(len(cells), 'cell')}, but the header has {len(self._names)}"
                yield BadLine(number, text, problem)
        columns = [pa.array([row[at] for row in rows], pa.string()) for at in range(len(self._names))]
        return pa.table(columns, self._names), pa.array(numbers, pa.int64())

    def _record(self, lines: list[str], start: int) -> tuple[list[str] | None, int]:
        """The cells of the record that starts there, and how many lines it takes."""
        plain = lines[start].rstrip("\r\n").split(self._separator)
        if '"' not in lines[start]:
            return plain, 1
        # TSV has no rule for quotes, so a line that splits well is taken as it stands when quotes make no sense of it.
        literal = plain if self._separator == "\t" and len(plain) == len(self._names) else None
        reader = csv.reader(
            self._lines_from(lines, start), delimiter=self._separator, strict=True, skipinitialspace=True
        )
        try:
            cells = next(reader)
        except csv.Error:
            return literal, 1
        spanned = lines[start : start + reader.line_num]
        each_is_a_row = len(spanned) > 1 and all(line.count("\t") == len(plain) - 1 > 0 for line in spanned)
        if literal and (len(cells) != len(plain) or each_is_a_row):
            return literal, 1
        return cells, reader.line_num

    def _lines_from(self, lines: list[str], start: int) -> Iterator[str]:
        """Goes past the block's end if a quoted cell does."""
        while start < len(lines) or (line := self._file.line(self._stream)):
            if start == len(lines):
                lines.append(line)
            yield lines[start]
            start += 1

    def _without_blank_rows(self, cells: pa.Table, numbers: pa.Array) -> _Part:
        filled = None
        for column in cells.columns:
            has_text = pc.binary_length(pc.utf8_ltrim(column, WHITE_SPACE)).cast(pa.bool_())
            filled = has_text if filled is None else pc.or_(filled, has_text)
            if pc.all(filled, min_count=0).as_py():
                return cells, numbers
        return cells.filter(filled), numbers.filter(filled)


def _as_one_value(data: pa.Buffer) -> pa.Array:
    offsets = pa.arange(0, 2 * data.size, data.size).buffers()[1]
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
