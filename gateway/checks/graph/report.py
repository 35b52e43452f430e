"""What graph validation returns."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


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


@dataclass(frozen=True)
class ValidationReport:
    failures: tuple[ValidationFailure, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.failures

    def by_scope(self, scope: FallbackScope | str) -> tuple[ValidationFailure, ...]:
        wanted = FallbackScope(scope)
        return tuple(failure for failure in self.failures if failure.scope is wanted)
