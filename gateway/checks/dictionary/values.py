"""What a cell means. Each conversion is written in Python and, right below, in SQL.

In SQL an integer is its plain digits as text, which is exact at any size and on every engine.
"""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa

from gateway.checks.dictionary.model import Field, ValueType
from gateway.checks.dictionary.patterns import character_class
from gateway.core.text import WHITE_SPACE, sql_text

_MANTISSA = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PLAIN_INTEGER = re.compile("-?[1-9][0-9]{0,17}|0")
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,18}(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?")
_DECIMAL_INTEGER = re.compile(_MANTISSA + "(?:[eE][+-]?[0-9]{1,4})?")
_DECIMAL_NUMBER = re.compile(_MANTISSA + "(?:[eE][+-]?[0-9]+)?")
_PREFIXED = re.compile("0(?:[xX]0*[0-7]?[0-9a-fA-F]{1,15}|[oO]0*[0-7]{1,21}|[bB]0*[01]{1,63})")  # below 2**63
_BOOLEANS = {"true": True, "false": False}
_SPACE = character_class(WHITE_SPACE)


@dataclass(frozen=True, slots=True)
class Invalid:
    """A cell of the wrong type. It takes part in conditions and keys as its text, which is empty if it has none."""

    text: str


def to_integer(text: str) -> int | None:
    if (text.isdigit() and text.isascii() and len(text) < 19) or _PLAIN_INTEGER.fullmatch(text):
        return int(text)
    if _PREFIXED.fullmatch(text):
        return int(text, 0)
    if _DECIMAL_INTEGER.fullmatch(text) and math.isfinite(float(text)):
        exact = Decimal(text)
        return int(exact) if exact == int(exact) else None
    return None


def integer_sql(text: str) -> str:
    digits = f"regexp_replace({text}, '[eE].*|[^0-9]', '', 'g')"
    exponent = f"coalesce(TRY_CAST(regexp_extract({text}, '[eE](.+)', 1) AS BIGINT), 0)"
    point = f"greatest(length(regexp_extract({text}, '^[+-]?([0-9]*)', 1)) + {exponent}, 0)"
    whole = f"regexp_extract({text}, '^-?') || rpad({digits}, CAST({point} AS INTEGER), '0')"
    return (
        f"CASE WHEN {_spelled_sql(text, _PLAIN_INTEGER)} THEN {text} WHEN {text} = '' THEN NULL"
        f" WHEN {_spelled_sql(text, _PREFIXED)} THEN CAST({_prefixed_sql(text)} AS VARCHAR)"
        f" WHEN NOT {_spelled_sql(text, _DECIMAL_INTEGER)} THEN NULL"
        f" WHEN isfinite(TRY_CAST({text} AS DOUBLE)) AND ltrim(substr({digits}, {point} + 1), '0') = ''"
        rf" THEN coalesce(nullif(regexp_replace({whole}, '^(?:-?0*$|(-?)0*)', '\1'), ''), '0') END"
    )


def to_number(text: str) -> float | None:
    if _DECIMAL_NUMBER.fullmatch(text):
        number = float(text)
        return number if math.isfinite(number) else None
    return float(int(text, 0)) if _PREFIXED.fullmatch(text) else None


def number_sql(text: str) -> str:
    return (
        f"CASE WHEN {text} = '' THEN NULL"
        f" WHEN {_spelled_sql(text, _DECIMAL_NUMBER)} THEN {finite_sql(f'TRY_CAST({text} AS DOUBLE)')}"
        f" WHEN {_spelled_sql(text, _PREFIXED)} THEN CAST({_prefixed_sql(text)} AS DOUBLE) END"
    )


def finite_sql(number: str) -> str:
    return f"CASE WHEN isfinite({number}) THEN {number} END"


def to_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.lower())


def boolean_sql(text: str) -> str:
    return f"CASE lower({text}) WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END"


def to_string(text: str) -> str | None:
    return text or None


def string_sql(text: str) -> str:
    return f"nullif({text}, '')"


CONVERTERS: dict[ValueType, Callable[[str], Any]] = {
    "string": to_string,
    "integer": to_integer,
    "number": to_number,
    "boolean": to_boolean,
}
"""From trimmed text to a value, or to None if it is blank or of another type."""
CONVERTERS_SQL: dict[ValueType, Callable[[str], str]] = {
    "string": string_sql,
    "integer": integer_sql,
    "number": number_sql,
    "boolean": boolean_sql,
}


PLAIN_CONVERTERS_SQL: dict[ValueType, Callable[[str], str]] = {
    "integer": lambda text: f"CASE WHEN {_spelled_sql(text, _PLAIN_INTEGER)} THEN {text} END",
    "number": lambda text: f"CASE WHEN {_spelled_sql(text, _PLAIN_NUMBER)} THEN TRY_CAST({text} AS DOUBLE) END",
}
"""A tenth of the SQL, for the usual spellings only. What these reject may still be valid."""


def trim_sql(text: str) -> str:
    # DuckDB's trim(text, characters) is several times slower.
    return f"regexp_replace({text}, '^{_SPACE}+|{_SPACE}+$', '', 'g')"


def fold(text: str) -> str:
    """The form in which strings compare without regard to case. It undoes Python's two rules that DuckDB lacks."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def fold_sql(text: str, compared_with: Iterable[str]) -> str:
    return f"replace(lower({text}), 'ς', 'σ')" if any("σ" in other for other in compared_with) else f"lower({text})"


def spellings_of(entries: Iterable[str]) -> dict[str, str]:
    """The first entry of a code list for each folded form."""
    return {fold(entry.strip(WHITE_SPACE)): entry for entry in reversed(list(entries))}


def respell_sql(text: str, spellings: Mapping[str, str]) -> str:
    position = f"list_position([{literals(spellings)}], {fold_sql(text, spellings)})"
    return f"coalesce([{literals(spellings.values())}][{position}], {text})"


def key_type(field: Field) -> pa.DataType:
    return pa.list_(pa.string()) if field.is_array else pa.string()


def key_writer(field: Field) -> Callable[[Any], Any]:
    """From a value to the form in which keys compare."""
    return _key_texts if field.is_array else key_text


def _key_texts(value: Any) -> list[str | None] | None:
    items = ([value] if value.text else None) if type(value) is Invalid else value
    return None if items is None else list(map(key_text, items))


def key_text(value: Any) -> str | None:
    if type(value) is str:
        if not value.isascii():
            value.encode()  # a lone surrogate fails now, for its record, rather than when the index packs many
        return value
    if type(value) is int:
        return str(value)
    if type(value) is Invalid:
        return key_text(value.text) or None
    if type(value) is bool:
        return str(value).lower()
    return None if value is None else repr(value or 0.0)  # also for -0.0


def key_text_sql(value: str, value_type: ValueType) -> str:
    if value_type == "number":
        return f"CASE WHEN {value} = 0 THEN '0.0' ELSE CAST({value} AS VARCHAR) END"
    return f"CAST({value} AS VARCHAR)" if value_type == "boolean" else value


def literals(values: Iterable[Any], value_type: ValueType = "string") -> str:
    return ", ".join(literal(value, value_type) for value in values)


def literal(value: Any, value_type: ValueType) -> str:
    if value_type == "number":
        return repr(float(value)) + ("" if "e" in repr(float(value)) else "e0")  # without an exponent it is a DECIMAL
    if value_type == "boolean":
        return str(value).upper()
    return " || chr(0) || ".join(map(sql_text, str(value).split("\0")))


def cell_reader(field: Field, spellings: Mapping[str, str]) -> Callable[[Any], Any]:
    """A function from a cell to its value: None if it is missing, an `Invalid` if its type is wrong."""
    convert, value_type, delimiter = CONVERTERS[field.value_type], field.value_type, field.delimiter
    if spellings:
        entries = {entry: entry for entry in spellings.values() if entry}

        def convert(text: str) -> str | None:
            return (entries.get(text) or spellings.get(fold(text), text)) if text else None

    def read_scalar(cell: Any) -> Any:
        if type(cell) is str:
            if not (text := cell.strip(WHITE_SPACE)):
                return None
            value = convert(text)
            return Invalid(cell) if value is None else value
        if cell is None:
            return None
        text, serves = spell(cell)
        return read_scalar(text) if value_type in serves else Invalid(text)

    def read_array(cell: Any) -> Any:
        if isinstance(cell, str):
            text = cell.strip(WHITE_SPACE)
            items = [convert(item.strip(WHITE_SPACE)) for item in text.split(delimiter)] if text else []
            return Invalid(cell) if None in items else items
        if cell is None:
            return None
        if not isinstance(cell := _plain(cell), list | tuple):
            return Invalid(spell(cell)[0])
        items = [read_scalar(item) for item in cell]
        return Invalid("") if any(item is None or type(item) is Invalid for item in items) else items

    return read_array if field.is_array else read_scalar


NUMERIC: tuple[ValueType, ...] = ("integer", "number")


def spell(cell: Any) -> tuple[str, Iterable[ValueType]]:
    """A typed scalar as SQL casts it to text, with the types of field that may hold it."""
    cell = _plain(cell)
    if isinstance(cell, str):
        return str.__str__(cell), CONVERTERS
    if isinstance(cell, bool):
        return str(cell).lower(), ("boolean",)
    if isinstance(cell, float):
        return repr(cell), NUMERIC
    if isinstance(cell, int | Decimal):
        return str(Decimal(cell)), NUMERIC
    if isinstance(cell, dt.date | dt.time):  # the format has no dates: it checks them as strings
        if isinstance(cell, dt.datetime) and cell.tzinfo:
            cell = cell.astimezone(dt.UTC)
        return re.sub(r"(\.[0-9]*?)0+\b", r"\1", str(cell)).replace("+00:00", "+00"), ("string",)
    return "", ()


def _plain(cell: Any) -> Any:
    """NumPy's scalars and arrays as Python's."""
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _spelled_sql(text: str, grammar: re.Pattern[str]) -> str:
    return f"regexp_full_match({text}, '{grammar.pattern}')"


def _prefixed_sql(text: str) -> str:
    digits = f"string_split(lower(ltrim(substr({text}, 3), '0')), '')"
    bits = f"strpos('b-ox', lower(substr({text}, 2, 1)))"  # for each digit: 1, 3 or 4
    shifted = f"(strpos('0123456789abcdef', digit) - 1) << ({bits} * (len({digits}) - place))"
    return f"CAST(coalesce(list_sum(list_transform({digits}, lambda digit, place: {shifted})), 0) AS BIGINT)"
