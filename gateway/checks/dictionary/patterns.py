"""A dictionary's patterns are JavaScript's. Python runs them as they are; SQL needs them rewritten for RE2."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import regress

from gateway.checks.dictionary.model import DictionaryError
from gateway.core.text import WHITE_SPACE

Spans = tuple[tuple[int, int], ...]
"""Inclusive ranges of code points, sorted and apart."""

_LAST_CODE_POINT = 0x10FFFF
_RE2_MAX_REPEAT = 1000
_RE2_MAX_SIZE = 20_000  # in characters to match, with repeats written out: well inside RE2's memory budget
_QUANTIFIER = re.compile(r"(?:([*+?])|\{([0-9]+)(,([0-9]*))?\})\??")
_GROUP = re.compile(r"\((?:\?(?::|<?[=!]|<[^>]+>|[a-z-]+:))?")
_CODE = re.compile(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|c([a-zA-Z])")
_UNPORTABLE_ESCAPE = re.compile(r"[1-9]|0[0-9]|k<[^>]*>|u\{|u[dD][89a-fA-F]|c(?![a-zA-Z])")


@dataclass(frozen=True)
class Characters:
    spans: Spans


@dataclass(frozen=True)
class Anchor:
    text: str


@dataclass(frozen=True)
class Repeat:
    body: Node
    least: int
    most: int | None


@dataclass(frozen=True)
class Choice:
    branches: tuple[tuple[Node, ...], ...]


@dataclass(frozen=True)
class Unportable:
    """Lookaround, a backreference or another construct that RE2 lacks."""


Node = Characters | Anchor | Repeat | Choice | Unportable


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> regress.Regex:
    try:
        return regress.Regex(pattern)
    except regress.RegressError as error:
        raise DictionaryError(f"the pattern {pattern} is not a JavaScript regular expression: {error}.") from None


@lru_cache(maxsize=1024)
def parse_pattern(pattern: str) -> Node:
    """The tree of a pattern that compiles."""
    return _Parser(pattern).choice()


def for_re2(pattern: str) -> str | None:
    """An RE2 pattern that matches the same strings, or None if there is none."""
    tree = parse_pattern(pattern)
    size = _size(tree, _RE2_MAX_REPEAT)
    return _render(tree) if size <= _RE2_MAX_SIZE else None


def character_class(characters: str) -> str:
    """RE2's way to match any one of them."""
    return _render(Characters(_spans_of(characters)))


def _size(node: Node, repeats_left: int) -> float:
    """Infinite for what RE2 cannot run. It limits the product of nested repeats."""
    match node:
        case Choice(branches):
            return sum(_size(item, repeats_left) for branch in branches for item in branch)
        case Repeat(body, least, most):
            times = max(least, most or 1)
            return times * _size(body, repeats_left // times) if times <= repeats_left else float("inf")
        case Characters(spans):
            return 1 if not spans or spans[-1][1] < 128 else 10
        case Anchor():
            return 1
    return float("inf")


def _render(node: Node) -> str:
    match node:
        case Choice(branches):
            return "(?:" + "|".join("".join(map(_render, branch)) for branch in branches) + ")"
        case Repeat(body, least, most):
            return f"{_render(body)}{{{least},{'' if most is None else most}}}"
        case Characters(()):
            return rf"[^\x00-{_literal(_LAST_CODE_POINT)}]"
        case Characters(((first, last),)) if first == last:
            return _literal(first)
        case Characters(spans):
            return "[" + "".join(_literal(a) if a == b else f"{_literal(a)}-{_literal(b)}" for a, b in spans) + "]"
        case Anchor(text):
            return text
    raise AssertionError(node)


def _literal(code: int) -> str:
    return chr(code) if code < 128 and chr(code).isalnum() else rf"\x{{{code:x}}}"


def _merged(spans: Iterable[tuple[int, int]]) -> Spans:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return tuple(merged)


def _spans_of(characters: str) -> Spans:
    return _merged((ord(character), ord(character)) for character in characters)


def _complement(spans: Spans) -> Spans:
    starts = [0, *(last + 1 for _, last in spans)]
    ends = [*(first - 1 for first, _ in spans), _LAST_CODE_POINT]
    return tuple((start, end) for start, end in zip(starts, ends, strict=True) if start <= end)


_CLASSES = {"d": ((48, 57),), "w": ((48, 57), (65, 90), (95, 95), (97, 122)), "s": _spans_of(WHITE_SPACE)}
_CLASSES |= {letter.upper(): _complement(spans) for letter, spans in _CLASSES.items()}
_CONTROLS = {"0": "\0", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_DOT = Characters(_complement(_spans_of("\n\r\u2028\u2029")))


class _Parser:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._at = 0

    def choice(self) -> Choice:
        branches: list[list[Node]] = [[]]
        while self._at < len(self._pattern) and not self._skip(")"):
            if self._skip("|"):
                branches.append([])
            else:
                branches[-1].append(self._repeated(self._atom()))
        return Choice(tuple(map(tuple, branches)))

    def _repeated(self, body: Node) -> Node:
        if not (found := self._take(_QUANTIFIER)):
            return body
        symbol, least, comma, most = found.groups()
        if symbol:
            return Repeat(body, int(symbol == "+"), 1 if symbol == "?" else None)
        return Repeat(body, int(least), int(most) if most else None if comma else int(least))

    def _atom(self) -> Node:
        if opening := self._take(_GROUP):
            body = self.choice()
            return body if opening[0] in ("(", "(?:") or opening[0].endswith(">") else Unportable()
        for anchor in ("^", "$", r"\b"):
            if self._skip(anchor):
                return Anchor(anchor)
        if self._skip(r"\B"):
            return Unportable()  # RE2 finds one between the bytes of a character
        if self._skip("["):
            return self._class()
        return _DOT if self._skip(".") else self._character()

    def _class(self) -> Node:
        negated, portable = self._skip("^"), True
        spans: list[tuple[int, int]] = []
        while not self._skip("]"):
            ends = [self._character()]
            if not self._pattern.startswith("-]", self._at) and self._skip("-"):
                ends.append(self._character())
            found = [span for end in ends if isinstance(end, Characters) for span in end.spans]
            portable &= Unportable() not in ends
            if len(ends) == len(found) == 2 and all(first == last for first, last in found):
                spans.append((found[0][0], found[1][0]))
            else:  # beside a class such as \w, a dash is only a dash
                spans += [*found, *_spans_of("-" * (len(ends) - 1))]
        return Characters(_complement(_merged(spans)) if negated else _merged(spans)) if portable else Unportable()

    def _character(self) -> Characters | Unportable:
        escaped = self._skip("\\")
        if escaped and self._take(_UNPORTABLE_ESCAPE):
            return Unportable()
        if escaped and (found := self._take(_CODE)):
            code = ord(found[3]) % 32 if found[3] else int(found[1] or found[2], 16)
            return Characters(((code, code),))
        character = self._pattern[self._at]
        self._at += 1
        if escaped and character in _CLASSES:
            return Characters(_CLASSES[character])
        return Characters(_spans_of(_CONTROLS.get(character, character) if escaped else character))

    def _skip(self, text: str) -> bool:
        found = self._pattern.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self._pattern, self._at):
            self._at = found.end()
        return found
