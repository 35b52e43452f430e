"""Reads JSON Lines. Unlike a table's, its records can differ in their keys and types."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Any

import msgspec
import pyarrow as pa

from gateway.checks.dictionary.batches import Batch
from gateway.checks.dictionary.model import Field, Schema
from gateway.io.text_files import BadLine, TextFile, mended

_SPELLED: dict[str, set[type]] = {
    "string": set(),
    "integer": {int, Decimal},
    "number": {int, Decimal},
    "boolean": {bool},
}
"""The JSON types that mean to a field just what their text does."""


@dataclass(frozen=True)
class LoneRecord:
    """A record that fits into no batch."""

    place: int
    record: dict[str, Any]


def read_json_lines(file: TextFile, schema: Schema, base: int) -> Iterator[Batch | BadLine | LoneRecord]:
    decode = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
    for lines in file.numbered_lines(scale=16):
        records, places = [], []
        for number, line in lines:
            if (text := mended(line)) != line:
                yield BadLine(number, line)
            try:
                if text and not text.isspace():
                    records.append(decode(text))
                    places.append(base + number)
            except (msgspec.DecodeError, RecursionError, ArithmeticError) as error:
                yield BadLine(number, line, f"is not a JSON object: {error}")
        columns = {field.name: _column(field, records) for field in schema.fields}
        if columns.keys() >= set().union(*records) and all(each is not None for each in columns.values()):
            yield Batch(pa.table(columns), pa.array(places, pa.int64()))
        else:
            yield from map(LoneRecord, places, records)


def _column(field: Field, records: list[dict[str, Any]]) -> pa.Array | None:
    """The field's cells as text or lists of text, or None if text cannot stand for all of them."""
    cells = [record.get(field.name) for record in records]
    types, spelled = set(map(type, cells)) - {type(None)}, _SPELLED[field.value_type] | {str}
    if types <= {str}:
        return pa.array(cells, pa.string())
    if not field.is_array and types <= spelled:
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    if field.is_array and types == {list} and set(map(type, chain.from_iterable(filter(None, cells)))) <= spelled:
        return pa.array([cell and list(map(str, cell)) for cell in cells], pa.list_(pa.string()))
    return None
