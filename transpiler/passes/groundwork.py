"""Columns that are computed for each row before an aggregate or a window reads them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    Call,
    Column,
    Constant,
    Expression,
    Frame,
    Measure,
    SortKey,
    WindowCall,
    columns_in,
    fingerprint,
    predicate,
)
from transpiler.types import BIGINT


class Groundwork:
    """Each column is computed once, in the earliest step that has what it reads."""

    def __init__(self) -> None:
        self._steps: list[tuple[dict[Column, Expression], dict[Column, WindowCall]]] = []
        self._known: dict[Any, Column] = {}
        self._ready: dict[Column, int] = {}

    def over(self, source: rel.Relation) -> rel.Relation:
        for values, windows in self._steps:
            source = rel.Extend(source, values) if values else source
            source = rel.Window(source, windows) if windows else source
        return source

    def value(self, name: str, value: Expression) -> Expression:
        if not isinstance(value, Call):
            return value
        if (key := fingerprint(value)) not in self._known:
            column = self._known[key] = Column(name, value.type)
            self._steps[self._place(column, [value], 0)][0][column] = value
        return self._known[key]

    def window(self, name: str, call: WindowCall) -> Column:
        measure = call.measure
        shape = len(measure.args), len(call.partition), [key[1:] for key in (*measure.order, *call.order)]
        key = measure.name, repr((shape, call.frame, call.ignore_nulls)), *map(fingerprint, call.operands())
        if key not in self._known:
            column = self._known[key] = Column(name, measure.type)
            self._steps[self._place(column, call.operands(), 1)][1][column] = call
        return self._known[key]

    def number(self, name: str, partition: Sequence[Expression], order: Sequence[SortKey] = ()) -> Column:
        """Each row's place, from one."""
        return self.window(name, WindowCall(Measure("row_number", (), BIGINT), tuple(partition), tuple(order)))

    def first(self, value: Expression, partition: Sequence[Expression], order: Sequence[SortKey]) -> Column:
        """The partition's first value that is not NULL."""
        measure = Measure("first_value", (value,), value.type)
        return self.window("first", WindowCall(measure, tuple(partition), tuple(order), ignore_nulls=True))

    def size(self, place: Column, partition: Sequence[Expression], of: Expression) -> Column:
        """How many rows have a value `of`, given that `place` numbers them first.

        COUNT would do, but the reference engine counts a window again for each row, which parity could not afford.
        """
        last = Measure("last_value", (only_if(predicate("is_not_null", of), place),), BIGINT)
        return self.window("size", WindowCall(last, tuple(partition), (SortKey(place),), ignore_nulls=True))

    def count(self, name: str, like: WindowCall, frame: Frame, keep: Expression | None = None) -> Column:
        counting = Measure("count_star", (), BIGINT, filter=keep)
        return self.window(name, WindowCall(counting, like.partition, like.order, frame))

    def _place(self, column: Column, reads: Iterable[Expression], is_window: int) -> int:
        """In each step the values come first, and then the windows. Neither reads one of its own kind."""
        after = max((self._ready.get(each, 0) for each in columns_in(reads)), default=0)
        slot = after + (after % 2 != is_window)
        self._ready[column] = slot + 1
        self._steps += [({}, {}) for _ in range(slot // 2 + 1 - len(self._steps))]
        return slot // 2


def only_if(condition: Expression | None, value: Expression) -> Expression:
    return Call("case", (condition, value, Constant(value.type, None)), value.type) if condition else value
