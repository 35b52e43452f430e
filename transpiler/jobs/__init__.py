"""Decides the jobs that run before a query's last one. The gateway runs them, and sends back what each gave."""

from __future__ import annotations

from functools import cached_property

from transpiler.ir import relations as rel
from transpiler.jobs.statements import Statements
from transpiler.query import Query, Splitting, Step, Steps


class FirstJobs:
    """What a query gains by being split. Its one statement is right as it is."""

    def __init__(self, whole: Query, optimized: rel.Root, printed: rel.Root) -> None:
        self._whole = whole
        self._root = optimized
        self.stores = tuple(Statements.purpose_of(shared) for shared in reversed(printed.shared) if shared.once)
        """What is computed once, into a temporary table."""

    @classmethod
    def of(cls, whole: Query, optimized: rel.Root, printed: rel.Root) -> FirstJobs | None:
        found = cls(whole, optimized, printed)
        return found if found.stores else None

    @cached_property
    def look_ups(self) -> tuple[str, ...]:
        """The bounds that only a job can find."""
        return ()

    def steps(self, how: Splitting) -> Steps[None]:
        """Each job in turn, the last included. Send a look-up's rows, or the path where a table was stored."""
        statements = Statements(self._whole, how)
        last = yield from statements.query(self._root, self._whole.stored)
        yield Step("The answer", last, is_last=True)
