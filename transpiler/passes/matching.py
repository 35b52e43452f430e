"""Tells each left row about the right rows that match it, reading each side once. Other passes build on this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import cast

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    FALSE,
    NOT_DISTINCT,
    TRUE,
    UP_TO_HERE,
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
    integer,
    only_if,
    predicate,
    substitute,
)
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import Link, Sides, is_unique, matches_once, sides_of
from transpiler.types import BIGINT, BOOLEAN, VARCHAR, Type

Measures = dict[Column, Measure]
Found = tuple[rel.Relation, Expression]
"""The left rows with more columns, and what is then known of each: unless said otherwise, whether it has a match."""

SUBQUERY_JOINS = "semi", "anti", "mark", "single"
COUNT = Measure("count_star", (), BIGINT)
_ANALYTIC = {"count_star", "count", "sum", "avg", "min", "max", "bool_and", "bool_or"}
_ANALYTIC |= {"stddev_pop", "stddev_samp", "var_pop", "var_samp"}


def is_analytic(measure: Measure) -> bool:
    """Whether BigQuery runs it over a window as cheaply as over a group."""
    return measure.name in _ANALYTIC and not (measure.distinct or measure.order)


def where(measure: Measure, conditions: Sequence[Expression]) -> Measure:
    kept = [*conditions, *([measure.filter] if measure.filter else ())]
    return replace(measure, filter=all_of(kept)) if conditions else measure


def as_struct(columns: Sequence[Column]) -> Call:
    """One value, so that every column comes from the same row and a NULL in it is carried too."""
    fields: tuple[Expression, ...] = tuple(columns) or (integer(1),)
    names = tuple(column.name for column in columns)
    plain = len({name.lower() for name in names if name.isidentifier()}) == len(fields)
    type_ = Type("STRUCT", children=tuple(field.type for field in fields), names=names if plain else ())
    return Call("struct_pack" if plain else "row", fields, type_)


def from_struct(struct: Expression, columns: Sequence[Column]) -> dict[Column, Expression]:
    return {c: Call("struct_extract_at", (struct, integer(place)), c.type) for place, c in enumerate(columns, 1)}


class BothSides:
    """The rows of both sides in one relation, each column NULL on the side that lacks it."""

    def __init__(self, links: Iterable[Link], left_columns: Iterable[Column], *, reuses_links: bool = True) -> None:
        self._columns: dict[Column, tuple[Expression | None, Expression | None]] = {}
        compared = [(link.left, self.column(_name(link.left), link.left, link.right)) for link in links]
        self.compared = tuple(column for _, column in compared)
        self.is_left = self.column("is_left", TRUE, FALSE)
        reusable = dict(compared) if reuses_links else {}
        self.restored: dict[Column, Expression] = {
            each: reusable.get(each) or self.column(each.name, each, None) for each in left_columns
        }

    def column(self, name: str, left: Expression | None, right: Expression | None) -> Column:
        column = Column(name, cast(Expression, left or right).type)
        self._columns[column] = left, right
        return column

    def order(self, operator: str) -> list[SortKey]:
        """Sorts so that the right rows before a left row are those that meet the last link, an inequality."""
        strict = "=" not in operator
        # NULL moments sort first, before any right row. At equal moments a strict match must not see the right row.
        return [SortKey(self.compared[-1], "<" in operator, True), SortKey(self.is_left, strict, not strict)]

    def union(self, *sides: rel.Relation) -> rel.SetOperation:
        branches = []
        for index, side in enumerate(sides):
            items = {rel.copy_of(c): pair[index] or Constant(c.type, None) for c, pair in self._columns.items()}
            branches.append(rel.Branch(rel.Extend(side, items), list(items)))
        return rel.SetOperation("union", False, branches, list(self._columns))


def matchable(links: Iterable[Link]) -> list[Expression]:
    """What a right row needs in order to meet the links at all."""
    return [predicate("is_not_null", link.right) for link in links if link.operator != NOT_DISTINCT]


class Matches:
    """`right` may also unnest a list of the left row's."""

    def __init__(self, left: rel.Relation, right: rel.Relation, conditions: Sequence[Expression]) -> None:
        self._left, self._right, self._conditions = left, right, list(conditions)
        self._own = set(rel.outputs(right))
        self._unnest = right if is_lateral(right) and isinstance(right, rel.Unnest) else None
        self.sides = Sides(rest=[TRUE]) if self._unnest else sides_of(conditions, right)

    def aggregated(self, measures: Measures) -> Found:
        """With each measure over a row's matches, or NULL if it has none."""
        operands = [operand for measure in measures.values() for operand in measure.operands()]
        if self._own.issuperset(columns_in(operands)) and not any(map(may_raise, operands)):
            if self.sides.only_keys:
                return self._grouped("left", measures, [])
            if (inequality := self.sides.inequality) and all(map(is_analytic, measures.values())):
                return self._running(inequality, measures)
        return self._joined_and_regrouped(measures, operands)

    def exist(self, kind: rel.JoinKind = "left") -> Found:
        """An `inner` join may leave out the rows without a match."""
        if self.sides.rest or len(self.sides.comparisons) > 1:
            return self._joined_and_regrouped({}, [])
        measures: Measures = {}
        tests: list[Expression] = []
        for operator, left, right in self.sides.comparisons:  # some row meets it if the least or the greatest does
            for name in {"<": ["max"], ">": ["min"], "!": ["min", "max"]}[operator[0]]:
                measures[extreme := Column(f"{name}_{_name(right)}", right.type)] = Measure(name, (right,), right.type)
                tests.append(predicate(operator, left, extreme))
        return self._grouped(kind, measures, [predicate("or", *tests)] if len(tests) > 1 else tests)

    def only(self, columns: Iterable[Column]) -> Found:
        """With these columns of the one match. More than one is an error, as for DuckDB's scalar subquery."""
        count, copies = Column("matches", BIGINT), {column: rel.copy_of(column) for column in columns}
        measures = {copy: Measure("any_value", (column,), column.type) for column, copy in copies.items()}
        relation, matched = self.aggregated({count: COUNT, **measures})
        message = Constant(VARCHAR, "More than one row returned by a subquery used as an expression")
        many = predicate(">", count, integer(1))
        items: dict[Column, Expression] = {
            c: Call("case", (many, Call("error", (message,), c.type), copy), c.type) for c, copy in copies.items()
        }
        return rel.Extend(relation, items), matched

    def any_meets(self, tests: Sequence[Expression]) -> Found:
        """Tells whether the tests hold for some match, in three values, as IN and ANY do."""
        if not tests:
            return self.exist()
        if self.sides.only_keys and (needle := self.needle(tests)):
            return self._membership(needle)
        test, best = all_of(tests), Column("matched", BOOLEAN)
        possible = Matches(self._left, self._right, [*self._conditions, predicate("IS DISTINCT FROM", test, FALSE)])
        relation, found = possible.aggregated({best: Measure("max", (test,), BOOLEAN)})
        return relation, predicate("case", found, best, FALSE)

    def needle(self, tests: Sequence[Expression]) -> Link | None:
        """The tests, if they are those of an IN on one column."""
        match tests:
            case [Call(name="=", args=(left, right))]:
                if self._own.isdisjoint(columns_in([left])) and self._own.issuperset(columns_in([right])):
                    return Link("=", left, right)
        return None

    def first(self, count: int, order: tuple[SortKey, ...], rank: Column) -> Found:
        """Each left row beside each of its first matches, or once if it has none."""
        numbered, keys, number = self._numbered([key.expression for key in order])
        joined, found = self._joined(numbered, [])
        ranking = WindowCall(Measure("row_number", (), BIGINT), (*keys, number), order)
        return rel.Filter(rel.Window(joined, {rank: ranking}), [predicate("<=", rank, integer(count))]), found

    def _grouped(self, kind: rel.JoinKind, measures: Measures, tests: list[Expression]) -> Found:
        """Each left row meets at most one group of right rows."""
        sides, count = self.sides, Column("matches", BIGINT)
        groups = {Column(_name(key.right), key.right.type): key.right for key in sides.keys}
        right = rel.filtered(self._right, sides.right)
        if not groups:
            copies = {rel.copy_of(column): measure for column, measure in measures.items()}
            joined = rel.Join("inner", self._left, rel.Aggregate(right, {}, {count: COUNT, **copies}), [])
            any_rows = predicate(">", count, integer(0))
            renamed = dict(zip(measures, copies, strict=True))
            found = all_of([any_rows, *(holds(substitute(test, renamed)) for test in (*sides.left, *tests))])
            return _unless_unmatched(joined, found, measures, copies), found
        links = [key._replace(right=group).condition() for key, group in zip(sides.keys, groups, strict=True)]
        grouped = rel.Aggregate(right, groups, {count: COUNT, **measures})
        joined = rel.Join(kind, self._left, grouped, [*links, *sides.left, *tests])
        return joined, TRUE if kind == "inner" else predicate("is_not_null", count)

    def _together(self, both: BothSides, links: list[Link], windows: dict[Column, WindowCall]) -> rel.Relation:
        right = rel.filtered(self._right, [*self.sides.right, *matchable(links)])
        return rel.Extend(rel.Filter(rel.Window(both.union(self._left, right), windows), [both.is_left]), both.restored)

    def _running(self, inequality: Link, measures: Measures) -> Found:
        """One sort of both sides, where a join would pair each left row with all right rows before it."""
        links = [*self.sides.keys, inequality]
        both, count = BothSides(links, rel.outputs(self._left)), Column("matches", BIGINT)
        read = dict.fromkeys(columns_in(operand for measure in measures.values() for operand in measure.operands()))
        renamed = {column: both.column(column.name, None, column) for column in read}
        copies = {rel.copy_of(column): measure.reading(renamed) for column, measure in measures.items()}
        order, of_right = tuple(both.order(inequality.operator)), [predicate("not", both.is_left)]
        windows = {
            column: WindowCall(where(measure, of_right), both.compared[:-1], order, UP_TO_HERE)
            for column, measure in {count: COUNT, **copies}.items()
        }
        found = all_of([predicate(">", count, integer(0)), *map(holds, self.sides.left)])
        return _unless_unmatched(self._together(both, links, windows), found, measures, copies), found

    def _membership(self, needle: Link) -> Found:
        """x IN (...) is false with no candidates, true on a match, and else NULL if x or a candidate is."""
        both = BothSides([*self.sides.keys, needle], rel.outputs(self._left))
        keys, item = both.compared[:-1], both.compared[-1]
        of_right, is_null = predicate("not", both.is_left), predicate("is_null", item)
        candidates, nulls, matches = (Column(name, BIGINT) for name in ("candidates", "unknowns", "matches"))
        windows = {
            candidates: WindowCall(where(COUNT, [of_right]), keys),
            nulls: WindowCall(where(COUNT, [of_right, is_null]), keys),
            matches: WindowCall(where(COUNT, [of_right]), both.compared),
        }
        present, unknown, found = (predicate(">", column, integer(0)) for column in windows)
        null = Constant(BOOLEAN, None)
        verdict = predicate("case", is_null, null, found, TRUE, unknown, null, FALSE)
        relation = self._together(both, self.sides.keys, windows)
        return relation, predicate("case", all_of([present, *self.sides.left]), verdict, FALSE)

    def _numbered(self, operands: list[Expression]) -> tuple[rel.Relation, tuple[Column, ...], Column]:
        """The left rows, the columns of theirs that are read, and a number among the rows that agree on those."""
        read = columns_in([*self._conditions, *operands, *([self._unnest.source] if self._unnest else ())])
        keys, number = tuple(c for c in dict.fromkeys(read) if c not in self._own), Column("copy", BIGINT)
        if is_unique(self._left, set(keys)):
            return rel.Extend(self._left, {number: integer(1)}), keys, number
        return rel.Window(self._left, {number: WindowCall(Measure("row_number", (), BIGINT), keys)}), keys, number

    def _joined(self, left: rel.Relation, also: list[Expression]) -> Found:
        if self._unnest:
            found = [predicate("is_not_null", self._unnest.offset), *self._conditions]
            return replace(self._unnest, input=left, keep_empty=True), all_of(found)
        right, found_it = flagged(self._right)
        return rel.Join("left", left, right, [*self._conditions, *also]), found_it

    def _joined_and_regrouped(self, measures: Measures, operands: list[Expression]) -> Found:
        """Any conditions. Of left rows that agree on what is read only the first is joined, and tells the others."""
        numbered, keys, number = self._numbered(operands)
        joined, found = self._joined(numbered, [predicate("=", number, integer(1))])
        groups: dict[Column, Expression] = {rel.copy_of(key): key for key in (*keys, number)}
        carried = {column: rel.copy_of(column) for column in rel.outputs(self._left)}
        count = Column("matches", BIGINT)
        copies = {rel.copy_of(column): where(measure, [found]) for column, measure in measures.items()}
        computed = {count: where(COUNT, [found]), **copies}
        kept = {copy: Measure("any_value", (column,), column.type) for column, copy in carried.items()}
        relation: rel.Relation = rel.Aggregate(joined, groups, kept | computed)
        if isinstance(numbered, rel.Window) and not self._unnest:
            *partition, order = groups
            told = {
                rel.copy_of(c): WindowCall(
                    Measure("first_value", (c,), c.type), tuple(partition), (SortKey(order, False, True),), UP_TO_HERE
                )
                for c in computed
            }
            relation, (count, *results) = rel.Window(relation, told), told
        else:
            results = list(copies)
        matched = predicate(">", count, integer(0))
        return _unless_unmatched(rel.Extend(relation, dict(carried)), matched, measures, results), matched


def is_lateral(right: rel.Relation) -> bool:
    return isinstance(right, rel.Unnest) and not set(rel.outputs(right.input)).issuperset(columns_in([right.source]))


def flagged(right: rel.Relation) -> Found:
    """With a column that tells its rows from those that an outer join pads."""
    flag = Column("found", BOOLEAN)
    return rel.Extend(right, {flag: TRUE}), predicate("is_not_null", flag)


def holds(condition: Expression) -> Expression:
    """False where the condition is NULL. In a mark join this sets a correlation apart from the comparison of an IN."""
    return predicate(NOT_DISTINCT, condition, TRUE)


def correlations_and_tests(conditions: Iterable[Expression]) -> tuple[list[Expression], list[Expression]]:
    """Of a mark join's conditions, those that pick the candidates, and those whose NULL makes the mark NULL."""
    correlations: list[Expression] = []
    tests: list[Expression] = []
    for condition in conditions:
        if isinstance(condition, Call) and condition.name == NOT_DISTINCT:
            correlations.append(condition.args[0] if condition.args[1] is TRUE else condition)
        else:
            tests.append(condition)
    return correlations, tests


def _unless_unmatched(
    relation: rel.Relation, matched: Expression, columns: Iterable[Column], values: Iterable[Column]
) -> rel.Relation:
    return rel.Extend(relation, {c: only_if(matched, value) for c, value in zip(columns, values, strict=True)})


def _name(node: Expression) -> str:
    return node.name if isinstance(node, Column) else ""


def expanded(join: rel.Join) -> rel.Relation:
    """A semi, anti, mark or single join as relations that BigQuery has."""
    if join.asof is not None or join.kind not in SUBQUERY_JOINS:
        return join
    if join.mark:
        correlations, tests = correlations_and_tests(join.conditions)
        matches = Matches(join.left, join.right, correlations)
        if not correlations and matches.sides.only_keys and matches.needle(tests):
            return join  # BigQuery's own IN
        relation, verdict = matches.any_meets(tests)
        return rel.Extend(relation, {join.mark: verdict})
    matches = Matches(join.left, join.right, join.conditions)
    if join.kind == "single":
        once = not is_lateral(join.right) and matches_once(join.right, join.conditions)
        return replace(join, kind="left") if once else matches.only(rel.outputs(join.right))[0]
    relation, matched = matches.exist("inner" if join.kind == "semi" else "left")
    return rel.filtered(relation, conjuncts(matched) if join.kind == "semi" else [predicate("not", matched)])
