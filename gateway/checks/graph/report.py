"""What graph validation returns."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from gateway.core.text import count_of
from gateway.render.report import FailureReport, Part, Report, Table

SAMPLES = 10


class FallbackScope(StrEnum):
    """The smallest part of a graph that must be extracted again to repair a failure."""

    FIELD = "field"
    NODE = "node"
    EDGE = "edge"
    EVENT = "event"


@dataclass(frozen=True, slots=True)
class ValidationFailure:
    scope: FallbackScope
    code: str
    path: str
    node_id: str | None = None
    edge_id: str | None = None
    event_id: str | None = None
    detail: str = ""
    observed: Any = None
    expected: Any = None


@dataclass(frozen=True, repr=False)
class ValidationReport(FailureReport):
    subject = "graph"
    if_ok = "The graph is valid."

    failures: tuple[ValidationFailure, ...] = ()

    def by_scope(self, scope: FallbackScope | str) -> tuple[ValidationFailure, ...]:
        wanted = FallbackScope(scope)
        return tuple(failure for failure in self.failures if failure.scope is wanted)

    def parts(self) -> list[Part]:
        return FailureCounts.of(self.failures, SAMPLES).parts()


@dataclass(frozen=True, repr=False)
class FailureCounts(Report):
    """A report on more failures than memory may hold."""

    subject = "graph"

    counts: Counter[tuple[str, str]]
    first: list[ValidationFailure]

    @classmethod
    def of(cls, failures: Iterable[ValidationFailure], samples: int) -> FailureCounts:
        rest = iter(failures)
        first = list(itertools.islice(rest, samples))
        return cls(Counter((failure.code, failure.scope.value) for failure in itertools.chain(first, rest)), first)

    @property
    def ok(self) -> bool:
        return not self.counts

    @property
    def summary(self) -> str:
        showing = f" Showing {len(self.first):,}." if 0 < len(self.first) < self.counts.total() else ""
        return ValidationReport.if_ok if self.ok else f"{count_of(self.counts.total(), 'failure')}.{showing}"

    def details(self) -> Iterator[Part]:
        yield Table(("code", "scope", "count"), [(*kind, count) for kind, count in self.counts.most_common()])
        yield Table(("path", "code", "detail"), [(each.path, each.code, each.detail) for each in self.first])
