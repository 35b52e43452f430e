"""Invents cells that are likely to pass, or to fail, a field's checks. The generator tests them."""

from __future__ import annotations

import math
import string
from collections.abc import Callable
from functools import cache
from random import Random
from typing import Any

import msgspec

from gateway.checks.dictionary.model import Match, Range, as_list
from gateway.checks.dictionary.patterns import Characters, Choice, Node, Repeat, Spans, parse_pattern
from gateway.checks.dictionary.rules import Check, FieldRules

_Maker = Callable[[int], str]
"""Takes a number that differs from call to call, which helps keys to differ."""
_SPAN = 1000
_EXTRA_REPEATS = 8
_BLANK_SHARE = 0.15
_MATCH_SHARE = 0.4


class Inventor:
    def __init__(self, rules: FieldRules, matches: list[Match], is_key: bool, random: Random) -> None:
        self._rules = rules
        self._is_key = is_key
        self._random = random
        self._for_check = [self._maker(check.name, check.rule) for check in rules.checks]
        always = [(check, self._for_check[at]) for at, check in enumerate(rules.checks) if not check.guards]
        self._usual = next((maker for _, maker in always if maker), self._unrestricted)
        self._may_be_blank = not is_key and all(check.name != "required" for check, _ in always)
        self._triggers = [
            maker
            for match in matches
            for name, rule in msgspec.to_builtins(match).items()
            if (maker := self._maker("codeList" if name == "value" else name, rule))
        ]

    def cell(self, serial: int) -> str:
        """It sometimes meets a condition, so that both branches get used."""
        if self._may_be_blank and self._random.random() < _BLANK_SHARE:
            return ""
        if self._triggers and self._random.random() < _MATCH_SHARE:
            return self._filled(self._random.choice(self._triggers), serial)
        return self._filled(self._usual, serial)

    def mended(self, verdict: int, serial: int) -> str:
        """Another try, aimed at one of the checks that failed."""
        at = self._random.choice([at for at in range(len(self._for_check)) if verdict >> at & 1] or [-1])
        if at >= 0 and self._rules.checks[at].name == "empty":
            return ""
        if at < 0 or self._random.random() < _BLANK_SHARE:
            return self.cell(serial)
        return self._filled(self._for_check[at] or self._usual, serial)

    def breaking(self, check: Check, serial: int) -> str:
        """A cell of the right type that should fail the check."""
        match check.name:
            case "required":
                return ""
            case "empty":
                return self._filled(self._usual, serial)
            case "range":
                side, bound = self._random.choice(list(check.rule.items()))
                return str(bound + {"min": -1, "max": 1}.get(side, 0))
        return f"?unlisted {serial}" if self._rules.field.value_type == "string" else str(-_SPAN - serial)

    def mistyped(self) -> str | None:
        field = self._rules.field
        if field.is_array:
            return f"1{field.delimiter * 2}1"
        return {"string": None, "integer": "1.5", "number": "n/a", "boolean": "yes"}[field.value_type]

    def _filled(self, maker: _Maker, serial: int) -> str:
        if not self._rules.field.is_array:
            return maker(serial)
        return self._rules.field.delimiter.join(maker(serial) for _ in range(self._random.randint(1, 3)))

    def _maker(self, name: str, rule: Any) -> _Maker | None:
        choose = self._random.choice
        if name == "codeList" and (entries := [_cell(entry) for entry in as_list(rule)]):
            return lambda _: choose(entries)
        if name == "regex" and (trees := [parse_pattern(pattern) for pattern in as_list(rule)]):
            # Several patterns may each ask for a part of the value.
            return lambda _: "".join(map(self._example, trees if choose((True, False)) else [choose(trees)]))
        return self._within(msgspec.convert(rule, Range)) if name == "range" else None

    def _within(self, bounds: Range) -> _Maker:
        sides = {comparison[0]: bound for comparison, bound in bounds.bounds}
        low = sides.get(">", min(sides.get("<", _SPAN) - _SPAN, 0))
        high = sides.get("<", max(low, 0) + _SPAN)
        random, whole = self._random, self._rules.field.value_type == "integer"
        if self._is_key and "<" not in sides:
            return lambda serial: str(math.floor(low) + serial)
        if whole:
            return lambda _: str(random.randint(math.floor(low), max(math.floor(low), math.ceil(high))))
        places = 2 if high - low >= 1 and not self._is_key else 17
        return lambda _: repr(round(low + (share := random.random()) * high - share * low, places))

    def _unrestricted(self, serial: int) -> str:
        value_type, random = self._rules.field.value_type, self._random
        if value_type == "boolean":
            return random.choice(("true", "false"))
        number = serial if self._is_key else random.randrange(_SPAN)
        return {"string": f"item{number}", "integer": str(number), "number": f"{number}.25"}[value_type]

    def _example(self, node: Node) -> str:
        match node:
            case Characters(spans):
                return self._random.choice(_alphabet(spans))
            case Choice(branches):
                return "".join(map(self._example, self._random.choice(branches)))
            case Repeat(body, least, most):
                most = least + _EXTRA_REPEATS if most is None else min(most, least + _EXTRA_REPEATS)
                times = self._random.randint(least, most) if least <= _SPAN * 100 else 0
                return "".join(self._example(body) for _ in range(times))
        return ""


def _cell(entry: object) -> str:
    return str(entry).lower() if isinstance(entry, bool) else str(entry)


@cache
def _alphabet(spans: Spans) -> list[str]:
    """Letters and digits where they are allowed, as people would write."""
    for usual in (string.ascii_letters + string.digits, "-_. "):
        if allowed := [each for each in usual if any(first <= ord(each) <= last for first, last in spans)]:
            return allowed
    return [chr(first) for first, _ in spans if not 0xD800 <= first <= 0xDFFF] or [""]
