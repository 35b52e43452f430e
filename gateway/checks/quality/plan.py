"""The SQL that runs: one SELECT for each table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from gateway import Gateway, TableNotFoundError, TranspilationError
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import has_window
from gateway.checks.quality.metrics import Metric
from gateway.checks.quality.tables import POLICY, CheckedTable
from gateway.core.names import parse_name
from gateway.core.text import sql_name


@dataclass(frozen=True)
class QueryGroup:
    table: CheckedTable
    metrics: tuple[Metric, ...]

    @property
    def sql(self) -> str:
        """Gives one row: each metric, then the row count, which also makes DuckDB reject what is no aggregate."""
        columns = [*(f"{metric.sql} AS {sql_name(metric.name)}" for metric in self.metrics), "count(*)"]
        windows = [metric.window for metric in self.metrics if metric.window]
        joins = [metric.join for metric in self.metrics if metric.join]
        return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {_source(self.table, windows, joins)}"

    def halves(self) -> tuple[QueryGroup, QueryGroup]:
        middle = len(self.metrics) // 2
        return QueryGroup(self.table, self.metrics[:middle]), QueryGroup(self.table, self.metrics[middle:])

    def bind(self, gateway: Gateway) -> pa.Schema:
        """The result's schema if the transpiler accepts the query, else a `CheckError`. Runs nothing."""
        try:
            schema = gateway.transpile(self.sql, policy=POLICY, encode=True).schema
        except TranspilationError as error:
            raise CheckError(describe_refusal(error)) from error
        if len(schema) != len(self.metrics) + 1:
            raise CheckError("It must give one value, not one for each of several columns.")
        return schema


@dataclass(frozen=True)
class DQPlan:
    groups: tuple[QueryGroup, ...]
    location: str | None = None
    """Where the model's part of it is stored, if the suite has prompts."""


def group_metrics(gateway: Gateway, metrics: Iterable[Metric]) -> tuple[tuple[QueryGroup, ...], dict[str, str]]:
    """One group for each table, without the metrics that are refused; and why each of those is."""
    by_table: dict[CheckedTable, list[Metric]] = {}
    for metric in metrics:
        by_table.setdefault(metric.table, []).append(metric)
    groups = []
    refusals: dict[str, str] = {}
    for table, members in by_table.items():
        refusals |= _refusals(gateway, QueryGroup(table, tuple(members)))
        if accepted := tuple(metric for metric in members if metric.name not in refusals):
            groups.append(QueryGroup(table, accepted))
    return tuple(groups), refusals


def _refusals(gateway: Gateway, group: QueryGroup) -> dict[str, str]:
    try:
        group.bind(gateway)
    except CheckError as error:
        if len(group.metrics) == 1:
            return {group.metrics[0].name: str(error)}
        return {name: reason for half in group.halves() for name, reason in _refusals(gateway, half).items()}
    return {}


def sample_sql(metric: Metric, limit: int) -> str:
    assert metric.rows
    source = _source(metric.table, [], [metric.join] if metric.join else [])
    clause = "QUALIFY" if has_window(metric.rows) else "WHERE" if metric.join or not metric.table.filter else "AND"
    return f"SELECT {_columns(metric.table)}\nFROM {source}\n{clause} ({metric.rows})\nLIMIT {limit:d}"


def describe_refusal(error: TranspilationError) -> str:
    """Without the fallback, which is advice for queries."""
    plain = isinstance(error, TableNotFoundError) or type(error) is not TranspilationError
    reason = error.reason if plain else f"Unsupported construct: {error.construct}. {error.reason}"
    return f"{reason} Hint: {error.hint}" if error.hint else reason


def _source(table: CheckedTable, windows: list[str], joins: list[str]) -> str:
    """The filter stays next to the table, where it can prune partitions."""
    source = f"{table.sql}\nWHERE {table.filter}" if table.filter else table.sql
    if windows or (joins and table.filter):
        alias = sql_name(parse_name(table.name)[-1])
        source = f"(SELECT {', '.join([_columns(table), *windows])}\nFROM {source}) AS {alias}"
    return "\n".join([source, *joins])


def _columns(table: CheckedTable) -> str:
    return ", ".join(sql_name(column.name) for column in table.portable_columns)
