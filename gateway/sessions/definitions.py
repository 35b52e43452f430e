"""CREATE, ALTER, DROP and the like. DuckDB runs them on the stand-ins, and the remote rows follow."""

from __future__ import annotations

from dataclasses import replace

from gateway.core.text import sql_name
from gateway.sessions.catalog import Catalog, Entry, Stored, Target
from gateway.sessions.errors import SessionRefusalError, read_only
from gateway.sessions.local import Local, Values
from gateway.sessions.outcomes import Outcome, counted, kept
from gateway.sessions.queries import Queries
from gateway.sessions.tables import Rules, Tables
from gateway.sessions.text import Text, words_of


def query_in(text: Text) -> tuple[int, int] | None:
    """Where the query stands whose rows a CREATE TABLE, CREATE TYPE, COPY or SET VARIABLE takes."""
    if text[0] == "COPY" and text[1] == "(":
        return 2, text.closing(1)
    if text[0] == "CREATE" and (start := text.find("AS") + 1) < text.end:
        kind = text.subject()[0]
        if kind == "TYPE" and text[start] == "ENUM":
            return start + 2, text.end - 1
        if kind == "TABLE":
            closes_with = {"WITH DATA": 2, "NO DATA": 3}.get(f"{text[text.end - 2]} {text[text.end - 1]}", 0)
            return start, text.end - closes_with
    return None


class Definitions:
    def __init__(self, local: Local, catalog: Catalog, queries: Queries, tables: Tables) -> None:
        self._local = local
        self._catalog = catalog
        self._queries = queries
        self._tables = tables

    def run(self, sql: str, values: Values) -> Outcome:
        text = Text(sql)
        kind, path, after_name = text.subject()
        if text[0] == "CREATE" and kind == "TRIGGER":
            raise SessionRefusalError("A trigger cannot use a remote table.")
        if text[0] == "DETACH":
            return self._detach(text)
        with self._catalog.atomic():
            if text[0] == "CREATE" and (place := query_in(text)) and self._queries.reads_remote(sql, values):
                return self._create_from(text, *place, values)
            changed = self._catalog.find(
                path if kind == "TABLE" else text.name(text.find("ON") + 1)[0] if kind == "INDEX" else ("",)
            )
            stored = self._catalog.remote_of(changed) if text[0] == "ALTER" or kind == "INDEX" else None
            rules = self._tables.rules(changed) if changed and isinstance(stored, Stored) else None
            outcome = self._follow(sql, values)
            if changed and rules and isinstance(stored, Stored):
                (table,) = (entry for entry in self._catalog.entries().values() if entry.oid == changed.oid)
                self._altered(table, stored, rules, text, after_name)
            if "references" in words_of(sql):
                self._check_references()
            return outcome

    def _follow(self, sql: str, values: Values) -> Outcome:
        before = [entry for entry in self._catalog.entries().values() if entry.oid in self._catalog.remote]
        outcome = kept(self._local, self._local.submit(sql, values))
        self._catalog.forget_entries()
        after = {entry.oid: entry for entry in self._catalog.entries().values()}
        for entry in before:
            remote, now = self._catalog.remote[entry.oid], after.get(entry.oid)
            if now == entry:
                continue
            if isinstance(remote, Target):
                raise read_only(entry.path[-1])
            self._catalog.place(now or entry, remote if now else None)
        return outcome

    def _detach(self, text: Text) -> Outcome:
        """ROLLBACK would not undo it."""
        name = text.name(text.skip(1, "DATABASE", "IF", "EXISTS"))[0][0].lower()
        for path, entry in self._catalog.entries().items():
            if path[0] == name and isinstance(self._catalog.remote_of(entry), Target):
                raise read_only(entry.path[-1])
        return self._follow(text.sql, None)

    def _create_from(self, text: Text, start: int, stop: int, values: Values) -> Outcome:
        query = text.between(start, stop)
        if text.subject()[0] == "TYPE":
            select = self._queries.select(query, values)
            return self._follow(text.replaced(start, stop, select.sql), select.values)
        empty = text.replaced(start, stop, f"SELECT * FROM ({query}) LIMIT 0")
        if text[stop + 1] == "NO" or self._exists_already(text):
            return self._follow(empty, values)
        # The query may read the table that it replaces, so its rows are made first.
        before = {entry.oid for entry in self._catalog.entries().values()}
        self._check_free(text, empty, values)
        with self._tables.draft(self._local.columns(f"FROM ({query})", values)) as draft:
            count = self._queries.fill(draft, query, values)
            self._follow(text.replaced(start, stop, f"FROM {draft.name} LIMIT 0"), None)
            (table,) = (entry for entry in self._catalog.entries().values() if entry.oid not in {*before, draft.oid})
            self._tables.adopt(table, draft, count)
        return counted(count)

    def _created(self, text: Text) -> Entry | None:
        """The table that already has the name, in the schema where CREATE would put it."""
        path = text.subject()[1]
        is_temporary = text.find("TEMP", "TEMPORARY") < text.find("TABLE")
        candidates = [each for each in self._catalog.candidates(path) if (each[0] == "temp") == is_temporary]
        entries = self._catalog.entries()
        return next((entries[each] for each in candidates[: 1 if len(path) == 1 else None] if each in entries), None)

    def _exists_already(self, text: Text) -> bool:
        return text[text.find("TABLE") + 1] == "IF" and self._created(text) is not None

    def _check_free(self, text: Text, empty: str, values: Values) -> None:
        """A statement that is bound to fail must bill nothing."""
        if existing := self._created(text):
            if text[1] != "OR" or existing.is_view:
                self._local.submit(empty, values)  # raises
            if isinstance(self._catalog.remote_of(existing), Target):
                raise read_only(existing.path[-1])

    def _altered(self, table: Entry, stored: Stored, before: Rules, text: Text, action: int) -> None:
        after = self._tables.rules(table)
        old, new = before.columns, after.columns
        if len(new) < len(old):
            kept_names = [name for name, column in zip(stored.columns, old, strict=True) if column in new]
            self._catalog.place(table, replace(stored, columns=tuple(kept_names)))
        elif [column[1:] for column in new] != [column[1:] for column in old] or text.find("USING") < text.end:
            items = list(before.names)
            if len(new) > len(old):
                items.append(after.default(len(old)))
            else:
                place, value = self._conversion(text, action, before)
                items[place] = value
            # The stand-in has its new columns by now, so a draft of the old ones stands for the rows.
            with self._tables.draft(old) as former:
                self._catalog.place(former, stored)
                self._tables.rewrite(
                    table, f"SELECT {', '.join(items)} FROM {former.name} AS {sql_name(table.path[-1])}"
                )
        elif text[action] != "RENAME":
            self._tables.check(table, before)

    def _conversion(self, text: Text, action: int, rules: Rules) -> tuple[int, str]:
        if text[action] != "ALTER":
            raise SessionRefusalError(
                "On a remote table, a struct's fields change only by ALTER COLUMN ... TYPE ... USING."
            )
        (name,), after = text.name(text.skip(action + 1, "COLUMN"))
        place = [column.name.lower() for column in rules.columns].index(name.lower())
        return place, text.between(text.find("USING", start=after) + 1) or sql_name(name)

    def _check_references(self) -> None:
        for entry in self._catalog.entries().values():
            if isinstance(self._catalog.remote_of(entry), Stored) and (obstacle := self._tables.rules(entry).obstacle):
                raise SessionRefusalError(f"{entry.path[-1]} is a remote table, which cannot have {obstacle}.")
