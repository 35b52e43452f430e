"""`first_value` and its kin over a RANGE frame, when a tiebreak orders the rows that the frame treats as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from transpiler.ir.expressions import WHOLE, Column, Measure, SortKey, WindowCall
from transpiler.ir.relations import Relation, Window
from transpiler.lowering.lowered import Lowered


class Windowed(NamedTuple):
    call: WindowCall
    spread: WindowCall | None = None
    """A second window, still without its argument, that gives one row's value to all its peers."""


def keeping_peers(call: WindowCall, total: tuple[SortKey, ...]) -> Windowed:
    """A frame that ends at the current row is the ROWS frame of the last peer; one that starts there, the first."""
    if len(total) == len(call.order):
        return Windowed(call)
    peers = call.partition + tuple(key.expression for key in call.order)
    among_peers = total[len(call.order) :]
    if call.frame.start == call.frame.end:
        return Windowed(replace(call, partition=peers, order=among_peers, frame=WHOLE))
    by_rows = replace(call, order=total, frame=call.frame._replace(unit="rows"))
    ends_here = call.frame.end.side == "current"
    if call.measure.name == ("first_value" if ends_here else "last_value") and not call.ignore_nulls:
        return Windowed(by_rows)
    edge = Measure("last_value" if ends_here else "first_value", (), call.measure.type)
    return Windowed(by_rows, WindowCall(edge, peers, among_peers))


def windowed(source: Lowered, calls: Sequence[Windowed]) -> Lowered:
    """The relation with a column for each call."""
    first: dict[Column, WindowCall] = {}
    second: dict[Column, WindowCall] = {}
    columns = list(source.columns)
    for call, spread in calls:
        first[column := Column("", call.measure.type)] = call
        if spread:
            spread.measure.args = (column,)
            second[column := Column("", call.measure.type)] = spread
        columns.append(column)
    relation: Relation = Window(source.relation, first)
    return source.over(Window(relation, second) if second else relation, columns)
