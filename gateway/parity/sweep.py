"""The report on a list of cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent
from typing import Any

from gateway.core.text import for_terminal
from gateway.parity.cases import Case
from gateway.parity.evidence import totals
from gateway.parity.verdicts import Verdict
from gateway.render.report import JUnitCase, Part, Report


@dataclass(frozen=True, repr=False)
class Sweep(Report):
    subject = "parity"

    results: Sequence[tuple[Case, Verdict]]
    log: Path

    @property
    def ok(self) -> bool:
        return all(verdict.ok for _, verdict in self.results)

    @property
    def summary(self) -> str:
        _, first = self.results[0]
        return f"{totals(each for _, each in self.results)}. On the {first.engine} engine, with {first.sample}."

    def details(self) -> Iterator[Part]:
        lines = []
        for case, verdict in self.results:
            empty = " (no rows to compare)" if verdict.ok and not verdict.rows else ""
            lines.append(f"{verdict.outcome:<16} {for_terminal(case.name)}{empty}")
            if not verdict.ok:
                lines.append(indent(f"{case.path}:{case.line}\n{verdict.detail}", "    "))
        yield "\n".join(lines)

    def junit_cases(self) -> Iterator[JUnitCase]:
        for case, each in self.results:
            yield JUnitCase(
                case.name, "pass" if each else "fail", each.summary, str(case.path), each.detail.split("\n")
            )

    def to_dict(self) -> dict[str, Any]:
        cases = [{"name": c.name, "file": str(c.path), "line": c.line, **each.to_dict()} for c, each in self.results]
        return {"ok": self.ok, "cases": cases, "log": str(self.log)}
