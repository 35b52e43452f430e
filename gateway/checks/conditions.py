"""Puts a user's or a model's expression into a query, so that it cannot change the query around it."""

from __future__ import annotations

import re
from collections.abc import Callable

from gateway.core.errors import BadInputError
from gateway.core.text import shorten

UNREADABLE = re.compile("[\0\ud800-\udfff]")


def in_parentheses(expression: str, error_type: Callable[[str], Exception] = BadInputError) -> str:
    """In parentheses that it cannot close early, comment out or swallow in a string."""
    if not UNREADABLE.search(expression):
        # A trailing comment ends only with its line.
        for text in (f"({expression})", f"({expression}\n)"):
            if _is_one_group(text):
                return text
    raise error_type(f"Not one SQL expression: {shorten(expression, 200)}")


def _is_one_group(text: str) -> bool:
    import duckdb  # not sooner, so that a check can read its files meanwhile

    data, depth = text.encode(), 0
    for offset, kind in duckdb.tokenize(text):
        if kind == duckdb.token_type.operator:
            depth += (data[offset] == ord("(")) - (data[offset] == ord(")"))
        if depth == 0:
            return offset == len(data) - 1
    return False
