"""An ASOF join's match may lie any time before its row. Probes find how far back the furthest one lies.

Each probe reads the keys and times of a slice four times as long as the last, for the keys that have no match yet.
A forward join looks ahead in the same way.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from msgspec import Struct

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Call, Column, Constant, Expression, Measure, SortKey, columns_in, predicate
from transpiler.ir.usage import Usage
from transpiler.jobs import parts
from transpiler.jobs.statements import Statements
from transpiler.passes.bounds import known_range, scans_bounded_by
from transpiler.query import Steps
from transpiler.types import INT64S, INTEGER_RANGES, TEMPORAL, Type

_FIRST_DAYS = 4
"""Enough for a long weekend."""
_GROWTH = 4
_COARSE = {"TIME", "TIMESTAMP_S", "TIMESTAMP_MS"}
_PROBES = 5
"""The next one reads all that is left."""


class LookBack(Struct):
    join: rel.Join
    left_columns: list[Column]
    near: int
    """The left's earliest time: its latest, if the join looks forward."""
    far: int | None
    end: int
    """How far back the right can have rows."""
    tables: list[str]

    @property
    def purpose(self) -> str:
        return (
            f"Finds how far {'back' if self._sign < 0 else 'ahead'} an ASOF join must read {' and '.join(self.tables)}"
        )

    @property
    def evaluates(self) -> dict[rel.Relation, list[Column]]:
        return dict.fromkeys([self.join.left, self.join.right], columns_in(self.join.conditions))

    @property
    def key(self) -> object:
        return frozenset(columns_in([self._inequality])), self._sign

    def run(self, root: rel.Root, statements: Statements) -> Steps[rel.Root]:
        join, (left_time, right_time) = self.join, self._inequality.args
        if not statements.is_steady(join.right, columns_in(join.conditions)):
            return root
        left: rel.Relation = rel.Filter(join.left, [self._since(left_time, self.near)])
        if not statements.is_steady(left, columns_in(join.conditions)):
            left = yield from statements.store(self.purpose, left, self.left_columns)
        horizon = yield from self._horizon(statements, left)
        return parts.with_sides(root, join, left, rel.Filter(join.right, [self._since(right_time, horizon)]))

    def _horizon(self, statements: Statements, left: rel.Relation) -> Steps[int]:
        everyone = self._first_times(left)
        columns = rel.outputs(everyone)
        waiting: rel.Relation = everyone
        horizon, probed = self.near, self.far
        for edge in self._edges():
            rows = yield from statements.fetch(self.purpose, *self._probe(waiting, columns, edge, probed))
            unmatched = [row[:-1] for row in rows if row[-1] is None]
            horizon = (min if self._sign < 0 else max)([horizon, *(row[-1] for row in rows if row[-1] is not None)])
            if not unmatched:
                break
            literal = parts.literal_rows(columns, unmatched)
            # Keys that are too many to write down are found again, in all the slices so far.
            waiting, probed = (literal, edge + self._sign) if literal else (everyone, self.far)
        return horizon

    def _edges(self) -> Iterator[int]:
        type_ = self._inequality.args[0].type
        unit = abs(self.near - (self.far or self.near)) + 1 if type_.id in INT64S else parts.day_of(type_)
        for probe in range(_PROBES):
            edge = self.near + self._sign * unit * _FIRST_DAYS * _GROWTH**probe
            if (self.end - edge) * self._sign <= 0:
                break
            yield edge
        yield self.end

    def _first_times(self, left: rel.Relation) -> rel.Aggregate:
        """Each key's earliest row. A later one matches what that does, or something later."""
        *keys, time = (condition.args[0] for condition in self._conditions)
        present = [predicate("is_not_null", each.args[0]) for each in self._conditions if each.name == "="]
        groups = {Column(key.name if isinstance(key, Column) else "key", key.type): key for key in keys}
        first = Measure("min" if self._sign < 0 else "max", (time,), time.type)
        return rel.Aggregate(rel.filtered(left, present), groups, {Column("first_time", time.type): first})

    def _probe(
        self, waiting: rel.Relation, columns: list[Column], edge: int, probed: int | None
    ) -> tuple[rel.Relation, list[Column]]:
        """A row for each key with no match in the slice, and one for all the others, with their furthest match."""
        time = self._inequality.args[1]
        until = [] if probed is None else [parts.compared("<=" if self._sign < 0 else ">=", time, probed)]
        rows = rel.Filter(self.join.right, [self._since(time, edge), *until])
        conditions: list[Expression] = [
            predicate(each.name, column, each.args[1]) for each, column in zip(self._conditions, columns, strict=True)
        ]
        keys = {rel.copy_of(column): cast(Expression, column) for column in columns}
        nearest, furthest = ("max", "min") if self._sign < 0 else ("min", "max")
        match, horizon = Column("match_time", time.type), Column("horizon", time.type)
        joined = rel.Join("left", rel.Filter(waiting, [predicate("is_not_null", columns[-1])]), rows, conditions)
        matches = rel.Aggregate(joined, keys, {match: Measure(nearest, (time,), time.type)})
        groups: dict[Column, Expression] = {
            rel.copy_of(key): Call("case", (predicate("is_null", match), key, Constant(key.type, None)), key.type)
            for key in keys
        }
        summary = rel.Aggregate(matches, groups, {horizon: Measure(furthest, (match,), time.type)})
        matched_first = (SortKey(horizon),)
        return rel.Fetch(summary, matched_first, parts.MOST_ROWS + 2), [*groups, horizon]

    def _since(self, time: Expression, value: int) -> Expression:
        return parts.compared(">=" if self._sign < 0 else "<=", time, value)

    @property
    def _conditions(self) -> list[Call]:
        return cast(list[Call], self.join.conditions)

    @property
    def _inequality(self) -> Call:
        return self._conditions[-1]

    @property
    def _sign(self) -> int:
        return -1 if ">" in self._inequality.name else 1


def find(root: rel.Root, join: rel.Join, usage: Usage) -> Iterator[LookBack]:
    if join.asof is None or join.kind in ("right", "full"):
        return
    inequality = cast(Call, join.conditions[-1])
    left_time, right_time = inequality.args
    if left_time.type != right_time.type or left_time.type.id not in (TEMPORAL - _COARSE) | INT64S:
        return
    inside = parts.nodes_of(join.right)
    reads = [read for read in scans_bounded_by(root, join.right, right_time) if parts.is_wide(read) and read in inside]
    lefts, rights = (known_range(root, *each) for each in ((join.left, left_time), (join.right, right_time)))
    if not (reads and lefts.parts and rights.parts):
        return
    first, last = _limits(left_time.type)
    margin = 0 if left_time.type.id in INT64S else 36_500 * parts.day_of(left_time.type)
    low = lefts.low if lefts.low > first + margin else None
    high = lefts.high if lefts.high < last - margin else None
    near, far, end = (
        (low, high, max(rights.low, first)) if ">" in inequality.name else (high, low, min(rights.high, last))
    )
    if near is not None and abs(near - end) > 2 * _FIRST_DAYS * parts.day_of(left_time.type):
        columns = [column for column in rel.outputs(join.left) if column in usage.needed.get(join.left, ())]
        yield LookBack(join, columns, near, far, end, list(dict.fromkeys(".".join(read.path) for read in reads)))


def _limits(type_: Type) -> tuple[int, int]:
    """The values that a literal can have."""
    if values := INTEGER_RANGES.get(type_.id):
        return values[0], values[-1]
    day = parts.day_of(type_)
    return -719_162 * day, 2_932_897 * day - 1
