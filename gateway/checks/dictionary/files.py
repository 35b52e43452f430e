"""Finds the schema of each file, and reads files and frames in pieces."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from gateway.checks.dictionary.batches import Batch
from gateway.checks.dictionary.delimited import read_delimited
from gateway.checks.dictionary.json_lines import read_json_lines
from gateway.checks.dictionary.model import Schema
from gateway.checks.dictionary.records import loosely
from gateway.checks.dictionary.text import LoneRecord, Problem, TextFile
from gateway.checks.inputs import reading
from gateway.core.errors import BadInputError

Piece = Batch | Problem | LoneRecord
_CELLS_AT_ONCE = 1_000_000
_ROWS_A_THREAD = 32_768
_DELIMITED, _JSON_LINES, _PARQUET = (".tsv", ".csv", ".tab", ".txt"), (".jsonl", ".ndjson"), (".parquet", ".pq")
_FOUND_IN_FOLDERS = (".tsv", ".csv", *_JSON_LINES, *_PARQUET)


def data_files(path: str | os.PathLike[str]) -> list[Path]:
    """A file, or the data files below a folder."""
    path = Path(path).expanduser()
    if not path.exists():
        raise BadInputError(f"Cannot read {path}: there is no such file.")
    if not path.is_dir():
        return [path]
    found = [
        each
        for each in sorted(path.rglob("*"))
        if is_data_file(each)
        and not each.is_dir()
        and not any(part.startswith(".") for part in each.relative_to(path).parts)
    ]
    if not found:
        raise BadInputError(f"{path} holds no {', '.join(_FOUND_IN_FOLDERS)} file.")
    return found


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


def is_data_file(path: Path) -> bool:
    return _suffix(path) in _FOUND_IN_FOLDERS


def schema_of_file(path: Path, schemas: Collection[str]) -> str | None:
    """By the file's name, or else its folder's."""
    return schema_named(stem(path), schemas) or schema_named(path.parent.name, schemas)


def stem(path: Path) -> str:
    return path.name.partition(".")[0]  # no schema's name has a dot


def read_file(path: Path, schema: Schema, base: int, encoding: str) -> Iterator[Piece]:
    text, suffix = TextFile(path, encoding, schema.name, base), _suffix(path)
    with reading(path):
        if suffix in _DELIMITED:
            yield from read_delimited(text, schema.positions)
        elif suffix in _JSON_LINES:
            yield from read_json_lines(text, schema)
        elif suffix in _PARQUET:
            yield from read_frame(_parquet_batches(path), base)
        else:
            raise BadInputError(f"Cannot read {path}: save it as one of {', '.join(_FOUND_IN_FOLDERS)}.")


def read_rows(rows: Any, base: int) -> Iterator[Batch | LoneRecord]:
    rows = arrow_or_records(rows)
    if is_records(rows):
        return (LoneRecord(place, record) for place, record in enumerate(rows, base + 1))
    return read_frame(rows, base)


def is_records(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and all(isinstance(each, Mapping) for each in rows)


def arrow_or_records(rows: Any) -> Any:
    """Arrow cannot hold a pandas column of mixed types, which is just what a check should find."""
    from gateway.io.sources import is_pandas, to_table

    if not is_pandas(rows):
        return rows
    try:
        return to_table(rows)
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
    from gateway.io.sources import to_rows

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


def _parquet_batches(path: Path) -> pa.RecordBatchReader:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    # pandas stores a frame's own index as a column, which is no part of the data.
    names = [name for name in file.schema_arrow.names if not re.fullmatch(r"__index_level_\d+__", name)]
    schema = pa.schema([field for field in file.schema_arrow if field.name in names])
    return pa.RecordBatchReader.from_batches(
        schema, (batch.select(names) for batch in file.iter_batches(_ROWS_A_THREAD))
    )


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
