"""Lists and structs as text, in the spelling that DuckDB reads back."""

from __future__ import annotations

import re

from transpiler.emit.sql import Operand, Sql, fn, if_, let
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.casts import convert
from transpiler.functions.lists import Items
from transpiler.functions.text import unless_null
from transpiler.registry import casts
from transpiler.types import JSON, LISTS, NESTED, NUMBERS, STRUCTS, VARCHAR, Type

_MISREAD = r"""["'(),:=\[\\\]{}]|^[\s\v]|[\s\v]$|^(?:[Nn][Uu][Ll][Ll])?$"""
_ESCAPED = r"['\\]"


def _spelled(item: Value) -> Sql:
    if item.type == JSON:
        raise Unsupported("JSON inside a list or a struct is not translated to text.", "use to_json")
    text: Sql = convert(item, VARCHAR)
    if item.type.id not in NUMBERS | NESTED:
        text = let(text, lambda text: if_(fn.REGEXP_CONTAINS(text, _MISREAD), _quoted(text), text))
    return fn.IFNULL(text, "NULL")


def _quoted(text: Sql) -> Sql:
    return fn.CONCAT("'", fn.REGEXP_REPLACE(text, _ESCAPED, r"\\\0"), "'")


@casts(LISTS, VARCHAR)
def _list_to_text(items: Value, target: Type, safe: bool) -> Sql:
    each = Items(items)
    return each.unless_null(fn.CONCAT("[", fn.ARRAY_TO_STRING(each.collect(_spelled(each.item)), ", "), "]"))


@casts(STRUCTS, VARCHAR)
def _struct_to_text(x: Value, target: Type, safe: bool) -> Sql:
    members = x.members()
    labels = ["'" + re.sub(_ESCAPED, r"\\\g<0>", name) + "': " for name in x.type.names] or [""] * len(members)
    opening, closing = ("{", "}") if x.type.names else ("(", ",)" if len(members) == 1 else ")")
    parts: list[Operand] = []
    for label, member in zip(labels, members, strict=True):
        parts += [(", " if parts else opening) + label, _spelled(member)]
    return unless_null([x], fn.CONCAT(*parts, closing))
