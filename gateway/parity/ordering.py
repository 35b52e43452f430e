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

    @classmethod
    def of(cls, sql: str) -> Ending:
        text = sql.encode()  # DuckDB counts in bytes
        is_ordered, depth, limit_at, end = False, 0, None, len(text)
        for at, _ in duckdb.tokenize(sql):
            word = found[0].upper() if (found := _WORD.match(text, at)) else b""
            depth += (word == b"(") - (word == b")")
            if word == b";":
                end = min(end, at)
            elif depth == 0 and text[at - 1 : at] != b".":
                is_ordered |= word == b"ORDER"
                if word in (b"LIMIT", b"OFFSET", b"FETCH") and limit_at is None:
                    limit_at = at
        cut = end if limit_at is None else limit_at
        return cls(is_ordered, text[:cut].decode(), text[cut:end].decode())

    def with_ties_broken(self, columns: int) -> list[str]:
        """Two queries that sort tied rows opposite ways. They reach ties that no order of the input moves."""
        if not (self.is_ordered or self.limit):
            return []
        return [
            f"{self.body}\n{',' if self.is_ordered else 'ORDER BY'} "
            f"{', '.join(f'{number} {direction}' for number in range(1, columns + 1))} {self.limit}"
            for direction in ("ASC NULLS LAST", "DESC NULLS FIRST")
        ]
