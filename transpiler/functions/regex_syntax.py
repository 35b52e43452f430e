"""Reads RE2's syntax, which both engines use, far enough to choose the groups that capture."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import NamedTuple

_TOKEN = r"""(?sx)
    (?P<quoted>\\Q.*?(?:\\E|\Z))
    | (?P<anchor>\\[AzbB]|[$^])
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\.
    | \[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|[^\]])*+\]
    | (?P<flags>\(\?[imsU-]*\))
    | (?P<group>\(\?[imsU-]*:)
    | (?P<capture>\((?:\?P?<[^>]*>)?)
    | (?P<optional>(?:[*?]|\{0(?:,\d*)?\})\??)
    | (?P<repeated>(?:\+|\{[1-9]\d*(?:,\d*)?\})\??)
    | ."""


def escaped(text: str) -> str:
    """A pattern that matches just this text."""
    return re.sub(r"[\\.+*?()|\[\]{}^$-]", r"\\\g<0>", text)


def _unquoted(token: str) -> str:
    return token[2:].removesuffix("\\E")


class Matches(NamedTuple):
    """What holds for the matches of a pattern, or of a part of one."""

    may_be_empty: bool
    sure_groups: frozenset[int] = frozenset()
    """The groups that take part in every match."""


def _either(alternatives: list[list[Matches]], group: int | None) -> Matches:
    inner = [number for item in alternatives[0] for number in item.sure_groups] if len(alternatives) == 1 else []
    may_be_empty = any(all(item.may_be_empty for item in items) for items in alternatives)
    return Matches(may_be_empty, frozenset(inner if group is None else [*inner, group]))


class Pattern:
    def __init__(self, text: str) -> None:
        self._tokens = [(token.lastgroup, token[0]) for token in re.finditer(_TOKEN, text)]
        self.groups = sum(kind == "capture" for kind, _ in self._tokens)

    def capturing(self, wanted: Container[int] = ()) -> str:
        """The pattern with only the groups of these numbers capturing. It can be put inside another."""
        parts, number = [], 0
        for kind, text in self._tokens:
            if kind == "capture":
                number += 1
                parts.append("(" if number in wanted else "(?:")
            else:
                parts.append(escaped(_unquoted(text)) if kind == "quoted" else text)
        return "".join(parts)

    def matches(self) -> Matches:
        # Each open group has its alternatives so far, and its number if it captures.
        open_groups: list[tuple[list[list[Matches]], int | None]] = [([[]], 0)]
        number = 0
        for kind, text in self._tokens:
            alternatives, _ = open_groups[-1]
            if kind in ("group", "capture"):
                number += kind == "capture"
                open_groups.append(([[]], number if kind == "capture" else None))
            elif text == ")" and len(open_groups) > 1:
                closed = _either(*open_groups.pop())
                open_groups[-1][0][-1].append(closed)
            elif text == "|":
                alternatives.append([])
            elif kind == "optional":
                alternatives[-1][-1:] = [Matches(True)]
            elif kind == "quoted":
                alternatives[-1] += [Matches(False) for _ in _unquoted(text)]
            elif kind not in ("flags", "repeated"):
                alternatives[-1].append(Matches(kind == "anchor"))
        return _either(*open_groups[0])
