"""DuckDB SQL and table schemas in, GoogleSQL out. No network, no files."""

from transpiler.api import Transpiler
from transpiler.binding.typed_in import read_parameters
from transpiler.deadline import time_limit
from transpiler.errors import InvalidQueryError, TranspilationError
from transpiler.hybrid.split import Part, Sending, Split, row_order_needed
from transpiler.policy import CHECKING, HYBRID, RESEARCH, STRICT, Policy
from transpiler.query import Parameter, Query, Scan, Splitting
from transpiler.tables import OrderKey, Table, TableName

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
    "time_limit",
]
