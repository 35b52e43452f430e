"""The conditions of WHERE, HAVING, QUALIFY and ON."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from transpiler.emit.select import Select
from transpiler.emit.sql import Sql, and_, if_
from transpiler.ir.expressions import NOT_DISTINCT, Call, Column, Expression, predicate
from transpiler.ir.hazards import may_raise
from transpiler.types import COMPARED_ALIKE


def add_guarded(clause: list[Sql], conditions: Sequence[Expression], emitted: Sequence[Sql]) -> None:
    """Conditions that may raise run last, in their order, and only on the rows that all others keep."""
    risky: list[Sql] = []
    for condition, value in zip(conditions, emitted, strict=True):
        (risky if may_raise(condition) else clause).append(value)
    if risky:
        guards = ([and_(clause)] if clause else []) + risky[:-1]
        clause.append(reduce(lambda inner, guard: if_(guard, inner, False), reversed(guards), risky[-1]))


def hashable(condition: Expression, select: Select) -> Expression:
    """In a join NULL is as good as false, so a key that is never NULL can use the equality that BigQuery plans best."""
    if (
        isinstance(condition, Call) and condition.name == NOT_DISTINCT and condition.args[0].type.id in COMPARED_ALIKE
    ) and any(isinstance(arg, Column) and not select.values[arg].nullable for arg in condition.args):
        return predicate("=", *condition.args)
    return condition
