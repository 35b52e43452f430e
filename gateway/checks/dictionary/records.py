"""Runs a schema's rules on one record, in Python: a query would take a thousand times longer."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from gateway.checks.dictionary.findings import Finding, field_finding, unknown_field_finding
from gateway.checks.dictionary.predicates import ALWAYS
from gateway.checks.dictionary.rules import WRONG_TYPE, Combination, Guard, SchemaRules, Test
from gateway.checks.dictionary.values import Invalid

_Question = Callable[[list[Any]], bool]


class RecordChecker:
    def __init__(self, rules: SchemaRules) -> None:
        self.rules = rules
        self._readers = [(field.name, field.read) for field in rules.fields]
        self._names = frozenset(rules.by_name)
        self._loose_names = {loosely(name): name for name in rules.by_name}
        # For each field, the checks that can fail on a value, and those that can fail for want of one.
        self._checks: list[tuple[list[tuple[int, Any, Any]], list[tuple[int, Any]]]] = []
        for field in rules.fields:
            checks = [(1 << bit, check.test, _applies(check.guards)) for bit, check in enumerate(field.checks)]
            present = [(bit, test.present.python, when) for bit, test, when in checks if test.present is not ALWAYS]
            self._checks.append((present, [(bit, when) for bit, test, when in checks if not test.missing]))

    def read(self, record: Mapping[str, Any]) -> list[Any]:
        """The value of each field."""
        cell = record.get
        return [read(cell(name)) for name, read in self._readers]

    def verdicts(self, values: list[Any]) -> list[int]:
        verdicts = []
        for value, (present, missing) in zip(values, self._checks, strict=False):
            verdict = 0
            if value is None:
                for bit, applies in missing:
                    if applies is None or applies(values):
                        verdict |= bit
            elif type(value) is Invalid:
                verdict = WRONG_TYPE
            else:
                for bit, passes, applies in present:
                    if not passes(value) and (applies is None or applies(values)):
                        verdict |= bit
            verdicts.append(verdict)
        return verdicts

    def findings(self, record: Mapping[str, Any], values: list[Any]) -> list[Finding]:
        found = []
        if not self._names.issuperset(record):
            found += [self.unknown_field(str(name), cell) for name, cell in record.items() if name not in self._names]
        if any(verdicts := self.verdicts(values)):
            found += [
                field_finding(self.rules.name, field, verdict, record.get(field.name))
                for field, verdict in zip(self.rules.fields, verdicts, strict=True)
                if verdict
            ]
        return found

    def unknown_field(self, name: str, cell: Any) -> Finding:
        return unknown_field_finding(self.rules.name, name, cell, self._loose_names.get(loosely(name)))


def loosely(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _applies(guards: tuple[Guard, ...]) -> _Question | None:
    if not guards:
        return None
    return _question(Combination("all", [Combination("all" if g.outcome else "none", [g.condition]) for g in guards]))


def _question(node: Test | Combination) -> _Question:
    if isinstance(node, Test):
        holds, position = node.holds, node.position
        return lambda values: holds(values[position])
    parts = [_question(part) for part in node.parts]
    if node.case == "none":
        any_holds = _question(Combination("any", node.parts)) if len(parts) != 1 else parts[0]
        return lambda values: not any_holds(values)
    if len(parts) == 1:
        return parts[0]
    combine = all if node.case == "all" else any
    return lambda values: combine(part(values) for part in parts)
