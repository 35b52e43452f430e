"""DuckDB's types, and how BigQuery and Arrow hold each of them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from transpiler.errors import TranspilationError


class Type(NamedTuple):
    id: str
    """DuckDB's name for the type, without parameters."""
    width: int = 0
    scale: int = 0
    children: tuple[Type, ...] = ()
    names: tuple[str, ...] = ()
    """A struct's field names. An unnamed `row(...)` has none."""

    @property
    def element(self) -> Type:
        return self.children[0]

    def __str__(self) -> str:
        """The type as DuckDB spells it."""
        if self.id == "DECIMAL":
            return f"DECIMAL({self.width},{self.scale})"
        if self.id == "LIST":
            return f"{self.element}[]"
        if self.id == "STRUCT" and self.names:
            fields = (f"{quoted(name)} {child}" for name, child in zip(self.names, self.children, strict=True))
            return f"STRUCT({', '.join(fields)})"
        if self.id == "STRUCT":
            return f"TUPLE({', '.join(map(str, self.children))})"
        return self.id


def quoted(name: str) -> str:
    """A DuckDB identifier."""
    return '"' + name.replace('"', '""') + '"'


def decimal(width: int, scale: int) -> Type:
    return Type("DECIMAL", width, scale)


def list_of(element: Type) -> Type:
    return Type("LIST", children=(element,))


def row_of(*fields: Type) -> Type:
    return Type("STRUCT", children=fields)


NULL = Type("NULL")
BOOLEAN = Type("BOOLEAN")
INTEGER = Type("INTEGER")
BIGINT = Type("BIGINT")
HUGEINT = Type("HUGEINT")
FLOAT = Type("FLOAT")
DOUBLE = Type("DOUBLE")
VARCHAR = Type("VARCHAR")
JSON = Type("JSON")
BLOB = Type("BLOB")
DATE = Type("DATE")
TIME = Type("TIME")
TIMESTAMP = Type("TIMESTAMP")
TIMESTAMPTZ = Type("TIMESTAMPTZ")
TIMESTAMPTZ_NS = Type("TIMESTAMPTZ_NS")
INTERVAL = Type("INTERVAL")
LAMBDA = Type("LAMBDA")

INTEGER_RANGES = {
    **{
        f"{sign}{name}": range(1 << bits) if sign else range(-(1 << bits - 1), 1 << bits - 1)
        for name, bits in (("TINYINT", 8), ("SMALLINT", 16), ("INTEGER", 32), ("BIGINT", 64))
        for sign in ("", "U")
    },
    "HUGEINT": range(-(1 << 127), 1 << 127),
}

# Families of type ids, for function signatures.
Family = frozenset[str]
INTEGERS: Family = frozenset(INTEGER_RANGES)
WIDE_INTEGERS: Family = frozenset({"UBIGINT", "HUGEINT"})
INT64S = INTEGERS - WIDE_INTEGERS
DECIMALS: Family = frozenset({"DECIMAL"})
EXACT = INTEGERS | DECIMALS
FLOATS: Family = frozenset({"FLOAT", "DOUBLE"})
NUMBERS = EXACT | FLOATS
TEXT: Family = frozenset({"VARCHAR", "JSON"})
NAIVE_TIMESTAMPS: Family = frozenset({"TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"})
INSTANTS: Family = frozenset({"TIMESTAMPTZ", "TIMESTAMPTZ_NS"})
TEMPORAL = NAIVE_TIMESTAMPS | INSTANTS | {"DATE", "TIME"}
LISTS: Family = frozenset({"LIST"})
STRUCTS: Family = frozenset({"STRUCT"})
NESTED = LISTS | STRUCTS
SCALARS = NUMBERS | TEXT | TEMPORAL | {"NULL", "BOOLEAN", "BLOB", "INTERVAL"}
ANY = SCALARS | NESTED
COMPARED_ALIKE = SCALARS - FLOATS
"""Where GoogleSQL's plain = is DuckDB's."""

_STORAGE = {
    **dict.fromkeys(INT64S | {"NULL"}, "INT64"),
    **dict.fromkeys(FLOATS, "FLOAT64"),
    **dict.fromkeys(TEXT, "STRING"),
    **dict.fromkeys(NAIVE_TIMESTAMPS, "DATETIME"),
    **dict.fromkeys(INSTANTS, "TIMESTAMP"),
    "UBIGINT": "NUMERIC",
    "HUGEINT": "BIGNUMERIC",
    "BOOLEAN": "BOOL",
    "BLOB": "BYTES",
    "DATE": "DATE",
    "TIME": "TIME",
    "INTERVAL": "INTERVAL",
}


@lru_cache(maxsize=1024)
def storage(type_: Type) -> str:
    """The GoogleSQL type that holds every value of `type_`. Each emitted expression has exactly this type."""
    if type_.id == "DECIMAL":
        return "NUMERIC" if type_.scale <= 9 and type_.width - type_.scale <= 29 else "BIGNUMERIC"
    if type_.id == "LIST" and type_.element.id != "LIST":
        return f"ARRAY<{storage(type_.element)}>"
    if type_.id == "STRUCT" and type_.children:
        fields = (f"`{name}` {storage(child)}" for name, child in zip(field_names(type_), type_.children, strict=True))
        return f"STRUCT<{', '.join(fields)}>"
    if type_.id in _STORAGE:
        return _STORAGE[type_.id]
    raise TranspilationError(f"Type {type_}", "BigQuery has no type that holds the same values.")


def field_names(struct: Type) -> tuple[str, ...]:
    """A struct's field names in GoogleSQL: its own where they are plain, else by position."""
    return tuple(
        name if name.isprintable() and name and not set(name) & set("`\\") else f"_{index + 1}"
        for index, name in enumerate(struct.names or ("",) * len(struct.children))
    )


def contains(type_: Type, family: Family) -> bool:
    return type_.id in family or (bool(type_.children) and any(contains(each, family) for each in type_.children))


_ARROW = {
    "NULL": pa.null(),
    "BOOLEAN": pa.bool_(),
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "UTINYINT": pa.uint8(),
    "USMALLINT": pa.uint16(),
    "UINTEGER": pa.uint32(),
    "UBIGINT": pa.uint64(),
    "HUGEINT": pa.decimal128(38, 0),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "VARCHAR": pa.string(),
    "JSON": pa.string(),
    "BLOB": pa.binary(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMP_S": pa.timestamp("s"),
    "TIMESTAMP_MS": pa.timestamp("ms"),
    "TIMESTAMP_NS": pa.timestamp("ns"),
    "INTERVAL": pa.month_day_nano_interval(),
}


def arrow_schema(names: Iterable[str], types: Iterable[Type], time_zone: str) -> pa.Schema:
    return pa.schema([pa.field(name, to_arrow(type_, time_zone)) for name, type_ in zip(names, types, strict=True)])


def to_arrow(type_: Type, time_zone: str) -> pa.DataType:
    """The Arrow type in which DuckDB returns `type_`."""
    if type_.id == "DECIMAL":
        return pa.decimal128(type_.width, type_.scale)
    if type_.id in INSTANTS:
        return pa.timestamp("us" if type_ == TIMESTAMPTZ else "ns", tz=time_zone)
    if type_.id == "LIST":
        return pa.list_(pa.field("l", to_arrow(type_.element, time_zone)))
    if type_.id == "STRUCT":
        names = type_.names or [f"element{index + 1}" for index in range(len(type_.children))]
        return pa.struct(zip(names, (to_arrow(child, time_zone) for child in type_.children), strict=True))
    return _ARROW[type_.id]


def of_arrow(type_: pa.DataType) -> Type:
    """The type that DuckDB returns as `type_`."""
    if pa.types.is_decimal(type_):
        return decimal(type_.precision, type_.scale)
    if pa.types.is_timestamp(type_) and type_.tz:
        return TIMESTAMPTZ_NS if type_.unit == "ns" else TIMESTAMPTZ
    if pa.types.is_list(type_):
        return list_of(of_arrow(type_.value_type))
    if pa.types.is_struct(type_):
        return Type("STRUCT", children=tuple(of_arrow(each.type) for each in type_), names=tuple(type_.names))
    return Type(next((name for name, known in _ARROW.items() if known == type_), str(type_)))
