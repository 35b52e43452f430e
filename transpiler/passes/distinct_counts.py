"""count(DISTINCT x) over frames that rows also leave, from plain counts."""

from __future__ import annotations

from msgspec.structs import replace

from transpiler.ir.expressions import (
    UP_TO_HERE,
    WHOLE,
    Bound,
    Call,
    Constant,
    Frame,
    WindowCall,
    all_of,
    integer,
    predicate,
)
from transpiler.passes.groundwork import Groundwork, only_if
from transpiler.types import BIGINT, FLOATS


def distinct_count_of_others(call: WindowCall, work: Groundwork) -> Call:
    """A partition without the current row has one value fewer if no other row has that row's."""
    x = work.value("value", only_if(call.measure.filter, call.measure.args[0]))
    alike, present = (*call.partition, x), predicate("is_not_null", x)
    copy = work.number("copy", alike)
    values = work.count("values", call, WHOLE, all_of([present, predicate("=", copy, integer(1))]))
    is_alone = predicate("=", work.size(copy, alike, x), integer(1))
    return Call("-", (values, Call("case", (is_alone, integer(1), integer(0)), BIGINT)), BIGINT)


def sliding_distinct_count(call: WindowCall, work: Groundwork) -> WindowCall | Call:
    """A value's rows form runs with no gap wider than the frame, and a frame meets at most one run of each value."""
    key, frame = call.order[0].expression, call.frame
    if key.type.id in FLOATS or (width := _width(frame)) is None:
        return call
    x = work.value("value", only_if(call.measure.filter, call.measure.args[0]))
    alike = replace(call, partition=(*call.partition, x))
    here = UP_TO_HERE.end
    peers = work.count("peers", alike, Frame("range", here, here))
    once = predicate("=", work.number("copy", [*alike.partition, key]), integer(1))

    def has_none(gap: Frame) -> Call:
        return predicate(
            "and", predicate("is_not_null", x), once, predicate("=", work.count("near", alike, gap), peers)
        )

    starts = has_none(Frame("range", Bound("preceding", width), here))
    ends = has_none(Frame("range", here, Bound("following", width)))
    so_far = frame._replace(start=WHOLE.start)
    running = Call("-", (work.count("started", call, so_far, starts), work.count("ended", call, so_far, ends)), BIGINT)
    return Call("+", (running, work.count("ending", call, frame, ends)), BIGINT)


def _width(frame: Frame) -> Constant | None:
    """Of a frame that holds its current row."""
    if frame.start.side == "following" or frame.end.side == "preceding":
        return None
    before, after = frame.start.offset, frame.end.offset
    if not (before and after):
        return before or after
    if before.type != after.type:
        return None
    is_interval = isinstance(before.value, tuple)
    total = tuple(map(sum, zip(before.value, after.value, strict=True))) if is_interval else before.value + after.value
    return Constant(before.type, total)
