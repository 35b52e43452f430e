"""Compiles a schema into the rules that both the SQL and the one-record evaluator run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import msgspec

from gateway.checks.dictionary import predicates as is_
from gateway.checks.dictionary.model import Case, Field, If, Match, Range, Restriction, Schema, as_list
from gateway.checks.dictionary.predicates import ALWAYS, NEVER, Predicate
from gateway.checks.dictionary.values import Invalid, cell_reader, spellings_of

WRONG_TYPE = -1
"""A field's verdict. Any other is a number with one bit for each failed check, so 0 is a pass."""


@dataclass(frozen=True)
class Test:
    """A question about one field of a record, with an answer for every state that the field can be in."""

    position: int
    present: Predicate
    missing: bool
    invalid: Predicate = ALWAYS
    """About the text of a cell of the wrong type."""

    @property
    def unportable(self) -> str | None:
        return self.present.unportable or self.invalid.unportable

    def holds(self, value: Any) -> bool:
        if value is None:
            return self.missing
        return bool(self.invalid.python(value.text) if type(value) is Invalid else self.present.python(value))


@dataclass(frozen=True, eq=False)
class Combination:
    case: Case
    parts: Sequence[Test | Combination]


class Guard(NamedTuple):
    """An enclosing `if`, with the outcome that leads here."""

    condition: Combination
    outcome: bool
    fields: Sequence[str]


@dataclass(frozen=True)
class Check:
    """One plain restriction."""

    name: str
    rule: Any
    """As the dictionary gives it."""
    test: Test
    guards: tuple[Guard, ...]
    item: Predicate | None = None
    """What each item of an array must pass."""

    @property
    def depends_on(self) -> str:
        return ", ".join(dict.fromkeys(name for guard in self.guards for name in guard.fields))


class FieldRules:
    def __init__(self, field: Field, position: int) -> None:
        self.field = field
        self.name = field.name
        self.position = position
        entries = list(_code_entries(field.restrictions)) if field.value_type == "string" else []
        self.spellings = spellings_of(entries)
        self.read = cell_reader(field, self.spellings)
        self.checks: list[Check] = []


class SchemaRules:
    def __init__(self, schema: Schema) -> None:
        self.name = schema.name
        self.fields = [FieldRules(field, position) for position, field in enumerate(schema.fields)]
        self.by_name = {rules.name: rules for rules in self.fields}
        self.matches: list[tuple[FieldRules, Match]] = []
        """What conditions look for, by field."""
        for rules in self.fields:
            rules.checks += self._checks(rules, rules.field.restrictions, ())

    def _checks(
        self,
        rules: FieldRules,
        restrictions: Restriction | list[Restriction] | None,
        guards: tuple[Guard, ...],
    ) -> Iterator[Check]:
        for restriction in as_list(restrictions):
            if restriction.if_ is None:
                yield from _plain_checks(rules, restriction, guards)
            else:
                condition = self._condition(restriction.if_)
                names = [name for each in restriction.if_.conditions for name in each.fields]
                for branch, outcome in ((restriction.then, True), (restriction.else_, False)):
                    yield from self._checks(rules, branch, (*guards, Guard(condition, outcome, names)))

    def _condition(self, test: If) -> Combination:
        conditions = []
        for condition in test.conditions:
            fields = [self.by_name[name] for name in condition.fields]
            self.matches += [(rules, condition.match) for rules in fields]
            given = {name: rule for name, rule in msgspec.structs.asdict(condition.match).items() if rule is not None}
            each_rule = [
                Combination(condition.case, [_match(rules, name, rule) for rules in fields])
                for name, rule in given.items()
            ]
            conditions.append(_combine("all", each_rule))
        return _combine(test.case, conditions)


def _combine(case: Case, parts: Sequence[Combination]) -> Combination:
    return parts[0] if len(parts) == 1 and case != "none" else Combination(case, parts)


def _code_entries(restrictions: Restriction | list[Restriction] | None) -> Iterator[str]:
    for restriction in as_list(restrictions):
        yield from restriction.code_list or ()
        yield from _code_entries(restriction.then)
        yield from _code_entries(restriction.else_)


def _plain_checks(rules: FieldRules, restriction: Restriction, guards: tuple[Guard, ...]) -> Iterator[Check]:
    is_array, value_type = rules.field.is_array, rules.field.value_type

    def on_items(name: str, rule: Any, item: Predicate) -> Check:
        return Check(name, rule, Test(rules.position, is_.every(item) if is_array else item, True), guards, item)

    if entries := as_list(restriction.code_list):
        yield on_items("codeList", entries, is_.listed_loosely(entries, value_type))
    if restriction.empty:
        yield Check("empty", True, Test(rules.position, is_.counted(0) if is_array else NEVER, True), guards)
    if restriction.range:
        yield on_items("range", msgspec.to_builtins(restriction.range), is_.within(restriction.range, value_type))
    if patterns := as_list(restriction.regex):
        yield on_items("regex", patterns if len(patterns) > 1 else patterns[0], is_.matching(patterns, value_type))
    if restriction.required:
        yield Check("required", True, Test(rules.position, _exists(is_array), False), guards)


def _exists(is_array: bool) -> Predicate:
    return is_.counted(Range(min=1)) if is_array else ALWAYS


def _match(rules: FieldRules, name: str, rule: Any) -> Test | Combination:
    """One rule of a `match`, on one field."""
    if name == "exists" and not rule:
        return Combination("none", [_match(rules, name, True)])
    is_array, value_type = rules.field.is_array, rules.field.value_type
    test = partial(Test, rules.position, missing=False)
    if name == "exists":
        return test(_exists(is_array), invalid=ALWAYS)
    if name == "count":
        return test(is_.counted(rule) if is_array else NEVER, invalid=NEVER)
    if name == "value" and isinstance(rule, list):
        return test(is_.same_items(rule, value_type) if is_array else NEVER, invalid=NEVER)
    if name == "value":
        present = NEVER if is_array else is_.listed_loosely([rule], value_type)
        return test(present, invalid=is_.listed_loosely([rule], "string", padded=True))
    predicate: Any = {"code_list": is_.listed, "regex": is_.matching, "range": is_.within}[name]
    item = predicate(rule, value_type)
    return test(is_.some(item) if is_array else item, invalid=predicate(rule, "string"))
