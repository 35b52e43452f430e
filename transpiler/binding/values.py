"""Reads values into the form that a `Constant` holds: from DuckDB's plan, or from Arrow."""

from __future__ import annotations

import re
from decimal import Context
from typing import Any

import pyarrow as pa

from transpiler.errors import TranspilationError
from transpiler.types import ANY, EXACT, FLOATS, Type, storage

_WIDE = Context(prec=80)
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_AS_PYTHON_READS_THEM = pa.types.is_integer, pa.types.is_floating, pa.types.is_string
_UNITS = {"TIMESTAMP": "us", "TIMESTAMP_S": "s", "TIMESTAMP_MS": "ms", "TIMESTAMP_NS": "ns", "TIMESTAMPTZ_NS": "ns"}


def from_plan(value: Any, type_: Type) -> Any:
    kind = type_.id
    if value is None:
        return None
    if kind in EXACT:
        return value if isinstance(value, int) else (value["upper"] << 64) + value["lower"]
    if kind in FLOATS:
        return float(value)
    if kind in _UNITS:
        return _microseconds(value, _UNITS[kind])
    if kind == "INTERVAL":
        return value["months"], value["days"], value["micros"]
    if kind == "BLOB":
        return re.sub(r"\\x(..)", lambda match: chr(int(match[1], 16)), value).encode("latin-1")
    if type_.children:
        items = [child.get("value") for child in value["children"]]
        types = type_.children * len(items) if kind == "LIST" else type_.children
        return tuple(map(from_plan, items, types))
    if kind not in ANY:
        storage(type_)
    return value


def from_arrow(array: pa.Array | pa.ChunkedArray, type_: Type) -> list[Any]:
    if isinstance(array, pa.ChunkedArray):
        return [value for chunk in array.chunks for value in from_arrow(chunk, type_)]
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if type_.id == "LIST":
        return [tuple(from_arrow(item.values, type_.element)) if item.is_valid else None for item in array]
    if type_.id == "STRUCT" and type_.children:
        fields = [from_arrow(array.field(index), child) for index, child in enumerate(type_.children)]
        return [row if item.is_valid else None for item, row in zip(array, zip(*fields, strict=True), strict=True)]
    storage(type_)  # refuses the types that BigQuery cannot hold
    if any(test(array.type) for test in _AS_PYTHON_READS_THEM):
        return list(array.to_pylist())
    return [_scalar(item, type_) if item.is_valid else None for item in array]


def _scalar(item: pa.Scalar, type_: Type) -> Any:
    arrow = item.type
    if pa.types.is_decimal(arrow):
        return int(item.as_py().scaleb(type_.scale, _WIDE))
    if pa.types.is_date(arrow):
        return item.value if pa.types.is_date32(arrow) else item.value // 86_400_000
    if pa.types.is_timestamp(arrow) or pa.types.is_time(arrow):
        return _microseconds(item.value, arrow.unit)
    if pa.types.is_duration(arrow):
        return 0, 0, _microseconds(item.value, arrow.unit)
    if pa.types.is_interval(arrow):
        months, days, nanoseconds = item.as_py()
        return months, days, _microseconds(nanoseconds, "ns")
    return item.as_py()


def _microseconds(ticks: int, unit: str) -> int:
    whole, rest = divmod(ticks * 10**6, _TICKS_PER_SECOND[unit])
    if rest:
        raise TranspilationError(
            "Type TIMESTAMP_NS", "BigQuery keeps time to the microsecond.", hint="use epoch nanoseconds in a BIGINT"
        )
    return whole
