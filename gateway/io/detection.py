"""Settles, once for each version of a table's files, the SQL that reads them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import duckdb
import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.core.text import sql_name, sql_text
from gateway.io.batches import BATCH_ROWS
from gateway.io.database import converter
from gateway.io.files import File, select_of
from gateway.io.folders import check_one_table, kind_of, partition_keys
from gateway.io.formats import format_of, reading
from gateway.io.tables import found_files

_SCHEMAS = """
SELECT list(file_name ORDER BY file_name) AS names FROM (
    SELECT file_name,
        list((name, type, converted_type, scale, precision, logical_type, num_children) ORDER BY column_id)
    FROM {} GROUP BY file_name
) AS files(file_name, columns) GROUP BY columns ORDER BY names
"""
_OPTIONS_OF_PARTS = {"hive_partitioning", "hive_types", "hive_types_autocast", "union_by_name", "filename"}
_OPTIONS_OF_VALUES = {"types", "dateformat", "timestampformat", "thousands", "decimal_separator", "nullstr"}
_CSV_OPTIONS = _OPTIONS_OF_PARTS | _OPTIONS_OF_VALUES | {"header", "delim"}
"""With any other, the user has taken the file in hand, and DuckDB alone reads it."""
_SYNONYMS = {"dtypes": "types", "column_types": "types", "sep": "delim", "date_format": "dateformat"}


def settled_select(file: File, cursor: duckdb.DuckDBPyConnection, root: Path | None = None) -> str:
    """`root` is the folder or pattern whose files these are."""
    given = {_SYNONYMS.get(name.lower(), name.lower()): value for name, value in file.options.items()}
    of_parts = {name: given.pop(name) for name in sorted(_OPTIONS_OF_PARTS.intersection(given))}
    inside, above = partition_keys(file.paths, root) if root else (set(), set())
    if root or len(file.paths) == 1:
        of_parts.setdefault("hive_partitioning", bool(inside))
    parts = replace(file, options=of_parts)
    match file.format or format_of(file.paths[0]):
        case "csv" if given.keys() <= _CSV_OPTIONS and len(str(given.get("delim", "")).replace("\\t", "\t")) < 2:
            from gateway.io.csv_types import select_csv

            select = select_csv(parts, given, cursor)
        case "json" if not given:
            select = _select_json(parts, cursor)
        case "parquet" if root and len(file.paths) > 1 and not given:
            select = _select_parquet(parts, cursor)
        case _:
            select = replace(file, options=({"union_by_name": True} if root else {}) | of_parts | given).select
    if inside and above:  # DuckDB takes keys from the whole of a path
        own = replace(file, path=file.paths[0], options={"hive_partitioning": False}).types(cursor)
        for key in above & {*inside, *map(str.lower, own)}:
            raise BadInputError(f"A folder above {root} is named {key}=..., which hides its column {key}. Rename it.")
        return f"SELECT * EXCLUDE ({', '.join(map(sql_name, sorted(above)))}) FROM ({select})"
    return select


def read_batches(file: File) -> pa.RecordBatchReader:
    cursor, (found, root) = converter("UTC"), found_files(file)
    with reading(file.path):
        reader = cursor.sql(settled_select(found, cursor, root)).to_arrow_reader(BATCH_ROWS)

    def batches() -> Iterator[pa.RecordBatch]:
        with cursor, reading(file.path):
            yield from reader

    return pa.RecordBatchReader.from_batches(reader.schema, batches())


def _select_parquet(file: File, cursor: duckdb.DuckDBPyConnection) -> str:
    groups = [names for (names,) in cursor.sql(_SCHEMAS.format(File(file.paths).call("parquet_schema"))).fetchall()]
    if len(groups) == 1:
        return file.select
    # Without union_by_name, DuckDB casts later files to the first one's types and drops their other columns.
    union = file.with_options(union_by_name=True)
    alike = [File(names, "parquet", {"hive_partitioning": False}) for names in groups]
    types = [each.types(cursor) for each in alike]
    check_one_table({path: own for each, own in zip(alike, types, strict=True) for path in each.paths})
    texts = {name.lower(): (name, type_) for name, type_ in union.types(cursor).items() if "VARCHAR" in type_[:7]}
    refused = {}
    for each, own in zip(alike, types, strict=True):
        for name, type_ in own.items():
            spelt, text = texts.get(name.lower(), (name, type_))
            if (
                text != type_
                and cursor.sql(f"FROM {each.reader} WHERE {sql_name(name)} IS NOT NULL LIMIT 1").fetchall()
            ):
                problem = f"Cannot read {each.paths[0]}: column {name} is {type_} there, and text in other files."
                refused[spelt] = _refusal(name, text, problem)
    return select_of(union.types(cursor), refused, union.reader)


def _select_json(file: File, cursor: duckdb.DuckDBPyConnection) -> str:
    from gateway.io import csv_values

    openings = {path: _opening(path) for path in file.paths}
    if not (paths := [path for path in file.paths if openings[path] is not None]):
        raise BadInputError(f"{file.paths[0]} is empty.")
    file = replace(file, path=paths, format="json").with_options(maximum_sample_files=-1)
    if len(kinds := {(kind_of(path), openings[path]): path for path in paths}) > 1:
        alone = file.with_options(hive_partitioning=False)
        check_one_table({path: replace(alone, path=path).types(cursor) for path in kinds.values()})
    whole = file.with_options(sample_size=-1)  # a key or a fraction that first shows after the sample would be lost
    try:
        types = whole.with_options(hive_partitioning=False, filename=False).types(cursor)
    except duckdb.InvalidInputException as error:
        for path in [path for path in paths if f'Malformed JSON in file "{path}"' in str(error)]:
            _name_malformed_line(path)
        raise
    # Given the columns, DuckDB samples no more, but then it neither renames keys nor tries other spellings of a date.
    is_plain = "json" not in types and not any(
        re.search(r"_\d+$|^C\d+$", name) or re.search(r"[( ](DATE|TIMESTAMP)|(DATE|TIMESTAMP)\[", type_)
        for name, type_ in types.items()
    )
    refused = {}
    for name in [name for name, type_ in types.items() if type_ in ("DATE", "TIMESTAMP")]:
        texts = file.with_options(columns={name: "VARCHAR"}, format="auto")
        sample = f"SELECT {sql_name(name)} FROM {texts.reader} WHERE {sql_name(name)} NOTNULL LIMIT 2048"
        cells = [cell for (cell,) in cursor.sql(sample).fetchall()]
        is_plain &= all(re.match(r"\d{4}-", cell) for cell in cells)
        if cell := csv_values.date_with_two_readings(cells):
            problem = (
                f"Cannot read {os.path.commonpath(paths)}: column {name} has '{cell}', and its dates read in more than "
                "one order. Save them as 2026-01-31, or give gateway.File a dateformat."
            )
            refused[name] = _refusal(name, types[name], problem)
    file = file.with_options(columns=types, format="auto") if is_plain else whole
    return select_of(file.types(cursor), refused, file.reader) if refused else file.select


def _name_malformed_line(path: Path) -> None:
    """DuckDB counts values, or else the lines that are not blank."""
    from gateway.io.text_files import TextFile

    decoder, text, start = json.JSONDecoder(), "", 0
    for number, line in chain.from_iterable(TextFile(path).numbered_lines()):
        text, start = f"{text}{line}\n", start if text else number
        if not line.startswith((" ", "\t")) or start == number:  # an indented value goes on
            try:
                while text := text.strip():
                    text = text[decoder.raw_decode(text)[1] :]
            except json.JSONDecodeError as error:
                if error.pos < len(text):
                    raise BadInputError(f"{path}, line {start + error.lineno - 1}: not JSON: {error.msg}.") from None
                text += "\n"
    if text:
        raise BadInputError(f"{path}, line {start}: a JSON value starts here and does not end.")


def _opening(path: Path) -> str | None:
    """A JSON file's first key, which tells cheaply whether it is like another. None if the file is empty."""
    from gateway.io.text_files import TextFile

    with TextFile(path).open() as stream:
        start = stream.read(4096)
    if key := re.match(r'[^"]*\{\s*"([^"]*)', start):
        return key[1]
    return "" if start.strip() or len(start) == 4096 else None


def _refusal(column: str, type_: str, problem: str) -> str:
    """It stops only the queries that read the column."""
    return f"CASE WHEN {sql_name(column)} IS NOT NULL THEN error({sql_text(problem)}) END::{type_}"
