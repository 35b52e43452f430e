"""Tells each left row about the right rows that match it, reading each side once. Other passes build on this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product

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
    holds,
    integer,
    name_of,
    only_if,
    predicate,
    substitute,
)
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import Link, Sides, sides_of
from transpiler.passes.both_sides import BothSides, matchable
from transpiler.passes.copies import Copies, numbered, paired
from transpiler.types import BIGINT, BOOLEAN, VARCHAR

Measures = dict[Column, Measure]
Found = tuple[rel.Relation, Expression]
"""The left rows with more columns, and what is then known of each: unless said otherwise, whether it has a match."""

_HASHED_ROW_WIDTH = 4
COUNT = Measure("count_star", (), BIGINT)
_ANALYTIC = {"count_star", "count", "sum", "avg", "min", "max", "bool_and", "bool_or"}
_ANALYTIC |= {"stddev_pop", "stddev_samp", "var_pop", "var_samp"}


def is_analytic(measure: Measure) -> bool:
    """Whether BigQuery runs it over a window as cheaply as over a group."""
    return measure.name in _ANALYTIC and not (measure.distinct or measure.order)


def where(measure: Measure, conditions: Sequence[Expression]) -> Measure:
    kept = [*conditions, *([measure.filter] if measure.filter else ())]
    # DuckDB evaluates the arguments before it applies the FILTER.
    args = tuple(only_if(all_of(conditions), arg) if may_raise(arg) else arg for arg in measure.args)
    return replace(measure, args=args, filter=all_of(kept)) if conditions else measure


class Matches:
    """With `copies`, the left rows are copies already, and all of a row's copies count together."""

    def __init__(
        self,
        left: rel.Relation,
        right: rel.Relation | None,
        conditions: Sequence[Expression],
        copies: Copies | None = None,
    ) -> None:
        self._left, self._conditions, self._copies = left, list(conditions), copies
        self._right, self._has_right = right or rel.one_row(), right is not None
        self._own = set(rel.outputs(self._right))
        self.sides = Sides(rest=[TRUE]) if copies else sides_of(conditions, self._right)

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
                measures[extreme := Column(f"{name}_{name_of(right)}", right.type)] = Measure(
                    name, (right,), right.type
                )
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
        needles = self.needles(tests)
        if self.sides.only_keys and len(needles) == 1:
            return self._membership(needles[0])
        if not (self._conditions or self._copies) and 1 < len(needles) <= _HASHED_ROW_WIDTH:
            return self._row_membership(needles)
        test = all_of(tests)
        possible = [*self._conditions, predicate("IS DISTINCT FROM", test, FALSE)]
        return Matches(self._left, self._right if self._has_right else None, possible, self._copies)._best(test)

    def needles(self, tests: Sequence[Expression]) -> list[Link]:
        """The tests, if they are those of an IN."""
        links = [Link("=", *test.args) for test in tests if isinstance(test, Call) and test.name == "="]
        left, right = columns_in(link.left for link in links), columns_in(link.right for link in links)
        return links if len(links) == len(tests) and self._own.isdisjoint(left) and self._own.issuperset(right) else []

    def joined(self, kind: rel.JoinKind, columns: Iterable[Column]) -> rel.Relation:
        """A semi, anti or single join. `columns` are the right side's."""
        if kind == "single":
            return self.only(columns)[0]
        relation, matched = self.exist("inner" if kind == "semi" else "left")
        return rel.filtered(relation, conjuncts(matched) if kind == "semi" else [predicate("not", matched)])

    def _best(self, test: Expression) -> Found:
        """Each match makes the test true or NULL."""
        best = Column("matched", BOOLEAN)
        relation, found = self.aggregated({best: Measure("max", (test,), BOOLEAN)})
        return relation, predicate("case", found, best, FALSE)

    def _grouped(self, kind: rel.JoinKind, measures: Measures, tests: list[Expression]) -> Found:
        """Each left row meets at most one group of right rows."""
        sides, count = self.sides, Column("matches", BIGINT)
        groups = {Column(name_of(key.right), key.right.type): key.right for key in sides.keys}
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

    def _row_membership(self, needles: list[Link]) -> Found:
        """(a, b) IN (...) is NULL if some row agrees wherever neither side is NULL.

        So each side is tried with every pattern of NULLs that the other could have, and those are hashed too.
        """
        rows: list[list[Expression]] = [list(row) for row in product((FALSE, TRUE), repeat=len(needles))]
        of_right, of_left = (rel.Values([Column("is_null", BOOLEAN) for _ in needles], rows) for _ in range(2))
        links = []
        for (_, left, right), right_is_null, left_is_null in zip(
            needles, of_right.columns, of_left.columns, strict=True
        ):
            hidden = only_if(predicate("not", right_is_null), left), only_if(predicate("not", left_is_null), right)
            links += [
                Link("=", predicate("is_null", left), left_is_null),
                Link("=", right_is_null, predicate("is_null", right)),
                Link(NOT_DISTINCT, *hidden),
            ]
        keys = {Column(name_of(link.right), link.right.type): link.right for link in links}
        candidates = rel.Aggregate(rel.Join("inner", self._right, of_left, []), keys)
        conditions = [link._replace(right=key).condition() for link, key in zip(links, keys, strict=True)]
        rows_left, copies = numbered(self._left, columns_in(needle.left for needle in needles))
        unknown = predicate("or", *of_right.columns, *(predicate("is_null", needle.left) for needle in needles))
        tried = Matches(rel.Join("inner", rows_left, of_right, []), candidates, conditions, copies)
        return tried._best(only_if(predicate("not", unknown), TRUE))

    def _joined_and_regrouped(self, measures: Measures, operands: list[Expression]) -> Found:
        """Any conditions. Of left rows that agree on what is read only the first is joined, and tells the others."""
        left, copies, conditions = self._left, self._copies, self._conditions
        if copies is None:
            left, copies = numbered(left, (c for c in columns_in([*conditions, *operands]) if c not in self._own))
        repeats = isinstance(left, rel.Window) and left is not self._left
        is_first = [predicate("=", copies.number, integer(1))] * repeats
        joined, found = paired(left, self._right if self._has_right else None, [*conditions, *is_first])
        computed = {
            rel.copy_of(c): where(each, [found]) for c, each in {Column("matches", BIGINT): COUNT, **measures}.items()
        }
        relation, (count, *results) = copies.grouped(joined, {}, computed), computed
        if repeats:
            first = WindowCall(COUNT, copies.keys, (SortKey(copies.number, nulls_first=True),), UP_TO_HERE)
            told = {rel.copy_of(c): replace(first, measure=Measure("first_value", (c,), c.type)) for c in computed}
            relation, (count, *results) = rel.Window(relation, told), told
        matched = predicate(">", count, integer(0))
        return _unless_unmatched(relation, matched, measures, results), matched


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
