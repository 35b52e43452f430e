"""BigQuery's column types in Arrow, and Arrow's in BigQuery."""

from __future__ import annotations

import datetime
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

import pyarrow as pa

from gateway.core.errors import UnsupportedError
from gateway.engines.bigquery.api import Resource

# https://cloud.google.com/bigquery/docs/schemas#column_names
COLUMN_NAME = re.compile(
    r"(?!_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_(?:SEQUENCE_NUMBER|TYPE|TIMESTAMP))"
    r"[\w &%=+:'<>#|-]{1,300}",
    re.IGNORECASE,
)
_ALIASES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_SCALARS = {
    "BOOL": pa.bool_(),
    "INT64": pa.int64(),
    "FLOAT64": pa.float64(),
    "NUMERIC": pa.decimal128(38, 9),
    "BIGNUMERIC": pa.decimal256(76, 38),
    "STRING": pa.string(),
    "BYTES": pa.binary(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "DATETIME": pa.timestamp("us"),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
    "INTERVAL": pa.month_day_nano_interval(),
    "JSON": pa.string(),
    "GEOGRAPHY": pa.string(),
}
_DUCKDB_DIGITS = 38


def kind_of(field: Resource) -> str:
    """The GoogleSQL name of a column's type, or of its elements' type."""
    kind: str = field["type"].upper()
    return _ALIASES.get(kind, kind)


def is_repeated(field: Resource) -> bool:
    return field.get("mode") == "REPEATED"


def leaves(fields: Sequence[Resource]) -> Iterator[Resource]:
    for field in fields:
        yield from leaves(field["fields"]) if kind_of(field) == "STRUCT" else [field]


def declared_type(field: Resource) -> str:
    """As DDL writes it, without precisions and lengths."""
    text = kind_of(field)
    if text == "STRUCT":
        text += "<" + ", ".join(f"{member['name']} {declared_type(member)}" for member in field["fields"]) + ">"
    elif text == "RANGE":
        text += f"<{kind_of(field['rangeElementType'])}>"
    return f"ARRAY<{text}>" if is_repeated(field) else text


def result_schema(fields: Sequence[Resource]) -> pa.Schema:
    """The types in which a result's rows arrive, by any route."""
    return pa.schema((field["name"], _arrow_type(field, _result_type)) for field in fields)


def table_schema(fields: Sequence[Resource]) -> tuple[pa.Schema, dict[str, str]]:
    """A table's columns as DuckDB would hold them, and why those that it could not hold may not be read."""
    columns, unsupported = [], {}
    for field in fields:
        if reason := next(filter(None, map(_why_unsupported, leaves([field]))), None):
            unsupported[field["name"]] = reason
        arrow_type = pa.string() if reason else _arrow_type(field, _duckdb_type)
        columns.append(pa.field(field["name"], arrow_type, nullable=field.get("mode") != "REQUIRED"))
    return pa.schema(columns), unsupported


def stored_field(name: str, arrow_type: pa.DataType) -> Resource:
    """The BigQuery column that holds Arrow's values exactly. Raises `UnsupportedError` if there is none."""
    types = pa.types
    if types.is_dictionary(arrow_type):
        return stored_field(name, arrow_type.value_type)
    if types.is_list(arrow_type) or types.is_large_list(arrow_type) or types.is_fixed_size_list(arrow_type):
        element = stored_field(name, arrow_type.value_type)
        if is_repeated(element):
            raise UnsupportedError("BigQuery has no lists of lists.")
        return element | {"mode": "REPEATED"}
    if types.is_struct(arrow_type) and arrow_type.num_fields:
        return {"name": name, "type": "RECORD", "fields": [stored_field(each.name, each.type) for each in arrow_type]}
    if types.is_decimal(arrow_type) and 0 <= arrow_type.scale <= arrow_type.precision <= _DUCKDB_DIGITS:
        fits = arrow_type.scale <= 9 and arrow_type.precision - arrow_type.scale <= 29
        digits = {"precision": str(arrow_type.precision), "scale": str(arrow_type.scale)}
        return {"name": name, "type": "NUMERIC" if fits else "BIGNUMERIC", **digits}
    if types.is_timestamp(arrow_type):
        return {"name": name, "type": "TIMESTAMP" if arrow_type.tz else "DATETIME"}
    for kind, tests in {
        "BOOL": [types.is_boolean],
        "INT64": [types.is_integer, types.is_null],
        "FLOAT64": [types.is_floating],
        "STRING": [types.is_string, types.is_large_string, types.is_string_view],
        "BYTES": [types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary],
        "DATE": [types.is_date],
        "TIME": [types.is_time],
        "JSON": [lambda each: isinstance(each, pa.JsonType)],
    }.items():
        if any(test(arrow_type) for test in tests):
            return {"name": name, "type": kind}
    raise UnsupportedError(f"BigQuery cannot load {arrow_type} values.")


def value_text(value: object) -> str | None:
    """The client's own classes write years before 1000 unpadded, and small decimals with an exponent."""
    match value:
        case None:
            return None
        case bool():
            return str(value).lower()
        case bytes():
            return b64encode(value).decode()
        case Decimal():
            return format(value, "f")
        case datetime.datetime() if value.tzinfo:
            return str(value.astimezone(datetime.UTC))
        case _:
            return str(value)


def _arrow_type(field: Resource, scalar_type: Callable[[Resource], pa.DataType]) -> pa.DataType:
    if kind_of(field) == "STRUCT":
        element = pa.struct((member["name"], _arrow_type(member, scalar_type)) for member in field["fields"])
    else:
        element = scalar_type(field)
    return pa.list_(element) if is_repeated(field) else element


def _result_type(field: Resource) -> pa.DataType:
    kind = kind_of(field)
    if kind == "RANGE":
        return pa.struct(dict.fromkeys(("start", "end"), _result_type(field["rangeElementType"])))
    if kind not in _SCALARS or _has_picoseconds(field):
        raise UnsupportedError(f"The result's column {field['name']} has no Arrow type. Cast it to STRING.")
    return _SCALARS[kind]


def _duckdb_type(field: Resource) -> pa.DataType:
    kind = kind_of(field)
    if kind.endswith("NUMERIC") and "precision" in field:
        return pa.decimal128(int(field["precision"]), int(field.get("scale", 0)))
    return pa.json_() if kind == "JSON" else _SCALARS[kind]


def _why_unsupported(field: Resource) -> str | None:
    kind = kind_of(field)
    if kind == "GEOGRAPHY" or kind not in _SCALARS:
        return f"DuckDB has no type that behaves as BigQuery's {kind} does."
    if kind == "BIGNUMERIC" and int(field.get("precision", 76)) > _DUCKDB_DIGITS:
        return f"This BIGNUMERIC may hold more than the {_DUCKDB_DIGITS} digits of DuckDB's DECIMAL."
    if field.get("collation") not in (None, "", "binary"):
        return f"Its collation, {field['collation']}, compares and sorts text differently from DuckDB."
    if _has_picoseconds(field):
        return "DuckDB's TIMESTAMPTZ cannot hold its picoseconds."
    return None


def _has_picoseconds(field: Resource) -> bool:
    return int(field.get("timestampPrecision", 6)) > 6
