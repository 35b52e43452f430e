"""Decides what one statement needs, and does its remote part."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from duckdb import _relation

from gateway.core.text import sql_name, sql_text
from gateway.sessions.catalog import Catalog, Entry, Shared, Stored
from gateway.sessions.definitions import Definitions, query_in
from gateway.sessions.errors import SessionRefusalError, as_duckdb_errors
from gateway.sessions.expansion import TABLE_FIELDS, UNNAMED
from gateway.sessions.local import Local, Values, values_for
from gateway.sessions.mentions import ANY, key_of
from gateway.sessions.outcomes import SUCCESS, Outcome, kept, named
from gateway.sessions.pivots import with_values
from gateway.sessions.queries import Queries
from gateway.sessions.syntax import Node, become, function_of, kind_of, path_of, walk
from gateway.sessions.tables import Tables
from gateway.sessions.text import QUERY_STARTS, Text, first_word, words_of
from gateway.sessions.writes import Writes

_TRANSACTIONS = {"BEGIN": None, "START": None, "COMMIT": True, "END": True, "ROLLBACK": False, "ABORT": False}
_DEFINITIONS = {"CREATE", "ALTER", "DROP", "COMMENT", "DETACH"}
_READ_NOTHING = {"PREPARE", "DEALLOCATE", "PRAGMA", "VACUUM", "ANALYZE", "USE", "RESET", "LOAD", "INSTALL"}
_SETS = {"SET", "RESET", "PRAGMA", "CALL"}
_LISTS_TABLES = re.compile(
    r"show|information_schema|pg_\w+|sqlite_\w+|duckdb_(tables|columns|constraints)|show_tables\w*"
)
_LISTS_TABLES_TOO = re.compile(r"\b(describe|desc)\s*(tables\b|;|\)|$)", re.I)
_MISSING_TABLE = re.compile(r'Table with name "?([^!]+?)"? does not exist|Catalog "(.+?)" does not exist')
_PLAIN_TABLE = re.compile(r"\s*CREATE\s+(OR\s+REPLACE\s+)?(TEMP\w*\s+)?TABLE\b", re.I)
_SIZE = "estimated_size"
_SEE_ROWS = {"json_execute_serialized_sql", "pragma_storage_info", "storage_info", "duckdb_table_sample", "reltuples"}
_ALL = frozenset({"query_table", "export", "database", *_SEE_ROWS, "histogram_values"})


class Router:
    def __init__(self, local: Local, shared: Shared) -> None:
        self.local = local
        self.catalog = Catalog(shared, local)
        self.queries = Queries(local, self.catalog)
        self.tables = Tables(local, self.catalog, self.queries)
        self.writes = Writes(local, self.catalog, self.queries, self.tables)
        self._definitions = Definitions(local, self.catalog, self.queries, self.tables)
        self._mentions = shared.mentions
        self._prepared: dict[str, str] = {}

    def is_plain(self, sql: str) -> bool:
        """Whether DuckDB can simply run this. Notes what the statement defines."""
        word = first_word(sql)
        self.catalog.watch()
        self._look_afresh(word)
        if word in _SETS:
            self.queries.followed = None
        if word in ("CREATE", "ALTER", "PREPARE") and not _PLAIN_TABLE.match(sql):
            self._note(Text(sql))
        if word in _TRANSACTIONS or word in ("EXPLAIN", "IMPORT", "ATTACH"):
            return False
        return not self.may_be_remote(sql)

    def may_be_remote(self, sql: str) -> bool:
        words = self._mentions.reached_by(sql)
        return bool(self._undeclared(sql, words)) or (
            self._names_remote(words) and self._names_remote(self._mentions.tables_reached_by(sql))
        )

    def _look_afresh(self, word: str) -> None:
        self.catalog.forget_entries()
        if word not in _TRANSACTIONS:
            self.catalog.take_snapshot()

    def _names_remote(self, words: set[str]) -> bool:
        return not words.isdisjoint(self._mentions.remote) or any(
            key_of(name) in words for name in self.local.relations
        )

    def declare(self, sql: str) -> None:
        """Stand-ins are made as statements name their tables, since a dataset can have thousands."""
        self._look_afresh(first_word(sql))
        words = self._mentions.reached_by(sql)
        if names := [*self._undeclared(sql, words), *(target.name for target in self.catalog.targets(words))]:
            with as_duckdb_errors():
                self.catalog.declare(names)

    def discover(self, sql: str, error: duckdb.Error) -> bool:
        """After DuckDB missed a table or a column: says whether the target has changed, or has more than it lists."""
        if not self.catalog.is_usable():
            return False
        with as_duckdb_errors():
            missing = _MISSING_TABLE.search(str(error))
            if not missing:
                targets = self.catalog.targets(self._mentions.reached_by(sql))
                return self.catalog.declare([target.name for target in targets], refresh=True)
            text, part = Text(sql), (missing[1] or missing[2]).lower().split(".")[-1]
            names = {text.name(place)[0] for place in range(text.end) if text[place - 1] != "."}
            found = [name for name in names if len(name) <= 3 and part in map(str.lower, name)]
            found = [name[1:] if len(name) == 2 and name[0].lower() == "main" else name for name in found]
            return self.catalog.declare(found, strictly=True) or self.catalog.declare(self.catalog.resembling(part))

    def route(self, sql: str, values: Values, *, streams: bool = False) -> Outcome:
        with self.guarded():
            self.declare(sql)
            return self._route(sql, values, streams)

    def is_plain_query(self, sql: str, values: Values) -> bool:
        """Whether `queries` can take this as it is. Raises DuckDB's error for it."""
        self.catalog.watch()
        self.declare(sql)
        if (
            first_word(sql) not in QUERY_STARTS
            or self.local.connection.extract_statements(sql)[0].type.name != "SELECT"
        ):
            return False
        return not self._bind(sql, values) and self._mentions.reached_by(sql).isdisjoint({*_SEE_ROWS, "duckdb_tables"})

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A failure leaves a transaction as DuckDB's own would."""
        try:
            with as_duckdb_errors():
                yield
        except duckdb.ResourceInUseException:
            raise
        except BaseException:
            self.catalog.abort()
            raise
        finally:
            self.catalog.drop_unused()

    def _route(self, sql: str, values: Values, streams: bool) -> Outcome:
        word = first_word(sql)
        if word in _TRANSACTIONS:
            return self._transaction(sql, _TRANSACTIONS[word])
        if word in ("ATTACH", "IMPORT"):
            return self._attach(sql, values)
        if word == "EXPLAIN":
            return self._explain(Text(sql), values)
        if word == "EXECUTE":
            return self._execute(Text(sql), values, streams)
        statement = self.local.connection.extract_statements(sql)[0]
        kind = statement.type.name
        if kind == "MULTI" and word != "ALTER":
            return self._pivot(sql, values, streams)
        if word == "EXPORT" or (word == "COPY" and Text(sql)[1] == "FROM"):
            return self._whole_database(sql, word)
        writes = self._bind(sql, values)
        self._refuse_unseen_reads(sql)
        if word in _DEFINITIONS:
            return self._definitions.run(sql, values)
        if kind in ("INSERT", "UPDATE", "DELETE", "MERGE_INTO"):
            return self.writes.run(sql, values, kind)
        if kind == "SELECT" and word != "PRAGMA":
            if writes:
                self._refuse_writes_within(sql)
            return Outcome(*self.queries.select(self._with_sizes(sql), values, streams=streams))
        if kind == "COPY":
            return self._copy(Text(sql), values)
        if word in _READ_NOTHING or not (read := self.queries.reads_remote(sql, values)):
            return Outcome(sql, values)
        text = Text(sql)
        if (word, text[1]) == ("SET", "VARIABLE"):
            start = text.name(2)[1] + 1
            start += text[start] == "="  # of :=
            is_subquery = text[start] == "(" and text.closing(start) == text.end - 1 and text[start + 1] in QUERY_STARTS
            # Two rows are enough for DuckDB to say that there are too many.
            query = (
                f"FROM {text.between(start)} AS {UNNAMED} LIMIT 2" if is_subquery else f"SELECT {text.between(start)}"
            )
            select = self.queries.select(query, values)
            return Outcome(text.replaced(start, text.end, f"({select.sql})"), select.values)
        if kind == "CALL":
            return self._route(f"FROM {text.between(1)}", values, streams)
        raise SessionRefusalError(f"{word} cannot read the remote table {read[0].path[-1]}.")

    def _bind(self, sql: str, values: Values) -> bool:
        """Raises DuckDB's own error before anything is billed. Says whether the statement writes."""
        while True:
            try:
                return bool(
                    self.local.call(self.local.connection._bind, sql, values=values or None, with_writes=True)[-1]
                )
            except (duckdb.CatalogException, duckdb.BinderException) as error:
                if not self.discover(sql, error):
                    raise

    def _undeclared(self, sql: str, words: set[str]) -> list[tuple[str, ...]]:
        lists_all = ANY in words or any(map(_LISTS_TABLES.fullmatch, words)) or _LISTS_TABLES_TOO.search(sql)
        with as_duckdb_errors():
            return self.catalog.undeclared(None if lists_all or not words.isdisjoint(_ALL) else words)

    def _note(self, text: Text) -> None:
        kind, path, after = text.subject()
        if text[0] == "PREPARE":
            name = text.name(1)[0][0]
            self._mentions.define(name, text.sql)
            self._prepared[name.lower()] = text.between(text.find("AS") + 1)
        elif text[0] == "CREATE" and kind in ("VIEW", "MACRO", "FUNCTION", "TYPE"):
            self._mentions.define(path[-1], text.between(after))
        elif kind == "TRIGGER":
            self.catalog.shared.kept_local |= words_of(text.sql)
        elif text[0] == "ALTER" and kind != "TABLE" and text[after] == "RENAME":
            self._mentions.define(text.name(after + 2)[0][-1], path[-1])

    def _transaction(self, sql: str, commit: bool | None) -> Outcome:
        self.local.connection.extract_statements(sql)
        if commit is None or not self.catalog.in_transaction:
            self.local.submit(sql)
            self.catalog.began()
        else:
            self.catalog.end(commit=commit)
        return SUCCESS

    def _attach(self, sql: str, values: Values) -> Outcome:
        """A database brings views and macros, which may name remote tables."""
        outcome = kept(self.local, self.local.submit(sql, values))
        views = "SELECT view_name, sql FROM duckdb_views() WHERE NOT internal"
        macros = "SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal"
        types = "SELECT type_name, '' FROM duckdb_types() WHERE NOT internal"
        for name, body in self.local.rows(f"{views} UNION ALL {macros} UNION ALL {types}"):
            self._mentions.define(name, body or "")
        return outcome

    def _explain(self, text: Text, values: Values) -> Outcome:
        start = text.skip(1, "ANALYZE", "ANALYSE")
        if text[start] == "(" and first_word(text.between(start)) not in QUERY_STARTS:
            start = text.closing(start) + 1
        inner, analyzes = text.between(start), bool(words_of(text.between(1, start)) & {"analyze", "analyse"})
        if analyzes and first_word(inner) in _TRANSACTIONS:
            raise SessionRefusalError(f"A session cannot EXPLAIN ANALYZE {first_word(inner)}.")
        if not analyzes or self.may_be_remote(inner):
            self._bind(text.sql, values)
        is_query = self.local.connection.extract_statements(inner)[0].type.name == "SELECT"
        is_local = not self.may_be_remote(inner) or (
            (is_query or not analyzes) and not self.queries.reads_remote(inner, values)
        )
        if is_local:
            self.local.restore_explain_output()
            return Outcome(text.sql, values)
        if analyzes:
            jobs = self.catalog.shared.jobs
            first = len(jobs)
            self.local.submit(*self._route(inner, values, False)[:2])
            report = "\n\n".join(f"{job!r}\n{job.sql}" for job in jobs[first:])
        elif is_query:
            report = str(self.queries.explain(inner, values))
        elif place := query_in(Text(inner)):
            report = str(self.queries.explain(Text(inner).between(*place), values))
        else:
            raise SessionRefusalError(
                f"A session cannot EXPLAIN {first_word(inner)} on remote tables. Explain its query."
            )
        key = "analyzed_plan" if analyzes else "physical_plan"
        return Outcome(f"SELECT '{key}' AS explain_key, {sql_text(report)} AS explain_value")

    def _execute(self, text: Text, values: Values, streams: bool) -> Outcome:
        """Writes the arguments into the prepared statement."""
        names = self.local.columns(text.sql, values)
        (name,), opening = text.name(1)
        sql, arguments = self._prepared[name.lower()], {}
        for number, (start, stop) in enumerate(text.split(opening + 1, text.end - 1), 1):
            given = re.match(r'"?(\w+)"?\s*(?::=|=>)(.*)', text.between(start, stop), re.S)
            arguments[given[1].lower() if given else str(number)] = given[2] if given else text.between(start, stop)
        for marker in reversed(_relation._markers(sql)):
            sql = f"{sql[: marker.start]}({arguments[marker.name.lower()]}){sql[marker.end :]}"
        outcome = self._route(sql, values, streams)
        if outcome.return_type or self.local.connection.extract_statements(outcome.sql)[0].type.name != "SELECT":
            return outcome
        return named(outcome, names)

    def _pivot(self, sql: str, values: Values, streams: bool) -> Outcome:
        def fetch(query: Node) -> list[str]:
            found = self.route(self.local.syntax.sql(query), values_for(query, values))
            return [label for (label,) in self.local.rows(found.sql, found.values)]

        listed = with_values(sql, self.local.syntax, self._tree, fetch)
        if self.local.connection.extract_statements(listed)[0].type.name == "MULTI":
            raise SessionRefusalError("On remote tables, this PIVOT needs its values: ON column IN ('a', 'b').")
        outcome = self._route(listed, values, streams)
        if self.local.connection.extract_statements(listed)[0].type.name == "SELECT":
            return outcome
        self.local.submit(outcome.sql, outcome.values)
        return SUCCESS  # all that DuckDB says of such a statement

    def _tree(self, sql: str) -> Node:
        text, syntax = Text(sql), self.local.syntax
        if place := query_in(text):
            return syntax.query(text.between(*place))
        return syntax.change(text.sql) if text.find("INSERT", "UPDATE", "DELETE") < text.end else syntax.query(sql)

    def _copy(self, text: Text, values: Values) -> Outcome:
        if place := query_in(text):
            query, stop = text.between(*place), place[1] + 1
        else:
            path, after = text.name(1)
            stop = text.find("FROM", "TO", start=after)
            if text[stop] == "FROM":
                return self._copy_from(self.tables.writable(path), text, after, values)
            query = f"SELECT {text.between(after + 1, stop - 1) or '*'} FROM {sql_name(*path)}"
        used = values_for(self.local.syntax.query(query), values)
        if not self.queries.reads_remote(query, used):
            return Outcome(text.sql, values)
        select = self.queries.select(query, used, streams=True)
        # The file's name can be a parameter too, so every value keeps a place.
        places = ", ".join(f"${name}" for name in used or ())
        rows = f"WITH duckbq_parameters AS (SELECT {places}) FROM ({select.sql})" if places else select.sql
        return Outcome(f"COPY ({rows}) {_numbered(text, stop)}", values)

    def _copy_from(self, table: Entry, text: Text, after: int, values: Values) -> Outcome:
        if not isinstance(self.catalog.remote_of(table), Stored):
            return Outcome(text.sql, values)
        return self.writes.load(table, lambda draft: self.local.submit(text.replaced(1, after, draft.name), values))

    def _whole_database(self, sql: str, word: str) -> Outcome:
        text = Text(sql)
        given = text.name(3 if word == "COPY" else 2)[0][0] if word == "COPY" or text[3] == "TO" else None
        database = (given or self.catalog.search_path()[-1][0]).lower()
        for path, entry in self.catalog.entries().items():
            if path[0] == database and entry.oid in self.catalog.remote:
                raise SessionRefusalError(
                    f"{word} DATABASE would download every remote table. COPY those that you need."
                )
        return self._attach(sql, None)

    def _with_sizes(self, sql: str) -> str:
        """DuckDB would give each stand-in an `estimated_size` of 0. The target's are counted only when asked for."""
        words, syntax = words_of(sql), self.local.syntax
        if "duckdb_tables" not in words or not self.catalog.remote:
            return sql
        cases = []
        for entry in self.catalog.entries().values():
            if isinstance(remote := self.catalog.remote_of(entry), Stored):
                cases.append(f"WHEN {entry.oid} THEN {remote.rows}")
            elif remote:
                count = f"SELECT count(*) FROM {entry.name}"
                cases.append(f"WHEN {entry.oid} THEN {self.queries.rows(count)[0][0] if _SIZE in words else 'NULL'}")
        size = f"CASE table_oid WHEN 0 THEN 0 {' '.join(cases)} ELSE {_SIZE} END"
        query = syntax.query(sql)
        for node in list(walk(query)):
            if "duckdb_tables" in (function_of(node), node.get("table_name", "").lower()):
                table = syntax.table(f"(SELECT * REPLACE ({size} AS {_SIZE}) FROM duckdb_tables()) AS duckdb_tables")
                become(node, table, *TABLE_FIELDS)
        return syntax.sql(query)

    def _refuse_writes_within(self, sql: str) -> None:
        for node in walk(self.local.syntax.query(sql)):
            if kind_of(node).endswith("_QUERY_NODE"):
                table = self.tables.writable(path_of(node if "qualified_name" in node else node["table"]))
                if table.oid in self.catalog.remote:
                    raise SessionRefusalError(
                        f"A statement inside WITH cannot change the remote table {table.path[-1]}."
                    )

    def _refuse_unseen_reads(self, sql: str) -> None:
        """These look at rows without a scan in the plan."""
        words = self._mentions.reached_by(sql)
        is_patched = words_of(sql) if first_word(sql) in QUERY_STARTS else set()
        for function in words & _SEE_ROWS | ({_SIZE} & words if "duckdb_tables" in words - is_patched else set()):
            names = [entry.path[-1] for entry in self.catalog.entries().values() if entry.oid in self.catalog.remote]
            for name in names:
                if key_of(name) in words or not re.search(r"storage_info\(\s*'?\w+'?\s*\)", sql, re.I):
                    raise SessionRefusalError(f"{function} cannot see the rows of a remote table such as {name}.")


def _numbered(text: Text, start: int) -> str:
    """The rest of a statement, with each `?` as the `$1` that it is in the whole."""
    sql, offset = text.sql, text.tokens[start].start
    for marker in reversed(_relation._markers(sql)):
        if marker.start >= offset:
            sql = f"{sql[: marker.start]}${marker.name}{sql[marker.end :]}"
    return sql[offset:]
