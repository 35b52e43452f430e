"""The outcome of a suite, for people, machines and CI."""

from __future__ import annotations

import html
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal
from xml.etree import ElementTree

from gateway import Explanation
from gateway.checks.quality.plan import DQPlan
from gateway.checks.quality.thresholds import Unit
from gateway.display import html_block, html_code, html_line, html_table
from gateway.text import count_of, for_terminal, format_bytes

Status = Literal["pass", "warn", "fail", "error", "measured"]
HEADERS = ("check", "status", "value", "detail")
_MARKS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "❌"}


@dataclass(frozen=True)
class CheckResult:
    name: str
    status: Status
    value: Any = None
    unit: Unit | None = None
    table: str | None = None
    message: str = ""
    sample: Sequence[Mapping[str, Any]] = ()
    """Some of the rows that were counted, if samples were asked for and the check warns or fails."""

    @property
    def ok(self) -> bool:
        return self.status not in ("fail", "error")

    @property
    def sample_table(self) -> tuple[list[str], list[list[Any]]]:
        """The sample's column names and rows."""
        return list(self.sample[0]) if self.sample else [], [list(row.values()) for row in self.sample]

    @property
    def value_text(self) -> str:
        if self.value is None:
            return "" if self.status == "error" else "NULL"
        text = f"{self.value:.10g}" if isinstance(self.value, float) else str(self.value)
        return text + {"percent": "%", "seconds": " s"}.get(self.unit or "", "")


@dataclass(frozen=True, repr=False)
class Report:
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
        return {check.name: _plain(check.value) for check in self.checks}

    def __getitem__(self, name: str) -> CheckResult:
        return {check.name: check for check in self.checks}[name]

    def __bool__(self) -> bool:
        return self.ok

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

    @property
    def table_rows(self) -> list[tuple[str, ...]]:
        """Under `HEADERS`."""
        return [
            (check.name, check.status, check.value_text, "see below" if check.status == "error" else check.message)
            for check in self.checks
        ]

    @property
    def error_texts(self) -> list[str]:
        """Each error once, after the checks that share it. They are too long for a table's cell."""
        names: dict[str, list[str]] = {}
        for check in self.checks:
            if check.status == "error":
                names.setdefault(check.message, []).append(check.name)
        return [f"{', '.join(each)}: {message}" for message, each in names.items()]

    @property
    def plan_text(self) -> str:
        """What a dry run found: each query, its GoogleSQL and its cost."""
        return "".join(
            f"-- DuckDB\n{group.sql}\n\n-- GoogleSQL\n{explanation!r}\n\n"
            for group, explanation in zip(self.plan.groups, self.explanations or (), strict=False)
        )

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
            "checks": [_plain(vars(check)) for check in self.checks],
            "rows": dict(self.rows),
            "queries": queries,
            "plan": self.plan.location,
        }

    def to_junit(self) -> str:
        """A warning passes, with its reason in the output. A check that is only measured is skipped."""
        counts = Counter(check.status for check in self.checks)
        totals = {"failures": counts["fail"], "errors": counts["error"], "skipped": counts["measured"]}
        attributes = {name: str(count) for name, count in {"tests": len(self.checks), **totals}.items()}
        root = ElementTree.Element("testsuites", attributes)
        suite = ElementTree.SubElement(root, "testsuite", attributes, name="quality")
        for check in self.checks:
            case = ElementTree.SubElement(suite, "testcase", name=_xml(check.name), classname=_xml(check.table or ""))
            message = _xml(": ".join(filter(None, (check.status, check.value_text, check.message))))
            if tag := {"fail": "failure", "error": "error", "measured": "skipped"}.get(check.status):
                ElementTree.SubElement(case, tag, message=message)
            samples = (_xml(str(_plain(row))) for row in check.sample)
            ElementTree.SubElement(case, "system-out").text = "\n".join([message, *samples])
        ElementTree.indent(root)
        return str(ElementTree.tostring(root, encoding="us-ascii"), "ascii")

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table_rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table_rows]
        return for_terminal(self.plan_text + "\n".join([*lines, *self.error_texts, self.summary]), multiline=True)

    def _repr_html_(self) -> str:
        parts = [html_line(self.summary)]
        if self.checks:
            rows = [(name, f"{_MARKS.get(status, '')} {status}", *rest) for name, status, *rest in self.table_rows]
            parts.append(html_table(HEADERS, rows))
            parts += map(html_code, self.error_texts)
        if self.dry_run:
            parts.append(html_code(self.plan_text))
        for check in self.checks:
            if check.sample:
                sample = html_table(*check.sample_table)
                parts.append(f"<details><summary>Rows of {html.escape(check.name)}</summary>{sample}</details>")
        return html_block(*parts)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)


def _xml(text: str) -> str:
    """XML has no way to write control characters or these two."""
    return for_terminal(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
