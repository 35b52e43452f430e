"""What the transpiler knows about a table."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from transpiler.types import Type

TableName = str | tuple[str, ...]
"""A name as queries write it: `"trades"`, or the parts of a qualified name."""


class OrderKey(NamedTuple):
    column: str
    descending: bool = False
    nulls_first: bool = False


@dataclass(frozen=True)
class Table:
    """A table's schema, with what a bare Arrow schema cannot say."""

    schema: pa.Schema
    path: str | None = None
    """Where it lies in BigQuery, as `project.dataset.table`. By default its local name is emitted."""
    tiebreak: tuple[str, ...] = ()
    """Columns appended to every order that ties can change, so that tied rows sort alike everywhere."""
    unsupported: Mapping[str, str] = field(default_factory=dict)
    """Columns of `schema` that no query may read, each with the reason."""
    rows: pa.Table | None = field(default=None, compare=False)
    """The contents of a small local table, which then travel with the query. They are copied."""
    row_order: tuple[str | OrderKey, ...] = ()
    """The order in which DuckDB would meet the rows, which `first(x)` and its kin follow. It implies the tiebreak."""
    hidden: tuple[str, ...] = ()
    """Columns of `schema` that no query sees. They serve `row_order` and `tiebreak`."""
    partition: str | None = None
    """The date, timestamp or integer column that it is partitioned by, which each read then gets a bound on."""
    types: tuple[Type, ...] = ()
    """Only of a `Query.stored`: each column's DuckDB type, of which Arrow's does not tell all."""
    _digest: bytes = field(default=b"", init=False, repr=False)
    """Of `rows`, since Arrow's own equality takes -0.0 for 0.0."""

    def __post_init__(self) -> None:
        if self.rows is not None:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, self.rows.schema) as stream:
                stream.write_table(self.rows)
            copy = sink.getvalue()
            object.__setattr__(self, "rows", pa.ipc.open_stream(copy).read_all())
            object.__setattr__(self, "_digest", hashlib.sha256(copy).digest())

    @cached_property
    def visible(self) -> pa.Schema:
        return pa.schema(each for each in self.schema if each.name not in self.hidden) if self.hidden else self.schema

    @cached_property
    def positions(self) -> dict[str, int]:
        """Of the columns, by their names in lower case."""
        return {name.lower(): index for index, name in enumerate(self.schema.names)}

    @cached_property
    def columns(self) -> list[tuple[str, bool]]:
        """Each one's name, and whether it is nullable. Arrow is slow to tell."""
        return [(each.name, each.nullable) for each in self.schema]

    @property
    def order_keys(self) -> list[OrderKey]:
        return [OrderKey(key) if isinstance(key, str) else key for key in self.row_order]


def unique_names(names: Iterable[str]) -> list[str]:
    """As DuckDB names the columns of a table, a file or a frame: a second `a` is `a_1`."""
    repeats: dict[str, int] = {}
    unique = []
    for name in names:
        free = name
        while free.lower() in repeats:
            repeats[name.lower()] += 1
            free = f"{name}_{repeats[name.lower()]}"
        repeats[free.lower()] = 0
        unique.append(free)
    return unique
