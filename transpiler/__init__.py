"""DuckDB SQL and table schemas in, GoogleSQL out. No network, no files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transpiler.api import Transpiler
    from transpiler.binding.connection import start_ahead
    from transpiler.binding.typed_in import read_parameters
    from transpiler.deadline import time_limit
    from transpiler.errors import InvalidQueryError, TranspilationError
    from transpiler.hybrid.split import Part, Sending, Split, row_order_needed
    from transpiler.policy import CHECKING, HYBRID, RESEARCH, STRICT, Policy
    from transpiler.query import Parameter, Query, Scan, Splitting
    from transpiler.tables import OrderKey, Table, TableName, unique_names

# Imported on first use, so that work which transpiles nothing loads neither sqlglot nor Substrait.
_NAMES_IN = {
    "api": ("Transpiler",),
    "binding.connection": ("start_ahead",),
    "binding.typed_in": ("read_parameters",),
    "deadline": ("time_limit",),
    "errors": ("InvalidQueryError", "TranspilationError"),
    "hybrid.split": ("Part", "Sending", "Split", "row_order_needed"),
    "policy": ("CHECKING", "HYBRID", "RESEARCH", "STRICT", "Policy"),
    "query": ("Parameter", "Query", "Scan", "Splitting"),
    "tables": ("OrderKey", "Table", "TableName", "unique_names"),
}

__all__ = [
    "CHECKING",
    "HYBRID",
    "RESEARCH",
    "STRICT",
    "InvalidQueryError",
    "OrderKey",
    "Parameter",
    "Part",
    "Policy",
    "Query",
    "Scan",
    "Sending",
    "Split",
    "Splitting",
    "Table",
    "TableName",
    "TranspilationError",
    "Transpiler",
    "read_parameters",
    "row_order_needed",
    "start_ahead",
    "time_limit",
    "unique_names",
]


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_IN.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"transpiler.{module}"), name))
    raise AttributeError(f"module 'transpiler' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
