"""Carries knowledge through a plan: up, what holds for every row of a relation; down, which of them matter.

What goes up holds whatever the tables contain. So once scans have lost rows it still holds, also for a row that is
only there because of the loss, such as a part of a group or a padded row. What goes down to a relation is such that
its rows within it stay exactly as they were, and no row outside it has any effect on the answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from operator import and_

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Call, Column, Expression, Measure, WindowCall, columns_in
from transpiler.ir.usage import Usage
from transpiler.passes.bounds import logic, rules, text  # noqa: F401  (they declare the functions)
from transpiler.passes.bounds.knowledge import ANY_ROWS, NO_ROWS, Knowledge, either
from transpiler.passes.bounds.relevance import FEW_ROWS, PICKS, guard_of_matches, listed_values, picked, related_columns
from transpiler.passes.bounds.spans import (
    DAYS,
    FALSE,
    MICROSECONDS,
    MOST_PARTS,
    NULL,
    TRUE,
    Spans,
    anything,
    between,
    is_ordered,
    union,
)
from transpiler.passes.bounds.terms import Term, Terms, apply
from transpiler.passes.bounds.times import MOMENTS
from transpiler.types import DATE, VARCHAR

_SKIP_NULLS = {"sum", "avg", "min", "max", "count"}
Assumed = Mapping[rel.Relation, tuple[Expression, Spans]]


def stored(column: Column) -> Spans:
    """All that a table's column can hold."""
    if column.type.id not in MOMENTS:
        return anything(column.type)
    return between(*(DAYS if column.type == DATE else MICROSECONDS)).nullable()


def _is_outer_rows(node: rel.Relation) -> bool:
    """Whether it reads the rows of a correlated subquery's outer query, which DuckDB shares with the subquery."""
    return isinstance(node, rel.Reference) and node.shared.name.startswith("__duckdb_delim")


class Flow:
    """`about` are columns to follow besides the partition columns. `assumed` is taken to hold at some relations."""

    def __init__(self, root: rel.Root, about: Iterable[Column] = (), assumed: Assumed | None = None) -> None:
        self.terms = Terms(root.time_zone)
        self._usage = Usage(root)
        self._related = related_columns(self._usage.live.values(), about)
        self._assumed = assumed or {}
        self._facts: dict[rel.Relation, Knowledge] = {}
        self._wanted: dict[rel.Relation, list[Knowledge]] = {}
        self._referred: dict[rel.Shared, list[Knowledge]] = {}
        self._domains = {shared.body.relation for shared in root.shared if shared.is_domain}
        self._want(root.relation, ANY_ROWS)
        for shared in root.shared:
            wanted = either(self._referred.get(shared, [ANY_ROWS])) if not shared.step else ANY_ROWS
            for tree in shared.trees:
                if tree.relation in self._usage.live:
                    self._want(tree.relation, wanted)

    def at(self, node: rel.Relation) -> Knowledge:
        """What is known of those of its rows that matter."""
        return either(self._wanted.get(node, [ANY_ROWS]))

    def _matters(self, node: Expression) -> bool:
        return not self._related.isdisjoint(columns_in([node]))

    def _tests(self, conditions: Iterable[Expression]) -> list[Term]:
        return [self.terms.of(condition) for condition in conditions if self._matters(condition)]

    def _carried(self, known: Knowledge, pairs: Iterable[tuple[Expression, Expression]]) -> Knowledge:
        """Gives the second of each pair the values of the first."""
        of = self.terms.of
        return known.renamed((of(old), of(new)) for old, new in pairs if self._matters(old) or self._matters(new))

    def _padded(self, known: Knowledge, columns: Iterable[Column]) -> Knowledge:
        return known.given((self.terms.of(column), NULL) for column in columns if column in self._related)

    def facts(self, node: rel.Relation) -> Knowledge:
        if node not in self._facts:
            found = self._derive(self._usage.live[node])
            if node in self._assumed:
                expression, values = self._assumed[node]
                found = found.given([(self.terms.of(expression), values)])
            self._facts[node] = found
        return self._facts[node]

    def _derive(self, node: rel.Relation) -> Knowledge:
        of = self.terms.of
        match node:
            case rel.Read():
                return Knowledge({of(c): stored(c) for c in node.columns if c in self._related})
            case rel.Values():
                return self._values(node)
            case rel.Reference():
                body = ANY_ROWS if node.shared.step else self.facts(node.shared.body.relation)
                return self._carried(body, ((there, here) for here, there in node.columns.items()))
            case rel.SetOperation():
                branches = node.branches[:1] if node.kind == "except" else node.branches
                each = [
                    self._carried(self.facts(b.relation), zip(b.columns, node.columns, strict=True)) for b in branches
                ]
                return reduce(and_, each) if node.kind == "intersect" else either(each)
            case rel.Join():
                return self._join_facts(node)
        below = self.facts(node.input)
        match node:
            case rel.Filter():
                return below.where(self._tests(node.conditions))
            case rel.Extend():
                items = [(of(column), of(item)) for column, item in node.items.items() if column in self._related]
                return below.given(
                    (column, below.of(item)) if column.vague else (apply(rules.Same(), column, item), TRUE)
                    for column, item in items
                    if column.vague or (column.source and is_ordered(column.source.type))
                )
            case rel.Unnest() if node.element in self._related:
                return below.given([(of(node.element), below.of(of(node.source)).nullable())])
            case rel.Window():
                return below.given(self._picks(below, {column: call.measure for column, call in node.items.items()}))
            case rel.Aggregate():
                keys = [(key, column) for column, key in node.groups.items() if column in self._related]
                if node.sets:
                    groups = ANY_ROWS.given((of(column), below.of(of(key)).nullable()) for key, column in keys)
                else:
                    groups = self._carried(below, keys) if keys else ANY_ROWS
                return groups.given([*self._picks(below, node.measures), *self._extremes(node)])
        return below

    def _extremes(self, node: rel.Aggregate) -> Iterator[tuple[Term, Spans]]:
        """The least or the greatest of rows that are all written out."""
        for column, measure in () if node.groups else node.measures.items():
            if measure.name in ("min", "max") and not measure.filter and column in self._related:
                cells = [self.terms.of(cell) for cell in listed_values(node.input, measure.args[0])]
                if cells and not self.terms.of(column).vague:
                    yield self.terms.of(column), ANY_ROWS.of(apply(rules.Extreme(measure.name == "max"), *cells))

    def _values(self, node: rel.Values) -> Knowledge:
        places = [at for at, column in enumerate(node.columns) if column in self._related]
        columns = [self.terms.of(node.columns[at]) for at in places]
        rows = [tuple(ANY_ROWS.of(self.terms.of(row[at])) for at in places) for row in node.rows]
        if not rows:
            return NO_ROWS
        claims = {}
        for at, column, cells in zip(places, columns, zip(*rows, strict=True), strict=True):
            # Texts are of use only one by one.
            claims[column] = union(cells, len(cells) if node.columns[at].type == VARCHAR else MOST_PARTS)
        if len(columns) > 1 and 1 < len(rows) <= FEW_ROWS:
            claims[apply(rules.OneOfRows(tuple(rows)), *columns)] = TRUE
        return Knowledge(claims)

    def _picks(self, rows: Knowledge, measures: Mapping[Column, Measure]) -> Iterator[tuple[Term, Spans]]:
        for column, measure in measures.items():
            if column in self._related and measure.name in PICKS and (args := picked(measure)):
                yield self.terms.of(column), union(rows.of(self.terms.of(arg)) for arg in args).nullable()

    def _matched(self, node: rel.Join, known: Knowledge, truth: Spans = TRUE) -> list[Knowledge]:
        """The pairs of rows that meet the conditions, case by case."""
        pairs = (known & self.facts(node.left) & self.facts(node.right)).where(self._tests(node.conditions), truth)
        bands = [test for test in self._tests(node.conditions) if not isinstance(test.rule, rules.Equal | rules.Same)]
        variables = list(dict.fromkeys(each for test in bands for each in test.walk() if each.source))
        if node.asof is not None:  # all rivals for a left row must be in one case
            variables = [each for each in variables if each.source in rel.outputs(node.left)]
        return pairs.cases(variables) if variables else [pairs]

    def _alone(self, node: rel.Join, side: rel.Relation, known: Knowledge) -> Knowledge:
        """The rows of one side that the join gives without a match."""
        kinds = ("left", "full", "anti", "single", "mark") if side is node.left else ("right", "full")
        if node.kind not in kinds:
            return NO_ROWS
        known &= self.facts(side)
        if node.mark:
            return known.where([self.terms.of(node.mark)], FALSE.nullable())
        return self._padded(known, rel.outputs(node.right if side is node.left else node.left))

    def _join_facts(self, node: rel.Join) -> Knowledge:
        if node.kind in ("anti", "mark"):
            return self.facts(node.left)
        alone = [self._alone(node, side, ANY_ROWS) for side in (node.left, node.right)]
        found = either([*self._matched(node, ANY_ROWS), *alone])
        return found.about(set(rel.outputs(node.left))) if node.kind == "semi" else found

    def _want(self, original: rel.Relation, wanted: Knowledge) -> None:
        wanted &= self.facts(original)
        self._wanted.setdefault(original, []).append(wanted)
        match node := self._usage.live[original]:
            case rel.Filter() | rel.Extend() | rel.Unnest():
                self._want(node.input, wanted)
            case rel.Fetch():
                self._want(node.input, ANY_ROWS)
            case rel.Aggregate():
                if original in self._domains and _is_outer_rows(node.input):
                    self._wanted[node.input] = [self.facts(node.input)]  # the outer rows' own reference decides
                else:
                    self._want(node.input, self._grouped(node, wanted))
            case rel.Window():
                needs = (self._framed(call, wanted) for call in node.items.values())
                self._want(node.input, either(needs) if node.items else wanted)
            case rel.SetOperation():
                for branch in node.branches:
                    self._want(branch.relation, self._carried(wanted, zip(node.columns, branch.columns, strict=True)))
            case rel.Reference():
                self._referred.setdefault(node.shared, []).append(self._carried(wanted, node.columns.items()))
            case rel.Join():
                left, right = self._sides(original, node, wanted)
                self._want(node.left, left)
                self._want(node.right, right)

    def _grouped(self, node: rel.Aggregate, wanted: Knowledge) -> Knowledge:
        """The rows of the wanted groups. With no groups, those that some aggregate takes."""
        keys, of = list(node.groups.items()), self.terms.of
        if not keys and not node.sets:
            return either(
                ANY_ROWS.where(self._tests([measure.filter] if measure.filter else ())).given(
                    (of(arg), ANY_ROWS.of(of(arg)).nullable(False))
                    for arg in measure.args[:1]
                    if measure.name in _SKIP_NULLS and is_ordered(arg.type) and self._matters(arg) and not of(arg).vague
                )
                for measure in node.measures.values()
            )
        for column, measure in () if node.sets else node.measures.items():
            # If min(ts) is on some day, a row of its group is, and the keys are that row's.
            if column not in self._related or measure.name not in PICKS or of(column).vague or not picked(measure):
                continue
            if not (values := wanted.of(of(column))).null:
                witness = self.facts(node.input).given([(of(measure.args[0]), values)])
                wanted &= self._carried(witness, ((key, group) for group, key in keys))
        return either(
            self._carried(
                self._padded(wanted, (column for at, (column, _) in enumerate(keys) if at not in present)),
                (keys[at] for at in present),
            )
            for present in node.sets or [list(range(len(keys)))]
        )

    def _framed(self, call: WindowCall, wanted: Knowledge) -> Knowledge:
        """The partitions of the wanted rows, and of those only what a RANGE frame between two offsets reaches."""
        rows = self._carried(wanted, zip(call.partition, call.partition, strict=True))
        edges = call.frame.start, call.frame.end
        if (
            call.frame.unit != "range"
            or len(call.order) != 1
            or not all(e.offset or e.side == "current" for e in edges)
        ):
            return rows
        key = call.order[0].expression
        if key.type == DATE and any(edge.offset and edge.offset.type.id == "INTERVAL" for edge in edges):
            return rows
        values = wanted.of(self.terms.of(key))
        if not self._matters(key) or self.terms.of(key).vague or key.type.id == "DOUBLE":
            return rows
        here = Column("", key.type)
        ends = [
            self.terms.of(
                Call("-+"[(edge.side == "following") != call.order[0].descending], (here, edge.offset), key.type)
            )
            for edge in edges
            if edge.offset
        ]
        reached = []
        for part in values.parts:
            current = Knowledge({self.terms.of(here): between(*part)})
            frame = union([between(*part), *map(current.of, ends)])
            reached.append(between(frame.low, frame.high))
        return rows.given([(self.terms.of(key), union(reached).nullable(values.null))])

    def _sides(self, original: rel.Relation, node: rel.Join, wanted: Knowledge) -> tuple[Knowledge, Knowledge]:
        """A row matters if it is in a wanted row, or if without it a row of the other side would be one, unmatched."""
        left, right = set(rel.outputs(node.left)), set(rel.outputs(node.right))
        marked = wanted.where([self.terms.of(node.mark)] if node.mark else ())
        matched = NO_ROWS if node.kind == "anti" else either(self._matched(node, marked))
        left_alone, right_alone = (self._alone(node, side, wanted) for side in (node.left, node.right))
        if node.asof is not None and right_alone.possible:
            return ANY_ROWS, ANY_ROWS
        kept_left = either([matched.about(left), left_alone.about(left)])
        if node.asof is not None:
            guard = guard_of_matches(original, self._usage) if node.kind == "left" else None
            tested = ANY_ROWS.where(self._tests([guard] if guard else ())) if left_alone.possible else wanted
            if self._alone(node, node.left, tested).possible:
                tested = ANY_ROWS
            cases = self._matched(node, kept_left)
            return kept_left, either(self._nearest(node, case, tested).about(right) for case in cases)
        if not (left_alone.possible or right_alone.possible):
            return matched, matched
        # A mark also shows whether a comparison was NULL.
        of_left = self._matched(node, left_alone.about(left), TRUE.nullable(bool(node.mark)))
        of_right = self._matched(node, right_alone.about(right))
        return (
            either([kept_left, *(case.about(left) for case in of_right)]),
            either(case.about(right) for case in [matched, right_alone, *of_left]),
        )

    def _nearest(self, node: rel.Join, pairs: Knowledge, tested: Knowledge) -> Knowledge:
        """An ASOF join needs no row that is further away than every match that passes the test.

        Any nearer row is needed, even if it fails: without it another would be the match.
        """
        inequality = node.conditions[-1]
        assert isinstance(inequality, Call)
        moment = self.terms.of(inequality.args[1])
        every, passing = pairs.of(moment), (pairs & tested).of(moment)
        if not passing.parts:
            return NO_ROWS
        if moment.vague or not is_ordered(inequality.args[1].type) or not self._matters(inequality):
            return pairs
        near = between(passing.low, every.high) if ">" in inequality.name else between(every.low, passing.high)
        return pairs.given([(moment, near)])
