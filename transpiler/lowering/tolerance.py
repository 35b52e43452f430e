"""An ASOF join's tolerance, such as `t.ts - q.ts < INTERVAL 1 SECOND`.

DuckDB takes the nearest row among those that meet it. If the nearest of all fails so does every other, so it is enough
to test the match afterwards.
"""

from __future__ import annotations

from transpiler.ir.expressions import Call, Constant, Expression, all_of, fingerprint
from transpiler.ir.relations import Filter, Join
from transpiler.lowering.lowered import Lowered
from transpiler.types import EXACT, INSTANTS, TEMPORAL


def take_tolerances(join: Join, time_zone: str) -> list[Expression]:
    """Removes them from the join's conditions."""
    ordered = [
        tuple(map(fingerprint, link.args if ">" in link.name else link.args[::-1]))
        for link in join.conditions
        if isinstance(link, Call) and link.name in ("<", "<=", ">", ">=")
    ]
    # Across a clock change a longer wait can be a smaller interval.
    steady = EXACT | (TEMPORAL if time_zone == "UTC" else TEMPORAL - INSTANTS)
    found = [
        condition
        for condition in join.conditions
        if join.kind in ("inner", "left")
        and (ends := _bounded_gap(condition))
        and ends[0].type.id in steady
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
