"""What every verdict shares: its truth value, and its forms as text, HTML, JSON and JUnit."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from gateway.core.text import count_of, for_terminal
from gateway.render.display import html_block, html_code, html_line, html_table, text_table

_STATUS_MARKS = {"pass": "✅", "warn": "⚠️", "fail": "❌", "error": "❌"}
_JUNIT_TAGS = {"fail": "failure", "error": "error", "measured": "skipped"}


class Table(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str | None = None
    """A notebook folds the table under it."""


Part = Table | str


class JUnitCase(NamedTuple):
    name: str
    status: str
    message: str
    group: str = ""
    output: Sequence[str] = ()


class Report:
    """A dataclass, made with `repr=False`. As a condition it is its `ok`, so `assert report` fails on findings."""

    subject = "duckbq"
    """What CI calls it."""

    @property
    def ok(self) -> bool:
        raise NotImplementedError

    @property
    def summary(self) -> str:
        raise NotImplementedError

    def details(self) -> Iterable[Part]:
        """What stands above the summary: counts, then samples."""
        return ()

    def parts(self) -> list[Part]:
        """Empty tables and texts are left out."""
        return [part for part in (*self.details(), self.summary) if (part.rows if isinstance(part, Table) else part)]

    def junit_cases(self) -> Iterable[JUnitCase]:
        yield JUnitCase(self.subject, "pass" if self.ok else "fail", self.summary, output=repr(self).split("\n")[:-1])

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **as_builtins(self)}

    def to_json(self) -> str:
        import msgspec

        return msgspec.json.format(msgspec.json.encode(self.to_dict(), enc_hook=str, order="sorted")).decode()

    def to_junit(self) -> str:
        """A warning passes, with its reason in the output. What is only measured is skipped."""
        from xml.etree import ElementTree

        cases = list(self.junit_cases())
        counts = Counter(case.status for case in cases)
        totals = {"failures": counts["fail"], "errors": counts["error"], "skipped": counts["measured"]}
        attributes = {name: str(count) for name, count in {"tests": len(cases), **totals}.items()}
        root = ElementTree.Element("testsuites", attributes)
        suite = ElementTree.SubElement(root, "testsuite", attributes, name=self.subject)
        for case in cases:
            element = ElementTree.SubElement(suite, "testcase", name=_xml(case.name), classname=_xml(case.group))
            if tag := _JUNIT_TAGS.get(case.status):
                ElementTree.SubElement(element, tag, message=_xml(case.message))
            ElementTree.SubElement(element, "system-out").text = "\n".join(map(_xml, [case.message, *case.output]))
        ElementTree.indent(root)
        return str(ElementTree.tostring(root, encoding="us-ascii"), "ascii")

    def to_html(self) -> str:
        return html_block(*map(_as_html, self.parts()))

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self.parts()))

    def __bool__(self) -> bool:
        return self.ok


class FailureReport(Report):
    """One that is `ok` if it has no `failures`."""

    failures: Sequence[Any]
    if_ok = "No failures."

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def summary(self) -> str:
        return f"{count_of(len(self.failures), 'failure')}." if self.failures else self.if_ok


def as_builtins(value: Any) -> Any:
    """Dataclasses, dates, decimals and bytes in JSON's types."""
    import msgspec

    return msgspec.to_builtins(value, enc_hook=str)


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


def _xml(text: str) -> str:
    """XML has no way to write control characters or these two."""
    return for_terminal(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
