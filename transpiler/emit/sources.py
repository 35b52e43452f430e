"""What a SELECT can read from: a table, an earlier SELECT, or literal rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from transpiler.emit.context import current
from transpiler.emit.encoding import column_name, decoded
from transpiler.emit.expressions import emit
from transpiler.emit.generator import identifier, quote
from transpiler.emit.select import Names, Select
from transpiler.emit.sql import Sql, array, call, fn, if_, sql, struct, widened, word
from transpiler.emit.values import Value, native, null
from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.expressions import MIRRORED, Call, Column, Constant, Expression
from transpiler.query import Scan
from transpiler.types import DATE, JSON, NESTED, TIMESTAMPTZ, WIDE_INTEGERS, Type, contains, storage


def table(node: rel.Read, alias: str) -> Select:
    path = ".".join(node.path)
    spelled = identifier(path) if len(node.path) == 1 else quote(path, "`")
    names = [column_name(column.name) if node.stored else column.name for column in node.columns]
    for name in names:
        if name.startswith("$"):
            raise TranspilationError(f"Column {name}", "GoogleSQL cannot read a name that starts with $.")
    current.get().scans.append(
        Scan(path, tuple(column.name for column in node.columns), (), node.partition, _ranges(node))
    )
    if node.as_of:
        spelled = f"(SELECT * FROM {spelled} FOR SYSTEM_TIME AS OF TIMESTAMP '{node.as_of}')"
    select = Select()
    for column, raw in zip(node.columns, select.read_from(word(spelled).node, alias, names), strict=True):
        if node.stored and column.type.id not in WIDE_INTEGERS:
            value = decoded(raw, column.type)
            select.computes |= value is not raw
        else:  # BigQuery stores no NULL element in an array, but a local table can
            value = _stored(raw, column.type).knowing(nullable=column.nullable, sparse=current.get().encodes)
        select.values[column] = Value(value, column.type)
    return select


def _ranges(node: rel.Read) -> tuple[tuple[Any, Any], ...] | None:
    if node.ranges is None:
        return None
    (type_,) = (column.type for column in node.columns if column.name == node.partition)

    def value(end: int | None) -> Any:
        return None if end is None else native(type_, end)

    return tuple((value(low), value(high)) for low, high in node.ranges)


def _stored(column: Sql, type_: Type) -> Sql:
    held_as = storage(type_)
    if type_ == JSON:
        return if_(column.is_null(), None, fn.TO_JSON_STRING(column))
    if type_.id in NESTED and contains(type_, frozenset({"JSON"})):
        raise TranspilationError(f"Type {type_}", "JSON inside a list or a struct is not translated.")
    if type_.id in WIDE_INTEGERS:  # whichever number type the table has
        return widened(column, held_as)
    return column


def note_filters(conditions: Sequence[Expression]) -> None:
    """Records, for the latest scan, the columns whose filters can prune partitions."""
    scans = current.get().scans
    names = dict.fromkeys(name for condition in conditions for name in _pruning(condition))
    scans[-1] = replace(scans[-1], pruning_columns=tuple(names))


def _pruning(condition: Expression) -> list[str]:
    if not isinstance(condition, Call):
        return []
    if condition.name in ("and", "or"):
        parts = list(map(_pruning, condition.args))
        return [
            name for part in parts for name in part if condition.name == "and" or all(name in each for each in parts)
        ]
    variables = [arg for arg in condition.args if not isinstance(arg, Constant)]
    if condition.name == "!=" or condition.name not in (*MIRRORED, "in", "in_list", "is_null") or len(variables) != 1:
        return []
    operand = variables[0]
    while isinstance(operand, Call) and _prunes_through(operand):
        operand = next(arg for arg in operand.args if not isinstance(arg, Constant))
    return [operand.name] if isinstance(operand, Column) else []


def _prunes_through(call: Call) -> bool:
    """Whether it is emitted as DATE, EXTRACT(YEAR), TIMESTAMP_TRUNC, TIMESTAMP_ADD or one of their kin.

    https://cloud.google.com/bigquery/docs/querying-partitioned-tables
    """
    in_utc = current.get().time_zone == "UTC"
    match call.name, call.args:
        case ("cast", (Column(type=source),)) if source == TIMESTAMPTZ:
            return call.type == DATE
        case ("year", (Column(type=source),)):
            return source in (DATE, TIMESTAMPTZ)
        case ("date_trunc", (Constant(value=part), Column() | Call())):
            return call.type == TIMESTAMPTZ and in_utc and str(part).lower()[:3] not in ("dec", "cen", "mil")
        case ("+" | "-", (Column() | Call(), Constant(value=(months, days, _)))):
            return call.type == TIMESTAMPTZ and not months and (in_utc or not days)
        case ("+" | "-", (Column() | Call(), Constant())):
            return call.type == DATE
    return False


def derived(source: exp.Expr, alias: str, columns: Mapping[Column, tuple[str, Value]]) -> Select:
    select = Select()
    references = select.read_from(source, alias, (name for name, _ in columns.values()))
    for (column, (_, value)), reference in zip(columns.items(), references, strict=True):
        select.values[column] = Value(reference.knowing(nullable=value.nullable, sparse=value.sparse), column.type)
    return select


def values(node: rel.Values, alias: str) -> Select:
    rows = [[emit(item, {}) for item in row] for row in node.rows]
    if len(rows) <= 1:
        select = Select()
        only = rows[0] if rows else [Value(null(column.type), column.type) for column in node.columns]
        select.values, select.computes = dict(zip(node.columns, only, strict=True)), True
        select.where = [] if rows else [sql(False)]
        return select
    if not node.columns:
        return derived(fn.UNNEST(array([1] * len(rows))).node, alias, {})
    scope = Names()
    names = [scope.fresh(column.name) for column in node.columns]
    rest = (call("STRUCT" if len(names) == 1 else "", *row) for row in rows[1:])
    source = fn.UNNEST(array([struct(zip(names, rows[0], strict=True)), *rest]))
    facts = [
        Value(source.knowing(nullable=any(v.nullable for v in each), sparse=any(v.sparse for v in each)), each[0].type)
        for each in zip(*rows, strict=True)
    ]
    return derived(source.node, alias, dict(zip(node.columns, zip(names, facts, strict=True), strict=True)))
