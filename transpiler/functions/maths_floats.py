"""FLOAT, which BigQuery lacks. A FLOAT64 holds each value, and one operation on two rounds to what FLOAT gives."""

from __future__ import annotations

from collections.abc import Callable

from transpiler.emit.expressions import apply
from transpiler.emit.sql import Sql, case, cast, fn, if_, let
from transpiler.emit.values import Value
from transpiler.functions.maths import INF
from transpiler.registry import casts, scalar
from transpiler.types import DECIMALS, DOUBLE, FLOAT, INT64S, INTEGER, WIDE_INTEGERS, Type

_OVERFLOWS_FROM = (2 - 2.0**-24) * 2.0**127


def _rounded(x: Sql) -> Sql:
    """Adding a number 2^29 times larger, and taking it away again, rounds off all but 24 bits."""

    def of(x: Sql) -> Sql:
        larger = fn.POW(2, fn.GREATEST(fn.FLOOR(fn.LOG(fn.ABS(x), 2)), -126) + 29)
        nearest = let(larger, lambda larger: fn.SIGN(x) * (fn.ABS(x) + larger - larger))
        return case((x.eq(0) | fn.IS_NAN(x), x), (fn.ABS(x) >= _OVERFLOWS_FROM, x * INF), otherwise=nearest)

    return let(x, of)


def _operation(operator: Callable[[Sql, Sql], Sql]) -> Callable[[Value, Value], Sql]:
    return lambda a, b: _rounded(operator(a, b))


scalar("+", FLOAT, FLOAT)(_operation(Sql.__add__))
scalar("-", FLOAT, FLOAT)(_operation(Sql.__sub__))
scalar("*", FLOAT, FLOAT)(_operation(Sql.__mul__))
scalar("/", FLOAT, FLOAT)(_operation(fn.IEEE_DIVIDE))
scalar("//", FLOAT, FLOAT)(_operation(fn.IEEE_DIVIDE))
scalar("%", FLOAT, FLOAT)(lambda a, b: apply("%", [Value(a, DOUBLE), Value(b, DOUBLE)], DOUBLE))  # it is exact


@casts(INT64S, FLOAT)
def _integer_to_float(x: Value, target: Type, safe: bool) -> Sql:
    """A 64-bit integer must not be rounded twice: bits that DOUBLE would drop are folded into one that it keeps."""
    if x.type.id != "BIGINT":
        return _rounded(cast(x, "FLOAT64"))
    coarse = fn.DIV(x, 4096) * 4096 + fn.SIGN(fn.MOD(x, 4096)) * 2048
    return _rounded(cast(if_(x.between(-(2**53), 2**53), x, coarse), "FLOAT64"))


@casts(WIDE_INTEGERS, FLOAT)
def _wide_integer_to_float(x: Value, target: Type, safe: bool) -> Sql:
    def coarse(unit: Sql) -> Sql:
        return fn.DIV(x, unit) * unit + fn.SIGN(fn.MOD(x, unit)) * unit / 2

    unit = cast(fn.POW(2, fn.FLOOR(fn.LOG(fn.ABS(cast(x, "FLOAT64")), 2)) - 40), "BIGNUMERIC")
    return _rounded(cast(if_(x.between(-(2**53), 2**53), x, let(unit, coarse)), "FLOAT64"))


@casts(DOUBLE, FLOAT)
def _double_to_float(x: Value, target: Type, safe: bool) -> Sql:
    return if_(fn.IS_INF(x) | ~(fn.ABS(x) >= _OVERFLOWS_FROM), _rounded(x), None) if safe else _rounded(x)


@casts(DECIMALS, FLOAT)
def _decimal_to_float(x: Value, target: Type, safe: bool) -> Sql:
    return _rounded(cast(x, "FLOAT64"))


@scalar("round", FLOAT, INTEGER)
def _round(x: Value, digits: Value | None = None) -> Sql:
    return fn.ROUND(x) if digits is None else _rounded(apply("round", [Value(x, DOUBLE), digits], DOUBLE))
