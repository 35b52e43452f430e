"""Which relations and functions a query may use."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from transpiler.errors import TranspilationError
from transpiler.functions import FUNCTIONS
from transpiler.ir.hazards import DRAW

_CORE = frozenset({"Read", "Filter", "Project", "Aggregate", "Sort", "Fetch"})
# In the order of blame, since one construct can bring others into the plan.
_ADVANCED = {
    "WindowFunction": "Window functions",
    "RecursiveCTE": "Recursive common table expressions",
    "CTE": "Common table expressions",
    "AsOfJoin": "ASOF joins",
    "Join": "Joins",
    "Pivot": "PIVOT and UNPIVOT",
    "Values": "VALUES lists",
    "Subquery": "Subqueries",
    "SetOperation": "Set operations",
    "Macro": "DuckDB macros",
    "DistinctOn": "DISTINCT ON clauses",
    "TableFunction": "Table functions",
    "Unnest": "UNNEST calls",
    "GroupingSets": "Grouping sets",
}
_BLAME_ORDER = [*_ADVANCED, *sorted(_CORE)]


@dataclass(frozen=True)
class Policy:
    name: str
    relations: frozenset[str]
    functions: frozenset[str]
    splits: bool = False
    """Whether what BigQuery cannot do runs on a local DuckDB."""
    portable: bool = True
    """Whether the gateway refuses local nanoseconds, which BigQuery could not hold."""

    def derive(self, name: str, *, allow: Iterable[str] = (), deny: Iterable[str] = ()) -> Policy:
        """A policy with more or fewer relations and functions, each named as a refusal names it."""
        allowed, denied = _split(allow), _split(deny)
        relations, functions = self.relations - denied[0] | allowed[0], self.functions - denied[1] | allowed[1]
        return Policy(name, relations, functions, self.splits, self.portable)

    def check(self, constructs: Iterable[str], functions: Iterable[str] = ()) -> None:
        if banned := set(constructs) - self.relations:
            construct = min(banned, key=_BLAME_ORDER.index)
            subject = _ADVANCED.get(construct, f"{construct} relations")
            raise self._refusal(construct, f"{subject} are explicitly banned under {self._title}.")
        for function in functions:
            if function not in self.functions:
                raise self._refusal(function, f"This function is not on the whitelist of {self._title}.")

    @property
    def _title(self) -> str:
        return "the Tract 2 Control Spec" if self.name == "strict" else f"the policy {self.name!r}"

    def _refusal(self, construct: str, reason: str) -> TranspilationError:
        known = construct in RESEARCH.relations or construct in RESEARCH.functions
        hint = "allowed under policy='research'" if known else None
        return TranspilationError(construct, reason, hint=hint, final=True)


def _split(names: Iterable[str]) -> tuple[set[str], set[str]]:
    names = {names} if isinstance(names, str) else set(names)
    if unknown := sorted(names - RESEARCH.relations - FUNCTIONS.keys()):
        raise ValueError(f"No such relation or function is translated: {', '.join(unknown)}")
    return names & RESEARCH.relations, {FUNCTIONS[name].name for name in names - RESEARCH.relations}


STRICT = Policy("strict", _CORE, frozenset(each.name for each in FUNCTIONS.values() if each.strict))
RESEARCH = Policy("research", _CORE | frozenset(_ADVANCED), frozenset(each.name for each in FUNCTIONS.values()))
HYBRID = Policy("hybrid", RESEARCH.relations, RESEARCH.functions, splits=True, portable=False)
CHECKING = Policy("research", RESEARCH.relations, RESEARCH.functions, portable=False)
"""For the SQL of checks, which judge data wherever it lies."""
FOR_PARTS = Policy("hybrid", RESEARCH.relations, RESEARCH.functions | {DRAW}, portable=False)
"""For what a split sends to BigQuery. The user's own policy has judged the whole query."""
_NAMED = {policy.name: policy for policy in (STRICT, RESEARCH, HYBRID)}


def as_policy(policy: str | Policy) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, str) or policy not in _NAMED:
        raise ValueError(f"Unknown policy {policy!r}: use 'strict', 'research', 'hybrid' or a Policy")
    return _NAMED[policy]
