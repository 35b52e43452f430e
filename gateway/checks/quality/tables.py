"""The tables that a suite checks."""

from __future__ import annotations

import difflib
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from gateway import Gateway, TranspilationError
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import enclosed
from gateway.checks.quality.suite import Suite, table_key
from gateway.core.names import folded, parse_name
from gateway.core.text import sql_name

POLICY = "research"


@dataclass(frozen=True, eq=False)
class CheckedTable:
    gateway: Gateway = field(repr=False)
    name: str
    columns: tuple[pa.Field, ...]
    filter: str | None = None
    """An enclosed condition."""

    @property
    def sql(self) -> str:
        return sql_name(*parse_name(self.name))

    @cached_property
    def portable_columns(self) -> tuple[pa.Field, ...]:
        """Without those of a type that the transpiler refuses, such as a MAP."""
        if self._can_select(*self.columns):
            return self.columns
        return tuple(filter(self._can_select, self.columns))

    def _can_select(self, *columns: pa.Field) -> bool:
        names = ", ".join(sql_name(column.name) for column in columns)
        try:
            self.gateway.transpile(f"SELECT {names} FROM {self.sql}", policy=POLICY, encode=True)
        except TranspilationError:
            return False
        return True

    def column(self, name: str) -> pa.Field:
        by_name = {folded(column.name): column for column in self.columns}
        if folded(name) in by_name:
            return by_name[folded(name)]
        close = difflib.get_close_matches(folded(name), by_name, 1)
        advice = f" Did you mean {by_name[close[0]].name}?" if close else ""
        raise CheckError(f"{self.name} has no readable column {name}.{advice}")


class Tables(dict[str, CheckedTable]):
    """Describes a table on first use. Every spelling of its name gives the same object, and so the same query."""

    def __init__(self, gateway: Gateway, suite: Suite) -> None:
        self._gateway, self._filters = gateway, suite.filters

    def __missing__(self, name: str) -> CheckedTable:
        key = table_key(name)
        if key not in self:
            table = self._gateway.describe(name).table
            columns = tuple(column for column in table.schema if column.name not in table.unsupported)
            condition = self._filters.get(key)
            self[key] = CheckedTable(self._gateway, name, columns, condition and enclosed(condition))
        return self[key]
