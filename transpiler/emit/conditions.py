"""The conditions of WHERE, HAVING, QUALIFY and ON."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import cast

from sqlglot import exp

from transpiler.emit.calendar_ends import within_calendar
from transpiler.emit.context import current
from transpiler.emit.expressions import apply, emit
from transpiler.emit.ordering import identity_text
from transpiler.emit.select import Select
from transpiler.emit.sql import Sql, and_, fn, if_
from transpiler.emit.sql import cast as cast_to
from transpiler.emit.values import Value, constant
from transpiler.functions.operators import may_be_nan
from transpiler.ir.expressions import NOT_DISTINCT, Call, Column, Constant, Expression, Lambda, columns_in
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import link_of
from transpiler.types import BOOLEAN, NESTED, storage

_ZEROS = {"STRING": "", "BYTES": b"", "BOOL": False, "INTERVAL": (0, 0, 0)}


def add_guarded(clause: list[Sql], conditions: Sequence[Expression], emitted: Sequence[Sql]) -> None:
    """Conditions that may raise run last, in their order, and only on the rows that all others keep."""
    risky: list[Sql] = []
    for condition, value in zip(conditions, emitted, strict=True):
        (risky if may_raise(condition) else clause).append(value)
    if risky:
        guards = ([and_(clause)] if clause else []) + risky[:-1]
        clause.append(reduce(lambda inner, guard: if_(guard, inner, False), reversed(guards), risky[-1]))


def emit_join_condition(condition: Expression, left: Select, right: Select) -> Sql:
    """An equality between the sides becomes plain equalities, which are all that BigQuery hashes."""
    scope = left.values | right.values
    link = link_of(condition, right.values.keys())
    if link is None or not link.is_key:
        return emit(condition, scope)
    a, b = (emit(operand, scope) for operand in within_calendar(cast(Call, condition), current.get().time_zone).args)
    null_matches = link.operator == NOT_DISTINCT and a.nullable and b.nullable
    nan_matches = may_be_nan(a) and may_be_nan(b)
    if a.type.id in NESTED:
        return and_([identity_text(a).eq(identity_text(b)), *([] if link.operator == NOT_DISTINCT else [a.not_null()])])
    if not (null_matches or nan_matches):
        return apply("=", [a, b], BOOLEAN)
    # NULL and NaN stand as an ordinary value, and a second equality tells them from it.
    zero = constant(a.type, _ZEROS.get(storage(a.type), 0))
    values: list[Sql] = [if_(fn.IS_NAN(x), zero, x) if nan_matches else x for x in (a, b)]
    kinds: list[Sql] = [fn.IS_NAN(x) if nan_matches else x.is_null() for x in (a, b)]
    if null_matches:
        values = [fn.IFNULL(x, zero) for x in values]
    if null_matches and nan_matches:
        kinds = [fn.IFNULL(cast_to(x, "INT64"), -1) for x in kinds]
    return Sql.eq(*values) & Sql.eq(*kinds)


def emit_membership(needle: Value, item: Value, query: Callable[[Sql], Sql]) -> Sql:
    """`needle IN (SELECT item ...)`, comparing as DuckDB does."""
    operands: list[Sql] = [needle, item]
    if needle.type.id in NESTED or (may_be_nan(needle) and may_be_nan(item)):
        operands = [if_(each.is_null(), None, identity_text(each)) for each in (needle, item)]
    return operands[0].test(" IN ", query(operands[1]))


def has_subquery(value: Sql) -> bool:
    return bool(current.get().subqueries) and any(
        isinstance(node, exp.Anonymous) and node.args["this"] == "UNNEST" for node in value.node.walk()
    )


def one_sided_subqueries(node: Expression, side: Select) -> dict[Expression, Value]:
    """The largest parts of a condition that hold a subquery and that one side of the join can compute."""
    if isinstance(node, Constant | Lambda):
        return {}
    if (read := columns_in([node])) and side.values.keys() >= set(read) and not may_raise(node):
        return {node: value} if has_subquery(value := emit(node, side.values)) else {}
    args = node.args if isinstance(node, Call) else ()
    return {part: value for arg in args for part, value in one_sided_subqueries(arg, side).items()}


def replaced(node: Expression, parts: Mapping[Expression, Column]) -> Expression:
    if node in parts or not isinstance(node, Call):
        return parts.get(node, node)
    return Call(node.name, tuple(replaced(arg, parts) for arg in node.args), node.type)
