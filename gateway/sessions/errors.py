"""A session's errors are also DuckDB's, so that a notebook's `except duckdb.Error` keeps working."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import duckdb

from gateway.core.errors import ClosedError, GatewayError, QueryFailedError, TableNotFoundError, UnsupportedError
from transpiler import TranspilationError

_CONVERSION = re.compile(r"conver|\bcast\b|\bbad \w+ value|invalid (date|time|\w*numeric)|parse", re.I)
_OUT_OF_RANGE = re.compile(r"overflow|out of range", re.I)


class SessionRefusalError(UnsupportedError, duckdb.NotImplementedException):
    """A statement that DuckDB runs and a session cannot."""


def read_only(table: str) -> SessionRefusalError:
    return SessionRefusalError(
        f"{table} is a table of the target, which no statement can change. "
        f"Work on a copy: CREATE TEMP TABLE {table} AS FROM {table}."
    )


@contextmanager
def as_duckdb_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error:
        raise
    except (GatewayError, TranspilationError) as error:
        both = _both(type(error), _kind(error))  # type: ignore[arg-type]
        twin = both.__new__(both)
        twin.args = error.args
        vars(twin).update(vars(error))
        raise twin from error.__cause__


def _kind(error: Exception) -> type[duckdb.Error]:
    if isinstance(error.__cause__, duckdb.Error):
        return type(error.__cause__)
    if isinstance(error, QueryFailedError):
        if _CONVERSION.search(str(error)):
            return duckdb.ConversionException
        return duckdb.OutOfRangeException if _OUT_OF_RANGE.search(str(error)) else duckdb.InvalidInputException
    if isinstance(error, TableNotFoundError):
        return duckdb.CatalogException
    if isinstance(error, ClosedError):
        return duckdb.ConnectionException
    if isinstance(error, TranspilationError | UnsupportedError):
        return duckdb.NotImplementedException
    return duckdb.OperationalError


@cache
def _both(ours: type[Exception], duckdbs: type[duckdb.Error]) -> type[Exception]:
    return type(ours.__name__, (ours, duckdbs), {"__module__": ours.__module__})
