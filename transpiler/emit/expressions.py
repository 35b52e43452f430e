"""Emits scalar expressions through the function table."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

from transpiler.emit.calendar_ends import COMPARISONS, within_calendar
from transpiler.emit.context import current
from transpiler.emit.sql import SMALL, Sql, bind, if_, let, variable
from transpiler.emit.values import Unsupported, Value, constant, of_constant
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import Call, Column, Constant, Expression, Lambda
from transpiler.ir.hazards import may_raise
from transpiler.registry import FUNCTIONS, find_overload
from transpiler.types import LAMBDA, TIMESTAMPTZ, TIMESTAMPTZ_NS, Type, storage

Scope = Mapping[Column, Value]


class Closure:
    """A lambda argument. Call it once, with a value for each of its `parameters`."""

    type, size, literal = LAMBDA, 0, None

    def __init__(self, node: Lambda, scope: Scope) -> None:
        self.parameters = node.parameters
        self._body, self._scope = node.body, scope

    def __call__(self, *arguments: Sql) -> Value:
        given = {column: Value(value, column.type) for column, value in zip(self.parameters, arguments, strict=False)}
        return emit(self._body, ChainMap(given, self._scope))  # type: ignore[arg-type]


def emit(node: Expression, scope: Scope) -> Value:
    if isinstance(node, Column):
        return scope[node]
    if isinstance(node, Constant):
        return of_constant(node)
    assert isinstance(node, Call)
    if node.name in COMPARISONS:
        node = within_calendar(node, current.get().time_zone)
    elif node.name in ("and", "or") and any(map(may_raise, node.args)):
        return _short_circuit(node, scope)
    args = [Closure(arg, scope) if isinstance(arg, Lambda) else emit(arg, scope) for arg in node.args]
    return apply(node.name, args, node.type)


def _short_circuit(node: Call, scope: Scope) -> Value:
    """Evaluates each operand that may raise only if those before it have left the answer open."""
    decisive = node.name == "or"
    if any(isinstance(arg, Constant) and arg.value is decisive for arg in node.args):
        return constant(node.type, decisive)
    result = emit(node.args[0], scope)
    for arg in node.args[1:]:
        operand = emit(arg, scope)
        if may_raise(arg):
            joined = let(result, partial(_unless_decided, decisive, operand))
        else:
            joined = result | operand if decisive else result & operand
        result = Value(joined, node.type)
    return result


def _unless_decided(decisive: bool, operand: Sql, earlier: Sql) -> Sql:
    return if_(earlier, True, earlier | operand) if decisive else if_(~earlier, False, earlier & operand)


def apply(name: str, args: Sequence[Any], returns: Type) -> Value:
    """Calls a DuckDB function on emitted values, so that one translation can build on another."""
    types = tuple([arg.type for arg in args])
    if TIMESTAMPTZ_NS in types:
        return Value(_in_microseconds(name, args, returns), returns)
    overload = find_overload(name, types)
    storage(returns)
    for arg in () if overload.handles_null else args:
        if arg.literal and arg.literal.value is None:
            return constant(returns, None)
    keywords = {"returns": returns} if overload.wants_type else {}
    try:
        result = sharing(args, lambda values: overload.translate(*values, **keywords))
    except Unsupported as error:
        raise TranspilationError(name, error.reason, hint=error.hint) from None
    if result.nullable and FUNCTIONS[name].total and not any(arg.nullable for arg in args):
        result = result.knowing(nullable=False, sparse=result.sparse)
    return result if isinstance(result, Value) and result.type == returns else Value(result, returns)


def _in_microseconds(name: str, args: Sequence[Any], returns: Type) -> Value:
    """BigQuery's instants are whole microseconds, on which a function of TIMESTAMPTZ_NS is that of TIMESTAMPTZ."""
    ignores_zone = name == "strftime" or returns.id in ("TIMESTAMP_S", "TIMESTAMP_MS")
    if ignores_zone and current.get().time_zone != "UTC":
        reason = "For TIMESTAMPTZ_NS DuckDB ignores the session's time zone here."
        raise TranspilationError(name, reason, hint="cast it to TIMESTAMPTZ first")
    coarse = [copy(arg) for arg in args]
    for arg in coarse:
        arg.type = TIMESTAMPTZ if arg.type == TIMESTAMPTZ_NS else arg.type
    return apply(name, coarse, TIMESTAMPTZ if returns == TIMESTAMPTZ_NS else returns)


def sharing(args: Sequence[Value], translate: Callable[[Sequence[Value]], Sql]) -> Sql:
    """Names each large argument once if the translation repeats it, so that nested calls grow linearly."""
    direct = translate(args)
    large = [arg.size for arg in args if arg.size > SMALL]
    if not large or direct.size < sum(large) + min(large):
        return direct
    named = [arg.standing_for(variable()) if arg.size > SMALL else arg for arg in args]
    body = translate(named)
    if direct.size - body.size <= sum(large):
        return direct
    return bind([(name, arg) for name, arg in zip(named, args, strict=True) if name is not arg], body)
