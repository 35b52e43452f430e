"""A PEP 249 interface, for `pandas.read_sql` and other tools that expect one. It only reads."""

from __future__ import annotations

import builtins
import datetime as dt
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Self

import pyarrow as pa

from gateway import api
from gateway.api import Gateway
from gateway.connection.result import Result
from gateway.core import errors
from gateway.engines.base import Parameters
from transpiler import InvalidQueryError, TranspilationError

apilevel = "2.0"
threadsafety = 2  # threads may share a connection, but not a cursor
paramstyle = "qmark"  # $1 and $name work too

Row = tuple[Any, ...]


class Warning(builtins.Warning): ...


class Error(Exception): ...


class InterfaceError(Error): ...


class DatabaseError(Error): ...


class DataError(DatabaseError): ...


class OperationalError(DatabaseError): ...


class IntegrityError(DatabaseError): ...


class InternalError(DatabaseError): ...


class ProgrammingError(DatabaseError): ...


class NotSupportedError(DatabaseError): ...


_TRANSLATIONS: dict[type[Exception], type[Error]] = {
    InvalidQueryError: ProgrammingError,
    TranspilationError: NotSupportedError,
    errors.UnsupportedError: NotSupportedError,
    errors.ClosedError: InterfaceError,
    errors.BadInputError: ProgrammingError,
    errors.QueryFailedError: DataError,
    errors.GatewayError: OperationalError,
}


class _TypeGroup:
    """Equals each Arrow type of its group: a column's type code is its Arrow type's name."""

    def __init__(self, *prefixes: str) -> None:
        self._prefixes = prefixes

    def __eq__(self, other: object) -> bool:
        return other is self or str(other).startswith(self._prefixes)

    def __hash__(self) -> int:
        return hash(self._prefixes)


STRING = _TypeGroup("string")
BINARY = _TypeGroup("binary")
NUMBER = _TypeGroup("int", "uint", "float", "double", "decimal", "bool")
DATETIME = _TypeGroup("date", "time")
ROWID = _TypeGroup()

Date, Time, Timestamp, Binary = dt.date, dt.time, dt.datetime, bytes
DateFromTicks, TimestampFromTicks = dt.date.fromtimestamp, dt.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> dt.time:
    return TimestampFromTicks(ticks).time()


def connect(target: Any = None, **options: Any) -> Connection:
    """Takes what `gateway.connect` takes, or a `Gateway`, which then stays open when this closes."""
    if isinstance(target, Gateway):
        if options:
            raise InterfaceError("A Gateway has its settings already.")
        return Connection(target, owned=False)
    with _translated():
        return Connection(api.connect(target, **options), owned=True)


class Connection:
    def __init__(self, gateway: Gateway, *, owned: bool) -> None:
        self.gateway = gateway
        self._owned = owned
        self._closed = False

    def cursor(self) -> Cursor:
        self.check_open()
        return Cursor(self)

    def commit(self) -> None:
        self.check_open()

    def rollback(self) -> None:
        self.check_open()

    def close(self) -> None:
        self._closed = True
        if self._owned:
            self.gateway.close()

    def check_open(self) -> None:
        if self._closed:
            raise InterfaceError("The connection is closed.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Cursor:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        self._result: Result | None = None
        self._rows: Iterator[Row] | None = None
        self._closed = False

    @property
    def description(self) -> list[tuple[Any, ...]] | None:
        if self._result is None:
            return None
        return [(field.name, str(field.type), None, None, *_digits(field.type), True) for field in self._result.schema]

    @property
    def rowcount(self) -> int:
        total = self._result.statistics.total_rows if self._result else None
        return -1 if total is None else total

    def execute(self, operation: str, parameters: Parameters = None) -> Self:
        self._check_open()
        self._forget()
        with _translated():
            result = self.connection.gateway.query(operation, parameters or None)
            result.head(0)  # so that a failing query fails here
        self._result, self._rows = result, result.rows()
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> None:
        raise NotSupportedError("executemany is for writes, and this interface only reads.")

    def fetchone(self) -> Row | None:
        return next(iter(self._fetch(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return self._fetch(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        return self._fetch(None)

    def setinputsizes(self, sizes: object) -> None:
        """PEP 249 lets this do nothing."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """PEP 249 lets this do nothing."""

    def close(self) -> None:
        self._closed = True
        self._forget()

    def __iter__(self) -> Iterator[Row]:
        return iter(self.fetchone, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _fetch(self, count: int | None) -> list[Row]:
        self._check_open()
        if self._rows is None:
            raise ProgrammingError("There are no rows to fetch: execute a query first.")
        with _translated(on_error=self._forget):  # a broken stream must not look like one that has ended
            return list(islice(self._rows, count))

    def _forget(self) -> None:
        if self._result:
            self._result.close()
        self._result = self._rows = None

    def _check_open(self) -> None:
        self.connection.check_open()
        if self._closed:
            raise InterfaceError("The cursor is closed.")


def _digits(type_: pa.DataType) -> tuple[int | None, int | None]:
    return (type_.precision, type_.scale) if pa.types.is_decimal(type_) else (None, None)


@contextmanager
def _translated(on_error: Callable[[], None] = lambda: None) -> Iterator[None]:
    try:
        yield
    except (TranspilationError, errors.GatewayError) as error:
        on_error()
        translated = next(to for source, to in _TRANSLATIONS.items() if isinstance(error, source))(str(error))
        for note in getattr(error, "__notes__", ()):
            translated.add_note(note)
        raise translated from error
