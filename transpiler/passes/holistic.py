"""Prepares aggregates that need all of their rows at once, so that no group or long frame becomes an array.

A row of BigQuery holds 100 MB. Window functions first tell each row where it stands, and plain aggregates do the rest,
so the input is still read once. `Measure.aids` hands those columns to the function's translation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from transpiler.functions.quantiles import is_percentile
from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    UP_TO_HERE,
    WHOLE,
    Bound,
    Call,
    Column,
    Constant,
    Expression,
    Frame,
    Measure,
    SortKey,
    WindowCall,
    all_of,
    integer,
    predicate,
)
from transpiler.ir.hazards import DRAW
from transpiler.ir.rebuild import rebuild
from transpiler.passes.distinct_counts import distinct_count_of_others, sliding_distinct_count
from transpiler.passes.groundwork import Groundwork, only_if
from transpiler.registry import FUNCTIONS, find_overload
from transpiler.types import BIGINT, FLOATS, list_of

_BLIND_TO_REPEATS = {"min", "max", "bool_and", "bool_or", "bit_and", "bit_or"}


class _Rows(Struct, frozen=True):
    """A group, a whole partition, or frames that all start at one end of it and grow in the `order`."""

    work: Groundwork
    partition: tuple[Expression, ...]
    order: tuple[SortKey, ...] = ()
    is_window: bool = False


def prepare_aggregates(root: rel.Root) -> rel.Root:
    return rebuild(root, rel.Aggregate, _grouped)


def prepare_windows(root: rel.Root) -> rel.Root:
    return rebuild(root, rel.Window, lambda node: _windowed(node, root.time_zone))


def _grouped(node: rel.Aggregate) -> rel.Relation:
    if not any(_is_holistic(measure, is_window=False) for measure in node.measures.values()):
        return node
    if node.sets:
        return _set_by_set(node)
    work = Groundwork()
    groups = {column: work.value(column.name, key) for column, key in node.groups.items()}
    rows = _Rows(work, tuple(groups.values()))
    measures = {column: _prepared(measure, rows) for column, measure in node.measures.items()}
    return rel.Aggregate(work.over(node.input), groups, measures)


def _set_by_set(node: rel.Aggregate) -> rel.Relation:
    """Each row is repeated for each grouping set, with the keys that the set leaves out made NULL."""
    sets = node.sets or []
    number, key = Column("grouping_set", BIGINT), Column("grouping_set", BIGINT)
    rows = rel.Unnest(node.input, Constant(list_of(BIGINT), tuple(range(len(sets)))), number, Column("", BIGINT))

    def has(which: Column, position: int) -> Expression:
        return predicate("in", which, integer(-1), *(integer(at) for at, each in enumerate(sets) if position in each))

    groups = {column: only_if(has(number, at), value) for at, (column, value) in enumerate(node.groups.items())}
    left_out: dict[Column, Expression] = {
        column: Call("case", (has(key, position.value), integer(0), integer(1)), BIGINT)
        for column, measure in node.measures.items()
        if measure.name == "grouping" and isinstance(position := measure.args[0], Constant)
    }
    measures = {column: measure for column, measure in node.measures.items() if column not in left_out}
    grouped = _grouped(rel.Aggregate(rows, {key: number, **groups}, measures))
    return rel.Extend(grouped, left_out) if left_out else grouped


def _windowed(node: rel.Window, time_zone: str) -> rel.Relation:
    work = Groundwork()
    results = {column: _window(call, work, time_zone) for column, call in node.items.items()}
    if all(results[column] is call for column, call in node.items.items()):
        return node
    calls = {column: each for column, each in results.items() if isinstance(each, WindowCall)}
    values: dict[Column, Expression] = {column: each for column, each in results.items() if isinstance(each, Call)}
    below = rel.Window(work.over(node.input), calls) if calls else work.over(node.input)
    return rel.Extend(below, values) if values else below


def _window(call: WindowCall, work: Groundwork, time_zone: str) -> WindowCall | Call:
    measure, frame = call.measure, call.frame
    if measure.name == DRAW or FUNCTIONS[measure.name].kind == "window" or frame.has_few_rows:
        return call
    frame = (call := _plainer(call)).frame
    if measure.distinct and measure.name in _BLIND_TO_REPEATS and len(measure.args) == 1:
        call = replace(call, measure=(measure := replace(measure, distinct=False)))
    grows = frame.start == WHOLE.start or frame.end == WHOLE.end
    if _is_holistic(measure, is_window=True) and not call.exclude:
        if grows:
            call = _growing(call, work)
        elif measure.name == "count" and not call.has_uneven_bounds(time_zone):
            return sliding_distinct_count(call, work)
    elif frame.is_whole and call.exclude == "CURRENT_ROW":
        if measure.name == "count" and measure.distinct:
            return distinct_count_of_others(call, work)
        if _PREPARATIONS.get(measure.name) is _quantile and not measure.distinct:
            x = work.value("value", only_if(measure.filter, measure.args[0]))
            aids = _sorted(x, _Rows(work, call.partition), descending=_counts_down(measure))
            return replace(call, measure=replace(measure, args=(x, *measure.args[1:]), filter=None, aids=aids))
    order = _pick_order(call.measure)
    if order is None or (frame.is_whole and not call.exclude):
        return call
    return replace(call, measure=replace(call.measure, aids=(work.number("standing", call.partition, order),)))


def _plainer(call: WindowCall) -> WindowCall:
    """The same rows, as a whole partition or with no EXCLUDE where that can be."""
    unit, start, end = call.frame
    here = UP_TO_HERE.end
    if unit == "range" and start == end == here and not call.exclude:
        return replace(
            call, partition=(*call.partition, *(key.expression for key in call.order)), order=(), frame=WHOLE
        )
    is_open = (start, end) in ((WHOLE.start, here), (here, WHOLE.end))
    if not is_open or call.exclude != ("CURRENT_ROW" if unit == "rows" else "GROUP"):
        return call
    start = Bound("following", integer(1)) if start == here else start
    end = Bound("preceding", integer(1)) if end == here else end
    order = (SortKey(call.identity[unit != "rows"], nulls_first=True),)
    return replace(call, order=order, frame=Frame(unit, start, end), exclude="", identity=())


def _growing(call: WindowCall, work: Groundwork) -> WindowCall:
    if call.frame.unit == "rows" and not call.frame.is_whole:  # each step must meet tied rows in the same order
        call = replace(call, order=(SortKey(work.number("place", call.partition, call.order)),))
    order = () if call.frame.is_whole else call.order if call.frame.start == WHOLE.start else _reversed(call.order)
    return replace(call, measure=_prepared(call.measure, _Rows(work, call.partition, order, is_window=True)))


def _is_holistic(measure: Measure, *, is_window: bool) -> bool:
    return measure.name in _PREPARATIONS or _drops_repeats(measure, is_window)


def _drops_repeats(measure: Measure, is_window: bool) -> bool:
    """Whether it has a DISTINCT that BigQuery lacks."""
    if not measure.distinct:
        return False
    return is_window or not find_overload(measure.name, tuple(arg.type for arg in measure.args)).distinct


def _prepared(measure: Measure, rows: _Rows) -> Measure:
    if _drops_repeats(measure, rows.is_window):
        values = [only_if(measure.filter, arg) for arg in measure.args if not isinstance(arg, Constant)]
        kept = [measure.filter] if measure.filter else []
        copy = rows.work.number("copy", [*rows.partition, *kept, *values], rows.order)
        measure = replace(measure, distinct=False, filter=all_of([predicate("=", copy, integer(1)), *kept]))
    if measure.name not in _PREPARATIONS:
        return measure
    x = rows.work.value("value", only_if(measure.filter, measure.args[0]))
    return _PREPARATIONS[measure.name](replace(measure, args=(x, *measure.args[1:]), filter=None), x, rows)


def _sorted(x: Expression, rows: _Rows, *, descending: bool = False) -> tuple[Expression, ...]:
    place = rows.work.number("place", rows.partition, [SortKey(x, descending)])
    return place, rows.work.size(place, rows.partition, x)


def _median(x: Expression, rows: _Rows) -> Column:
    return rows.work.window("median", WindowCall(Measure("median", (x,), x.type), rows.partition))


def _quantile(measure: Measure, x: Expression, rows: _Rows) -> Measure:
    if rows.order:
        return measure
    if is_percentile(measure.name, x.type, _fractions(measure)):
        if rows.is_window:
            return measure
        return Measure("max", (rows.work.window(measure.name, WindowCall(measure, rows.partition)),), measure.type)
    return replace(measure, aids=_sorted(x, rows, descending=_counts_down(measure)))


def _fractions(measure: Measure) -> Any:
    return measure.args[1].value if measure.args[1:] and isinstance(measure.args[1], Constant) else None


def _counts_down(measure: Measure) -> bool:
    fractions = _fractions(measure)
    return any(each < 0 for each in (fractions if isinstance(fractions, tuple) else (fractions or 0,)))


def _deviation(measure: Measure, x: Expression, rows: _Rows) -> Measure:
    if rows.order or x.type.id == "FLOAT" or x.type != measure.type:
        return measure
    distance = rows.work.value("distance", Call("abs", (Call("-", (x, _median(x, rows)), x.type),), x.type))
    return _quantile(replace(measure, name="median", args=(distance,)), distance, rows)


def _moment(measure: Measure, x: Expression, rows: _Rows) -> Measure:
    centre = rows.work.first(x, rows.partition, rows.order) if rows.order else _median(x, rows)
    return replace(measure, aids=(centre,))


def _entropy(measure: Measure, x: Expression, rows: _Rows) -> Measure:
    work, alike = rows.work, (*rows.partition, x)
    copy = work.number("copy", alike, rows.order)
    if rows.order:
        return replace(measure, aids=(copy,))
    return replace(measure, aids=(work.size(copy, alike, x), _sorted(x, rows)[1]))


def _mode(measure: Measure, x: Expression, rows: _Rows) -> Measure:
    """The value whose count gets highest, and of those the one that comes first."""
    if x.type.id == "INTERVAL":  # left to be refused: equal ones can be written differently
        return measure
    work, alike = rows.work, (*rows.partition, x)
    place = work.number("place", rows.partition, measure.order)
    order = (*rows.order, SortKey(place))
    if rows.order:
        first = work.window("first", WindowCall(Measure("min", (place,), BIGINT), alike, order, UP_TO_HERE))
    else:
        first = work.first(place, alike, order)
    copy = work.number("copy", alike, order)
    value = work.first(x, alike, order) if x.type.id in FLOATS else x  # 0.0 and -0.0 are alike, and the first stands
    return Measure("any_value", (value,), x.type, order=(SortKey(copy, True), SortKey(first)))


_PREPARATIONS: dict[str, Callable[[Measure, Expression, _Rows], Measure]] = {
    **dict.fromkeys(("median", "quantile_cont", "quantile_disc"), _quantile),
    **dict.fromkeys(("skewness", "kurtosis", "kurtosis_pop"), _moment),
    "mad": _deviation,
    "entropy": _entropy,
    "mode": _mode,
}


def _reversed(order: Sequence[SortKey]) -> tuple[SortKey, ...]:
    return tuple(SortKey(key.expression, not key.descending, not key.nulls_first) for key in order)


def _pick_order(measure: Measure) -> tuple[SortKey, ...] | None:
    """For an aggregate that gives the value of one row, the order in which that row comes first."""
    name, args = measure.name, measure.args
    if name in ("first", "last") or (name == "any_value" and (measure.order or args[0].type.children)):
        return _reversed(measure.order) if name == "last" else measure.order
    if name.startswith("arg_") and len(args) == 2:
        return SortKey(args[1], name.startswith("arg_max")), *measure.order
    if name in ("min", "max") and args[0].type.children:
        return (SortKey(args[0], name == "max"),)
    return None
