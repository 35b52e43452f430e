"""Text as bytes: UTF-8, hex, base64 and digests."""

from __future__ import annotations

import string

from sqlglot import exp

from transpiler.emit.sql import BIT_AND, SHIFT, Elements, Sql, binary, call, cast, fn, if_, let
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.text import each_character, joined_pieces, unless_null
from transpiler.registry import resolved, scalar
from transpiler.types import BIGINT, BLOB, INTEGER, TEXT

_TEXT_OR_BLOB = TEXT | {"BLOB"}

resolved("unbin from_binary", __name__)

for _name in ("md5", "sha1", "sha256"):
    scalar(_name, _TEXT_OR_BLOB)(lambda x, *, _name=_name: fn.TO_HEX(call(_name.upper(), x)))

scalar("octet_length", BLOB)(lambda x: fn.LENGTH(x))
scalar("encode", TEXT)(lambda s: cast(s, "BYTES"))
scalar("decode", BLOB, raises=True)(lambda x: cast(x, "STRING"))
scalar("to_base64 base64", BLOB)(lambda x: fn.TO_BASE64(x))
scalar("from_base64", TEXT, raises=True)(lambda s: fn.FROM_BASE64(s))
scalar("unhex from_hex", TEXT, raises=True)(lambda s: fn.FROM_HEX(s))


@scalar("hex to_hex", _TEXT_OR_BLOB)
def _hex(x: Value) -> Sql:
    return fn.UPPER(fn.TO_HEX(x if x.type == BLOB else cast(x, "BYTES")))


def _digits(n: Sql, radix: int) -> Sql:
    """Of a number that is not negative. NUMERIC holds every power of the radix that is needed exactly."""
    each = Elements(fn.GENERATE_ARRAY(0, 62))
    power = call("SAFE.POW", cast(radix, "NUMERIC"), each.value)
    digit = fn.SUBSTR(string.digits + string.ascii_uppercase, cast(fn.MOD(fn.DIV(n, power), radix), "INT64") + 1, 1)
    return unless_null([n], joined_pieces(each, if_(each.value.eq(0) | (power <= n), digit), backwards=True))


@scalar("to_base", BIGINT, INTEGER, INTEGER, raises=True)
def _to_base(n: Value, radix: Value, length: Value | None = None) -> Sql:
    if not 2 <= radix.constant("The radix") <= 36:
        raise Unsupported("The radix must be from 2 to 36.")
    digits = if_(n < 0, fn.ERROR("to_base takes no negative number"), _digits(n, radix.known))
    return digits if length is None else let(digits, lambda d: fn.LPAD(d, fn.GREATEST(fn.LENGTH(d), length), "0"))


@scalar("hex", BIGINT)
def unsigned_hex(n: Sql) -> Sql:
    """A negative number shows its 64 bits."""
    high, low = binary(exp.BitwiseRightShift, SHIFT, n, 32), binary(exp.BitwiseAnd, BIT_AND, n, 2**32 - 1)
    return if_(n < 0, fn.FORMAT("%08X%08X", high, low), fn.FORMAT("%X", n))


@scalar("bin to_binary", BIGINT)
def _bits_of_number(n: Value) -> Sql:
    each = Elements(fn.GENERATE_ARRAY(63, 0, -1))
    rest = binary(exp.BitwiseRightShift, SHIFT, n, each.value)
    bit = cast(binary(exp.BitwiseAnd, BIT_AND, rest, 1), "STRING")
    return unless_null([n], joined_pieces(each, if_(rest.ne(0) | each.value.eq(0), bit)))


@scalar("url_encode", TEXT)
def _url_encode(s: Value) -> Sql:
    def encode(c: Sql) -> Sql:
        return if_(fn.REGEXP_CONTAINS(c, r"[^\w.~-]"), fn.REGEXP_REPLACE(_hex(Value(c, s.type)), "..", r"%\0"), c)

    return unless_null([s], each_character(s, encode))


@scalar("url_decode", TEXT, raises=True)
def _url_decode(s: Value) -> Sql:
    each = Elements(fn.REGEXP_EXTRACT_ALL(s, r"%[[:xdigit:]]{2}|%|[^%]+"))
    is_escape = fn.REGEXP_CONTAINS(each.value, "^%.")
    digits = if_(is_escape, fn.SUBSTR(each.value, 2), fn.TO_HEX(cast(each.value, "BYTES")))
    return unless_null([s], cast(fn.FROM_HEX(joined_pieces(each, digits)), "STRING"))
