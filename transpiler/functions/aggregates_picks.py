"""The value of the row that comes first in a frame, found by MIN: each row's standing is written before its value."""

from __future__ import annotations

from transpiler.emit.aggregates import NotAnalytic, Rows
from transpiler.emit.sql import Sql, cast, fn, if_, named, struct
from transpiler.emit.values import Value
from transpiler.types import BOOLEAN, field_names, storage

_DIGITS = 19


def first_by_standing(rows: Rows, x: Value, standing: Sql) -> Sql:
    """Rows whose standing is NULL are left out."""
    if x.type.id == "STRUCT":
        members = [first_by_standing(rows, member, standing) for member in x.members()]
        is_present = first_by_standing(rows, Value(x.not_null(), BOOLEAN), standing)
        return if_(is_present, struct(zip(field_names(x.type), members, strict=True)))
    if x.type.id == "LIST":
        raise NotAnalytic
    held_as = storage(x.type)
    text = fn.CONCAT(fn.FORMAT(f"%0{_DIGITS}d", standing), fn.IFNULL(fn.CONCAT("=", _written(x, held_as)), ""))
    return named(
        rows.call("MIN", text),
        lambda first: _read(if_(fn.LENGTH(first) > _DIGITS, fn.SUBSTR(first, _DIGITS + 2)), held_as),
    )


def _written(x: Sql, held_as: str) -> Sql:
    if held_as == "FLOAT64":
        return fn.FORMAT("%.17g", x)
    if held_as == "BYTES":
        return fn.TO_HEX(x)
    return x if held_as == "STRING" else cast(fn.UNIX_MICROS(x) if held_as == "TIMESTAMP" else x, "STRING")


def _read(text: Sql, held_as: str) -> Sql:
    if held_as == "TIMESTAMP":
        return fn.TIMESTAMP_MICROS(cast(text, "INT64"))
    return text if held_as == "STRING" else fn.FROM_HEX(text) if held_as == "BYTES" else cast(text, held_as)
