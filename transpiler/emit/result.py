"""Emits the outermost SELECT, in a form that BigQuery can return and `Query.restore` can read."""

from __future__ import annotations

import re

from msgspec import Struct
from sqlglot import exp

from transpiler import limits
from transpiler.emit.context import Context, current
from transpiler.emit.generator import generate
from transpiler.emit.relations import RelationEmitter
from transpiler.emit.select import Names, Select, Stage
from transpiler.emit.sql import Elements, Sql, fn, if_, let, struct, words
from transpiler.emit.values import Value
from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.usage import Usage
from transpiler.query import Parameter, Scan
from transpiler.types import HUGEINT, LISTS, Type, contains

_PLAIN_FIELD = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class Emitted(Struct, frozen=True):
    sql: str
    parameters: tuple[Parameter, ...]
    scans: tuple[Scan, ...]
    root: rel.Root
    """The plan that was printed."""


def emit_query(root: rel.Root) -> Emitted:
    context = Context(root.time_zone)
    token = current.set(context)
    try:
        text = generate(_tree(root))
    finally:
        current.reset(token)
    if len(text) > limits.QUERY_CHARACTERS:
        raise limits.too_large(f"{limits.QUERY_CHARACTERS:,} characters as GoogleSQL")
    # A translation may read a parameter's value, such as a pattern, and never write the parameter itself.
    parameters = tuple(each for each in context.parameters.values() if f"@{each.name}" in text)
    return Emitted(text, parameters, tuple(context.scans), root)


def _tree(root: rel.Root) -> exp.Expr:
    usage, encode = Usage(root), root.encode
    tables = [node.path[0] for node in usage.needed if isinstance(node, rel.Read)]
    emitter = RelationEmitter(usage, {*tables, *root.names, *(column.name for column in usage.reads)})
    encodes = encode and any(_needs_encoding(column.type) for column in root.columns)
    select = _outermost(root, emitter, encodes)
    scope = Names()
    outputs = [
        (scope.fresh(name), _returned(_narrowed(select.values[c], select), encode))
        for c, name in zip(root.columns, root.names, strict=True)
    ]
    query = emitter.finish(select, outputs)
    if emitter.ctes:
        query.set("with_", exp.With(expressions=emitter.ctes, recursive=emitter.recursive))
    return query


def _outermost(root: rel.Root, emitter: RelationEmitter, encodes: bool) -> Select:
    node = root.relation
    if not encodes and (not root.order or (isinstance(node, rel.Fetch) and node.order == root.order)):
        return emitter.emit(node)
    if not encodes:
        return emitter.sorted(node, root.order, set(root.columns))
    select = emitter.emit(node)
    if select.stage > Stage.SOURCE or select.closed:
        select = emitter.wrap(select, node)
    select.order = root.order
    return select


def _narrowed(value: Value, select: Select) -> Value:
    """A count that DuckDB widens to HUGEINT is the same number as an INT64."""
    is_measure = select.grouped and all(value.node is not key.node for key in select.keys)
    return (
        Value(value.narrower, value.type)
        if is_measure and value.type == HUGEINT and value.narrower is not None
        else value
    )


def _returned(value: Value, encode: bool) -> Sql:
    if encode:
        return _encoded(value)
    if value.sparse and contains(value.type, LISTS):
        reason = "BigQuery cannot return a list that holds a NULL, and this one may."
        hint = (
            "run it through the gateway, which carries such lists, or leave the NULLs out with FILTER (x IS NOT NULL)"
        )
        raise TranspilationError("ListResult", reason, hint=hint)
    return value


def _needs_encoding(type_: Type) -> bool:
    odd_names = not all(map(_PLAIN_FIELD.fullmatch, type_.names))
    return type_.id in ("LIST", "INTERVAL") or odd_names or any(map(_needs_encoding, type_.children))


def _encoded(value: Value) -> Sql:
    """BigQuery returns a NULL array as an empty one, fails on a NULL element, and streams no intervals.

    So a list travels as a struct of an array of structs, and an interval as a struct of its three parts.
    """
    if not _needs_encoding(value.type):
        return value
    return let(value, lambda named: if_(named.is_null(), None, _encoded_parts(value.standing_for(named))))


def _encoded_parts(value: Value) -> Sql:
    if value.type.id == "STRUCT":
        return struct((f"f{index}", _encoded(member)) for index, member in enumerate(value.members()))
    if value.type.id == "LIST":
        each = Elements(value)
        return struct([("items", each.collect(struct([("item", _encoded(Value(each.value, value.type.element)))])))])

    def part(name: str) -> Sql:
        return fn.EXTRACT(words(f"{name} FROM ", value))

    seconds = (part("HOUR") * 60 + part("MINUTE")) * 60 + part("SECOND")
    return struct(
        [
            ("months", part("YEAR") * 12 + part("MONTH")),
            ("days", part("DAY")),
            ("micros", seconds * 1_000_000 + part("MICROSECOND")),
        ]
    )
