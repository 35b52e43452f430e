"""Turns property values into what SQL can judge: a kind, a type name and Python's text for the value."""

from __future__ import annotations

import datetime as dt
import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa

# In order of precedence: a bool is an int, and a datetime is a date.
_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    bytes: "bytes",
    bytearray: "bytes",
    dt.datetime: "datetime",
    dt.date: "date",
    Decimal: "decimal",
    list: "composite",
    dict: "composite",
}
# A subclass such as an Enum may print a name, but its value is what gets written.
_VALUE_TEXT: dict[str, Callable[[Any], str]] = {
    "int": int.__repr__,
    "float": float.__repr__,
    "str": str.__str__,
    "bytes": lambda value: str(bytes(value)),
}


def describe(values: list[Any]) -> tuple[pa.Array, pa.Array, pa.Array]:
    """The kind, the type name and the text of each value."""
    numbers: dict[type, int] = defaultdict(itertools.count().__next__)
    codes = _uint32_array(array("I", [numbers[type(value)] for value in values]))
    type_names = pa.array([cls.__name__ for cls in numbers], pa.string()).take(codes)
    kinds = {cls: _kind(cls) for cls in numbers}
    if all(cls in _KINDS for cls in numbers):
        try:
            texts = pa.array([f"{value!s}" for value in values], pa.string())
        except (ValueError, RecursionError):
            pass
        else:
            return pa.array(kinds.values(), pa.string()).take(codes), type_names, texts
    pairs = [_kind_and_text(value, kinds[type(value)]) for value in values]
    return pa.array([kind for kind, _ in pairs]), type_names, pa.array([text for _, text in pairs])


def _uint32_array(numbers: array[int]) -> pa.Array:
    return pa.Array.from_buffers(pa.uint32(), len(numbers), [None, pa.py_buffer(numbers)])


def _kind(cls: type) -> str:
    return next((kind for base, kind in _KINDS.items() if issubclass(cls, base)), "other")


def _kind_and_text(value: Any, kind: str) -> tuple[str, str]:
    try:
        text = str(value) if type(value) in _KINDS else _VALUE_TEXT.get(kind, str)(value)
        text.encode()
    except (ValueError, RecursionError):  # a lone surrogate, thousands of digits, or bottomless nesting
        return kind if kind == "composite" else "other", f"<unprintable {type(value).__name__}>"
    return kind, text
