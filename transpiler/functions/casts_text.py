"""Casts between text and numbers, booleans and blobs. DuckDB reads more spellings than BigQuery does."""

from __future__ import annotations

import sys

from transpiler.emit.sql import Elements, Sql, call, case, cast, fn, if_, let, named
from transpiler.emit.values import Value, unmatched
from transpiler.functions.casts import fitted
from transpiler.functions.text import joined_pieces, unless_null
from transpiler.registry import casts
from transpiler.types import BIGINT, BLOB, BOOLEAN, DECIMALS, DOUBLE, INTEGERS, VARCHAR, Type, storage

_SPACE = r"[\s\v]*"
_DIGITS = r"\d(?:_?\d)*"
_MANTISSA = rf"(?:{_DIGITS}\.?|(?:{_DIGITS})?\.{_DIGITS})"
_EXPONENT = rf"[eE][+-]?{_DIGITS}"


@casts(INTEGERS | {"BOOLEAN"}, VARCHAR)
def _plain_to_text(x: Value, target: Type, safe: bool) -> Sql:
    return cast(x, "STRING").knowing(nullable=x.nullable)


@casts(DECIMALS, VARCHAR)
def _decimal_to_text(x: Value, target: Type, safe: bool) -> Sql:
    text = fn.FORMAT(f"%.{x.type.scale}f", x)
    return (fn.REPLACE(text, "0.", ".") if x.type.width == x.type.scale else text).knowing(nullable=x.nullable)


@casts(DOUBLE, VARCHAR)
def double_to_text(x: Sql, target: Type = VARCHAR, safe: bool = False) -> Sql:
    """The fewest digits that read back as the same number."""

    def reads_back(text: Sql) -> Sql:
        return cast(text, "FLOAT64", safe=True).eq(x)

    def with_exponent(sixteen: Sql) -> Sql:
        """Above a power of two doubles lie further apart, so sixteen digits may do if the last is rounded up."""
        last = fn.CHR(fn.ASCII(fn.SUBSTR(sixteen, 18)) + 1)
        rounded_up = fn.LTRIM(fn.CONCAT(fn.LEFT(sixteen, 17), last, fn.SUBSTR(sixteen, 19)))
        return let(rounded_up, lambda text: if_(reads_back(text), text, fn.FORMAT("%.16e", x)))

    return case(
        (is_negative_zero(x), "-0.0"),
        (x.eq(fn.TRUNC(x)) & (fn.ABS(x) < 1e16), fn.FORMAT("%.1f", x)),
        (fn.ABS(x) < sys.float_info.min, unmatched(x)),
        *((reads_back(text), text) for text in (fn.FORMAT("%.15g", x), fn.FORMAT("%.16g", x))),
        (fn.ABS(x).between(1e-4, 1e16), fn.FORMAT("%.17g", x)),
        otherwise=with_exponent(fn.FORMAT("% .15e", x)),
    ).knowing(nullable=x.nullable)


def is_negative_zero(x: Sql) -> Sql:
    """FORMAT drops its sign."""
    return x.eq(0) & (fn.IEEE_DIVIDE(1, x) < 0)


def demanded(read: Sql, source: Sql, target: Type, safe: bool) -> Sql:
    """`read` is NULL for a value that DuckDB cannot convert, where CAST raises."""
    if safe:
        return read
    return unless_null([source], fn.IFNULL(read, fn.ERROR(fn.FORMAT(f"Could not convert %T to {target.id}", source))))


@casts(VARCHAR, DOUBLE)
def _text_to_double(s: Value, target: Type, safe: bool) -> Sql:
    special = r"(?i:inf|infinity|nan)|(?i:nan)\(\w*\)"
    readable = fn.REGEXP_CONTAINS(s, rf"^{_SPACE}\+?-?(?:{_MANTISSA}(?:{_EXPONENT})?|{special}){_SPACE}$")
    plain = fn.REGEXP_REPLACE(s, r"[\s\v_+]|\(.*", "")
    return demanded(if_(readable, cast(plain, "FLOAT64", safe=True)), s, target, safe)


def _read_exact(s: Value, target: Type) -> Sql:
    """DuckDB rounds the number that the text spells, but for rare spellings on which its parser slips."""
    room = target.width - target.scale if target.width else 18
    slips = [r"\.\d{39}", r"e.*\.", r"(?:e-|^[-+0.]*e\+?)\d{5}", rf"^[-+0]*[1-9]\d{{{room},}}\.?\d*e-"]
    slips.append(r"^[-+0]*\.0+[1-9]\d*e[^-]" if target.width else r"\.\d{19,}e")

    def read(digits: Sql) -> Sql:
        number = cast(digits, "BIGNUMERIC", safe=True)
        rounded = fn.ROUND(number, target.scale)
        odd = fn.REGEXP_CONTAINS(digits, "(?i)" + "|".join(slips))
        if target.width:  # with an exponent it has no room left for the digit that rounds
            full = fn.ABS(cast(number, "FLOAT64")).between(float(f"1e{room - 1}"), float(f"1e{room}"))
            odd = odd | (fn.REGEXP_CONTAINS(digits, "[eE][^-]") & full & rounded.ne(number))
        return if_(odd, unmatched(s), fitted(rounded, "BIGNUMERIC", target, True))

    sign = r"-0+$|\+?" if target.id.startswith("U") else "[+-]?"
    spelled = rf"^{_SPACE}({sign}{_MANTISSA}(?:{_EXPONENT}\.?)?){_SPACE}$"
    return named(fn.REPLACE(fn.REGEXP_EXTRACT(s, spelled), "_", ""), read)


@casts(VARCHAR, DECIMALS)
def _text_to_decimal(s: Value, target: Type, safe: bool) -> Sql:
    return demanded(_read_exact(s, target), s, target, safe)


def _read_hex(digits: Sql, target: Type) -> Sql:
    if storage(target) == "INT64":
        number = cast(fn.CONCAT("0x", digits), "INT64", safe=True)
        return fitted(number, "INT64", target, target != BIGINT)
    each = Elements(fn.SPLIT(fn.REVERSE(digits), ""))
    value = cast(fn.CONCAT("0x", each.value), "INT64") * fn.POW(cast(16, "BIGNUMERIC"), fn.LEAST(each.offset, 31))
    number = if_(fn.LENGTH(fn.LTRIM(digits, "0")) <= 32, each.select(call("SUM", if_(each.offset < 32, value))))
    return fitted(number, "BIGNUMERIC", target, True)


@casts(VARCHAR, INTEGERS)
def _text_to_integer(s: Value, target: Type, safe: bool) -> Sql:
    hex_digits = fn.REPLACE(fn.REGEXP_EXTRACT(s, rf"^{_SPACE}0[xX]([[:xdigit:]](?:_?[[:xdigit:]])*)$"), "_", "")
    binary = if_(fn.REGEXP_CONTAINS(s, rf"^{_SPACE}0[bB][01][01_]*$"), unmatched(s), _read_hex(hex_digits, target))
    return demanded(fn.IFNULL(_read_exact(s, target), binary), s, target, safe)


@casts(VARCHAR, BOOLEAN)
def _text_to_boolean(s: Value, target: Type, safe: bool) -> Sql:
    true, false = (fn.LOWER(s).is_in(names.split()) for names in ("true t yes y 1", "false f no n 0"))
    return demanded(case((true, True), (false, False)), s, target, safe)


@casts(BLOB, VARCHAR)
def _blob_to_text(x: Value, target: Type, safe: bool) -> Sql:
    each = Elements(fn.TO_CODE_POINTS(x))
    plain = each.value.between(32, 126) & ~each.value.is_in(map(ord, "\\'\""))
    return unless_null([x], joined_pieces(each, if_(plain, fn.CHR(each.value), fn.FORMAT(r"\x%02X", each.value))))


@casts(VARCHAR, BLOB)
def _text_to_blob(s: Value, target: Type, safe: bool) -> Sql:
    """The text is ASCII, with other bytes written in hex."""
    each = Elements(fn.REGEXP_EXTRACT_ALL(s, r"\\x..|[^\\]+"))
    digits = if_(fn.STARTS_WITH(each.value, "\\"), fn.SUBSTR(each.value, 3), fn.TO_HEX(cast(each.value, "BYTES")))
    readable = fn.REGEXP_CONTAINS(s, r"^(?:\\x[[:xdigit:]]{2}|[^\\[:^ascii:]])*$")
    return demanded(if_(readable, fn.FROM_HEX(joined_pieces(each, digits))), s, target, safe)
