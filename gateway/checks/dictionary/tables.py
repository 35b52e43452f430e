"""Runs a schema's rules on a table where it lies. Only counts and findings come back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gateway.checks.dictionary.findings import Tally, field_finding, field_kind, unknown_field_kind
from gateway.checks.dictionary.keys import key_column
from gateway.checks.dictionary.model import Schema
from gateway.checks.dictionary.places import Places
from gateway.checks.dictionary.records import RecordChecker
from gateway.checks.dictionary.row_sql import Column, RowQuery, decode_verdict, is_checkable
from gateway.checks.dictionary.values import literal
from gateway.names import parse_name
from gateway.text import sql_name

if TYPE_CHECKING:
    from gateway import Gateway


class TableChecker:
    def __init__(self, on: Gateway, table: str, schema: Schema, checker: RecordChecker, places: Places) -> None:
        self.table = table
        self.schema = schema.name
        self.base = places.add(table, numbered=False)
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
        self._query = RowQuery(self._rules, self._columns)
        self._verdicts = {field: sql for field in self._rules.fields if (sql := self._query.verdict(field))}

    @property
    def unportable(self) -> tuple[str, str] | None:
        """A field and its pattern that RE2 cannot run."""
        for test in self._query.unportable.values():
            return self._rules.fields[test.position].name, test.unportable or ""
        return None

    @property
    def source(self) -> str:
        return sql_name(*parse_name(self.table))

    def check(self, tally: Tally) -> int:
        """Adds the findings of the rules within records to the tally, and returns the number of records."""
        outputs = {f"verdict_{field.position}": sql for field, sql in self._verdicts.items()}
        names = ", ".join(outputs)
        counting = f"SELECT count(*) FROM {self.source}"
        if outputs:
            counting = f"SELECT count(*), {names} FROM ({self._select(self._query, outputs)}) GROUP BY {names}"
        records, failed = 0, False
        for count, *verdicts in self._on.query(counting, policy="research").rows():
            records += count
            for field, verdict in zip(self._verdicts, map(decode_verdict, verdicts), strict=True):
                if verdict:
                    tally.kinds[field_kind(self.schema, field, verdict)] += count
                    failed = True
        tally.records[self.schema] += records
        for name in self._unknown:
            tally.kinds[unknown_field_kind(self.schema, name)] += records
        if (failed or self._unknown) and tally.limit != 0:
            self._describe(outputs, tally)
        return records

    def keys(self, positions: Sequence[int]) -> str:
        """The query of its key relation."""
        query = RowQuery(self._rules, self._columns)
        keys = {key_column(position): query.key(self._rules.fields[position]) for position in positions}
        return self._select(query, {"place": f"CAST({self.base} AS BIGINT)", "record": self._record(query), **keys})

    def _describe(self, verdicts: dict[str, str], tally: Tally) -> None:
        passes = {f"verdict_{field.position}": self._query.passing(field) for field in self._verdicts}
        cells = {}
        for field in self._verdicts:
            column = self._columns.get(field.name)
            cells[f"shown_{field.position}"] = column.name if column and is_checkable(column.type) else "NULL"
        rows = self._select(self._query, {"record": self._record(self._query), **verdicts, **cells})
        sql = f"SELECT * FROM ({rows})"
        if not self._unknown:
            sql += " WHERE " + " OR ".join(f"{name} <> {passing}" for name, passing in passes.items())
        if tally.limit is not None:
            alike = f"PARTITION BY {', '.join(verdicts)}" if verdicts else ""
            sql += f" QUALIFY row_number() OVER ({alike} ORDER BY record) <= {tally.limit} ORDER BY record"
        for record, *row in self._on.query(sql, policy="research").rows():
            # Unknown columns are never read: BigQuery would bill for them.
            found = [self._checker.unknown_field(name, None) for name in self._unknown]
            for field, verdict, cell in zip(self._verdicts, row, row[len(verdicts) :], strict=False):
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
