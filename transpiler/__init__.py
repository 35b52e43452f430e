"""DuckDB SQL and table schemas in, GoogleSQL out. No network, no files."""

from transpiler.api import Transpiler
from transpiler.errors import InvalidQueryError, TranspilationError
from transpiler.policy import RESEARCH, STRICT, Policy
from transpiler.query import Parameter, Query, Scan, Splitting
from transpiler.tables import OrderKey, Table, TableName

__all__ = [
    "RESEARCH",
    "STRICT",
    "InvalidQueryError",
    "OrderKey",
    "Parameter",
    "Policy",
    "Query",
    "Scan",
    "Splitting",
    "Table",
    "TableName",
    "TranspilationError",
    "Transpiler",
]
