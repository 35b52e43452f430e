"""GoogleSQL that the user wrote: the read-only guard, and the types of its parameters."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from gateway.core.errors import BadInputError
from transpiler import Parameter, TranspilationError

# A backslash keeps the next character from closing the quotes, in raw strings too.
STRING_OR_COMMENT = "|".join(
    [
        *(rf"{quote * 3}(?:\\.|[^\\])*?{quote * 3}" for quote in "'\""),
        *(rf"{quote}(?:\\.|[^\\{quote}\r\n])*+{quote}" for quote in "'\""),
        r"(?:--|#)[^\r\n]*",
        r"/\*.*?(?:\*/|\Z)",
    ]
)
_LITERAL = re.compile(rf"{STRING_OR_COMMENT}|`(?:\\.|[^\\`\r\n])*+`", re.DOTALL)
_QUERY_START = re.compile(r"[\s(]*(?:SELECT|WITH|FROM)\b", re.IGNORECASE)
_NOT_READING = re.compile(r";\s*\S|\|>\s*(?:CREATE|EXPORT|INSERT)\b", re.IGNORECASE)
_TYPE_OF = {
    bool: "BOOL",
    int: "INT64",
    float: "FLOAT64",
    str: "STRING",
    bytes: "BYTES",
    dt.date: "DATE",
    dt.time: "TIME",
}


def without_literals(sql: str) -> str:
    """Blanks out comments, and the contents of strings and quoted names."""
    return _LITERAL.sub(lambda found: " " if found[0][0] in "-#/" else "''", sql)


def check_one_select(sql: str) -> None:
    code = without_literals(sql)
    if not _QUERY_START.match(code) or _NOT_READING.search(code):
        raise TranspilationError(
            "Statement", "native() runs one SELECT and nothing else.", "Run it with the BigQuery client."
        )


def typed_parameters(values: Mapping[str, Any] | None) -> list[Parameter]:
    if not isinstance(values, Mapping | None):
        raise BadInputError("native() takes named parameters: write @name, and pass a dict.")
    parameters = []
    for name, value in (values or {}).items():
        is_list = isinstance(value, list | tuple)
        types = {_type_of(name, item) for item in (value if is_list else [value]) if item is not None}
        if types in ({"INT64", "FLOAT64"}, {"NUMERIC", "BIGNUMERIC"}):
            types -= {"INT64", "NUMERIC"}
        if len(types) != 1:
            raise BadInputError(f"@{name} has no single type. Pass a value, or a list of values of one type.")
        parameters.append(Parameter(name, types.pop(), list(value) if is_list else value))
    return parameters


def _type_of(name: str, value: object) -> str:
    if isinstance(value, dt.datetime):
        return "TIMESTAMP" if value.tzinfo else "DATETIME"
    if isinstance(value, Decimal) and value.is_finite():
        return "NUMERIC" if int(value.as_tuple().exponent) >= -9 and value.adjusted() < 29 else "BIGNUMERIC"
    for python_type, type_name in _TYPE_OF.items():
        if isinstance(value, python_type):
            return type_name
    raise BadInputError(f"@{name}: BigQuery has no parameter of type {type(value).__name__}.")
