"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from gateway.core.text import count_of
from gateway.render.report import Part, Report


class Outcome(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    TIES = "depends on ties"
    """DuckDB's own answer changes with the order of its input. What does not change is the same."""
    SAME_ON_SAMPLE = "same on the sample"
    """Ties could decide the answer, and the rows past the sample could not be searched for them."""
    REFUSED = "refused"
    INVALID = "invalid"
    """The GoogleSQL fails."""
    SKIPPED = "skipped"
    """DuckDB fails."""
    UNJUDGED = "unjudged"
    """The reference engine lacks a function, time or room, or the answer depends on the clock or on chance."""


@dataclass(frozen=True, repr=False)
class Verdict(Report):
    subject = "parity"

    outcome: Outcome
    sql: str
    detail: str = ""
    """The first differing rows, or the error."""
    googlesql: str = ""
    rows: int | None = None
    """How many rows DuckDB returned."""
    engine: str = ""
    sample: str = ""

    @property
    def ok(self) -> bool:
        return self.outcome in (Outcome.SAME, Outcome.TIES, Outcome.SAME_ON_SAMPLE)

    @property
    def summary(self) -> str:
        if self.rows is None:
            return str(self.outcome)
        return f"{self.outcome} ({count_of(self.rows, 'row')}; {self.engine} engine; {self.sample})"

    def parts(self) -> list[Part]:
        return [f"{self.summary}\n{self.detail}".rstrip()]
