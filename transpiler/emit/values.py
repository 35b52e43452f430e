"""An emitted expression together with its DuckDB type, and literals of every type."""

from __future__ import annotations

import datetime as dt
from decimal import Decimal
from typing import Any

from transpiler.emit.context import current
from transpiler.emit.sql import Sql, array, cast, fn, sql, struct, word
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import Constant
from transpiler.query import Parameter
from transpiler.types import NESTED, Type, field_names, storage

_EPOCH = dt.datetime(1970, 1, 1)


class Unsupported(Exception):
    """Raised by a function's translation, which does not know the name it was called by."""

    def __init__(self, reason: str, hint: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.hint = hint


class Value(Sql):
    literal: Constant | None = None
    cast_from: Type | None = None

    def __init__(self, of: Sql, type_: Type) -> None:
        self.node, self.size, self.precedence = of.node, of.size, of.precedence
        self.nullable, self.sparse, self.narrower = of.nullable, of.sparse, of.narrower
        self.type = type_

    @property
    def known(self) -> Any:
        """The value, in the form that `Constant` holds, if it is a constant; else None."""
        return self.literal.value if self.literal else None

    def constant(self, what: str) -> Any:
        """The value, for an argument that must be a constant."""
        if self.literal is None:
            raise Unsupported(f"{what} must be a constant.")
        return self.literal.value

    def member(self, index: int) -> Value:
        """A struct's field."""
        field = self.field(field_names(self.type)[index])
        return Value(field.knowing(sparse=self.sparse), self.type.children[index])

    def members(self) -> list[Value]:
        return [self.member(index) for index in range(len(self.type.children))]

    def present(self) -> Value:
        """This value, on rows where it is known not to be NULL."""
        value = self.standing_for(self)
        value.nullable = False
        return value

    def standing_for(self, other: Sql) -> Value:
        """`other`, with all that is known of this value."""
        value = Value(other, self.type)
        value.nullable, value.sparse, value.literal = self.nullable, self.sparse, self.literal
        return value


def unmatched(x: Sql) -> Sql:
    """Raises for a rare value on which BigQuery cannot be made to give DuckDB's answer."""
    return fn.ERROR(fn.FORMAT("duckbq cannot give DuckDB's answer for %T", x))


def null(type_: Type) -> Sql:
    return cast(None, storage(type_)).knowing(sparse=False)


def constant(type_: Type, value: Any) -> Value:
    return of_constant(Constant(type_, value))


def of_constant(node: Constant) -> Value:
    spelled = _parameter(node) if node.parameter and node.value is not None else None
    value = Value(_literal(node.type, node.value) if spelled is None else spelled, node.type)
    value.literal, value.nullable = node, node.value is None
    value.sparse = node.type.id in NESTED and _has_null_element(node.type, node.value)
    return value


def _has_null_element(type_: Type, value: Any) -> bool:
    if value is None or not type_.children:
        return False
    if type_.id == "LIST":
        return any(item is None or _has_null_element(type_.element, item) for item in value)
    return any(map(_has_null_element, type_.children, value))


def _literal(type_: Type, value: Any) -> Sql:
    held_as = storage(type_)
    if value is None:
        return null(type_)
    if held_as in ("INT64", "FLOAT64", "STRING", "BOOL"):
        return sql(value)
    if type_.id == "LIST":
        return array(_literal(type_.element, item) for item in value) if value else word(f"{held_as}[]")
    if type_.id == "STRUCT":
        return struct(zip(field_names(type_), map(_literal, type_.children, value), strict=True))
    if held_as == "BYTES":
        return word("b'" + "".join(f"\\x{byte:02x}" for byte in value) + "'")
    if held_as == "INTERVAL":
        return _interval(*value)
    held = native(type_, value)
    return word(f"{held_as} '{held:f}'" if isinstance(held, Decimal) else f"{held_as} '{held}'")


def _interval(months: int, days: int, micros: int) -> Sql:
    if abs(months) > 120_000 or abs(days) > 3_660_000 or abs(micros) > 87_840_000 * 3_600_000_000:
        raise TranspilationError("Literal", "BigQuery holds intervals of up to 10,000 years.")
    seconds, fraction = divmod(abs(micros), 10**6)
    year_month = f"{'-' * (months < 0)}{abs(months) // 12}-{abs(months) % 12}"
    clock = (
        f"{'-' * (micros < 0)}{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}{f'.{fraction:06}' * bool(fraction)}"
    )
    return word(f"(INTERVAL '{year_month} {days} {clock}' YEAR TO SECOND)")


def native(type_: Type, value: Any) -> Any:
    """The Python object that stands for a scalar in BigQuery's client."""
    held_as = storage(type_)
    try:
        if held_as in ("NUMERIC", "BIGNUMERIC"):
            scale = type_.scale
            while scale and value % 10 == 0:
                value, scale = value // 10, scale - 1
            return Decimal(f"{value}e-{scale}")
        if held_as == "DATE":
            return _EPOCH.date() + dt.timedelta(days=value)
        if held_as == "TIME" and value >= 86_400_000_000:
            raise OverflowError
        if held_as in ("TIME", "DATETIME", "TIMESTAMP"):
            moment = _EPOCH + dt.timedelta(microseconds=value)
            return (
                moment.time()
                if held_as == "TIME"
                else moment.replace(tzinfo=dt.UTC if held_as == "TIMESTAMP" else None)
            )
    except OverflowError:
        reason = "BigQuery holds the years 1 to 9999, and times before 24:00."
        raise TranspilationError("Literal", reason) from None
    return value


def _parameter(node: Constant) -> Sql | None:
    """None for the types that the client cannot send, which stay literals."""
    is_list = node.type.id == "LIST"
    scalar = node.type.element if is_list else node.type
    if scalar.id in NESTED or scalar.id == "INTERVAL" or (is_list and (None in node.value or not node.value)):
        return None
    value = [native(scalar, item) for item in node.value] if is_list else native(scalar, node.value)
    parameters = current.get().parameters
    name, suffix = node.parameter or "", 1
    # One parameter can take several types, and be folded into other values.
    while repr(parameters.setdefault(name, wanted := Parameter(name, storage(scalar), value))) != repr(wanted):
        suffix += 1
        name = f"{node.parameter}_{suffix}"
    return word(f"@{name}")
