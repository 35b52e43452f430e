"""The rows that a comparison runs on."""

from __future__ import annotations

import datetime as dt
import math
import random
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from gateway.core.errors import BadInputError

DEFAULT_ROWS = 10_000
DEFAULT_GENERATED_ROWS = 200

_INTEGERS = (0, 1, -1, 2, 3, -7, 10, 100, 1000, 46_341, -1_000_000)
_FLOATS = (0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 100.005, 1e-7, 123_456.789)
_TEXTS = (
    "",
    " ",
    "a",
    "A",
    "ab",
    " ab ",
    "Straße",
    "İ",
    "日本語",
    "😀",
    "o'k",
    'a"b',
    "a\\b",
    "5%_",
    "a\nb",
    "12",
    "-1.5",
)
_MOMENTS = tuple(
    map(
        dt.datetime.fromisoformat,
        (
            "1969-12-31 23:59:59.999999",
            "1970-01-01 00:00:00",
            "2021-01-03 12:00:00",  # a Sunday, in the last ISO week of the year before
            "2024-02-29 23:59:59.500",
            "2024-12-30 00:00:00",
            "2026-01-31 09:30:00",
            "2026-01-31 09:30:00.000500",
            "2026-03-08 07:00:00",  # clocks change in New York
            "2026-11-01 05:30:00",
        ),
    )
)


@dataclass(frozen=True)
class Sample:
    rows: int
    seed: int | None
    """None for each table's own first rows."""

    @classmethod
    def of(cls, rows: int | None, generated: bool, seed: int) -> Sample:
        if rows is None:
            rows = DEFAULT_GENERATED_ROWS if generated else DEFAULT_ROWS
        if rows < 1:
            raise BadInputError(f"A sample needs at least one row, not {rows}.")
        return cls(rows, seed if generated else None)

    def __str__(self) -> str:
        if self.seed is None:
            return f"up to the first {self.rows:,} rows of each table"
        return f"{self.rows:,} generated rows a table, seed {self.seed}"


def awkward_rows(schema: pa.Schema, rows: int, seed: str, unique: tuple[str, ...] = ()) -> pa.Table:
    """Few distinct values, so that groups and joins meet, and those the ones that engines disagree on."""
    columns = []
    for field in schema:
        chance = random.Random(f"{seed}/{field.name}")
        if field.name in unique and (pa.types.is_int64(field.type) or pa.types.is_int32(field.type)):
            columns.append(pa.array(chance.sample(range(rows), rows), field.type))
        else:
            columns.append(pa.array([_value(field.type, chance, field.nullable) for _ in range(rows)], field.type))
    return pa.Table.from_arrays(columns, names=schema.names)


def _value(type_: pa.DataType, chance: random.Random, nullable: bool) -> Any:
    if nullable and chance.random() < 0.12:
        return None
    if pa.types.is_struct(type_):
        return {field.name: _value(field.type, chance, field.nullable) for field in type_}
    if pa.types.is_list(type_) or pa.types.is_fixed_size_list(type_):
        # No table in BigQuery has a NULL inside an array.
        size = getattr(type_, "list_size", chance.randrange(4))
        return [_value(type_.value_type, chance, nullable=False) for _ in range(size)]
    if pa.types.is_floating(type_) and chance.random() < 0.03:  # any more, and every sum would be NaN
        return chance.choice((math.nan, math.inf, -math.inf))
    return chance.choice(_choices(type_))


def _choices(type_: pa.DataType) -> tuple[Any, ...]:
    is_ = pa.types
    if is_.is_integer(type_):
        low = 0 if is_.is_unsigned_integer(type_) else -math.inf
        return tuple(value for value in _INTEGERS if low <= value and abs(value) < 2 ** (type_.bit_width - 1))
    if is_.is_decimal(type_):
        units = (0, 1, -1, 5, 15, 25, -25, 10**type_.scale, 25 * 10 ** max(type_.scale - 1, 0), 999_999)
        return tuple(Decimal(f"{each}e{-type_.scale}") for each in units if abs(each) < 10**type_.precision)
    for test, values in (
        (is_.is_boolean, (True, False)),
        (is_.is_floating, _FLOATS),
        (is_.is_string, _TEXTS),
        (is_.is_binary, (b"", b"\x00", b"ab", b"\xff\xfe")),
        (is_.is_timestamp, _MOMENTS),
        (is_.is_date, tuple(moment.date() for moment in _MOMENTS)),
        (is_.is_time, tuple(moment.time() for moment in _MOMENTS)),
        (is_.is_interval, ((0, 0, 0), (1, 0, 0), (0, 30, 0), (0, -1, 1000), (0, 0, 86_400 * 10**9))),
        (lambda each: isinstance(each, pa.JsonType), ("{}", "[]", "null", '{"a":1,"b":[null,"x"]}', '"é"')),
    ):
        if test(type_):
            return values
    return (None,)
