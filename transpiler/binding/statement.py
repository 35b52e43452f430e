"""What a query's text holds. Binding expands macros, drops unused CTEs and folds constants without a trace."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct, field

from transpiler import limits
from transpiler.binding.growth import BUILT_IN_MACROS, SIZED_BY_ARGUMENTS, Growth, too_many_expressions
from transpiler.errors import TranspilationError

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
_CHARACTERS_IN_A_NODE = 200
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
# Fields that hold no expressions, queries or tables.
_LEAVES = {"qualified_name", "literal", "column_names", "group_sets", "cte_map", "select_list", "from_table"}


class Statement(Struct):
    constructs: dict[str, Span | None] = field(default_factory=dict)
    functions: dict[str, Span | None] = field(default_factory=dict)
    tables: dict[tuple[str, ...], Span | None] = field(default_factory=dict)
    parameters: list[tuple[str, Span]] = field(default_factory=list)
    names_clock: bool = False
    names_rowid: bool = False
    sizes_constants: bool = False
    """Whether it calls a function such as `repeat` on what may be constants."""
    size: int = 0
    """About how many nodes binding makes of it."""
    columns: int = 0
    """About how many it returns, where all of a table's count as one."""
    untranslatable: TranspilationError | None = None
    """The first thing in it that only DuckDB can run."""


Defined = Callable[[str, str], Growth | None]
"""What the user's "macro" or "view" of this name becomes, if there is one."""


def survey(node: dict[str, Any], defined: Defined, argument_size: int = 1) -> Statement:
    """Reads a parsed query, as `json_serialize_sql` gives it. In a macro's body, any name can be an argument."""
    reader = _Reader(defined, argument_size)
    reader.statement.size = reader.visit(node, {}, 0)
    reader.statement.columns = reader.columns
    return reader.statement


def _span(node: dict[str, Any]) -> Span | None:
    start = node.get("query_location")
    return None if start is None else (start, start + node.get("query_location_length", 1))


class _Reader:
    def __init__(self, defined: Defined, argument_size: int) -> None:
        self._defined = defined
        self._argument_size = argument_size
        self.statement = Statement()
        self._alias_sizes: dict[str, int] = {}
        self._column_names = 0
        """Of those visited, the ones that cannot stand for a constant."""
        self._open_lambdas = 0
        self._row_source: object = None
        self.columns = 0
        """Of the tables and queries that have been visited in this FROM clause."""

    def visit(self, node: dict[str, Any], ctes: Mapping[str, int], depth: int) -> int:
        """Returns about how many nodes binding makes of this one. `ctes` has the number of each one's columns."""
        kind = node.get("class") or node.get("type")
        if kind is None and len(node) == 1 and "expression" in node:  # an argument
            return 1 + self.visit(node["expression"], ctes, depth)
        if kind == "CONSTANT":
            return 1 + len(node.get("literal", {}).get("text", "")) // _CHARACTERS_IN_A_NODE
        if kind == "COLUMN_REF":
            names = node["column_names"]
            name, first = names[-1].lower(), names[0].lower()
            self.statement.names_clock |= name in _CLOCK_WORDS
            self.statement.names_rowid |= name == "rowid"
            alias = name if first == "alias" else first
            self._column_names += not self._open_lambdas and alias not in self._alias_sizes
            return self._alias_sizes.get(alias, self._argument_size)
        if isinstance(kind, str) and kind != "ORDER_MODIFIER":
            depth += 1
            if depth > limits.NESTING:
                raise limits.too_large(f"{limits.NESTING} levels of nesting")
            self._note(kind, node, ctes)
        if kind == "TABLE_FUNCTION":
            self._row_source = node["function"]
        earlier_names = self._column_names
        self._open_lambdas += kind == "LAMBDA"
        size = self._query(node, ctes, depth) if "cte_map" in node else 1 + self._children(node, ctes, depth)
        self._open_lambdas -= kind == "LAMBDA"
        if kind in ("BETWEEN", "LAMBDA"):
            size *= 2
        elif kind == "BASE_TABLE":
            name = node["table_name"].lower()
            source = Growth(columns=ctes[name]) if name in ctes else self._defined("view", name) or Growth()
            size, self.columns = size + source.own, self.columns + source.columns
        elif name := node.get("function_name", "").lower():
            is_constant = self._column_names == earlier_names and node is not self._row_source
            self.statement.sizes_constants |= is_constant and name in SIZED_BY_ARGUMENTS
            if macro := self._defined("macro", name) or BUILT_IN_MACROS.get(name):
                size = macro.own + macro.copies * size
        if size > limits.EXPRESSIONS:
            raise too_many_expressions()
        return size

    def _children(self, node: dict[str, Any], ctes: Mapping[str, int], depth: int) -> int:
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

    def _query(self, node: dict[str, Any], ctes: Mapping[str, int], depth: int) -> int:
        outer_aliases, outer_columns, size = self._alias_sizes, self.columns, 1
        for entry in node["cte_map"].get("map", ()):
            self.statement.constructs.setdefault("CTE", None)
            self.columns = 0
            size += self.visit(entry["value"], ctes, depth)
            ctes = {**ctes, entry["key"].lower(): self.columns}
        if "cte_name" in node:
            ctes = {**ctes, node["cte_name"].lower(): 1}
        self.columns = 0
        size += self.visit(node["from_table"], ctes, depth) if "from_table" in node else 0
        given, returned, self._alias_sizes = max(self.columns, 1), 0, dict(outer_aliases)
        for item in node.get("select_list", ()):
            own = self.visit(item, ctes, depth)
            size, returned = size + own, returned + (given if item["class"] == "STAR" else 1)
            if "alias" in item:
                self._alias_sizes[item["alias"].lower()] = own
        if returned > limits.COLUMNS:
            raise limits.too_large(f"{limits.COLUMNS:,} columns in one SELECT")
        self.columns = 0
        size += self._children(node, ctes, depth)
        # A set operation's sides, which were just visited, each have all of its columns.
        self._alias_sizes, self.columns = outer_aliases, outer_columns + (returned or max(self.columns // 2, 1))
        return size

    def _note(self, kind: str, node: dict[str, Any], ctes: Mapping[str, int]) -> None:
        statement = self.statement
        if "function_name" in node:
            if span := _span(node):  # the parser's own calls have no place, and do show in the plan
                statement.functions.setdefault(node["function_name"].lower(), span)
            if kind == "FUNCTION":  # the commonest node, to which nothing below applies
                return
        elif kind == "PARAMETER" and (span := _span(node)):
            statement.parameters.append((node["identifier"], span))
        elif kind == "BASE_TABLE":
            path = tuple(node["qualified_name"]["path"])
            if path[-1].lower() not in ctes or [part.lower() for part in path[:-1]] not in ([], ["recurring"]):
                statement.tables.setdefault(path, _span(node))
        elif kind == "TABLE_FUNCTION" and (path := _table_argument(node["function"])) and path[0].lower() not in ctes:
            statement.tables.setdefault(path, _span(node))
        if kind in _CONSTRUCTS:
            statement.constructs.setdefault(
                "AsOfJoin" if node.get("ref_type") == "ASOF" else _CONSTRUCTS[kind], _span(node)
            )
        elif kind == "DISTINCT_MODIFIER" and "distinct_on_targets" in node:
            statement.constructs.setdefault("DistinctOn", _span(node["distinct_on_targets"][0]))
        if kind == "TABLE_FUNCTION" and self._defined(
            "macro", name := node["function"].get("function_name", "").lower()
        ):
            statement.functions.setdefault(name, _span(node))
        else:
            _refuse_if_banned(kind, node)
            statement.untranslatable = statement.untranslatable or _untranslatable(kind, node)


def _table_argument(call: dict[str, Any]) -> tuple[str, ...]:
    """The table that one of DuckDB's table macros is given by name."""
    if call.get("function_name", "").lower() not in ("histogram", "histogram_values", "query_table"):
        return ()
    first = call["arguments"][0]["expression"] if call.get("arguments") else {}
    text = first.get("literal", {}).get("text", "")
    return tuple(first.get("column_names") or [text] * text.isidentifier())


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
    is_local = name in _LOCAL_TABLE_FUNCTIONS or (name and _table_argument(node["function"]))
    describes = kind == "SHOW_REF" and "query" not in node
    if (describes or (name and not is_local)) and (refusal := _untranslatable(kind, node)):
        raise refusal
