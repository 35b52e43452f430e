"""What a query's text holds. Binding expands macros, drops unused CTEs and folds constants without a trace."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Any

from msgspec import Struct, field

from transpiler import limits
from transpiler.errors import TranspilationError
from transpiler.functions import FUNCTIONS

Span = tuple[int, int]
"""Byte offsets into the query."""

_CONSTRUCTS = {
    "WINDOW": "WindowFunction",
    "SUBQUERY": "Subquery",
    "JOIN": "Join",
    "SET_OPERATION_NODE": "SetOperation",
    "RECURSIVE_CTE_NODE": "RecursiveCTE",
    "PIVOT": "Pivot",
    "EXPRESSION_LIST": "Values",
    "TABLE_FUNCTION": "TableFunction",
}
_ONE_SELECT = "Only a single read-only SELECT statement is allowed."
_NEVER = {
    "COLLATE": ("Collation", "BigQuery's collations order and match text differently.", "compare lower(x) instead"),
    "SHOW_REF": ("DESCRIBE", _ONE_SELECT, None),
    "OPERATOR_TRY": ("TRY", "The engines raise errors on different values.", "use TRY_CAST or a CASE"),
}
_FILE = re.compile(r"\.(parquet|csv|tsv|json|jsonl|ndjson)(\.gz|\.zst)?$", re.I)
_NAME_THE_FILES = (
    "give the files a table name, with connect('data/') or connect({'trades': 'data/trades/*.parquet'}), "
    "and write FROM trades; on BigQuery, names={'trades': 'project.dataset.table'} maps that name"
)
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest"}
_LOCAL_TABLE_FUNCTIONS = {"json_each", "json_tree", "repeat", "repeat_row", "summary", "test_all_types"}
_LOCAL_TABLE_FUNCTIONS |= {"pg_timezone_names", "icu_calendar_names", "duckdb_keywords", "pragma_version"}
"""The others read files, change settings or describe a database, which here is not the user's."""
_MACROS = {"nullif", *(name for name, function in FUNCTIONS.items() if function.macro)}
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
# Fields that hold no expressions, queries or tables.
_LEAVES = {"qualified_name", "literal", "column_names", "group_sets", "cte_map", "select_list"}


class Statement(Struct):
    constructs: dict[str, Span | None] = field(default_factory=dict)
    functions: dict[str, Span | None] = field(default_factory=dict)
    tables: dict[tuple[str, ...], Span | None] = field(default_factory=dict)
    parameters: list[tuple[str, Span]] = field(default_factory=list)
    names_clock: bool = False
    names_rowid: bool = False
    untranslatable: TranspilationError | None = None
    """The first thing in it that only DuckDB can run."""


def survey(node: dict[str, Any], macros: Container[str]) -> Statement:
    """Reads a parsed query, as `json_serialize_sql` gives it."""
    reader = _Reader(macros)
    reader.visit(node, frozenset(), 0)
    return reader.statement


def _span(node: dict[str, Any]) -> Span | None:
    start = node.get("query_location")
    return None if start is None else (start, start + node.get("query_location_length", 1))


class _Reader:
    def __init__(self, macros: Container[str]) -> None:
        self._macros = macros
        self.statement = Statement()
        self._alias_sizes: dict[str, int] = {}

    def visit(self, node: dict[str, Any], ctes: frozenset[str], depth: int) -> int:
        """Returns about how many nodes binding makes of this one: some operands are copied, level upon level."""
        kind = node.get("class") or node.get("type")
        if kind == "CONSTANT":
            return 1
        if kind == "COLUMN_REF":
            name = node["column_names"][-1].lower()
            self.statement.names_clock |= name in _CLOCK_WORDS
            self.statement.names_rowid |= name == "rowid"
            return self._alias_sizes.get(name, 1) if len(node["column_names"]) == 1 else 1
        if isinstance(kind, str) and kind != "ORDER_MODIFIER":
            depth += 1
            if depth > limits.NESTING:
                raise limits.too_large(f"{limits.NESTING} levels of nesting")
            self._note(kind, node, ctes)
        size = 1
        if "cte_map" in node:
            return self._query(node, ctes, depth)
        size += self._children(node, ctes, depth)
        if kind in ("BETWEEN", "LAMBDA") or (name := node.get("function_name")) in _MACROS or name in self._macros:
            size *= 2
        if size > limits.EXPRESSIONS:
            raise limits.too_large(f"{limits.EXPRESSIONS:,} expressions once DuckDB has expanded it")
        return size

    def _children(self, node: dict[str, Any], ctes: frozenset[str], depth: int) -> int:
        size = 0
        for key, child in node.items():
            if type(child) is dict:
                if key not in _LEAVES:
                    size += self.visit(child, ctes, depth)
            elif type(child) is list and key not in _LEAVES:
                for item in child:
                    for each in item if type(item) is list else (item,):
                        if type(each) is dict:
                            size += self.visit(each, ctes, depth)
        return size

    def _query(self, node: dict[str, Any], ctes: frozenset[str], depth: int) -> int:
        outer_aliases, self._alias_sizes = self._alias_sizes, {}
        for entry in node["cte_map"].get("map", ()):
            self.statement.constructs.setdefault("CTE", None)
            self.visit(entry["value"], ctes, depth)
            ctes |= {entry["key"].lower()}
        if "cte_name" in node:
            ctes |= {node["cte_name"].lower()}
        for item in node.get("select_list", ()):
            size = self.visit(item, ctes, depth)
            if "alias" in item:
                self._alias_sizes[item["alias"].lower()] = size
        self._children(node, ctes, depth)
        self._alias_sizes = outer_aliases
        return 1

    def _note(self, kind: str, node: dict[str, Any], ctes: frozenset[str]) -> None:
        statement = self.statement
        if "function_name" in node:
            if span := _span(node):  # the parser's own calls have no place, and do show in the plan
                statement.functions.setdefault(node["function_name"].lower(), span)
        elif kind == "PARAMETER" and (span := _span(node)):
            statement.parameters.append((node["identifier"], span))
        elif kind == "BASE_TABLE":
            path = tuple(node["qualified_name"]["path"])
            if path[-1].lower() not in ctes or [part.lower() for part in path[:-1]] not in ([], ["recurring"]):
                statement.tables.setdefault(path, _span(node))
        if kind in _CONSTRUCTS:
            statement.constructs.setdefault(
                "AsOfJoin" if node.get("ref_type") == "ASOF" else _CONSTRUCTS[kind], _span(node)
            )
        elif kind == "DISTINCT_MODIFIER" and "distinct_on_targets" in node:
            statement.constructs.setdefault("DistinctOn", _span(node["distinct_on_targets"][0]))
        if kind == "TABLE_FUNCTION" and (name := node["function"].get("function_name", "").lower()) in self._macros:
            statement.functions.setdefault(name, _span(node))
        else:
            _refuse_if_banned(kind, node)
            statement.untranslatable = statement.untranslatable or _untranslatable(kind, node)


def _untranslatable(kind: str, node: dict[str, Any]) -> TranspilationError | None:
    if never := _NEVER.get(kind) or _NEVER.get(node.get("type", "")):
        return TranspilationError(never[0], never[1], hint=never[2], span=_span(node))
    if "sample" in node:
        hint = "filter on a key instead, such as id % 100 = 0"
        return TranspilationError("Sample", "The engines draw different samples.", hint=hint, span=_span(node))
    if kind == "TABLE_FUNCTION" and (name := node["function"].get("function_name", "").lower()) not in _TABLE_FUNCTIONS:
        return TranspilationError(name, "BigQuery has no such table function.", span=_span(node))
    return None


def _refuse_if_banned(kind: str, node: dict[str, Any]) -> None:
    """Under every policy."""
    if kind == "BASE_TABLE" and _FILE.search(node["table_name"]):
        raise TranspilationError("FileRead", "A query cannot read files.", hint=_NAME_THE_FILES, span=_span(node))
    if kind.endswith("_QUERY_NODE"):
        raise TranspilationError(kind.split("_")[0], _ONE_SELECT)
    name = node["function"].get("function_name", "").lower() if kind == "TABLE_FUNCTION" else ""
    if name.startswith("read_") or name.endswith("_scan"):
        raise TranspilationError(name, "A query cannot read files.", hint=_NAME_THE_FILES, span=_span(node))
    describes = kind == "SHOW_REF" and not (node.get("show_type") == "SUMMARY" and "query" in node)
    if (describes or (name and name not in _LOCAL_TABLE_FUNCTIONS)) and (refusal := _untranslatable(kind, node)):
        raise refusal
