"""Case files: queries, each under a `-- name` line."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from gateway.errors import BadInputError
from gateway.files import read_text

_PIECE = re.compile(
    r"""(?P<comment>^--[^\n]*\n?)|(?P<end>;)|(?P<space>[^\S\n]+|\n|--[^\n]*|/\*.*?\*/)
    |'[^']*'|"[^"]*"|\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$|\w+|.""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
_QUERY_START = re.compile(r"(?:--[^\n]*|[\s(])*+(?:SELECT|WITH|FROM|VALUES|PIVOT|UNPIVOT)\b", re.IGNORECASE)
_ONE_WORD = re.compile(r"--\s*\S+\s*")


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


def _parse(text: str, path: Path) -> list[Case]:
    cases = []
    name, start, first_line = "", None, 0
    line, depth, previous = 1, 0, ""
    for piece in _PIECE.finditer(text + "\n;"):
        is_name = bool(piece["comment"]) and (start is None or _starts_case(text, piece, depth, previous))
        if start is not None and (is_name or piece["end"]):
            cases.append(Case(name or f"line {first_line}", text[start : piece.start()].strip(), path, first_line))
            name, start, depth = "", None, 0
        if is_name:
            name = piece[0][2:].strip()
        elif not (piece["comment"] or piece["space"] or piece["end"]):
            if start is None:
                start, first_line = piece.start(), line
            depth += (piece[0] == "(") - (piece[0] == ")")
            previous = piece[0]
        line += piece[0].count("\n")
    return cases


def _starts_case(text: str, comment: re.Match[str], depth: int, previous: str) -> bool:
    """Tells the next case's name from a comment in the middle of a query."""
    if previous.upper() in ("UNION", "INTERSECT", "EXCEPT", ",", "("):
        return False
    after_gap = text.endswith("\n\n", 0, comment.start())
    before_query = _QUERY_START.match(text, comment.end()) is not None
    return (before_query and depth == 0) or (after_gap and _ONE_WORD.fullmatch(comment[0]) is not None)
