"""Tells a job's failures that DuckDB would share from those that are BigQuery's own."""

from __future__ import annotations

import json
import re
from contextlib import suppress

import duckdb

from gateway.core.text import sql_text
from gateway.io.database import converter

_SEVERAL_ROWS = "More than one row returned by a subquery"
_BAD_CASTS = (
    re.compile(r'Could not convert (?P<quoted>".*") to (?P<type>[A-Z_]+)', re.S),
    re.compile(r"Cannot read as (?P<type>[A-Z_]+): (?P<text>.*)", re.S),
)
_OWN_ERROR = re.compile(r"\berror\s*\(\s*'((?:[^']|'')+)'", re.I)


def duckdb_fails_too(failure: Exception, sql: str) -> bool:
    """If so, it is not worth fetching the rows to find out."""
    message = str(failure)
    if _SEVERAL_ROWS in message or any(text.replace("''", "'") in message for text in _OWN_ERROR.findall(sql)):
        return True
    for found in filter(None, (pattern.search(message) for pattern in _BAD_CASTS)):
        with suppress(ValueError, duckdb.Error), converter("UTC") as cursor:
            text = found.groupdict().get("text") or json.loads(found.groupdict().get("quoted", '""'))
            return cursor.sql(f"SELECT TRY_CAST({sql_text(text)} AS {found['type']}) IS NULL").fetchall() == [(True,)]
    return False
