"""The private calls that DuckDB's relations make on their connection, and the running of a statement."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import duckdb
from duckdb import _seam

from gateway.core.text import sql_name
from gateway.sessions.catalog import Shared
from gateway.sessions.local import Local, Values, callers_variables
from gateway.sessions.outcomes import Outcome
from gateway.sessions.router import Router
from gateway.sessions.text import statements_of

_T = TypeVar("_T")


class RelationHost:
    def __init__(self, shared: Shared, connection: duckdb.DuckDBPyConnection) -> None:
        self.variables: Mapping[str, Any] | None = None
        """Where frames and relations are found by name. By default, among the caller's variables."""
        self._shared = shared
        self._duckdb: Any = connection
        self._local = Local(connection)
        self._router = Router(self._local, shared)

    def _bind(self, sql: str | duckdb.Statement, **options: Any) -> Any:
        self._look_around()
        self._router.declare(text_of(sql))
        signature = self._discovering(text_of(sql), lambda: self._local.call(self._duckdb._bind, sql, **options))
        for name, handle in signature[5] if options.get("capture") else ():
            if (relation := self._local.relations.get(name)) is not None:
                text = self._shared.relations[handle.name] = relation._registry_text()
                self._shared.mentions.define(handle.name, text)
        return signature

    def _submit(
        self, sql: str, values: Values = None, form: str = "rows", batch_size: int = _seam.DEFAULT_BATCH_SIZE
    ) -> Any:
        self._look_around()
        outcome = self._outcome(sql, values, streams=form == "stream")
        result = self._run(self._duckdb._submit, outcome, form, batch_size)
        return _Reported(result, outcome) if outcome.return_type else result

    def _prepare_script(self, sql: str, values: Values = None, *, with_statement: bool = True) -> Any:
        earlier, last = self._run_all_but_last(sql, values, discards=False)
        _, text, kind, statement = self._duckdb._prepare_script(last, values, with_statement=True)
        return earlier, text, kind, statement

    def _register_collection(self, result: Any) -> Any:
        return self._duckdb._register_collection(result.rows if isinstance(result, _Reported) else result)

    def _register_map(self, function: Callable[..., Any], schema: object, sql: str) -> Any:
        """DuckDB runs the input unseen, so remote rows are fetched now, and a local input must stay local."""
        outcome = self._outcome(sql, None)
        handle = self._duckdb._register_map(function, schema, outcome.sql)
        self._shared.kept_local |= self._shared.mentions.reached_by(outcome.sql)
        weakref.finalize(handle, list.clear, list(self._local.held))
        return handle

    def _create_view(self, name: str, sql: str, **options: Any) -> None:
        self._router.declare(sql_name(name))
        self._duckdb._create_view(name, sql, **options)
        self._note_view((*self._router.catalog.search_path()[1], name), sql)

    def _note_view(self, path: tuple[str, ...], sql: str) -> None:
        self._shared.mentions.define(path[-1], sql)
        self._router.catalog.forget_entries()
        if view := self._router.catalog.find(path):
            self._shared.views[view.oid] = sql

    def _table_kind(self, name: str | tuple[str, ...]) -> Any:
        self._router.declare(" ".join([name] if isinstance(name, str) else name))
        return self._duckdb._table_kind(name)

    def _look_around(self) -> None:
        self._local.see(callers_variables() if self.variables is None else self.variables, self)

    def _run_all_but_last(self, script: str, values: Values, *, discards: bool) -> tuple[Any, str]:
        """The rows of the latest statement that had any, and the last statement."""
        self._look_around()
        *first, last = statements_of(script)
        earlier = None
        if first and discards:
            self._discard()
        for sql in first:
            result = self._submit(sql)
            if result.return_type == "query_result":
                earlier = result.rows if isinstance(result, _Reported) else result
        return earlier, last

    def _outcome(self, sql: str, values: Values, *, streams: bool = False, discards: bool = False) -> Outcome:
        self._local.held = []
        if self._router.is_plain(sql):
            return Outcome(sql, values)
        if discards:
            self._discard()
        return self._router.route(sql, values, streams=streams)

    def _run(self, method: Callable[..., _T], outcome: Outcome, *options: Any) -> _T:
        sql, values = outcome[:2]
        try:
            result = self._local.call(method, sql, values, *options)
        except (duckdb.CatalogException, duckdb.BinderException) as error:
            if not self._router.discover(sql, error):
                raise
        else:
            self._router.catalog.check_unchanged(sql)
            return result
        return self._run(method, self._outcome(sql, values), *options)

    def _discovering(self, sql: str, work: Callable[[], _T]) -> _T:
        while True:
            try:
                return work()
            except (duckdb.CatalogException, duckdb.BinderException) as error:
                if not self._router.discover(sql, error):
                    raise

    def _discard(self) -> None:
        """`execute` gives up the rows of the one before it."""
        self._duckdb.execute("")


def _arrow_schema(connection: Any, *arguments: Any) -> Any:
    return _duckdbs_arrow_schema(connection._duckdb if isinstance(connection, RelationHost) else connection, *arguments)


# The one call by which a relation hands its connection to DuckDB's C++, for `pl(lazy=True)`.
_duckdbs_arrow_schema, _seam.arrow_schema = _seam.arrow_schema, _arrow_schema  # type: ignore[assignment]


class _Reported:
    """The result of a statement that was carried out remotely, which a query now gives."""

    def __init__(self, rows: Any, outcome: Outcome) -> None:
        self.rows = rows
        self.return_type = outcome.return_type
        self.rowcount = outcome.rowcount

    def __getattr__(self, name: str) -> Any:
        return getattr(self.rows, name)


def text_of(query: object) -> str:
    if not isinstance(query, str | duckdb.Statement):
        raise duckdb.InvalidInputException(
            "Invalid Input Error: Please provide either a DuckDBPyStatement or a string representing the query"
        )
    return query if isinstance(query, str) else query.query
