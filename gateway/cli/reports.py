"""The options with which every report is printed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from gateway.cli.common import finish, print_json, print_table, say
from gateway.core.errors import BadInputError

if TYPE_CHECKING:
    from gateway.render.report import Report

JUnit = Annotated[bool, typer.Option("--junit", help="Print JUnit XML, for CI.")]
Html = Annotated[bool, typer.Option("--html", help="Print HTML, for a page or a mail.")]


@dataclass(frozen=True)
class Output:
    """Made before the work, so that a clash of options costs nothing."""

    json: bool
    junit: bool
    html: bool

    def __post_init__(self) -> None:
        if self.json + self.junit + self.html > 1:
            raise BadInputError("Give only one of --json, --junit and --html.")

    def finish(self, report: Report, if_failed: str = "") -> NoReturn:
        if self.json:
            print_json(report.to_dict())
        elif self.junit or self.html:
            print(report.to_junit() if self.junit else f"<!doctype html><meta charset='utf-8'>{report.to_html()}")
        else:
            for index, part in enumerate(report.parts()):
                if index:
                    say()
                if isinstance(part, str):
                    say(part)
                else:
                    print_table(part.headers, part.rows, title=part.title)
            if if_failed and not report.ok:
                say(if_failed)
        finish(report.ok)
