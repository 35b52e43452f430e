"""What a diff found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from gateway.core.names import folded
from gateway.core.text import count_of, format_bytes
from gateway.render.report import JUnitCase, Part, Report, Table, as_builtins

Kind = Literal["only_left", "only_right", "changed", "repeated_key"]


@dataclass(frozen=True)
class SampleRow:
    kind: Kind
    key: dict[str, Any]
    left: dict[str, Any] | None
    right: dict[str, Any] | None
    columns: tuple[str, ...] = ()
    """Those that differ, in a changed row."""


@dataclass(repr=False)
class TableDiff(Report):
    table: str
    left_rows: int = 0
    right_rows: int = 0
    only_left: int = 0
    only_right: int = 0
    changed: int = 0
    columns: Counter[str] = field(default_factory=Counter)
    """The changed rows of each column that has any."""
    repeated_keys: int = 0
    """Keys that several rows of a side share. Those rows are compared whole, so none counts as changed."""
    schema: list[str] = field(default_factory=list)
    samples: list[SampleRow] = field(default_factory=list)
    rows_fetched: int = 0
    """What came to this machine from either side, checksums included."""

    subject = "duckbq diff"

    def add(self, part: TableDiff, samples: int) -> None:
        """The differences of other rows, with up to `samples` of each kind."""
        self.only_left += part.only_left
        self.only_right += part.only_right
        self.changed += part.changed
        self.columns += part.columns
        held = Counter(row.kind for row in self.samples)
        for row in part.samples:
            held[row.kind] += 1
            if held[row.kind] <= samples:
                self.samples.append(row)

    @property
    def ok(self) -> bool:
        return not (self.only_left or self.only_right or self.changed or self.schema)

    @property
    def summary(self) -> str:
        counts = {"only on the left": self.only_left, "only on the right": self.only_right, "changed": self.changed}
        found = [f"{count_of(count, 'row')} {what}" for what, count in counts.items() if count]
        found += [count_of(len(self.schema), "schema difference")] * bool(self.schema)
        repeats = f", with {count_of(self.repeated_keys, 'repeated key')}" * bool(self.repeated_keys)
        return f"{self.table}: {', '.join(found) or 'the same ' + count_of(self.left_rows, 'row')}{repeats}."

    def details(self) -> Iterator[Part]:
        yield "\n".join(f"{self.table}: {difference}" for difference in self.schema)
        yield Table(["column", "changed rows"], self.columns.most_common(), f"{self.table}: columns")
        changed = [
            (_shown(row.key), name, row.left[name], row.right[name])
            for row in self.samples
            if row.left and row.right
            for name in row.columns
        ]
        yield Table(["key", "column", "left", "right"], changed, f"{self.table}: changed rows")
        whole = [
            (row.kind.replace("_", " "), row.left or row.right or row.key) for row in self.samples if not row.columns
        ]
        yield Table(["row", "values"], [(kind, _shown(row)) for kind, row in whole], f"{self.table}: unmatched rows")

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **as_builtins({**vars(self), "columns": dict(self.columns)})}


class TableDiffs(tuple[TableDiff, ...]):
    """In the order of their names, and by name too."""

    def __getitem__(self, place: Any) -> Any:
        if not isinstance(place, str):
            return super().__getitem__(place)
        return {folded(each.table): each for each in self}[folded(place)]


@dataclass(repr=False)
class DiffReport(Report):
    tables: TableDiffs
    bytes_billed: int = 0

    subject = "duckbq diff"

    @property
    def ok(self) -> bool:
        return all(self.tables)

    @property
    def summary(self) -> str:
        different, tables = sum(not each for each in self.tables), count_of(len(self.tables), "table")
        verdict = f"Different: {different} of {tables}." if different else f"The same: {tables}."
        return verdict + f" {format_bytes(self.bytes_billed)} billed." * bool(self.bytes_billed)

    def details(self) -> Iterator[Part]:
        counts = ("left_rows", "right_rows", "only_left", "only_right", "changed", "repeated_keys")
        rows = [
            (each.table, "pass" if each else "fail", *(vars(each)[name] for name in counts)) for each in self.tables
        ]
        yield Table(["table", "status", *(name.replace("_", " ") for name in counts)], rows)
        for each in self.tables:
            yield from each.details()

    def junit_cases(self) -> Iterable[JUnitCase]:
        return (case._replace(name=each.table) for each in self.tables for case in each.junit_cases())

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, "tables": [each.to_dict() for each in self.tables], "bytes_billed": self.bytes_billed}


def _shown(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_spelled(value)}" for name, value in values.items())


def _spelled(value: Any) -> str:
    return "NULL" if value is None else repr(value) if isinstance(value, str) else str(value)
