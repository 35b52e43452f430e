"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from gateway.core.text import count_of, for_terminal
from gateway.render.display import html_block, html_code, html_line


class Outcome(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    TIES = "depends on ties"
    """DuckDB's own answer changes with the order of its input. What does not change is the same."""
    REFUSED = "refused"
    INVALID = "invalid"
    """The GoogleSQL fails."""
    SKIPPED = "skipped"
    """DuckDB fails."""
    UNJUDGED = "unjudged"
    """The reference engine lacks a function, time or room, or the answer depends on the clock."""


@dataclass(frozen=True, repr=False)
class Verdict:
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
        return self.outcome in (Outcome.SAME, Outcome.TIES)

    @property
    def summary(self) -> str:
        if self.rows is None:
            return str(self.outcome)
        return f"{self.outcome} ({count_of(self.rows, 'row')}; {self.engine} engine; {self.sample})"

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return for_terminal(f"{self.summary}\n{self.detail}".rstrip(), multiline=True)

    def _repr_html_(self) -> str:
        return html_block(html_line(f"Parity: {self.summary}"), html_code(self.detail) if self.detail else "")
