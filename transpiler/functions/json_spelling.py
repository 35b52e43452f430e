"""JSON text as DuckDB writes it. BigQuery's own differs in numbers with a fraction, and in some escapes."""

from __future__ import annotations

import json

from transpiler.emit.sql import Elements, Sql, call, case, cast, fn, if_, let, named, sql, word
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.casts import convert
from transpiler.functions.casts_text import double_to_text
from transpiler.functions.lists import Items
from transpiler.functions.text import joined_pieces, unless_null
from transpiler.registry import casts, scalar
from transpiler.types import ANY, BOOLEAN, DOUBLE, INTEGERS, JSON, TEMPORAL, VARCHAR, Type

STRING_TOKEN = r'"(?:[^"\\]|\\.)*"'


def _finite(x: Sql) -> Sql:
    """As a cast to text, but with an exponent only below 1e-6 or from 1e21, and that one bare."""

    def respell(text: Sql) -> Sql:
        in_full = fn.REGEXP_REPLACE(cast(cast(text, "BIGNUMERIC"), "STRING"), r"^[^.]*$", r"\0.0")
        bare = fn.REGEXP_REPLACE(text, r"e\+?(-?)0*", r"e\1")
        return if_(fn.REGEXP_CONTAINS(text, r"e(-0[56]|\+1\d|\+20)$"), in_full, bare)

    return named(x, lambda x: let(double_to_text(x), respell))


def _escapes(string: Sql) -> Sql:
    """DuckDB escapes only control characters, in capitals."""
    each = Elements(fn.REGEXP_EXTRACT_ALL(string, r"\\u....|\\.|[^\\]+"))
    digits = fn.SUBSTR(each.value, 3)
    piece = case(
        (~fn.STARTS_WITH(each.value, r"\u"), each.value),
        (digits < "0020", fn.CONCAT(r"\u", fn.UPPER(digits))),
        otherwise=fn.CHR(cast(fn.CONCAT("0x", digits), "INT64")),
    )
    return if_(fn.STRPOS(string, r"\u") > 0, joined_pieces(each, piece), string)


def without_surrogates(document: Sql) -> Sql:
    """BigQuery's functions on text lose a character that is escaped as a pair, so it is written out first."""
    each = Elements(fn.REGEXP_EXTRACT_ALL(document, r"\\u[dD][89abAB]..\\u....|\\.|[^\\]+"))
    character = fn.JSON_VALUE(fn.PARSE_JSON(fn.CONCAT('"', each.value, '"')))
    piece = if_(fn.REGEXP_CONTAINS(each.value, r"^\\u."), character, each.value)
    return if_(fn.REGEXP_CONTAINS(document, r"\\u[dD]"), joined_pieces(each, piece), document)


def compact(document: Sql, path: str) -> Sql:
    """The value at a path that exists, without spaces, but with its keys in order and its numbers as written."""
    return fn.IFNULL(fn.JSON_QUERY(without_surrogates(document), path), "null")


def respelled(text: Sql) -> Sql:
    """`text` is compact."""
    each = Elements(fn.REGEXP_EXTRACT_ALL(text, rf'{STRING_TOKEN}|[-\d][-+.\deE]*|[^-"\d]+'))
    token = case(
        (fn.REGEXP_CONTAINS(each.value, r"^-?\d+[.eE]"), _finite(cast(each.value, "FLOAT64"))),
        (each.value.eq("-0"), "0"),
        otherwise=_escapes(each.value),
    )
    return joined_pieces(each, token)


def _string(text: Sql) -> Sql:
    return let(fn.TO_JSON_STRING(text), _escapes)


def _object(members: list[tuple[Sql, Value]]) -> Sql:
    parts = [part for key, value in members for part in (sql(","), key, sql(":"), _spelled(value))]
    return fn.CONCAT("{", *parts[1:], "}")


def _array(items: list[Value]) -> Sql:
    return fn.CONCAT("[", *[part for item in items for part in (sql(","), _spelled(item))][1:], "]")


def _key(name: str) -> Sql:
    if not name.isprintable():
        raise Unsupported("A key holds a control character.")
    return sql(json.dumps(name, ensure_ascii=False))


def _present(x: Value) -> Sql:
    """The JSON text of a value that is not NULL."""
    if x.type == JSON:
        return if_(parsed(x).not_null(), respelled(compact(x, "$")))
    if x.type.id in INTEGERS or x.type == BOOLEAN or x.type.width > 15:
        text = convert(x, VARCHAR)
        return fn.REPLACE(text, ".", "0.") if x.type.width == x.type.scale > 0 else text
    if x.type == DOUBLE or x.type.width:
        number = convert(x, DOUBLE)
        return fn.REPLACE(fn.REPLACE(_finite(number), "nan", "NaN"), "inf", "Infinity")
    if x.type == VARCHAR or x.type.id in TEMPORAL | {"INTERVAL", "BLOB"}:
        return _string(convert(x, VARCHAR))
    if x.type.id == "LIST":
        each = Items(x)
        return fn.CONCAT("[", fn.ARRAY_TO_STRING(each.collect(_spelled(each.item)), ","), "]")
    if x.type.id == "STRUCT" and x.type.names:
        return _object(list(zip(map(_key, x.type.names), x.members(), strict=True)))
    if x.type.id == "STRUCT":
        return _array(x.members())
    raise Unsupported(f"{x.type} has no translation to JSON that is proven to give DuckDB's answer.")


def _spelled(x: Value) -> Sql:
    if x.type.id == "NULL":
        return sql("null")
    return if_(x.is_null(), "null", _present(x)) if x.nullable else _present(x)


def parsed(text: Sql, *, safe: bool = False) -> Sql:
    """As BigQuery's JSON type. It raises for malformed text, and for NaN or a trailing comma, which DuckDB reads."""
    return call("SAFE.PARSE_JSON" if safe else "PARSE_JSON", text, word("wide_number_mode => 'round'"))


@scalar("to_json json_quote array_to_json row_to_json", ANY)
def _to_json(x: Value) -> Sql:
    return unless_null([x], _present(x))


@casts(ANY - {"VARCHAR", "BLOB"}, JSON)
def _cast_to_json(x: Value, target: Type, safe: bool) -> Sql:
    if x.type.id == "LIST" and x.type.element == JSON:
        raise Unsupported("DuckDB prints a list of JSON as it prints any list.", "use to_json")
    return _to_json(x)


@scalar("json_array", rest=ANY, handles_null=True)
def _json_array(*items: Value) -> Sql:
    return _array(list(items)).knowing(nullable=False)


@scalar("json_object", rest=ANY, handles_null=True)
def _json_object(*parts: Value) -> Sql:
    names = [key.constant("A key") for key in parts[::2]]
    if None in names:
        raise Unsupported("A key is NULL.")
    return _object(list(zip(map(_key, names), parts[1::2], strict=True))).knowing(nullable=False)
