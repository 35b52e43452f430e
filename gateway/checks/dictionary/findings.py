"""What validation finds, and how it is totalled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from gateway.checks.dictionary.rules import WRONG_TYPE, Check, FieldRules
from gateway.core.text import count_of, shorten
from gateway.render import report
from gateway.render.report import Part, Table, as_builtins

_RULE_WIDTH = 80
_LINE_WIDTH = 200
_VALUE_WIDTH = 60
_MOST_SHOWN = 50


class Reason(StrEnum):
    """Lectern's reason codes, and two for lines of a file that are not records."""

    UNRECOGNIZED_SCHEMA = "UNRECOGNIZED_SCHEMA"
    UNRECOGNIZED_FIELD = "UNRECOGNIZED_FIELD"
    INVALID_VALUE_TYPE = "INVALID_VALUE_TYPE"
    INVALID_BY_RESTRICTION = "INVALID_BY_RESTRICTION"
    INVALID_BY_UNIQUE = "INVALID_BY_UNIQUE"
    INVALID_BY_UNIQUE_KEY = "INVALID_BY_UNIQUE_KEY"
    INVALID_BY_FOREIGNKEY = "INVALID_BY_FOREIGNKEY"
    MALFORMED_ROW = "MALFORMED_ROW"
    INVALID_ENCODING = "INVALID_ENCODING"

    def __repr__(self) -> str:
        return repr(self.value)


class Kind(NamedTuple):
    """What findings are counted and sampled by."""

    reason: Reason
    schema: str
    field: str | None
    rule: str


class Finding(msgspec.Struct, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """One error of one record."""

    reason: Reason
    schema: str
    field: str | None
    """For a key of several fields, their names joined by commas."""
    rule: str
    value: Any
    message: str
    record: str | None = None
    """The caller's id. For a table's row, its key, if the schema has one."""
    file: str | None = None
    """Or the table."""
    line: int | None = None
    """Counted from 1. In Parquet and frames it is the row."""
    restrictions: list[str] | None = None
    """Each one that failed."""
    invalid_items: list[int] | None = None
    """The positions in an array, from 0, of the items at fault."""
    matches: int | None = None
    """How many records share a repeated key."""
    matching_records: tuple[str, ...] | None = None
    """The first few of them."""

    @property
    def kind(self) -> Kind:
        return Kind(self.reason, self.schema, self.field, self.rule)


@dataclass(frozen=True, repr=False)
class Report(report.Report):
    subject = "data"

    records: Mapping[str, int]
    """How many were checked, by schema."""
    kinds: Mapping[Kind, int]
    samples: list[Finding] = field(default_factory=list)
    """From `check_data`. Validators keep none."""

    @property
    def ok(self) -> bool:
        return not self.kinds

    @property
    def counts(self) -> dict[str, int]:
        """Findings by reason."""
        totals: Counter[str] = Counter()
        for kind, count in self.kinds.items():
            totals[kind.reason.value] += count
        return dict(totals.most_common())

    def details(self) -> Iterator[Part]:
        kinds = [(count, kind.reason, kind.schema, kind.field or "", kind.rule) for kind, count in self.kinds.items()]
        yield Table(("count", "reason", "schema", "field", "rule"), kinds)
        yield Table(("where", "field", "value", "rule", "problem"), list(map(_sample_row, self.samples[:_MOST_SHOWN])))

    @property
    def summary(self) -> str:
        shown = self.samples[:_MOST_SHOWN]
        total, checked = sum(self.kinds.values()), count_of(sum(self.records.values()), "record")
        found = count_of(total, "finding") if total else "No findings"
        showing = f" Showing {len(shown):,}." if 0 < len(shown) < total else ""
        return f"{found} in {checked} of {count_of(len(self.records), 'schema')}.{showing}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "counts": self.counts,
            "records": dict(self.records),
            "kinds": [kind._asdict() | {"count": count} for kind, count in self.kinds.items()],
            "samples": as_builtins(self.samples),
        }


class Tally:
    """Counts every finding, keeps the first few of each kind, and hands all to `on_finding` if there is one."""

    def __init__(self, samples: int = 0, on_finding: Callable[[Finding], object] | None = None) -> None:
        self.records: Counter[str] = Counter()
        self.kinds: Counter[Kind] = Counter()
        self.samples: dict[Kind, list[Finding]] = {}
        self.on_finding = on_finding
        self._most = samples

    @property
    def limit(self) -> int | None:
        """How many findings of one kind are worth describing."""
        return None if self.on_finding else self._most

    def wanted(self, kind: Kind) -> int | None:
        return None if self.on_finding else self._most - len(self.samples.get(kind, ()))

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.kinds[finding.kind] += 1
            self.show(finding)

    def show(self, finding: Finding) -> None:
        """For a finding that is counted separately."""
        kept = self.samples.setdefault(finding.kind, [])
        if len(kept) < self._most:
            kept.append(finding)
        if self.on_finding:
            self.on_finding(finding)

    def absorb(self, other: Tally) -> None:
        """Adds another's counts."""
        self.records.update(other.records)
        self.kinds.update(other.kinds)

    def report(self) -> Report:
        kinds = dict((+self.kinds).most_common())
        return Report(dict(self.records), kinds, [sample for kind in kinds for sample in self.samples.get(kind, ())])


def field_kind(schema: str, rules: FieldRules, verdict: int) -> Kind:
    if verdict == WRONG_TYPE:
        return Kind(Reason.INVALID_VALUE_TYPE, schema, rules.name, rules.field.value_type + "[]" * rules.field.is_array)
    names = dict.fromkeys(check.name for check in _failed(rules, verdict))
    return Kind(Reason.INVALID_BY_RESTRICTION, schema, rules.name, ", ".join(names))


def field_finding(schema: str, rules: FieldRules, verdict: int, cell: Any) -> Finding:
    kind, field_ = field_kind(schema, rules, verdict), rules.field
    if verdict == WRONG_TYPE:
        one = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}
        expected = one[field_.value_type]
        if field_.is_array:
            expected = f"a list split by {field_.delimiter!r}, each item {expected} and none blank"
        return Finding(*kind, cell, f"must be {expected}")
    failed, value = _failed(rules, verdict), rules.read(cell)
    finding = Finding(*kind, value, "; ".join(map(_demand, failed)), restrictions=[check.name for check in failed])
    if field_.is_array and (tests := [check.item.python for check in failed if check.item]):
        finding.invalid_items = [at for at, item in enumerate(value) if not all(test(item) for test in tests)]
    return finding


def unknown_field_kind(schema: str, name: str) -> Kind:
    return Kind(Reason.UNRECOGNIZED_FIELD, schema, name, "fields")


def unknown_field_finding(schema: str, name: str, cell: Any, hint: str | None) -> Finding:
    message = f"is not a field of {schema}" + (f": did you mean {hint}?" if hint else "")
    return Finding(*unknown_field_kind(schema, name), cell, message)


def unknown_schema_finding(
    name: str, known: Iterable[str], record: str | None = None, file: str | None = None
) -> Finding:
    message = f"is named after none of the schemas {_some(known)}" + (
        ": rename it, or write SCHEMA=FILE" if file else ""
    )
    return Finding(Reason.UNRECOGNIZED_SCHEMA, name, None, "schemas", None, message, record, file)


def line_finding(schema: str, reason: Reason, line: str, message: str) -> Finding:
    """For a line of a file that cannot be read as it stands."""
    rule = "encoding" if reason is Reason.INVALID_ENCODING else "row"
    return Finding(reason, schema, None, rule, shorten(line.rstrip("\r\n"), _LINE_WIDTH), message)


def as_text(value: object) -> str:
    return (
        "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()
    )


def _sample_row(finding: Finding) -> tuple[str, ...]:
    source = finding.file or finding.schema
    where = f"{source}:{finding.line}" if finding.line else f"{source} {finding.record or ''}".rstrip()
    problem = finding.message + (f" (items {finding.invalid_items}, from 0)" if finding.invalid_items else "")
    return where, finding.field or "", shorten(as_text(finding.value), _VALUE_WIDTH), finding.rule, problem


def _failed(rules: FieldRules, verdict: int) -> list[Check]:
    return [check for bit, check in enumerate(rules.checks) if verdict >> bit & 1]


def _demand(check: Check) -> str:
    match check.name:
        case "codeList":
            demand = f"must be one of {_some(check.rule[:_RULE_WIDTH])}"
        case "range":
            words = {"min": "at least", "exclusiveMin": "above", "max": "at most", "exclusiveMax": "below"}
            demand = "must be " + " and ".join(f"{words[side]} {bound}" for side, bound in check.rule.items())
        case "regex":
            demand = f"must match {check.rule if isinstance(check.rule, str) else ' and '.join(check.rule)}"
        case _:
            demand = "must be empty" if check.name == "empty" else "is required"
    return f"{demand}, given {check.depends_on}" if check.depends_on else demand


def _some(entries: Iterable[object]) -> str:
    return shorten(", ".join(map(str, entries)), _RULE_WIDTH)
