"""Turns each kind of check into one aggregate, so that all checks on a table can share a SELECT."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from gateway import GatewayError, TranspilationError, connect
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import enclosed, has_window, literal, to_decimal, type_name
from gateway.checks.quality.suite import Check, Range, Reference, table_key
from gateway.checks.quality.tables import CheckedTable
from gateway.checks.quality.thresholds import NO_ROW, Threshold, Unit
from gateway.core.names import folded, mentions
from gateway.core.text import sql_name, sql_text
from transpiler import CHECKING

_ALL_ROWS = re.compile(r"\(*count\((\*|1|)\)\)*", re.IGNORECASE)
_CLOCK_SKEW = {"DATE": "14 HOUR", "TIMESTAMP": "5 MINUTE", "TIMESTAMPTZ": "5 MINUTE"}
"""How far ahead a feed may run. Another zone's day begins up to 14 hours sooner."""
_ALIASED = re.compile(r'(.*\S)\s+AS\s+(?:(\w+)|"([^"]+)")', re.IGNORECASE | re.DOTALL)


class Key(NamedTuple):
    """One expression of a check's `by`."""

    identity: str
    """What its spellings share."""
    sql: str
    label: str
    position: int
    column: str = ""


@dataclass(frozen=True)
class Metric:
    name: str
    table: CheckedTable
    sql: str
    unit: Unit = "number"
    rows: str | None = None
    """A condition that picks the rows at fault, if some can be."""
    layers: tuple[tuple[str, ...], ...] = ()
    """Columns to compute first, each layer from those before it, as a window cannot stand inside an aggregate."""
    join: str | None = None
    """A join that `sql` and `rows` need. It neither adds nor drops rows."""
    at: str | None = None
    """An aggregate that says where the finding lies, as a struct."""
    covered: str | None = None
    """An aggregate that is 0 if there was nothing to check."""
    where: str | None = None
    keys: tuple[Key, ...] = ()
    limits: tuple[Threshold, ...] = ()
    has_validator: bool = False

    @property
    def outputs(self) -> dict[str, str]:
        outputs = {"value": self.sql, "covered": self.covered, "at": self.at}
        return {name: sql for name, sql in outputs.items() if sql}


def declared_metric(check: Check, table: CheckedTable) -> Metric:
    name, unit = check.name, check.measured_unit
    if check.metric:
        return of_the_data(Metric(name, table, enclosed(check.metric), unit))
    if check.row_count:
        return Metric(name, table, "count(*)", unit)
    if check.freshness:
        return _freshness(check, table, table.column(check.freshness))
    if check.unique:
        return in_unit(repeats(check, table, check.unique), unit)
    if check.references:
        return in_unit(orphans(name, table, check.references, table.tables[check.references.table]), unit)
    return in_unit(of_the_data(rows_where(name, table, _broken_rule(check, table))), unit)


def scoped(metric: Metric, check: Check, has_validator: bool) -> Metric:
    """With the check's `where` and `by`."""
    # That no row meets a condition is what a count of them is there to find.
    needs_rows = check.by or (check.where and not _ALL_ROWS.fullmatch(metric.sql))
    return replace(
        metric,
        covered=metric.covered or ("count(*)" if needs_rows else None),
        where=check.where and enclosed(check.where),
        keys=group_keys(check, metric.table),
        limits=tuple(check.levels.values()) or (NO_ROW,) * check.is_assertion,
        has_validator=has_validator,
    )


def group_keys(check: Check, table: CheckedTable) -> tuple[Key, ...]:
    """In an order that does not depend on the check's, so that the same keys share a scan."""
    keys, columns = [], {folded(column.name) for column in table.columns}
    for position, text in enumerate(check.by or ()):
        aliased = None if folded(text) in columns else _ALIASED.fullmatch(text.strip())
        expression, label = (aliased[1], aliased[2] or aliased[3]) if aliased else (text.strip(), text.strip())
        is_column = folded(expression) in columns or expression.isidentifier()
        sql = sql_name(table.column(expression).name) if is_column else enclosed(expression)
        label = table.column(expression).name if is_column and not aliased else label
        if not _names_a_column(sql, table):
            table.tables.bind(table.tables.statement(f"SELECT {sql} FROM {table.sql}"))  # names the nearest
            raise CheckError(f"`by` has {text}, which names no column of {table.name}.")
        keys.append(Key(sql if "'" in sql else " ".join(folded(sql).split()), sql, label, position))
    if len({key.label for key in keys}) < len(keys):
        raise CheckError("`by` has a name twice.")
    return tuple(key._replace(column=sql_name(f"by {index}")) for index, key in enumerate(sorted(keys)))


def of_the_data(metric: Metric) -> Metric:
    """Refuses one that names no column and gives one value for any number of rows, since it checks nothing."""
    if metric.layers or _ALL_ROWS.fullmatch(metric.sql) or _names_a_column(metric.sql, metric.table):
        return metric
    try:
        if metric.table.tables.gateway.table_names(f"SELECT {metric.sql}"):
            return metric
        sql = " UNION ALL ".join(f"SELECT {metric.sql}, count(*) FROM range({size})" for size in (0, 1, 2, 1000))
        with connect({}, engine="embedded", policy=CHECKING, timeout=10) as local:
            local.transpile(sql)  # what is refused never runs
            values = {str(value) for value, *_ in local.query(sql).rows()}
    except (GatewayError, TranspilationError):  # binding the real query says what is wrong
        return metric
    if len(values - {"None"}) < 2:
        raise CheckError("It does not depend on the table's rows, so it checks nothing.")
    return metric


def in_unit(count: Metric, unit: Unit) -> Metric:
    """A count of rows as it is, or as their share of all rows, which is NULL for an empty table."""
    if unit == "number":
        return count
    scale = " * 100" if unit == "percent" else ""
    return replace(count, sql=f"({count.sql}){scale} / nullif(count(*), 0)", unit=unit)


def rows_where(name: str, table: CheckedTable, condition: str) -> Metric:
    if not has_window(condition):
        return Metric(name, table, count_where(condition), rows=condition)
    alias = sql_name(f"counted by {name}")
    return Metric(name, table, count_where(alias), rows=alias, layers=((f"{condition} AS {alias}",),))


def repeats(check: Check, table: CheckedTable, columns: Sequence[str]) -> Metric:
    """The rows beyond the first of each key. As in a UNIQUE constraint, a key with a NULL repeats nothing."""
    keys = _names(table, columns)
    listed, present = ", ".join(keys), _all_present(keys)
    if len(keys) == 1:
        sql = f"count({listed}) - count(DISTINCT {listed})"
    else:
        sql = f"{count_where(present)} - count(DISTINCT ({listed})) FILTER ({present})"
    alike = ", ".join([*(key.column for key in group_keys(check, table)), listed])
    return Metric(check.name, table, sql, rows=f"{present} AND count(*) OVER (PARTITION BY {alike}) > 1")


def orphans(name: str, table: CheckedTable, reference: Reference, parent: CheckedTable) -> Metric:
    """The rows whose key is complete and missing from the parent."""
    parent_columns = reference.to or reference.column
    for own, other in zip(map(table.column, reference.column), map(parent.column, parent_columns), strict=True):
        # A cast could make two parent keys equal, and the join would then count a row twice in every check.
        if type_name(own.type) != type_name(other.type):
            raise CheckError(
                f"{table.name}.{own.name} is {type_name(own.type)} but {parent.name}.{other.name} is "
                f"{type_name(other.type)}. Write a `condition` that casts one of them."
            )
    keys = _names(table, reference.column)
    if parent is table and keys == _names(parent, parent_columns) and not reference.where:
        raise CheckError(f"It looks for {', '.join(reference.column)} in itself, which always passes. Give `to`.")
    # A checked table's filter picks the rows to check, and the others are still there to be referred to.
    picked = [None if table_key(parent.name) in table.tables.checked else parent.filter]
    condition = " AND ".join(filter(None, [*picked, reference.where and enclosed(reference.where)]))
    rows = f"{parent.sql} WHERE {condition}" if condition else parent.sql
    aliases = [sql_name(f"key {index} of {name}") for index in range(len(keys))]
    selected = ", ".join(
        f"{key} AS {alias}" for key, alias in zip(_names(parent, parent_columns), aliases, strict=True)
    )
    matches = " AND ".join(f"{key} = {alias}" for key, alias in zip(keys, aliases, strict=True))
    join = f"LEFT JOIN (SELECT DISTINCT {selected} FROM {rows}) AS {sql_name(f'keys of {name}')} ON {matches}"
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


def _freshness(check: Check, table: CheckedTable, column: pa.Field) -> Metric:
    """A value in the future is no sign of life, so only a `below` limit sees it."""
    if (type_ := type_name(column.type)) not in _CLOCK_SKEW:
        raise CheckError(f"Freshness needs a date or a timestamp, but {column.name} is {type_}.")
    name, skew = sql_name(column.name), "" if table.tables.clock else f" + INTERVAL {_CLOCK_SKEW[type_]}"
    now = table.tables.now
    is_past = f"{name} <= CAST({now}{skew} AS {type_})"
    latest = f"max({name}) FILTER ({is_past})"
    age, ahead = (f"epoch({now}) - epoch(CAST({each} AS TIMESTAMPTZ))" for each in (latest, f"max({name})"))
    if any(level.below for level in check.levels.values()):
        tests = [
            (level.crossing_sql(each, "seconds"), each) for level in check.levels.values() for each in (age, ahead)
        ]
        age = f"CASE {' '.join(f'WHEN {test} THEN {each}' for test, each in tests)} ELSE {age} END"
    place = f"{{{sql_text(column.name)}: {latest}, 'rows in the future': nullif({count_where(f'NOT {is_past}')}, 0)}}"
    return Metric(check.name, table, age, "seconds", at=place)


def count_where(condition: str) -> str:
    """DuckDB runs this faster than a FILTER clause, and unlike count_if it gives 0 for no rows."""
    return f"count(CASE WHEN {condition} THEN 1 END)"


def _names_a_column(sql: str, table: CheckedTable) -> bool:
    return any(folded(sql_name(each.name)) in folded(sql) or mentions(sql, each.name) for each in table.columns)


def _names(table: CheckedTable, columns: Sequence[str]) -> list[str]:
    return [sql_name(table.column(column).name) for column in columns]


def _all_present(columns: Sequence[str]) -> str:
    return " AND ".join(f"{column} IS NOT NULL" for column in columns)
