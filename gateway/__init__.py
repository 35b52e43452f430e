"""Run DuckDB SQL on local data, on Google's reference engine or on BigQuery, and get Arrow back."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gateway.errors import (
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

if TYPE_CHECKING:
    from gateway.connection import Gateway
    from gateway.engines.base import Merge, Statistics, TableInfo
    from gateway.explanation import Explanation
    from gateway.result import Result
    from gateway.sources import File
    from gateway.targets import connect
    from gateway.writer import Staged, Writer
    from transpiler import TranspilationError

# Imported on first use, so that `duckbq --help` loads neither DuckDB nor Arrow.
_MODULE_OF = {
    "Explanation": "gateway.explanation",
    "File": "gateway.sources",
    "Gateway": "gateway.connection",
    "Merge": "gateway.engines.base",
    "Result": "gateway.result",
    "Staged": "gateway.writer",
    "Statistics": "gateway.engines.base",
    "TableInfo": "gateway.engines.base",
    "TranspilationError": "transpiler",
    "Writer": "gateway.writer",
    "connect": "gateway.targets",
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
    "Staged",
    "Statistics",
    "TableInfo",
    "TableNotFoundError",
    "TranspilationError",
    "UnavailableError",
    "UnsupportedError",
    "Writer",
    "connect",
]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext gateway` adds the `%%duckbq` magic."""
    from gateway.magic import QueryMagic

    shell.register_magic_function(QueryMagic(shell.user_ns), "cell", "duckbq")


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gateway' has no attribute {name!r}")
    with nullcontext() if "transpiler" in sys.modules else _collector_paused():
        return getattr(import_module(_MODULE_OF[name]), name)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing makes many objects and no garbage, and searching them for it would add a tenth to start-up."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # they are now in the oldest generation, unsearched
        if was_enabled:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
