"""Pairs the columns of two tables, and spells a value the same way whichever type a side keeps it in."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.core.names import folded, nearest
from gateway.core.text import sql_name

_NUMBERS = {"integer", "decimal", "float"}
_MOMENTS = {"timestamp", "timestamp with time zone"}
_FAMILIES = {
    "integer": lambda type_: pa.types.is_integer(type_) or pa.types.is_null(type_),
    "decimal": pa.types.is_decimal,
    "float": pa.types.is_floating,
    "text": lambda type_: type_ in (pa.string(), pa.large_string(), pa.string_view()),
    "bytes": lambda type_: type_ in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(type_),
    "timestamp with time zone": lambda type_: pa.types.is_timestamp(type_) and type_.tz,
    "timestamp": pa.types.is_timestamp,
    "date": pa.types.is_date,
    "time": pa.types.is_time,
    "interval": lambda type_: pa.types.is_interval(type_) or pa.types.is_duration(type_),
}


@dataclass(frozen=True)
class Pair:
    """A column that both sides have, in types that can be compared."""

    fields: tuple[pa.Field, pa.Field]

    @property
    def name(self) -> str:
        return str(self.fields[0].name)

    @property
    def families(self) -> list[str]:
        return [family(each.type) for each in self.fields]

    @property
    def is_float(self) -> bool:
        return "float" in self.families

    @property
    def is_nested(self) -> bool:
        return bool(pa.types.is_nested(self.fields[0].type))

    @property
    def is_interval(self) -> bool:
        return "interval" in self.families

    @property
    def has_days(self) -> bool:
        return self.families[0] in {*_MOMENTS, "date"}

    def day(self, value: str) -> str:
        """Of `value(side)`, as BigQuery partitions it."""
        return (
            f"({value} AT TIME ZONE 'UTC')::DATE" if "timestamp with time zone" in self.families else f"{value}::DATE"
        )

    def value(self, side: int) -> str:
        """In a type that the other side's compares with exactly, and in no time zone."""
        column, own = sql_name(self.fields[side].name), self.families[side]
        if self.is_float:
            return f"{column}::DOUBLE"
        if own == "timestamp" and len(set(self.families)) > 1:
            return f"({column} AT TIME ZONE 'UTC')"
        return f"{column}::VARCHAR" if own == "text" else column

    def text(self, side: int, value: str, tolerance: float) -> str:
        """Of `value(side)`, and never NULL. Values that differ have different texts; equal ones seldom do."""
        type_ = self.fields[side].type
        if self.is_float:
            text = f"({value} + 0.0)::VARCHAR"  # which has no -0.0
            if tolerance:  # values in one cell of this grid are within it
                cell = f"'~' || (floor({value} / {tolerance / 2!r}::DOUBLE) + 0.0)::VARCHAR"
                text = f"if(abs({value}) < {tolerance * 2**45!r}::DOUBLE, {cell}, {text})"
        elif pa.types.is_decimal(type_) and type_.scale:
            text = f"rtrim(rtrim({value}::VARCHAR, '0'), '.')"
        elif self.families[side] in _MOMENTS:
            rest = f" || coalesce('.' || nullif(epoch_ns({value}) % 1000, 0), '')" * (type_.unit == "ns")
            is_zoned = "timestamp with time zone" in self.families  # in nanoseconds, that has no epoch_us
            coarse = f"{value}::TIMESTAMPTZ" if is_zoned else value
            text = f"epoch_us({coarse})::VARCHAR{rest}"
        elif self.families[side] == "text":
            text = f"strlen({value}) || ':' || {value}"
        elif self.families[side] == "bytes":
            text = f"hex({value})"
        else:
            text = f"to_json({value})::VARCHAR" if pa.types.is_nested(type_) else f"{value}::VARCHAR"
        return f"coalesce({text}, 'N')"


def family(type_: pa.DataType) -> str:
    """The type, without what BigQuery does not keep, such as a width."""
    if pa.types.is_dictionary(type_):
        return family(type_.value_type)
    if pa.types.is_struct(type_):
        return f"struct({', '.join(f'{folded(each.name)} {family(each.type)}' for each in type_)})"
    if pa.types.is_nested(type_) and not pa.types.is_map(type_) and hasattr(type_, "value_type"):
        return f"{family(type_.value_type)}[]"
    return next((name for name, test in _FAMILIES.items() if test(type_)), str(type_))


def paired(left: pa.Schema, right: pa.Schema, excluded: Collection[str]) -> tuple[list[Pair], list[str]]:
    """The columns to compare, and the differences between the schemas."""
    lefts, rights = ({folded(f.name): f for f in each if folded(f.name) not in excluded} for each in (left, right))
    differences = [f"{each.name} is only on the left" for name, each in lefts.items() if name not in rights]
    differences += [f"{each.name} is only on the right" for name, each in rights.items() if name not in lefts]
    pairs = []
    for pair in (Pair((each, rights[name])) for name, each in lefts.items() if name in rights):
        kinds = set(pair.families)
        is_comparable = len(kinds) == 1 or kinds <= _NUMBERS or kinds == _MOMENTS
        pairs += [pair] * is_comparable
        if len(kinds) > 1:
            unread = "" if is_comparable else ", so its values are not compared"
            differences.append(f"{pair.name} is {' on the left and '.join(pair.families)} on the right{unread}")
    return pairs, differences


def keys_first(table: str, pairs: Sequence[Pair], key: Sequence[str], schemas: Sequence[pa.Schema]) -> list[Pair]:
    by_name = {folded(pair.name): pair for pair in pairs}
    for name in key:
        for side, schema in zip(("left", "right"), schemas, strict=True):
            if folded(name) not in map(folded, schema.names):
                raise BadInputError(f"key: the {side} {table} has no column {name}.{nearest(name, schema.names)}")
        if folded(name) not in by_name:
            raise BadInputError(f"key: {table}.{name} is left out, or has types that cannot be compared.")
    keys = [by_name.pop(name) for name in dict.fromkeys(map(folded, key))]
    return [*keys, *by_name.values()]
