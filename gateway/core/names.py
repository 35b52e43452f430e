"""The names in a query: tables and parameters."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from gateway.core.errors import BadInputError

_PART = re.compile(r'"(?:[^"]|"")+"|[^."]+')
_WORD = re.compile(r'"?(\w+)')
_PARAMETER = re.compile(r"\$(\w++)(?!\$)")


def parse_name(name: str | tuple[str, ...]) -> tuple[str, ...]:
    """The parts of `dataset.table`. Double quotes keep a dot inside a part."""
    if isinstance(name, tuple):
        return name
    parts = _PART.findall(name)
    if ".".join(parts) != name or not 1 <= len(parts) <= 3:
        raise BadInputError(f"{name!r} is not a table name. Write table, dataset.table or project.dataset.table.")
    return tuple(part[1:-1].replace('""', '"') if part.startswith('"') else part for part in parts)


def folded(name: str | tuple[str, ...]) -> str:
    """What two spellings of one name share, as DuckDB ignores case."""
    return (name if isinstance(name, str) else ".".join(name)).lower()


def nearest(name: str, names: Iterable[str]) -> str:
    by_folded = {folded(each): each for each in names}
    close = difflib.get_close_matches(folded(name), by_folded, 1)
    return f" Did you mean {by_folded[close[0]]}?" if close else ""


def parameter_names(sql: str) -> list[str]:
    """Each `$name` outside strings and comments."""
    return _tokens(sql, _PARAMETER)


def mentions(sql: str, name: str) -> bool:
    """Whether a name occurs outside strings and comments."""
    return name.lower() in sql.lower() and name.lower() in map(str.lower, _tokens(sql, _WORD))


def _tokens(sql: str, pattern: re.Pattern[str]) -> list[str]:
    import duckdb

    text = sql.encode()  # DuckDB counts in bytes
    tails = (text[at : at + 300].decode(errors="ignore") for at, _ in duckdb.tokenize(sql))
    return list(dict.fromkeys(found[1] for tail in tails if (found := pattern.match(tail))))
