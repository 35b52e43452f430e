"""Expressions, types and values as the SQL of checks writes them."""

from __future__ import annotations

import re
from decimal import Decimal, InvalidOperation

import duckdb
import pyarrow as pa

from gateway.checks.conditions import UNREADABLE, in_parentheses
from gateway.checks.quality.errors import CheckError
from gateway.core.text import sql_text

_OVER = re.compile(rb"over\b", re.IGNORECASE)
_BOOLEANS = {"true": "true", "yes": "true", "1": "true", "false": "false", "no": "false", "0": "false"}


def enclosed(expression: str) -> str:
    return in_parentheses(expression, CheckError)


def has_window(expression: str) -> bool:
    expression = UNREADABLE.sub("?", expression)  # the transpiler refuses these by name
    data = expression.encode()
    return any(_OVER.match(data, offset) for offset, _ in duckdb.tokenize(expression))


def is_number(type_: pa.DataType) -> bool:
    return bool(pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_))


def is_time(type_: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(type_) or pa.types.is_date(type_) or pa.types.is_time(type_))


def type_name(type_: pa.DataType) -> str:
    """DuckDB's name for a type, without the widths and encodings in which a file and its BigQuery table differ."""
    types = pa.types
    if types.is_dictionary(type_):
        return type_name(type_.value_type)
    if types.is_struct(type_):
        return f"STRUCT({', '.join(f'{field.name} {type_name(field.type)}' for field in type_)})"
    if types.is_list(type_) or types.is_large_list(type_) or types.is_fixed_size_list(type_):
        return f"{type_name(type_.value_type)}[]"
    if types.is_timestamp(type_):
        return "TIMESTAMPTZ" if type_.tz else "TIMESTAMP"
    families = {
        "BIGINT": types.is_integer(type_),
        "DOUBLE": types.is_floating(type_),
        "DECIMAL": types.is_decimal(type_),
        "BOOLEAN": types.is_boolean(type_),
        "VARCHAR": types.is_string(type_) or types.is_large_string(type_) or types.is_string_view(type_),
        "BLOB": types.is_binary(type_) or types.is_large_binary(type_),
        "DATE": types.is_date(type_),
        "TIME": types.is_time(type_),
    }
    return next((name for name, matches in families.items() if matches), str(type_))


def to_decimal(value: object) -> Decimal | None:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def literal(value: object, column: pa.Field) -> str:
    """A value as the column's type reads it."""
    if is_number(column.type):
        # As text, DuckDB would round '0.5' to the type of an integer column.
        if (number := to_decimal(value)) is not None:
            return f"{number:f}" if abs(number.adjusted()) < 38 else str(number)
    elif not pa.types.is_boolean(column.type):
        return sql_text(str(value))
    elif str(value).lower() in _BOOLEANS:
        return _BOOLEANS[str(value).lower()]
    raise CheckError(f"{value!r} is no value for the {type_name(column.type)} column {column.name}.")
