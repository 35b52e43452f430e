"""Changes SQL token by token, so that all the rest of a user's text stays as it was written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

import duckdb

from gateway.checks.quality.errors import CheckError
from gateway.io.database import converter

_TOKEN = re.compile(rb"\w+|.", re.DOTALL)
_QUERY_STARTS = ("select", "from", "with", "values")
_CLOCKS = {
    "TIMESTAMPTZ": "now current_timestamp get_current_timestamp transaction_timestamp",
    "TIMESTAMP": "localtimestamp current_localtimestamp",
    "DATE": "current_date today",
}
_TYPE_OF_CLOCK = {word: type_ for type_, words in _CLOCKS.items() for word in words.split()}
_BARE_CLOCKS = ("current_timestamp", "localtimestamp", "current_date")


class CannotRestrictError(CheckError):
    """The check needs a query of its own, with its condition in the WHERE clause."""


class _Tokens:
    def __init__(self, sql: str) -> None:
        self._data = sql.encode(errors="replace")  # DuckDB counts in bytes
        found = duckdb.tokenize(self._data.decode())
        self._spans = [_TOKEN.match(self._data, at).span() for at, _ in found]  # type: ignore[union-attr]
        self._edits: list[tuple[int, int, str]] = []
        self.is_name = [kind == duckdb.token_type.identifier for _, kind in found]
        self.words = [self._data[start:end].decode(errors="replace").lower() for start, end in self._spans] + [""] * 4

    def closing(self, opening: int) -> int:
        depth = 0
        for at in range(opening, len(self._spans)):
            if not (depth := depth + (self.words[at] == "(") - (self.words[at] == ")")):
                return at
        raise CheckError("A parenthesis is not closed.")

    def outside_subqueries(self) -> Iterator[int]:
        at = 0
        while at < len(self._spans):
            if self.words[at] == "(" and self.words[at + 1] in _QUERY_STARTS:
                at = self.closing(at)
            yield at
            at += 1

    def append(self, at: int, text: str) -> None:
        self._edits.append((self._spans[at][1], self._spans[at][1], text))

    def replace(self, first: int, last: int, text: str) -> None:
        self._edits.append((self._spans[first][0], self._spans[last][1], text))

    def __str__(self) -> str:
        parts, done = [], 0
        for start, end, text in sorted(self._edits):
            parts += [self._data[done:start].decode(), text]
            done = end
        return "".join(parts) + self._data[done:].decode()


def restricted(expression: str, flag: str) -> str:
    """The expression with each aggregate and window seeing only the rows in which the column `flag` is true."""
    tokens, (aggregates, others) = _Tokens(expression), _function_names()
    words = tokens.words
    for at in tokens.outside_subqueries():
        if words[at] == "over":
            if words[at + 1] != "(":
                raise CannotRestrictError(expression)
            if words[at + 2] == "partition":
                tokens.append(at + 3, f" {flag},")
            else:
                tokens.append(at + 1, f"PARTITION BY {flag} ")
        elif words[at + 1] == "(" and words[at] in aggregates:
            end = tokens.closing(at + 1)
            last = tokens.closing(end + 2) if words[end + 1] == "filter" else end
            if words[last + 1] == "within":
                raise CannotRestrictError(expression)
            if words[last + 1] == "over":
                continue
            if last == end:
                tokens.append(end, f" FILTER ({flag})")
            else:
                tokens.append(end + 2 + (words[end + 3] == "where"), f" {flag} AND (")
                tokens.append(last, ")")
        elif words[at + 1] == "(" and tokens.is_name[at] and words[at] not in others:
            raise CannotRestrictError(expression)  # a macro, which may hide an aggregate
    return str(tokens)


def with_clock(sql: str, instant: str) -> str:
    """The SQL with the TIMESTAMPTZ `instant` in place of each reading of the clock."""
    tokens = _Tokens(sql)
    words = tokens.words
    for at, word in enumerate(words):
        if words[at - 1] in (".", "as"):
            continue
        is_call = words[at + 1 : at + 3] == ["(", ")"]
        if word in _TYPE_OF_CLOCK and (is_call or word in _BARE_CLOCKS):
            tokens.replace(at, at + 2 * is_call, f"CAST({instant} AS {_TYPE_OF_CLOCK[word]})")
        elif word == "ago" and words[at + 1] == "(":
            tokens.replace(at, at, f"({instant} - CAST(")
            tokens.append(tokens.closing(at + 1), " AS INTERVAL))")
    return str(tokens)


@cache
def _function_names() -> tuple[frozenset[str], frozenset[str]]:
    """DuckDB's aggregates, and those of its other functions that are known to hold none."""
    with converter("UTC") as connection:
        rows = connection.sql(
            "SELECT function_name, function_type, macro_definition FROM duckdb_functions()"
        ).fetchall()
    aggregates = frozenset(name for name, kind, _ in rows if kind == "aggregate")
    calls = [(name, set(re.findall(r'(\w+)"?\(', body))) for name, _, body in rows if body]
    unsafe = set(aggregates)
    while more := {name for name, called in calls if called & unsafe} - unsafe:
        unsafe |= more
    return aggregates, frozenset(name for name, _, _ in rows) - unsafe
