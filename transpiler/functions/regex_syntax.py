"""Reads RE2's syntax, which both engines use, far enough to choose the groups that capture."""

from __future__ import annotations

import re
from collections.abc import Container

_TOKEN = re.compile(
    r"""(?P<quoted>\\Q.*?(?:\\E|\Z))
    | (?P<anchor>\\[AzbB]|[$^])
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\.
    | \[\^?+\]?+(?:\[:\^?[a-z]+:\]|\\.|[^\]])*+\]
    | (?P<flags>\(\?[imsU-]*\))
    | (?P<group>\(\?[imsU-]*:)
    | (?P<capture>\((?:\?P?<[^>]*>)?)
    | (?P<optional>(?:[*?]|\{0(?:,\d*)?\})\??)
    | (?P<repeated>(?:\+|\{[1-9]\d*(?:,\d*)?\})\??)
    | .""",
    re.S | re.X,
)


def escaped(text: str) -> str:
    """A pattern that matches just this text."""
    return re.sub(r"[\\.+*?()|\[\]{}^$-]", r"\\\g<0>", text)


class Pattern:
    def __init__(self, text: str) -> None:
        self._tokens = [(token.lastgroup, token[0]) for token in _TOKEN.finditer(text)]
        self.groups = sum(kind == "capture" for kind, _ in self._tokens)

    def capturing(self, wanted: Container[int] = ()) -> str:
        """The pattern with only the groups of these numbers capturing. It can be put inside another."""
        parts, number = [], 0
        for kind, text in self._tokens:
            if kind == "capture":
                number += 1
                parts.append("(" if number in wanted else "(?:")
            else:
                parts.append(escaped(text[2:].removesuffix("\\E")) if kind == "quoted" else text)
        return "".join(parts)

    @property
    def may_match_nothing(self) -> bool:
        """Whether a match can be empty."""
        # For each open group, each alternative so far: whether each of its items can be empty.
        open_groups: list[list[list[bool]]] = [[[]]]
        for kind, text in self._tokens:
            items = open_groups[-1][-1]
            if kind in ("group", "capture"):
                open_groups.append([[]])
            elif text == ")" and len(open_groups) > 1:
                closed = open_groups.pop()
                open_groups[-1][-1].append(any(map(all, closed)))
            elif text == "|":
                open_groups[-1].append([])
            elif kind == "optional":
                items[-1:] = [True]
            elif kind == "quoted":
                items += [False] * len(text[2:].removesuffix("\\E"))
            elif kind not in ("flags", "repeated"):
                items.append(kind == "anchor")
        return any(map(all, open_groups[0]))
