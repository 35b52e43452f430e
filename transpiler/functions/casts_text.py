"""Casts between text and numbers, booleans and blobs. DuckDB reads more spellings than BigQuery does."""

from __future__ import annotations

import sys

from transpiler.emit.sql import Sql, case, cast, fn, if_
from transpiler.emit.values import Value
from transpiler.functions.casts import fitted
from transpiler.functions.text import unless_null
from transpiler.registry import casts
from transpiler.types import BOOLEAN, DECIMALS, DOUBLE, INTEGERS, VARCHAR, Type

_SPACE = r"[\s\v]*"
_DIGITS = r"\d(?:_?\d)*"
_NUMBER = rf"(?:{_DIGITS}\.?|(?:{_DIGITS})?\.{_DIGITS})(?:e[+-]?{_DIGITS})?"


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
    shorter = (fn.FORMAT("%.15g", x), fn.FORMAT("%.16g", x))
    return case(
        (x.eq(0) & (fn.IEEE_DIVIDE(1, x) < 0), "-0.0"),
        (x.eq(fn.TRUNC(x)) & (fn.ABS(x) < 1e16), fn.FORMAT("%.1f", x)),
        (fn.ABS(x) < sys.float_info.min, fn.ERROR("duckbq cannot spell a subnormal DOUBLE as DuckDB does")),
        *((cast(text, "FLOAT64", safe=True).eq(x), text) for text in shorter),
        (fn.ABS(x) < 1e16, fn.FORMAT("%.17g", x)),
        otherwise=fn.FORMAT("%.16e", x),
    ).knowing(nullable=x.nullable)


def _demanded(read: Sql, s: Value, target: Type, safe: bool) -> Sql:
    """`read` is NULL for text that DuckDB cannot read, where CAST raises."""
    if safe:
        return read
    return unless_null([s], fn.IFNULL(read, fn.ERROR(fn.FORMAT(f"Could not convert %T to {target}", s))))


@casts(VARCHAR, DOUBLE)
def _text_to_double(s: Value, target: Type, safe: bool) -> Sql:
    readable = fn.REGEXP_CONTAINS(s, rf"(?i)^{_SPACE}\+?-?(?:{_NUMBER}|inf(?:inity)?|nan(?:\(\w*\))?){_SPACE}$")
    plain = fn.REGEXP_REPLACE(s, r"[\s\v_+]|\(.*", "")
    return _demanded(if_(readable, cast(plain, "FLOAT64", safe=True)), s, target, safe)


@casts(VARCHAR, INTEGERS | DECIMALS)
def _text_to_exact(s: Value, target: Type, safe: bool) -> Sql:
    digits = fn.REPLACE(fn.REGEXP_EXTRACT(s, rf"(?i)^{_SPACE}([+-]?{_NUMBER}){_SPACE}$"), "_", "")
    number = fn.ROUND(cast(digits, "BIGNUMERIC", safe=True), target.scale)
    return _demanded(fitted(number, "BIGNUMERIC", target, True), s, target, safe)


@casts(VARCHAR, BOOLEAN)
def _text_to_boolean(s: Value, target: Type, safe: bool) -> Sql:
    true, false = (fn.LOWER(s).is_in(names.split()) for names in ("true t yes y 1", "false f no n 0"))
    return _demanded(case((true, True), (false, False)), s, target, safe)
