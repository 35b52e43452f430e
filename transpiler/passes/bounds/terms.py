"""Expressions as the analysis sees them: rules applied to columns and constants."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec import Struct

from transpiler.ir.expressions import Call, Constant, Expression
from transpiler.passes.bounds.rules import Monotone, Rule
from transpiler.passes.bounds.spans import Spans, anything, between, of_value

_DEEPEST = 60
_LARGEST = 300
"""Terms in one value, beyond which nothing is known of it. Conditions may have more."""


class Term(Struct, frozen=True, cache_hash=True):
    """Terms that are written alike are equal."""

    rule: Rule | None = None
    args: tuple[Term, ...] = ()
    spans: Spans = Spans()
    """With no rule, all that it can be."""
    source: Expression | None = None
    """The column, or the call that no rule describes."""
    vague: bool = False
    """It stands for several values at once, so no condition narrows it: a list for its elements, and an interval for
    its length and each distance that it can move a clock."""
    size: int = 1

    def walk(self) -> Iterator[Term]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def reading(self, mapping: Mapping[Term, Term]) -> Term:
        if self.rule is None:
            return mapping.get(self, self)
        return apply(self.rule, *(arg.reading(mapping) for arg in self.args), vague=self.vague)


def apply(rule: Rule, *args: Term, vague: bool = False) -> Term:
    return Term(rule, args, vague=vague, size=1 + sum(arg.size for arg in args))


def number(low: int, high: int | None = None) -> Term:
    return Term(spans=between(low, low if high is None else high), vague=True)


def rising(function: Callable[..., int], *signs: int) -> Monotone:
    """A function with no slack."""
    return Monotone(function, function, signs or (1,))


Describe = Callable[..., Term | None]
_D = TypeVar("_D", bound=Describe)
DESCRIPTIONS: dict[str, list[Describe]] = {}


def describes(names: str | list[str]) -> Callable[[_D], _D]:
    """Declares `describe(call, terms, *args)` for these functions. It gives None for a call that it does not know."""

    def register(describe: _D) -> _D:
        for name in names.split() if isinstance(names, str) else names:
            DESCRIPTIONS.setdefault(name, []).append(describe)
        return describe

    return register


class Terms:
    def __init__(self, time_zone: str) -> None:
        self.time_zone = time_zone
        self._made: dict[Expression, Term] = {}
        self._depth = 0

    def of(self, node: Expression) -> Term:
        if node not in self._made:
            self._made[node] = self._described(node) or Term(spans=anything(node.type), source=node, vague=_vague(node))
        return self._made[node]

    def _described(self, node: Expression) -> Term | None:
        if isinstance(node, Constant):
            return Term(spans=of_value(node.type, node.value), vague=True)
        if not isinstance(node, Call) or node.name not in DESCRIPTIONS or self._depth >= _DEEPEST:
            return None
        self._depth += 1
        args = list(map(self.of, node.args))
        term = next(filter(None, (describe(node, self, *args) for describe in DESCRIPTIONS[node.name])), None)
        self._depth -= 1
        return term if term and (term.size <= _LARGEST or node.name in ("and", "or", "not")) else None


def _vague(node: Expression) -> bool:
    return node.type.id in ("INTERVAL", "LIST")


def constant_in(node: Expression) -> Any:
    """Its value if it is a constant, else None."""
    return node.value if isinstance(node, Constant) else None
