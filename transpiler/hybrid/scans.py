"""For the last resort: the columns and rows of each table that the query can read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from transpiler.hybrid import shapes, syntax
from transpiler.hybrid.syntax import Name, Node, column, table_name, walk

ALIAS = "scanned"
"""What the conditions call the table. Its columns are named by their positions, as `value_name` does."""


class Needed(NamedTuple):
    columns: list[int]
    condition: Node | None


def needed_from_tables(query: Node, can_send: Callable[[Name, Node], bool]) -> dict[Name, Needed]:
    columns: defaultdict[Name, set[int]] = defaultdict(set)
    filters: defaultdict[Name, list[Node | None]] = defaultdict(list)
    reaching: dict[int, list[Node]] = {}
    for block in (node for node in walk(query) if node.get("type") == "SELECT_NODE"):  # each before those that it reads
        source = block["from_table"]
        conditions = (
            []
            if block.get("sample") or source.get("sample")
            else [*syntax.conjuncts(block.get("where_clause")), *reaching.get(id(block), ())]
        )
        inner = source.get("subquery", {}).get("node", {})
        if inner.get("type") == "SELECT_NODE" and shapes.is_row_by_row(inner):
            items = dict(zip(_column_names(source), inner["select_list"], strict=False))
            reaching[id(inner)] = syntax.substitute(
                [c for c in conditions if items.keys() >= {*syntax.columns_in(c)}], items
            )
        used = set(syntax.columns_in(block))
        for scan in filter(table_name, walk(source, nested=False)):
            name, positions = table_name(scan), list(_column_names(scan))
            columns[name] |= {index for index, each in enumerate(positions) if each in used}
            renamed = {each: column(ALIAS, syntax.value_name(index)) for index, each in enumerate(positions)}
            tests = syntax.substitute(conditions, renamed) if scan is source else []
            filters[name].append(syntax.joined("AND", [each for each in tests if can_send(name, each)]))
    return {
        name: Needed(sorted(columns[name]), syntax.joined("OR", list(filter(None, tests))) if all(tests) else None)
        for name, tests in filters.items()
    }


def _column_names(source: Node) -> Iterator[Name]:
    return ((source["alias"], name) for name in source.get("column_name_alias", ()))
