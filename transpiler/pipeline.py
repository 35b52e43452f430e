"""The way a query takes: guard, bind, lower, write the plan, check it, emit."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import cached_property, lru_cache
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import pyarrow as pa
from substrait.plan_pb2 import Plan

from transpiler import limits
from transpiler.backend import check_and_emit
from transpiler.binding import parameters as parameter_binding
from transpiler.binding.connection import Parameters, SealedConnection
from transpiler.binding.definitions import Definition, Definitions
from transpiler.binding.statement import Span, Statement, survey
from transpiler.errors import TranspilationError
from transpiler.guard import read_only_statement
from transpiler.ir.duckdb_sql import Printer
from transpiler.lowering.expressions import ExpressionLowering
from transpiler.lowering.relations import Catalog, RelationLowering
from transpiler.plan.write import Notes, write_plan
from transpiler.policy import Policy, as_policy
from transpiler.query import Query, Scan
from transpiler.registry import FUNCTIONS, find
from transpiler.tables import Table, TableName
from transpiler.types import to_arrow

Tables = Mapping[Any, pa.Schema | Table]
"""Keyed by `TableName`."""
_CACHED_QUERIES = 256
_STACK_FRAMES = 30 * limits.NESTING
_RENAMED_DUPLICATE = re.compile(r".*_\d+", re.S)
_T = TypeVar("_T")


class Transpiler:
    """Turns DuckDB SQL over `tables` into GoogleSQL that gives DuckDB's answer, or refuses. Safe to share between threads.

    `definitions` are CREATE VIEW and CREATE MACRO statements that queries may use.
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
        self._catalog = _catalog(tables or {})
        self._definitions = Definitions(definitions)
        self._lock = threading.RLock()
        self._queries: dict[Any, tuple[Catalog, Query]] = {}
        self._read = lru_cache(_CACHED_QUERIES)(self._read_statement)

    def transpile(
        self,
        sql: str,
        parameters: Parameters | None = None,
        *,
        tables: Tables | None = None,
        policy: str | Policy | None = None,
        encode: bool = False,
    ) -> Query:
        """`tables` and `policy` apply to this call alone. With `encode`, rows must be read through `Query.restore`."""
        chosen = self.policy if policy is None else as_policy(policy)
        added = _catalog(tables) if tables else {}
        key = (sql if isinstance(sql, str) else None), _identity(parameters), chosen, encode
        if (cached := self._queries.get(key)) and cached[0] == added:
            return cached[1]
        places: dict[str, Span | None] = {}
        with self._lock:
            query = _refusing(
                sql, places, lambda: self._compile(sql, parameters, {**self._catalog, **added}, chosen, encode, places)
            )
            if not query.reads_clock and key[1] is not None:
                if len(self._queries) >= _CACHED_QUERIES:
                    del self._queries[next(iter(self._queries))]
                self._queries[key] = added, query
        return query

    def table_names(self, sql: str) -> list[tuple[str, ...]]:
        """The tables that a query reads, through views and macros too, each as the parts of its name."""
        with self._lock:
            return _refusing(sql, {}, lambda: list(self._read(sql)[1].tables))

    def emit(self, plan: Plan) -> str:
        """Checks a query's `plan` against the policy, and emits its GoogleSQL again."""
        return _refusing("", {}, lambda: check_and_emit(plan, self.policy).sql)

    @cached_property
    def _connection(self) -> SealedConnection:
        return SealedConnection(self.time_zone)

    def _read_statement(self, sql: str) -> tuple[str, Statement, list[Definition]]:
        text = read_only_statement(sql)
        statement = survey(self._connection.parse(text), self._definitions.macros)
        needed = self._definitions.absorb(statement, self._connection)
        for name, span in statement.functions.items():
            if name in self._definitions.macros or (name in FUNCTIONS and FUNCTIONS[name].macro):
                statement.constructs.setdefault("Macro", span)
        return text, statement, needed

    def _compile(
        self,
        sql: str,
        parameters: Parameters | None,
        catalog: Catalog,
        policy: Policy,
        encode: bool,
        places: dict[str, Span | None],
    ) -> Query:
        text, statement, definitions = self._read(sql) if isinstance(sql, str) else self._read_statement(sql)
        places.update(statement.constructs | statement.functions)
        policy.check(statement.constructs)
        connection = self._connection
        self._declare(statement, catalog, definitions)
        bound, spans = text, list[tuple[range, str]]()
        if statement.parameters:
            bound, spans = parameter_binding.inline(text, statement.parameters, parameters, connection)
        described = connection.describe(text, parameters) if statement.parameters or parameters else None
        written = [name for name in statement.functions if name not in self._definitions.macros]
        reads_clock = statement.names_clock or any(
            name in FUNCTIONS and FUNCTIONS[name].reads_clock for name in written
        )
        expressions = ExpressionLowering(connection, self.time_zone, spans)
        lowering = RelationLowering(catalog, expressions, names_rowid=statement.names_rowid)
        with connection.one_instant() if reads_clock else nullcontext():
            top = connection.plan(bound)
            for name in written:
                find(name)
            names = [expression.alias for expression in top.expressions]
            if described is None and any(map(_RENAMED_DUPLICATE.fullmatch, names)) and _has_renamed(names):
                described = connection.describe(text, None)
            root = lowering.root(top, [name for name, _ in described] if described else names)
        if not spans:
            places.update({name: span for name, span in expressions.places.items() if not places.get(name)})

        plan = write_plan(root, Notes(self.time_zone, encode, list(statement.constructs), list(expressions.folded)))
        emitted = check_and_emit(plan, policy)
        _check_columns(emitted.scans, lowering.tables_read)
        local = text
        if lowering.calls.breaks_ties:
            local = _with_tiebreaks(emitted.root, lowering, statement)
        types = [to_arrow(column.type, self.time_zone) for column in root.columns]
        schema = pa.schema(zip(root.names, types, strict=True))
        ordered = bool(root.order)
        return Query(emitted.sql, schema, plan, local, emitted.parameters, emitted.scans, ordered, reads_clock, encode)

    def _declare(self, statement: Statement, catalog: Catalog, definitions: list[Definition]) -> None:
        """Tables are created as queries name them. For a missing one all are, so that DuckDB can suggest a name."""
        connection = self._connection
        for written in statement.tables:
            if (key := _full_name(written)) in catalog:
                connection.declare(key, catalog[key][0], catalog[key][1].schema)
            elif not self._definitions.views.get(written[-1].lower()):
                connection.forget(key)
                for other, (name, table) in list(catalog.items())[:200]:
                    connection.declare(other, name, table.schema)
        for definition in definitions:
            connection.execute(definition.create())


def _with_tiebreaks(root: Any, lowering: RelationLowering, statement: Statement) -> str:
    printed = Printer({path: name for path, (name, _) in lowering.tables_read.items()}).query(root)
    if not statement.parameters:
        return printed
    # Their values are already in the text, but DuckDB insists on a place for each one that the caller passes.
    unused = ", ".join(f"${name}" for name in dict.fromkeys(name for name, _ in statement.parameters))
    return (
        f"WITH __parameters AS (SELECT {unused}) ({printed})"
        if not printed.startswith("WITH")
        else printed.replace("WITH RECURSIVE ", f"WITH RECURSIVE __parameters AS (SELECT {unused}), ", 1)
    )


def _has_renamed(names: list[str]) -> bool:
    """A subquery's second `a` is named `a_1`, while a result keeps both."""
    lowered = {name.lower() for name in names}
    return any(_RENAMED_DUPLICATE.fullmatch(name) and name.rpartition("_")[0] in lowered for name in lowered)


def _check_columns(scans: Iterable[Scan], tables: Catalog) -> None:
    unsupported = {".".join(path): table.unsupported for path, (_, table) in tables.items()}
    for scan in scans:
        for column in scan.columns:
            if reason := unsupported[scan.path].get(column):
                raise TranspilationError(
                    f"Column {column}", reason.rstrip(".") + ".", hint=f"leave it out: * EXCLUDE ({column})"
                )


def _refusing(sql: str, places: dict[str, Span | None], work: Callable[[], _T]) -> _T:
    """Lets nothing but a TranspilationError out, with its place in the query."""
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
    except RecursionError:
        error = limits.too_large(f"{limits.NESTING} levels of nesting")
    except Exception as fault:
        error = TranspilationError("InternalError", f"The transpiler failed on this query ({type(fault).__name__}).")
        error.__cause__ = fault
    if isinstance(sql, str):
        if span := error.span or places.get(error.construct):
            encoded = sql.encode(errors="replace")
            start, end = (len(encoded[:offset].decode(errors="ignore")) for offset in span)
            error.span = start, end
        error.annotate(sql)
    raise error.with_traceback(None)


def _identity(parameters: Parameters | None) -> str | None:
    """Tells 1 from 1.0 and True. None for values whose text may not show all of them, which are then not cached."""
    if not parameters:
        return ""
    text = repr(parameters)
    return None if "..." in text or " at 0x" in text or "array(" in text else text


def _full_name(name: TableName) -> tuple[str, ...]:
    parts = (name,) if isinstance(name, str) else name
    return ("memory", "main")[: 3 - len(parts)] + tuple(part.lower() for part in parts)


def _catalog(tables: Tables) -> Catalog:
    catalog = {}
    for name, given in tables.items():
        table = given if isinstance(given, Table) else Table(given)
        if not isinstance(table.schema, pa.Schema):
            raise TypeError(f"Table {name!r} needs a pyarrow.Schema or a Table, not {type(given).__name__}")
        if table.tiebreak and (
            missing := {c.lower() for c in table.tiebreak} - {c.lower() for c in table.schema.names}
        ):
            raise ValueError(f"Table {name!r} has no column {min(missing)!r} to break ties by")
        catalog[_full_name(name)] = (name,) if isinstance(name, str) else tuple(name), table
    return catalog


def _checked_zone(time_zone: str) -> str:
    try:
        return time_zone if time_zone == "UTC" else ZoneInfo(time_zone).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"Unknown time zone {time_zone!r}: use a name such as 'UTC' or 'America/New_York'") from None
