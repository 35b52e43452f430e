"""Reads nodes or edges from Parquet."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.records import PropertyRecord
from gateway.checks.graph.staging import RUN_ELEMENTS, TEXT_FIELDS, Elements
from gateway.checks.graph.values import describe
from gateway.io.batches import parquet_batches

_Properties = tuple[list[int], pa.Array, list[Any]]
"""How many each element has, their names and their values."""


def read_parquet(path: Path, section: str | None) -> Iterator[Elements]:
    first_row = 1
    try:
        with parquet_batches(path, RUN_ELEMENTS) as batches:
            columns = batches.schema.names
            section = section or ("edges" if "relationship_name" in columns else "nodes")
            if missing := [name for name in TEXT_FIELDS[section] if name not in columns]:
                raise ValueError(f"{section} need the columns {missing}, but there are only {columns}")
            for batch in batches:
                texts = [_text(batch.column(name), name, first_row) for name in TEXT_FIELDS[section]]
                counts, names, values = _properties(batch, section, first_row)
                yield Elements(section, texts, pa.array(counts, pa.int64()), [names, *describe(values)])
                first_row += len(batch)
    except (ValueError, OverflowError, pa.ArrowException) as error:
        raise GraphInputError(f"{path}: {error}") from None


def _is_text(type_: pa.DataType) -> bool:
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def _text(column: pa.Array, name: str, first_row: int | None = None) -> pa.Array:
    type_ = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if column.null_count:
        row = f" in row {first_row + pc.index(column.is_null(), True).as_py()}" if first_row else ""
        raise ValueError(f"{name} is null{row}")
    if len(column) and not _is_text(type_):
        raise ValueError(f"{name} holds {type_}, not text")
    return column.cast(pa.string())


def _properties(batch: pa.RecordBatch, section: str, first_row: int) -> _Properties:
    """Those in `properties`, then those that have columns of their own."""
    others = [name for name in batch.schema.names if name not in (*TEXT_FIELDS[section], "labels", "properties")]
    loose = _from_columns({name: batch.column(name) for name in others}, len(batch))
    if "properties" not in batch.schema.names:
        return loose
    listed = _from_list(batch, first_row)
    if not loose[2]:
        return listed
    sides = [(counts, zip(names.to_pylist(), values, strict=True)) for counts, names, values in (listed, loose)]
    pairs = [next(side) for row in range(len(batch)) for counts, side in sides for _ in range(counts[row])]
    counts = list(map(sum, zip(listed[0], loose[0], strict=True)))
    return counts, pa.array([name for name, _ in pairs], pa.string()), [value for _, value in pairs]


def _from_list(batch: pa.RecordBatch, first_row: int) -> _Properties:
    column = batch.column("properties")
    type_ = column.type
    if pa.types.is_struct(type_):
        return _from_columns(dict(zip(type_.names, column.flatten(), strict=True)), len(batch))
    if isinstance(type_, pa.JsonType) or _is_text(type_):
        return _from_json(column.to_pylist(), first_row)
    if pa.types.is_map(type_):
        column = column.cast(pa.list_(pa.struct([("key", type_.key_type), ("value", type_.item_type)])))
    elif not (pa.types.is_list(type_) or pa.types.is_large_list(type_) or pa.types.is_null(type_)):
        raise ValueError(f"properties holds {type_}, not a list of name and value")
    if column.null_count == len(column) or not len(pairs := column.flatten()):
        return _from_columns({}, len(batch))
    name = "key" if pa.types.is_map(type_) else "name"
    if not pa.types.is_struct(pairs.type) or not {name, "value"} <= set(pairs.type.names):
        raise ValueError(f"properties holds {type_}, not a list of name and value")
    fields = dict(zip(pairs.type.names, pairs.flatten(), strict=True))
    counts = pc.list_value_length(column).fill_null(0).to_pylist()
    return counts, _text(fields[name], "a property's name"), _values(fields["value"])


def _values(column: pa.Array) -> list[Any]:
    if not isinstance(column.type, pa.JsonType):
        return column.to_pylist()  # type: ignore[no-any-return]
    texts = column.storage.fill_null("null").to_pylist()
    try:
        return list(map(msgspec.json.decode, texts))
    except msgspec.MsgspecError:  # such as NaN
        return list(map(json.loads, texts))


def _from_columns(columns: dict[str, pa.Array], length: int) -> _Properties:
    """A column for each property, null where an element lacks it."""
    counts, names, values = [0] * length, [], []
    for row, cells in enumerate(zip(*map(_values, columns.values()), strict=True)):
        for name, value in zip(columns, cells, strict=True):
            if value is not None:
                counts[row] += 1
                names.append(name)
                values.append(value)
    return counts, pa.array(names, pa.string()), values


def _from_json(texts: list[str | None], first_row: int) -> _Properties:
    lists = []
    for row, text in enumerate(texts, first_row):
        try:
            lists.append(msgspec.convert(json.loads(text or "[]"), list[PropertyRecord]))
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise ValueError(f"properties in row {row}: {error}") from None
    properties = [prop for each in lists for prop in each]
    names = pa.array([prop.name for prop in properties], pa.string())
    return list(map(len, lists)), names, [prop.value for prop in properties]
