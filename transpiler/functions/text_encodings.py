"""Text as bytes: UTF-8, hex, base64 and digests."""

from __future__ import annotations

from transpiler.emit.sql import Sql, cast, fn
from transpiler.emit.values import Value
from transpiler.registry import scalar
from transpiler.types import BLOB, TEXT

_TEXT_OR_BLOB = TEXT | {"BLOB"}

for _name in ("md5", "sha1", "sha256"):
    scalar(_name, _TEXT_OR_BLOB)(lambda x, *, _name=_name: fn.TO_HEX(getattr(fn, _name.upper())(x)))

scalar("octet_length", BLOB)(lambda x: fn.LENGTH(x))
scalar("encode", TEXT)(lambda s: cast(s, "BYTES"))
scalar("decode", BLOB, raises=True)(lambda x: cast(x, "STRING"))
scalar("to_base64 base64", BLOB)(lambda x: fn.TO_BASE64(x))
scalar("from_base64", TEXT, raises=True)(lambda s: fn.FROM_BASE64(s))
scalar("unhex from_hex", TEXT, raises=True)(lambda s: fn.FROM_HEX(s))


@scalar("hex to_hex", _TEXT_OR_BLOB)
def _hex(x: Value) -> Sql:
    return fn.UPPER(fn.TO_HEX(x if x.type == BLOB else cast(x, "BYTES")))
