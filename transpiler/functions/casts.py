"""CAST and TRY_CAST: the dispatch, and casts between numbers. Other families declare their own with `casts`."""

from __future__ import annotations

from sqlglot import exp

from transpiler.emit.sql import Sql, cast, fn, if_, let, sql, widened
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.registry import CASTS, casts, scalar
from transpiler.types import (
    ANY,
    BOOLEAN,
    DECIMALS,
    DOUBLE,
    EXACT,
    FLOAT,
    FLOATS,
    INTEGER_RANGES,
    INTEGERS,
    JSON,
    NULL,
    NUMBERS,
    Type,
    storage,
)


def convert(x: Value, target: Type, safe: bool = False) -> Value:
    """DuckDB's cast of an emitted value."""
    if x.type == target:
        return x
    if x.type == NULL:
        nothing = constant(target, None)
        if x.literal or isinstance(x.node, exp.Null):
            return nothing
        # error() has this type too, so the value must still be computed.
        return Value(if_(x.is_null(), nothing, fn.ERROR("not NULL")).knowing(sparse=False), target)
    for sources, targets, translate in CASTS:
        if x.type.id in sources and target.id in targets:
            converted = Value(translate(x, target, safe), target)
            converted.cast_from = x.type
            converted.nullable &= x.nullable or safe or x.type == JSON
            return converted
    hint = "BigQuery has no 32-bit floats: use DOUBLE" if FLOAT in (x.type, target) else None
    raise Unsupported(f"From {x.type} to {target} it has no translation that is proven to give DuckDB's answer.", hint)


@scalar("cast", ANY, strict=True)
def _cast(x: Value, *, returns: Type) -> Sql:
    return convert(x, returns)


@scalar("try_cast", ANY, strict=True)
def _try_cast(x: Value, *, returns: Type) -> Sql:
    return convert(x, returns, safe=True)


def stored(x: Sql, held_as: str, target: Type) -> Sql:
    """An exact number that GoogleSQL holds as `held_as`, in the storage type of `target`."""
    wanted = storage(target)
    if wanted == held_as:
        return x
    return widened(x, wanted, held_as) if held_as == "INT64" or wanted == "BIGNUMERIC" else cast(x, wanted)


def _unscaled_range(type_: Type) -> range:
    return INTEGER_RANGES.get(type_.id) or range(1 - 10**type_.width, 10**type_.width)


def _wide(unscaled: int, scale: int = 0) -> Sql:
    return constant(Type("DECIMAL", 38 + scale, scale), unscaled)


def fitted(x: Sql, held_as: str, target: Type, safe: bool) -> Sql:
    """An exact number that already has the target's scale. Out of range DuckDB raises, or TRY_CAST gives NULL."""
    if not safe:
        return stored(x, held_as, target)
    bounds = _unscaled_range(target)
    low, high = (_wide(end, target.scale) for end in (bounds.start, bounds.stop - 1))
    return let(x, lambda x: if_(x.between(low, high), stored(x, held_as, target)))


@casts(EXACT, EXACT)
def _between_exact(x: Value, target: Type, safe: bool) -> Sql:
    source, wanted = _unscaled_range(x.type), _unscaled_range(target)
    if target.scale >= x.type.scale:
        factor = 10 ** (target.scale - x.type.scale)
        always_fits = source.start * factor in wanted and (source.stop - 1) * factor in wanted
        return fitted(x, storage(x.type), target, safe and not always_fits)
    if not safe and storage(target) == "INT64":  # both round halves away from zero
        return cast(x, "INT64")
    return fitted(fn.ROUND(x, target.scale), storage(x.type), target, safe)


@casts(EXACT, DOUBLE)
def _exact_to_double(x: Value, target: Type, safe: bool) -> Sql:
    return stored(x, storage(x.type), target).knowing(nullable=x.nullable)


@casts(FLOAT, DOUBLE)
def _float_to_double(x: Value, target: Type, safe: bool) -> Sql:
    return x


def round_half_even(x: Sql) -> Sql:
    if isinstance(x.node, exp.Anonymous) and x.node.this in ("TRUNC", "FLOOR", "CEIL") and len(x.node.expressions) == 1:
        return x
    return if_(fn.ABS(x - fn.TRUNC(x)).eq(0.5), 2 * fn.ROUND(x / 2), fn.ROUND(x))


@casts(FLOATS, INTEGERS)
def _float_to_integer(x: Value, target: Type, safe: bool) -> Sql:
    if not safe:
        return cast(round_half_even(x), storage(target))
    return fitted(cast(round_half_even(x), "BIGNUMERIC", safe=True), "BIGNUMERIC", target, safe)


@casts(FLOATS, DECIMALS)
def _double_to_decimal(x: Value, target: Type, safe: bool) -> Sql:
    """DuckDB scales in floating point, rounds, and takes that whole number as the digits."""
    scaled = fn.ROUND(x * float(f"1e{target.scale}"))
    digits = cast(if_(fn.ABS(x) < 1e39, scaled) if safe else scaled, "BIGNUMERIC", safe=safe)
    return fitted(digits / _wide(10**target.scale), "BIGNUMERIC", target, safe)


@casts(BOOLEAN, NUMBERS)
def _boolean_to_number(x: Value, target: Type, safe: bool) -> Sql:
    number = cast(x, "INT64").knowing(nullable=x.nullable)
    return fitted(number, "INT64", target, safe and target.id == "DECIMAL")


@casts(NUMBERS, BOOLEAN)
def _number_to_boolean(x: Value, target: Type, safe: bool) -> Sql:
    return x.ne(sql(0))
