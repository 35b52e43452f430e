"""Which of DuckDB's tables are empty stand-ins, and where their rows are."""

from __future__ import annotations

import difflib
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import duckdb
import pyarrow as pa

from gateway.connection.connection import Connection
from gateway.connection.jobs import Job
from gateway.connection.staged import Staged
from gateway.core.errors import BadInputError, GatewayError, PermissionDeniedError, TableNotFoundError
from gateway.core.names import parse_name
from gateway.core.text import sql_name
from gateway.sessions.local import Local
from gateway.sessions.mentions import Mentions, key_of
from gateway.sessions.syntax import Path, lowered
from gateway.sessions.text import Text

_TABLES = "SELECT database_name, schema_name, table_name, table_oid, sql, false, [comment, index_count::TEXT]"
_VIEWS = "SELECT database_name, schema_name, view_name, view_oid, sql, true, []"
_ENTRIES = f"{_TABLES} FROM duckdb_tables() UNION ALL {_VIEWS} FROM duckdb_views() WHERE NOT internal"
_SEARCH_PATH = "SELECT current_database(), current_setting('search_path')"
_CONFLICT = "TransactionContext Error: another cursor changed the same table"


@dataclass(frozen=True, eq=False)
class Target:
    """A table of the target."""

    name: Path
    schema: pa.Schema


@dataclass(frozen=True, eq=False)
class Stored:
    """One version of a table that the session made. It never changes."""

    staged: Staged
    columns: tuple[str, ...]
    """The stored name of each of the table's columns."""
    rows: int
    condition: str | None = None
    """Which stored rows belong to it."""
    has_gaps: bool = False
    """Whether DuckDB's `rowid` would no longer be a row's place."""


Remote = Target | Stored


class Entry(NamedTuple):
    """A table or view of DuckDB's catalog."""

    path: Path
    oid: int
    """Follows a table through ALTER and ROLLBACK."""
    sql: str
    is_view: bool
    traits: tuple[str | None, ...] = ()

    @property
    def name(self) -> str:
        return sql_name(*self.path)


class Shared:
    """What a session's cursors have in common."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.mentions = Mentions()
        self.lock = threading.RLock()
        self.committed: dict[int, Remote] = {}
        self.commits = 0
        """One is counted once it is whole, and noted in `changed_by` before it begins."""
        self.changed_by: dict[str, int] = {}
        """The latest commit of each remote table, by `key_of` its name, and of any by the empty word."""
        self.catalogs: weakref.WeakSet[Catalog] = weakref.WeakSet()
        self.staged: set[Staged] = set()
        self.relations: dict[str, str] = {}
        """The SQL of each relation that was found by its Python name, under the name that DuckDB gave it."""
        self.views: dict[int, str] = {}
        """The SQL of each view that a relation made. DuckDB's own omits the Python objects that it reads."""
        self.jobs: list[Job] = []
        self.listed: dict[str, list[Path]] | None = None
        """The target's tables, by `key_of` their names."""
        self.kept_local: set[str] = set()
        """Tables that DuckDB writes to unseen, by an appender or a trigger."""

    def drop_all(self) -> None:
        self.drop_all_but(set())

    def drop_all_but(self, used: set[Staged]) -> None:
        with self.lock:
            unused = self.staged - used
            self.staged -= unused
        for staged in unused:
            with suppress(GatewayError):  # it expires by itself
                staged.drop()


class Catalog:
    """One cursor's view of it. A transaction works on a copy, as it does in DuckDB."""

    def __init__(self, shared: Shared, local: Local) -> None:
        self.shared = shared
        self.mentions = shared.mentions
        self.remote = shared.committed
        self._local = local
        self._at_begin: dict[int, Remote] | None = None
        self._declared: set[Path] = set()
        self._temporary: set[int] = set()
        self._entries: dict[Path, Entry] | None = None
        self._placed: set[str] = set()
        self._commits_seen = shared.commits
        with shared.lock:
            shared.catalogs.add(self)

    @property
    def in_transaction(self) -> bool:
        return self._at_begin is not None

    def entries(self) -> dict[Path, Entry]:
        if self._entries is None:
            found = [Entry(row[:3], row[3], row[4], row[5], tuple(row[6])) for row in self._local.rows(_ENTRIES)]
            self._entries = {lowered(entry.path): entry for entry in found}
        return self._entries

    def forget_entries(self) -> None:
        self._entries = None

    def run(self, sql: str) -> None:
        """A statement of ours that changes the catalog."""
        self._local.submit(sql)
        self.forget_entries()

    def search_path(self, home: Path | None = None) -> list[Path]:
        """The schemas in which DuckDB looks for a name. A view looks in its `home` first."""
        database, setting = self._local.rows(_SEARCH_PATH)[0]
        text = Text(setting)
        named = [text.name(start)[0] for start, _ in text.split(0, text.end)]
        homes = [home, (home[0], "main")] if home else []
        schemas = [("temp", "main"), *homes, *((database, *path)[-2:] for path in named), (database, "main")]
        return list(map(lowered, schemas))

    def candidates(self, path: Path, home: Path | None = None) -> list[Path]:
        path = lowered(path)
        if len(path) > 2:
            return [path]
        schemas = self.search_path(home)
        if len(path) == 1:
            return [(*schema, *path) for schema in schemas]
        in_database = [(*schema, path[1]) for schema in [*schemas, (path[0], "main")] if schema[0] == path[0]]
        return [*((database, *path) for database, _ in schemas), *in_database]

    def find(self, path: Path, home: Path | None = None) -> Entry | None:
        entries = self.entries()
        return next((entries[each] for each in self.candidates(path, home) if each in entries), None)

    def remote_of(self, entry: Entry | None) -> Remote | None:
        return self.remote.get(entry.oid) if entry else None

    def remote_among(self, paths: Iterable[Path]) -> list[Entry]:
        suspects = [path for path in paths if key_of(path[-1]) in self.mentions.remote]
        return [entry for path in suspects if (entry := self.entries().get(path)) and entry.oid in self.remote]

    def place(self, table: Entry, remote: Remote | None) -> None:
        """Says where a table's rows now are. None means in DuckDB."""
        self.mentions.add_remote(table.path[2], *(part for part in table.path[:2] if part not in _USUAL))
        self._placed |= set() if table.path[0] == "temp" else {key_of(table.path[2])}
        if remote is None:
            self.remote.pop(table.oid, None)
        else:
            self.remote[table.oid] = remote
            self._temporary |= {table.oid} if table.path[0] == "temp" else set()

    def undeclared(self, words: set[str] | None) -> list[Path]:
        """Those of the target's tables that have no stand-in yet and may be among these words."""
        if self.shared.listed is None:
            self.list_target()
        listed = self.shared.listed or {}
        keys = listed.keys() if words is None else words & listed.keys()
        return [name for key in keys for name in listed[key] if name not in self._declared]

    def targets(self, words: set[str] | None = None) -> list[Target]:
        """Those that have stand-ins, and may be among these words."""
        found = [each for each in list(self.remote.values()) if isinstance(each, Target)]
        return [each for each in found if words is None or key_of(each.name[-1]) in words]

    def resembling(self, name: str) -> list[Path]:
        """DuckDB suggests only names that it knows."""
        return self.undeclared(set(difflib.get_close_matches(name, self.shared.listed or (), cutoff=0.3)))

    def list_target(self) -> None:
        connection = self.shared.connection
        names = list(connection.settings.names)
        with suppress(PermissionDeniedError):  # a table can be readable in a dataset that cannot be listed
            names += connection.engine.list_tables()
        listed: dict[str, list[Path]] = {}
        for name in dict.fromkeys(map(_parts, names)):
            listed.setdefault(key_of(name[-1]), []).append(name)
        self.shared.listed = listed

    def declare(self, names: Iterable[Path], *, refresh: bool = False, strictly: bool = False) -> bool:
        """Gives these tables of the target up-to-date stand-ins. Says whether any changed."""
        changed = False
        for name in names:
            try:
                info = self.shared.connection.preparer.look_up(name, refresh)
            except TableNotFoundError:
                continue
            except (BadInputError, PermissionDeniedError):
                if strictly:
                    raise
                continue  # the statement may not need it
            finally:
                self._declared.add(name)
            if not any(each.name == name and each.schema == info.schema for each in self.targets()):
                with self.shared.lock:
                    changed |= self._stand_in(name, info.schema)
        return changed

    def _stand_in(self, name: Path, schema: pa.Schema) -> bool:
        path = ("memory", "main")[: 3 - len(name)] + name
        self.forget_entries()
        if known := self.entries().get(lowered(path)):
            remote = self.remote_of(known)
            if not isinstance(remote, Target) or remote.schema == schema:
                return False
            self.place(known, None)
        columns = [
            f"{sql_name(column.name)} {column.type}{'' if field.nullable else ' NOT NULL'}"
            for column, field in zip(self._local.types_of(schema), schema, strict=True)
        ]
        if len(name) == 3:
            self.run(f"ATTACH IF NOT EXISTS ':memory:' AS {sql_name(path[0])}")
        if len(name) > 1:
            self.run(f"CREATE SCHEMA IF NOT EXISTS {sql_name(*path[:2])}")
        self.mentions.add_remote(path[2])
        self.run(f"CREATE OR REPLACE TABLE {sql_name(*path)} ({', '.join(columns)})")
        self.place(self.entries()[lowered(path)], Target(name, schema))
        return True

    def began(self) -> None:
        self._at_begin = self.shared.committed
        self._placed.clear()

    def take_snapshot(self) -> None:
        """At a transaction's first statement, as DuckDB does. If the two were apart, a stand-in would be read."""
        if self._at_begin is self.shared.committed:
            with self.shared.lock:
                self._local.rows("SELECT count(*) FROM duckdb_schemas()")
                self._at_begin, self.remote = dict(self.shared.committed), dict(self.shared.committed)
            self.forget_entries()

    def watch(self) -> None:
        self._commits_seen = self.shared.commits

    def check_unchanged(self, sql: str) -> None:
        """After DuckDB ran this: a table that was local when we looked may have been a stand-in by then."""
        shared, seen = self.shared, self._commits_seen
        if shared.changed_by.get("", 0) > seen and not self.in_transaction:
            words = self.mentions.tables_reached_by(sql) - {""}
            if any(shared.changed_by.get(word, 0) > seen for word in words):
                raise duckdb.TransactionException(_CONFLICT)

    def end(self, *, commit: bool) -> None:
        shared, at_begin, remote = self.shared, self._at_begin or {}, self.remote
        self.forget_entries()
        with shared.lock:  # until it is committed, only this cursor's copy keeps a new table from being dropped
            committed = shared.committed
            changed = [oid for oid in {*at_begin, *remote} if at_begin.get(oid) is not remote.get(oid)]
            self._at_begin, self.remote = None, committed
            conflicts = commit and any(committed.get(oid) is not at_begin.get(oid) for oid in changed)
            if commit and not conflicts and (not changed or self.is_usable()):
                shared.changed_by |= dict.fromkeys(self._placed and {"", *self._placed}, shared.commits + 1)
                try:
                    self._local.submit("COMMIT")
                    committed.update({oid: remote[oid] for oid in changed if oid in remote})
                    for oid in set(changed) - remote.keys():
                        del committed[oid]
                finally:
                    shared.commits += 1
                    self.watch()
            else:
                self._declared.clear()
                self._local.submit("ROLLBACK")
        if conflicts:
            raise duckdb.TransactionException(_CONFLICT)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All or nothing. Inside the user's transaction, `abort` leaves only ROLLBACK after a failure."""
        if self.in_transaction:
            yield
            return
        self._local.submit("BEGIN")
        self.began()
        try:
            self.take_snapshot()
            yield
        except BaseException:
            self.end(commit=False)
            raise
        self.end(commit=True)

    def abort(self) -> None:
        if self.in_transaction:
            with suppress(duckdb.Error):
                self._local.submit("SELECT error('A statement failed')")

    def drop_unused(self) -> None:
        with self.shared.lock:
            views = [self.shared.committed, *(catalog.remote for catalog in self.shared.catalogs)]
            remotes = [each for view in views for each in list(view.values())]
            self.shared.drop_all_but({each.staged for each in remotes if isinstance(each, Stored)})

    def close(self) -> None:
        """Its transaction and its temporary tables end with it."""
        self.remote = self.shared.committed
        for oid in self._temporary:
            self.remote.pop(oid, None)
        self.drop_unused()

    def is_usable(self) -> bool:
        try:
            self._local.submit("SELECT 1")
        except duckdb.TransactionException:
            return False
        return True


_USUAL = ("memory", "main", "temp")


def _parts(name: str) -> Path:
    try:
        return parse_name(name)
    except BadInputError:
        return (name,)
