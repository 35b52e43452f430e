"""Runs a schema's rules on a table where it lies. Only counts and findings come back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import transpiler
from gateway.checks.conditions import in_parentheses
from gateway.checks.dictionary.findings import Tally, field_finding, field_kind, unknown_field_kind
from gateway.checks.dictionary.keys import key_column
from gateway.checks.dictionary.model import Schema
from gateway.checks.dictionary.places import Places
from gateway.checks.dictionary.records import RecordChecker
from gateway.checks.dictionary.row_sql import Column, RowQuery, decode_verdict, is_checkable
from gateway.checks.dictionary.values import literal
from gateway.core.names import parse_name
from gateway.core.text import sql_name

if TYPE_CHECKING:
    from gateway import Gateway


class TableChecker:
    def __init__(self, on: Gateway, table: str, schema: Schema, checker: RecordChecker, places: Places) -> None:
        self.table = table
        self.schema = schema.name
        self.base = places.add(table, numbered=False)
        self.filter: str | None = None
        self._on = on
        self._checker = checker
        self._rules = checker.rules
        self._places = places
        self._identity = schema.restrictions.unique_key or [field.name for field in schema.fields if field.unique][:1]
        arrow = on.schema(table)
        self._unknown = [name for name in arrow.names if name not in self._rules.by_name]
        self._columns = {
            column.name: Column(f"cell_{field.position}", column.type)
            for column in arrow
            if (field := self._rules.by_name.get(column.name))
        }
        self._queries = RowQuery.for_verdicts(self._rules, self._columns, local=False)

    @property
    def unportable(self) -> tuple[str, str] | None:
        """A field and its pattern that RE2 cannot run."""
        computed = (column for query in self._queries for column in query.computed.values())
        return next(((column.field.name, column.unportable or "") for column in computed), None)

    @property
    def source(self) -> str:
        """What follows FROM, to the end of its SELECT."""
        return sql_name(*parse_name(self.table)) + (
            "" if self.filter is None else f" WHERE {in_parentheses(self.filter)}"
        )

    def check(self, tally: Tally) -> int:
        """Adds the findings of the rules within records to the tally, and returns the number of records."""
        for query in self._queries:
            unknown = self._unknown if query is self._queries[0] else []
            records, failed = self._count(query, tally)
            tally.kinds.update({unknown_field_kind(self.schema, name): records for name in unknown})
            if (failed or unknown) and tally.limit != 0:
                self._describe(query, unknown, tally)
        tally.records[self.schema] += records
        return records

    def keys(self, positions: Sequence[int]) -> str:
        """The query of its key relation."""
        query = RowQuery(self._rules, self._columns, local=False)
        keys = {key_column(position): query.key(self._rules.fields[position]) for position in positions}
        return self._select(query, {"place": f"CAST({self.base} AS BIGINT)", "record": self._record(query), **keys})

    def _count(self, query: RowQuery, tally: Tally) -> tuple[int, bool]:
        """The number of records, and whether any failed."""
        sql = f"SELECT count(*) FROM {self.source}"
        if verdicts := _named_verdicts(query):
            names = ", ".join(verdicts)
            sql = f"SELECT count(*), {names} FROM ({self._select(query, verdicts)}) GROUP BY {names}"
        records, failed = 0, False
        for count, *row in self._on.query(sql, policy=transpiler.CHECKING).rows():
            records += count
            for field, verdict in zip(query.verdicts, map(decode_verdict, row), strict=True):
                if verdict:
                    tally.kinds[field_kind(self.schema, field, verdict)] += count
                    failed = True
        return records, failed

    def _describe(self, query: RowQuery, unknown: Sequence[str], tally: Tally) -> None:
        verdicts, cells = _named_verdicts(query), {}
        for field in query.verdicts:
            column = self._columns.get(field.name)
            cells[f"shown_{field.position}"] = column.name if column and is_checkable(column.type) else "NULL"
        sql = f"SELECT * FROM ({self._select(query, {'record': self._record(query), **verdicts, **cells})})"
        if not unknown:
            sql += " WHERE " + " OR ".join(f"verdict_{f.position} <> {query.passing(f)}" for f in query.verdicts)
        if tally.limit is not None:
            alike = f"PARTITION BY {', '.join(verdicts)}" if verdicts else ""
            sql += f" QUALIFY row_number() OVER ({alike} ORDER BY record) <= {tally.limit} ORDER BY record"
        for record, *row in self._on.query(sql, policy=transpiler.CHECKING).rows():
            # Unknown columns are never read: BigQuery would bill for them.
            found = [self._checker.unknown_field(name, None) for name in unknown]
            for field, verdict, cell in zip(query.verdicts, row, row[len(verdicts) :], strict=False):
                if decoded := decode_verdict(verdict):
                    found.append(field_finding(self.schema, field, decoded, cell))
            for finding in found:
                tally.show(self._places.locate(finding, self.base, record))

    def _record(self, query: RowQuery) -> str:
        """A row has no line number, so its key names it."""
        parts = [
            f"{literal(name + '=', 'string')} || coalesce({query.key(field)}, '')"
            for name in self._identity
            if not (field := self._rules.by_name[name]).field.is_array
        ]
        return " || ', ' || ".join(parts) or "CAST(NULL AS VARCHAR)"

    def _select(self, query: RowQuery, outputs: dict[str, str]) -> str:
        read = [f"{sql_name(name)} AS {column.name}" for name, column in self._columns.items() if name in query.read]
        return query.select(outputs, f"(SELECT {', '.join(read) or '1 AS one'} FROM {self.source})")


def _named_verdicts(query: RowQuery) -> dict[str, str]:
    return {f"verdict_{field.position}": sql for field, sql in query.verdicts.items()}
