"""Finds the parts of a statement, without parsing the queries and expressions within it."""

import re

from gateway.core.googlesql import STRING_OR_COMMENT

NAME = r"(?:`[^`]*`|[\w-]+)(?:\.(?:`[^`]*`|[\w-]+))*"
_TOKEN = re.compile(rf"{STRING_OR_COMMENT}|`[^`]*`|[(\[]|[)\]]|\bCASE\b|\bEND\b", re.DOTALL | re.IGNORECASE)


def outline(sql):
    """The same length of text, with comments blanked and whatever is quoted or nested filled with `_`."""
    pieces, depth, position = [], 0, 0
    for found in _TOKEN.finditer(sql):
        before, token = sql[position : found.start()], found[0]
        pieces.append("_" * len(before) if depth else before)
        depth -= token.upper() in (")", "]", "END")
        if depth:
            pieces.append("_" * len(token))
        elif token[0] in "-#/":
            pieces.append(" " * len(token))
        else:
            pieces.append(token[0] + "_" * (len(token) - 2) + token[-1] if token[0] in "'\"`" else token)
        depth += token.upper() in ("(", "[", "CASE")
        position = found.end()
    return "".join(pieces) + sql[position:]


def parts(pattern, sql):
    """The groups of a pattern that matches the whole outline, or None. A space in it stands for any white space."""
    found = re.fullmatch(rf"\s*(?:{pattern})\s*".replace(" ", r"\s+"), outline(sql), re.DOTALL | re.IGNORECASE)
    if not found:
        return None
    return [sql[slice(*found.span(at))] if group is not None else None for at, group in enumerate(found.groups(), 1)]


def split(separator, sql):
    masked, pieces, position = outline(sql), [], 0
    for found in re.finditer(rf"{separator}|\Z", masked, re.IGNORECASE):
        if masked[position : found.start()].strip():
            pieces.append(sql[position : found.start()].strip())
        position = found.end()
    return pieces


def with_table_replaced(sql, path, replacement):
    dotted = r"`?\.`?".join(map(re.escape, ".".join(path).split(".")))
    pattern = rf"{STRING_OR_COMMENT}|((?:\b(?:FROM|JOIN|INTO|UPDATE)\s|,)\s*)`?{dotted}`?(?![\w.`*-])"
    return re.sub(pattern, lambda found: found[1] + replacement if found[1] else found[0], sql, flags=re.S | re.I)
