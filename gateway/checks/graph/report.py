"""What graph validation returns."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from gateway.checks.reports import Displayed, Part, Table
from gateway.core.text import count_of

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
class ValidationReport(Displayed):
    failures: tuple[ValidationFailure, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.failures

    def by_scope(self, scope: FallbackScope | str) -> tuple[ValidationFailure, ...]:
        wanted = FallbackScope(scope)
        return tuple(failure for failure in self.failures if failure.scope is wanted)

    def parts(self) -> Iterator[Part]:
        return summarize(self.failures, SAMPLES)


def summarize(failures: Iterable[ValidationFailure], samples: int) -> Iterator[Part]:
    """Reads the failures once, and holds only the first."""
    rest = iter(failures)
    first = list(itertools.islice(rest, samples))
    counts = Counter((failure.code, failure.scope.value) for failure in itertools.chain(first, rest))
    if counts:
        yield Table(("code", "scope", "count"), [(*kind, count) for kind, count in counts.most_common()])
    if first:
        yield Table(("path", "code", "detail"), [(each.path, each.code, each.detail) for each in first])
    showing = f" Showing {len(first):,}." if 0 < len(first) < counts.total() else ""
    yield f"{count_of(counts.total(), 'failure')}.{showing}" if counts else "The graph is valid."
