"""Lists the values of each PIVOT that takes its columns from the data."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from gateway.core.text import sql_text
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.syntax import Node, Syntax, scoped
from gateway.sessions.text import QUERY_STARTS, Text

_MARK = "duckbq_pivot_values_"
_AFTER_ON = ("USING", "GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT", "RETURNING")


def with_values(sql: str, syntax: Syntax, tree_of: Callable[[str], Node], fetch: Callable[[Node], list[str]]) -> str:
    """Each open list first becomes the name of an ENUM, with which the statement has a syntax tree."""
    text = Text(sql)
    subqueries: dict[str, str] = {}
    while found := next(_open_lists(text), None):
        start, listed, stop = found
        mark, column = f"{_MARK}{len(subqueries)}_", text.between(start, listed)
        subqueries[mark] = text.between(listed + 1, stop)
        text = Text(text.replaced(start, stop, f"{f'({column})' if listed - start > 1 else column} IN {mark}"))
    sql = text.sql
    for _ in subqueries:
        table, ctes, pivot = next(
            (table, ctes, pivot)
            for table, ctes in scoped(tree_of(sql))
            for pivot in table.get("pivots") or ()
            if pivot["pivot_enum"] in subqueries
        )
        if subquery := subqueries[pivot["pivot_enum"]]:
            values = f"SELECT CAST(#1 AS VARCHAR) FROM {subquery}"
        else:
            value = f"CAST({syntax.expression_sql(*pivot['pivot_expressions'])} AS VARCHAR)"
            values = f"SELECT DISTINCT {value} FROM {syntax.table_sql(table['source'])} ORDER BY 1"
        labels = [
            label for label in dict.fromkeys(fetch(syntax.within(ctes, syntax.query(values)))) if label is not None
        ]
        if not labels:
            raise SessionRefusalError("PIVOT found no values to make columns of.")
        sql = sql.replace(pivot["pivot_enum"], f"({', '.join(map(sql_text, labels))})")
    return sql


def _open_lists(text: Text) -> Iterator[tuple[int, int, int]]:
    """Where an IN list is missing or is a subquery: the start of its expression, the place of IN, and its end."""
    for place in range(text.end):
        if text[place] not in ("PIVOT", "PIVOT_WIDER"):
            continue
        if text[place + 1] == "(" and (start := text.find("FOR", start=place + 2)) < text.closing(place + 1):
            stop = text.closing(place + 1)
            while (start := text.find("IN", start=start + 1, stop=stop)) < stop:
                yield from _subquery_at(text, start, start)
            continue
        on = text.find("ON", start=place)
        while (join := text.find("JOIN", start=place, stop=on)) < on:  # that ON may be a join's
            place = join + 1
            if text.find("USING", start=join, stop=on) == on and text[join - 1] not in (
                "CROSS",
                "NATURAL",
                "POSITIONAL",
            ):
                on = text.find("ON", start=on + 1)
        if text[on] == "ON":
            for start, stop in text.split(on + 1, text.find(*_AFTER_ON, start=on)):
                listed = text.find("IN", start=start, stop=stop)
                yield from [(start, stop, stop)] if listed == stop else _subquery_at(text, start, listed)


def _subquery_at(text: Text, start: int, listed: int) -> Iterator[tuple[int, int, int]]:
    if text[listed + 1] == "(" and text[text.skip(listed + 1, "(")] in QUERY_STARTS:
        yield start, listed, text.closing(listed + 1) + 1
