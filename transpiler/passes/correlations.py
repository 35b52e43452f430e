"""Joins a correlated subquery straight to its outer rows.

DuckDB plans one over its domain, the distinct outer values, and joins the result back: that reads the outer rows
several times for each subquery. Here the conditions on outer values move up through the subquery, until they can join
it to the outer rows themselves. A shape that they cannot pass keeps its domain.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, cast

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    NOT_DISTINCT,
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    all_of,
    columns_in,
    fingerprint,
    integer,
    is_small,
    only_if,
    predicate,
    substitute,
    tells_equal_values_apart,
)
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import Sides, is_unique, kept_ranks, matches_once, sides_of
from transpiler.ir.rebuild import map_inputs, rebuild_trees
from transpiler.ir.usage import Usage
from transpiler.passes import matching
from transpiler.passes.matching import Matches, holds, is_lateral
from transpiler.types import BOOLEAN

_COPIED_NODES = 2_000
"""An expression on outer values is written out wherever it is read, unless that makes one larger than this."""


def join_subqueries_directly(root: rel.Root) -> rel.Root:
    domains = {source[0].shared: each for each in root.shared if each.is_domain and (source := _source_of(each))}
    if not domains:
        return root
    used = cache(lambda: set().union(*Usage(root).needed.values()))

    @cache
    def visit(node: rel.Relation) -> rel.Relation:
        node = map_inputs(node, visit)
        if isinstance(node, rel.Join) and node.asof is None:
            outer, conditions = _unfiltered(node.left)
            if isinstance(outer, rel.Reference) and outer.shared in domains:
                rows = rel.filtered(rel.Extend(visit(outer.shared.body.relation), dict(outer.columns)), conditions)
                try:
                    return _Subquery(rows, outer, domains[outer.shared], used).joined(node)
                except _NeedsDomain:
                    pass
        return node

    return rebuild_trees(root, lambda tree, _: rel.Branch(visit(tree.relation), tree.columns))


def _unfiltered(node: rel.Relation) -> tuple[rel.Relation, list[Expression]]:
    if not isinstance(node, rel.Filter):
        return node, []
    below, conditions = _unfiltered(node.input)
    return below, conditions + node.conditions


def _source_of(domain: rel.Shared) -> tuple[rel.Reference, rel.Aggregate] | None:
    distinct = _unfiltered(domain.body.relation)[0]
    if isinstance(distinct, rel.Aggregate) and isinstance(source := _unfiltered(distinct.input)[0], rel.Reference):
        return source, distinct
    return None


class _NeedsDomain(Exception):
    pass


class _Rows(NamedTuple):
    """What a part of the subquery gives for one outer row: the rows of `relation` that meet the conditions."""

    relation: rel.Relation | None
    """None is a single row, whose values are the outer row's."""
    conditions: list[Expression]

    @property
    def is_lateral(self) -> bool:
        """Whether it has no rows of its own, apart from an outer row."""
        return self.relation is None or is_lateral(self.relation)

    def owns(self, expressions: Iterable[Expression]) -> bool:
        """Whether the relation can compute these on all of its rows, before any outer row is known."""
        nodes = list(expressions)
        if not self.relation or self.is_lateral or (self.conditions and any(map(may_raise, nodes))):
            return False
        return set(rel.outputs(self.relation)).issuperset(columns_in(nodes))

    def sides(self) -> Sides:
        return sides_of(self.conditions, self.relation) if self.relation and not self.is_lateral else Sides(rest=[TRUE])

    def equals(self) -> dict[Column, Expression]:
        """Outer columns that an expression of the relation's can stand for."""
        keys = reversed(self.sides().keys)
        return {k.left: k.right for k in keys if isinstance(k.left, Column) and not tells_equal_values_apart(k.left)}

    def where(self, conditions: Iterable[Expression]) -> _Rows:
        rows = self
        for condition in conditions:
            local = substitute(condition, rows.equals())
            relation = rows.relation
            if not (relation and rows.owns([local])):
                rows = _Rows(rows.relation, [*rows.conditions, condition])
            elif isinstance(relation, rel.Join) and relation.kind == "inner" and relation.asof is None:
                rows = _Rows(replace(relation, conditions=[*relation.conditions, local]), rows.conditions)
            else:
                rows = _Rows(rel.Filter(relation, [local]), rows.conditions)
        return rows


class _Subquery:
    def __init__(
        self, rows: rel.Relation, outer: rel.Reference, domain: rel.Shared, used: Callable[[], set[Column]]
    ) -> None:
        self._outer = rows
        """It gains a column for each part of the subquery that has one value for an outer row."""
        self._domain, self._used = domain, used
        source, distinct = cast(tuple[rel.Reference, rel.Aggregate], _source_of(domain))
        ours = {there: here for here, there in outer.columns.items()}
        self._keys = {column: ours[source.columns[cast(Column, key)]] for column, key in distinct.groups.items()}
        """Each column of the domain, and the outer column that it lists."""
        self._values: dict[Column, Expression] = {}
        """The columns that no relation computes yet, since they read the outer row."""
        self._null_unless: dict[Column, Expression] = {}
        self._multiplied: list[Expression] | None = None

    def joined(self, join: rel.Join) -> rel.Relation:
        right = self._rows(join.right, may_multiply=join.kind in ("inner", "left"))
        linked = {c.args[0] for each in join.conditions if _is_trivial(c := cast(Call, self._read(each)))}
        if not linked.issuperset(self._keys.values()) or join.kind in ("right", "full"):
            raise _NeedsDomain
        conditions = self._conditions(join, right)
        if join.kind == "left" and self._multiplied not in (None, conditions):  # each copy would be padded
            raise _NeedsDomain
        relation, kept = self._attach(self._outer, join, right.relation, conditions)
        added = {column: self._values[column] for column in rel.outputs(join) if column in self._values}
        return rel.Extend(rel.filtered(relation, kept), added)

    def _read(self, node: Expression) -> Expression:
        node = substitute(node, self._values)
        if not is_small(node, _COPIED_NODES):
            raise _NeedsDomain
        return node

    def _conditions(self, join: rel.Join, right: _Rows) -> list[Expression]:
        own = [each for each in map(self._read, join.conditions) if not _is_trivial(each)]
        return [*(map(holds, right.conditions) if join.mark else right.conditions), *own]

    def _reads_domain(self, node: rel.Relation) -> bool:
        return self._domain in rel.shared_relations(node)

    def _rows(self, node: rel.Relation, *, may_multiply: bool = False) -> _Rows:
        if not self._reads_domain(node):
            if isinstance(node, rel.Values) and len(node.rows) == 1:
                self._values |= dict(zip(node.columns, node.rows[0], strict=True))
            elif _counts_nothing(node):
                self._values |= {column: integer(0) for column in rel.outputs(node)}
            else:
                return _Rows(node, [])
            return _Rows(None, [])
        match node:
            case rel.Reference() if node.shared is self._domain:
                self._values |= {here: self._keys[there] for here, there in node.columns.items()}
                return _Rows(None, [])
            case rel.Filter() if ranks := kept_ranks(node):
                return self._first(node, *ranks, may_multiply)
            case rel.Filter():
                return self._rows(node.input, may_multiply=may_multiply).where(map(self._read, node.conditions))
            case rel.Extend():
                return self._extend(node, self._rows(node.input, may_multiply=may_multiply))
            case rel.Aggregate() if not node.sets:
                return self._aggregate(node, self._rows(node.input))
            case rel.Window():
                return self._window(node, self._rows(node.input))
            case rel.Unnest():
                return self._unnest(node, self._rows(node.input))
            case rel.Join(asof=None) if node.kind not in ("right", "full"):
                return self._join(node, self._rows(node.left), self._rows(node.right))
        raise _NeedsDomain

    def _extend(self, node: rel.Extend, rows: _Rows) -> _Rows:
        items = {column: self._read(item) for column, item in node.items.items()}
        own = {column: item for column, item in items.items() if rows.owns([item])}
        self._values = {column: item for column, item in (self._values | items).items() if column not in own}
        return _Rows(rel.Extend(rows.relation, own), rows.conditions) if rows.relation and own else rows

    def _unnest(self, node: rel.Unnest, rows: _Rows) -> _Rows:
        source = self._read(node.source)
        if rows.relation and rows.owns([source]):
            return _Rows(replace(node, input=rows.relation, source=source), rows.conditions)
        if rows.relation or node.keep_empty:
            raise _NeedsDomain
        guarded = only_if(all_of(rows.conditions), source) if may_raise(source) else source
        return _Rows(replace(node, input=rel.one_row(), source=guarded), rows.conditions)

    def _besides_domain(self, keys: Iterable[Expression]) -> list[Expression]:
        """DuckDB groups and partitions by the whole domain, which keeps outer rows apart."""
        read = list(map(self._read, keys))
        if not set(read).issuperset(self._keys.values()):
            raise _NeedsDomain
        return [key for key in read if key not in self._keys.values()]

    def _aggregate(self, node: rel.Aggregate, rows: _Rows) -> _Rows:
        equals, others = rows.equals(), self._besides_domain(node.groups.values())
        groups = {column: self._read(key) for column, key in node.groups.items()}
        measures = {column: each.reading(self._values).reading(equals) for column, each in node.measures.items()}
        self._values |= {column: key for column, key in groups.items() if key in self._keys.values()}
        if not others:
            return self._nearest_extreme(rows, measures) or self._aggregated(rows, measures)
        groups = {column: substitute(key, equals) for column, key in groups.items() if column not in self._values}
        sides = rows.sides()
        operands = [*groups.values(), *(operand for each in measures.values() for operand in each.operands())]
        if not (rows.relation and sides.only_keys and rows.owns(operands)):
            raise _NeedsDomain
        keys = {Column("", key.right.type): key for key in sides.keys}
        groups |= {column: key.right for column, key in keys.items()}
        links = [key._replace(right=column).condition() for column, key in keys.items()]
        return _Rows(rel.Aggregate(rel.filtered(rows.relation, sides.right), groups, measures), [*links, *sides.left])

    def _matches(self, rows: _Rows) -> Matches:
        return Matches(self._outer, rows.relation or rel.one_row(), rows.conditions)

    def _aggregated(self, rows: _Rows, measures: dict[Column, Measure]) -> _Rows:
        self._outer, matched = self._matches(rows).aggregated(measures)
        self._null_unless |= dict.fromkeys(measures, matched)
        return _Rows(None, [matched])

    def _window(self, node: rel.Window, rows: _Rows) -> _Rows:
        sides, equals = rows.sides(), rows.equals()
        items = {}
        for column, call in node.items.items():
            partition = [*(key.right for key in sides.keys), *self._besides_domain(call.partition)]
            order = tuple(key._replace(expression=substitute(self._read(key.expression), equals)) for key in call.order)
            measure = call.measure.reading(self._values).reading(equals)
            items[column] = replace(call, measure=measure, partition=tuple(partition), order=order)
        if not (rows.relation and sides.only_keys and rows.owns(rel.operands(rel.Window(node, items)))):
            raise _NeedsDomain
        links = [key.condition() for key in sides.keys]
        return _Rows(rel.Window(rel.filtered(rows.relation, sides.right), items), [*links, *sides.left])

    def _first(self, node: rel.Filter, window: rel.Window, limit: Expression, count: int, may_multiply: bool) -> _Rows:
        """ORDER BY and LIMIT, which arrive as a numbering."""
        rows, ((rank, call),) = self._rows(window.input), window.items.items()
        order = tuple(key._replace(expression=self._read(key.expression)) for key in call.order)
        by_window = rows.sides().only_keys and rows.owns(substitute(key.expression, rows.equals()) for key in order)
        if by_window or not rows.relation or self._besides_domain(call.partition):
            return self._window(window, rows).where(map(self._read, node.conditions))
        if count == 1:
            self._values[rank] = integer(1)
            rows = self._nearest(rows, order) or self._first_row(rows, rows.relation, order)
        elif may_multiply and not rows.is_lateral:
            self._outer, found = self._matches(rows).first(count, order, rank)
            self._multiplied = [found]
            rows = _Rows(None, [found])
        else:
            raise _NeedsDomain
        return rows.where(self._read(each) for each in node.conditions if each is not limit)

    def _first_row(self, rows: _Rows, relation: rel.Relation, order: tuple[SortKey, ...]) -> _Rows:
        used = self._used().union(columns_in(self._values.values()))
        columns = [column for column in rel.outputs(relation) if column in used]
        row = matching.as_struct(columns)
        first = Column("first_row", row.type)
        found = self._aggregated(rows, {first: Measure("first", (row,), row.type, order=order)})
        fields = {c: Constant(c.type, None) for c in rel.outputs(relation)} | matching.from_struct(first, columns)
        self._outer = rel.Extend(self._outer, fields)
        self._null_unless |= dict.fromkeys(fields, found.conditions[0])
        return found

    def _nearest(self, rows: _Rows, order: tuple[SortKey, ...]) -> _Rows | None:
        """The latest row before a moment, or the first after it, is an ASOF join."""
        sides = rows.sides()
        if not (
            rows.relation and order and (inequality := sides.inequality) and rows.owns(k.expression for k in order)
        ):
            return None
        backward = ">" in inequality.operator
        if fingerprint(order[0].expression) != fingerprint(inequality.right) or order[0].descending != backward:
            return None
        # Of tied rows a backward ASOF join takes the last.
        ties = tuple(SortKey(k.expression, k.descending != backward, k.nulls_first != backward) for k in order[1:])
        right, found = matching.flagged(rel.filtered(rows.relation, sides.right))
        links: list[Expression] = [link.condition() for link in (*sides.keys, inequality)]
        self._outer = rel.Join("left", self._outer, right, links, asof=ties)
        self._null_unless |= dict.fromkeys(rel.outputs(right), found)
        return _Rows(None, [found, *sides.left])

    def _nearest_extreme(self, rows: _Rows, measures: dict[Column, Measure]) -> _Rows | None:
        """So is the time of that row."""
        match list(measures.items()):
            case [(column, Measure(name="min" | "max" as name, args=(moment,), filter=None))]:
                if nearest := self._nearest(rows, (SortKey(moment, name == "max"),)):
                    self._values[column] = moment
                    return nearest
        return None

    def _join(self, node: rel.Join, left: _Rows, right: _Rows) -> _Rows:
        conditions = self._conditions(node, right)
        if node.kind == "inner" and not (left.relation and right.relation):
            return _Rows(left.relation or right.relation, left.conditions).where(conditions)
        if not right.relation:
            return left.where(self._attach(self._outer, node, None, conditions)[1])
        once = not right.is_lateral and matches_once(right.relation, conditions)
        keeps_rows = node.kind in ("mark", "semi", "anti") or (once and node.kind != "inner")
        if keeps_rows and set(rel.outputs(left.relation or rel.one_row())).isdisjoint(columns_in(conditions)):
            return self._beside_outer(node, left, right.relation, conditions)
        if not left.relation or left.is_lateral or right.is_lateral:
            raise _NeedsDomain
        both = _Rows(rel.Join("inner", left.relation, right.relation, []), left.conditions)
        if node.kind == "inner":
            both = both.where(conditions)
            is_keyed = sides_of(cast(rel.Join, both.relation).conditions, right.relation).keys
            if is_keyed or is_unique(left.relation) or is_unique(right.relation):
                return both
            raise _NeedsDomain  # only the outer row may keep it from being a cross product
        local = [substitute(condition, left.equals()) for condition in conditions]
        if not both.owns(local) or (
            node.kind == "single" and not once
        ):  # it could raise for a row that has no outer one
            raise _NeedsDomain
        return _Rows(self._attach(left.relation, node, right.relation, local)[0], left.conditions)

    def _beside_outer(self, node: rel.Join, left: _Rows, right: rel.Relation, conditions: list[Expression]) -> _Rows:
        """A join that only asks about the outer row."""
        if node.kind in ("semi", "anti"):
            mark = Column("", BOOLEAN)
            left = left.where([mark if node.kind == "semi" else predicate("not", mark)])
            node, conditions = replace(node, kind="mark", mark=mark), list(map(holds, conditions))
        self._outer = self._attach(self._outer, node, right, conditions)[0]
        return left

    def _attach(
        self, left: rel.Relation, join: rel.Join, right: rel.Relation | None, conditions: list[Expression]
    ) -> tuple[rel.Relation, list[Expression]]:
        """`join` between these sides, and the conditions that are still to be applied to it."""
        pads = join.kind in ("left", "single")
        if right is None:
            test = all_of(conditions)
            for column in rel.outputs(join.right) if pads else ():
                value = self._values.get(column, column)
                if not (isinstance(value, Column) and self._null_unless.get(value) is test):
                    self._values[column] = only_if(test, value)
            if join.mark:
                self._values[join.mark] = test
            unmet = predicate("not", holds(test))
            return left, [unmet] if join.kind == "anti" else [] if pads or join.mark else conditions
        if is_lateral(right) and isinstance(right, rel.Unnest) and join.kind == "inner":
            return replace(right, input=left), conditions
        if is_lateral(right) and join.kind == "left":
            raise _NeedsDomain
        lateral = is_lateral(right)
        if pads:
            padded, found = matching.flagged(right)
            right, found = (
                (right, predicate("is_not_null", cast(rel.Unnest, right).offset)) if lateral else (padded, found)
            )
            self._values |= {c: only_if(found, self._values[c]) for c in rel.outputs(join.right) if c in self._values}
        joined = replace(join, left=left, right=right, conditions=conditions)
        return matching.expanded(joined) if lateral else joined, []


def _is_trivial(condition: Expression) -> bool:
    return isinstance(condition, Call) and condition.name == NOT_DISTINCT and condition.args[0] is condition.args[1]


def _counts_nothing(node: rel.Relation) -> bool:
    """DuckDB asks this for the count of an outer row that has no match."""
    match node:
        case rel.Aggregate(input=rel.Values(rows=[]), sets=None) if not node.groups:
            return all(measure.name in ("count", "count_star") for measure in node.measures.values())
    return False
