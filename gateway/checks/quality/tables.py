"""The tables that a suite checks."""

from __future__ import annotations

import difflib
from dataclasses import dataclass

import pyarrow as pa

from gateway import Gateway
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.expressions import enclosed
from gateway.checks.quality.suite import Suite, table_key
from gateway.names import folded, parse_name
from gateway.text import sql_name


@dataclass(frozen=True, eq=False)
class CheckedTable:
    name: str
    columns: tuple[pa.Field, ...]
    """Those that a query may read."""
    filter: str | None = None
    """An enclosed condition."""

    @property
    def sql(self) -> str:
        return sql_name(*parse_name(self.name))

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
            self[key] = CheckedTable(name, columns, condition and enclosed(condition))
        return self[key]
