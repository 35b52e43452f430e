"""DuckDB's three ways to name a place in a JSON document: `$.a[0]`, the pointer `/a/0`, and a bare key or index."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple

from transpiler.emit.values import Unsupported


class Token(NamedTuple):
    """A number in a pointer: an index in an array, and a key in an object."""

    number: int


class Wildcard(Enum):
    ELEMENTS = "[*]"


Step = str | int | Token | Wildcard
"""A key, or an index, which counts from the end if negative."""

_STEP = re.compile(r'\.(?:"(?P<quoted>[^"\\]+)"|(?P<key>[^.\["*][^.\["]*))|\[(?:#(?=-))?(?P<index>-?\d{1,9})\]|\[\*\]')


def steps(path: str | int) -> list[Step]:
    if isinstance(path, int):
        return [path]
    if path.startswith("$"):
        found = list(_STEP.finditer(path))
        if "$" + "".join(step[0] for step in found) != path:
            raise Unsupported(f"The path {path} is not made of keys, indexes and [*].")
        return [int(s["index"]) if s["index"] else s["quoted"] or s["key"] or Wildcard.ELEMENTS for s in found]
    if path.startswith("/"):
        parts = (part.replace("~1", "/").replace("~0", "~") for part in path.split("/")[1:])
        if re.search("~(?![01])", path):
            raise Unsupported(f"The pointer {path} has a stray ~.")
        return [Token(int(part)) if re.fullmatch(r"0|[1-9][0-9]{0,8}", part) else part for part in parts]
    return [path] if path else []


def spelled(step: str | int) -> str:
    """As BigQuery writes it."""
    if isinstance(step, int):
        if step >= 2**31:
            raise Unsupported("The index is too large.")
        return f"[{step}]"
    if not re.fullmatch(r'[^"\\]+', step) or not step.isprintable():
        raise Unsupported("BigQuery's paths cannot name an empty key, or one with a quote or a backslash.")
    return f".{step}" if re.fullmatch(r"[A-Za-z_]\w*", step, re.A) else f'."{step}"'
