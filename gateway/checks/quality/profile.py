"""Profiles a table in one scan, and drafts a suite that it passes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from textwrap import indent
from typing import Any

import pyarrow as pa
import yaml

from gateway.checks.inputs import Target, connected
from gateway.checks.quality.errors import CheckError, SuiteError
from gateway.checks.quality.execution import metric_value
from gateway.checks.quality.expressions import is_number, is_time, type_name
from gateway.checks.quality.plan import QueryGroup
from gateway.checks.quality.report import plain
from gateway.checks.quality.suite import MAX_CHECKS, load_suite
from gateway.checks.quality.tables import CheckedTable, Tables
from gateway.core.text import count_of, sql_name
from gateway.render.display import cell_value
from gateway.render.progress import progress
from gateway.render.report import Part, Report, Table
from transpiler import CHECKING

MAX_LISTED_VALUES = 20
_COLUMNS_A_SCAN = 100
"""BigQuery bills by column, so a wider table costs the same in several queries, and each stays within its limits."""


@dataclass(frozen=True)
class ColumnProfile:
    """A column of a type that the transpiler refuses has only its name and type."""

    name: str
    type: str
    nulls: int | None = None
    distinct: int | None = None
    min: Any = None
    max: Any = None
    """Both without NaN."""
    nans: int | None = None
    values: list[str] | None = None
    """Of text that has few."""


@dataclass(frozen=True, repr=False)
class Profile(Report):
    subject = "profile"

    table: str
    filter: str | None
    rows: int
    columns: tuple[ColumnProfile, ...]

    @property
    def ok(self) -> bool:
        return self.rows > 0

    @property
    def summary(self) -> str:
        return f"{self.table}: {count_of(self.rows, 'row')}, {count_of(len(self.columns), 'column')}."

    def details(self) -> Iterator[Part]:
        rows = [
            (c.name, c.type, c.nulls, c.nans or 0, c.distinct, c.min, c.max, ", ".join(c.values or ()))
            for c in self.columns
        ]
        yield Table(("column", "type", "nulls", "NaN", "distinct", "min", "max", "values"), rows)

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **plain(vars(self) | {"columns": list(map(vars, self.columns))})}

    def to_suite(self) -> str:
        """As YAML, a check to a line."""
        if not self.rows:
            raise SuiteError(f"{self.table} has no rows to draft a suite from.")
        checks: list[dict[str, Any]] = [{"row_count": True, "fail": {"below": 1}}]
        checks += [check for column in self.columns for check in _checks_of(column, self.rows)]
        head = {"table": self.table, **({"filter": self.filter} if self.filter else {})}
        types = {column.name: column.type for column in self.columns}
        lines = [_yaml(head, False), "checks:", "  - schema:", indent(_yaml(types, False), " " * 6)]
        lines += [f"  - {_yaml(check, True)}" for check in checks[: MAX_CHECKS - 1]]
        return "\n".join([f"# Drafted from {count_of(self.rows, 'row')}. Widen what is true only of them.", *lines, ""])


def profile_table(on: Target, table: str, *, filter: str | None = None) -> Profile:
    """`filter` is a condition that picks the rows."""
    suite = load_suite({"table": table, "checks": [{"row_count": True}]}, filter)
    with connected(on) as gateway, progress("Profiling"):
        try:
            checked = Tables(gateway, suite)[table]
            QueryGroup(checked, ()).bind()
        except CheckError as error:
            raise SuiteError(f"The filter of {table} is refused. {error}") from error
        found = {column.name: ColumnProfile(column.name, type_name(column.type)) for column in checked.schema}
        readable, rows = checked.portable_columns, 0
        for start in range(0, max(len(readable), 1), _COLUMNS_A_SCAN):
            sql, outputs = _profile_sql(checked, readable[start : start + _COLUMNS_A_SCAN])
            count, *cells = (column[0] for column in gateway.query(sql, policy=CHECKING).to_arrow().columns)
            rows = count.as_py() or 0
            for (name, figure), cell in zip(outputs, cells, strict=True):
                value = cell_value(cell) if pa.types.is_timestamp(cell.type) else metric_value(cell)
                found[name] = replace(found[name], **{figure: value})
        return Profile(table, filter, rows, tuple(found.values()))


def _profile_sql(table: CheckedTable, columns: tuple[pa.Field, ...]) -> tuple[str, list[tuple[str, str]]]:
    """Each column is grouped by itself, which leaves it NULL in the groups of the others."""
    keys, figures = [], dict[tuple[str, str], str]()
    for number, column in enumerate(columns):
        name, key, kind = sql_name(column.name), f"c{number}", type_name(column.type)
        is_ordered = is_number(column.type) or is_time(column.type) or kind in ("VARCHAR", "BOOLEAN")
        keys.append(f"{name if is_ordered else f'CASE WHEN {name} IS NOT NULL THEN true END'} AS {key}")
        own = {"nulls": f"coalesce(max(n), 0) - coalesce(sum(CASE WHEN {key} IS NOT NULL THEN n END), 0)"}
        if is_ordered:
            real = f"CASE WHEN NOT isnan({key}) THEN {key} END" if kind == "DOUBLE" else key
            own |= {"distinct": f"count({key})", "min": f"min({real})", "max": f"max({real})"}
        if kind == "DOUBLE":
            own["nans"] = f"coalesce(sum(CASE WHEN isnan({key}) THEN n END), 0)"
        if kind == "VARCHAR":
            own["values"] = f"CASE WHEN count({key}) <= {MAX_LISTED_VALUES} THEN min({key}, {MAX_LISTED_VALUES}) END"
        figures |= {(column.name, figure): sql for figure, sql in own.items()}
    names = [f"c{number}" for number in range(len(columns))]
    rows = f"SELECT {', '.join(keys) or '1'} FROM {QueryGroup(table, ()).source}"
    sets = ", ".join([*(f"({name})" for name in names), "()"])
    groups = f"SELECT {', '.join([*names, 'count(*) AS n'])} FROM ({rows}) GROUP BY GROUPING SETS ({sets})"
    return f"SELECT {', '.join(['max(n)', *figures.values()])} FROM ({groups})", list(figures)


def _checks_of(column: ColumnProfile, rows: int) -> Iterator[dict[str, Any]]:
    """Times get no range, which tomorrow's rows would break."""
    name, present = column.name, rows - (column.nulls or 0)

    def allowing(count: int) -> dict[str, Any]:
        return {"fail": {"above": f"{count * 100 // rows + 1}%"}} if count else {}

    if column.nulls is not None and column.nulls * 100 // rows < 99:
        yield {"not_null": name, **allowing(column.nulls)}
    is_key = column.type in ("BIGINT", "VARCHAR") and column.distinct == present > 1
    if is_key:
        yield {"unique": name}
    elif column.values:
        yield {"accepted_values": {"column": name, "values": column.values}}
    elif column.type in ("BIGINT", "DOUBLE", "DECIMAL") and (column.nans or 0) * 100 // rows < 99:
        sides = (("min", column.min, math.floor), ("max", column.max, math.ceil))
        bounds = {
            side: _rounded(value, outward) for side, value, outward in sides if value is not None and abs(value) < 1e15
        }
        if bounds:
            yield {"range": {"column": name, **bounds}, **allowing(column.nans or 0)}


def _rounded(value: float | Decimal, outward: Any) -> int | str:
    """Outward to three digits, which also keeps a bound clear of a float's last bit."""
    exact = Decimal(value)
    step = Decimal(10) ** max(exact.adjusted() - 2, -9)
    bound = outward(exact / step) * step
    return int(bound) if bound == int(bound) else f"{bound.normalize():f}"


def _yaml(value: dict[str, Any], flow: bool) -> str:
    class OneLine(yaml.SafeDumper):
        def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
            return super().represent_scalar(tag, value, style if value.isprintable() else '"')

    return yaml.dump(
        value, Dumper=OneLine, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=2**30
    ).strip()
