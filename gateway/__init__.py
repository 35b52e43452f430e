"""Run DuckDB SQL on local data, on Google's reference engine or on BigQuery, and get Arrow back."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gateway.core.errors import (
    BadInputError,
    ClosedError,
    CredentialsError,
    DatasetNotFoundError,
    GatewayError,
    IncompleteResultError,
    MissingExtraError,
    OverCapError,
    PermissionDeniedError,
    QueryFailedError,
    QueryTimeoutError,
    TableNotFoundError,
    UnavailableError,
    UnsupportedError,
)
from gateway.core.imports import collector_paused

if TYPE_CHECKING:
    from gateway.api import Gateway, connect, session
    from gateway.connection.explanation import Explanation
    from gateway.connection.result import Result
    from gateway.connection.staged import Staged
    from gateway.connection.writer import Writer
    from gateway.engines.base import Merge, Statistics, TableInfo
    from gateway.io.files import File
    from gateway.sessions import Session
    from transpiler import TranspilationError

# Imported on first use, so that `duckbq --help` loads neither DuckDB nor Arrow.
_MODULE_OF = {
    "Explanation": "gateway.connection.explanation",
    "File": "gateway.io.files",
    "Gateway": "gateway.api",
    "Merge": "gateway.engines.base",
    "Result": "gateway.connection.result",
    "Session": "gateway.sessions",
    "Staged": "gateway.connection.staged",
    "Statistics": "gateway.engines.base",
    "TableInfo": "gateway.engines.base",
    "TranspilationError": "transpiler",
    "Writer": "gateway.connection.writer",
    "connect": "gateway.api",
    "session": "gateway.api",
}

__all__ = [
    "BadInputError",
    "ClosedError",
    "CredentialsError",
    "DatasetNotFoundError",
    "Explanation",
    "File",
    "Gateway",
    "GatewayError",
    "IncompleteResultError",
    "Merge",
    "MissingExtraError",
    "OverCapError",
    "PermissionDeniedError",
    "QueryFailedError",
    "QueryTimeoutError",
    "Result",
    "Session",
    "Staged",
    "Statistics",
    "TableInfo",
    "TableNotFoundError",
    "TranspilationError",
    "UnavailableError",
    "UnsupportedError",
    "Writer",
    "connect",
    "session",
]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext gateway` adds the `%%duckbq` magic."""
    from gateway.notebook.magic import QueryMagic

    shell.register_magic_function(QueryMagic(shell.user_ns), "cell", "duckbq")


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gateway' has no attribute {name!r}")
    with collector_paused():
        return globals().setdefault(name, getattr(import_module(_MODULE_OF[name]), name))


def __dir__() -> list[str]:
    return __all__
