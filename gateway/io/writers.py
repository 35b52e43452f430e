"""Writes batches as Parquet, CSV or JSON Lines, in bounded memory."""

from __future__ import annotations

import csv
import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from gateway.core.documents import replacing
from gateway.core.errors import BadInputError
from gateway.core.text import FORMULA_START, PLAIN_NUMBER, for_spreadsheet, sql_name, sql_text
from gateway.io.batches import chunks, text_bytes, working_ahead
from gateway.io.database import converter, submit
from transpiler import unique_names

Writer = Callable[[Iterable[pa.RecordBatch], pa.Schema, BinaryIO, str], None]
_STRING_OR_NON_FINITE = re.compile(rb'"(?:\\.|[^"\\])*+"|(-?Infinity|NaN)')
_NEEDS_QUOTES = r'[",;\t\r\n]|^$'
_DICTIONARY_BYTES = 2**17
"""Arrow's default keeps trying a dictionary on columns of distinct values, which makes files slower and larger."""
_CHUNKS_AT_ONCE = min(os.cpu_count() or 1, 4)


def writer_for(path: str | os.PathLike[str]) -> Writer:
    writers: dict[str, Writer] = {".parquet": write_parquet, ".csv": write_csv, ".jsonl": write_jsonl}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise BadInputError(f"Cannot write {path}: the name must end in {', '.join(writers)}.")
    return writers[suffix]


def save(
    write: Writer, batches: Iterable[pa.RecordBatch], schema: pa.Schema, path: str | os.PathLike[str], time_zone: str
) -> None:
    with replacing(path) as draft, draft.open("wb") as sink:
        write(batches, schema, sink, time_zone)


def write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, sink: BinaryIO, time_zone: str) -> None:
    from pyarrow import parquet

    names = unique_names(schema.names)
    try:
        renamed = pa.schema(zip(names, schema.types, strict=True), schema.metadata)
        writer = parquet.ParquetWriter(sink, renamed, compression="zstd", **_encodings(renamed))
    except pa.ArrowNotImplementedError as error:
        raise BadInputError(f"Parquet cannot hold a column exactly ({error}). Cast it, or use epoch().") from None
    tables = (chunk.rename_columns(names).cast(writer.schema) for chunk in chunks(batches, schema))
    with writer, working_ahead((partial(writer.write_table, table) for table in tables), depth=2) as written:
        deque(written, maxlen=0)  # one thread encodes while this one reads on


def _encodings(schema: pa.Schema) -> dict[str, Any]:
    """Times lie close together, so their differences take a third of the time to write, and far less room."""
    if any(type_.num_fields for type_ in schema.types):  # Arrow would need the path of each nested value
        return {"dictionary_pagesize_limit": _DICTIONARY_BYTES}
    times = {field.name: "DELTA_BINARY_PACKED" for field in schema if pa.types.is_timestamp(field.type)}
    others = [name for name in schema.names if name not in times]
    return {"dictionary_pagesize_limit": _DICTIONARY_BYTES, "use_dictionary": others, "column_encoding": times}


def write_csv(batches: Iterable[pa.RecordBatch], schema: pa.Schema, sink: BinaryIO, time_zone: str) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe. NULL is nothing, and empty text is `""`."""
    header = io.StringIO()
    csv.writer(header).writerow(map(for_spreadsheet, schema.names))
    sink.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")

    def line(chunk: pa.Table) -> str:
        return ", ',', ".join(_csv_cell(f"c{index}::VARCHAR", column) for index, column in enumerate(chunk.columns))

    sink.writelines(_lines(batches, schema, line, time_zone))


def write_jsonl(batches: Iterable[pa.RecordBatch], schema: pa.Schema, sink: BinaryIO, time_zone: str) -> None:
    sink.writelines(json_lines(batches, schema, time_zone))


def json_lines(batches: Iterable[pa.RecordBatch], schema: pa.Schema, time_zone: str) -> Iterator[bytes]:
    """JSON has no NaN or infinity, so these become the strings that BigQuery uses."""
    members = ", ".join(f"{sql_name(name)} := c{index}" for index, name in enumerate(unique_names(schema.names)))
    for text in map(bytes, _lines(batches, schema, lambda _: f"to_json(struct_pack({members}))::VARCHAR", time_zone)):
        if b"NaN" in text or b"Infinity" in text:
            text = _STRING_OR_NON_FINITE.sub(lambda found: b'"%s"' % found[1] if found[1] else found[0], text)
        yield text


def _is_plain_text(column: pa.ChunkedArray) -> bool:
    """One pass over its bytes spares codes and symbols the patterns."""
    import pyarrow.compute as pc

    if column.type != pa.string() or pc.min(pc.binary_length(column)).as_py() == 0:
        return False
    texts = (bytes(text_bytes(chunk)) for chunk in column.chunks)
    return not any(byte in text for text in texts for byte in b'",;\t\r\n=+-@')


def _csv_cell(text: str, column: pa.ChunkedArray) -> str:
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type) or _is_plain_text(column):
        return text
    is_formula = f"regexp_matches({text}, '{FORMULA_START}') AND NOT regexp_matches({text}, '{PLAIN_NUMBER}')"
    needs_quotes = f"regexp_matches({text}, {sql_text(_NEEDS_QUOTES)})"
    rest = f"""replace({text}, '"', '""') || '"' """
    return f"""CASE WHEN {is_formula} THEN '"''' || {rest} WHEN {needs_quotes} THEN '"' || {rest} ELSE {text} END"""


def _lines(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, line: Callable[[pa.Table], str], time_zone: str
) -> Iterator[pa.Buffer]:
    """DuckDB spells a chunk on one thread, so a few chunks are under way at once."""

    def spelled(chunk: pa.Table) -> list[pa.Buffer]:
        with converter(time_zone) as cursor:
            cursor.register("chunk", chunk.rename_columns([f"c{index}" for index in range(len(schema))]))
            lines = submit(cursor, f"SELECT concat({line(chunk)}, chr(10)) FROM chunk", None, "arrow").arrow_table()
            return list(map(text_bytes, lines.column(0).chunks))

    tasks = (partial(spelled, chunk) for chunk in chunks(batches, schema))
    with working_ahead(tasks, _CHUNKS_AT_ONCE, threads=_CHUNKS_AT_ONCE) as spellings:
        yield from chain.from_iterable(spellings)
