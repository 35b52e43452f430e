"""Case files: queries, each under a `-- name` line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from gateway.core.documents import read_text
from gateway.core.errors import BadInputError
from gateway.core.forks import PerProcess
from gateway.io.database import open_duckdb

_MARK = re.compile(
    r"""(?P<comments>(?:^--[^\n]*\n\s*)+)|(?P<end>;|\Z)
    |--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_QUERY_START = re.compile(r"[\s(]*(?:SELECT|WITH|FROM|VALUES|PIVOT|UNPIVOT)\b", re.IGNORECASE)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)


@dataclass(frozen=True)
class Case:
    name: str
    sql: str
    path: Path
    line: int


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """The cases of a file, or of every `.sql` file in a folder. A semicolon also ends a query."""
    path = Path(path)
    files = sorted(path.rglob("*.sql")) if path.is_dir() else [path]
    cases = [case for file in files for case in _parse(read_text(file), file)]
    if not cases:
        raise BadInputError(f"{path} holds no query. Write each under a line such as '-- name'.")
    return cases


@dataclass(frozen=True)
class _Stretch:
    """Text between two marks, either of which may be a line of comment or a semicolon."""

    start: int
    end: int
    name: str
    after_semicolon: bool
    is_set_apart: bool
    """Whether it follows an empty line and a one-word comment."""


def _parse(text: str, path: Path) -> Iterator[Case]:
    text += "\n"
    joined: list[_Stretch] = []
    for stretch in _stretches(text):
        if joined and not stretch.after_semicolon and _continues(text, joined[-1], stretch):
            joined[-1] = replace(joined[-1], end=stretch.end)
        else:
            joined.append(stretch)
    line, counted = 1, 0
    for stretch in joined:
        line, counted = line + text.count("\n", counted, stretch.start), stretch.start
        yield Case(stretch.name or f"line {line}", text[stretch.start : stretch.end].rstrip(), path, line)


def _stretches(text: str) -> Iterator[_Stretch]:
    start, name, after_semicolon, is_set_apart = 0, "", True, False
    for mark in _MARK.finditer(text):
        if mark["comments"] is None and mark["end"] is None:
            continue
        code = text[start : mark.start()]
        if _COMMENT.sub("", code).strip():
            yield _Stretch(mark.start() - len(code.lstrip()), mark.start(), name, after_semicolon, is_set_apart)
            after_semicolon = False
        # Of several comments, the name is the first line of the last paragraph.
        paragraph = re.split(r"\n\s*\n", (mark["comments"] or "").strip())[-1]
        name = paragraph.partition("\n")[0].removeprefix("--").strip()
        start, is_set_apart = mark.end(), text.endswith("\n\n", 0, mark.start()) and " " not in name
        after_semicolon |= mark["end"] is not None


def _continues(text: str, query: _Stretch, following: _Stretch) -> bool:
    """Tells a comment in the middle of a query from the name of the next case."""
    before, after = text[query.start : query.end], text[following.start : following.end]
    if _parses(text[query.start : following.end]):
        return not (following.is_set_apart and _parses(before) and _parses(after))
    if not (_QUERY_START.match(after) or _parses(after)):
        return True
    return not (following.is_set_apart or _parses(before))


def _parses(sql: str) -> bool:
    try:
        _parser().extract_statements(sql)
    except duckdb.Error:
        return False
    return True


@PerProcess
def _parser() -> duckdb.DuckDBPyConnection:
    return open_duckdb().execute("SET enable_external_access = false")  # parsing some statements reads files
