"""Values as the REST API spells them."""

import base64
import datetime as dt
import gzip
import json
import math

import pyarrow as pa

from gateway.engines.bigquery.types import is_repeated, kind_of, result_schema
from tests.support.bigquery_service.googlesql import type_of


def json_rows(rows, fields):
    return [_record(row, fields) for row in rows.to_pylist()]


def parameter(declared):
    """A query parameter's type and value."""
    kind, value = declared["parameterType"], declared.get("parameterValue", {})
    if kind["type"] != "ARRAY":
        return type_of(kind), _parsed(value.get("value"), kind)
    element = kind["arrayType"]
    items = [_parsed(each.get("value"), element) for each in value.get("arrayValues", [])]
    return type_of(element | {"mode": "REPEATED"}), items


def from_json_lines(content, fields):
    """https://cloud.google.com/bigquery/docs/loading-data-cloud-storage-json"""
    lines = (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).splitlines()
    row = {"type": "RECORD", "fields": fields}
    return pa.Table.from_pylist([_loaded(json.loads(line), row) for line in lines], result_schema(fields))


def _loaded(value, field):
    if is_repeated(field):
        return [_loaded(item, field | {"mode": "NULLABLE"}) for item in value or ()]
    if value is not None and kind_of(field) == "STRUCT":
        return {each["name"]: _loaded(value.get(each["name"]), each) for each in field["fields"]}
    if value is not None and kind_of(field) == "JSON":
        return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return _parsed(value, field)


def _parsed(text, field):
    if text is None:
        return None
    parsers = {"BYTES": base64.b64decode, "TIME": dt.time.fromisoformat}
    if parse := parsers.get(kind_of(field)):
        return parse(text)
    return pa.scalar(str(text)).cast(result_schema([field | {"name": ""}]).types[0]).as_py()


def _record(row, fields):
    return {"f": [{"v": _cell(row[field["name"]], field)} for field in fields]}


def _cell(value, field):
    if is_repeated(field):
        return [{"v": _cell(item, field | {"mode": "NULLABLE"})} for item in value or ()]
    if value is None:
        return None
    match kind_of(field):
        case "STRUCT":
            return _record(value, field["fields"])
        case "BOOL":
            return str(value).lower()
        case "FLOAT64":
            return repr(value) if math.isfinite(value) else str(value).replace("inf", "Infinity").replace("nan", "NaN")
        case "NUMERIC" | "BIGNUMERIC":
            return f"{value:f}".rstrip("0").rstrip(".")
        case "BYTES":
            return base64.b64encode(value).decode()
        case "TIMESTAMP":
            return str((value - dt.datetime.fromtimestamp(0, dt.UTC)) // dt.timedelta(microseconds=1))
        case "DATE" | "TIME" | "DATETIME":
            return value.isoformat()
        case "INTERVAL":
            return _interval(*value)
        case _:
            return str(value)


def _interval(months, days, nanoseconds):
    seconds, fraction = divmod(abs(nanoseconds) // 1000, 10**6)
    clock = f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}" + (f".{fraction:06}" if fraction else "")
    return f"{'-' * (months < 0)}{abs(months) // 12}-{abs(months) % 12} {days} {'-' * (nanoseconds < 0)}{clock}"
