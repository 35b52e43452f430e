"""The `%%duckbq` cell magic."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from html import escape
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser
from IPython.display import DisplayHandle, display

from gateway.api import Gateway, connect
from gateway.connection.staged import Staged
from gateway.core.errors import BadInputError, GatewayError, TableNotFoundError
from gateway.core.names import parameter_names
from gateway.core.text import for_terminal
from gateway.render.display import html_refusal
from gateway.render.progress import Progress, progress
from transpiler import TranspilationError

_ARGUMENTS = MagicArgumentParser("%%duckbq", description="Runs the cell's DuckDB SQL through a gateway.")
_ARGUMENTS.add_argument("name", nargs="?", help="A variable to keep the result in.")
_ARGUMENTS.add_argument("--on", help="A variable that holds a connection, or a target.")
_ARGUMENTS.add_argument("--policy", help="strict or research.")
_ARGUMENTS.add_argument("--max-bytes", help="The cap for this query, such as 50GB.")
_ARGUMENTS.add_argument("--explain", action="store_true", help="Show the GoogleSQL and the cost; run nothing.")


class QueryMagic:
    __doc__ = _ARGUMENTS.format_help()

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._opened: dict[str | None, Gateway] = {}

    def __call__(self, line: str, cell: str) -> Any:
        options = _ARGUMENTS.parse_argstring(line)
        if options.name and not options.name.isidentifier():
            raise UsageError(f"{options.name!r} cannot be the name of a variable.")
        try:
            with progress("Running", paint=_paint):
                outcome = self._run(cell, options)
        except (TranspilationError, GatewayError) as error:
            _show_briefly(error)
            raise
        if options.name:
            self._namespace[options.name] = outcome
        return outcome

    def _run(self, sql: str, options: Any) -> Any:
        gateway = self._gateway(options.on and options.on.strip("'\""))
        parameters = {}
        for name in parameter_names(sql):
            if name not in self._namespace:
                raise BadInputError(f"${name} needs a variable called {name}.")
            parameters[name] = self._namespace[name]
        common: Mapping[str, Any] = {"tables": self._frames(gateway, sql), "policy": options.policy}
        if options.explain:
            return gateway.explain(sql, parameters or None, **common)
        result = gateway.query(sql, parameters or None, max_bytes=options.max_bytes, **common)
        result.head()  # so that an error fails the cell
        return result

    def _gateway(self, on: str | None) -> Gateway:
        names = [on] if on else [name for name in self._namespace if not name.startswith("_")]
        found = {name: value for name in names if isinstance(value := self._namespace.get(name), Gateway)}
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
    vars(error)["_render_traceback_"] = lambda: [for_terminal(line)]


def _paint(state: Progress, finished: threading.Event) -> None:
    def bar() -> dict[str, str]:
        return {"text/plain": str(state), "text/html": f"<progress></progress> {escape(str(state))}"}

    handle = DisplayHandle()
    handle.display(bar(), raw=True)
    while not finished.wait(0.5):
        handle.update(bar(), raw=True)
    handle.update({"text/plain": "", "text/html": ""}, raw=True)
