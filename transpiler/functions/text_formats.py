"""`bar`, and `printf` and `format` for a constant template and the conversions that BigQuery's FORMAT prints alike."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from transpiler.emit.sql import Sql, case, cast, fn, if_, let, sql
from transpiler.emit.values import Unsupported, Value, unmatched
from transpiler.functions.casts_text import double_to_text, is_negative_zero
from transpiler.functions.text import unless_null
from transpiler.functions.text_encodings import unsigned_hex
from transpiler.registry import scalar
from transpiler.types import BOOLEAN, DOUBLE, HUGEINT, INT64S, SCALARS, TEXT, VARCHAR

_PRINTF = (
    r"%(?:(?P<place>[1-9]\d*)\$)?(?P<flags>[-+ 0,]*)(?P<width>\d{0,4})"
    r"(?:\.(?P<precision>\d\d?))?l{0,2}(?P<kind>[a-zA-Z])"
)
_FORMAT = (
    r"\{(?P<place>\d*)(?::(?:(?P<fill>[ -z|~])?(?P<align>[<>^]))?(?P<flags>[-+ ]?0?)(?P<width>\d{0,4})(?P<commas>,?)"
    r"(?:\.(?P<precision>\d\d?))?(?P<kind>[a-zA-Z]?))?\}"
)


class Field(NamedTuple):
    place: int | None
    kind: str
    flags: str
    width: int
    precision: str | None
    align: str
    fill: str = " "
    wraps: bool = False
    """Whether a negative number in hex shows its 64 bits rather than a sign."""


def _printf_field(found: re.Match[str]) -> Field:
    place, flags = int(found["place"]) - 1 if found["place"] else None, found["flags"]
    kind, align = found["kind"].replace("i", "d"), "<" if "-" in flags else ">"
    return Field(place, kind, flags.replace("-", ""), int(found["width"] or 0), found["precision"], align, wraps=True)


def _format_field(found: re.Match[str]) -> Field:
    part = found.groupdict("")
    place, flags = int(part["place"]) if part["place"] else None, part["flags"].replace("-", "") + part["commas"]
    if part["align"] and "0" in flags:
        raise Unsupported(f"{found[0]} has both an alignment and leading zeros.")
    return Field(
        place, part["kind"], flags, int(part["width"] or 0), found["precision"], part["align"], part["fill"] or " "
    )


def _conversion(field: Field) -> str:
    """For BigQuery's FORMAT, with a width only where zeros fill it."""
    sign = "+" if "+" in field.flags else " " * (" " in field.flags)
    width = f"0{field.width}" if "0" in field.flags and field.width else ""
    precision = "" if field.precision is None else f".{field.precision}"
    return "%" + sign + "'" * ("," in field.flags) + width + precision + (field.kind or "d")


def _integer(x: Sql, field: Field) -> Sql | None:
    text = fn.FORMAT(_conversion(field), x)
    if field.precision is None and field.kind in ("", "d"):
        return text
    if field.precision is not None or field.kind not in ("x", "X") or set(field.flags) - {"0"} or field.width > 16:
        return None
    bits = unsigned_hex(x) if field.kind == "X" else fn.LOWER(unsigned_hex(x))
    return if_(x < 0, bits, text) if field.wraps else text


def _double(x: Sql, field: Field) -> Sql | None:
    """Past 30 digits those that DuckDB prints are not always the number's own."""
    precision, conversion = int(field.precision or 6), _conversion(field)
    if field.kind not in ("f", "e", "E", "g") or precision > 20 or ("," in field.flags and field.kind != "f"):
        return None
    too_long = [(fn.ABS(x) >= 10.0 ** (30 - precision), unmatched(x))] if field.kind == "f" else []
    bare = fn.FORMAT(_conversion(field._replace(width=0)), x)
    # DuckDB puts zeros, and the padding that no alignment asked for, after the name of an infinity or NaN.
    trailing = field.width and ("0" in field.flags or not field.align)
    named = _padded(bare, field._replace(fill="0" if "0" in field.flags else " "), "<") if trailing else bare
    return case(
        (is_negative_zero(x), conversion.replace("'", "") % -0.0),
        (fn.IS_INF(x) | fn.IS_NAN(x), named),
        *too_long,
        otherwise=fn.FORMAT(conversion, x),
    )


def _unpadded(x: Value, field: Field) -> Sql | None:
    """None if the engines print it differently."""
    if x.type.id in TEXT and not field.flags and field.kind in ("", "s"):
        return x if field.precision is None else fn.LEFT(x, int(field.precision))
    plain = not field.flags and field.precision is None
    if plain and x.type == BOOLEAN and field.kind in ("", "s", "d"):
        return cast(cast(x, "INT64") if field.kind == "d" else x, "STRING")
    if plain and x.type == DOUBLE and not field.kind and (field.align or not field.width):
        return double_to_text(x)
    if "0" in field.flags and ("," in field.flags or field.align == "<"):
        return None
    if x.type == HUGEINT and field.kind in ("", "d") and field.precision is None:
        return fn.FORMAT(_conversion(field._replace(kind="f", precision="0")), x)
    return _integer(x, field) if x.type.id in INT64S else _double(x, field) if x.type == DOUBLE else None


def _printed(x: Value, field: Field) -> Sql | None:
    text = _unpadded(x, field)
    if text is None or not field.width or "0" in field.flags:
        return text
    is_text = x.type.id in TEXT or (x.type == BOOLEAN and field.kind != "d")
    return let(text, lambda text: _padded(text, field, field.align or ("<" if is_text else ">")))


def _padded(text: Sql, field: Field, align: str) -> Sql:
    width = fn.GREATEST(fn.LENGTH(text), field.width)
    if align == "^":
        text = fn.LPAD(text, fn.DIV(fn.LENGTH(text) + width, 2), field.fill)
    return fn.LPAD(text, width, field.fill) if align == ">" else fn.RPAD(text, width, field.fill)


def _templated(marks: str, syntax: str, read: Callable[[re.Match[str]], Field]) -> Callable[..., Sql]:
    """A mark is written twice to stand for itself."""
    piece = rf"(?P<mark>[{marks}])(?P=mark)|{syntax}|(?P<text>[^{marks}]+)|(?P<stray>.{{1,8}})"

    def translate(template: Value, *args: Value) -> Sql:
        parts, places, unused = [], itertools.count(), dict(enumerate(args))
        for found in re.finditer(piece, template.constant("The template"), re.S):
            printed = None
            if found["mark"] or found["text"]:
                printed = sql(found["mark"] or found["text"])
            elif not found["stray"]:
                field = read(found)
                place = next(places) if field.place is None else field.place
                if place >= len(args):
                    raise Unsupported(f"{found[0]} has no argument.")
                unused.pop(place, None)
                printed = _printed(args[place], field)
            if printed is None:
                raise Unsupported(f"BigQuery does not print {found[0]} as DuckDB does.", "use round, CAST and lpad")
            parts.append(printed)
        return unless_null(list(unused.values()), fn.CONCAT(*parts or [sql("")]))

    return translate


scalar("printf", VARCHAR, rest=SCALARS)(_templated("%", _PRINTF, _printf_field))
scalar("format", VARCHAR, rest=SCALARS)(_templated("{}", _FORMAT, _format_field))


@scalar("bar", DOUBLE, DOUBLE, DOUBLE, DOUBLE)
def _bar(x: Value, low: Value, high: Value, width: Value | None = None) -> Sql:
    """Drawn in eighths of a character, and padded with spaces."""
    most = 80.0 if width is None else width.constant("The width")
    if not 1 <= most <= 1000:
        raise Unsupported("The width must be from 1 to 1000.")

    def drawn(eighths: Sql) -> Sql:
        last = fn.RTRIM(fn.SUBSTR(" ▏▎▍▌▋▊▉", fn.MOD(eighths, 8) + 1, 1))
        bar = fn.CONCAT(fn.REPEAT("█", fn.DIV(eighths, 8)), last)
        return fn.RPAD(bar, fn.GREATEST(fn.DIV(eighths + 7, 8), int(most)))

    unknown = fn.IS_NAN(x) | fn.IS_NAN(low) | fn.IS_NAN(high)
    scaled = fn.IEEE_DIVIDE(most * (x - low), high - low)
    length = case((unknown | (x <= low), 0.0), (x >= high, most), otherwise=scaled)
    return unless_null([x, low, high], let(cast(fn.TRUNC(length * 8), "INT64"), drawn))
