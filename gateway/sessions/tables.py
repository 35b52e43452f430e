"""Makes a new version of a session's table: in a draft first, which the table adopts once its constraints hold."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import duckdb

from gateway.core.text import sql_name
from gateway.sessions.catalog import Catalog, Entry, Stored, Target
from gateway.sessions.errors import SessionRefusalError, read_only
from gateway.sessions.local import Column, Local, Values
from gateway.sessions.mentions import key_of
from gateway.sessions.queries import Queries
from gateway.sessions.syntax import Path, lowered
from gateway.sessions.text import Text

_COLUMNS = (
    "SELECT column_default, is_nullable, is_generated FROM duckdb_columns() WHERE table_oid = ? ORDER BY column_index"
)
_CONSTRAINTS = (
    "SELECT constraint_type, expression, constraint_column_names FROM duckdb_constraints() WHERE table_oid = ?"
)
_UNIQUE_INDEXES = "SELECT sql FROM duckdb_indexes() WHERE table_oid = ? AND is_unique"
_IS_FILE = "SELECT 1 FROM duckdb_databases() WHERE database_name = ? AND (path IS NOT NULL OR type <> 'duckdb')"
_REFERRED_TO = "SELECT 1 FROM duckdb_constraints() WHERE lower(referenced_table) = ?"


class Rules(NamedTuple):
    """What DuckDB would enforce on a table's rows."""

    columns: list[Column]
    defaults: list[str | None]
    checks: dict[str, str]
    """Each condition that no row may fail, with DuckDB's words for a failure."""
    keys: dict[tuple[str, ...], str]
    """The expressions of each unique key, with its kind."""
    obstacle: str | None
    """Why only DuckDB can hold this table."""

    @property
    def names(self) -> list[str]:
        return [sql_name(column.name) for column in self.columns]

    def default(self, place: int) -> str:
        return self.defaults[place] or "NULL"


class Tables:
    def __init__(self, local: Local, catalog: Catalog, queries: Queries) -> None:
        self._local = local
        self._catalog = catalog
        self._queries = queries

    def writable(self, path: Path) -> Entry:
        table = self._catalog.find(path)
        if table is None:
            raise SessionRefusalError(f"A session cannot tell which table {'.'.join(path)} is.")
        if isinstance(self._catalog.remote_of(table), Target):
            raise read_only(table.path[-1])
        return table

    def rules(self, table: Entry) -> Rules:
        name, columns = table.path[-1], self._local.columns(f"FROM {table.name}")
        traits = self._local.rows(_COLUMNS, [table.oid])
        checks, keys, obstacle = {}, {}, None
        for column, (_, is_nullable, is_generated) in zip(columns, traits, strict=True):
            if not is_nullable:
                checks[f"{sql_name(column.name)} IS NOT NULL"] = f"NOT NULL constraint failed: {name}.{column.name}"
            obstacle = "a generated column" if is_generated else obstacle
        for kind, expression, names in self._local.rows(_CONSTRAINTS, [table.oid]):
            if kind == "CHECK":
                checks[expression] = f"CHECK constraint failed on table {name} with expression CHECK({expression})"
            elif kind in ("PRIMARY KEY", "UNIQUE"):
                keys[tuple(map(sql_name, names))] = kind.lower()
            obstacle = "a foreign key" if kind == "FOREIGN KEY" else obstacle
        for (sql,) in self._local.rows(_UNIQUE_INDEXES, [table.oid]):
            text = Text(sql)
            opening = text.find("(")
            keys[tuple(text.between(*key) for key in text.split(opening + 1, text.closing(opening)))] = "unique"
        if self._local.rows(_REFERRED_TO, [name.lower()]):
            obstacle = "a foreign key"
        if self._local.rows(_IS_FILE, [table.path[0]]):
            obstacle = "a place in a database file"
        if key_of(name) in self._catalog.shared.kept_local:
            obstacle = "an appender or a trigger"
        return Rules(columns, [default for default, *_ in traits], checks, keys, obstacle)

    @contextmanager
    def draft(self, columns: Sequence[Column], defaults: Sequence[str | None] = ()) -> Iterator[Entry]:
        """An empty table with no constraints. Use it inside `Catalog.atomic`, which removes it after a failure."""
        path = ("temp", "main", f"duckbq_draft_{os.urandom(4).hex()}")
        definitions = [
            f"{sql_name(column.name)} {column.type}"
            + (f" COLLATE {sql_name(column.collation)}" if column.collation else "")
            + (f" DEFAULT {default}" if default else "")
            for column, default in zip(columns, [*defaults, *[None] * len(columns)], strict=False)
        ]
        self._catalog.run(f"CREATE TEMP TABLE {path[-1]} ({', '.join(definitions)})")
        draft = self._catalog.entries()[lowered(path)]
        yield draft
        self._catalog.remote.pop(draft.oid, None)
        self._catalog.run(f"DROP TABLE {draft.name}")

    def rewrite(self, table: Entry, sql: str, values: Values = None, *, is_ours: bool = False) -> int:
        """Replaces a table's rows by a query's."""
        with self.draft(self._local.columns(f"FROM {table.name}")) as draft:
            count = self._queries.fill(draft, sql, values, is_ours=is_ours)
            self.adopt(table, draft, count)
        return count

    def adopt(
        self, table: Entry, draft: Entry, count: int, condition: str | None = None, *, has_gaps: bool = False
    ) -> None:
        """The table takes the draft's first columns, of those rows that meet the condition."""
        rules, remote = self.rules(table), self._catalog.remote_of(draft)
        if isinstance(former := self._catalog.remote_of(table), Stored):
            has_gaps |= former.has_gaps
        else:
            has_gaps |= self._local.rows(f"SELECT coalesce(max(rowid) >= count(*), false) FROM {table.name}")[0][0]
        self._local.submit(f"DELETE FROM {table.name}")
        if isinstance(remote, Stored) and not rules.obstacle:
            self._catalog.place(
                table,
                replace(
                    remote,
                    columns=remote.columns[: len(rules.columns)],
                    rows=count,
                    condition=condition,
                    has_gaps=has_gaps,
                ),
            )
            self.check(table)
        else:
            self._catalog.place(table, None)
            rows = f"SELECT {', '.join(rules.names)} FROM {draft.name} WHERE {condition or 'true'}"
            select = self._queries.select(rows, is_ours=True)
            self._local.submit(f"INSERT INTO {table.name} {select.sql}", select.values)

    def check(self, table: Entry, known: Rules | None = None) -> None:
        """Raises DuckDB's error if a remote table breaks a constraint that is not `known` to hold."""
        rules = self.rules(table)
        if rules.obstacle:
            raise SessionRefusalError(f"{table.path[-1]} is a remote table, which cannot have {rules.obstacle}.")
        checks = [each for each in rules.checks if not known or each not in known.checks]
        if checks:
            failed = " ".join(f"WHEN NOT ({check})::BOOLEAN THEN {number}" for number, check in enumerate(checks))
            first = f"SELECT min(CASE {failed} END) AS failed FROM {table.name} HAVING failed IS NOT NULL"
            for (number,) in self._queries.rows(first, is_ours=True):
                raise duckdb.ConstraintException(f"Constraint Error: {rules.checks[checks[number]]}")
        for key in (each for each in rules.keys if not known or each not in known.keys):
            for values in self.repeated(table, key):
                shown = ", ".join(f"{name.strip(chr(34))}: {value}" for name, value in zip(key, values, strict=True))
                raise duckdb.ConstraintException(
                    f'Constraint Error: Duplicate key "{shown}" violates {rules.keys[key]} constraint.'
                )

    def repeated(self, table: Entry, key: Sequence[str]) -> list[tuple[object, ...]]:
        """One value of the key that several rows have, if there is any."""
        whole = " AND ".join(f"{part} IS NOT NULL" for part in key)
        sql = f"SELECT {', '.join(key)} FROM {table.name} WHERE {whole} GROUP BY ALL HAVING count(*) > 1"
        return self._queries.rows(f"{sql} ORDER BY ALL LIMIT 1", is_ours=True)
