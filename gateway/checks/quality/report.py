"""The outcome of a suite, for people, machines and CI."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal

from gateway import Explanation
from gateway.checks.quality.plan import DQPlan
from gateway.checks.quality.thresholds import Unit
from gateway.core.text import count_of, format_bytes
from gateway.render import report
from gateway.render.report import JUnitCase, Part, Table

Status = Literal["pass", "warn", "fail", "error", "measured"]


_GROUPS_SHOWN = 10


@dataclass(frozen=True)
class Group:
    key: Mapping[str, Any]
    value: Any
    status: Status
    message: str = ""
    at: Mapping[str, Any] | None = None

    def __getitem__(self, name: str) -> Any:
        """As in the JSON."""
        return vars(self)[name]


@dataclass(frozen=True, repr=False)
class CheckResult(report.Report):
    subject = "quality"

    name: str
    status: Status
    value: Any = None
    unit: Unit | None = None
    table: str | None = None
    message: str = ""
    sample: Sequence[Mapping[str, Any]] = ()
    """Some of the rows that were counted, if samples were asked for and the check warns or fails."""
    groups: Sequence[Group] = ()
    """Those that do not pass, worst first."""
    at: Mapping[str, Any] | None = None
    """The row where a time series is worst, or first breaks its rule."""
    failures_file: str | None = None

    @property
    def ok(self) -> bool:
        return self.status not in ("fail", "error")

    @property
    def value_text(self) -> str:
        if self.value is None:
            return "" if self.status == "error" else "NULL"
        return _with_unit(self.value, self.unit)

    @property
    def summary(self) -> str:
        return ": ".join(filter(None, (self.name, self.status, self.value_text, self.message)))

    def details(self) -> Iterator[Part]:
        if shown := self.groups[:_GROUPS_SHOWN]:
            rows = [
                (spelled(each.key), each.status, _with_unit(each.value, self.unit), spelled(each.at)) for each in shown
            ]
            yield Table(("group", "status", "value", "at"), rows, f"{self.name}, worst groups:")
        if self.failures_file:
            yield f"{self.name}: its rows are in {self.failures_file}."
        if self.sample:
            yield Table(list(self.sample[0]), [list(row.values()) for row in self.sample], f"{self.name}:")

    def junit_cases(self) -> Iterator[JUnitCase]:
        message, rows = (
            self.summary.removeprefix(f"{self.name}: "),
            [str(plain(row)) for row in (*self.groups, *self.sample)],
        )
        yield JUnitCase(self.name, self.status, message, self.table or "", rows)

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **plain(vars(self))}


@dataclass(frozen=True, repr=False)
class Report(report.Report):
    subject = "quality"

    checks: tuple[CheckResult, ...]
    """In the suite's order. After a dry run, only those that could not be planned."""
    plan: DQPlan
    rows: Mapping[str, int] = field(default_factory=dict)
    """How many rows of each table were checked."""
    explanations: tuple[Explanation, ...] | None = None
    """After a dry run: the GoogleSQL and the cost of each of the plan's groups."""

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks) and not self.over_cap

    @property
    def dry_run(self) -> bool:
        return self.explanations is not None

    @property
    def estimated_bytes(self) -> int | None:
        sizes = [each.bytes for each in self.explanations or () if each.bytes is not None]
        return sum(sizes) if sizes else None

    @property
    def over_cap(self) -> bool:
        return any((self.estimated_bytes or 0) > each.max_bytes for each in self.explanations or ())

    @property
    def metrics(self) -> dict[str, Any]:
        """Each check's value, in JSON's types."""
        return {check.name: plain(check.value) for check in self.checks}

    def __getitem__(self, name: str) -> CheckResult:
        return {check.name: check for check in self.checks}[name]

    @property
    def summary(self) -> str:
        statuses = ", ".join(f"{count} {status}" for status, count in Counter(c.status for c in self.checks).items())
        if self.dry_run:
            planned = sum(len(group.metrics) for group in self.plan.groups)
            cost = "" if self.estimated_bytes is None else f", {format_bytes(self.estimated_bytes)} in all"
            cap = ", which is over max_bytes" if self.over_cap else ""
            return f"Dry run: {count_of(planned, 'check')} planned{cost}{cap}{statuses and '; ' + statuses}."
        rows = "".join(f" {table}: {count_of(count, 'row')}." for table, count in self.rows.items())
        return f"{count_of(len(self.checks), 'check')}: {statuses}.{rows}"

    def details(self) -> Iterator[Part]:
        for group, explanation in zip(self.plan.groups, self.explanations or (), strict=False):
            yield f"-- DuckDB\n{group.sql}\n\n-- GoogleSQL\n{explanation!r}"
        rows, errors = [], dict[str, list[str]]()
        for check in self.checks:
            is_error = check.status == "error"  # too long for a cell, and often shared
            rows.append((check.name, check.status, check.value_text, "see below" if is_error else check.message))
            if is_error:
                errors.setdefault(check.message, []).append(check.name)
        yield Table(("check", "status", "value", "detail"), rows)
        yield from (f"{', '.join(names)}: {message}" for message, names in errors.items())
        yield from (part for check in self.checks for part in check.details())

    def to_dict(self) -> dict[str, Any]:
        queries: list[dict[str, Any]] = [
            {"table": group.table.name, "checks": [metric.name for metric in group.metrics], "sql": group.sql}
            for group in self.plan.groups
        ]
        for query, explanation in zip(queries, self.explanations or (), strict=False):
            query.update(googlesql=explanation.sql, bytes=explanation.bytes, price=explanation.price)
        return {
            "ok": self.ok,
            "dry_run": self.dry_run,
            "checks": [check.to_dict() for check in self.checks],
            "rows": dict(self.rows),
            "queries": queries,
            "plan": self.plan.location,
        }

    def junit_cases(self) -> Iterator[JUnitCase]:
        yield from (case for check in self.checks for case in check.junit_cases())
        if self.dry_run:
            yield from super().junit_cases()


def spelled(values: Mapping[str, Any] | None) -> str:
    return ", ".join(f"{name}={'NULL' if value is None else value}" for name, value in (values or {}).items())


def _with_unit(value: Any, unit: Unit | None) -> str:
    if value is None:
        return "NULL"
    return (f"{value:.10g}" if isinstance(value, float) else str(value)) + {"percent": "%", "seconds": " s"}.get(
        unit or "", ""
    )


def plain(value: Any) -> Any:
    if isinstance(value, Group):
        return plain(vars(value))
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"  # never rounded
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)
