"""The public transpiler: its cache, its lock, and the promise that only a TranspilationError leaves it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import duckdb
from substrait.plan_pb2 import Plan

from transpiler import limits, passes
from transpiler.binding.binder import Parsed, declare, parse
from transpiler.binding.connection import Parameters, SealedConnection
from transpiler.binding.definitions import Definitions
from transpiler.binding.statement import Span
from transpiler.binding.typed_in import read_parameters
from transpiler.catalog import Catalog, Tables, catalog_of
from transpiler.errors import InvalidQueryError, TranspilationError
from transpiler.hybrid.database import open_database
from transpiler.hybrid.split import Sending, Split
from transpiler.pipeline import Compilation, checked, to_googlesql
from transpiler.policy import FOR_PARTS, Policy, as_policy
from transpiler.query import Query

_CACHED_QUERIES = 256
_CACHED_PARAMETER_CHARACTERS = 100_000
_STACK_FRAMES = 30 * limits.NESTING
_UNDER_HYBRID = "use policy='hybrid', which runs on this machine what BigQuery cannot"
_IN_PARTS = "use query() or explain(), which split it, as no single statement can answer it"
_T = TypeVar("_T")


class Transpiler:
    """Turns DuckDB SQL over `tables` into GoogleSQL that gives DuckDB's answer, or refuses.

    It is safe to share between threads. `definitions` are CREATE VIEW and CREATE MACRO statements that queries may use.
    """

    def __init__(
        self,
        tables: Tables | None = None,
        policy: str | Policy = "strict",
        *,
        time_zone: str = "UTC",
        definitions: Iterable[str] = (),
    ) -> None:
        self.policy = as_policy(policy)
        self.time_zone = _checked_zone(time_zone)
        self._catalog = catalog_of(tables or {})
        self._definitions = Definitions(definitions)
        self._lock = threading.RLock()
        self._queries: dict[Any, tuple[Catalog, Query]] = {}
        self._cached_parse = lru_cache(_CACHED_QUERIES)(self._parse)

    def transpile(
        self,
        sql: str,
        parameters: Parameters | None = None,
        *,
        tables: Tables | None = None,
        policy: str | Policy | None = None,
        encode: bool = False,
        store: bool = False,
    ) -> Query:
        """`tables` and `policy` apply to this call alone. With `encode`, rows must be read through `Query.restore`.

        With `store`, they are to be kept in a temporary table, which `Query.stored` describes.
        """
        chosen = self.policy if policy is None else as_policy(policy)
        added = catalog_of(tables) if tables else {}
        values = _identity(parameters) if parameters else ""
        key = (sql if isinstance(sql, str) else None), values, chosen, encode, store
        if (cached := self._queries.get(key)) and cached[0] == added:
            return cached[1]
        with self._lock:
            catalog = {**self._catalog, **added} if added else self._catalog
            compilation = Compilation(self._connection, catalog, chosen, self.time_zone, encode or store, store)
            query = _refusing(sql, compilation.places, lambda: _hinting(compilation, self._parsed(sql), parameters))
            if not query.reads_clock and values is not None:
                if len(self._queries) >= _CACHED_QUERIES:
                    del self._queries[next(iter(self._queries))]
                self._queries[key] = added, query
        return query

    def split(
        self,
        sql: str,
        parameters: Parameters | None = None,
        *,
        tables: Tables | None = None,
        policy: str | Policy | None = None,
        local: duckdb.DuckDBPyConnection | None = None,
        sending: Sending = "parts",
        store: bool = False,
        any_type: bool = False,
    ) -> Split:
        """Under the `hybrid` policy: what BigQuery runs, and what is left for a local DuckDB.

        `local` binds the query, if it needs more than the tables and definitions. Its tables must be there, and empty.
        With `store`, a query that leaves nothing is transpiled to be stored. `any_type` says that DuckDB itself
        will run the parts, so that they may read columns which BigQuery cannot hold.
        """
        chosen, refusal = self.policy if policy is None else as_policy(policy), None
        try:
            query = self.transpile(sql, parameters, tables=tables, policy=chosen, encode=True, store=store)
            # What reads no stored table needs no job.
            if sending == "parts" and (query.scans or store or not chosen.splits):
                return Split.whole(query)
        except TranspilationError as error:
            if error.final or not chosen.splits:
                raise
            refusal = error
        from transpiler.hybrid.planning import Planner, setup_for

        catalog = {**self._catalog, **catalog_of(tables or {})}

        def transpile(part: str, store: bool) -> Query:
            compilation = Compilation(self._connection, catalog, FOR_PARTS, self.time_zone, True, store)
            return _refusing(part, {}, lambda: compilation.run(self._parse(part), None))

        def plan() -> Split:
            parsed = self._parsed(sql)
            chosen.check(parsed.statement.constructs)
            setup = () if local else tuple(setup_for(parsed, catalog, self._connection, self.time_zone))
            with nullcontext(local) if local else open_database(setup, threads=1, memory_limit="1GB") as database:
                planner = Planner(parsed, parameters, catalog, self._connection, database, transpile, any_type)
                return replace(planner.split(chosen, refusal, sending, store), setup=setup)

        with self._lock:
            return _refusing(sql, {}, plan)

    def table_names(self, sql: str) -> list[tuple[str, ...]]:
        """The tables that a query reads, through views and macros too, each as the parts of its name."""
        with self._lock:
            return _refusing(sql, {}, lambda: list(self._parsed(sql).statement.tables))

    def parameters_from_text(
        self, sql: str, texts: Mapping[str, str], *, tables: Tables | None = None
    ) -> dict[str, Any]:
        """Values as typed on a command line: JSON, or else text. A number that the query compares with text is text."""

        def read() -> dict[str, Any]:
            parsed = self._parsed(sql)
            declare(parsed, {**self._catalog, **catalog_of(tables or {})}, self._connection)
            return read_parameters(parsed.text, texts, self._connection.plan_text)

        with self._lock:
            return _refusing(sql, {}, read)

    def emit(self, plan: Plan) -> str:
        """Checks a query's `plan` against the policy, and emits its GoogleSQL again."""
        return _refusing("", {}, lambda: to_googlesql(passes.run(passes.OPTIMIZE, checked(plan, self.policy))).sql)

    @cached_property
    def _connection(self) -> SealedConnection:
        return SealedConnection(self.time_zone)

    def _parse(self, sql: str) -> Parsed:
        return parse(sql, self._connection, self._definitions)

    def _parsed(self, sql: str) -> Parsed:
        if not isinstance(sql, str):
            raise InvalidQueryError("InvalidQuery", f"A query is text, not {type(sql).__name__}.", "Please pass a str.")
        return self._cached_parse(sql)


def _hinting(compilation: Compilation, parsed: Parsed, parameters: Parameters | None) -> Query:
    """A refusal that the `hybrid` policy would work around says so."""
    try:
        return compilation.run(parsed, parameters)
    except TranspilationError as error:
        if not (
            error.final or error.lacks_order or isinstance(error, InvalidQueryError) or error.construct == "ListResult"
        ):
            lifted = _IN_PARTS if compilation.policy.splits else _UNDER_HYBRID
            error.hint = f"{error.hint}; or {lifted}" if error.hint else lifted
        raise


def _refusing(sql: str, places: dict[str, Span | None], work: Callable[[], _T]) -> _T:
    """Lets nothing out but a TranspilationError, with its place in the query, and the end of a `time_limit`."""
    try:
        try:
            return work()
        except RecursionError:
            if sys.getrecursionlimit() >= _STACK_FRAMES:
                raise
            sys.setrecursionlimit(_STACK_FRAMES)  # every pass recurses, and the nesting limit is above Python's default
            return work()
    except TranspilationError as refusal:
        error = refusal
    except TimeoutError:
        raise
    except RecursionError:
        error = limits.too_large(f"{limits.NESTING} levels of nesting")
    except Exception as fault:
        error = TranspilationError("InternalError", f"The transpiler failed on this query ({type(fault).__name__}).")
        error.__cause__ = fault
    if isinstance(sql, str) and error.sql is None:
        if span := error.span or places.get(error.construct):
            encoded = sql.encode(errors="replace")
            start, end = (len(encoded[:offset].decode(errors="ignore")) for offset in span)
            error.span = start, end
        error.annotate(sql)
    raise error.with_traceback(None)


def _identity(parameters: Parameters) -> str | None:
    """Tells 1 from 1.0 and True. None for values whose text may not show all of them, which are then not cached."""
    text = repr(parameters)
    return (
        None
        if len(text) > _CACHED_PARAMETER_CHARACTERS or "..." in text or " at 0x" in text or "array(" in text
        else text
    )


def _checked_zone(time_zone: str) -> str:
    try:
        return time_zone if time_zone == "UTC" else ZoneInfo(time_zone).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"Unknown time zone {time_zone!r}: use a name such as 'UTC' or 'America/New_York'") from None
