"""Structs, and rows, which are structs without field names."""

from __future__ import annotations

from transpiler.emit.sql import Sql, if_, struct
from transpiler.emit.values import Unsupported, Value, constant
from transpiler.functions.casts import convert
from transpiler.registry import casts, scalar
from transpiler.types import ANY, BIGINT, NESTED, STRUCTS, VARCHAR, Type, field_names


def _packed(fields: list[Value], type_: Type) -> Sql:
    sparse = any(field.sparse and field.type.id in NESTED for field in fields)
    return struct(zip(field_names(type_), fields, strict=True)).knowing(nullable=False, sparse=sparse)


@scalar("struct_pack", ANY, rest=ANY, strict=True, handles_null=True)
@scalar("row", ANY, rest=ANY, strict=True, handles_null=True)
def _pack(*fields: Value, returns: Type) -> Sql:
    return _packed(list(fields), returns)


@scalar("struct_insert", STRUCTS, rest=ANY, handles_null=True)
def _insert(x: Value, *added: Value, returns: Type) -> Sql:
    return _packed([*x.members(), *added], returns)


@scalar("struct_concat", STRUCTS, rest=STRUCTS, handles_null=True)
def _concatenated(*parts: Value, returns: Type) -> Sql:
    return _packed([member for part in parts for member in part.members()], returns)


def _position(type_: Type, name: str) -> int | None:
    return next((index for index, each in enumerate(type_.names) if each.lower() == name.lower()), None)


@scalar("struct_extract", STRUCTS, VARCHAR, strict=True)
def _by_name(x: Value, name: Value) -> Sql:
    if (position := _position(x.type, name.constant("The field's name"))) is None:
        raise Unsupported("The struct has no such field.")
    return x.member(position)


@scalar("struct_extract_at", STRUCTS, BIGINT, strict=True)
@scalar("struct_extract", STRUCTS, BIGINT)
def _by_position(x: Value, position: Value) -> Sql:
    return x.member(position.constant("The field's position") - 1)


@casts(STRUCTS, STRUCTS)
def _between_structs(x: Value, target: Type, safe: bool) -> Sql:
    """Named fields are matched by name, and one that the source lacks is NULL."""
    by_name = x.type.names and target.names
    positions = [_position(x.type, name) for name in target.names] if by_name else range(len(target.children))
    fields = [
        constant(child, None) if position is None else convert(x.member(position), child, safe)
        for position, child in zip(positions, target.children, strict=True)
    ]
    packed = _packed(fields, target)
    return if_(x.is_null(), None, packed).knowing(sparse=packed.sparse) if x.nullable else packed
