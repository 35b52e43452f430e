"""Turns each kind of check into one aggregate, so that all checks on a table can share a SELECT."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import enclosed, has_window, literal, to_decimal, type_name
from gateway.checks.quality.suite import Check, Range, Reference
from gateway.checks.quality.tables import CheckedTable, Tables
from gateway.checks.quality.thresholds import Unit
from gateway.core.text import sql_name, sql_text


@dataclass(frozen=True)
class Metric:
    name: str
    table: CheckedTable
    sql: str
    unit: Unit = "number"
    rows: str | None = None
    """If it counts rows: a condition that picks them, for samples."""
    window: str | None = None
    """A column that `sql` needs computed first, as a window cannot stand inside an aggregate."""
    join: str | None = None
    """A join that `sql` and `rows` need. It neither adds nor drops rows."""


def declared_metric(check: Check, table: CheckedTable, tables: Tables) -> Metric:
    name, unit = check.name, check.measured_unit
    if check.metric:
        return Metric(name, table, enclosed(check.metric), unit)
    if check.row_count:
        return Metric(name, table, "count(*)", unit)
    if check.freshness:
        return Metric(name, table, _age(table.column(check.freshness)), unit)
    if check.unique:
        return in_unit(repeats(name, table, check.unique), unit)
    if check.references:
        return in_unit(orphans(name, table, check.references, tables[check.references.table]), unit)
    return in_unit(rows_where(name, table, _broken_rule(check, table)), unit)


def in_unit(count: Metric, unit: Unit) -> Metric:
    """A count of rows as it is, or as their share of all rows, which is NULL for an empty table."""
    if unit == "number":
        return count
    scale = " * 100" if unit == "percent" else ""
    return replace(count, sql=f"({count.sql}){scale} / nullif(count(*), 0)", unit=unit)


def rows_where(name: str, table: CheckedTable, condition: str) -> Metric:
    if not has_window(condition):
        return Metric(name, table, _count(condition), rows=condition)
    alias = sql_name(f"counted by {name}")
    return Metric(name, table, _count(alias), rows=condition, window=f"{condition} AS {alias}")


def repeats(name: str, table: CheckedTable, columns: Sequence[str]) -> Metric:
    """The rows beyond the first of each key. As in a UNIQUE constraint, a key with a NULL repeats nothing."""
    keys = _names(table, columns)
    listed, present = ", ".join(keys), _all_present(keys)
    if len(keys) == 1:
        sql = f"count({listed}) - count(DISTINCT {listed})"
    else:
        sql = f"{_count(present)} - count(DISTINCT ({listed})) FILTER ({present})"
    return Metric(name, table, sql, rows=f"{present} AND count(*) OVER (PARTITION BY {listed}) > 1")


def orphans(name: str, table: CheckedTable, reference: Reference, parent: CheckedTable) -> Metric:
    """The rows whose key is complete and missing from the parent, which is read whole."""
    parent_columns = reference.to or reference.column
    for own, other in zip(map(table.column, reference.column), map(parent.column, parent_columns), strict=True):
        # A cast could make two parent keys equal, and the join would then count a row twice in every check.
        if type_name(own.type) != type_name(other.type):
            raise CheckError(
                f"{table.name}.{own.name} is {type_name(own.type)} but {parent.name}.{other.name} is "
                f"{type_name(other.type)}. Write a `condition` that casts one of them."
            )
    keys = _names(table, reference.column)
    aliases = [sql_name(f"key {index} of {name}") for index in range(len(keys))]
    selected = ", ".join(
        f"{key} AS {alias}" for key, alias in zip(_names(parent, parent_columns), aliases, strict=True)
    )
    matches = " AND ".join(f"{key} = {alias}" for key, alias in zip(keys, aliases, strict=True))
    join = f"LEFT JOIN (SELECT DISTINCT {selected} FROM {parent.sql}) AS {sql_name(f'keys of {name}')} ON {matches}"
    return replace(rows_where(name, table, f"{_all_present(keys)} AND {aliases[0]} IS NULL"), join=join)


def _broken_rule(check: Check, table: CheckedTable) -> str:
    if check.not_null:
        return " OR ".join(f"{column} IS NULL" for column in _names(table, check.not_null))
    if check.range:
        return _out_of_range(check.range, table.column(check.range.column))
    if check.accepted_values:
        column = table.column(check.accepted_values.column)
        values = ", ".join(literal(value, column) for value in check.accepted_values.values)
        return f"{sql_name(column.name)} NOT IN ({values})"
    if check.pattern:
        column = table.column(check.pattern.column)
        if (held := type_name(column.type)) != "VARCHAR" and not pa.types.is_null(column.type):
            # Its text would be DuckDB's spelling, and not that of a CSV file whose types were guessed.
            raise CheckError(f"A pattern needs text, but {column.name} is {held}. Write a `condition` that casts it.")
        return f"NOT regexp_full_match({sql_name(column.name)}, {sql_text(check.pattern.regex)})"
    assert check.condition
    return f"{enclosed(check.condition)} IS NOT TRUE"


def _out_of_range(bounds: Range, column: pa.Field) -> str:
    name = sql_name(column.name)
    given = {operator: bound for operator, bound in (("<", bounds.min), (">", bounds.max)) if bound is not None}
    if type_name(column.type) == "VARCHAR" and all(to_decimal(bound) is not None for bound in given.values()):
        raise CheckError(
            f"{column.name} holds text, in which '10' comes before '9'. Write a `condition` that casts it."
        )
    tests = [f"{name} {operator} {literal(bound, column)}" for operator, bound in given.items()]
    if pa.types.is_floating(column.type) and bounds.max is None:
        tests.append(f"isnan({name})")  # to DuckDB, NaN is above every number
    return " OR ".join(tests)


def _age(column: pa.Field) -> str:
    if type_name(column.type) not in ("DATE", "TIMESTAMP", "TIMESTAMPTZ"):
        raise CheckError(f"Freshness needs a date or a timestamp, but {column.name} is {type_name(column.type)}.")
    return f"epoch(now()) - epoch(CAST(max({sql_name(column.name)}) AS TIMESTAMPTZ))"


def _count(condition: str) -> str:
    """DuckDB runs this faster than a FILTER clause, and unlike count_if it gives 0 for no rows."""
    return f"count(CASE WHEN {condition} THEN 1 END)"


def _names(table: CheckedTable, columns: Sequence[str]) -> list[str]:
    return [sql_name(table.column(column).name) for column in columns]


def _all_present(columns: Sequence[str]) -> str:
    return " AND ".join(f"{column} IS NOT NULL" for column in columns)
