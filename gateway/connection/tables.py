"""Looks up the tables that a query names, and transpiles it against them."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection, Iterator, KeysView, Mapping, Sequence, ValuesView
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

import pyarrow as pa

import transpiler
from gateway.connection.like import Likeness
from gateway.connection.nanoseconds import Nanoseconds
from gateway.connection.staged import Staged
from gateway.connection.transpilers import Transpilers
from gateway.connection.uploads import Uploads
from gateway.core.errors import BadInputError, QueryTimeoutError, StaleSchemaError, TableNotFoundError
from gateway.core.names import folded, mentions, parse_name
from gateway.core.settings import Settings, checked
from gateway.engines.base import Engine, Name, Parameters, Request, TableInfo
from gateway.engines.embedded import EmbeddedEngine
from gateway.io.frames import ranked_categories, to_table
from transpiler import InvalidQueryError, OrderKey, Table, TranspilationError, time_limit

if TYPE_CHECKING:
    from transpiler import Policy

MAX_FRAME_ROWS = 10_000
MAX_FRAME_BYTES = 2**19
"""A frame within both limits travels inside the query."""
_SLIP = 0.82  # `trade` and `tardes` are slips for `trades`, and `my_trades` is another name
_Done = TypeVar("_Done")


class UnknownTableError(InvalidQueryError, TableNotFoundError):
    """A query names a table that is not there: both a typo and a missing table."""

    def __str__(self) -> str:
        return self.reason


class How(TypedDict, total=False):
    encode: bool
    store: bool
    time_zone: str | None
    timeout: float | None


class Preparer:
    def __init__(
        self,
        engine: Engine,
        transpilers: Transpilers,
        settings: Settings,
        likeness: Likeness,
        staged: Mapping[str, Staged],
    ) -> None:
        self.definitions = likeness.definitions
        self._refused = likeness.refused_tables
        self.uploads = Uploads(engine)
        self._engine = engine
        self._is_remote = engine.name == "bigquery"
        self._nanoseconds = Nanoseconds(engine) if isinstance(engine, EmbeddedEngine) else None
        self._staged = staged
        self._transpilers = transpilers
        self._names = {folded(name): parse_name(table) for name, table in settings.names.items()}
        self._timeout = settings.timeout
        self._tiebreaks = settings.tiebreak
        self._row_orders = settings.row_order
        self._held_orders: Mapping[str, Mapping[str, Sequence[str]]] = {}
        self._partitions = {name: [column] for name, column in settings.partitions.items()}

    def prepare(
        self,
        sql: str,
        parameters: Parameters,
        local: Mapping[str, Any] | None,
        policy: str | Policy | None,
        *,
        refresh: bool = False,
        **how: Unpack[How],
    ) -> Request:
        return self.with_tables(
            sql, local, lambda tables: self.transpile(sql, parameters, tables, policy, **how), refresh=refresh
        )

    def with_tables(
        self,
        sql: str,
        local: Mapping[str, Any] | None,
        work: Callable[[dict[Name, TableInfo]], _Done],
        *,
        refresh: bool = False,
    ) -> _Done:
        """Does the work once more if a table's columns may be newer than those that the engine remembers."""
        tables = self.tables_of(sql, local, refresh=refresh)
        try:
            return work(tables)
        except (StaleSchemaError, InvalidQueryError):
            if refresh or not self._is_remote:
                raise
        return work(self.tables_of(sql, local, refresh=True))

    def table_names(self, sql: str) -> list[Name]:
        return list(self._transpilers.in_zone().table_names(sql))

    def tables_of(self, sql: str, local: Mapping[str, Any] | None, *, refresh: bool = False) -> dict[Name, TableInfo]:
        given = {folded(name): data for name, data in (local or {}).items()}
        tables = {}
        for name in self.table_names(sql):
            try:
                info = self.local(given[folded(name)]) if folded(name) in given else self.look_up(name, refresh)
            except TableNotFoundError as error:
                raise UnknownTableError("Table", str(error), "Correct the name.") from None
            if folded(name) not in given and folded(name) not in self._staged:
                self._refuse_slips(name, info.table.path)
            tables[name] = self._declared(name, info, sql)
        return tables

    def transpile(
        self,
        sql: str,
        parameters: Parameters,
        tables: Mapping[Name, TableInfo],
        policy: str | Policy | None,
        *,
        encode: bool = True,
        store: bool = False,
        time_zone: str | None = None,
        timeout: float | None = None,
    ) -> Request:
        parameters = plain(parameters)
        if not isinstance(policy, transpiler.Policy):
            checked({"policy": policy})
        known: dict[Any, Table] = {name: info.table for name, info in tables.items()}
        with self.timed(timeout):
            query = self._transpilers.in_zone(time_zone).transpile(
                sql, parameters, tables=known, policy=policy, encode=encode, store=store
            )
        request = Request(query, parameters, tables)
        policy = policy or self._transpilers.in_zone().policy
        if self._nanoseconds and (policy.portable if isinstance(policy, transpiler.Policy) else policy != "hybrid"):
            self._nanoseconds.refuse(request)
        return request

    @contextmanager
    def timed(self, timeout: float | None) -> Iterator[None]:
        """Transpiling may take as long as running may."""
        seconds = self._timeout if timeout is None else timeout
        try:
            with time_limit(seconds):
                yield
        except TimeoutError:
            raise QueryTimeoutError(f"Transpiling took over {seconds:g} s and was stopped. Raise timeout=.") from None

    def parameters_from_text(self, sql: str, texts: Mapping[str, str]) -> dict[str, Any]:
        try:
            known: dict[Any, Table] = {name: info.table for name, info in self.tables_of(sql, None).items()}
            return self._transpilers.in_zone().parameters_from_text(sql, texts, tables=known)
        except TranspilationError:  # the query itself will say so
            return transpiler.read_parameters(sql, texts)

    def resolve(self, name: Name) -> Name:
        """The table that a name stands for. Local data that has the name itself stands in for a remote table."""
        mapped = self._names.get(folded(name), name)
        if mapped != name and not self._is_remote and folded(name) in map(folded, self._engine.list_tables()):
            return name
        return mapped

    def look_up(self, name: Name, refresh: bool) -> TableInfo:
        if staged := self._staged.get(folded(name)):
            return staged.info
        if reason := self._refused.get(folded(name).removeprefix("main.")):
            raise BadInputError(reason)
        info = self._engine.describe(self.resolve(name), refresh=refresh)
        if not self._is_remote and folded(name) in self._names:
            return replace(info, table=replace(info.table, path=".".join(self._names[folded(name)])))
        return info

    def local(self, data: Any) -> TableInfo:
        if isinstance(data, Staged):
            return data.info
        if isinstance(data, TableInfo):
            return self._engine.adopt(data)
        rows = to_table(data)
        if ranked := ranked_categories(data):  # in rows that travel with the query, `hybrid` would read them as text
            info = self.uploads.table_of(rows)
            return replace(info, table=replace(info.table, unsupported={**info.table.unsupported, **ranked}))
        if rows.num_rows > MAX_FRAME_ROWS or rows.nbytes > MAX_FRAME_BYTES:
            return self.uploads.table_of(rows)
        return TableInfo(Table(rows.schema, rows=rows))

    def _declared(self, name: Name, info: TableInfo, sql: str) -> TableInfo:
        """Adds the table's tiebreak, row order and partition column, and the pseudo-columns that the query mentions."""
        table = info.table
        if table.types:  # a stored result has its own order, whatever it is called
            return info
        for column in info.pseudo_columns:
            if mentions(sql, column.name):
                table = replace(table, schema=table.schema.append(column))
        if columns := self._declaration(self._tiebreaks, name, table.path):
            table = replace(table, tiebreak=tuple(_column("tiebreak", name, table, each) for each in columns))
        if columns := self._declaration(self._row_orders, name, table.path):
            table = replace(table, row_order=tuple(_order_key(name, table, each) for each in columns))
        if not self._is_remote and (columns := self._declaration(self._partitions, name, table.path)):
            table = replace(table, partition=_partition_column(name, table, *columns))
        return info if table is info.table else replace(info, table=table)

    def hold_to_the_target(self, settings: Collection[str]) -> None:
        """Makes it an error when one of these settings misnames a table."""
        orders = {"tiebreak": self._tiebreaks, "row_order": self._row_orders}
        self._held_orders = {setting: each for setting, each in orders.items() if each and setting in settings}
        for name in map(parse_name, self._partitions if "partitions" in settings and not self._is_remote else ()):
            try:
                self._declared(name, self.look_up(name, refresh=False), "")
            except TableNotFoundError as error:
                raise BadInputError(f"partitions: {error}") from None

    def _refuse_slips(self, name: Name, path: str | None) -> None:
        """An order may be declared for a frame or a table that comes later, so only a near miss is an error."""
        for setting, orders in self._held_orders.items():
            if self._declaration(orders, name, path):
                continue
            named = {folded(each): each for each in orders if "." not in each and folded(each) not in self._names}
            for close in difflib.get_close_matches(folded(name[-1]), named, cutoff=_SLIP):
                try:
                    self.look_up(parse_name(named[close]), refresh=False)
                except TableNotFoundError:
                    missing = f"There is no table {named[close]}"
                    raise BadInputError(f"{setting}: {missing}. Did you mean {'.'.join(name)}?") from None

    def _declaration(self, setting: Mapping[str, Sequence[str]], name: Name, path: str | None) -> Sequence[str]:
        """A declaration belongs to the table, whichever of its names a query uses."""
        for declared, columns in setting.items():
            if folded(declared) == folded(name):
                return columns
            if path and f".{folded(path)}".endswith(f".{folded(self._names.get(folded(declared), declared))}"):
                with suppress(TableNotFoundError):
                    if self.look_up(parse_name(declared), refresh=False).table.path == path:
                        return columns
        return ()


def _column(setting: str, name: Name, table: Table, column: str) -> str:
    """As the table spells it."""
    for each in table.schema.names:
        if folded(each) == folded(column):
            return str(each)
    raise BadInputError(f"{setting}: {'.'.join(name)} has no column {column}.")


def _partition_column(name: Name, table: Table, declared: str) -> str:
    column = _column("partitions", name, table, declared)
    type_ = table.schema.field(column).type
    if not (pa.types.is_date(type_) or pa.types.is_timestamp(type_) or pa.types.is_integer(type_)):
        raise BadInputError(f"partitions: {'.'.join(name)}.{column} is {type_}, not a date, a timestamp or an integer.")
    return column


def _order_key(name: Name, table: Table, key: str) -> OrderKey:
    column, _, direction = key.rpartition(" ")
    if direction.upper() not in ("ASC", "DESC") or folded(key) in map(folded, table.schema.names):
        column, direction = key, "ASC"
    return OrderKey(_column("row_order", name, table, column), direction.upper() == "DESC")


def plain(value: Any) -> Any:
    """A copy in Python's types. Notebooks hold NumPy numbers and Series, and may change them before rows are read."""
    if type(value) in (int, float, str):
        return value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | KeysView | ValuesView):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if hasattr(value, "to_list"):
        return plain(value.to_list())
    if hasattr(value, "as_py"):
        return value.as_py()
    if not hasattr(value, "tolist"):
        return value
    if str(getattr(value, "dtype", "")).endswith("64[ns]"):  # NumPy and DuckDB would make integers of them
        coarse = value.astype(str(value.dtype).replace("[ns]", "[us]"))
        if coarse.astype(value.dtype).tobytes() != value.tobytes():
            raise BadInputError(f"A parameter has nanoseconds, and BigQuery keeps time to the microsecond: {value}.")
        value = coarse
    return plain(value.tolist())
