"""Turns a JSON page of rows into an Arrow batch, a column at a time.

The client's own decoder builds a Python object for each cell, and guesses the types anew on each page that
has an INTERVAL. Here Arrow parses the text, and the job's schema alone decides the types.
"""

from __future__ import annotations

import itertools
import re
from base64 import b64decode
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from gateway.engines.bigquery.api import Resource
from gateway.engines.bigquery.types import is_repeated, kind_of

_INTERVAL = re.compile(r"([+-]?)(\d+)-(\d+) ([+-]?\d+) ([+-]?)(\d+):(\d+):(\d+)\.?(\d*)")


def decode_page(rows: Sequence[Resource], fields: Sequence[Resource], schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(_members(rows, fields, schema.types), schema=schema)


def _members(
    rows: Sequence[Resource | None], fields: Sequence[Resource], types: Sequence[pa.DataType]
) -> list[pa.Array]:
    return [
        _column([row["f"][index]["v"] if row else None for row in rows], field, arrow_type)
        for index, (field, arrow_type) in enumerate(zip(fields, types, strict=True))
    ]


def _column(cells: list[Any], field: Resource, arrow_type: pa.DataType) -> pa.Array:
    if is_repeated(field):
        lists = [cell or () for cell in cells]
        items = [item["v"] for each in lists for item in each]
        offsets = pa.array(itertools.accumulate(map(len, lists), initial=0), pa.int32())
        return pa.ListArray.from_arrays(offsets, _column(items, field | {"mode": "NULLABLE"}, arrow_type.value_type))
    match kind_of(field):
        case "STRUCT":
            members = _members(cells, field["fields"], [member.type for member in arrow_type])
            nulls = pa.array([cell is None for cell in cells], pa.bool_())
            return pa.StructArray.from_arrays(members, fields=list(arrow_type), mask=nulls)
        case "RANGE":
            bounds = [{"name": name, **field["rangeElementType"]} for name in ("start", "end")]
            return _column([cell and _range(cell) for cell in cells], {"type": "STRUCT", "fields": bounds}, arrow_type)
        case "BYTES":
            return pa.array([None if cell is None else b64decode(cell) for cell in cells], arrow_type)
        case "INTERVAL":
            return pa.array([cell and _interval(cell) for cell in cells], arrow_type)
        case "TIMESTAMP":
            return pa.array(cells, pa.string()).cast(pa.int64()).cast(arrow_type)
        case "TIME":
            moments = pa.array([cell and f"1970-01-01T{cell}" for cell in cells], pa.string())
            return moments.cast(pa.timestamp("us")).cast(arrow_type)
        case _:
            return pa.array(cells, pa.string()).cast(arrow_type)


def _range(text: str) -> Resource:
    return {"f": [{"v": None if bound in ("UNBOUNDED", "NULL") else bound} for bound in text[1:-1].split(", ")]}


def _interval(text: str) -> tuple[int, int, int]:
    found = _INTERVAL.fullmatch(text)
    if not found:
        raise pa.ArrowInvalid(f"{text!r} is not an interval")
    month_sign, years, months, days, time_sign, hours, minutes, seconds, fraction = found.groups()
    nanoseconds = ((int(hours) * 60 + int(minutes)) * 60 + int(seconds)) * 10**9 + int(fraction.ljust(9, "0"))
    return int(f"{month_sign}{int(years) * 12 + int(months)}"), int(days), int(f"{time_sign}{nanoseconds}")
