"""Sort and partition keys that behave as DuckDB's: NaN above every number, NULL wherever the query puts it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from transpiler.emit.sql import Sql, fn, if_, let, ordered
from transpiler.emit.values import Value
from transpiler.errors import TranspilationError
from transpiler.types import FLOATS, contains


class Key(NamedTuple):
    value: Value
    descending: bool = False
    nulls_first: bool = False


def sort_keys(keys: Iterable[Key], *, native_nulls: bool = False) -> list[Sql]:
    """With `native_nulls`, for an aggregate or a RANGE frame, where BigQuery cannot reverse its NULL order."""
    return [part for key in keys if key.value.literal is None for part in _parts(key, native_nulls)]


def constant_key() -> Sql:
    """For an order that must have a key. BigQuery reads a bare number as a column position."""
    return fn.ABS(0)


def _parts(key: Key, native_nulls: bool) -> list[Sql]:
    value, descending, nulls_first = key
    if value.type.id == "LIST":
        raise TranspilationError("ListOrder", "BigQuery cannot sort by a list.", hint="sort by its elements")
    if value.type.id == "STRUCT":  # inside it NULL is the largest value
        fields = (
            part for field in value.members() for part in _parts(Key(field, descending, descending), native_nulls)
        )
        return [ordered(value.is_null(), descending=nulls_first), *fields]
    leading, *rest = [fn.IS_NAN(value), value] if value.type.id in FLOATS else [value]
    following = [ordered(part, descending=descending) for part in rest]
    if not value.nullable or descending != nulls_first:
        return [ordered(leading, descending=descending), *following]
    if native_nulls:
        return [ordered(value.is_null(), descending=nulls_first), ordered(leading, descending=descending), *following]
    return [ordered(leading, descending=descending, nulls_first=nulls_first), *following]


def partition_keys(value: Value) -> list[Sql]:
    """Keys that are equal where DuckDB groups rows together. BigQuery partitions by no float, list or struct."""
    if value.type.id == "STRUCT":
        return [value.is_null(), *(key for field in value.members() for key in partition_keys(field))]
    return [identity_text(value) if value.type.id in FLOATS or value.type.id == "LIST" else value]


def identity_text(value: Value) -> Sql:
    """Text, never NULL, that is equal for two values exactly when they are not distinct."""
    if value.type.id in FLOATS:  # adding zero turns -0.0 into 0.0
        return let(value, lambda x: if_(fn.IS_NAN(x), "nan", fn.IFNULL(fn.FORMAT("%.17g", x + 0), "null")))
    if value.type.id == "STRUCT":
        return let(value, lambda x: _struct_identity(value.standing_for(x)))
    if contains(value.type, FLOATS | {"INTERVAL"}):
        raise TranspilationError(f"Type {value.type}", "Equal values of this type can be written differently.")
    return fn.TO_JSON_STRING(value)


def _struct_identity(value: Value) -> Sql:
    return if_(value.is_null(), "null", fn.TO_JSON_STRING(fn.STRUCT(*map(identity_text, value.members()))))
