"""Frames that BigQuery lacks, made of frames that it has: EXCLUDE, and offsets whose length depends on the date."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import combinations, pairwise, product
from zoneinfo import ZoneInfo

from transpiler.emit.context import current
from transpiler.emit.frames import DAY, Over, as_number
from transpiler.emit.ordering import Key
from transpiler.emit.sql import Sql, and_, bind, call, case, fn, if_, named, sql, variable
from transpiler.emit.values import Value, unmatched
from transpiler.ir.expressions import UP_TO_HERE, WHOLE, Bound, Constant, Frame, WindowCall, integer
from transpiler.types import FLOATS, INSTANTS, INTERVAL

Piece = Callable[[Sql], Sql]
"""Gives an aggregate call its OVER clause."""
_MOST_LENGTHS = 16
_HERE = UP_TO_HERE.end


def by_length(window: WindowCall, over: Over, edges: Sequence[Value | None]) -> Piece | None:
    """A month or a day has only a few lengths, so each row chooses among that many frames. `edges` are its own."""
    key = over.order[0].value
    zone = current.get().time_zone if key.type.id in INSTANTS else "UTC"
    choices: list[list[tuple[Bound, list[Sql]]]] = []
    for bound, edge in zip(window.frame[1:], edges, strict=True):
        if bound.offset is None or edge is None:
            choices.append([(bound, [])])
            continue
        lengths = _lengths(zone, *bound.offset.value)
        if min(lengths) < 0:
            return None
        length = fn.IFNULL(fn.ABS(as_number(edge) - as_number(key)), lengths[0])
        choices.append([(Bound(bound.side, Constant(INTERVAL, (0, 0, each))), [length.eq(each)]) for each in lengths])
    frames = [(Frame("range", start, end), and_(a + b)) for (start, a), (end, b) in product(*choices)]
    if len(frames) > _MOST_LENGTHS or any(_reach(frame.start) > _reach(frame.end) for frame, _ in frames):
        return None
    return lambda function: case(
        *((fits, over.framed(function, frame=frame)) for frame, fits in frames), otherwise=unmatched(key)
    )


def _reach(bound: Bound) -> float:
    distance = bound.offset.value[2] if bound.offset else 0 if bound == _HERE else float("inf")
    return -distance if bound.side == "preceding" else distance


def _lengths(zone: str, months: int, days: int, micros: int) -> list[int]:
    """In microseconds. Years around 1900 and 2000 show every pattern of leap days."""

    def day(month: int) -> int:
        cycles, month = divmod(month, 4800)
        return cycles * 146_097 + dt.date(2000 + month // 12, month % 12 + 1, 1).toordinal()

    starts = (year * 12 + month for year in (-4, 96) for month in range(9 * 12)) if months else (0,)
    spans = {day(start + months) - day(start) + days for start in starts}
    changes = _clock_changes(zone) if months or days else {0}
    return sorted({span * DAY + micros + change for span in range(min(spans), max(spans) + 1) for change in changes})


@cache
def _clock_changes(zone: str) -> set[int]:
    """By how many microseconds the zone's clocks have moved since 1970, either way."""
    days = (dt.datetime(year, month, 15) for year in range(1970, 2040) for month in range(1, 13))
    offsets = [
        each // dt.timedelta(microseconds=1) for day in days if (each := ZoneInfo(zone).utcoffset(day)) is not None
    ]
    return {sign * (after - before) for before, after in pairwise(offsets) for sign in (1, -1)}


def around_exclusion(window: WindowCall, over: Over, place: Value, peers: Value) -> list[Piece] | None:
    """The parts of the frame before and after what it leaves out, and what stays of the current row's peers."""
    frame = window.frame
    if over.has_uneven_bounds or frame.start.side == "following" or frame.end.side == "preceding":
        return None
    by_place, by_peers = [Key(place)], [Key(peers)]
    if window.exclude == "CURRENT_ROW" and frame.unit == "rows":
        return [partial(over.framed, frame=side, order=by_place) for side in _sides(frame, integer(1))]
    pieces: list[Piece] = []
    for side in _sides(frame._replace(unit="range"), integer(1)):
        offset = (side.start if side.start.side == "preceding" else side.end).offset
        if offset is None:
            pieces.append(partial(over.framed, frame=side, order=by_peers))
        elif frame.unit == "rows" or over.order[0].value.type.id in FLOATS:
            return None
        else:
            pieces.append(partial(_by_key, over, side, offset))
    if window.exclude == "TIES":
        pieces.append(partial(over.within(place).framed, frame=WHOLE))
    elif window.exclude == "CURRENT_ROW":
        pieces += [partial(over.within(peers).framed, frame=side, order=by_place) for side in _sides(WHOLE, integer(1))]
    return pieces or None


def _sides(frame: Frame, step: Constant) -> list[Frame]:
    def reaches(bound: Bound) -> bool:
        return bound != _HERE and (bound.offset is None or bound.offset.value not in (0, (0, 0, 0)))

    before, after = frame._replace(end=Bound("preceding", step)), frame._replace(start=Bound("following", step))
    return [before] * reaches(frame.start) + [after] * reaches(frame.end)


def _by_key(over: Over, side: Frame, offset: Constant, function: Sql) -> Sql:
    """Keys are whole microseconds or digits, so the next one is known. A NULL key reaches only its peers."""
    key = over.order[0].value
    step = Constant(INTERVAL, (0, 0, 1)) if offset.type == INTERVAL else Constant(key.type, 1)
    step = integer(1) if step.type.id == "DATE" else step
    is_before = side.start.side == "preceding"
    near = Bound(side.start.side, step)
    framed = over.framed(function, frame=side._replace(end=near) if is_before else side._replace(start=near))
    return if_(key.not_null(), framed) if key.nullable else framed


def merged(name: str, args: Sequence[Sql], pieces: Sequence[Piece]) -> Sql | None:
    """One of BigQuery's aggregates over all of the pieces. None if their answers do not tell."""
    if name in ("COUNT", "COUNTIF"):
        return reduce(Sql.__add__, [fn.IFNULL(piece(call(name, *args)), 0) for piece in pieces])
    if name in _COMBINED:
        return reduce(partial(_either_or_both, _COMBINED[name]), [piece(call(name, *args)) for piece in pieces])
    if name not in _SPREADS:
        return None
    x, y = args[0], args[-1]
    if len(args) == 2:
        x, y = if_(y.not_null(), x), if_(x.not_null(), y)
    count = reduce(Sql.__add__, [fn.IFNULL(piece(fn.COUNT(x)), 0) for piece in pieces])
    if name == "CORR":
        spread = fn.SQRT(_comoment(x, x, pieces)) * fn.SQRT(_comoment(y, y, pieces))
        return if_(count > 1, fn.IEEE_DIVIDE(_comoment(x, y, pieces), spread))
    lost = int(name.endswith("SAMP"))
    return named(count - lost, lambda freedom: if_(freedom > 0, _comoment(x, y, pieces) / freedom))


_SPREADS = {"VAR_POP", "VAR_SAMP", "COVAR_POP", "COVAR_SAMP", "CORR"}
_COMBINED: dict[str, Callable[[Sql, Sql], Sql]] = {
    "SUM": Sql.__add__,
    "MIN": fn.LEAST,
    "MAX": fn.GREATEST,
    "LOGICAL_AND": Sql.__and__,
    "LOGICAL_OR": Sql.__or__,
    "ANY_VALUE": fn.IFNULL,
}


def _either_or_both(combine: Callable[[Sql, Sql], Sql], first: Sql, second: Sql) -> Sql:
    return named(first, lambda a: named(second, lambda b: fn.COALESCE(combine(a, b), a, b)))


def _comoment(x: Sql, y: Sql, pieces: Sequence[Piece]) -> Sql:
    """The sum of products about the means: each piece's own, and what the distances between their means add."""
    variables: list[tuple[Sql, Sql]] = []

    def let(value: Sql) -> Sql:
        variables.append((variable(), value))
        return variables[-1][0]

    def mean(value: Sql, piece: Piece, count: Sql) -> Sql:
        """Equal values must have exactly that mean, or they would show a spread."""
        lowest = let(piece(fn.MIN(value)))
        return let(if_(lowest.eq(piece(fn.MAX(value))), lowest, piece(fn.SUM(value)) / count))

    parts, terms = [], []
    for piece in pieces:
        count = let(fn.IFNULL(piece(fn.COUNT(x)), 0))
        mean_x = mean(x, piece, count)
        parts.append((count, mean_x, mean_x if y is x else mean(y, piece, count)))
        terms.append(count * piece(fn.VAR_POP(x) if y is x else fn.COVAR_POP(x, y)))
    total = reduce(Sql.__add__, [count for count, _, _ in parts])
    terms += [(xa - xb) * (ya - yb) * a * b / total for (a, xa, ya), (b, xb, yb) in combinations(parts, 2)]
    return bind(variables, reduce(Sql.__add__, [fn.IFNULL(term, sql(0.0)) for term in terms]))
