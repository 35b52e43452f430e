"""Finds the largest parts of a query that BigQuery can run, and writes the local rest over their rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from operator import is_
from typing import NamedTuple

from transpiler.hybrid import shapes, syntax
from transpiler.hybrid.normal_form import Unsplittable
from transpiler.hybrid.partial import partial_aggregate
from transpiler.hybrid.remote import Remote, Translated
from transpiler.hybrid.syntax import Name, Node, column, numbered, select, substitute, value_name, walk

_ALIAS = "fetched"
_LARGEST_LIFTED = 2000
"""Syntax nodes. A lifted expression is copied to each place that reads it, so a chain of them can double."""


class Lifted(NamedTuple):
    """A SELECT as scalar work on the rows of a query that BigQuery can run, whose columns are `fetched.v0` on."""

    query: Node
    items: list[Node]
    conditions: list[Node]
    """To be tested in turn."""


class Piece(NamedTuple):
    table: str
    query: Node
    translated: Translated


class Splitter:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._aliases = (f"joined{number}" for number in count())
        self.pieces: list[Piece] = []

    def rest(self) -> Node:
        """The whole local query. It reads each piece as a table."""
        form = self._remote.form
        body = self._localize(form.body)
        local: dict[str, Node] = {}
        for name in reversed(form.ctes):
            if any(name in syntax.table_name(node)[-1:] for node in walk([body, *local.values()])):
                query = form.ctes[name]["query_node"]
                if query["type"] == "RECURSIVE_CTE_NODE" and self._remote.translate(
                    read := _reading(name, form.ctes[name])
                ):
                    query = self._localize(read)
                else:
                    self._remote.local_ctes.add(name)
                    query = self._localize(query)
                local[name] = {**form.ctes[name], "query_node": query}
        rest = {**body, "cte_map": {"map": [{"key": name, "value": local[name]} for name in reversed(local)]}}
        if self._remote.is_read_in(rest):
            raise Unsplittable
        return rest

    def _localize(self, query: Node) -> Node:
        if not self._remote.is_needed_by(query):
            return query
        if query["type"] != "RECURSIVE_CTE_NODE" and (translated := self._remote.translate(query)):
            names = translated.query.schema.names
            items = (syntax.named(_fetched(index), name) for index, name in enumerate(names))
            return select(items, self._send(query))
        match query["type"]:
            case "SET_OPERATION_NODE":
                return {**query, "children": list(map(self._localize, query["children"]))}
            case "RECURSIVE_CTE_NODE":
                return {**query, "left": self._localize(query["left"]), "right": self._localize(query["right"])}
            case "SELECT_NODE":
                return self._localize_select(query)
        raise Unsplittable

    def _localize_select(self, block: Node) -> Node:
        if not (opened := self._opened(block)):
            block = self._grouped_before_joining(block)
            renamed: dict[Name, Node] = {}
            source = self._localize_source(block["from_table"], block, renamed)
            return substitute({**block, "from_table": source}, renamed)  # type: ignore[no-any-return]
        block, conditions = opened
        if lifted := self._lift(block, conditions):
            return select(lifted.items, self._send(lifted.query), syntax.in_turn(lifted.conditions))
        if not conditions and (found := self._below_modifiers(block)):
            return found
        rest = {**syntax.without(block, "from_table"), "where_clause": syntax.in_turn(conditions)}
        if not (halves := partial_aggregate(block, rest, self._remote, _ALIAS)):
            names = syntax.columns_in(rest)
            query = select(numbered(column(*name) for name in names), block["from_table"], block["where_clause"])
            halves = query, substitute(rest, {name: _fetched(index) for index, name in enumerate(names)})
        if not self._remote.translate(halves[0]):  # BigQuery cannot return one of the columns
            renamed = {}
            source = self._localize_source(block["from_table"], block, renamed)
            where = syntax.in_turn([*filter(None, [block["where_clause"]]), *conditions])
            return substitute({**block, "from_table": source, "where_clause": where}, renamed)  # type: ignore[no-any-return]
        return {**halves[1], "from_table": self._send(halves[0])}

    def _grouped_before_joining(self, block: Node) -> Node:
        """Under an aggregate, one side of a local join need only send its groups."""
        for side in _kept_sides(block["from_table"]):
            if side is not block["from_table"] and self._remote.is_needed_by(side):
                alias = next(self._aliases)
                place = syntax.table((alias,), alias)
                rest = syntax.replaced(block, side, place)
                if halves := partial_aggregate({"from_table": side}, rest, self._remote, alias):
                    return syntax.replaced(halves[1], place, syntax.subquery(halves[0], alias))
        return block

    def _localize_source(self, source: Node, block: Node, renamed: dict[Name, Node]) -> Node:
        """Each side of a join becomes a SELECT of the columns that `block` reads from it, which go into `renamed`."""
        if source["type"] == "SUBQUERY":
            return {**source, "subquery": {"node": self._localize(source["subquery"]["node"])}}
        if source["type"] != "JOIN":
            return source
        sides = {}
        for key in ("left", "right"):
            side = source[key]
            own = syntax.provided_by(side)
            if (
                side["type"] == "SUBQUERY"
                or not self._remote.is_needed_by(side)
                or not all(map(own, syntax.columns_in(side)))
            ):
                sides[key] = self._localize_source(side, block, renamed)
                continue
            outside = (node for node in walk(block, nested=False, stop=partial(is_, side)))
            names = [name for name in dict.fromkeys(map(syntax.column_name, outside)) if name and own(name)]
            alias = next(self._aliases)
            renamed |= {name: column(alias, value_name(index)) for index, name in enumerate(names)}
            sides[key] = syntax.subquery(self._localize(select(numbered(column(*name) for name in names), side)), alias)
        return {**source, **sides}

    def _opened(self, block: Node) -> tuple[Node, list[Node]] | None:
        """The block with a FROM and a WHERE that BigQuery can run, and the conditions that are left to test."""
        remote, source = self._remote, block["from_table"]
        conditions: list[Node] = []
        if not remote.can_read(block):
            columns: dict[Name, Node] = {}
            source = self._lift_source(source, columns, conditions)
            block = substitute({**block, "from_table": source}, columns)
            if not remote.can_read({**block, "pending": conditions}):
                return None
            source = block["from_table"]
        if block.get("sample") and (conditions or block.get("where_clause")):  # a sample is drawn before WHERE
            return None
        given = syntax.conjuncts(block.get("where_clause"))
        sent = [each for each in given if not shapes.calls_any(each, remote.volatile) and remote.can_test(each, source)]
        if conditions or len(sent) < len(given):
            # In BigQuery a condition would meet the rows that the local ones drop.
            sent = [each for each in sent if not remote.may_raise(each, source)]
        if kept := syntax.joined("AND", [each for each in given if not any(each is other for other in sent)]):
            conditions.append(kept)
        return {**block, "where_clause": syntax.joined("AND", sent)}, conditions

    def _lift_source(self, source: Node, columns: dict[Name, Node], conditions: list[Node]) -> Node:
        """Moves local work up out of each subquery whose rows the joins neither pad nor choose among."""
        if source["type"] == "JOIN":
            sides = _SIDES_KEPT.get((source["ref_type"], source["join_type"]), ())
            return {**source, **{side: self._lift_source(source[side], columns, conditions) for side in sides}}
        if source["type"] != "SUBQUERY" or source.get("sample"):
            return source
        inner, alias = source["subquery"]["node"], source["alias"]
        if inner["type"] != "SELECT_NODE" or not self._remote.is_needed_by(inner) or self._remote.translate(inner):
            return source
        lifted = (opened := self._opened(inner)) and self._lift(*opened)
        if not lifted:
            return source
        work = [lifted.items, lifted.conditions]
        if shapes.calls_any(work, self._remote.volatile) or next(islice(walk(work), _LARGEST_LIFTED, None), None):
            return source
        here = {name: column(alias, name[1]) for name in syntax.columns_in(work)}
        names = source.get("column_name_alias") or [item["alias"] for item in lifted.items]
        columns |= {(alias, name): substitute(item, here) for name, item in zip(names, lifted.items, strict=True)}
        conditions += substitute(lifted.conditions, here)
        return syntax.subquery(lifted.query, alias)

    def _lift(self, block: Node, conditions: list[Node]) -> Lifted | None:
        """Everything but the scalar expressions of the select list and `conditions` is sent."""
        compares_items = any(not each.get("distinct_on_targets") for each in syntax.modifiers(block, "DISTINCT"))
        if compares_items or (conditions and not shapes.is_row_by_row(block)):
            return None
        query, (items, conditions) = _over_leaves(block, [block["select_list"], conditions])
        return Lifted(query, items, conditions) if self._remote.translate(query) else None

    def _below_modifiers(self, block: Node) -> Node | None:
        """Sends the aggregates and windows, and keeps DISTINCT, ORDER BY and LIMIT."""
        rest = [block["select_list"], block.get("modifiers", [])]
        if not block.get("modifiers") or shapes.is_row_by_row(syntax.without(block, "modifiers")):
            return None
        query, (items, modifiers) = _over_leaves(syntax.without(block, "modifiers"), rest)
        return select(items, self._send(query), modifiers=modifiers) if self._remote.translate(query) else None

    def _send(self, query: Node) -> Node:
        translated = self._remote.translate(query)
        assert translated
        sent = translated.query
        same = (
            piece
            for piece in self.pieces
            if (piece.translated.query.sql, piece.translated.query.schema) == (sent.sql, sent.schema)
            and not shapes.calls_any(piece.query, self._remote.volatile)
        )
        if not (piece := next(same, None)):
            piece = Piece(f"__duckbq_part_{len(self.pieces) + 1}", self._remote.form.whole(query), translated)
            self.pieces.append(piece)
        return syntax.table((piece.table,), _ALIAS, map(value_name, range(len(sent.schema))))


_SIDES_KEPT = {
    ("CROSS", "INNER"): ("left", "right"),
    ("REGULAR", "INNER"): ("left", "right"),
    ("REGULAR", "RIGHT"): ("right",),
    **{(kind, join): ("left",) for kind in ("REGULAR", "ASOF") for join in ("LEFT", "SEMI", "ANTI", "MARK", "SINGLE")},
    ("ASOF", "INNER"): ("left",),
}


def _kept_sides(source: Node) -> Iterator[Node]:
    """The FROM items whose rows no join pads or chooses among, the larger ones first."""
    yield source
    if source["type"] == "JOIN":
        for side in _SIDES_KEPT.get((source["ref_type"], source["join_type"]), ()):
            yield from _kept_sides(source[side])


def _fetched(index: int) -> Node:
    return column(_ALIAS, value_name(index))


def _over_leaves(block: Node, rest: list[list[Node]]) -> tuple[Node, list[list[Node]]]:
    """The block, selecting only what `rest` is computed from, and `rest` over those values."""
    leaves = shapes.leaves(rest)
    places = {syntax.identity(leaf): _fetched(index) for index, leaf in enumerate(leaves)}

    def rule(node: Node) -> Node | None:
        return places[syntax.identity(node)] if shapes.spans_rows(node) or syntax.is_column(node) else None

    return {**block, "select_list": numbered(leaves)}, syntax.rewrite(rest, rule, nested=False)


def _reading(name: str, cte: Node) -> Node:
    columns = [column("r", each) for each in cte["aliases"]]
    return select(numbered(columns), syntax.table((name,), "r"))
