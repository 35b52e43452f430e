"""Joins a correlated subquery straight to its outer rows.

DuckDB plans one over its domain, the distinct outer values, and joins the result back: that reads the outer rows
several times for each subquery. Here the conditions on outer values move up through the subquery, until they can join
it to the outer rows themselves. A shape that they cannot pass keeps its domain.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeGuard, cast

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    NOT_DISTINCT,
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    WindowCall,
    all_of,
    columns_in,
    conjuncts,
    fingerprint,
    holds,
    integer,
    is_small,
    only_if,
    predicate,
    substitute,
)
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import Sides, is_unique, kept_ranks, matches_once, sides_of
from transpiler.ir.rebuild import map_inputs, rebuild_trees
from transpiler.passes import matching
from transpiler.passes.copies import ROW_NUMBER, Copies, flagged, numbered, paired
from transpiler.passes.matching import Matches, correlations_and_tests
from transpiler.passes.subquery_rows import Rows, one_of, united
from transpiler.types import BIGINT, BOOLEAN

_COPIED_NODES = 2_000
"""An expression on outer values is written out wherever it is read, unless that makes one larger than this."""


def join_subqueries_directly(root: rel.Root) -> rel.Root:
    domains = {source[0].shared: each for each in root.shared if each.is_domain and (source := _source_of(each))}
    if not domains:
        return root

    @cache
    def visit(node: rel.Relation) -> rel.Relation:
        node = map_inputs(node, visit)
        if isinstance(node, rel.Join) and node.asof is None:
            outer, conditions = _unfiltered(node.left)
            if isinstance(outer, rel.Reference) and outer.shared in domains:
                rows = rel.filtered(rel.Extend(visit(outer.shared.body.relation), dict(outer.columns)), conditions)
                try:
                    return _Subquery(rows, outer, domains[outer.shared]).joined(node)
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


class _Subquery:
    def __init__(self, rows: rel.Relation, outer: rel.Reference, domain: rel.Shared) -> None:
        self._outer = rows
        """It gains a column for each part of the subquery that has one value for an outer row."""
        self._copies: Copies | None = None
        """Set while each outer row stands beside its rows of the subquery, for a step that needs both."""
        self._domain = domain
        source, distinct = cast(tuple[rel.Reference, rel.Aggregate], _source_of(domain))
        ours = {there: here for here, there in outer.columns.items()}
        self._keys = {column: ours[source.columns[cast(Column, key)]] for column, key in distinct.groups.items()}
        """Each column of the domain, and the outer column that it lists."""
        self._values: dict[Column, Expression] = {}
        """The columns that no relation computes yet, since they read the outer row."""
        self._null_unless: dict[Column, Expression] = {}

    def joined(self, join: rel.Join) -> rel.Relation:
        right = self._rows(join.right)
        linked = {c.args[0] for each in join.conditions if _is_trivial(c := cast(Call, self._read(each)))}
        if not linked.issuperset(self._keys.values()) or join.kind in ("right", "full"):
            raise _NeedsDomain
        conditions = self._conditions(join, right)
        kept: list[Expression]
        if self._copies and join.kind != "inner":
            relation, kept = self._collapse(join, right.relation, conditions, self._copies), []
        else:
            relation, kept = self._attach(self._outer, join, right.relation, conditions)
        added = {column: self._values[column] for column in rel.outputs(join) if column in self._values}
        return rel.Extend(rel.filtered(relation, kept), added)

    def _read(self, node: Expression) -> Expression:
        node = substitute(node, self._values)
        if not is_small(node, _COPIED_NODES):
            raise _NeedsDomain
        return node

    def _conditions(self, join: rel.Join, right: Rows) -> list[Expression]:
        own = [each for each in map(self._read, join.conditions) if not _is_trivial(each)]
        return [*(map(holds, right.conditions) if join.mark else right.conditions), *own]

    def _reads_domain(self, node: rel.Relation) -> bool:
        return self._domain in rel.shared_relations(node)

    def _rows(self, node: rel.Relation) -> Rows:
        if not self._reads_domain(node):
            if isinstance(node, rel.Values) and len(node.rows) == 1:
                self._values |= dict(zip(node.columns, node.rows[0], strict=True))
            elif _counts_nothing(node):
                self._values |= {column: integer(0) for column in rel.outputs(node)}
            else:
                return Rows(node, [])
            return Rows(None, [])
        match node:
            case rel.Reference() if node.shared is self._domain:
                self._values |= {here: self._keys[there] for here, there in node.columns.items()}
                return Rows(None, [])
            case rel.Filter() if (ranks := kept_ranks(node)) and ranks[2] == 1:
                return self._first(node, *ranks[:2])
            case rel.Filter():
                return self._rows(node.input).where(map(self._read, node.conditions))
            case rel.Extend():
                return self._extend(node, self._rows(node.input))
            case rel.Aggregate() if not node.sets:
                return self._aggregate(node, self._rows(node.input))
            case rel.Window():
                return self._window(node, self._rows(node.input))
            case rel.Unnest():
                return self._unnest(node, self._rows(node.input))
            case rel.Join(asof=None) if node.kind not in ("right", "full"):
                return self._join(node)
            case rel.SetOperation(kind="union", distinct=False):
                return self._union(node)
        raise _NeedsDomain

    def _extend(self, node: rel.Extend, rows: Rows) -> Rows:
        items = {column: _field(self._read(item)) for column, item in node.items.items()}
        own = {column: item for column, item in items.items() if rows.owns([item])}
        self._values = {column: item for column, item in (self._values | items).items() if column not in own}
        return Rows(rel.Extend(rows.relation, own), rows.conditions) if rows.relation and own else rows

    def _spread(self, rows: Rows) -> Expression:
        """Puts the rows beside their outer row, which stays even if it has none. Returns what tells the real ones."""
        if self._copies is None:
            self._outer, self._copies = numbered(self._outer, self._keys.values())
        self._outer, real = paired(self._outer, rows.relation, rows.conditions)
        return real

    def _unnest(self, node: rel.Unnest, rows: Rows) -> Rows:
        source = self._read(node.source)
        if rows.relation and rows.owns([source]):
            return Rows(replace(node, input=rows.relation, source=source), rows.conditions)
        listed = [item.args for item in source.args if _calls(item, "row")] if _calls(source, "list_value") else []
        if not rows.relation and listed and len(listed) == len(cast(Call, source).args):  # VALUES
            choices, fields = one_of(list(map(list, listed)), node.offset)
            self._values[node.element] = Call("row", tuple(fields), node.element.type)
            return Rows(choices.relation, rows.conditions)
        real = self._spread(rows)
        self._outer = replace(node, input=self._outer, source=only_if(real, source), keep_empty=True)
        return Rows(None, [real if node.keep_empty else predicate("is_not_null", node.offset)])

    def _union(self, node: rel.SetOperation) -> Rows:
        branches = []
        for branch in node.branches:
            branches.append(self._rows(branch.relation))
            if self._copies:
                raise _NeedsDomain
        values = [list(map(self._read, branch.columns)) for branch in node.branches]
        if not (union := united(branches, values)):
            raise _NeedsDomain
        self._values |= dict(zip(node.columns, union[1], strict=True))
        return union[0]

    def _besides_domain(self, keys: Iterable[Expression]) -> list[Expression]:
        """DuckDB groups and partitions by the whole domain, which keeps outer rows apart."""
        read = list(map(self._read, keys))
        if not set(read).issuperset(self._keys.values()):
            raise _NeedsDomain
        return [key for key in read if key not in self._keys.values()]

    def _aggregate(self, node: rel.Aggregate, rows: Rows) -> Rows:
        equals, others = rows.equals(), self._besides_domain(node.groups.values())
        groups = {column: self._read(key) for column, key in node.groups.items()}
        measures = {column: each.reading(self._values).reading(equals) for column, each in node.measures.items()}
        self._values |= {column: key for column, key in groups.items() if key in self._keys.values()}
        if not others:
            return self._nearest_extreme(rows, measures) or self._aggregated(rows, measures)
        groups = {column: substitute(key, equals) for column, key in groups.items() if column not in self._values}
        if sides := self._keyed(rows, rel.Aggregate(node, groups, measures)):
            keys = {Column("", key.right.type): key for key in sides.keys}
            groups |= {column: key.right for column, key in keys.items()}
            links = [key._replace(right=column).condition() for column, key in keys.items()]
            source = rel.filtered(cast(rel.Relation, rows.relation), sides.right)
            return Rows(rel.Aggregate(source, groups, measures), [*links, *sides.left])
        real, is_real = self._spread(rows), Column("found", BOOLEAN)
        groups = {is_real: real, **{column: only_if(real, key) for column, key in groups.items()}}
        measures = {column: matching.where(each, [real]) for column, each in measures.items()}
        self._outer = cast(Copies, self._copies).grouped(self._outer, groups, measures)
        return Rows(None, [is_real])

    def _keyed(self, rows: Rows, step: rel.Relation) -> Sides | None:
        """The conditions, if the step can run once for each key, with no outer row at hand."""
        sides = rows.sides()
        return sides if not self._copies and sides.only_keys and rows.owns(rel.operands(step)) else None

    def _aggregated(self, rows: Rows, measures: dict[Column, Measure]) -> Rows:
        self._outer, matched = Matches(self._outer, rows.relation, rows.conditions, self._copies).aggregated(measures)
        self._copies = None
        self._null_unless |= dict.fromkeys(measures, matched)
        return Rows(None, [matched])

    def _window(self, node: rel.Window, rows: Rows) -> Rows:
        def partitioned(
            first: Iterable[Expression], read: Callable[[Expression], Expression]
        ) -> dict[Column, WindowCall]:
            items = {}
            for column, call in node.items.items():
                reads = {each: read(self._read(each)) for each in columns_in(call.operands())}
                order = tuple(key._replace(expression=substitute(key.expression, reads)) for key in call.order)
                partition = *first, *map(read, self._besides_domain(call.partition))
                items[column] = replace(call, measure=call.measure.reading(reads), partition=partition, order=order)
            return items

        equals = rows.equals()
        items = partitioned([key.right for key in rows.sides().keys], lambda each: substitute(each, equals))
        if sides := self._keyed(rows, rel.Window(node, items)):
            window = rel.Window(rel.filtered(cast(rel.Relation, rows.relation), sides.right), items)
            return Rows(window, [*(key.condition() for key in sides.keys), *sides.left])
        real = self._spread(rows)
        items = partitioned([*cast(Copies, self._copies).identity, real], lambda each: each)
        if any(map(may_raise, rel.operands(rel.Window(node, items)))):
            raise _NeedsDomain
        self._outer = rel.Window(self._outer, items)
        return Rows(None, [real])

    def _first(self, node: rel.Filter, window: rel.Window, limit: Expression) -> Rows:
        """ORDER BY and LIMIT 1, which arrive as a numbering."""
        rows, ((rank, call),) = self._rows(window.input), window.items.items()
        order = tuple(key._replace(expression=self._read(key.expression)) for key in call.order)
        if not self._besides_domain(call.partition) and (nearest := self._nearest(rows, order)):
            self._values[rank] = integer(1)
            return nearest.where(self._read(each) for each in node.conditions if each is not limit)
        return self._window(window, rows).where(map(self._read, node.conditions))

    def _nearest(self, rows: Rows, order: tuple[SortKey, ...]) -> Rows | None:
        """The latest row before a moment, or the first after it, is an ASOF join."""
        sides = rows.sides()
        if self._copies or not (
            rows.relation and order and (inequality := sides.inequality) and rows.owns(k.expression for k in order)
        ):
            return None
        backward = ">" in inequality.operator
        if fingerprint(order[0].expression) != fingerprint(inequality.right) or order[0].descending != backward:
            return None
        # Of tied rows a backward ASOF join takes the last.
        ties = tuple(SortKey(k.expression, k.descending != backward, k.nulls_first != backward) for k in order[1:])
        right, found = flagged(rel.filtered(rows.relation, sides.right))
        links: list[Expression] = [link.condition() for link in (*sides.keys, inequality)]
        self._outer = rel.Join("left", self._outer, right, links, asof=ties)
        self._null_unless |= dict.fromkeys(rel.outputs(right), found)
        return Rows(None, [found, *sides.left])

    def _nearest_extreme(self, rows: Rows, measures: dict[Column, Measure]) -> Rows | None:
        """So is the time of that row."""
        match list(measures.items()):
            case [(column, Measure(name="min" | "max" as name, args=(moment,), filter=None))]:
                if nearest := self._nearest(rows, (SortKey(moment, name == "max"),)):
                    self._values[column] = moment
                    return nearest
        return None

    def _join(self, node: rel.Join) -> Rows:
        left = self._rows(node.left)
        earlier, self._copies = self._copies, None  # to the right side, each copy is an outer row of its own
        right = self._rows(node.right)
        copies, conditions = self._copies, self._conditions(node, right)
        self._copies = earlier or (copies if node.kind in ("inner", "left") else None)
        if node.kind == "inner":
            return self._inner(left, right.relation, conditions)
        only_outer = set(rel.outputs(left.relation or rel.one_row())).isdisjoint(columns_in(conditions))
        if node.kind in ("semi", "anti") and (copies or right.relation):  # the outer row must stay in any case
            mark = Column("", BOOLEAN)
            node, kept = (
                replace(node, kind="mark", mark=mark),
                [mark if node.kind == "semi" else predicate("not", mark)],
            )
            conditions = list(map(holds, conditions))
        else:
            kept = []
        if copies:
            if not only_outer:
                raise _NeedsDomain
            self._outer = self._collapse(node, right.relation, conditions, copies)
            return left.where(kept)
        if not right.relation:
            return left.where(self._attach(self._outer, node, None, conditions)[1])
        once = node.kind == "mark" or matches_once(right.relation, conditions)
        if not (once and only_outer):
            local = [substitute(condition, left.equals()) for condition in conditions]
            both = Rows(rel.Join("inner", left.relation or rel.one_row(), right.relation, []), left.conditions)
            # A second match is an error only beside an outer row.
            if left.relation and both.owns(local) and (once or node.kind == "left"):
                return Rows(self._attach(left.relation, node, right.relation, local)[0], left.conditions).where(kept)
            real = self._spread(left)
            left, conditions = Rows(None, conjuncts(real)), [*conditions, *map(holds, conjuncts(real))]
        self._outer = self._attach(self._outer, node, right.relation, conditions)[0]
        return left.where(kept)

    def _inner(self, left: Rows, right: rel.Relation | None, conditions: list[Expression]) -> Rows:
        if not (left.relation and right):
            return Rows(left.relation or right, left.conditions).where(conditions)
        both = Rows(rel.Join("inner", left.relation, right, []), left.conditions).where(conditions)
        if (
            sides_of(cast(rel.Join, both.relation).conditions, right).keys
            or is_unique(left.relation)
            or is_unique(right)
        ):
            return both
        return Rows(right, conjuncts(self._spread(left))).where(conditions)  # only the outer row links them

    def _collapse(
        self, join: rel.Join, right: rel.Relation | None, conditions: list[Expression], copies: Copies
    ) -> rel.Relation:
        """`join` to a side whose rows stand beside the copies of each outer row."""
        if join.mark:
            correlations, tests = correlations_and_tests(conditions)
            relation, self._values[join.mark] = Matches(self._outer, right, correlations, copies).any_meets(tests)
            return relation
        relation, real = paired(self._outer, right, conditions)
        columns = rel.outputs(join.right)
        relation = rel.Extend(relation, {c: only_if(real, self._values.pop(c)) for c in columns if c in self._values})
        if join.kind != "left":
            return Matches(relation, None, [real], copies).joined(join.kind, columns)
        rank = Column("rank", BIGINT)  # a row with no match keeps one copy
        ranked = rel.Window(relation, {rank: WindowCall(ROW_NUMBER, copies.identity, (SortKey(real, True),))})
        self._values |= {column: only_if(real, column) for column in columns}
        return rel.Filter(ranked, [predicate("or", real, predicate("=", rank, integer(1)))])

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
        if pads:
            right, found = flagged(right)
            self._values |= {c: only_if(found, self._values[c]) for c in rel.outputs(join.right) if c in self._values}
        return replace(join, left=left, right=right, conditions=conditions), []


def _calls(node: Expression, name: str) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.name == name


def _field(node: Expression) -> Expression:
    """The value itself, where a row is only built to be taken apart."""
    if _calls(node, "struct_extract_at") and _calls(row := node.args[0], "row"):
        return row.args[int(cast(Constant, node.args[1]).value) - 1]
    return node


def _is_trivial(condition: Expression) -> bool:
    return _calls(condition, NOT_DISTINCT) and condition.args[0] is condition.args[1]


def _counts_nothing(node: rel.Relation) -> bool:
    """DuckDB asks this for the count of an outer row that has no match."""
    match node:
        case rel.Aggregate(input=rel.Values(rows=[]), sets=None) if not node.groups:
            return all(measure.name in ("count", "count_star") for measure in node.measures.values())
    return False
