"""Comparisons at the ends of BigQuery's calendar.

Tables say "for ever" with the last day of the year 9999, which a change of zone can carry into the year 10000.
BigQuery has no such value, so these moments are compared as numbers.
"""

from __future__ import annotations

from transpiler.ir.expressions import MIRRORED, NOT_DISTINCT, Call, Column, Constant, Expression
from transpiler.types import BIGINT, DATE, TIMESTAMP, TIMESTAMPTZ

COMPARISONS = frozenset({*MIRRORED, "in", NOT_DISTINCT, "IS DISTINCT FROM"})
_DAY = 86_400_000_000
_DAYS = range(-719_162, 2_932_897)
_MICROSECONDS = range(_DAYS.start * _DAY, _DAYS.stop * _DAY)
_CALENDAR = {DATE: _DAYS, TIMESTAMP: _MICROSECONDS, TIMESTAMPTZ: _MICROSECONDS}
_CHOICES = ("coalesce", "greatest", "least", "case")


def within_calendar(comparison: Call, time_zone: str) -> Call:
    if comparison.args[0].type not in _CALENDAR:
        return comparison
    variables = [arg for arg in comparison.args if not isinstance(arg, Constant)]
    prunes = len(variables) == 1 and _is_day_of_column(variables[0])
    if not any(_may_leave(arg, time_zone != "UTC" and not prunes) for arg in comparison.args):
        return comparison
    return Call(comparison.name, tuple(map(_as_number, comparison.args)), comparison.type)


def _is_day_of_column(node: Expression) -> bool:
    return isinstance(node, Call) and node.name == "cast" and node.type == DATE and isinstance(node.args[0], Column)


def _changes_zone(node: Call) -> bool:
    types = {node.type, node.args[0].type} if node.name == "cast" else set()
    return len(types) == 2 and TIMESTAMPTZ in types and types <= _CALENDAR.keys()


def _may_leave(node: Expression, zoned: bool) -> bool:
    if isinstance(node, Constant):
        return node.value is not None and node.value not in _CALENDAR[node.type]
    if isinstance(node, Call) and node.name in _CHOICES:
        return any(_may_leave(arg, zoned) for arg in node.args if arg.type == node.type)
    return zoned and isinstance(node, Call) and _changes_zone(node)


def _as_number(node: Expression) -> Expression:
    """Microseconds since 1970."""
    if isinstance(node, Constant):
        return Constant(BIGINT, node.value and _saturated(node.value * (_DAY if node.type == DATE else 1)))
    if isinstance(node, Call) and node.name in _CHOICES:
        return Call(node.name, tuple(_as_number(arg) if arg.type == node.type else arg for arg in node.args), BIGINT)
    if isinstance(node, Call) and _changes_zone(node):
        return Call("rezoned_microseconds", (node.args[0], Constant(node.type, None)), BIGINT)
    return Call("epoch_us", (node,), BIGINT)


def _saturated(micros: int) -> int:
    return max(1 - 2**63, min(micros, 2**63 - 1))
