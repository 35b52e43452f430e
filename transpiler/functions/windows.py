"""Ranking and navigation. Every aggregate is a window function too."""

from __future__ import annotations

from collections.abc import Callable

from transpiler.emit.expressions import apply
from transpiler.emit.frames import Over, as_number
from transpiler.emit.ordering import Key
from transpiler.emit.sql import (
    Elements,
    Sql,
    bind,
    call,
    case,
    cast,
    fn,
    if_,
    named,
    sql,
    struct,
    variable,
    word,
    words,
)
from transpiler.emit.values import Unsupported, Value
from transpiler.functions.maths import INF
from transpiler.ir.expressions import WHOLE, Bound, Frame, integer
from transpiler.registry import window
from transpiler.types import ANY, BIGINT, BOOLEAN, DOUBLE, row_of

_BEFORE = Frame("rows", WHOLE.start, Bound("preceding", integer(1)))
_AFTER = Frame("rows", Bound("following", integer(1)), WHOLE.end)


def _ranking(name: str) -> Callable[[Over], Sql]:
    return lambda over: over.ranked(call(name)).knowing(nullable=False)


window("row_number", order="required")(_ranking("ROW_NUMBER"))
window("dense_rank rank_dense", order="ignored")(_ranking("DENSE_RANK"))


def _standing(name: str, from_counts: Callable[[Sql, Sql, Sql], Sql]) -> Callable[[Over], Sql]:
    """`rank(ORDER BY x)` places a row within its frame. `from_counts` takes the rows ahead, those behind, and all."""

    def translate(over: Over) -> Sql:
        if not over.inner_order:
            return _ranking(name)(over)
        if over.frame.is_whole:
            return over.ranked(call(name), over.inner_order).knowing(nullable=False)
        own = [(f"k{index}", key.value) for index, key in enumerate(over.inner_order)]

        def counted(frame: Sql) -> Sql:
            each = Elements(frame)
            theirs = [Value(each.value.field(field), value.type) for field, value in own]
            ahead, behind = (fn.COUNTIF(_sorts(theirs, over.inner_order, before)) for before in (True, False))
            return each.select(from_counts(ahead, behind, fn.COUNT(word("*"))))

        return named(over.framed(fn.ARRAY_AGG(struct(own))), counted).knowing(nullable=False)

    return translate


def _sorts(others: list[Value], keys: list[Key], before: bool) -> Sql:
    """Whether a row with the values `others` sorts strictly before the current one, or else strictly after it."""
    branches = []
    for other, (own, descending, nulls_first) in zip(others, keys, strict=True):
        compared = apply(">" if descending == before else "<", [other, own], BOOLEAN)
        by_null = (other if nulls_first == before else own).is_null()
        branches.append((apply("IS DISTINCT FROM", [other, own], BOOLEAN), fn.IFNULL(compared, by_null)))
    return case(*branches, otherwise=False)


window("rank", order="ignored")(_standing("RANK", lambda ahead, behind, count: ahead + 1))
window("percent_rank", order="ignored")(
    _standing("PERCENT_RANK", lambda ahead, behind, count: if_(count > 1, ahead / (count - 1), 0.0))
)
window("cume_dist", order="ignored")(
    _standing("CUME_DIST", lambda ahead, behind, count: if_(count > 0, (count - behind) / count, 0.0))
)


def _positive(number: Value, what: str) -> int:
    value = number.constant(what)
    if value is None or value < 1:
        raise Unsupported(f"{what} must be positive.")
    return int(value)


@window("ntile", BIGINT, order="required")
def _ntile(over: Over, buckets: Value) -> Sql:
    return over.ranked(fn.NTILE(_positive(buckets, "The number of buckets")))


def _navigating(name: str, value: Value, ignore_nulls: bool, *position: int) -> Sql:
    x = fn.COALESCE(value) if value.literal else value  # GoogleSQL rejects a literal NULL here
    return words(f"{name}(", x, *(f", {each}" for each in position), " IGNORE NULLS" * ignore_nulls, ")")


@window("first_value", ANY, order="required")
def _first_value(over: Over, x: Value) -> Sql:
    return over.framed(_navigating("FIRST_VALUE", x, over.ignore_nulls), order=over.order).knowing(sparse=x.sparse)


@window("last_value", ANY, order="required")
def _last_value(over: Over, x: Value) -> Sql:
    return over.framed(_navigating("LAST_VALUE", x, over.ignore_nulls), order=over.order).knowing(sparse=x.sparse)


@window("nth_value", ANY, BIGINT, order="required")
def _nth_value(over: Over, x: Value, position: Value) -> Sql:
    function = _navigating("NTH_VALUE", x, over.ignore_nulls, _positive(position, "The position"))
    return over.framed(function, order=over.order).knowing(sparse=x.sparse)


def _shifting(direction: int) -> Callable[..., Sql]:
    def translate(over: Over, x: Value, offset: Value | None = None, default: Value | None = None) -> Sql:
        distance = 1 if offset is None else offset.constant("The offset")
        if distance is None:
            raise Unsupported("The offset is NULL.")
        distance *= direction
        default = None if default is None or (default.literal and default.known is None) else default
        name = "LEAD" if distance > 0 else "LAG"
        if over.ignore_nulls and distance:
            found = _skipping_nulls(over, x, distance)
            found = found if default is None else fn.IFNULL(found, default)
        elif default is None:
            found = over.ranked(call(name, x) if abs(distance) == 1 else call(name, x, abs(distance)))
        elif default.literal and not default.type.children:
            found = over.ranked(call(name, x, abs(distance), default))
        else:  # BigQuery's default is a constant
            beyond = over.ranked(call(name, sql(True), abs(distance))).is_null()
            found = if_(beyond, default, over.ranked(call(name, x, abs(distance))))
        return found.knowing(sparse=x.sparse or (default is not None and default.sparse))

    return translate


def _skipping_nulls(over: Over, x: Value, distance: int) -> Sql:
    """BigQuery's LAG and LEAD cannot ignore NULLs, but its framed functions can."""
    if distance == -1:
        return over.framed(_navigating("LAST_VALUE", x, True), frame=_BEFORE, order=over.order)
    order = over.order if distance > 0 else [Key(k.value, not k.descending, not k.nulls_first) for k in over.order]
    return over.framed(_navigating("NTH_VALUE", x, True, abs(distance)), frame=_AFTER, order=order)


window("lead", ANY, BIGINT, ANY, order="required")(_shifting(1))
window("lag", ANY, BIGINT, ANY, order="required")(_shifting(-1))


@window("fill", DOUBLE, order="required")
def _fill(over: Over, y: Value) -> Sql:
    """A missing value lies on the line through its two nearest finite points: one on each side, if there is one."""
    x = cast(as_number(over.order[0].value), "FLOAT64")
    is_placed = fn.ABS(x) < INF
    point = Value(if_(is_placed & (fn.ABS(y) < INF), struct([("x", x), ("y", y)])), row_of(DOUBLE, DOUBLE))
    two_before, before, after, two_after, start, end = (variable() for _ in range(6))
    neighbours = zip((two_before, before, after, two_after), (-2, -1, 1, 2), strict=True)
    ends = [
        (start, if_(after.is_null(), fn.IFNULL(two_before, before), fn.IFNULL(before, after))),
        (end, if_(before.is_null(), fn.IFNULL(two_after, after), fn.IFNULL(after, before))),
    ]
    share = fn.IFNULL(fn.SAFE_DIVIDE(x - start.field("x"), end.field("x") - start.field("x")), 0.0)
    on_line = start.field("y") + (end.field("y") - start.field("y")) * share
    points = [(name, _skipping_nulls(over, point, distance)) for name, distance in neighbours]
    return fn.IFNULL(y, if_(is_placed, bind(points + ends, on_line)))
