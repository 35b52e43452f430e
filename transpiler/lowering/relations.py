"""Lowers DuckDB's logical operators, one method for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from transpiler.binding import nodes, positions
from transpiler.catalog import Catalog, Entry
from transpiler.errors import DECLARE_ROW_ORDER, TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    WindowCall,
    conjuncts,
    fingerprint,
    integer,
)
from transpiler.ir.hazards import DRAW
from transpiler.lowering import joins, peers, recursion, series, sets
from transpiler.lowering.calls import CallLowering
from transpiler.lowering.expressions import ExpressionLowering
from transpiler.lowering.fetch import fetch
from transpiler.lowering.lowered import Lowered, Tiebreak, key_columns, no_order, then_by
from transpiler.lowering.scans import scan
from transpiler.lowering.ties import Ties
from transpiler.types import BIGINT, DOUBLE, list_of


class RelationLowering:
    def __init__(
        self,
        catalog: Catalog,
        expressions: ExpressionLowering,
        *,
        names_rowid: bool,
        draws: bool = False,
        assumes_order: bool = False,
    ) -> None:
        self._catalog = catalog
        self._names_rowid = names_rowid
        self._draws = draws
        self._assumes_order = assumes_order
        self._expressions = expressions
        self.ties = Ties()
        self.tiebreak: tuple[SortKey, ...] = ()
        """Of the result's rows."""
        self.calls = CallLowering(expressions, self.ties)
        self.tables_read: dict[tuple[str, ...], Entry] = {}
        """By the path that is emitted."""
        self._shared: dict[int, tuple[rel.Shared, Lowered]] = {}

    def root(self, top: nodes.Projection, names: list[str]) -> rel.Root:
        try:
            result = self.lower(top)
        except TranspilationError as refusal:
            if refusal.lacks_order and self._lifts_with_row_order(top, refusal):
                refusal.hint = f"{refusal.hint}, or {DECLARE_ROW_ORDER}"
            raise
        order = self.ties.settle("ORDER BY", (), result) if result.fixed else ()
        self.tiebreak = result.identity.keys if result.identity.declared else ()
        return rel.Root(result.relation, result.columns, names, order)

    def _lifts_with_row_order(self, top: nodes.Projection, refusal: TranspilationError) -> bool:
        try:
            RelationLowering(self._catalog, self._expressions, names_rowid=self._names_rowid, assumes_order=True).lower(
                top
            )
        except TranspilationError as other:
            return other.construct != refusal.construct
        return True

    def lower(self, node: nodes.Relation) -> Lowered:
        return _METHODS[type(node)](self, node)

    def _input(self, node: nodes.Relation) -> Lowered:
        (child,) = node.children
        return self.lower(child)

    def _get(self, node: nodes.Get) -> Lowered:
        if node.function_data is None:
            return self._table_function(node)
        name, table = self._catalog[tuple(part.lower() for part in node.function_data.qualified_name.path)]
        if self._names_rowid and any(each.index == nodes.UNSET for each in node.column_indexes):
            raise no_order("rowid", "use row_number() OVER (ORDER BY ...)")
        path = tuple(table.path.split(".")) if table.path else name
        if table.rows is None:
            self.tables_read[path] = Entry(name, table)
        self.ties.follows_declarations |= bool(table.hidden)  # in the user's own SQL, * would show them
        if self._assumes_order and not table.row_order:
            table = replace(table, row_order=(table.schema.names[0],))
        return scan(node, table, path)

    def _table_function(self, node: nodes.Get) -> Lowered:
        name, type_ = node.qname.path[-1], nodes.read_type(node.returned_types[0])
        positions.resolve(node)
        source = self._input(node) if node.children else series.nothing()
        constants = list(map(self._expressions.value, node.parameters))
        computed = source.relation.items if isinstance(source.relation, rel.Extend) else {}
        given = source.columns[: len(node.input_table_types)]
        args = [computed[c] if isinstance(computed.get(c), Constant) else c for c in given] or constants
        if name not in ("unnest", "range", "generate_series") or (name == "unnest" and len(args) != 1):
            raise TranspilationError(name, "BigQuery has no such table function.")
        if name != "unnest" and not node.children:
            result, element = series.series(name, constants, type_, self._expressions)
            made = [element]
        else:
            result, element, offset = series.unnest(
                source, args[0] if name == "unnest" else Call(name, tuple(args), list_of(type_))
            )
            result, made = result.extended((element, series.arithmetic("+", offset, integer(1)))[: len(node.names)])
        element.name = node.names[0]
        picked = [made[each.index] if each.index != nodes.UNSET else element for each in node.column_indexes]
        return result.over(result.relation, picked + [source.columns[index] for index in node.projected_input])

    def _dummy_scan(self, node: nodes.DummyScan) -> Lowered:
        result, placeholder = series.nothing().extended([integer(0)])
        return result.over(result.relation, placeholder)

    def _empty(self, node: nodes.EmptyResult) -> Lowered:
        columns = [Column("", nodes.read_type(type_)) for type_ in node.return_types]
        return Lowered(rel.Values(columns, []), columns, fixed=True)

    def _values(self, node: nodes.ExpressionGet) -> Lowered:
        source = series.nothing() if isinstance(node.children[0], nodes.DummyScan) else self._input(node)
        rows = [list(self._expressions.lower_all(row, source.columns)) for row in node.expressions]
        return series.values(source, list(map(nodes.read_type, node.expr_types)), rows)

    def _projection(self, node: nodes.Projection) -> Lowered:
        if (inner := _scalar_subquery(node)) is not None:
            source = self._only_row(self.lower(inner))
            if len(source.columns) == 1:
                return source
        else:
            source = self._input(node)
        candidates = enumerate(node.expressions if self._draws else ())
        drawn = {index: Column("", DOUBLE) for index, each in candidates if _is_draw(each)}
        computed = [each for index, each in enumerate(node.expressions) if index not in drawn]
        result, columns = source.extended(self._expressions.lower_all(computed, source.columns))
        for index, column in drawn.items():
            result = result.over(rel.Window(result.relation, {column: WindowCall(Measure(DRAW, (), DOUBLE))}))
            columns.insert(index, column)
        for column, expression in zip(columns, node.expressions, strict=True):
            if not column.name and expression.alias.isidentifier() and expression.alias != "SUBQUERY":
                column.name = expression.alias
        return result.over(result.relation, columns)

    def _only_row(self, source: Lowered) -> Lowered:
        """A scalar subquery's value: itself if there is always one row, else that of any row and the row count."""
        relation = source.relation
        while isinstance(relation, rel.Extend):
            relation = relation.input
        aggregated = isinstance(relation, rel.Aggregate) and not relation.groups and not relation.sets
        if aggregated or (isinstance(relation, rel.Values) and len(relation.rows) == 1):
            return Lowered(source.relation, source.columns[:1], fixed=True)
        value = source.columns[0]
        measures = {
            rel.copy_of(value): Measure("any_value", (value,), value.type),
            Column("row_count", BIGINT): Measure("count_star", (), BIGINT),
        }
        return Lowered(rel.Aggregate(source.relation, {}, measures), list(measures), fixed=True)

    def _filter(self, node: nodes.Filter) -> Lowered:
        source = self._input(node)
        conditions = [
            part for c in self._expressions.lower_all(node.expressions, source.columns) for part in conjuncts(c)
        ]
        columns = [source.columns[index] for index in node.projection_map] or source.columns
        return source.over(rel.filtered(source.relation, conditions), columns)

    def _aggregate(self, node: nodes.Aggregate) -> Lowered:
        source = self._input(node)
        keys = self._expressions.lower_all(node.groups, source.columns)
        groups = {Column(key.name if isinstance(key, Column) else "", key.type): key for key in keys}
        calls = [self.calls.aggregate(call, source, keys) for call in node.expressions]
        measures = {Column("", call.type): call for call in calls}
        if not source.at_most_one_row:
            self._expressions.unordered.update(c for c, m in measures.items() if m.name == "list" and not m.order)
        plain = len(node.grouping_sets) <= 1 and all(len(each) == len(keys) for each in node.grouping_sets)
        if not plain and len(set(map(fingerprint, keys))) < len(keys):
            raise TranspilationError("GroupingSets", "One key is written in two ways.", hint="write it one way")
        relation = rel.Aggregate(source.relation, groups, measures, None if plain else node.grouping_sets)
        tiebreak = source.tiebreak.grouped_by(list(groups))
        if not plain:  # a key is NULL both where it is NULL and where a set leaves it out
            tiebreak = tiebreak._replace(complete=False)
        result = Lowered(relation, [*groups, *measures], fixed=plain and not keys, tiebreak=tiebreak)
        result, flags = result.extended([_grouping(relation, each) for each in node.grouping_functions])
        return result.over(result.relation, result.columns + flags)

    def _distinct(self, node: nodes.Distinct) -> Lowered:
        source = self._input(node)
        order = self._expressions.sort_keys(node.order_by.orders if node.order_by else [], source.columns)
        return sets.distinct(
            source, self._expressions.lower_all(node.distinct_targets, source.columns), order, self.ties
        )

    def _window(self, node: nodes.Window) -> Lowered:
        source = self._input(node)
        calls = [self.calls.window(call, source) for call in node.expressions]
        result = peers.windowed(source, calls)
        sorting = [call for (call, _), raw in zip(calls, node.expressions, strict=True) if raw.partitions or raw.orders]
        if sorting and not source.at_most_one_row:
            first = sorting[0]
            by_columns = not first.partition and all(isinstance(key.expression, Column) for key in first.order)
            result.order, result.fixed = first.order if by_columns else (), False
        return result

    def _unnest(self, node: nodes.Unnest) -> Lowered:
        source = self._input(node)
        lists = self._expressions.lower_all([call.child for call in node.expressions], source.columns)
        result, elements = series.unnest_together(source, lists)
        return result.over(result.relation, source.columns + elements)

    def _order_by(self, node: nodes.OrderBy) -> Lowered:
        source = self._input(node)
        keys = self._expressions.sort_keys(node.orders, source.columns)
        result, columns = source.extended(key.expression for key in keys)
        result = result.over(result.relation, [source.columns[index] for index in node.projections] or source.columns)
        if not source.at_most_one_row:
            order = tuple(key._replace(expression=column) for key, column in zip(keys, columns, strict=True))
            result.order, result.fixed = then_by(order, source.order if source.fixed else ()), True
        return result

    def _limit(self, node: nodes.Limit) -> Lowered:
        return fetch(node, self._input(node), self._expressions, self.ties)

    def _cross_product(self, node: nodes.CrossProduct) -> Lowered:
        left, right = map(self.lower, node.children)
        return joins.cross_product(left, right)

    def _join(self, node: joins.JoinNode) -> Lowered:
        left, right = map(self.lower, node.children)
        return joins.join(node, left, right, self._expressions, self.ties)

    def _set_operation(self, node: nodes.SetOperation) -> Lowered:
        kind: Any = type(node).__name__.lower()
        return sets.set_operation(kind, node.setop_all, list(map(self.lower, node.children)))

    def _cte(self, node: nodes.Cte) -> Lowered:
        definition, user = node.children
        body = self.lower(definition)
        carried = dict.fromkeys([*body.columns, *key_columns(body.order + body.tiebreak.keys)])
        self._shared[node.table_index] = rel.Shared(node.ctename, rel.Branch(body.relation, list(carried))), body
        return self.lower(user)

    def _recursive_cte(self, node: nodes.RecursiveCte) -> Lowered:
        if not node.union_all:
            raise TranspilationError("RecursiveCTE", "BigQuery's recursion keeps repeated rows.", hint="use UNION ALL")
        base = self.lower(node.children[0])
        items: dict[Column, Expression] = {rel.copy_of(column): column for column in base.columns}
        depth = Column("depth", BIGINT, nullable=False)
        shared = rel.Shared(
            node.ctename, rel.Branch(rel.Extend(base.relation, items | {depth: integer(0)}), [*items, depth])
        )
        self._shared[node.table_index] = shared, Lowered(base.relation, list(items))
        step = self.lower(node.children[1])
        shared.step = recursion.recursive_step(shared, step, depth)
        reference = rel.refer(shared)
        *columns, level = reference.columns
        order, is_chain = (SortKey(level),), base.at_most_one_row and recursion.adds_one_row(step.relation)
        if is_chain:
            return Lowered(reference, columns, order, True, Tiebreak(order, complete=True))
        # Rows that tie on every column are the same.
        return Lowered(
            reference, columns, order, tiebreak=base.tiebreak.then(step.tiebreak).grouped_by([level, *columns])
        )

    def _cte_ref(self, node: nodes.CteRef) -> Lowered:
        shared, body = self._shared[node.cte_index]
        reference = rel.refer(shared)
        ours = {there: here for here, there in reference.columns.items()}
        for column, name in zip(body.columns, node.bound_columns, strict=False):
            if not column.name and not name.startswith("__"):
                column.name = ours[column].name = name

        def carried(keys: tuple[SortKey, ...]) -> tuple[SortKey, ...]:
            return tuple(key._replace(expression=ours[c]) for key, c in zip(keys, key_columns(keys), strict=True))

        tiebreak = body.tiebreak._replace(keys=carried(body.tiebreak.keys))
        return Lowered(reference, [ours[c] for c in body.columns], carried(body.order), body.fixed, tiebreak)


_METHODS: dict[type, Callable[[RelationLowering, Any], Lowered]] = {
    nodes.Get: RelationLowering._get,
    nodes.DummyScan: RelationLowering._dummy_scan,
    nodes.EmptyResult: RelationLowering._empty,
    nodes.ExpressionGet: RelationLowering._values,
    nodes.Projection: RelationLowering._projection,
    nodes.Filter: RelationLowering._filter,
    nodes.Aggregate: RelationLowering._aggregate,
    nodes.Distinct: RelationLowering._distinct,
    nodes.Window: RelationLowering._window,
    nodes.Unnest: RelationLowering._unnest,
    nodes.OrderBy: RelationLowering._order_by,
    nodes.Limit: RelationLowering._limit,
    nodes.CrossProduct: RelationLowering._cross_product,
    nodes.AnyJoin: RelationLowering._join,
    nodes.ComparisonJoin: RelationLowering._join,
    nodes.AsOfJoin: RelationLowering._join,
    nodes.Union: RelationLowering._set_operation,
    nodes.Except: RelationLowering._set_operation,
    nodes.Intersect: RelationLowering._set_operation,
    nodes.Cte: RelationLowering._cte,
    nodes.RecursiveCte: RelationLowering._recursive_cte,
    nodes.CteRef: RelationLowering._cte_ref,
}


def _is_draw(node: nodes.Expression) -> bool:
    return isinstance(node, nodes.Function) and bool(node.qname and node.qname.path[-1] == DRAW)


def _scalar_subquery(node: nodes.Projection) -> nodes.Relation | None:
    """DuckDB plans one as CASE WHEN count(*) > 1 THEN error(...) ELSE first(x) END."""
    case, child = node.expressions[0], node.children[0]
    if not (isinstance(case, nodes.Case) and isinstance(child, nodes.Aggregate) and len(child.expressions) == 2):
        return None
    error = case.case_checks[0].then_expr
    if (
        isinstance(error, nodes.Function)
        and error.children
        and isinstance(message := error.children[0], nodes.Constant)
    ):
        generated = error.query_location == message.query_location == nodes.UNSET
        if generated and str(message.value.value).startswith("More than one row returned by a subquery"):
            return child.children[0]
    return None


def _grouping(aggregate: rel.Aggregate, keys: list[int]) -> Expression:
    """GROUPING(a, b) as a sum of bits, since BigQuery's takes one column."""
    if aggregate.sets is None:
        return integer(0)
    bits: Expression | None = None
    for position in keys:
        aggregate.measures[bit := Column("", BIGINT)] = Measure("grouping", (integer(position),), BIGINT)
        bits = bit if bits is None else series.arithmetic("+", series.arithmetic("*", bits, integer(2)), bit)
    assert bits
    return bits
