"""Emits relations. Each joins the SELECT below it where SQL's clause order allows, or else starts a new one."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeVar, cast

from sqlglot import exp

from transpiler.emit import sources
from transpiler.emit.aggregates import emit_measure
from transpiler.emit.conditions import (
    add_guarded,
    emit_join_condition,
    emit_membership,
    has_subquery,
    one_sided_subqueries,
    replaced,
)
from transpiler.emit.context import current
from transpiler.emit.expressions import emit
from transpiler.emit.generator import identifier, make
from transpiler.emit.select import Names, Select, Stage
from transpiler.emit.sql import Sql, and_, fn, sql, subquery, variable, word, words
from transpiler.emit.values import Value
from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    SortKey,
    columns_in,
    never_null,
)
from transpiler.ir.hazards import DRAW, may_raise
from transpiler.ir.usage import Usage
from transpiler.types import BIGINT

_REPEATED_NODES = 30
"""A computed column that is read more than once is written out again only if it is this small."""
_SET_OPERATIONS = {"union": exp.Union, "except": exp.Except, "intersect": exp.Intersect}
_T = TypeVar("_T")


class RelationEmitter:
    def __init__(self, usage: Usage, taken: Iterable[str]) -> None:
        self._usage = usage
        self._names = Names(taken)
        self.ctes: list[exp.CTE] = []
        self.recursive = False
        self._shared: dict[rel.Shared, tuple[str, dict[Column, tuple[str, Value]]]] = {}
        self._nesting = False
        """Inside a recursive term, whose subqueries cannot be CTEs."""

    def emit(self, node: rel.Relation) -> Select:
        match node:
            case rel.Read():
                return sources.table(node, self._alias())
            case rel.Extend():
                return self._extend(node)
            case rel.Filter():
                return self._filter(node)
            case rel.Aggregate():
                return self._aggregate(node)
            case rel.Window():
                return self._window(node)
            case rel.Fetch():
                return self.limited(node, self._usage.needed[node])
            case rel.Join():
                return self._native_in(node) if node.mark else self._join(node)
            case rel.Unnest():
                return self._unnest(node)
            case rel.SetOperation():
                return self._set_operation(node)
            case rel.Values():
                return sources.values(node, self._alias())
        return self._reference(node)

    def sorted(self, node: rel.Relation, order: Sequence[SortKey], selected: set[Column]) -> Select:
        select = self._input(node, Stage.WINDOWED, allow_closed=True)
        hidden = [key.expression for key in order if key.expression not in selected]
        if hidden and (select.closed or select.computed_keys):
            select = self.wrap(select, node)
        select.order = order
        return select

    def limited(self, node: rel.Fetch, selected: set[Column]) -> Select:
        select = self.sorted(node.input, node.order, selected)
        select.stage, select.limit, select.offset = Stage.LIMITED, node.count, node.offset
        return select

    def wrap(self, select: Select, node: rel.Relation, also: Container[Column] = ()) -> Select:
        """A new SELECT that reads the columns of `node` from this one."""
        needed = self._usage.needed[node]
        columns = [column for column in select.values if column in needed or column in also]
        outputs = _named(select, columns)
        query = self.finish(select, outputs)
        source = make(exp.Subquery, this=query) if self._nesting else self._define(query, "")
        return sources.derived(source, self._alias(), dict(zip(columns, outputs, strict=True)))

    def finish(self, select: Select, outputs: Sequence[tuple[str, Sql]]) -> exp.Expr:
        untouched = select.stage == Stage.SOURCE and not (select.where or select.joins or select.order)
        is_latest = bool(self.ctes) and self.ctes[-1].args["this"] is select.whole
        if select.whole and untouched and is_latest and _are_its_columns(outputs, select):
            self.ctes.pop()
            return select.whole
        return select.build(outputs)

    def _alias(self) -> str:
        return self._names.fresh("", "t")

    def _define(self, query: exp.Expr, hint: str) -> exp.Expr:
        name = identifier(self._names.fresh(hint, "step"))
        self.ctes.append(make(exp.CTE, this=query, alias=make(exp.TableAlias, this=name)))
        return word(name).node

    def _input(self, node: rel.Relation, latest: Stage, *, allow_closed: bool = False) -> Select:
        select = self.emit(node)
        return self.wrap(select, node) if select.stage > latest or (select.closed and not allow_closed) else select

    def _evaluate(
        self, select: Select, node: rel.Relation, reads: Iterable[Expression], build: Callable[[Select], _T]
    ) -> tuple[Select, _T]:
        """Aggregates and window calls cannot be read from inside a subquery, nor computed keys inside an expression."""
        if select.computed_keys and select.computed_keys.intersection(columns_in(reads)):
            select = self.wrap(select, node)
        context = current.get()
        subqueries = context.subqueries
        result = build(select)
        if select.stage > Stage.SOURCE and context.subqueries > subqueries:
            select = self.wrap(select, node)
            result = build(select)
        return select, result

    def _add(self, select: Select, values: dict[Column, Value]) -> Select:
        select.values |= values
        reads = self._usage.reads
        select.closed |= any(value.size > _REPEATED_NODES and reads[column] > 1 for column, value in values.items())
        return select

    def _extend(self, node: rel.Extend) -> Select:
        select, values = self._evaluate(
            self._input(node.input, Stage.WINDOWED),
            node.input,
            node.items.values(),
            lambda select: {column: emit(item, select.values) for column, item in node.items.items()},
        )
        # A later condition or join must not evaluate it on rows that the WHERE clause drops.
        select.closed |= bool(select.where) and any(map(may_raise, node.items.values()))
        select.computes |= not all(isinstance(item, Column) for item in node.items.values())
        return self._add(select, values)

    def _filter(self, node: rel.Filter) -> Select:
        select = self._input(node.input, Stage.WINDOWED)
        if select.stage == Stage.WINDOWED and not _calls_a_window(node.conditions, select):
            select = self.wrap(select, node.input)
        select, conditions = self._evaluate(
            select, node.input, node.conditions, lambda select: [emit(each, select.values) for each in node.conditions]
        )
        clause = (select.where, select.having, select.qualify)[select.stage]
        add_guarded(clause, node.conditions, conditions)
        if isinstance(node.input, rel.Read):
            sources.note_filters(node.conditions)
        for column in never_null(node.conditions):
            select.values[column] = select.values[column].present()
        return select

    def _aggregate(self, node: rel.Aggregate) -> Select:
        select = self._input(node.input, Stage.SOURCE)
        keys = {column: emit(key, select.values) for column, key in node.groups.items()}
        expressions = [key for key in keys.values() if not isinstance(key.node, exp.Column)]
        repeats = len({id(key.node) for key in keys.values()}) < len(keys)
        if (node.sets and (expressions or repeats)) or any(not _groups_in_place(key) for key in expressions):
            # As columns of a subquery, keys can be constants, repeats or subqueries themselves.
            select.values |= keys
            select = self.wrap(select, node.input, also=keys)
            keys = {column: select.values[column] for column in keys}
        select.keys, select.sets = list(keys.values()), node.sets
        measures = {}
        for column, measure in node.measures.items():
            if measure.name == "grouping":
                key = select.keys[cast(Constant, measure.args[0]).value]
                measures[column] = Value(fn.GROUPING(key).knowing(nullable=False), BIGINT)
            else:
                measures[column] = emit_measure(measure, select.values, select.aggregates)
        if node.sets:
            keys = {column: _padded(key) for column, key in keys.items()}
        select.stage, select.grouped, select.values = Stage.GROUPED, True, {}
        select.computed_keys = {column for column, key in keys.items() if not isinstance(key.node, exp.Column)}
        select.closed = any(self._usage.reads[column] > 1 for column in select.computed_keys)
        return self._add(select, keys | measures)

    def _window(self, node: rel.Window) -> Select:
        select = self._input(node.input, Stage.SOURCE)
        if all(call.measure.name == DRAW for call in node.items.values()):  # each mention would draw again
            select.values |= {column: Value(fn.RAND().knowing(nullable=False), column.type) for column in node.items}
            return self.wrap(select, node)
        subqueries = current.get().subqueries
        values = {column: emit_measure(call.measure, select.values, [], call) for column, call in node.items.items()}
        select.stage, select.windows = Stage.WINDOWED, set(values)
        select.closed = current.get().subqueries > subqueries or any(self._usage.reads[column] > 1 for column in values)
        return self._add(select, values)

    def _joinable(self, join: rel.Join, node: rel.Relation, computed: dict[Expression, Column]) -> Select:
        """Adds to `computed` the parts of an outer join's conditions that this side has to compute beforehand."""
        select = self._input(node, Stage.SOURCE)
        is_right = node is join.right
        padded = join.kind in ("full", "left" if is_right else "right")
        parts: dict[Expression, Value] = {}
        for condition in join.conditions if join.kind != "inner" else ():
            parts |= one_sided_subqueries(condition, select)
        columns = {part: Column("", part.type) for part in parts}
        select.values |= {columns[part]: value for part, value in parts.items()}
        computed |= columns
        values = map(select.values.get, columns_in(join.conditions) if select.computes and join.kind != "inner" else ())
        if (
            not select.tables  # so that each key is a column that says which side it is from
            or parts
            or (is_right and select.joins)
            or (padded and select.computes)
            or any(value is not None and value.literal for value in values)  # a constant would be no key
            or (select.where and (padded or any(map(may_raise, join.conditions))))
        ):
            select = self.wrap(select, node, also=columns.values())
        return select

    def _join(self, node: rel.Join) -> Select:
        computed: dict[Expression, Column] = {}
        left, right = self._joinable(node, node.left, computed), self._joinable(node, node.right, computed)
        conditions = [replaced(each, computed) for each in node.conditions] if computed else node.conditions
        clause: list[Sql] = []
        add_guarded(clause, conditions, [emit_join_condition(each, left, right) for each in conditions])
        padded = [
            *(left.values if node.kind in ("right", "full") else ()),
            *(right.values if node.kind in ("left", "full") else ()),
        ]
        left.values |= right.values
        left.where += right.where
        left.tables += right.tables
        left.computes |= right.computes
        if node.kind == "inner":  # BigQuery takes no EXISTS in ON
            left.where += filter(has_subquery, clause)
            clause = [each for each in clause if not has_subquery(each)]
        if node.kind == "inner" and not clause:
            left.joins.append(make(exp.Join, this=right.source, kind="CROSS"))
        else:
            side = None if node.kind == "inner" else node.kind.upper()
            left.joins.append(make(exp.Join, this=right.source, side=side, on=and_(clause or [sql(True)]).node))
        if node.kind == "inner":
            left.values |= {column: left.values[column].present() for column in never_null(node.conditions)}
        left.values |= {column: _padded(left.values[column]) for column in padded}
        return left

    def _native_in(self, node: rel.Join) -> Select:
        needle, item = cast(Call, node.conditions[0]).args
        select = self._input(node.left, Stage.SOURCE)
        candidates = self._input(node.right, Stage.SOURCE)
        member = emit_membership(
            emit(needle, select.values),
            emit(item, candidates.values),
            lambda x: subquery(candidates.build([("item", x)])),
        )
        select.values[cast(Column, node.mark)] = Value(member, node.conditions[0].type)
        select.computes = select.closed = True  # BigQuery allows no subquery on a table in a join's condition
        return select

    def _unnest(self, node: rel.Unnest) -> Select:
        select = self._input(node.input, Stage.SOURCE)
        if (select.source is None and node.keep_empty) or (
            select.where and (not select.source or may_raise(node.source))
        ):
            select = self.wrap(select, node.input)
        source = emit(node.source, select.values)
        element = variable()
        parts = [fn.UNNEST(source), words(" AS ", element)]
        select.values[node.element] = Value(
            element.knowing(nullable=source.sparse or node.keep_empty, sparse=source.sparse), node.element.type
        )
        if node.offset in self._usage.needed[node]:
            offset = variable()
            parts.append(words(" WITH OFFSET AS ", offset))
            select.values[node.offset] = Value(offset.knowing(nullable=node.keep_empty), BIGINT)
        item = words(*parts).node
        if select.source is None:
            select.source = item
        else:
            select.joins.append(
                make(exp.Join, this=item, side="LEFT", on=sql(True).node)
                if node.keep_empty
                else make(exp.Join, this=item, kind="CROSS")
            )
        return select

    def _branch(self, branch: rel.Branch, names: Sequence[str]) -> tuple[exp.Expr, list[Value]]:
        select = self.emit(branch.relation)
        values = [select.values[column] for column in branch.columns]
        query = self.finish(select, list(zip(names, values, strict=True)))
        return make(exp.Subquery, this=query) if select.stage == Stage.LIMITED or not isinstance(
            query, exp.Select
        ) else query, values

    def _set_operation(self, node: rel.SetOperation) -> Select:
        scope = Names()
        names = [scope.fresh(column.name) for column in node.columns]
        queries, values = zip(*(self._branch(branch, names) for branch in node.branches), strict=True)
        whole = queries[0]
        for query in queries[1:]:
            whole = make(_SET_OPERATIONS[node.kind], this=whole, expression=query, distinct=node.distinct)
        merged = [_either(each) for each in zip(*values, strict=True)]
        source = make(exp.Subquery, this=whole) if self._nesting else self._define(whole, "")
        select = sources.derived(
            source, self._alias(), dict(zip(node.columns, zip(names, merged, strict=True), strict=True))
        )
        select.whole = whole
        return select

    def _reference(self, node: rel.Reference) -> Select:
        if node.shared not in self._shared:
            nesting, self._nesting = self._nesting, False
            self._share(node.shared)
            self._nesting = nesting
        name, columns = self._shared[node.shared]
        return sources.derived(
            word(name).node, self._alias(), {here: columns[there] for here, there in node.columns.items()}
        )

    def _share(self, shared: rel.Shared) -> None:
        scope, columns = Names(), shared.body.columns
        names = [scope.fresh(column.name) for column in columns]
        query, values = self._branch(shared.body, names)
        hint = (
            "outer_values" if shared.is_domain else "outer_rows" if shared.name.startswith("__duckdb") else shared.name
        )
        name = identifier(self._names.fresh(hint, "step"))
        if shared.step:  # later levels can hold what the first does not
            values = [Value(Sql(value.node), value.type) for value in values]
        self._shared[shared] = name, dict(zip(columns, zip(names, values, strict=True), strict=True))
        if shared.step:
            self.recursive = self._nesting = True
            query = make(exp.Union, this=query, expression=self._branch(shared.step, names)[0], distinct=False)
        elif isinstance(query, exp.Subquery):
            query = query.args["this"]
        self.ctes.append(make(exp.CTE, this=query, alias=make(exp.TableAlias, this=name)))


def _named(select: Select, columns: Sequence[Column]) -> list[tuple[str, Value]]:
    scope = Names()
    return [(scope.fresh(column.name), select.values[column]) for column in columns]


def _are_its_columns(outputs: Sequence[tuple[str, Sql]], select: Select) -> bool:
    columns = select.tables[0][1]
    return len(outputs) == len(columns) and all(
        value.node is column and identifier(name) == column.args["this"]
        for (name, value), column in zip(outputs, columns, strict=True)
    )


def _calls_a_window(conditions: Sequence[Expression], select: Select) -> bool:
    """QUALIFY must. A comparison with NULL is emitted without its other operand, so the output is what counts."""
    calls = {id(select.values[column].node) for column in select.windows.intersection(columns_in(conditions))}
    return bool(calls) and any(
        id(node) in calls for each in conditions for node in emit(each, select.values).node.walk()
    )


def _groups_in_place(key: Value) -> bool:
    """BigQuery reads a constant key as a position, and does not match subqueries or WITH expressions."""
    if key.literal or key.size > _REPEATED_NODES:
        return False
    nodes = list(key.node.walk())
    nested = any(isinstance(node, exp.Anonymous) and node.args["this"] in ("WITH", "UNNEST") for node in nodes)
    return not nested and any(isinstance(node, exp.Column) for node in nodes)


def _padded(value: Value) -> Value:
    return Value(value.knowing(sparse=value.sparse), value.type)


def _either(values: Sequence[Value]) -> Value:
    nullable, sparse = any(value.nullable for value in values), any(value.sparse for value in values)
    return Value(values[0].knowing(nullable=nullable, sparse=sparse), values[0].type)
