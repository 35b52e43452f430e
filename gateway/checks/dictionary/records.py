"""Runs a schema's rules on one record, in Python: a query would take a thousand times longer."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from gateway.checks.dictionary.findings import Finding, field_finding, unknown_field_finding
from gateway.checks.dictionary.predicates import ALWAYS
from gateway.checks.dictionary.rules import WRONG_TYPE, Combination, FieldRules, Guard, SchemaRules, Test
from gateway.checks.dictionary.values import Invalid

_Question = Callable[[list[Any]], bool]
_Judged = tuple[Any, int]
"""A cell's value, and the verdict that it would get if every check applied."""
_REMEMBERED_CELLS = 1000
_REMEMBERED_LENGTH = 100


class RecordChecker:
    def __init__(self, rules: SchemaRules) -> None:
        self.rules = rules
        self._names = frozenset(rules.by_name)
        self._loose_names = {loosely(name): name for name in rules.by_name}
        self._judges = [(field.name, *_judge(field)) for field in rules.fields]
        self._guards = [
            [(1 << bit, _applies(check.guards)) for bit, check in enumerate(field.checks) if check.guards]
            for field in rules.fields
        ]

    def evaluate(self, record: Mapping[str, Any]) -> tuple[list[Any], dict[int, int]]:
        """The value of each field, and the verdicts of those that fail, by position."""
        values: list[Any] = []
        suspects, failed = [], {}
        for name, remembered, judge in self._judges:
            cell = record.get(name)
            value, verdict = (type(cell) is str and remembered(cell)) or judge(cell)
            if verdict:
                suspects.append((len(values), verdict))
            values.append(value)
        for position, verdict in suspects:
            if verdict != WRONG_TYPE:
                for bit, applies in self._guards[position]:
                    if verdict & bit and not applies(values):
                        verdict ^= bit
            if verdict:
                failed[position] = verdict
        return values, failed

    def findings(self, record: Mapping[str, Any], failed: Mapping[int, int]) -> list[Finding]:
        found = []
        if not self._names.issuperset(record):
            found += [self.unknown_field(str(name), cell) for name, cell in record.items() if name not in self._names]
        for position in failed:
            field = self.rules.fields[position]
            found.append(field_finding(self.rules.name, field, failed[position], record.get(field.name)))
        return found

    def unknown_field(self, name: str, cell: Any) -> Finding:
        return unknown_field_finding(self.rules.name, name, cell, self._loose_names.get(loosely(name)))


def loosely(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def _judge(field: FieldRules) -> tuple[Callable[[str], _Judged | None], Callable[[Any], _Judged]]:
    """A look-up among the first distinct cells judged, as most columns repeat a few, and the judge itself."""
    tests = [(1 << bit, check.test) for bit, check in enumerate(field.checks)]
    when_present = [(bit, test.present.python) for bit, test in tests if test.present is not ALWAYS]
    when_missing = sum(bit for bit, test in tests if not test.missing)
    remembered: dict[str, _Judged] = {}
    read, room = field.read, _REMEMBERED_CELLS

    def judge(cell: Any) -> _Judged:
        nonlocal room
        value, verdict = read(cell), 0
        if value is None:
            verdict = when_missing
        elif type(value) is Invalid:
            verdict = WRONG_TYPE
        else:
            for bit, passes in when_present:
                if not passes(value):
                    verdict |= bit
        if room and type(cell) is str and len(cell) <= _REMEMBERED_LENGTH:
            remembered[cell] = value, verdict
            room -= 1
        return value, verdict

    return remembered.get, judge


def _applies(guards: tuple[Guard, ...]) -> _Question:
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
