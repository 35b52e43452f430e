"""The `%%duckbq` cell magic."""

from __future__ import annotations

import threading
from html import escape
from typing import Any

import duckdb
from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import DisplayHandle, display

from gateway.api import Gateway, connect
from gateway.connection.result import Result
from gateway.connection.staged import Staged
from gateway.connection.tables import plain
from gateway.core.errors import BadInputError, GatewayError, TableNotFoundError
from gateway.core.names import parameter_names
from gateway.core.text import for_terminal
from gateway.render.display import html_refusal
from gateway.render.progress import Progress, progress
from gateway.sessions import Session
from gateway.sessions.text import is_query, numbered_statements, words_of
from transpiler import TranspilationError

_ARGUMENTS = MagicArgumentParser("%%duckbq", description="Runs the cell's DuckDB SQL in a session.")
_ARGUMENTS.add_argument("name", nargs="?", help="A variable to keep the result in.")
_ARGUMENTS.add_argument("--on", help="A variable that holds a session or a connection, or a target.")
_ARGUMENTS.add_argument("--policy", help="strict, research or hybrid.")
_ARGUMENTS.add_argument("--max-bytes", help="The cap for this query, such as 50GB.")
_ARGUMENTS.add_argument("--explain", action="store_true", help="Show the GoogleSQL and the cost; run nothing.")


class QueryMagic:
    __doc__ = _ARGUMENTS.format_help()

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._opened: dict[str | None, Gateway] = {}
        self._sessions: dict[Gateway, Session] = {}
        self._changed: set[Gateway | Session] = set()

    def __call__(self, line: str, cell: str) -> Any:
        options = _ARGUMENTS.parse_argstring(line)
        if options.name and not options.name.isidentifier():
            raise UsageError(f"{options.name!r} cannot be the name of a variable.")
        try:
            with progress("Running", paint=_paint):
                outcome = self._run(cell, options)
        except (TranspilationError, GatewayError, duckdb.Error) as error:
            _show_briefly(error)
            raise
        if options.name:
            self._namespace[options.name] = outcome
        return outcome

    def _run(self, cell: str, options: Any) -> Any:
        """The rows of the last statement that has any."""
        on = self._connection(options.on and options.on.strip("'\""))
        statements = [(sql, self._parameters(sql)) for _, sql in numbered_statements(cell)]
        limits = {"policy": options.policy, **({} if options.explain else {"max_bytes": options.max_bytes})}
        outcome = None
        for sql, parameters in statements:
            if isinstance(on, Gateway) and on not in self._changed and self._suits(on, sql, parameters, options.policy):
                run = on.explain if options.explain else on.query
                found: Any = run(sql, parameters, tables=self._frames(on, sql), **limits)
            else:
                found = self._in_session(on, sql, parameters, limits, explains=options.explain)
            if isinstance(found, Result):
                found.head()  # so that an error fails the cell
            outcome = outcome if found is None else found
        return outcome

    def _in_session(self, on: Gateway | Session, sql: str, parameters: Any, limits: Any, *, explains: bool) -> Any:
        if isinstance(on, Gateway) and on not in self._sessions:
            self._sessions[on] = on.session()
        session = self._sessions[on] if isinstance(on, Gateway) else on
        self._changed |= set() if is_query(sql) or explains else {on}
        before, session.variables = session.variables, self._namespace
        try:
            return (session.explain if explains else session.result)(sql, parameters, **limits)
        finally:
            session.variables = before

    def _parameters(self, sql: str) -> dict[str, Any] | None:
        for name in parameter_names(sql):
            if name not in self._namespace:
                raise BadInputError(f"${name} needs a variable called {name}.")
        return {name: plain(self._namespace[name]) for name in parameter_names(sql)} or None

    def _suits(self, gateway: Gateway, sql: str, parameters: Any, policy: str | None) -> bool:
        """A session has nothing to add to a query of local tables that translates whole, and would triple its time."""
        if self._needs_gateway(sql):
            return True
        if gateway.engine == "bigquery" or not is_query(sql):
            return False
        try:
            return bool(gateway.transpile(sql, parameters, policy=policy, encode=True).scans)
        except (TranspilationError, GatewayError):
            return False

    def _needs_gateway(self, sql: str) -> bool:
        """DuckDB knows neither a staged table in a variable nor BigQuery's pseudo-columns."""
        staged = {name.lower() for name, value in self._namespace.items() if isinstance(value, Staged)}
        return not words_of(sql).isdisjoint({*staged, "_partitiontime", "_partitiondate", "_table_suffix"})

    def _connection(self, on: str | None) -> Gateway | Session:
        names = [on] if on else [name for name in self._namespace if not name.startswith("_")]
        found = {name: value for name in names if isinstance(value := self._namespace.get(name), Gateway | Session)}
        if len(set(found.values())) > 1:
            raise BadInputError(f"There are several connections. Choose one: --on {' or --on '.join(found)}.")
        if not found and on not in self._opened:
            self._opened[on] = connect(on)
        return next(iter(found.values())) if found else self._opened[on]

    def _frames(self, gateway: Gateway, sql: str) -> dict[str, Any]:
        """As in DuckDB, a variable stands in only for a table that does not exist."""
        frames = {}
        for name in map(".".join, gateway.table_names(sql)):
            value = self._namespace.get(name)
            if hasattr(value, "__arrow_c_stream__") or isinstance(value, Staged):
                try:
                    gateway.describe(name)
                except TableNotFoundError:
                    frames[name] = value
        return frames


def _show_briefly(error: Exception) -> None:
    """The cell still fails, but without a traceback of this package's insides."""
    line = f"{type(error).__name__}: {error}"
    if isinstance(error, TranspilationError):
        text = for_terminal("\n".join([str(error), *getattr(error, "__notes__", ())]), multiline=True)
        display({"text/plain": text, "text/html": html_refusal(error)}, raw=True)
        line = f"{type(error).__name__}: {error.construct}"
    vars(error)["_render_traceback_"] = lambda: [for_terminal(line, multiline=isinstance(error, duckdb.Error))]


def _paint(state: Progress, finished: threading.Event) -> None:
    def bar() -> dict[str, str]:
        return {"text/plain": str(state), "text/html": f"<progress></progress> {escape(str(state))}"}

    handle = DisplayHandle()
    handle.display(bar(), raw=True)
    while not finished.wait(0.5):
        handle.update(bar(), raw=True)
    handle.update({"text/plain": "", "text/html": ""}, raw=True)
