"""Emits the outermost SELECT, in a form that BigQuery can return and `Query.restore` can read."""

from __future__ import annotations

from msgspec import Struct
from sqlglot import exp

from transpiler import limits
from transpiler.emit.context import Context, current
from transpiler.emit.encoding import encoded, needs_encoding
from transpiler.emit.generator import generate, make
from transpiler.emit.relations import RelationEmitter
from transpiler.emit.select import Names, Select, Stage
from transpiler.emit.sql import Sql
from transpiler.emit.values import Value
from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.usage import Usage
from transpiler.query import Parameter, Scan
from transpiler.types import HUGEINT, LISTS, contains


class Emitted(Struct, frozen=True):
    sql: str
    parameters: tuple[Parameter, ...]
    scans: tuple[Scan, ...]
    root: rel.Root
    """The plan that was printed."""


def emit_query(root: rel.Root) -> Emitted:
    context = Context(root.time_zone, root.encode)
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
    encodes = encode and any(needs_encoding(column.type) for column in root.columns)
    select = _outermost(root, emitter, encodes)
    scope = Names()
    outputs = [
        (scope.fresh(name), _returned(_narrowed(select.values[c], select), encode))
        for c, name in zip(root.columns, root.names, strict=True)
    ]
    query = emitter.finish(select, outputs)
    if emitter.ctes:
        query.args["with_"] = make(exp.With, expressions=emitter.ctes, recursive=emitter.recursive)
    return query


def _outermost(root: rel.Root, emitter: RelationEmitter, encodes: bool) -> Select:
    node = root.relation
    if not encodes and not root.order:
        return emitter.emit(node)
    if not encodes and isinstance(node, rel.Fetch) and node.order == root.order:
        return emitter.limited(node, set(root.columns))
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
        return encoded(value)
    if value.sparse and contains(value.type, LISTS):
        reason = "BigQuery cannot return a list that holds a NULL, and this one may."
        hint = (
            "run it through the gateway, which carries such lists, or leave the NULLs out with FILTER (x IS NOT NULL)"
        )
        raise TranspilationError("ListResult", reason, hint=hint)
    return value
