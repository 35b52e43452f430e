"""Logic, comparisons and conditionals. In DuckDB NaN equals itself and is above every other number."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace

from transpiler.emit.ordering import identity_text
from transpiler.emit.sql import Elements, Sql, and_, array, call, case, fn, if_, or_, sql
from transpiler.emit.values import Unsupported, Value, constant, of_constant
from transpiler.ir.expressions import Constant
from transpiler.registry import resolved, scalar, total
from transpiler.types import ANY, BOOLEAN, FLOATS, LISTS, NESTED, SCALARS, VARCHAR, Type

resolved("nullif if ifnull unnest unlist grouping grouping_id typeof", __name__, strict=True)


def facts_of(result: Sql, values: Sequence[Sql], *, nullable: bool) -> Sql:
    """`result` is one of `values`."""
    return result.knowing(nullable=nullable, sparse=any(value.sparse for value in values))


def coerced(a: Sql, b: Sql) -> tuple[Sql, Sql]:
    """Leaves out a cast that GoogleSQL makes by itself when the other operand has the wider type."""
    if a.narrower is not None and b.narrower is None:
        return a.narrower, b
    return (a, b.narrower) if b.narrower is not None and a.narrower is None else (a, b)


def may_be_nan(x: Value) -> bool:
    if x.type.id not in FLOATS or x.narrower is not None:
        return False
    return x.literal is None or (x.known is not None and math.isnan(x.known))


@scalar("and", rest=BOOLEAN, strict=True, handles_null=True)
def _and(*operands: Value) -> Sql:
    return and_(operands)


@scalar("or", rest=BOOLEAN, strict=True, handles_null=True)
def _or(*operands: Value) -> Sql:
    return or_(operands)


@scalar("not", BOOLEAN, strict=True)
def _not(x: Value) -> Sql:
    return ~x


@scalar("is_null", ANY, strict=True, handles_null=True)
def _is_null(x: Value) -> Sql:
    return x.is_null()


@scalar("is_not_null", ANY, strict=True, handles_null=True)
def _is_not_null(x: Value) -> Sql:
    return x.not_null()


@scalar("=", ANY, ANY, strict=True)
def equal(a: Value, b: Value) -> Sql:
    if a.type.id in NESTED:  # a NULL inside equals another NULL
        return if_(a.is_null() | b.is_null(), None, not_distinct(a, b))
    left, right = coerced(a, b)
    return left.eq(right) | (fn.IS_NAN(a) & fn.IS_NAN(b)) if may_be_nan(a) and may_be_nan(b) else left.eq(right)


@scalar("!=", ANY, ANY, strict=True)
def _not_equal(a: Value, b: Value) -> Sql:
    if a.type.id in NESTED or (may_be_nan(a) and may_be_nan(b)):
        return ~equal(a, b)
    return Sql.ne(*coerced(a, b))


@scalar(["IS NOT DISTINCT FROM"], ANY, ANY, strict=True, handles_null=True)
def not_distinct(a: Value, b: Value) -> Sql:
    same = identity_text(a).eq(identity_text(b)) if a.type.id in NESTED else a.test(" IS NOT DISTINCT FROM ", b)
    return same.knowing(nullable=False)


@scalar(["IS DISTINCT FROM"], ANY, ANY, strict=True, handles_null=True)
def _distinct(a: Value, b: Value) -> Sql:
    return (~not_distinct(a, b) if a.type.id in NESTED else a.test(" IS DISTINCT FROM ", b)).knowing(nullable=False)


def _or_nan(plain: Sql, high: Value, low: Value, *, or_equal: bool) -> Sql:
    """`plain` says in GoogleSQL that `high` is above `low`, and is false if either is NaN."""
    if not may_be_nan(high):
        return plain
    if or_equal or not may_be_nan(low):
        return plain | (fn.IS_NAN(high) & low.not_null() if low.nullable else fn.IS_NAN(high))
    return plain | (fn.IS_NAN(high) & ~fn.IS_NAN(low))


def _struct_less(a: Value, b: Value) -> Sql:
    """Field by field, where NULL is the largest value."""
    pairs = list(zip(a.members(), b.members(), strict=True))
    if any(x.type.id in LISTS for x, _ in pairs):
        raise Unsupported("BigQuery cannot order lists.")
    decided = ((_distinct(x, y), fn.IFNULL(less(x, y), y.is_null())) for x, y in pairs)
    return case((a.is_null() | b.is_null(), None), *decided, otherwise=False)


_ORDERED = ANY - LISTS


@scalar("<", _ORDERED, _ORDERED, strict=True)
def less(a: Value, b: Value) -> Sql:
    return _struct_less(a, b) if a.type.id in NESTED else _or_nan(Sql.__lt__(*coerced(a, b)), b, a, or_equal=False)


@scalar(">", _ORDERED, _ORDERED, strict=True)
def greater(a: Value, b: Value) -> Sql:
    return _struct_less(b, a) if a.type.id in NESTED else _or_nan(Sql.__gt__(*coerced(a, b)), a, b, or_equal=False)


@scalar("<=", _ORDERED, _ORDERED, strict=True)
def _at_most(a: Value, b: Value) -> Sql:
    return ~_struct_less(b, a) if a.type.id in NESTED else _or_nan(Sql.__le__(*coerced(a, b)), b, a, or_equal=True)


@scalar(">=", _ORDERED, _ORDERED, strict=True)
def _at_least(a: Value, b: Value) -> Sql:
    return ~_struct_less(a, b) if a.type.id in NESTED else _or_nan(Sql.__ge__(*coerced(a, b)), a, b, or_equal=True)


@scalar("in", ANY, rest=ANY, strict=True, handles_null=True)
def _in(x: Value, *options: Value) -> Sql:
    if x.type.id in NESTED or (may_be_nan(x) and any(map(may_be_nan, options))):
        return or_([equal(x, option) for option in options])
    return x.is_in(options)


@scalar("in_list", LISTS, SCALARS, strict=True)
def _in_constant_list(items: Value, x: Value) -> Sql:
    """`x IN $list`. Unlike IN (...), a NULL in the list leaves a miss false."""
    present = [item for item in items.known if item is not None]
    whole = (
        items
        if len(present) == len(items.known)
        else of_constant(replace(cast(Constant, items.literal), value=tuple(present)))
    )
    found = x.test(" IN ", fn.UNNEST(whole)) if present else if_(x.is_null(), None, False)
    if not items.known:
        return sql(False)
    return found | fn.IS_NAN(x) if x.type.id in FLOATS and any(map(math.isnan, present)) else found


@scalar("case", rest=ANY, strict=True, handles_null=True)
def _case(*parts: Value) -> Sql:
    otherwise, results = parts[-1], (*parts[1::2], parts[-1])
    implied = otherwise.literal is not None and otherwise.known is None
    chosen = case(*zip(parts[::2], parts[1::2], strict=False), otherwise=None if implied else otherwise)
    return facts_of(chosen, results, nullable=any(result.nullable for result in results))


@scalar("coalesce", rest=ANY, strict=True, handles_null=True)
def _coalesce(*options: Value) -> Sql:
    return facts_of(fn.COALESCE(*options), options, nullable=all(option.nullable for option in options))


def _skipping_nulls(name: str, values: Sequence[Sql]) -> Sql:
    """GoogleSQL's GREATEST and LEAST are NULL if any argument is, so each NULL takes another argument's place."""
    if not any(value.nullable for value in values):
        return call(name, *values).knowing(nullable=False)
    if len(values) > 4:
        each = Elements(array(values))
        return each.select(call({"GREATEST": "MAX", "LEAST": "MIN"}[name], each.value))
    sure = [value for value in values if not value.nullable][:1]
    filled = (
        fn.COALESCE(v, *(sure or [o for o in values if o is not v])) if v.nullable and len(values) > 1 else v
        for v in values
    )
    return call(name, *filled).knowing(nullable=not sure)


@scalar("greatest", rest=SCALARS - {"INTERVAL"}, handles_null=True)
def _greatest(*values: Value) -> Sql:
    return _skipping_nulls("GREATEST", values)


@scalar("least", rest=SCALARS - {"INTERVAL"}, handles_null=True)
def _least(*values: Value) -> Sql:
    doubtful = [value for value in values if may_be_nan(value)]
    if not doubtful:
        return _skipping_nulls("LEAST", values)
    numbers = [if_(fn.IS_NAN(value), None, value) if may_be_nan(value) else value for value in values]
    return fn.COALESCE(_skipping_nulls("LEAST", numbers), *doubtful)


@scalar("error", VARCHAR, raises=True, folds=False)
def _error(message: Value, *, returns: Type) -> Sql:
    """ERROR has no type of its own, so a branch that is never taken gives it one."""
    return if_(sql(True), fn.ERROR(message), constant(returns, None)).knowing(sparse=False)


total("not = != < <= > >=")
