"""The outermost ORDER BY and LIMIT of a query, read from its text and not from the transpiler under test."""

from __future__ import annotations

import re
from dataclasses import dataclass

import duckdb

_WORD = re.compile(rb"\w+|.", re.DOTALL)


@dataclass(frozen=True)
class Ending:
    is_ordered: bool
    body: str
    limit: str
    """The text from LIMIT or OFFSET on."""
    closing: str = ""

    @classmethod
    def of(cls, sql: str) -> Ending:
        text = sql.encode()  # DuckDB counts in bytes
        is_ordered, depth, limit_at, end = False, 0, None, len(text)
        previous, whole = b"", None
        for at, _ in duckdb.tokenize(sql):
            word = found[0].upper() if (found := _WORD.match(text, at)) else b""
            if word == b";":
                end = min(end, at)
                continue
            if depth == 0:
                # Parentheses at the start, or after a WITH list, may hold the whole query.
                whole = [at + 1, at + 1] if word == b"(" and previous in (b"", b")") else None
                is_ordered |= word == b"ORDER" and previous != b"."
                if word in (b"LIMIT", b"OFFSET", b"FETCH") and previous not in (b".", b"AS") and limit_at is None:
                    limit_at = at
            elif whole:
                whole[1] = at
            depth += (word == b"(") - (word == b")")
            previous = word
        if whole:
            inner = cls.of(text[whole[0] : whole[1]].decode())
            return cls(inner.is_ordered, text[: whole[0]].decode() + inner.body, inner.limit, inner.closing + "\n)")
        cut = end if limit_at is None else limit_at
        return cls(is_ordered, text[:cut].decode(), text[cut:end].decode())

    def with_ties_broken(self, columns: int) -> list[str]:
        """Two queries that sort tied rows opposite ways. They reach ties that no order of the input moves."""
        if not (self.is_ordered or self.limit):
            return []
        return [
            f"{self.body}\n{',' if self.is_ordered else 'ORDER BY'} "
            f"{', '.join(f'{number} {direction}' for number in range(1, columns + 1))} {self.limit}{self.closing}"
            for direction in ("ASC NULLS LAST", "DESC NULLS FIRST")
        ]
