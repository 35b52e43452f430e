"""An ASOF join's tolerance, such as `t.ts - q.ts < INTERVAL 1 SECOND`.

DuckDB takes the nearest row among those that meet it. If the nearest of all fails so does every other, so it is enough
to test the match afterwards.
"""

from __future__ import annotations

from transpiler.ir.expressions import Call, Constant, Expression, all_of, fingerprint
from transpiler.ir.relations import Filter, Join
from transpiler.lowering.lowered import Lowered
from transpiler.types import EXACT, INSTANTS, TEMPORAL

_SHORTEST_DAY = 22 * 3600
_CLOCK_UNITS = {"microsecond", "millisecond", "second", "minute", "hour"}


def take_tolerances(join: Join, time_zone: str) -> list[Expression]:
    """Removes them from the join's conditions."""
    ordered = [
        tuple(map(fingerprint, link.args if ">" in link.name else link.args[::-1]))
        for link in join.conditions
        if isinstance(link, Call) and link.name in ("<", "<=", ">", ">=")
    ]
    found = [
        condition
        for condition in join.conditions
        if join.kind in ("inner", "left")
        and (ends := _bounded_gap(condition))
        and ends[0].type.id in EXACT | TEMPORAL
        and (time_zone == "UTC" or ends[0].type.id not in INSTANTS or _ignores_clock_changes(condition))
        and tuple(map(fingerprint, ends)) in ordered
    ]
    join.conditions = [condition for condition in join.conditions if condition not in found]
    return found


def _bounded_gap(condition: Expression) -> tuple[Expression, ...] | None:
    """The later and the earlier value, if the condition caps their distance."""
    match condition:
        case Call("<" | "<=", (gap, Constant())):
            match gap:
                case Call("-", (later, earlier)) | Call("epoch", (Call("-", (later, earlier)),)):
                    return later, earlier
                case Call("date_diff", (Constant(), earlier, later)):
                    return later, earlier
    return None


def _ignores_clock_changes(condition: Expression) -> bool:
    """Across one, a longer wait can be a smaller interval, but only once it is counted in days."""
    match condition:
        case Call(_, (Call("date_diff", (Constant(_, str(unit)), _, _)), _)):
            return unit.lower().removesuffix("s") in _CLOCK_UNITS
        case Call(_, (Call("epoch", _), Constant(type_, seconds))) if seconds is not None:
            return bool(seconds / 10**type_.scale <= _SHORTEST_DAY)
        case Call(_, (_, Constant(_, (0, 0, micros)))):
            return bool(micros <= _SHORTEST_DAY * 1_000_000)
    return False


def within(joined: Lowered, join: Join, tolerances: list[Expression], left_width: int) -> Lowered:
    """Drops each match that is too far away: its row, or in a left join its values."""
    if not tolerances:
        return joined
    if join.kind == "inner":
        return joined.over(Filter(join, tolerances))
    joined, (close,) = joined.extended([all_of(tolerances)])
    matched = joined.columns[left_width:]
    result, kept = joined.extended(Call("case", (close, c, Constant(c.type, None)), c.type) for c in matched)
    return result.over(result.relation, joined.columns[:left_width] + kept)
