"""Finds the schema of each file, and reads files and frames in pieces."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from gateway.checks.dictionary.batches import Batch
from gateway.checks.dictionary.findings import Finding, Reason, line_finding
from gateway.checks.dictionary.json_lines import LoneRecord, read_json_lines
from gateway.checks.dictionary.model import Schema
from gateway.checks.dictionary.records import loosely
from gateway.core.errors import BadInputError
from gateway.core.text import WHITE_SPACE
from gateway.io.batches import parquet_batches
from gateway.io.csv_cells import read_cells
from gateway.io.csv_layout import layout_by_names
from gateway.io.folders import data_files
from gateway.io.formats import format_of, reading
from gateway.io.frames import is_pandas, to_rows, to_table
from gateway.io.text_files import BadLine, TextFile, mended

_CELLS_AT_ONCE = 1_000_000
_ROWS_A_THREAD = 32_768


@dataclass(frozen=True)
class Problem:
    """Something wrong with a line, rather than with its record."""

    place: int
    finding: Finding


Piece = Batch | Problem | LoneRecord


def schema_files(source: str | os.PathLike[str], schemas: Collection[str]) -> list[Path]:
    """A file, or the data files below a folder."""
    path = Path(source).expanduser()
    if not path.exists():
        raise BadInputError(f"Cannot read {path}: there is no such file.")
    return data_files(path, lambda each: schema_named(stem(each), schemas)) if path.is_dir() else [path]


def schema_named(name: str, schemas: Collection[str]) -> str | None:
    """The schema that a file or table is named after. Case, punctuation, a plural and a trailing number may differ."""
    if name in schemas:
        return name
    for spelling in (name, re.sub(r"[\W_]+[0-9][\W_0-9]*$", "", name)):
        for endings in (("",), ("s", "es")):
            found = [schema for schema in schemas if loosely(spelling) in [loosely(schema) + each for each in endings]]
            if len(found) > 1:
                raise BadInputError(f"{name} could be {' or '.join(found)}. Write SCHEMA={name} to choose.")
            if found:
                return found[0]
    return None


def best_named(tables: Collection[str], schemas: Collection[str]) -> dict[str, str]:
    """The table for each schema. A numbered table may be a backup, so only plurals count as the same name."""
    found = {}
    for schema in schemas:
        for spellings in ([loosely(schema)], [loosely(schema) + "s", loosely(schema) + "es"]):
            alike = [
                table for table in tables if loosely(table) in spellings and schema_named(table, schemas) == schema
            ]
            if len(alike := [schema] if schema in tables else alike) > 1:
                raise BadInputError(f"{schema} could be {' or '.join(alike)}. Write {schema}=TABLE to choose.")
            if alike:
                found[schema] = alike[0]
                break
    return found


def schema_of_file(path: Path, schemas: Collection[str]) -> str | None:
    """By the file's name, or else its folder's."""
    return schema_named(stem(path), schemas) or schema_named(path.parent.name, schemas)


def stem(path: Path) -> str:
    return path.name.partition(".")[0]  # no schema's name has a dot


def read_file(path: Path, schema: Schema, base: int, encoding: str) -> Iterator[Piece]:
    file, format_ = TextFile(path, encoding), format_of(path)
    with reading(path):
        if format_ == "parquet":
            yield from read_frame(parquet_batches(path, _ROWS_A_THREAD), base)
            return
        for piece in (_read_csv if format_ == "csv" else read_json_lines)(file, schema, base):
            if isinstance(piece, BadLine):
                reason = Reason.MALFORMED_ROW if piece.problem else Reason.INVALID_ENCODING
                finding = line_finding(
                    schema.name, reason, mended(piece.text), piece.problem or f"is not {file.expected}"
                )
                yield Problem(base + piece.number, finding)
            else:
                yield piece


def _read_csv(file: TextFile, schema: Schema, base: int) -> Iterator[Batch | BadLine]:
    fields, wanted = schema.positions, set(map(loosely, schema.positions))
    if not (layout := layout_by_names(file, lambda cells: len(wanted.intersection(map(loosely, cells))))):
        raise BadInputError(f"{file.path} has no header: no line near its top names any of {', '.join(fields)}.")
    header = [cell if cell in fields else cell.strip(WHITE_SPACE) for cell in layout.header]
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise BadInputError(f"{file.path}, line {layout.titles + 1}: the header has {count} columns named {name}.")
    names = [name or f"(column {number})" for number, name in enumerate(header, 1)]
    for part in read_cells(file, replace(layout, rows=[names]), base):
        yield part if isinstance(part, BadLine) else Batch(*part, unnamed=set(names) - set(header))


def read_rows(rows: Any, base: int) -> Iterator[Batch | LoneRecord]:
    rows = arrow_or_records(rows)
    if is_records(rows):
        return (LoneRecord(place, record) for place, record in enumerate(rows, base + 1))
    return read_frame(rows, base)


def is_records(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and all(isinstance(each, Mapping) for each in rows)


def arrow_or_records(rows: Any) -> Any:
    """Arrow cannot hold a pandas column of mixed types, which is just what a check should find."""
    if not is_pandas(rows):
        return rows
    try:
        return to_table(rows, raw=True)
    except BadInputError:
        if not rows.columns.is_unique:
            raise
        return rows.rename(columns=str).astype(object).where(rows.notna().to_numpy(), None).to_dict("records")


def read_frame(frame: Any, base: int) -> Iterator[Batch]:
    first = base + 1
    for table in frame_batches(frame):
        yield Batch(table, pa.arange(first, first + len(table)))
        first += len(table)


def frame_batches(frame: Any) -> Iterator[pa.Table]:
    """A frame or a stream of Arrow batches, in tables of a bounded size."""
    rows = to_rows(frame)
    most = max(_CELLS_AT_ONCE // max(len(rows.schema), 1), 1)
    pending: list[pa.RecordBatch] = []
    size = 0
    for batch in rows.to_batches() if isinstance(rows, pa.Table) else rows:
        for start in range(0, len(batch), step := min(most, _ROWS_A_THREAD)):
            pending.append(batch.slice(start, step))
            size += len(pending[-1])
            if size >= most:
                yield pa.Table.from_batches(pending)
                pending, size = [], 0
    if pending:
        yield pa.Table.from_batches(pending)
