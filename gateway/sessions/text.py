"""Finds the parts of a statement by DuckDB's own lexer, for those that it gives no syntax tree of."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import duckdb

_TOKEN = re.compile(
    r"""[eE]'(?:[^'\\]|\\.|'')*'|[xXbBnN]?'(?:[^']|'')*'|"(?:[^"]|"")*"|(\$(?:[^\W\d]\w*)?\$).*?\1|\w[\w$]*|.""", re.S
)
_WORDS = re.compile(r"\w+")
_PLAIN_START = re.compile(r"[\s(]*([A-Za-z]+)\b")
QUERY_STARTS = frozenset(
    {"SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER"}
    | {"SUMMARIZE", "DESCRIBE", "SHOW"}
)


class Token(NamedTuple):
    word: str
    """In capitals. Quotes are kept, so a quoted name is never taken for a keyword."""
    start: int
    end: int
    depth: int
    """How many brackets are open around it. A bracket itself stands outside its own."""


def words_of(sql: str) -> set[str]:
    """Every run of letters and digits, in strings too: whatever could be part of a name."""
    return set(_WORDS.findall(sql.lower()))


def first_word(sql: str) -> str:
    if plain := _PLAIN_START.match(sql):
        return plain[1].upper()
    return next((token.word for token in _tokens(sql) if token.word != "("), "")


def _tokens(sql: str) -> Iterator[Token]:
    encoded = sql.encode(errors="replace")
    found = duckdb.tokenize(encoded.decode())
    start = depth = end = 0
    for (offset, kind), (following, _) in zip(found, [*found[1:], (len(encoded), None)], strict=False):
        start = start if offset != found[0][0] else len(encoded[:offset].decode())
        stop = start + len(encoded[offset:following].decode())
        if kind != duckdb.token_type.comment and start >= end and (token := _TOKEN.match(sql, start)):
            word, end = token[0].upper(), token.end()
            depth -= word in (")", "]", "}")
            yield Token(word, start, end, depth)
            depth += word in ("(", "[", "{")
        start = stop


class Text:
    """One statement. Places are indexes of its tokens."""

    def __init__(self, sql: str) -> None:
        self.tokens = list(_tokens(sql))
        ends = [token.start for token in self.tokens if token.word == ";"]
        self.sql = sql[: ends[0]] if ends else sql
        self.tokens = [token for token in self.tokens if token.start < len(self.sql)]
        self.end = len(self.tokens)

    def __getitem__(self, place: int) -> str:
        return self.tokens[place].word if 0 <= place < self.end else ""

    def find(self, *words: str, start: int = 0, stop: int | None = None) -> int:
        """The first of these words that stands in no further bracket or CASE, else the place where the search ends."""
        stop = self.end if stop is None else stop
        depth, cases = self.tokens[start].depth if start < stop else 0, 0
        for place in range(start, stop):
            token = self.tokens[place]
            if token.depth < depth:
                return place
            if token.depth == depth and self[place - 1] != ".":
                if not cases and token.word in words:
                    return place
                cases += (token.word == "CASE") - (token.word == "END" and cases > 0)
        return stop

    def closing(self, opening: int) -> int:
        return self.find(")", start=opening)

    def split(self, start: int, stop: int, separator: str = ",") -> Iterator[tuple[int, int]]:
        while start < stop:
            end = self.find(separator, start=start, stop=stop)
            yield start, end
            start = end + 1

    def between(self, start: int, stop: int | None = None) -> str:
        """The text of these tokens, with no comment at either end."""
        stop = self.end if stop is None else min(stop, self.end)
        return self.sql[self.tokens[start].start : self.tokens[stop - 1].end] if start < stop else ""

    def replaced(self, start: int, stop: int, sql: str) -> str:
        return f"{self.between(0, start)} {sql} {self.between(stop)}"

    def skip(self, place: int, *words: str) -> int:
        while self[place] in words:
            place += 1
        return place

    def name(self, place: int) -> tuple[tuple[str, ...], int]:
        """The parts of the name that starts here, and the place after it."""
        parts = []
        while True:
            part = self.between(place, place + 1)
            parts.append(part[1:-1].replace(part[0] * 2, part[0]) if part[:1] in ("'", '"') else part)
            if self[place + 1] != ".":
                return tuple(parts), place + 1
            place += 2

    def subject(self) -> tuple[str, tuple[str, ...], int]:
        """Of CREATE, ALTER or DROP: the kind of thing, its name, and the place after the name."""
        kind = self.skip(1, "OR", "REPLACE", "LOCAL", "GLOBAL", "TEMP", "TEMPORARY", "RECURSIVE", "UNIQUE", "SECURE")
        return self[kind], *self.name(self.skip(kind + 1, "IF", "NOT", "EXISTS"))


def is_query(sql: str) -> bool:
    text = Text(sql)
    return first_word(sql) in QUERY_STARTS and text.find("INSERT", "UPDATE", "DELETE", "MERGE") == text.end


def numbered_statements(script: str) -> Iterator[tuple[int, str]]:
    """Each from its first word on, with the number of that line."""
    at, line = 0, 1
    for sql in statements_of(script):
        if (text := Text(sql)).end:
            start = script.index(sql, at) + text.tokens[0].start
            line, at = line + script.count("\n", at, start), start
            yield line, text.between(0)


def statements_of(script: str) -> list[str]:
    """Splits without parsing, since DuckDB runs the statements that stand before a syntax error."""
    if ";" not in script.rstrip().rstrip(";"):
        return [script]
    statements, start, is_empty = [], 0, True
    for token in _tokens(script):
        if token.word == ";":
            statements += [] if is_empty else [script[start : token.end]]
            start = token.end
        is_empty = token.word == ";"
    return [*statements, *([] if is_empty else [script[start:]])] or [script]
