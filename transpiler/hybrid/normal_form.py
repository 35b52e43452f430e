"""A bound query as DuckDB prints it, tidied: every column has an alias, and no subquery reads an outer row."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any

from msgspec import Struct

from transpiler.functions import FUNCTIONS
from transpiler.hybrid import shapes, syntax
from transpiler.hybrid.syntax import Node, arguments, function_name, rewrite, rewrite_upwards, table_name, walk

_ESTIMATED_QUANTILES = ("approx_quantile", "reservoir_quantile")


class Unsplittable(Exception):
    """The query has a shape that only the last resort can take."""


class NormalForm(Struct):
    body: Node
    ctes: dict[str, Node]
    """Under unique names, each after those that it reads."""

    def reached(self, tree: Any) -> list[str]:
        """The CTEs that `tree` reads, directly or not."""
        wanted = {name for node in walk(tree) for name in table_name(node)[-1:]}
        for name, entry in reversed(self.ctes.items()):
            if name in wanted:
                wanted |= {name for node in walk(entry) for name in table_name(node)[-1:]}
        return [name for name in self.ctes if name in wanted]

    def whole(self, query: Node) -> Node:
        """`query` with the CTEs that it needs."""
        return {**query, "cte_map": {"map": [{"key": name, "value": self.ctes[name]} for name in self.reached(query)]}}


def normal_form(query: Node) -> NormalForm:
    ctes: dict[str, Node] = {}
    given: list[str] = []

    def visit(tree: Any, scope: Mapping[str, str]) -> Any:
        def rule(node: Node) -> Node | None:
            if (name := table_name(node)) and len(name) < 3 and name[-1].lower() in scope:
                renamed = syntax.table((*name[:-1], scope[name[-1].lower()]))
                return {**node, **syntax.without(renamed, "alias", "column_name_alias")}
            if not (entries := node.get("cte_map", {}).get("map")):
                return None
            inner = dict(scope)
            for entry in entries:
                given.append(unique := f"{entry['key']}__{len(given)}")
                value, own = entry["value"], {entry["key"].lower(): unique}
                if value["query_node"]["type"] == "RECURSIVE_CTE_NODE":
                    value, inner = {**value, "query_node": {**value["query_node"], "cte_name": unique}}, inner | own
                value, inner = visit(value, inner), inner | own
                if any(name in given and name not in (*ctes, unique) for n in walk(value) for name in table_name(n)):
                    raise Unsplittable  # it lies inside a recursion that it reads
                ctes[unique] = value
            return visit({**node, "cte_map": {}}, inner)  # type: ignore[no-any-return]

        return rewrite(tree, rule)

    return NormalForm(visit(query, {}), ctes)


def tidied(query: Node) -> Node:
    """Without the binder's own devices that look as if they followed the order of rows."""
    is_decorrelated = any(str(node.get("key")).startswith("__duckdb_delim") for node in walk(query))

    def rule(node: Node) -> Node | None:
        if is_decorrelated and _only_tells_rows_apart(node):
            return {**node, "orders": [syntax.ascending(syntax.call("abs", syntax.integer(0)))]}
        if syntax.column_name(node)[1:] == ("rowid",):  # it stands in where no column is read
            return syntax.cast(syntax.integer(0), "BIGINT")
        if node.get("type") == "SELECT_NODE" and node["from_table"]["type"] == "SUBQUERY":
            if _checks_for_one_row(node):
                return _picking_any(node, lambda value: True)
            return _picking_any(node, _equal_intervals(node).__contains__, nested=False)
        return None

    return rewrite_upwards(query, rule)  # type: ignore[no-any-return]


def _only_tells_rows_apart(node: Node) -> bool:
    """As the binder writes it, for a subquery's outer rows and for a plain LIMIT inside one."""
    return function_name(node) == "row_number" and node.get("end") == "CURRENT_ROW_ROWS" and not node.get("orders")


def _checks_for_one_row(block: Node) -> bool:
    literals = (str(node["literal"].get("text")) for node in walk(block["select_list"]) if "literal" in node)
    return any(text.startswith("More than one row returned by a subquery") for text in literals)


def _equal_intervals(block: Node) -> set[syntax.Name]:
    """Columns that the block groups by their normalised value."""
    source = block["from_table"]
    items = source["subquery"]["node"].get("select_list", ())
    below: dict[syntax.Name, Node] = dict(
        zip(((source["alias"], name) for name in source.get("column_name_alias", ())), items, strict=False)
    )
    keys = (below.get(syntax.column_name(key), key) for key in block.get("group_expressions", ()))
    grouped = {syntax.identity(arguments(key)[0]) for key in keys if function_name(key) == "normalized_interval"}
    return {name for name, item in below.items() if syntax.identity(item) in grouped}


def _picking_any(block: Node, is_constant: Callable[[syntax.Name], bool], *, nested: bool = True) -> Node:
    """`first` as `any_value`, in the block itself or else in the one that it reads."""

    def rule(node: Node) -> Node | None:
        is_first = function_name(node) == "first" and is_constant(syntax.column_name(arguments(node)[0]))
        return (
            {**node, **syntax.call("any_value", *arguments(node))}
            if is_first and shapes.follows_row_order(node)
            else None
        )

    if not nested:
        return {**block, "select_list": rewrite(block["select_list"], rule)}
    source = block["from_table"]
    inner = source["subquery"]["node"]
    if "select_list" not in inner:
        return block
    return {**block, "from_table": {**source, "subquery": {"node": _picking_any(inner, is_constant, nested=False)}}}


def with_constants(query: Node, volatile: Container[str], evaluate: Callable[[list[Node]], list[Node]]) -> Node:
    """Evaluates the constants that BigQuery could not, and the clock, which every part must read alike."""

    def is_constant(node: Node) -> bool:
        inside = list(walk(node))
        if any(shapes.spans_rows(each) or function_name(each) in volatile for each in inside):
            return False
        return not any(syntax.column_name(each) for each in inside)

    def is_foreign(node: Node) -> bool:
        name = function_name(node)
        return bool(name) and (name not in FUNCTIONS or FUNCTIONS[name].reads_clock)

    table_functions = {id(node["function"]) for node in walk(query) if node.get("type") == "TABLE_FUNCTION"}

    def is_candidate(node: Node) -> bool:
        return is_foreign(node) and id(node) not in table_functions and is_constant(node)

    found = [node for node in walk(query, stop=is_candidate) if is_candidate(node)]
    values = dict(zip(map(id, found), evaluate(found) if found else (), strict=True))
    return rewrite(query, lambda node: values.get(id(node)))  # type: ignore[no-any-return]


def for_bigquery(query: Node, tables: Mapping[syntax.Name, syntax.Name]) -> Node:
    """The query as a user would have written it for the transpiler, whose names for the tables are in `tables`."""

    def rule(node: Node) -> Node | None:
        name, args = function_name(node), arguments(node)
        if known := tables.get(table_name(node)):
            return {**node, **syntax.without(syntax.table(known), "alias", "column_name_alias")}
        if node.get("class") == "COLLATE" and node["collation"].lower() == "c":
            return node["child"]  # type: ignore[no-any-return]
        if name == "normalized_interval":  # the binder adds it again
            return args[0]
        if name == "cast_to_type" and args[1]["class"] == "CAST":
            return {**args[1], "child": args[0]}
        # The exact answer is the best estimate.
        if name == "approx_count_distinct" and node["class"] == "FUNCTION":
            return syntax.call("count", *args, distinct=True, filter=node.get("filter"))
        if name in _ESTIMATED_QUANTILES and node["class"] == "FUNCTION":
            fractions = args[1]["child"] if args[1]["class"] == "CAST" else args[1]
            return syntax.call(
                "quantile_disc", args[0], fractions, filter=node.get("filter"), distinct=node.get("distinct", False)
            )
        return None

    return rewrite_upwards(query, rule)  # type: ignore[no-any-return]
