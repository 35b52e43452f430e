"""Types and literals as Substrait messages.

Structs are a user-defined type, since DuckDB's have field names. Any other type that Substrait lacks, such as HUGEINT
or JSON, is the user-defined `named_type`. Unsigned integers are type variation 1, as Arrow and DataFusion read them.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from substrait import algebra_pb2 as algebra
from substrait import type_pb2

from transpiler.types import HUGEINT, JSON, VARCHAR, Type, decimal, list_of

UNSIGNED = 1
NAMED_STRUCT, NAMED_TYPE = 1, 2
USER_TYPES = {NAMED_STRUCT: "named_struct", NAMED_TYPE: "named_type"}
_CARRIERS = {HUGEINT: decimal(38, 0), JSON: VARCHAR}
"""The types in which the literals of named types are written."""

_SIGNED = {"TINYINT": "i8", "SMALLINT": "i16", "INTEGER": "i32", "BIGINT": "i64"}
# The message's field, its variation, and its precision.
_SIMPLE: dict[Type, tuple[str, int, int | None]] = {
    **{Type(name): (kind, 0, None) for name, kind in _SIGNED.items()},
    **{Type(f"U{name}"): (kind, UNSIGNED, None) for name, kind in _SIGNED.items()},
    Type("BOOLEAN"): ("bool", 0, None),
    Type("FLOAT"): ("fp32", 0, None),
    Type("DOUBLE"): ("fp64", 0, None),
    Type("VARCHAR"): ("string", 0, None),
    Type("BLOB"): ("binary", 0, None),
    Type("DATE"): ("date", 0, None),
    Type("TIME"): ("precision_time", 0, 6),
    Type("TIMESTAMP_S"): ("precision_timestamp", 0, 0),
    Type("TIMESTAMP_MS"): ("precision_timestamp", 0, 3),
    Type("TIMESTAMP"): ("precision_timestamp", 0, 6),
    Type("TIMESTAMP_NS"): ("precision_timestamp", 0, 9),
    Type("TIMESTAMPTZ"): ("precision_timestamp_tz", 0, 6),
    Type("TIMESTAMPTZ_NS"): ("precision_timestamp_tz", 0, 9),
    Type("INTERVAL"): ("interval_compound", 0, 6),
}
_BY_MESSAGE = {shape: type_ for type_, shape in _SIMPLE.items()}
_BITS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}


@lru_cache(maxsize=1024)
def type_message(type_: Type, nullable: bool = True) -> type_pb2.Type:
    """Shared between plans: copy it, never change it."""
    message = type_pb2.Type()
    if type_ in _SIMPLE:
        kind, variation, precision = _SIMPLE[type_]
        body = getattr(message, kind)
        body.type_variation_reference = variation
        if precision is not None:
            body.precision = precision
    elif type_.id == "DECIMAL":
        body = message.decimal
        body.precision, body.scale = type_.width, type_.scale
    elif type_.id == "LIST":
        body = message.list
        body.type.CopyFrom(type_message(type_.element))
    else:
        body = message.user_defined
        body.type_reference = NAMED_STRUCT if type_.id == "STRUCT" else NAMED_TYPE
        for name in type_.names if type_.id == "STRUCT" else [type_.id]:
            body.type_parameters.add(string=name)
        for child in type_.children:
            body.type_parameters.add().data_type.CopyFrom(type_message(child))
    body.nullability = message.NULLABILITY_NULLABLE if nullable else message.NULLABILITY_REQUIRED
    return message


def read_type(message: type_pb2.Type) -> Type:
    return read_nullable_type(message.SerializeToString())[0]


@lru_cache(maxsize=1024)
def read_nullable_type(serialised: bytes) -> tuple[Type, bool]:
    message = type_pb2.Type.FromString(serialised)
    kind = message.WhichOneof("kind") or ""
    body = getattr(message, kind)
    if kind == "decimal":
        type_ = decimal(body.precision, body.scale)
    elif kind == "list":
        type_ = list_of(read_type(body.type))
    elif kind == "user_defined":
        names = tuple(each.string for each in body.type_parameters if each.HasField("string"))
        children = tuple(read_type(each.data_type) for each in body.type_parameters if each.HasField("data_type"))
        type_ = (
            Type("STRUCT", children=children, names=names) if body.type_reference == NAMED_STRUCT else Type(names[0])
        )
    else:
        type_ = _BY_MESSAGE[kind, body.type_variation_reference, getattr(body, "precision", None)]
    return type_, body.nullability != message.NULLABILITY_REQUIRED


def write_literal(target: algebra.Expression.Literal, type_: Type, value: Any) -> None:
    if value is None:
        target.null.CopyFrom(type_message(type_))
    elif type_.id == "LIST":
        add, element = target.list.values.add, type_.element
        for item in value:
            write_literal(add(), element, item)
        if not value:
            target.empty_list.CopyFrom(type_message(type_).list)
    elif type_.id == "STRUCT" or type_ in _CARRIERS:
        declared = type_message(type_).user_defined
        target.user_defined.type_reference = declared.type_reference
        target.user_defined.type_parameters.extend(declared.type_parameters)
        for child, item in zip(type_.children, value, strict=True) if type_.children else [(_CARRIERS[type_], value)]:
            write_literal(target.user_defined.struct.fields.add(), child, item)
    else:
        kind, variation, precision = _SIMPLE.get(type_) or ("decimal", 0, type_.width)
        if variation:
            target.type_variation_reference = variation
        if precision is None:
            wraps = variation == UNSIGNED and value >> _BITS[kind] - 1
            setattr(target, "boolean" if kind == "bool" else kind, value - (1 << _BITS[kind]) if wraps else value)
        else:
            _write_measured(getattr(target, kind), kind, precision, type_.scale, value)


def _write_measured(body: Any, kind: str, precision: int, scale: int, value: Any) -> None:
    if kind == "decimal":
        body.value, body.precision, body.scale = value.to_bytes(16, "little", signed=True), precision, scale
    elif kind == "interval_compound":
        body.interval_year_to_month.months, days, micros = value
        clock = body.interval_day_to_second
        clock.days, clock.precision = days, precision
        clock.seconds, clock.subseconds = (0, micros) if abs(micros) >= 2**31 * 10**6 else divmod(micros, 10**6)
    else:
        body.precision, body.value = precision, value * 10**precision // 10**6


def read_literal(message: algebra.Expression.Literal) -> tuple[Type, Any]:
    kind, variation = message.WhichOneof("literal_type") or "", message.type_variation_reference
    body = getattr(message, kind)
    match kind:
        case "null":
            return read_type(body), None
        case "empty_list":
            return list_of(read_type(body.type)), ()
        case "list":
            types, values = zip(*map(read_literal, body.values), strict=True)
            return list_of(types[0]), values
        case "user_defined":
            types, values = zip(*map(read_literal, body.struct.fields), strict=True)
            names = tuple(each.string for each in body.type_parameters if each.HasField("string"))
            if body.type_reference == NAMED_TYPE:
                return Type(names[0]), values[0]
            return Type("STRUCT", children=types, names=names), values
        case "decimal":
            unscaled = int.from_bytes(body.value, "little", signed=True)
            return decimal(body.precision, body.scale), unscaled
        case "interval_compound":
            year, clock = body.interval_year_to_month, body.interval_day_to_second
            micros = clock.seconds * 10**6 + clock.subseconds
            return _BY_MESSAGE[kind, 0, clock.precision], (year.years * 12 + year.months, clock.days, micros)
        case "precision_time" | "precision_timestamp" | "precision_timestamp_tz":
            return _BY_MESSAGE[kind, 0, body.precision], body.value * 10**6 // 10**body.precision
    value = body % (1 << _BITS[kind]) if variation == UNSIGNED else body
    return _BY_MESSAGE["bool" if kind == "boolean" else kind, variation, None], value
