"""How values travel in a result or a temporary table.

BigQuery returns a NULL array as an empty one, fails on a NULL element, and streams no intervals. So a list travels as
a struct of an array of structs, and an interval as a struct of its three parts.
"""

from __future__ import annotations

import re
import zlib

from transpiler.emit.sql import Elements, Sql, fn, if_, let, struct, words
from transpiler.emit.values import Value
from transpiler.types import Type, field_names

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")


def column_name(name: str) -> str:
    """A name that any table's column may have."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    readable = re.sub(r"\W+", "_", name, flags=re.ASCII)[:40].strip("_")
    return f"c_{readable}_{zlib.crc32(name.encode(errors='replace')):08x}"


def needs_encoding(type_: Type) -> bool:
    odd_names = not all(map(_PLAIN_NAME.fullmatch, type_.names))
    return type_.id in ("LIST", "INTERVAL") or odd_names or any(map(needs_encoding, type_.children))


def encoded(value: Value) -> Sql:
    if not needs_encoding(value.type):
        return value
    return let(value, lambda named: if_(named.is_null(), None, _encoded_parts(value.standing_for(named))))


def _encoded_parts(value: Value) -> Sql:
    if value.type.id == "STRUCT":
        return struct((f"f{index}", encoded(member)) for index, member in enumerate(value.members()))
    if value.type.id == "LIST":
        each = Elements(value)
        return struct([("items", each.collect(struct([("item", encoded(Value(each.value, value.type.element)))])))])

    def part(name: str) -> Sql:
        return fn.EXTRACT(words(f"{name} FROM ", value))

    seconds = (part("HOUR") * 60 + part("MINUTE")) * 60 + part("SECOND")
    return struct(
        [
            ("months", part("YEAR") * 12 + part("MONTH")),
            ("days", part("DAY")),
            ("micros", seconds * 1_000_000 + part("MICROSECOND")),
        ]
    )


def decoded(column: Sql, type_: Type) -> Sql:
    if not needs_encoding(type_):
        return column
    if type_.id == "STRUCT":
        members = (decoded(column.field(f"f{index}"), child) for index, child in enumerate(type_.children))
        whole = struct(zip(field_names(type_), members, strict=True))
    elif type_.id == "LIST":
        each = Elements(column.field("items"))
        whole = each.collect(decoded(each.value.field("item"), type_.element))
    else:
        units = {"months": "MONTH", "days": "DAY", "micros": "MICROSECOND"}
        months, days, micros = (words("(INTERVAL ", column.field(name), f" {unit})") for name, unit in units.items())
        whole = months + days + micros
    return if_(column.is_null(), None, whole)
