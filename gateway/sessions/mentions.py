"""Tells from its words alone that a statement reaches no remote table, which is all that most statements cost."""

from __future__ import annotations

import re

from gateway.sessions.text import Text, words_of

# These reach a table whose name is computed, or every table.
_REACH_ANY = frozenset(
    {"query", "query_table", "histogram", "histogram_values", "json_execute_serialized_sql", "export", "database"}
    | {"duckdb_tables", "storage_info", "pragma_storage_info", "duckdb_table_sample", "reltuples"}
)
# A string can spell a name with escapes, or in pieces on several lines.
_SPELLED_OUT = re.compile(r"\\[0-7xXuU]|'\s*\n\s*'")
_BEFORE_EXPRESSIONS = {"SELECT", "AS", "SET", "WHERE", "AND", "OR", "BY", "HAVING", "WHEN", "THEN", "ELSE", *"+-*/=<>"}
_BEFORE_TABLES = {"FROM", "JOIN", "USING", "ON", "PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER", "SUMMARIZE"}
ANY = "query"


class Mentions:
    """It only ever learns names, so it errs towards a closer look."""

    def __init__(self) -> None:
        self.remote: set[str] = set(_REACH_ANY)
        self.defined: dict[str, set[str]] = {}
        """For a word of the name of a view, macro or the like: the words of what it has stood for."""

    def add_remote(self, *names: str) -> None:
        for name in names:
            self.remote.add(key_of(name))

    def define(self, name: str, body: str) -> None:
        self.defined[key_of(name)] = self.defined.get(key_of(name), set()) | _words(body)

    def reached_by(self, sql: str) -> set[str]:
        words = _words(sql)
        return words | self._defined_by(words)

    def tables_reached_by(self, sql: str) -> set[str]:
        """Without the words that stand where no table can, such as a column that has a table's name."""
        text, words = Text(sql), {""}
        in_first_list = text[0] in ("SELECT", "INSERT", "UPDATE", "CREATE")
        for place in range(text.end):
            if text[place - 1] not in _BEFORE_EXPRESSIONS and not (in_first_list and text[place - 1] in ("(", ",")):
                words |= words_of(text.between(place, place + 1))
            in_first_list &= text[place] not in _BEFORE_TABLES
        return words | self._defined_by(_words(sql)) | (_words(sql) if _SPELLED_OUT.search(sql) else set())

    def _defined_by(self, words: set[str]) -> set[str]:
        reached: set[str] = set()
        while named := words & self.defined.keys():
            words = set().union(*(self.defined[word] for word in named)) - reached
            reached |= words
        return reached

    def knows(self, name: str) -> bool:
        key = key_of(name)
        return key in self.remote or any(key in words for words in list(self.defined.values()))


def key_of(name: str) -> str:
    """A word that stands in any statement that has this name. Every statement has the empty word."""
    return max(sorted(words_of(name)), key=len, default="")


def _words(sql: str) -> set[str]:
    return words_of(sql) | ({"", ANY} if _SPELLED_OUT.search(sql) else {""})
