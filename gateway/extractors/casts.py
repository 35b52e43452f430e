"""The conversions that a plan may ask for. Each raises rather than guess, round or wrap."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

CastName = Literal[
    "string", "int64", "double", "numeric", "boolean", "bytes", "date", "timestamp",
    "epoch_s", "epoch_ms", "epoch_us", "epoch_ns",
]  # fmt: skip
CAST_ERRORS = (ValueError, TypeError, ArithmeticError)

# Narrower than Python's own parsers, which take "1_000", "nan" and other scripts' digits.
_NUMBER = re.compile(r"[+-]?(\d{1,80}(\.\d{0,80})?|\.\d{1,80})([eE][+-]?\d{1,3})?", re.ASCII).fullmatch
_BELOW_MICROSECONDS = re.compile(r"[.,]\d{6}\d*[1-9]").search
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def _to_string(value: Any) -> str:
    if type(value) not in (str, int, float, Decimal):
        raise TypeError("not text or a number")
    return str(value)


def _to_numeric(value: Any) -> Decimal:
    if not _NUMBER(text := _to_string(value)):
        raise ValueError("not a number")
    return Decimal(text)


def _to_int64(value: Any) -> int:
    if type(value) is int:
        return value
    if type(value) is float and abs(value) > 2**53:
        raise ValueError("its last digits are already lost")
    number = _to_numeric(value)
    if number != (whole := int(number)):
        raise ValueError("not a whole number")
    return whole


def _to_double(value: Any) -> float:
    if type(value) is float:
        return value
    if not _NUMBER(_to_string(value)) or math.isinf(number := float(value)):
        raise ValueError("not a finite number")
    return number


def _to_boolean(value: Any) -> bool:
    if (flag := _BOOLEANS.get(str(value).lower())) is None:
        raise ValueError("not true, false, 1 or 0")
    return flag


def _to_bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else base64.b64decode(value, validate=True)


def _to_date(value: Any) -> date:
    return value if type(value) is date else date.fromisoformat(value)


def _to_timestamp(value: Any) -> datetime:
    if isinstance(value, datetime):
        moment = value
    elif _BELOW_MICROSECONDS(value):
        raise ValueError("finer than a microsecond")
    else:
        moment = datetime.fromisoformat(value)
    if moment.tzinfo is None:
        raise ValueError("no time zone")
    return moment.astimezone(UTC)


def _from_epoch(nanoseconds_per_unit: int) -> Callable[[Any], datetime]:
    def convert(value: Any) -> datetime:
        count = value if type(value) is int else _to_numeric(value)
        # A BigQuery TIMESTAMP holds microseconds, so what is finer is cut off.
        return _EPOCH + timedelta(microseconds=math.floor(count * nanoseconds_per_unit) // 1000)

    return convert


CASTS: dict[CastName, Callable[[Any], Any]] = {
    "string": _to_string,
    "int64": _to_int64,
    "double": _to_double,
    "numeric": _to_numeric,
    "boolean": _to_boolean,
    "bytes": _to_bytes,
    "date": _to_date,
    "timestamp": _to_timestamp,
    "epoch_s": _from_epoch(10**9),
    "epoch_ms": _from_epoch(10**6),
    "epoch_us": _from_epoch(10**3),
    "epoch_ns": _from_epoch(1),
}
