"""The OVER clause of a window call."""

from __future__ import annotations

from copy import copy

from transpiler.emit.context import current
from transpiler.emit.ordering import Key, constant_key, partition_keys, sort_keys
from transpiler.emit.sql import UNARY, Part, Sql, fn, listed, ordered, sql, words
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.ir.expressions import Bound, Constant, Frame, WindowCall
from transpiler.types import FLOATS, INSTANTS, INT64S, NUMBERS, TEMPORAL

DAY = 86_400_000_000


class Over:
    def __init__(self, call: WindowCall, partition: list[Value], order: list[Key], inner_order: list[Key]) -> None:
        self.has_uneven_bounds = call.has_uneven_bounds(current.get().time_zone)
        """If so, `frame` is wide enough for any length that they have."""
        self.frame = _widened(call.frame) if self.has_uneven_bounds else call.frame
        self.ignore_nulls = call.ignore_nulls
        self.order = order
        self.inner_order = inner_order
        """The ORDER BY inside the call's own parentheses."""
        self._partition = [key for value in partition if value.literal is None for key in partition_keys(value)]

    def within(self, key: Value) -> Over:
        """The same window over the rows that share one more key."""
        narrower = copy(self)
        narrower._partition = [*self._partition, key]
        return narrower

    def ranked(self, function: Sql, order: list[Key] | None = None) -> Sql:
        """For a function that takes no frame."""
        return self._clause(function, sort_keys(order or self.order) or [constant_key()])

    def whole(self, function: Sql) -> Sql:
        return self._clause(function, [])

    def framed(self, function: Sql, *, frame: Frame | None = None, order: list[Key] | None = None) -> Sql:
        """Giving `order` says that the function reads it even when the frame is the whole partition."""
        frame = frame or self.frame
        if order is None and frame.is_whole:
            return self.whole(function)
        order = self.order if order is None else order
        if frame.unit == "range" and frame.has_offset:
            keys = [_range_key(order[0], frame)]
        else:
            keys = sort_keys(order, native_nulls=frame.unit == "range") or [constant_key()]
        start, end = _bound(frame.start), _bound(frame.end)
        return self._clause(function, keys, f" {frame.unit.upper()} BETWEEN ", start, " AND ", end)

    def _clause(self, function: Sql, keys: list[Sql], *frame: Part) -> Sql:
        partition: list[Part] = ["PARTITION BY ", listed(self._partition)] if self._partition else []
        order: list[Part] = [" " * bool(partition) + "ORDER BY ", listed(keys)] if keys else []
        return words(function, " OVER (", *partition, *order, *frame, ")")


def _widened(frame: Frame) -> Frame:
    def widened(bound: Bound, outwards: bool) -> Bound:
        if bound.offset is None:
            return bound
        months, days, micros = bound.offset.value
        lengths = [(months * length + days + slack) * DAY + micros for length in (28, 31) for slack in (-2, 2)]
        return bound._replace(
            offset=Constant(bound.offset.type, (0, 0, max(lengths) if outwards else max(0, min(lengths))))
        )

    start, end = frame.start, frame.end
    return frame._replace(start=widened(start, start.side == "preceding"), end=widened(end, end.side == "following"))


def _bound(bound: Bound) -> Sql:
    if bound.side == "current":
        return words("CURRENT ROW")
    return words("UNBOUNDED" if bound.offset is None else _distance(bound.offset), f" {bound.side.upper()}")


def _distance(offset: Constant) -> Sql:
    if offset.type.id != "INTERVAL":
        return constant(offset.type, offset.value)
    _, days, micros = offset.value
    return sql(days * DAY + micros)


def _range_key(key: Key, frame: Frame) -> Sql:
    """The single numeric key that BigQuery requires, where it keeps NULL smallest and NaN next to it."""
    kind = key.value.type.id
    by_interval = {bound.offset.type.id == "INTERVAL" for bound in (frame.start, frame.end) if bound.offset}
    if kind == "DATE" and by_interval == {False}:
        number = fn.UNIX_DATE(key.value)
    elif kind in NUMBERS - {"FLOAT"} or by_interval == {True}:
        number = as_number(key.value)
    else:
        raise Unsupported(f"BigQuery has no such RANGE offset over {key.value.type}.")
    return ordered(number, descending=key.descending) if _is_bounded(frame) else _reversible(key, number)


def as_number(value: Value) -> Sql:
    """A sort key whose distances can be measured: a number, or a moment in microseconds."""
    kind = value.type.id
    if kind in NUMBERS:
        return value
    if kind not in TEMPORAL - {"TIME"}:
        raise Unsupported(f"BigQuery measures no distance along a sort key of type {value.type}.")
    return fn.UNIX_MICROS(value if kind in INSTANTS else fn.TIMESTAMP(value, "UTC"))


def _is_bounded(frame: Frame) -> bool:
    """Such a frame never reaches the NULL or NaN rows, wherever they sort."""
    return all(bound.offset or bound.side == "current" for bound in (frame.start, frame.end))


def _reversible(key: Key, number: Sql) -> Sql:
    """Sorting the negation the other way moves NULL and NaN to the other end, and nothing else."""
    value, descending, nulls_first = key
    if value.type.id in FLOATS and descending != nulls_first:
        raise Unsupported("BigQuery keeps NaN beside NULL in a RANGE frame.", "sort ASC NULLS LAST or DESC NULLS FIRST")
    if descending != nulls_first:
        return ordered(number, descending=descending)
    if value.type.id in NUMBERS - INT64S:
        return ordered(-number, descending=not descending)
    return ordered(words("~", Sql(number.within(UNARY + 1)), precedence=UNARY), descending=not descending)
