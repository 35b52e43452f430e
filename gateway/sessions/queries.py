"""Runs a SELECT that reads remote tables."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from copy import deepcopy
from typing import Any, NamedTuple, TypeVar

import duckdb
import pyarrow as pa

from gateway.connection.connection import Options
from gateway.connection.explanation import Explanation
from gateway.connection.result import Result
from gateway.connection.staged import Staged
from gateway.core.settings import checked
from gateway.core.text import sql_name
from gateway.engines.base import TableInfo
from gateway.sessions.catalog import Catalog, Entry, Stored, Target
from gateway.sessions.errors import SessionRefusalError
from gateway.sessions.expansion import TABLE_FIELDS, UNNAMED, Expansion, is_bare, rename
from gateway.sessions.local import Column, Local, Values, values_for
from gateway.sessions.settings import Followed
from gateway.sessions.shipping import Shipment, Shipping, columns_of, nodes_that_run, remote_at
from gateway.sessions.summaries import summary
from gateway.sessions.syntax import Node, Path, become, ctes_of, kind_of, scoped, walk
from gateway.sessions.text import words_of
from transpiler import HYBRID, RESEARCH, STRICT, InvalidQueryError, Policy, TranspilationError

_T = TypeVar("_T")
_FREE_ROWS = 10_000
_WHOLE_ROWS = 100_000  # a larger result is streamed where its reader allows


class Select(NamedTuple):
    """A query that reads no remote table."""

    sql: str
    values: Values = None


class _Prepared(NamedTuple):
    shipment: Shipment
    sql: str
    values: Values
    options: dict[str, Any]


class Queries:
    def __init__(self, local: Local, catalog: Catalog) -> None:
        self.followed: Followed | None = None
        """Forgotten whenever a setting may have changed."""
        self.options: Options = {}
        """For the present statement, in place of the connection's own."""
        self._local = local
        self._catalog = catalog
        self._connection = catalog.shared.connection

    def reads_remote(self, sql: str, values: Values = None) -> list[Entry]:
        return self._catalog.remote_among(self._local.scans(sql, values))

    def select(self, sql: str, values: Values = None, *, streams: bool = False, is_ours: bool = False) -> Select:
        """Runs the remote part. A query that `is_ours` holds nothing that the user's policy should judge."""
        if not self.reads_remote(sql, values):
            return Select(sql, values)
        with self._catalog.atomic():  # other cursors may change its tables meanwhile
            columns = self._local.columns(sql, values)
            prepared = self._prepare(sql, values, is_ours)
            if isinstance(prepared, Select):
                return self._named(prepared, columns)
            return self._fetch(prepared, columns, streams=streams)

    def rows(self, sql: str, values: Values = None, *, is_ours: bool = False) -> list[tuple[Any, ...]]:
        return self._local.rows(*self.select(sql, values, is_ours=is_ours))

    def fill(self, table: Entry, sql: str, values: Values = None, *, is_ours: bool = False) -> int:
        """Puts a query's rows in an empty table that has no constraints. They stay remote if they are made there."""
        columns, given = self._local.columns(f"FROM {table.name}"), self._local.columns(sql, values)
        if columns != given:
            items = [
                f"#{place} AS {sql_name(column.name)}" if column.type == other.type else column.cast(f"#{place}")
                for place, (column, other) in enumerate(zip(columns, given, strict=True), 1)
            ]
            sql = f"SELECT {', '.join(items)} FROM ({sql}\n) AS {UNNAMED}"
        prepared = self._prepare(sql, values, is_ours) if self.reads_remote(sql, values) else Select(sql, values)
        if isinstance(prepared, _Prepared):
            try:
                staged = self._ask(self._connection.store, prepared)
            except TranspilationError:
                if not prepared.options["policy"].splits:
                    raise
                prepared = self._fetch(prepared, columns, streams=True)
            else:
                assert staged.rows is not None
                with self._catalog.shared.lock:  # else a cursor that is tidying up could take it for unused
                    self._catalog.place(table, Stored(staged, tuple(staged.schema.names), staged.rows))
                    self._catalog.shared.staged.add(staged)
                return staged.rows
        return int(self._local.rows(f"INSERT INTO {table.name} {prepared.sql}", prepared.values)[0][0])

    def hand_over(self, sql: str, take: Callable[..., _T], *, is_local: bool) -> _T:
        """`take` is called as `Connection.query` is, or with the rows themselves if they are, or must be, local."""
        prepared = self._prepare(sql, None, is_ours=False) if self.reads_remote(sql) and not is_local else None
        if isinstance(prepared, _Prepared):
            return self._ask(take, prepared)
        return take(self._local.arrow(*self.select(sql)), None)

    def result(self, sql: str, values: Values) -> Result | Select:
        """The connection's own result, unless nothing is left for it to do."""
        if not self.reads_remote(sql, values):
            return Select(sql, values)
        with self._catalog.atomic():
            prepared = self._prepare(sql, values, is_ours=False)
            if isinstance(prepared, Select):
                return self._named(prepared, self._local.columns(sql, values))
            return self._ask(self._connection.query, prepared)

    def explain(self, sql: str, values: Values = None) -> Explanation:
        prepared = self._prepare(sql, values, is_ours=False, runs=False)
        assert isinstance(prepared, _Prepared)
        return self._ask(self._connection.explain, prepared)

    def _prepare(self, sql: str, values: Values, is_ours: bool, *, runs: bool = True) -> _Prepared | Select:
        syntax = self._local.syntax
        followed = self.followed = self.followed or Followed.read(self._local)
        query = syntax.query(sql)
        written = syntax.sql(query)
        expansion = Expansion(self._local, self._catalog, values)
        expansion.expand(query)
        self._check_alike(sql, values, query)
        policy = self._policy()
        if is_ours:
            policy = policy if policy.splits else RESEARCH
        policy.check(expansion.constructs)
        for node, ctes in list(scoped(query)) if runs else ():
            if kind_of(node) == "SHOW_REF" and node["show_type"] == "SUMMARY":
                self._summarize(node, syntax.within(ctes, node["query"]), query, values)
            elif kind_of(node) == "SELECT_NODE":
                self._read_head(node)
        if runs and not any(remote_at(node, self._catalog) for node in nodes_that_run(query)):
            select = Select(syntax.sql(query), values_for(query, values))
            for entry in self.reads_remote(*select):
                raise SessionRefusalError(f"A table function cannot read the remote table {entry.path[-1]}.")
            return select
        shipment = Shipping(self._local, self._catalog, query, values).ship()
        followed.spell_out(query, syntax)
        if (shipped := syntax.sql(query)) != written:
            sql, values, policy = shipped, values_for(query, values), _with_subqueries(policy)
        options = {**self.options, "policy": policy, "time_zone": followed.time_zone, "log": self._catalog.shared.jobs}
        return _Prepared(shipment, sql, values, {"tables": shipment.tables, **options})

    def _policy(self) -> Policy:
        policy = self.options.get("policy") or self._connection.policy
        if isinstance(policy, Policy):
            return policy
        checked({"policy": policy})
        return next(each for each in (STRICT, RESEARCH, HYBRID) if each.name == policy)

    def _check_alike(self, sql: str, values: Values, expanded: Node) -> None:
        """DuckDB must find the same tables and types in the expanded query."""
        other = self._local.syntax.sql(expanded), values_for(expanded, values)
        with suppress(duckdb.BinderException, duckdb.CatalogException):
            types = [[column.type for column in self._local.columns(*each)] for each in ((sql, values), other)]
            if types[0] == types[1] and self._local.scans(sql, values) == self._local.scans(*other):
                return
        raise SessionRefusalError("On remote tables, this use of views or macros cannot be followed. Write them out.")

    def _summarize(self, table: Node, subject: Node, whole: Node, values: Values) -> None:
        syntax = self._local.syntax
        sql, values = syntax.sql(subject), values_for(subject, values)
        if not self.reads_remote(sql, values):
            return
        outside = deepcopy(whole)
        for node in walk(outside):
            if kind_of(node) == "SHOW_REF":
                become(node, syntax.table("t"))
        has_star = any(kind_of(node) in ("star", "positional_reference", "PIVOT") for node in walk(outside))
        is_renamed = table.get("alias") or table.get("column_name_alias")
        wanted = None if has_star or is_renamed else words_of(syntax.sql(outside))
        estimates = self._policy().splits
        aggregates, layout = summary(self._local.columns(sql, values), wanted, estimates=estimates)
        row = self.select(f"SELECT {aggregates} FROM ({sql}) AS {UNNAMED}", values)
        rows = self._local.hold(self._local.submit(f"SELECT {layout} FROM ({row.sql})", row.values))
        become(table, syntax.table(rows), *TABLE_FIELDS)

    def _read_head(self, query: Node) -> None:
        """A table's first rows cost nothing, where any rows will do."""
        found, modifiers = remote_at(query["from_table"], self._catalog), query["modifiers"]
        if not found or not isinstance(target := found[1], Target) or not is_bare(query) or ctes_of(query):
            return
        limit = modifiers[0].get("limit") if len(modifiers) == 1 and not modifiers[0].get("offset") else None
        count = limit.get("literal", {}).get("text", "") if limit and modifiers[0]["type"] == "LIMIT_MODIFIER" else ""
        table = query["from_table"]
        if not count.isdigit() or int(count) > _FREE_ROWS or any(map(table.get, ("sample", "at_clause"))):
            return
        info = self._described(target.name)
        if not self._connection.engine.is_billed or info.table.row_order or info.table.unsupported:
            return
        if (rows := self._connection.engine.head(info, int(count))) is not None:
            head = self._local.select(rows, self._local.columns(f"FROM {found[0].name}"))
            become(table, self._local.syntax.table(f"({head})"), "column_name_alias")

    def _named(self, select: Select, columns: list[Column]) -> Select:
        if self._local.columns(*select) == columns:
            return select
        casts = ", ".join(column.cast(f"#{place}") for place, column in enumerate(columns, 1))
        return Select(f"SELECT {casts} FROM ({select.sql})", select.values)

    def _ask(self, method: Callable[..., _T], prepared: _Prepared) -> _T:
        answer = self._ask_with_functions(method, prepared)
        for _, target in prepared.shipment.targets:
            if self._connection.preparer.look_up(target.name, False).schema != target.schema:
                raise SessionRefusalError(f"{target.name[-1]} changed its columns as the query ran. Run it again.")
        return answer

    def _ask_with_functions(self, method: Callable[..., _T], prepared: _Prepared) -> _T:
        """Only a query that needs this DuckDB's functions or sequences has its local part run here."""
        try:
            return method(prepared.sql, prepared.values, **prepared.options)
        except InvalidQueryError:
            if not prepared.options["policy"].splits:
                raise
        query, targets = deepcopy((prepared.shipment.query, prepared.shipment.targets))
        tables = dict(prepared.shipment.tables)
        for number, (node, target) in enumerate(targets):
            alias = f"duckbq_target_{number}"
            tables[alias] = Staged(alias, self._described(target.name), lambda _: None)
            rename(node, self._local.syntax.table(alias))
        # The connection fills and replaces stand-ins, so it gets some of its own.
        with ExitStack() as stand_ins:
            for alias, rows in tables.items():
                columns = ", ".join(column.cast("NULL") for column in columns_of(rows, self._local))
                self._catalog.run(f"CREATE OR REPLACE TEMP TABLE {alias} AS SELECT {columns} LIMIT 0")
                stand_ins.callback(self._drop, alias)
            options = {**prepared.options, "tables": tables, "local": self._local.connection}
            return method(self._local.syntax.sql(query), values_for(query, prepared.values), **options)

    def _drop(self, name: str) -> None:
        with suppress(duckdb.TransactionException):  # its rollback does as much
            self._catalog.run(f"DROP TABLE IF EXISTS temp.main.{name}")

    def _fetch(self, prepared: _Prepared, columns: list[Column], *, streams: bool = False) -> Select:
        result = self._ask(self._connection.query, prepared)
        return Select(self._local.select(_rows_of(result, streams), columns))

    def _described(self, name: Path) -> TableInfo:
        (info,) = self._connection.preparer.tables_of(f"FROM {sql_name(*name)}", None).values()
        return info


def _with_subqueries(policy: Policy) -> Policy:
    """Views and relations are written out as subqueries. The user's own have been judged already."""
    return policy if "Subquery" in policy.relations else policy.derive(policy.name, allow=["Subquery"])


def _rows_of(result: Result, streams: bool) -> pa.Table | pa.RecordBatchReader:
    names = [f"c{place}" for place in range(len(result.schema))]
    if streams:
        result.head(0)
        total = result.statistics.total_rows
        if total is None or total > _WHOLE_ROWS:
            schema = pa.schema(map(pa.field, names, result.schema.types))
            return pa.RecordBatchReader.from_batches(schema, (batch.rename_columns(names) for batch in result))
    with result:
        return result.to_arrow().rename_columns(names)
