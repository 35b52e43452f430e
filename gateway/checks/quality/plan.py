"""The SQL that runs: one SELECT for each table and `by`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import has_window
from gateway.checks.quality.metrics import Metric
from gateway.checks.quality.rewriting import CannotRestrictError, restricted
from gateway.checks.quality.tables import CheckedTable
from gateway.core.names import parse_name
from gateway.core.text import sql_name


@dataclass(frozen=True)
class QueryGroup:
    """Metrics on one table, with the same keys."""

    table: CheckedTable
    metrics: tuple[Metric, ...]

    @property
    def keys(self) -> list[str]:
        return [key.column for key in self.metrics[0].keys] if self.metrics else []

    @cached_property
    def sql(self) -> str:
        """Without keys, one row: each metric's outputs and the row count, which makes DuckDB demand aggregates.

        With keys, a row for each group in which a metric may not pass, and one that sums up all the others.
        """
        columns = [
            f"{self._within(sql, metric)} AS {_alias(metric, output)}"
            for metric in self.metrics
            for output, sql in metric.outputs.items()
        ]
        if not self.keys:
            return self.table.tables.statement(_select([*columns, "count(*)"], self.source))
        groups = _select([*self.keys, *columns, 'count(*) AS "all rows"'], self.source)
        suspect = " OR ".join(filter(None, map(_suspicion, self.metrics))) or "false"
        keys = ['"is listed"', *(f'CASE WHEN "is listed" THEN {key} END' for key in self.keys)]
        summary = _select(
            [*keys, *(column for metric in self.metrics for column in _summary(metric)), 'sum("all rows")'],
            f'(SELECT *, coalesce({suspect}, false) AS "is listed" FROM ({groups}\nGROUP BY {", ".join(self.keys)}))',
        )
        return self.table.tables.statement(f"{summary}\nGROUP BY {', '.join(keys)}")

    @property
    def source(self) -> str:
        """The filter stays next to the table, where it can prune partitions. So does a `where` that all rows need."""
        table, metrics = self.table, self.metrics
        wanted = [] if None in self._wheres or not metrics else [f"({' OR '.join(map(str, self._wheres))})"]
        condition = " AND ".join(filter(None, [table.filter, *wanted]))
        source = f"{table.sql}\nWHERE {condition}" if condition else table.sql
        scopes = [f"{key.sql} AS {key.column}" for metric in metrics[:1] for key in metric.keys]
        scopes += {f"coalesce({m.where}, false) AS {flag}": None for m in metrics if (flag := self._flag(m))}
        of_metrics = ([[self._within(sql, m) for sql in layer] for layer in m.layers] for m in metrics)
        layers = [list(itertools.chain(*same)) for same in itertools.zip_longest(*of_metrics, fillvalue=[])]
        joins = [metric.join for metric in metrics if metric.join]
        if scopes or (condition and joins and not layers):
            layers.insert(0, scopes)
        for depth, layer in enumerate(layers):
            columns = ", ".join(["*" if depth else _columns(table), *layer])
            source = f"(SELECT {columns}\nFROM {source}) AS {sql_name(parse_name(table.name)[-1])}"
        return "\n".join([source, *joins])

    def halves(self) -> tuple[QueryGroup, QueryGroup]:
        middle = len(self.metrics) // 2
        return QueryGroup(self.table, self.metrics[:middle]), QueryGroup(self.table, self.metrics[middle:])

    def bind(self) -> pa.Schema:
        """The result's schema if the transpiler accepts the query, else a `CheckError`. Runs nothing."""
        schema = self.table.tables.bind(self.sql)
        outputs = sum(len(_summary(metric) if self.keys else metric.outputs) for metric in self.metrics)
        if len(schema) != outputs + len(self.keys) + bool(self.keys) + 1:
            raise CheckError("It must give one value, not one for each of several columns.")
        return schema

    @cached_property
    def _wheres(self) -> list[str | None]:
        return list(dict.fromkeys(metric.where for metric in self.metrics))

    def _flag(self, metric: Metric) -> str | None:
        """The column that picks a metric's rows, if other metrics read more."""
        is_needed = metric.where and len(self._wheres) > 1
        return sql_name(f"where {self._wheres.index(metric.where)}") if is_needed else None

    def _within(self, sql: str, metric: Metric) -> str:
        return restricted(sql, flag) if (flag := self._flag(metric)) else sql


@dataclass(frozen=True)
class DQPlan:
    groups: tuple[QueryGroup, ...]
    location: str | None = None
    """Where the model's part of it is stored, if the suite has prompts."""


def group_metrics(metrics: Iterable[Metric]) -> tuple[tuple[QueryGroup, ...], dict[str, str]]:
    """One group for each table and `by`, without the metrics that are refused; and why each of those is."""
    sharing: dict[object, list[Metric]] = {}
    for metric in metrics:
        keys = tuple(key.identity for key in metric.keys)
        sharing.setdefault((metric.table, keys, None if _can_share(metric) else metric.where), []).append(metric)
    groups = []
    refusals: dict[str, str] = {}
    for members in sharing.values():
        refusals |= _refusals(QueryGroup(members[0].table, tuple(members)))
        if accepted := tuple(metric for metric in members if metric.name not in refusals):
            groups.append(QueryGroup(members[0].table, accepted))
    return tuple(groups), refusals


def rows_sql(metric: Metric, limit: int | None = None) -> str:
    """The rows that the metric finds at fault."""
    assert metric.rows
    table, group = metric.table, QueryGroup(metric.table, (metric,))
    ends_in_where = (table.filter or metric.where) and not (metric.join or metric.layers or metric.keys)
    clause = "QUALIFY" if has_window(metric.rows) else "AND" if ends_in_where else "WHERE"
    sql = f"SELECT {_columns(table)}\nFROM {group.source}\n{clause} ({metric.rows})"
    return table.tables.statement(sql if limit is None else f"{sql}\nLIMIT {limit:d}")


def _can_share(metric: Metric) -> bool:
    try:
        for sql in (metric.sql, *itertools.chain(*metric.layers)) if metric.where else ():
            restricted(sql, "true")
    except CannotRestrictError:
        return False
    return True


def _refusals(group: QueryGroup) -> dict[str, str]:
    try:
        group.bind()
    except CheckError as error:
        if len(group.metrics) == 1:
            return {group.metrics[0].name: str(error)}
        return {name: reason for half in group.halves() for name, reason in _refusals(half).items()}
    return {}


def _alias(metric: Metric, output: str) -> str:
    return sql_name(metric.name if output == "value" and not metric.keys else f"{output} of {metric.name}")


def _suspicion(metric: Metric) -> str | None:
    """It decides only which groups come back by name: the verdicts are those of `judging`."""
    value, covered = _alias(metric, "value"), f"{_alias(metric, 'covered')} > 0"
    if metric.has_validator:
        return covered
    tests = [limit.crossing_sql(value, metric.unit) for limit in metric.limits]
    tests += [f"{value} IS NULL", f"isnan(CAST({value} AS DOUBLE))"]
    return f"{covered} AND ({' OR '.join(tests)})" if metric.limits else None


def _summary(metric: Metric) -> list[str]:
    """How many groups a row stands for, their least and greatest value, and where a listed group's lies."""
    value, covered = _alias(metric, "value"), f"FILTER ({_alias(metric, 'covered')} > 0)"
    place = [f'any_value({_alias(metric, "at")}) FILTER ("is listed")'] if metric.at else []
    return [f"count(*) {covered}", f"min({value}) {covered}", f"max({value}) {covered}", *place]


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _columns(table: CheckedTable) -> str:
    return ", ".join(sql_name(column.name) for column in table.portable_columns)
