"""Prints the report of any check."""

from __future__ import annotations

from collections.abc import Iterable

from gateway.checks.reports import Part
from gateway.cli.common import print_table, say


def print_report(parts: Iterable[Part]) -> None:
    for index, part in enumerate(parts):
        if index:
            say()
        if isinstance(part, str):
            say(part)
        else:
            print_table(part.headers, part.rows, title=part.title)
