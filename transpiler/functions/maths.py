"""Arithmetic and maths. Where DuckDB gives NaN or an infinity, BigQuery raises, so those arguments are caught first."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from sqlglot import exp

from transpiler.emit import sql as s
from transpiler.emit.sql import Sql, binary, bind, call, case, cast, fn, if_, let, variable, words
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.casts import stored
from transpiler.registry import macros, resolved, scalar, total
from transpiler.types import (
    BIGINT,
    DECIMALS,
    DOUBLE,
    EXACT,
    FLOATS,
    HUGEINT,
    INT64S,
    INTEGER,
    INTEGER_RANGES,
    INTEGERS,
    NUMBERS,
    Type,
    list_of,
    storage,
)

INF, NAN = math.inf, math.nan
_WIDTHS = ["INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64"]
_ARITHMETIC = NUMBERS - {"FLOAT"}
_SIGNED = NUMBERS - {name for name in INTEGERS if name.startswith("U")}
_LARGEST_EXPONENT = 709.782712893384
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2

resolved("pi gamma lgamma", __name__)
macros("fdiv", __name__)


def _before_widening(x: Value) -> tuple[Sql, str]:
    return (x.narrower, x.narrower.held_as) if x.narrower is not None and x.narrower.held_as else (x, storage(x.type))


def _arithmetic(operator: Callable[[Sql, Sql], Sql]) -> Callable[..., Sql]:
    def translate(a: Value, b: Value, *, returns: Type) -> Sql:
        """Computes in the widest type concerned: NUMERIC would round a product to nine places."""
        (left, held), (right, other) = _before_widening(a), _before_widening(b)
        widest = max(held, other, storage(returns), key=_WIDTHS.index)
        result = operator(left if widest in (held, other) else cast(left, widest), right)
        return stored(result.knowing(nullable=a.nullable or b.nullable), widest, returns)

    return translate


scalar("+ add", _ARITHMETIC, _ARITHMETIC, strict=True)(_arithmetic(Sql.__add__))
scalar("- subtract", _ARITHMETIC, _ARITHMETIC, strict=True)(_arithmetic(Sql.__sub__))
scalar("* multiply", _ARITHMETIC, _ARITHMETIC, strict=True)(_arithmetic(Sql.__mul__))
scalar("% mod", EXACT, EXACT, strict=True, raises=True)(_arithmetic(fn.MOD))
scalar("// divide", INTEGERS, INTEGERS, strict=True, raises=True)(_arithmetic(fn.DIV))
scalar("+", NUMBERS)(lambda x: x)
scalar("-", _SIGNED)(lambda x: -x)
scalar("abs @", NUMBERS, strict=True)(lambda x: fn.ABS(x))


@scalar("/", DOUBLE, DOUBLE, strict=True)
@scalar("//", DOUBLE, DOUBLE)
def _divide(a: Value, b: Value) -> Sql:
    left, right = (x if x.narrower is None else x.narrower for x in (a, b))
    return left / right if b.known and 1 <= abs(b.known) < INF else fn.IEEE_DIVIDE(left, right)


@scalar("%", DOUBLE, DOUBLE)
def _remainder(a: Value, b: Value) -> Sql:
    """Scaled by a power of two both are whole numbers, which BIGNUMERIC holds exactly."""

    def scaled(scale: Sql) -> Sql:
        whole = fn.MOD(cast(fn.ABS(a) * scale, "BIGNUMERIC"), cast(fn.ABS(b) * scale, "BIGNUMERIC"))
        return cast(whole, "FLOAT64") / scale * fn.SIGN(a)

    if b.known and 1e-200 < abs(b.known) < INF:
        exact = scaled(s.sql(float(2 ** (53 - math.frexp(b.known)[1]))))
    else:
        exact = let(fn.POW(2, 54 - fn.FLOOR(fn.LOG(fn.ABS(b), 2))), scaled)
    undefined = fn.IS_NAN(a) | fn.IS_INF(a) | fn.IS_NAN(b) | b.eq(0)
    return case((a.is_null() | b.is_null(), None), (undefined, NAN), (fn.ABS(a) < fn.ABS(b), a), otherwise=exact)


@scalar("fmod", DOUBLE, DOUBLE)
def _floored_remainder(a: Value, b: Value) -> Sql:
    return let(_remainder(a, b), lambda rest: if_(rest.ne(0) & (rest < 0).ne(b < 0), rest + b, rest))


@scalar("gcd greatest_common_divisor", BIGINT, BIGINT)
def _gcd(a: Value, b: Value) -> Sql:
    """Euclid's steps, written out. They are most for Fibonacci numbers, and one that has the answer repeats it."""
    largest = min(abs(x.known) if x.literal else INTEGER_RANGES[_narrowest(x).id].stop for x in (a, b))
    steps = int(math.log(largest + 1, _GOLDEN_RATIO)) + 2
    names = [variable() for _ in range(steps + 2)]
    remainders = [fn.IFNULL(fn.NULLIF(call("SAFE.MOD", x, y), 0), y) for x, y in pairwise(names[:-1])]
    first_two = [a, if_(b.eq(0), a, b)]
    return if_(a.is_null(), None, bind(zip(names, first_two + remainders, strict=True), fn.ABS(names[-1])))


def _narrowest(x: Value) -> Type:
    return x.cast_from if x.cast_from and x.cast_from.id in INT64S else x.type


@scalar("lcm least_common_multiple", BIGINT, BIGINT)
def _lcm(a: Value, b: Value) -> Sql:
    return fn.ABS(fn.DIV(a, fn.GREATEST(_gcd(a, b), 1)) * b)


@scalar("factorial", INTEGER, raises=True)
def _factorial(x: Value) -> Sql:
    """HUGEINT holds these and no more."""
    return words(constant(list_of(HUGEINT), tuple(map(math.factorial, range(34)))), "[", fn.OFFSET(x), "]")


@scalar("sign", NUMBERS)
def _sign(x: Value) -> Sql:
    if x.type.id in FLOATS:
        return cast(x > 0, "INT64") - cast(x < 0, "INT64")
    return fn.SIGN(x) if storage(x.type) == "INT64" else cast(fn.SIGN(x), "INT64")


def _rounding(name: str) -> Callable[..., Sql]:
    def translate(x: Value, digits: Value | None = None, *, returns: Type) -> Sql:
        held_as = storage(x.type)
        if x.type.id in FLOATS:
            return call(name, x) if digits is None else _to_digits(name, x, digits)
        if x.type.id in INTEGERS and (digits is None or (digits.literal and digits.known >= 0)):
            return x
        if held_as == "INT64":  # GoogleSQL would round it as a float
            return cast(call(name, cast(x, "NUMERIC"), digits), "INT64")
        return stored(call(name, x) if digits is None else call(name, x, digits), held_as, returns)

    return translate


def _to_digits(name: str, x: Value, digits: Value) -> Sql:
    """DuckDB rounds the exact value, as GoogleSQL does, but truncates one that it has scaled in floating point."""
    if name == "ROUND":
        rounded = fn.ROUND(x, digits)
        return (
            rounded
            if digits.literal and abs(digits.known) < 30
            else fn.COALESCE(call("SAFE.ROUND", x, digits), x + digits * 0)
        )
    places = digits.constant("The number of digits")
    if abs(places) > 22:
        raise Unsupported("It is translated for up to 22 digits.")
    scale = 10.0 ** abs(places)
    return fn.IFNULL(fn.TRUNC(fn.SAFE_MULTIPLY(x, scale)) / scale, x) if places >= 0 else fn.TRUNC(x / scale) * scale


scalar("round", _ARITHMETIC, INTEGER, strict=True)(_rounding("ROUND"))
scalar("trunc", _ARITHMETIC, INTEGER)(_rounding("TRUNC"))
scalar("floor", DECIMALS | FLOATS)(_rounding("FLOOR"))
scalar("ceil ceiling", DECIMALS | FLOATS)(_rounding("CEIL"))


@scalar("round_even roundbankers", DOUBLE, INTEGER)
def _round_even(x: Value, digits: Value) -> Sql:
    """Only a value that is exactly halfway differs from round, and BIGNUMERIC holds every such value exactly."""
    places = digits.constant("The number of digits")
    if not 0 <= places <= 20:
        raise Unsupported("It is translated for 0 to 20 digits.")
    doubled = fn.SAFE_MULTIPLY(x, float(2 ** (places + 1)))
    even = cast(fn.ROUND(cast(x, "BIGNUMERIC"), places, "ROUND_HALF_EVEN"), "FLOAT64")
    return if_((fn.ABS(x) < 2.0**53) & doubled.eq(fn.TRUNC(doubled)), even, fn.ROUND(x, places))


@scalar("round_even", DECIMALS, INTEGER)
def _round_decimal_even(x: Value, digits: Value, *, returns: Type) -> Sql:
    return stored(fn.ROUND(x, digits, "ROUND_HALF_EVEN"), storage(x.type), returns)


@scalar("even", DOUBLE)
def _even(x: Value) -> Sql:
    return fn.SIGN(x) * fn.CEIL(fn.ABS(x) / 2) * 2


def _logarithm(name: str, *base: Any) -> Callable[[Value], Sql]:
    return lambda x: case((x.eq(0), -INF), (x < 0, NAN), otherwise=call(name, x, *base))


ln = _logarithm("LN")
scalar("ln", DOUBLE)(ln)
scalar("log log10", DOUBLE)(_logarithm("LOG10"))


@scalar("log", DOUBLE, DOUBLE)
def _log_in_base(base: Value, x: Value) -> Sql:
    return fn.IEEE_DIVIDE(_logarithm("LOG10")(x), _logarithm("LOG10")(base))


@scalar("log2", DOUBLE)
def _log2(x: Value) -> Sql:
    """A power of two gives a whole number exactly, since floor and ceil often follow."""
    estimate = ln(x) / math.log(2)
    return let(estimate, lambda y: if_(call("SAFE.POW", 2, fn.ROUND(y)).eq(x), fn.ROUND(y), y))


@scalar("sqrt", DOUBLE)
def sqrt(x: Sql) -> Sql:
    return if_(x < 0, NAN, fn.SQRT(x))


@scalar("exp", DOUBLE)
def exponential(x: Sql) -> Sql:
    return if_(x > _LARGEST_EXPONENT, INF, fn.EXP(x))


@scalar("** ^", DOUBLE, DOUBLE, strict=True)
@scalar("pow power", DOUBLE, DOUBLE)
def _power(x: Value, y: Value) -> Sql:
    odd = (y / 2).ne(fn.TRUNC(y / 2)) & y.eq(fn.TRUNC(y))
    negative = fn.IEEE_DIVIDE(1, x) < 0
    failed = case(
        (x.is_null() | y.is_null(), None),
        ((x < 0) & y.ne(fn.TRUNC(y)) & ~fn.IS_INF(x), NAN),
        (negative & odd, -INF),
        otherwise=INF,
    )
    if y.known == 2:
        failed = if_(x.is_null(), None, INF)
    return fn.IFNULL(call("SAFE.POW", x, y), failed)


def _or_else(name: str, failed: Callable[[Value], s.Operand]) -> Callable[[Value], Sql]:
    return lambda x: fn.IFNULL(call(f"SAFE.{name}", x), if_(x.is_null(), None, failed(x)))


for _name in ("atan", "tanh", "asinh", "cbrt", "sin", "cos", "tan"):
    scalar(_name, DOUBLE)(lambda x, *, _name=_name: call(_name.upper(), x))
for _name in ("asin", "acos"):
    scalar(_name, DOUBLE)(_or_else(_name.upper(), lambda x: NAN))
scalar("acosh", DOUBLE)(lambda x: if_(x < 1, NAN, fn.ACOSH(x)))
scalar("atanh", DOUBLE)(_or_else("ATANH", lambda x: if_(fn.ABS(x).eq(1), x * INF, NAN)))
scalar("sinh", DOUBLE)(_or_else("SINH", lambda x: x * INF))
scalar("cosh", DOUBLE)(_or_else("COSH", lambda x: INF))
scalar("cot", DOUBLE)(lambda x: fn.IEEE_DIVIDE(1, fn.TAN(x)))
scalar("atan2", DOUBLE, DOUBLE)(lambda y, x: fn.ATAN2(y, x))
scalar("degrees", DOUBLE)(lambda x: x * (180 / math.pi))
scalar("radians", DOUBLE)(lambda x: x * (math.pi / 180))
scalar("isnan", FLOATS)(lambda x: fn.IS_NAN(x))
scalar("isinf", FLOATS)(lambda x: fn.IS_INF(x))
scalar("isfinite", FLOATS)(lambda x: ~(fn.IS_NAN(x) | fn.IS_INF(x)))

scalar("&", INT64S, INT64S, strict=True)(lambda a, b: binary(exp.BitwiseAnd, s.BIT_AND, a, b))
scalar("|", INT64S, INT64S, strict=True)(lambda a, b: binary(exp.BitwiseOr, s.BIT_OR, a, b))
scalar("xor", INT64S, INT64S, strict=True)(lambda a, b: binary(exp.BitwiseXor, s.BIT_XOR, a, b))


def _bits(type_: Type) -> int:
    bounds = INTEGER_RANGES[type_.id]
    return (bounds.stop - bounds.start).bit_length() - 1


@scalar("~", INT64S, strict=True)
def _complement(x: Value) -> Sql:
    bounds = INTEGER_RANGES[x.type.id]
    return (bounds.start + bounds.stop - 1) - x


@scalar("<<", INT64S, INT64S, strict=True, raises=True)
def _shift_left(x: Value, places: Value) -> Sql:
    shifted = binary(exp.BitwiseLeftShift, s.SHIFT, x, places)
    if INTEGER_RANGES[x.type.id].start:
        return shifted
    return binary(exp.BitwiseAnd, s.BIT_AND, shifted, INTEGER_RANGES[x.type.id].stop - 1)


@scalar(">>", INT64S, INT64S, strict=True)
def _shift_right(x: Value, places: Value) -> Sql:
    """BigQuery shifts zeros in, where DuckDB keeps the sign."""

    def shift(value: Sql) -> Sql:
        return binary(exp.BitwiseRightShift, s.SHIFT, value, places)

    signed = if_(x < 0, -1 - shift(-1 - x), shift(x))
    if places.literal and 0 <= places.known < _bits(x.type):
        return signed
    return if_(~places.between(0, _bits(x.type) - 1), x * 0, signed)


@scalar("bit_count", INT64S)
def _bit_count(x: Value) -> Sql:
    bits = _bits(x.type)
    return fn.BIT_COUNT(x if bits == 64 else binary(exp.BitwiseAnd, s.BIT_AND, x, (1 << bits) - 1))


total("+ - * / // % ** abs round trunc floor ceil sign ln log log2 sqrt exp pow isnan isinf")
