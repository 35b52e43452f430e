"""Arrow values to the reference engine's protobuf values, and back in BigQuery's Arrow types."""

from __future__ import annotations

import datetime as dt
import struct
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
from zetasql.wasi._pb2.zetasql.public import type_pb2

from gateway.core.errors import QueryFailedError, UnsupportedError

_EPOCH = dt.datetime(1970, 1, 1)
_INTERVAL = struct.Struct("<qiI")  # microseconds, days, then the months' sign and size above 13 bits of nanoseconds


@dataclass(frozen=True)
class _Scalar:
    arrow: pa.DataType
    field: str
    encode: Callable[[Any], Any] = lambda value: value
    decode: Callable[[Any], Any] = lambda value: value


def _pack_clock(value: dt.time | dt.datetime) -> int:
    return (value.hour * 64 + value.minute) * 64 + value.second


def _unpack_clock(bits: int, nanoseconds: int) -> dt.time:
    return dt.time(bits // 4096 % 32, bits // 64 % 64, bits % 64, nanoseconds // 1000)


def _encode_datetime(value: dt.datetime) -> dict[str, int]:
    day = (value.year * 16 + value.month) * 32 + value.day
    return {"bit_field_datetime_seconds": day << 17 | _pack_clock(value), "nanos": value.microsecond * 1000}


def _decode_datetime(message: Any) -> dt.datetime:
    day, clock = divmod(message.bit_field_datetime_seconds, 2**17)
    return dt.datetime.combine(dt.date(day // 512, day // 32 % 16, day % 32), _unpack_clock(clock, message.nanos))


def _encode_timestamp(value: dt.datetime) -> dict[str, int]:
    since = value - _EPOCH.replace(tzinfo=dt.UTC)
    return {"seconds": since.days * 86_400 + since.seconds, "nanos": since.microseconds * 1000}


def _encode_interval(value: pa.MonthDayNano) -> bytes:
    return _INTERVAL.pack(value.nanoseconds // 1000, value.days, (value.months < 0) << 31 | abs(value.months) << 13)


def _decode_interval(packed: bytes) -> pa.MonthDayNano:
    microseconds, days, rest = _INTERVAL.unpack(packed.ljust(_INTERVAL.size, b"\0"))
    negative, months = divmod(rest >> 13, 2**18)
    return pa.MonthDayNano([-months if negative else months, days, microseconds * 1000])


def _decimal(arrow: pa.DataType, field: str) -> _Scalar:
    def encode(value: Decimal) -> bytes:
        numerator, denominator = value.as_integer_ratio()
        units: int = numerator * 10**arrow.scale // denominator
        return units.to_bytes(units.bit_length() // 8 + 1, "little", signed=True)

    return _Scalar(
        arrow, field, encode, lambda packed: Decimal(f"{int.from_bytes(packed, 'little', signed=True)}e-{arrow.scale}")
    )


_SCALARS = {
    "BOOL": _Scalar(pa.bool_(), "bool_value"),
    "INT64": _Scalar(pa.int64(), "int64_value"),
    "DOUBLE": _Scalar(pa.float64(), "double_value"),
    "STRING": _Scalar(pa.string(), "string_value"),
    "JSON": _Scalar(pa.string(), "json_value"),
    "BYTES": _Scalar(pa.binary(), "bytes_value"),
    "NUMERIC": _decimal(pa.decimal128(38, 9), "numeric_value"),
    "BIGNUMERIC": _decimal(pa.decimal256(76, 38), "bignumeric_value"),
    "DATE": _Scalar(pa.date32(), "date_value", lambda value: (value - _EPOCH.date()).days),
    "TIME": _Scalar(
        pa.time64("us"),
        "time_value",
        lambda value: _pack_clock(value) << 30 | value.microsecond * 1000,
        lambda bits: _unpack_clock(*divmod(bits, 2**30)),
    ),
    "DATETIME": _Scalar(pa.timestamp("us"), "datetime_value", _encode_datetime, _decode_datetime),
    "TIMESTAMP": _Scalar(
        pa.timestamp("us", "UTC"),
        "timestamp_value",
        _encode_timestamp,
        lambda message: message.seconds * 10**6 + message.nanos // 1000,
    ),
    "INTERVAL": _Scalar(pa.month_day_nano_interval(), "interval_value", _encode_interval, _decode_interval),
}
_KIND_BY_TEST = (
    (pa.types.is_boolean, "BOOL"),
    (pa.types.is_integer, "INT64"),
    (pa.types.is_null, "INT64"),
    (pa.types.is_floating, "DOUBLE"),
    (pa.types.is_string, "STRING"),
    (pa.types.is_binary, "BYTES"),
    (pa.types.is_date, "DATE"),
    (pa.types.is_time, "TIME"),
    (pa.types.is_interval, "INTERVAL"),
    (lambda arrow: isinstance(arrow, pa.JsonType), "JSON"),
)


def declared_type(arrow: pa.DataType) -> Any:
    """The type that BigQuery would store a column of DuckDB's as."""
    if _is_list(arrow) and not _is_list(arrow.value_type):
        return array_of(declared_type(arrow.value_type))
    if pa.types.is_dictionary(arrow):
        return declared_type(arrow.value_type)
    if pa.types.is_struct(arrow):
        fields = [{"field_name": field.name, "field_type": declared_type(field.type)} for field in arrow]
        return type_pb2.TypeProto(type_kind="TYPE_STRUCT", struct_type={"field": fields})
    if pa.types.is_timestamp(arrow):
        return scalar_type("TIMESTAMP" if arrow.tz else "DATETIME")
    if pa.types.is_decimal(arrow):
        return scalar_type("NUMERIC" if arrow.scale <= 9 and arrow.precision - arrow.scale <= 29 else "BIGNUMERIC")
    for test, kind in _KIND_BY_TEST:
        if test(arrow):
            return scalar_type(kind)
    raise UnsupportedError(f"BigQuery has no type for {arrow}")


def scalar_type(name: str) -> Any:
    return type_pb2.TypeProto(type_kind="TYPE_DOUBLE" if name == "FLOAT64" else f"TYPE_{name}")


def array_of(element: Any) -> Any:
    return type_pb2.TypeProto(type_kind="TYPE_ARRAY", array_type={"element_type": element})


def arrow_type(declared: Any) -> pa.DataType:
    kind = _kind(declared)
    if kind == "ARRAY":
        return pa.list_(arrow_type(declared.array_type.element_type))
    if kind == "STRUCT":
        fields = enumerate(declared.struct_type.field, 1)
        return pa.struct([(field.field_name or f"_field_{at}", arrow_type(field.field_type)) for at, field in fields])
    if kind not in _SCALARS:
        raise UnsupportedError(f"The reference engine cannot return a {kind}.")
    return _SCALARS[kind].arrow


def encoder(declared: Any) -> Callable[[Any], dict[str, Any]]:
    """From a Python value to the fields of its protobuf message. NULL has none."""
    encode: Callable[[Any], Any]
    match _kind(declared):
        case "ARRAY":
            element = encoder(declared.array_type.element_type)
            field, encode = "array_value", lambda items: {"element": [element(item) for item in items]}
        case "STRUCT":
            members = [(member.field_name, encoder(member.field_type)) for member in declared.struct_type.field]
            field, encode = "struct_value", lambda value: {"field": [each(value[name]) for name, each in members]}
        case kind:
            field, encode = _SCALARS[kind].field, _SCALARS[kind].encode
    return lambda value: {} if value is None else {field: encode(value)}


def decoder(declared: Any) -> Callable[[Any], Any]:
    """From a protobuf value to what `pyarrow.array` takes, with arrays as BigQuery returns them."""
    match _kind(declared):
        case "ARRAY":
            element = decoder(declared.array_type.element_type)
            return lambda cell: _without_nulls([element(item) for item in cell.array_value.element])
        case "STRUCT":
            members = [decoder(member.field_type) for member in declared.struct_type.field]
            return lambda cell: (
                tuple(member(item) for member, item in zip(members, cell.struct_value.field, strict=True))
                if cell.HasField("struct_value")
                else None
            )
        case kind:
            field, decode = _SCALARS[kind].field, _SCALARS[kind].decode
            return lambda cell: decode(getattr(cell, field)) if cell.HasField(field) else None


def _without_nulls(items: list[Any]) -> list[Any]:
    if any(item is None for item in items):
        raise QueryFailedError("BigQuery cannot return an array that has a NULL element.")
    return items


def _kind(declared: Any) -> str:
    return str(type_pb2.TypeKind.Name(declared.type_kind)).removeprefix("TYPE_")


def _is_list(arrow: pa.DataType) -> bool:
    return bool(pa.types.is_list(arrow) or pa.types.is_fixed_size_list(arrow))
