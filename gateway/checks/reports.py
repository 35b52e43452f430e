"""How every report shows itself: the same parts as text, in a notebook and on the command line."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gateway.core.text import for_terminal
from gateway.render.display import html_block, html_code, html_line, html_table, text_table

_STATUS_MARKS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "❌"}


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str | None = None
    """A notebook folds the table under it."""


Part = Table | str


class Displayed:
    def parts(self) -> Iterator[Part]:
        """Counts, then samples, then a line that sums up."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self.parts()))

    def _repr_html_(self) -> str:
        return html_block(*map(_as_html, self.parts()))


class Verdict(Displayed):
    """As a condition it is its `ok`, so that `assert report` cannot pass on findings."""

    @property
    def ok(self) -> bool:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return self.ok


def _as_text(part: Part) -> str:
    if isinstance(part, str):
        return for_terminal(part, multiline=True)
    return (f"{for_terminal(part.title)}\n" if part.title else "") + text_table(part.headers, part.rows)


def _as_html(part: Part) -> str:
    if isinstance(part, str):
        return html_code(part) if "\n" in part else html_line(part)
    if part.title:
        return f"<details><summary>{html.escape(part.title)}</summary>{html_table(part.headers, part.rows)}</details>"
    return html_table(part.headers, [list(map(_marked, part.headers, row)) for row in part.rows])


def _marked(header: str, cell: object) -> object:
    return f"{_STATUS_MARKS.get(str(cell), '')} {cell}" if header == "status" else cell
