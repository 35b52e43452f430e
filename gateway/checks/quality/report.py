"""The outcome of a suite, for people, machines and CI."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal
from xml.etree import ElementTree

from gateway import Explanation
from gateway.checks.quality.plan import DQPlan
from gateway.checks.quality.thresholds import Unit
from gateway.checks.reports import Part, Table, Verdict
from gateway.core.text import count_of, for_terminal, format_bytes

Status = Literal["pass", "warn", "fail", "error", "measured"]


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
    def value_text(self) -> str:
        if self.value is None:
            return "" if self.status == "error" else "NULL"
        text = f"{self.value:.10g}" if isinstance(self.value, float) else str(self.value)
        return text + {"percent": "%", "seconds": " s"}.get(self.unit or "", "")


@dataclass(frozen=True, repr=False)
class Report(Verdict):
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

    def parts(self) -> Iterator[Part]:
        for group, explanation in zip(self.plan.groups, self.explanations or (), strict=False):
            yield f"-- DuckDB\n{group.sql}\n\n-- GoogleSQL\n{explanation!r}"
        rows, errors = [], dict[str, list[str]]()
        for check in self.checks:
            is_error = check.status == "error"  # too long for a cell, and often shared
            rows.append((check.name, check.status, check.value_text, "see below" if is_error else check.message))
            if is_error:
                errors.setdefault(check.message, []).append(check.name)
        if rows:
            yield Table(("check", "status", "value", "detail"), rows)
        yield from (f"{', '.join(names)}: {message}" for message, names in errors.items())
        for check in self.checks:
            if check.sample:
                yield Table(list(check.sample[0]), [list(row.values()) for row in check.sample], f"{check.name}:")
        yield self.summary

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


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Decimal):
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"  # never rounded
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, int | str) else str(value)


def _xml(text: str) -> str:
    """XML has no way to write control characters or these two."""
    return for_terminal(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
