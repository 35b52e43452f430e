"""An ASOF join's match may lie any time before its row. Probes find how far back the furthest one lies.

Each probe reads the keys and times of a slice four times as long as the last, for the keys that have no match yet.
Left rows that lie far apart, such as the days of an event study, are probed together but each from its own start.
A forward join is the mirror image: this module numbers its times negated, so that back is always less.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from msgspec import Struct

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    all_of,
    columns_in,
    integer,
    predicate,
)
from transpiler.ir.usage import Usage
from transpiler.jobs import parts
from transpiler.jobs.statements import Statements
from transpiler.passes.bounds import known_range, scans_bounded_by
from transpiler.query import Steps
from transpiler.types import BIGINT, BOOLEAN, INT64S, INTEGER_RANGES, TEMPORAL, Type

_FIRST_DAYS = 4
"""Enough for a long weekend."""
_GROWTH = 4
_PROBES = 5
"""The next one reads all that is left."""
_CENTURY = 36_500
"""Days. A bound this near to the end of the calendar is none."""
_TIMES = (TEMPORAL - {"TIME", "TIMESTAMP_S", "TIMESTAMP_MS"}) | INT64S
Period = tuple[int, int]
"""Both ends are included."""


class LookBack(Struct):
    join: rel.Join
    sign: int
    left_columns: list[Column]
    periods: list[Period]
    """Where the left's rows lie, in order."""
    earliest: int
    """How far back the right can have rows."""
    first_width: int
    tables: list[str]

    @property
    def purpose(self) -> str:
        return (
            f"Finds how far {'back' if self.sign > 0 else 'ahead'} an ASOF join must read {' and '.join(self.tables)}"
        )

    @property
    def evaluates(self) -> dict[rel.Relation, list[Column]]:
        return dict.fromkeys([self.join.left, self.join.right], columns_in(self.join.conditions))

    @property
    def key(self) -> object:
        return frozenset(columns_in(self._conditions[-1:])), self.sign

    def run(self, root: rel.Root, statements: Statements) -> Steps[rel.Root]:
        join, (left_time, right_time) = self.join, self._conditions[-1].args
        if not statements.is_steady(join.right, columns_in(join.conditions)):
            return root
        wanted = predicate("or", self._within(left_time, self.periods), predicate("is_null", left_time))
        left: rel.Relation = rel.Filter(join.left, [wanted])
        if not statements.is_steady(left, columns_in(join.conditions)):
            left = yield from statements.store(self.purpose, left, self.left_columns)
        needed = yield from self._needed(statements, left)
        return parts.with_sides(root, join, left, rel.Filter(join.right, [self._within(right_time, needed)]))

    def _needed(self, statements: Statements, left: rel.Relation) -> Steps[list[Period]]:
        """Each period, from the furthest match of its rows on."""
        everyone = self._first_times(left)
        columns = rel.outputs(everyone)
        waiting: rel.Relation = everyone
        starts, ends = (dict(enumerate(each)) for each in zip(*self.periods, strict=True))
        horizons, unread = dict(starts), ends
        for probe in range(_PROBES + 1):
            width = self.first_width * _GROWTH**probe if probe < _PROBES else 2**64
            slices = {index: (max(starts[index] - width, self.earliest), end) for index, end in unread.items()}
            rows = yield from statements.fetch(self.purpose, *self._probe(waiting, columns, slices))
            for index, *_, match in rows:
                if match is not None:
                    horizons[index] = min(horizons[index], match * self.sign)
            unmatched = [row[:-1] for row in rows if row[-1] is None]
            if literal := parts.literal_rows(columns, unmatched):
                waiting, unread = literal, {index: slices[index][0] - 1 for index, *_ in unmatched}
                unread = {index: end for index, end in unread.items() if end >= self.earliest}
            else:  # too many to write down, so they are found again, in all the slices so far
                is_exhausted = all(start == self.earliest for start, _ in slices.values())
                waiting, unread = everyone, {} if is_exhausted else ends
            if not unread:
                break
        return [(horizons[index], end) for index, end in ends.items()]

    def _first_times(self, left: rel.Relation) -> rel.Aggregate:
        """Each key's earliest row in each period. A later one matches what that does, or something later."""
        *keys, time = (condition.args[0] for condition in self._conditions)
        present = [predicate("is_not_null", each.args[0]) for each in self._conditions if each.name == "="]
        places = {index: self._within(time, [period]) for index, period in enumerate(self.periods)}
        groups = {Column("period", BIGINT): _choice([(test, integer(index)) for index, test in places.items()], BIGINT)}
        groups |= {Column(key.name if isinstance(key, Column) else "key", key.type): key for key in keys}
        first = Measure("min" if self.sign > 0 else "max", (time,), time.type)
        return rel.Aggregate(rel.filtered(left, present), groups, {Column("first_time", time.type): first})

    def _probe(
        self, waiting: rel.Relation, columns: list[Column], slices: Mapping[int, Period]
    ) -> tuple[rel.Relation, list[Column]]:
        """A row for each key with no match in its slice, and for each period one with the others' furthest match."""
        (period, *compared), time = columns, self._conditions[-1].args[1]
        conditions: list[Expression] = [
            predicate(each.name, column, each.args[1]) for each, column in zip(self._conditions, compared, strict=True)
        ]
        if len(slices) > 1:  # a row of another period's slice may not be the nearest
            own = [
                (predicate("=", period, integer(index)), self._within(time, [each])) for index, each in slices.items()
            ]
            conditions.append(_choice(own, BOOLEAN))
        still_open: rel.Relation = rel.Filter(waiting, [predicate("in", period, *map(integer, slices))])
        if len(compared) == 1:  # with no key to hash on, the planner must know how few these are
            still_open = rel.Fetch(still_open, (), len(slices))
        joined = rel.Join(
            "left", still_open, rel.Filter(self.join.right, [self._within(time, slices.values())]), conditions
        )
        nearest, furthest = ("max", "min") if self.sign > 0 else ("min", "max")
        match, horizon = Column("match_time", time.type), Column("horizon", time.type)
        keys = {rel.copy_of(column): cast(Expression, column) for column in columns}
        matches = rel.Aggregate(joined, keys, {match: Measure(nearest, (time,), time.type)})
        groups = {
            rel.copy_of(key): _choice([(predicate("is_null", match), key)], key.type) if index else key
            for index, key in enumerate(keys)
        }
        summary = rel.Aggregate(matches, groups, {horizon: Measure(furthest, (match,), time.type)})
        most = len(slices) + parts.MOST_ROWS + 1
        return rel.Fetch(summary, (SortKey(horizon),), most), [*groups, horizon]  # matches come first

    def _within(self, time: Expression, periods: Iterable[Period]) -> Expression:
        first, last = _limits(time.type)
        ways = []
        for low, high in (sorted(end * self.sign for end in period) for period in periods):
            upper = [parts.compared("<=", time, high)] if high < last else []
            ways.append(all_of([parts.compared(">=", time, max(low, first)), *upper]))
        return ways[0] if len(ways) == 1 else predicate("or", *ways)

    @property
    def _conditions(self) -> list[Call]:
        return cast(list[Call], self.join.conditions)


def find(root: rel.Root, join: rel.Join, usage: Usage) -> Iterator[LookBack]:
    if join.asof is None or join.kind in ("right", "full"):
        return
    inequality = cast(Call, join.conditions[-1])
    left_time, right_time = inequality.args
    type_, sign = left_time.type, 1 if ">" in inequality.name else -1
    if type_ != right_time.type or type_.id not in _TIMES:
        return
    inside = parts.nodes_of(join.right)
    reads = [read for read in scans_bounded_by(root, join.right, right_time) if parts.is_wide(read) and read in inside]
    first, last = sorted(end * sign for end in _limits(type_))

    def periods_of(side: rel.Relation, time: Expression) -> list[Period]:
        mirrored = sorted(sorted(end * sign for end in part) for part in known_range(root, side, time).parts)
        return [(max(low, first), min(high, last)) for low, high in mirrored if low <= last and high >= first]

    if not (reads and (lefts := periods_of(join.left, left_time)) and (rights := periods_of(join.right, right_time))):
        return
    start, end = lefts[0][0], lefts[-1][1]
    is_number, day = type_.id in INT64S, parts.day_of(type_)
    # A number has no unit, so its span stands in for a day.
    width = _FIRST_DAYS * (end - start + 1 if is_number and end < last else day)
    is_bounded = start > first + (0 if is_number else _CENTURY * day)
    if is_bounded and lefts[-1][0] - rights[0][0] > 2 * width:
        columns = [column for column in rel.outputs(join.left) if column in usage.needed.get(join.left, ())]
        tables = list(dict.fromkeys(".".join(read.path) for read in reads))
        yield LookBack(join, sign, columns, _joined(lefts, width), rights[0][0], width, tables)


def _joined(periods: list[Period], gap: int) -> list[Period]:
    joined = periods[:1]
    for start, end in periods[1:]:
        if start - joined[-1][1] <= gap:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _choice(branches: Sequence[tuple[Expression, Expression]], type_: Type) -> Expression:
    return Call("case", (*(each for branch in branches for each in branch), Constant(type_, None)), type_)


def _limits(type_: Type) -> Period:
    """The values that a literal can have."""
    if values := INTEGER_RANGES.get(type_.id):
        return values[0], values[-1]
    day = parts.day_of(type_)
    return -719_162 * day, 2_932_897 * day - 1
