"""GoogleSQL that the user wrote: the read-only guard, and the types of its parameters."""

from __future__ import annotations

import datetime as dt
import json
import re
from collections.abc import Iterable, Mapping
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


def with_literals(sql: str, parameters: Iterable[Parameter]) -> str:
    """The statement with each parameter's value in its place."""
    literals = {f"@{each.name}": _literal(each.type, each.value) for each in parameters}
    return re.sub(rf"{_LITERAL.pattern}|@\w+", lambda found: literals.get(found[0], found[0]), sql, flags=re.DOTALL)


def _literal(type_: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"ARRAY<{type_}>[{', '.join(_literal(type_, item) for item in value)}]"
    if isinstance(value, bool | int) and type_ in ("BOOL", "INT64"):
        return str(value).upper() if value >= 0 else f"({value})"
    if isinstance(value, bytes):
        return "b'" + "".join(f"\\x{byte:02x}" for byte in value) + "'"
    text = json.dumps(format(value, "f") if isinstance(value, Decimal) else str(value), ensure_ascii=False)
    return {"STRING": text, "FLOAT64": f"CAST({text} AS FLOAT64)"}.get(type_, f"{type_} {text}")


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
