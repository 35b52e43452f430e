"""Reads JSON Lines. Unlike a table's, its records can differ in their keys and types."""

from __future__ import annotations

import io
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

import msgspec
import pyarrow as pa

from gateway.checks.dictionary.batches import Batch
from gateway.checks.dictionary.model import Field, Schema
from gateway.checks.dictionary.text import LoneRecord, Problem, TextFile, mended
from gateway.core.errors import BadInputError

_SPELLED: dict[str, set[type]] = {
    "string": set(),
    "integer": {int, Decimal},
    "number": {int, Decimal},
    "boolean": {bool},
}
"""The JSON types that mean to a field just what their text does."""


def read_json_lines(file: TextFile, schema: Schema) -> Iterator[Batch | Problem | LoneRecord]:
    decode = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal).decode
    number = 0
    with file.open() as stream:
        for block in file.blocks(stream):
            if not number and "\0" in block[:4]:
                raise BadInputError(f"{file.path}, line 1: not {file.expected}.")
            records, places = [], []
            for line in io.StringIO(block.lstrip("\ufeff"), newline=""):
                number += 1
                if (text := mended(line)) != line:
                    yield file.badly_encoded(number, line)
                try:
                    if not text.isspace():
                        records.append(decode(text))
                        places.append(file.base + number)
                except (msgspec.DecodeError, RecursionError, ArithmeticError) as error:
                    yield file.malformed(number, line, f"is not a JSON object: {error}")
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
