"""LIKE, ILIKE and GLOB. DuckDB's LIKE has no escape character unless it is given one; BigQuery's is the backslash."""

from __future__ import annotations

import re
from collections.abc import Callable

from transpiler.emit.sql import Sql, fn, sql
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.regex_syntax import escaped
from transpiler.functions.text import lower
from transpiler.registry import scalar
from transpiler.types import TEXT


def _respelled(pattern: str, escape: str) -> str:
    def respell(found: re.Match[str]) -> str:
        if found[0] == escape:
            raise Unsupported("The pattern ends with its escape character.")
        return "\\" * (found[0][-1] in "%_\\") + found[0][-1]

    return re.sub(rf"(?s){re.escape(escape)}.?|\\" if escape else r"\\", respell, pattern)


def _like(keyword: str, *, fold: bool) -> Callable[..., Sql]:
    def translate(s: Value, pattern: Value, escape_with: Value | None = None) -> Sql:
        escape = "" if escape_with is None else escape_with.constant("The escape character")
        if len(escape) > 1 or not escape.isascii() or (fold and escape.isalpha()):
            raise Unsupported("The escape must be one ASCII character, and for ILIKE no letter.")
        text: Sql = s
        if pattern.literal:
            spelled = _respelled(pattern.known, escape)
            if fold and spelled.isascii():
                return lower(s).test(keyword, sql(spelled.lower()))
            wanted = pattern if spelled == pattern.known else sql(spelled)
        elif not escape:
            wanted = fn.REPLACE(pattern, "\\", "\\\\")
        elif escape in "%_":
            raise Unsupported("With a wildcard as the escape character, the pattern must be a constant.")
        else:  # the escape character and the backslash change places on both sides
            text, wanted = (
                x if escape == "\\" else fn.TRANSLATE(x, escape + "\\", "\\" + escape) for x in (s, pattern)
            )
        return lower(text).test(keyword, lower(wanted)) if fold else text.test(keyword, wanted)

    return translate


for _operator, _name, _keyword, _fold in (
    ("~~", "like_escape", " LIKE ", False),
    ("!~~", "not_like_escape", " NOT LIKE ", False),
    ("~~*", "ilike_escape", " LIKE ", True),
    ("!~~*", "not_ilike_escape", " NOT LIKE ", True),
):
    scalar(_operator, TEXT, TEXT, TEXT, strict=True)(_like(_keyword, fold=_fold))
    scalar(_name, TEXT, TEXT, TEXT, strict=True)(_like(_keyword, fold=_fold))

_GLOB_PIECE = re.compile(r"\[(?P<negated>!?+)(?P<members>.[^\]]*)\]|\\.|.", re.S)


def _glob_piece(piece: re.Match[str]) -> str:
    members = piece["members"]
    if members is None:
        if piece[0] in "[\\":
            raise Unsupported("The pattern ends inside a bracket or an escape.")
        return {"*": ".*", "?": "."}.get(piece[0]) or escaped(piece[0][-1])
    spans = re.findall(r"(?s)(.)(?:-(.))?", members)
    if "\\" in members or members.endswith("-") or any(high and low > high for low, high in spans):
        raise Unsupported("A bracket may hold characters and rising ranges, but no backslash or open range.")
    listed = "".join(escaped(low) + (high and "-" + escaped(high)) for low, high in spans)
    return f"[{'^' * bool(piece['negated'])}{listed}]"


@scalar("~~~", TEXT, TEXT, strict=True)
def _glob(s: Value, pattern: Value) -> Sql:
    return fn.REGEXP_CONTAINS(s, f"(?s)^{_GLOB_PIECE.sub(_glob_piece, pattern.constant('The pattern'))}$")
