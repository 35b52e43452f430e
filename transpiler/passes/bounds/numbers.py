"""The bounds of arithmetic, rounding and casts among numbers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import lru_cache

from transpiler.ir.expressions import Call
from transpiler.passes.bounds import rules
from transpiler.passes.bounds.spans import Part, Spans, anything, between, of_float, to_float
from transpiler.passes.bounds.terms import Term, Terms, apply, constant_in, describes, rising
from transpiler.types import BOOLEAN, DOUBLE, EXACT, HUGEINT, INTEGERS, Type

ADD, SUBTRACT, NEGATE = rising(operator.add, 1, 1), rising(operator.sub, 1, -1), rising(operator.neg, -1)
_FINITE: Part = (of_float(-1e100), of_float(1e100))
"""Where doubles follow the rules: no NaN, and no result that is infinite."""
_ULPS = 4
"""Steps from one double to the next, which cover the rounding of a product."""


@lru_cache(maxsize=256)
def _scaling(times: int, over: int) -> rules.Monotone:
    return rules.Monotone(lambda x: x * times // over, lambda x: -(-x * times // over), (1 if times >= 0 else -1,))


def scaled(x: Term, times: int, over: int = 1, *, vague: bool = False) -> Term:
    """Rounded in any way."""
    return x if times == over else apply(_scaling(times, over), x, vague=vague)


@lru_cache(maxsize=256)
def _flooring(size: int) -> rules.Monotone:
    return rising(lambda x: x // size)


def floored(x: Term, size: int) -> Term:
    """The number of its step of that size."""
    return x if size == 1 else apply(_flooring(size), x)


@lru_cache(maxsize=256)
def _moving(least: int, most: int) -> rules.Monotone:
    return rules.Monotone(lambda x: x + least, lambda x: x + most)


def moved(x: Term, least: int, most: int | None = None) -> Term:
    """By some distance within these."""
    return apply(_moving(least, least if most is None else most), x) if least or most else x


def within(least: int, most: int) -> rules.Monotone:
    """A function of which only the range is known."""
    return rules.Monotone(lambda x: least, lambda x: most)


@lru_cache(maxsize=64)
def _to_double(over: int) -> rules.Monotone:
    """The engines may round twice, as when they add a fraction to a whole number."""

    def slack(x: int) -> float:
        return 0 if x % over == 0 and abs(x) < (2**53 if over == 1 else 2**32 * over) else abs(x / over) * 2**-51 + 1e-8

    return rules.Monotone(lambda x: of_float(x / over - slack(x)), lambda x: of_float(x / over + slack(x)))


def to_double(x: Term, over: int = 1) -> Term:
    return apply(_to_double(over), x)


@lru_cache(maxsize=64)
def _from_double(times: int, type_: Type) -> rules.Rule:
    def low(x: int) -> int:
        return math.ceil(to_float(x - _ULPS) * times - 0.5)

    def high(x: int) -> int:
        return math.floor(to_float(x + _ULPS) * times + 0.5)

    return rules.Partial(rules.Monotone(low, high), (_FINITE,), anything(type_).nullable(False))


def from_double(x: Term, times: int, type_: Type) -> Term:
    """To the nearest whole number."""
    return apply(_from_double(times, type_), x)


def _on_doubles(low: Callable[..., float], high: Callable[..., float], *signs: int) -> rules.Rule:
    def numbered(function: Callable[..., float]) -> Callable[..., int]:
        return lambda *args: of_float(float(function(*map(to_float, args))))

    rule = rules.Monotone(numbered(low), numbered(high), signs)
    return rules.Partial(rule, (_FINITE,) * len(signs), anything(DOUBLE).nullable(False))


_DOUBLE_SUMS = {"+": _on_doubles(operator.add, operator.add, 1, 1), "-": _on_doubles(operator.sub, operator.sub, 1, -1)}
_ROUNDINGS = {
    "floor": _on_doubles(math.floor, math.floor, 1),
    "ceil": _on_doubles(math.ceil, math.ceil, 1),
    "trunc": _on_doubles(math.trunc, math.trunc, 1),
    "round": _on_doubles(lambda x: math.ceil(x - 0.5), lambda x: math.floor(x + 0.5), 1),
}
_NEARLY = _on_doubles(lambda x: x - 0.2 - abs(x) * 1e-15, lambda x: x + 0.2 + abs(x) * 1e-15, 1)


@describes("+ -")
def _sum(call: Call, terms: Terms, *args: Term) -> Term | None:
    type_ = call.type
    if type_ == DOUBLE and len(args) == 2 and all(arg.type == DOUBLE for arg in call.args):
        return apply(_DOUBLE_SUMS[call.name], *args)
    family = EXACT if type_.id in EXACT else {"INTERVAL"}
    if len(args) > 2 or not all(
        each.type.id in family and each.type.scale == type_.scale for each in (call, *call.args)
    ):
        return None
    if len(args) == 1:
        return args[0] if call.name == "+" else apply(NEGATE, args[0], vague=args[0].vague)
    return apply(ADD if call.name == "+" else SUBTRACT, *args, vague=type_.id == "INTERVAL")


@describes("* / // %")
def _by_constant(call: Call, terms: Terms, *args: Term) -> Term | None:
    if len(args) != 2:
        return None
    flipped = call.name == "*" and constant_in(call.args[0]) is not None
    x, by, kinds = args[flipped], constant_in(call.args[not flipped]), {each.type.id for each in (call, *call.args)}
    if kinds == {"DOUBLE"} and by and 1e-100 < abs(by) < 1e100 and call.name != "%":
        return apply(_double_by(call.name, by), x)
    if call.name == "*" and kinds <= EXACT and call.type.scale == sum(arg.type.scale for arg in call.args):
        return scaled(x, by) if by else apply(_Product(), *args)
    return apply(_integer_by(call.name, by), x) if by and kinds <= INTEGERS and call.name in ("//", "%") else None


class _Product(rules.Strict, frozen=True):
    def image(self, args: rules.Args) -> Spans:
        corners = [a * b for a in (args[0].low, args[0].high) for b in (args[1].low, args[1].high)]
        return between(min(corners), max(corners)) & anything(HUGEINT)


@lru_cache(maxsize=256)
def _double_by(name: str, by: float) -> rules.Rule:
    def result(x: float) -> float:
        return x * by if name == "*" else x / by

    if name == "//":  # rounded or not
        return _on_doubles(lambda x: math.floor(result(x)), lambda x: math.ceil(result(x)), 1 if by > 0 else -1)
    return _on_doubles(result, result, 1 if by > 0 else -1)


@lru_cache(maxsize=256)
def _integer_by(name: str, by: int) -> rules.Rule:
    """Both round towards zero."""
    size, sign = abs(by), 1 if by > 0 else -1
    if name == "%":
        return rules.Monotone(lambda x: 0 if x >= 0 else 1 - size, lambda x: 0 if x <= 0 else size - 1)
    return rising(lambda x: sign * (x // size if x >= 0 else -(-x // size)), sign)


@describes("floor ceil trunc round")
def _rounded(call: Call, terms: Terms, x: Term, digits: Term | None = None) -> Term | None:
    places = constant_in(call.args[1]) if digits else 0
    if not call.type == call.args[0].type == DOUBLE or places is None or places < 0:
        return None
    return apply(_NEARLY if places else _ROUNDINGS[call.name], x)


@describes("abs")
def _abs(call: Call, terms: Terms, x: Term) -> Term | None:
    return apply(rules.Magnitude(), x) if call.type.id in EXACT | {"DOUBLE"} else None


@describes("cast")
def _cast(call: Call, terms: Terms, x: Term) -> Term | None:
    source, target = call.args[0].type, call.type
    if (source.id in EXACT or source == BOOLEAN) and target.id in EXACT:
        return scaled(x, 10**target.scale, 10**source.scale)
    if source.id in EXACT and target == DOUBLE:
        return to_double(x, 10**source.scale)
    return from_double(x, 10**target.scale, target) if source == DOUBLE and target.id in EXACT else None


@describes("try_cast")
def _try_cast(call: Call, terms: Terms, x: Term) -> Term:
    cast = terms.of(Call("cast", call.args, call.type))
    return apply(rules.OrNull(), cast, vague=cast.vague)
