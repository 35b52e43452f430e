"""The tables and views that a suite checks, and the clock that its SQL reads."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cached_property

import pyarrow as pa

from gateway import Gateway, TableNotFoundError, TranspilationError
from gateway.checks.quality.errors import CheckError, SuiteError
from gateway.checks.quality.expressions import enclosed
from gateway.checks.quality.rewriting import with_clock
from gateway.checks.quality.suite import Suite, table_key
from gateway.core.names import folded, mentions, nearest, parse_name
from gateway.core.text import sql_name, sql_text
from transpiler import CHECKING


@dataclass(frozen=True, eq=False)
class CheckedTable:
    tables: Tables = field(repr=False)
    name: str
    schema: pa.Schema
    columns: tuple[pa.Field, ...]
    """Those that can be read."""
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
            self.tables.bind(self.tables.statement(f"SELECT {names} FROM {self.sql}"))
        except CheckError:
            return False
        return True

    def column(self, name: str) -> pa.Field:
        for column in self.columns:
            if folded(column.name) == folded(name):
                return column
        advice = nearest(name, (column.name for column in self.columns))
        raise CheckError(f"{self.name} has no readable column {name}.{advice}")


class Tables(dict[str, CheckedTable]):
    """Describes a table on first use. Every spelling of its name gives the same object, and so the same query."""

    def __init__(self, gateway: Gateway, suite: Suite, as_of: date | str | None = None) -> None:
        self.gateway, self._filters = gateway, suite.filters
        self.checked = set(map(table_key, suite.checked_tables))
        self.clock = None if as_of is None else f"TIMESTAMPTZ {sql_text(_moment(as_of).isoformat(' '))}"
        self.now = self.clock or f"TIMESTAMPTZ '{datetime.now(UTC)}'"
        """One instant for the whole run. A query that reads the clock itself is transpiled anew at each use."""
        self._views: dict[str, str] = {}
        self._view_schemas: dict[str, pa.Schema] = {}
        for name, select in suite.views.items():
            try:
                body = enclosed(select.rstrip("; \n"))
                self._view_schemas[folded(name)] = self.bind(self.statement(f"SELECT * FROM {body}"))
            except (CheckError, TableNotFoundError) as error:
                raise SuiteError(f"views.{name}: {error}") from error
            self._views[name] = body

    def __missing__(self, name: str) -> CheckedTable:
        key = table_key(name)
        if key not in self:
            schema, unreadable = self._describe(name)
            columns = tuple(column for column in schema if column.name not in unreadable)
            condition = self._filters.get(key)
            self[key] = CheckedTable(self, name, schema, columns, condition and enclosed(condition))
        return self[key]

    def statement(self, select: str) -> str:
        """The SELECT after the views that it needs, and with the clock fixed if it is."""
        needed: list[str] = []
        for name, body in reversed(self._views.items()):
            if any(mentions(sql, name) for sql in (select, *needed)):
                needed.insert(0, f"{sql_name(name)} AS {body}")
        sql = "WITH " + ",\n".join(needed) + f"\n{select}" if needed else select
        return with_clock(sql, self.clock) if self.clock else sql

    def bind(self, sql: str) -> pa.Schema:
        """The result's schema if the transpiler accepts the query, else a `CheckError`. Runs nothing."""
        try:
            query = self.gateway.transpile(sql, policy=CHECKING, encode=True)
        except TranspilationError as error:
            raise CheckError(describe_refusal(error)) from error
        if self.clock and query.reads_clock:
            raise CheckError("It reads the clock in a way that as_of cannot fix. Write now() or current_date.")
        return query.schema

    def _describe(self, name: str) -> tuple[pa.Schema, Iterable[str]]:
        if (key := table_key(name)) in self._view_schemas:
            return self._view_schemas[key], ()
        try:
            table = self.gateway.describe(name).table
        except TableNotFoundError as error:
            if advice := nearest(name, self._views):
                raise TableNotFoundError(f"There is no table or view {name}.{advice}") from error
            raise
        return table.schema, table.unsupported


def describe_refusal(error: TranspilationError) -> str:
    """Without the fallback, which is advice for queries."""
    plain = isinstance(error, TableNotFoundError) or type(error) is not TranspilationError
    reason = error.reason if plain else f"Unsupported construct: {error.construct}. {error.reason}"
    return f"{reason} Hint: {error.hint}" if error.hint else reason


def _moment(as_of: date | str) -> datetime:
    try:
        return datetime.fromisoformat(str(as_of).strip())
    except ValueError:
        raise SuiteError(f"as_of is {as_of!r}. Write a time such as 2026-03-02T16:00 or 2026-03-02T21:00Z.") from None
