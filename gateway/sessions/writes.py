"""INSERT, UPDATE, DELETE and MERGE that read or change a remote table, each as a query for the new rows."""

from __future__ import annotations

from collections.abc import Callable

import duckdb

from gateway.core.text import sql_name
from gateway.sessions.catalog import Catalog, Entry, Stored
from gateway.sessions.changes import (
    DEFAULT,
    Change,
    Clause,
    MergeText,
    read_update_or_delete,
    read_upsert,
    returning_of,
)
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.expansion import UNNAMED
from gateway.sessions.local import Column, Local, Values, values_for
from gateway.sessions.outcomes import Outcome, counted, kept, named
from gateway.sessions.queries import Queries
from gateway.sessions.syntax import Node, ctes_of, path_of
from gateway.sessions.tables import Rules, Tables
from gateway.sessions.text import Text, first_word, words_of

_CLAUSE, _PLACE, _MATCHED = "duckbq_clause", "duckbq_place", "duckbq_matched"


class Writes:
    def __init__(self, local: Local, catalog: Catalog, queries: Queries, tables: Tables) -> None:
        self._local = local
        self._catalog = catalog
        self._queries = queries
        self._tables = tables

    def run(self, sql: str, values: Values, kind: str) -> Outcome:
        syntax = self._local.syntax
        parsed = MergeText(sql, syntax) if kind == "MERGE_INTO" else syntax.change(_as_delete(sql))
        path = (
            parsed.path if isinstance(parsed, MergeText) else path_of(parsed if kind == "INSERT" else parsed["table"])
        )
        if self._tables.writable(path).oid not in self._catalog.remote and not self._queries.reads_remote(sql, values):
            return Outcome(sql, values)
        with self._catalog.atomic():
            table = self._tables.writable(path)  # another cursor may have replaced it
            if isinstance(parsed, MergeText):
                outcome = self._merge(table, parsed, values)
            elif kind == "INSERT":
                outcome = self._insert(table, parsed, values)
            else:
                apply = self._apply if table.oid in self._catalog.remote else self._apply_locally
                outcome = apply(table, read_update_or_delete(parsed, syntax), values)
        return named(outcome, self._local.columns(sql, values))

    def load(self, table: Entry, insert_into: Callable[[Entry], object]) -> Outcome:
        """Appends local rows to a remote table. DuckDB reads them into a draft of the same columns."""
        with self._catalog.atomic():
            table = self._tables.writable(table.path)  # another cursor may have replaced it
            rules = self._tables.rules(table)
            with self._tables.draft(rules.columns, rules.defaults) as incoming:
                insert_into(incoming)
                count = self._local.rows(f"SELECT count(*) FROM {incoming.name}")[0][0]
                self._append(table, incoming, count)
        return counted(count)

    def insert_many(self, sql: str, sets: list[Values]) -> Outcome | None:
        """A plain INSERT into a remote table takes all its rows at once. None for any other statement."""
        if first_word(sql) != "INSERT":
            return None
        self._local.columns(sql, sets[0])
        node = self._local.syntax.change(Text(sql).sql)
        table = self._tables.writable(path_of(node))
        is_plain = not node["on_conflict_info"] and not node["returning_list"]
        if table.oid not in self._catalog.remote or not is_plain or self._queries.reads_remote(sql, sets[0]):
            return None

        def insert_into(draft: Entry) -> None:
            self._local.call(self._local.connection.executemany, self._statement(_into(node, draft)), sets)

        return self.load(table, insert_into)

    def _insert(self, table: Entry, node: Node, values: Values) -> Outcome:
        syntax, rules = self._local.syntax, self._tables.rules(table)
        source = node["select_statement"] and syntax.within([ctes_of(node)], node["select_statement"]["node"])
        given = (syntax.sql(source), values_for(source, values)) if source else None
        if given and node["column_order"] == "INSERT_BY_NAME":
            names = [column.name for column in self._local.columns(*given)]
            node = {**node, "column_order": "INSERT_BY_POSITION", "columns": names}
        plain: Node = {**node, "on_conflict_info": None, "returning_list": [], "table_ref": None}
        is_local = not given or not self._queries.reads_remote(self._statement(plain), values_for(plain, values))
        is_remote = table.oid in self._catalog.remote
        needs_duckdb = rules.obstacle or any("nextval" in words_of(default or "") for default in rules.defaults)
        if given and not is_local and needs_duckdb and not is_remote:
            return self._run_locally(self._statement(self._with_rows(node, *given)), values_for(node, values))
        with self._tables.draft(rules.columns, rules.defaults) as incoming:
            if given and not is_local and not needs_duckdb:
                count = self._queries.fill(incoming, self._all_columns(node, rules, given[0]), given[1])
            else:
                plain = _into(self._with_rows(plain, *given) if given and not is_local else plain, incoming)
                count = self._local.rows(self._statement(plain), values_for(plain, values))[0][0]
            if node["on_conflict_info"] and rules.keys:
                return self._upsert(table, node, incoming, rules, values)
            self._append(table, incoming, count)
            if returning := returning_of(node, syntax):
                alias = (node.get("table_ref") or {}).get("alias") or table.path[-1]
                return self._returned(f"SELECT {returning} FROM {incoming.name} AS {sql_name(alias)}", values)
        return counted(count)

    def _all_columns(self, node: Node, rules: Rules, sql: str) -> str:
        """The inserted rows, with a value for every column of the table."""
        given = node["columns"] or [column.name for column in rules.columns]
        places = {name.lower(): f"#{place}" for place, name in enumerate(given, 1)}
        items = [places.get(column.name.lower()) or rules.default(place) for place, column in enumerate(rules.columns)]
        return sql if items == list(places.values()) else f"SELECT {', '.join(items)} FROM ({sql}) AS {UNNAMED}"

    def _append(self, table: Entry, incoming: Entry, count: int) -> None:
        is_empty = table.oid not in self._catalog.remote and not self._local.rows(f"FROM {table.name} LIMIT 1")
        if count and is_empty:
            self._tables.adopt(table, incoming, count)
        elif count:
            self._tables.rewrite(table, f"FROM {table.name} UNION ALL FROM {incoming.name}", is_ours=True)

    def _upsert(self, table: Entry, node: Node, incoming: Entry, rules: Rules, values: Values) -> Outcome:
        names = [column.name for column in rules.columns]
        keys = [[name.lower() for name in node["on_conflict_info"]["indexed_columns"]]]
        if not keys[0]:
            keys = [[Text(part).name(0)[0][0].lower() for part in key] for key in rules.keys]
        if len(keys) > 1:
            raise SessionRefusalError("On a remote table with several unique keys, name one: ON CONFLICT (column).")
        key, source = list(map(sql_name, keys[0])), incoming.name
        if self._tables.repeated(incoming, key):
            source = f"(SELECT DISTINCT ON ({', '.join(key)}) * FROM {source})"
        return self._apply(table, read_upsert(node, self._local.syntax, source, names, keys[0]), values)

    def _merge(self, table: Entry, merge: MergeText, values: Values) -> Outcome:
        source = self._under(merge.ctes, f"FROM {merge.source}", values)
        if self._tables.rules(table).obstacle:
            rows = self._local.hold(self._local.submit(*self._queries.select(*source)))
            return self._run_locally(
                merge.with_source(f"{rows} AS {sql_name(merge.source_alias() or 'source')}"), values
            )
        names = [column.name for column in self._local.columns(f"FROM {table.name}")]
        change = merge.read(names, lambda: [column.name for column in self._local.columns(*source)])
        return self._apply(table, change, values)

    def _apply(self, table: Entry, change: Change, values: Values) -> Outcome:
        """Stores every row with the number of the clause that it met, or 0."""
        rules = self._tables.rules(table)
        with self._tables.draft([*rules.columns, Column(_CLAUSE, "INTEGER")]) as draft:
            total = self._queries.fill(draft, *self._under(change.ctes, self._new_rows(table, change, rules), values))
            numbers = range(1, len(change.clauses) + 1)
            tallies = ", ".join(f"count(*) FILTER ({_CLAUSE} = {number})" for number in numbers)
            counts = self._queries.rows(f"SELECT {tallies} FROM {draft.name}", is_ours=True)[0]
            by_action = dict.fromkeys(("UPDATE", "DELETE", "INSERT", "ERROR", "NOTHING"), 0)
            for clause, count in zip(change.clauses, counts, strict=True):
                by_action[clause.action] += count
            if by_action["ERROR"]:
                raise duckdb.ConstraintException("Constraint Error: Merge error condition")
            if total - by_action["INSERT"] != self._count(table):
                raise SessionRefusalError(
                    f"Several rows match one row of {table.path[-1]}, and DuckDB would use any of them. "
                    "Make the match unique."
                )
            outcome = counted(by_action["UPDATE"] + by_action["DELETE"] + by_action["INSERT"])
            if change.returning:
                outcome = self._returned(_returned_rows(draft, change, rules), values)
            deleted = _numbers(change, "DELETE")
            has_gaps = bool(by_action["DELETE"] or (by_action["UPDATE"] and self._moves_rows(table, change)))
            condition = deleted and f"{_CLAUSE} NOT IN ({deleted})"
            self._tables.adopt(table, draft, total - by_action["DELETE"], condition, has_gaps=has_gaps)
        return outcome

    def _new_rows(self, table: Entry, change: Change, rules: Rules) -> str:
        alias = sql_name(change.alias)
        numbered = list(enumerate(change.clauses, 1))
        existing = [(number, clause) for number, clause in numbered if clause.when != "no target"]
        inserting = [(number, clause) for number, clause in numbered if clause.when == "no target"]
        remote = self._catalog.remote_of(table)
        is_ordered = not isinstance(remote, Stored) or remote.staged.info.table.row_order
        written = " ".join(text for each in change.clauses for text in (each.condition or "", *each.values.values()))
        moves = self._moves_rows(table, change)
        is_numbered = is_ordered and (moves or change.source or {"select", "from"} & words_of(written))
        added = [f"row_number() OVER () AS {_PLACE}"] if is_numbered else []
        if "rowid" in words_of(f"{written} {change.on}") and '"rowid"' not in map(str.lower, rules.names):
            added += ["rowid", "rowid AS duckbq_rowid"]
        own = f"(SELECT {', '.join(rules.names + added)} FROM {table.name})" if added else table.name
        rows, which = f"{own} AS {alias}", _first_met(existing, is_joined=bool(change.source))
        if change.source:
            joined = " CROSS JOIN ".join(_tables_of(change.source))
            rows += f" LEFT JOIN ({joined} CROSS JOIN (SELECT true AS {_MATCHED})) ON {change.on}"
        else:  # a random condition is then drawn once for a row
            rows, which = f"(SELECT *, {which} AS {_CLAUSE} FROM {rows}) AS {alias}", _CLAUSE
        old = [f"{alias}.{name}" for name in rules.names]
        sql = f"SELECT {_values(existing, which, rules, old)}, {which} AS {_CLAUSE} FROM {rows}"
        if is_numbered:
            moved = f"{which} IN ({_numbers(change, 'UPDATE')}), " if moves else ""
            sql += f" ORDER BY {moved}{alias}.{_PLACE}"
        if not inserting:
            return sql
        which = _first_met(inserting, is_joined=False)
        unmatched = f"{change.source} ANTI JOIN {table.name} AS {alias} ON {change.on}"
        defaults = [rules.default(place) for place in range(len(rules.columns))]
        acts = f"{which} IN ({_numbers(change, 'INSERT', 'ERROR') or 'NULL'})"
        items = _values(inserting, which, rules, defaults)
        return f"({sql}) UNION ALL SELECT {items}, {which} FROM {unmatched} WHERE {acts}"

    def _moves_rows(self, table: Entry, change: Change) -> bool:
        """DuckDB updates a list or an indexed column by deleting the row and adding it at the end."""
        names = {name for clause in change.clauses if clause.action == "UPDATE" for name in clause.values}
        assignments = ", ".join(f"{sql_name(name)} = NULL" for name in names)
        sql = f"UPDATE {table.name} SET {assignments}{' RETURNING 1' if change.returning else ''}"
        plan = self._local.rows("SELECT json_serialize_plan(?, optimize := false)", [sql])[0][0] if names else ""
        return '"update_is_del_and_insert":true' in plan

    def _apply_locally(self, table: Entry, change: Change, values: Values) -> Outcome:
        """Finds a local table's changed rows remotely. DuckDB then changes them, by their rowid."""
        (clause,), alias = change.clauses, sql_name(change.alias)
        computed = {name: value for name, value in clause.values.items() if value != DEFAULT}
        rows = f"(SELECT *, rowid, rowid AS {_PLACE} FROM {table.name}) AS {alias}"
        rows += f", {change.source}" if change.source else ""
        where = change.on if change.source else clause.condition
        items = "".join(f", {value} AS duckbq_new_{place}" for place, value in enumerate(computed.values()))
        sql, given = self._under(change.ctes, f"SELECT {alias}.{_PLACE}{items} FROM {rows} WHERE {where}", values)
        found = self._local.hold(self._local.submit(*self._queries.select(sql, given)))
        new = clause.values | {name: f"duckbq_new_{place}" for place, name in enumerate(computed)}
        assignments = ", ".join(f"{sql_name(name)} = {value}" for name, value in new.items())
        head = (
            f"UPDATE {table.name} AS {alias} SET {assignments} FROM"
            if new
            else f"DELETE FROM {table.name} AS {alias} USING"
        )
        returning = f" RETURNING {change.returning}" if change.returning else ""
        sql = f"{head} {found} WHERE {alias}.rowid = {_PLACE}{returning}"
        return self._run_locally(sql, values_for(self._local.syntax.change(sql), values))

    def _run_locally(self, sql: str, values: Values) -> Outcome:
        for entry in self._queries.reads_remote(sql, values):
            raise SessionRefusalError(f"This statement cannot read the remote table {entry.path[-1]} where it does.")
        return kept(self._local, self._local.submit(sql, values))

    def _returned(self, sql: str, values: Values) -> Outcome:
        return kept(self._local, self._local.submit(*self._queries.select(*self._under([], sql, values))))

    def _count(self, table: Entry) -> int:
        remote = self._catalog.remote_of(table)
        return (
            remote.rows if isinstance(remote, Stored) else self._local.rows(f"SELECT count(*) FROM {table.name}")[0][0]
        )

    def _with_rows(self, node: Node, sql: str, values: Values) -> Node:
        """The INSERT, of rows that have come to this machine."""
        rows = self._local.syntax.query(kept(self._local, self._local.submit(*self._queries.select(sql, values))).sql)
        return {**node, "cte_map": {"map": []}, "select_statement": {**node["select_statement"], "node": rows}}

    def _under(self, ctes: list[Node], sql: str, values: Values) -> tuple[str, Values]:
        query = self._local.syntax.within([ctes], self._local.syntax.query(sql))
        return self._local.syntax.sql(query), values_for(query, values)

    def _statement(self, node: Node) -> str:
        query = self._local.syntax.query("WITH change AS (SELECT 1) SELECT 1")
        ctes_of(query)[0]["value"]["query_node"] = node
        return self._local.syntax.sql(query).removeprefix("WITH change AS (").removesuffix(") SELECT 1")


def _as_delete(sql: str) -> str:
    text = Text(sql)
    return f"DELETE FROM {text.between(text.skip(1, 'TABLE'))}" if text[0] == "TRUNCATE" else text.sql


def _into(insert: Node, draft: Entry) -> Node:
    return {**insert, "table": draft.path[-1], "schema": "", "catalog": "", "qualified_name": {"path": draft.path[-1:]}}


def _tables_of(source: str) -> list[str]:
    text = Text(source)
    return [text.between(*each) for each in text.split(0, text.end)]


def _numbers(change: Change, *actions: str) -> str | None:
    return ", ".join(str(number) for number, each in enumerate(change.clauses, 1) if each.action in actions) or None


def _first_met(clauses: list[tuple[int, Clause]], *, is_joined: bool) -> str:
    sides = {"matched": f"{_MATCHED} AND ", "no source": f"{_MATCHED} IS NULL AND "} if is_joined else {}
    cases = [f"WHEN {sides.get(each.when, '')}({each.condition or 'true'}) THEN {number}" for number, each in clauses]
    return f"CASE {' '.join(cases)} ELSE 0 END" if cases else "0"


def _values(clauses: list[tuple[int, Clause]], which: str, rules: Rules, otherwise: list[str]) -> str:
    items = []
    for place, column in enumerate(rules.columns):
        default = rules.default(place)
        given = [(number, clause.values.get(column.name.lower())) for number, clause in clauses]
        cases = [
            f"WHEN {which} = {number} THEN CAST({default if value.upper() == DEFAULT else value} AS {column.type})"
            for number, value in given
            if value
        ]
        fallback = f"CAST({otherwise[place]} AS {column.type})"
        items.append(f"CASE {' '.join(cases)} ELSE {fallback} END" if cases else fallback)
    return ", ".join(f"{item} AS duckbq_value_{place}" for place, item in enumerate(items))


def _returned_rows(draft: Entry, change: Change, rules: Rules) -> str:
    actions = " ".join(f"WHEN {number} THEN '{each.action}'" for number, each in enumerate(change.clauses, 1))
    changed = f"{draft.name} WHERE {_CLAUSE} IN ({_numbers(change, 'UPDATE', 'DELETE', 'INSERT') or 'NULL'})"
    rows = f"(SELECT {', '.join(rules.names)}, CASE {_CLAUSE} {actions} END AS merge_action FROM {changed})"
    text = Text(change.returning or "")
    items = [text.between(*each) for each in text.split(0, text.end)]
    listed = ", ".join(", ".join(rules.names) if item == "*" or item.endswith(".*") else item for item in items)
    if "*" in listed and "merge_action" not in words_of(listed):
        rows = f"(SELECT {', '.join(rules.names)} FROM {changed})"
    return f"SELECT {listed} FROM {rows} AS {sql_name(change.alias)}"
