"""A query's orders and its outermost LIMIT, read from its text and not from the transpiler under test."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import duckdb

from gateway.io.database import converter

_WORD = re.compile(rb"\w+|.", re.DOTALL)
_WITHIN_GROUP = ("mode", "quantile_cont", "quantile_disc", "percentile_cont", "percentile_disc")
_COUNTS_ROWS = ("row_number", "ntile", "lag", "lead")
_COUNTS_PEERS = ("rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist", "fill")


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


def with_inner_ties_broken(sql: str, seed: int | None) -> str:
    """The query with tied rows in a seeded order in its windows and aggregates, or just as DuckDB prints it.

    No order of the input moves a tie that comes after another sort, or after a grouping.
    """

    def visit(node: Any, columns: list[Any]) -> None:
        if isinstance(node, dict) and "select_list" in node:
            columns = [each for each in node["select_list"] if each["class"] == "COLUMN_REF"]
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            visit(child, columns)
        if isinstance(node, dict) and (orders := _orders_with_free_ties(node)):
            values = [each.get("expression", each) for each in node.get("arguments") or node.get("children", ())]
            values += columns if node["class"] == "WINDOW" else []
            key = parsed(f"SELECT 1 ORDER BY hash({seed})")["statements"][0]["node"]["modifiers"][0]["orders"][0]
            arguments = key["expression"]["arguments"]
            arguments += [arguments[0] | {"expression": value | {"alias": ""}} for value in values]
            orders.append(key)

    def parsed(text: str) -> Any:
        return json.loads(cursor.execute("SELECT json_serialize_sql(?)", [text]).fetchall()[0][0])

    with converter("UTC") as cursor, suppress(duckdb.Error, RecursionError):
        tree = parsed(sql)
        if seed is not None:
            visit(tree, [])
        return str(cursor.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0])
    return sql


def _orders_with_free_ties(node: dict[str, Any]) -> Any:
    """Ranks and RANGE frames treat tied rows as one, so a further key would change their meaning."""
    if node.get("class") == "FUNCTION" and not node["distinct"] and node["function_name"] not in _WITHIN_GROUP:
        return node["order_bys"]["orders"]
    if node.get("class") != "WINDOW" or node["function_name"] in _COUNTS_PEERS:
        return None
    by_rows = all("ROWS" in node[end] or "UNBOUNDED" in node[end] for end in ("start", "end"))
    is_free = node["function_name"] in _COUNTS_ROWS or (by_rows and node["exclude_clause"] not in ("TIES", "GROUP"))
    return node["orders"] if is_free else None
