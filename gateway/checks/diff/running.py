"""Finds the tables of both sides, and compares each in the way that its engines allow."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

import pyarrow as pa

import gateway
from gateway import BadInputError, Gateway, TableInfo
from gateway.checks.conditions import in_parentheses
from gateway.checks.diff import checksums
from gateway.checks.diff.columns import keys_first, paired
from gateway.checks.diff.frames import with_whole_frames
from gateway.checks.diff.joining import Comparison
from gateway.checks.diff.report import DiffReport, TableDiff, TableDiffs
from gateway.checks.diff.sides import Queries, Side, policy_for, selecting
from gateway.checks.inputs import Target, connected
from gateway.core.names import folded, nearest, parse_name
from gateway.core.settings import parse_size
from gateway.core.text import format_bytes, sql_name
from transpiler import InvalidQueryError

Names = str | Sequence[str]
_SIDES = ("left", "right")
_LEFT, _RIGHT = "duckbq_left", "duckbq_right"
"""The tables' names on a connection that they are handed to."""


def diff_tables(
    left: Target,
    right: Target,
    table: Names | None = None,
    key: Names | Mapping[str, Names] | None = None,
    where: str | None = None,
    *,
    tolerance: float = 0,
    exclude: Names = (),
    samples: int = 5,
    max_bytes: int | str | None = None,
) -> DiffReport:
    """Compares the tables of two targets or connections: by default all that either has.

    Rows are matched by `key`, which may be a dict by table, or else compared as multisets. Floats may differ by
    `tolerance`, an absolute amount. `max_bytes` is for the whole run, and by default the connections' own cap.
    """
    if not 0 <= tolerance < math.inf or samples < 0:
        raise BadInputError("tolerance and samples must be 0 or more.")
    left, right = with_whole_frames(left), with_whole_frames(right)
    options = {"max_bytes": max_bytes, "warm": bool(where)}
    are_files = all(map(_is_file, (left, right)))
    with ExitStack() as stack:

        def opened(target: Target) -> Gateway:
            return stack.enter_context(connected(target, **options))

        # Starting DuckDB is most of a small diff. Other targets import modules, which two threads should not.
        with ThreadPoolExecutor(1) as meanwhile:
            other = meanwhile.submit(opened, right) if are_files and not where else None
            first = opened(left)
        gateways = first, other.result() if other else opened(right)
        caps = [each.settings.max_bytes for each in gateways if each.engine == "bigquery"]
        queries = Queries(
            parse_size(max_bytes) if max_bytes is not None else min(caps, default=first.settings.max_bytes)
        )
        names = _table_names(gateways, _listed(table), are_files)
        tables = [[name and each.describe(name) for each, name in zip(gateways, pair, strict=True)] for pair in names]
        columns = [column for infos in tables for info in infos if info for column in info.schema.names]
        for column in _listed(exclude):
            if folded(column) not in map(folded, columns):
                raise BadInputError(f"exclude: no table has a column {column}.{nearest(column, columns)}")
        run = _Run(gateways, queries, where and in_parentheses(where), float(tolerance), samples)
        keys, excluded = _keys(key, [one or other or "" for one, other in names]), set(map(folded, _listed(exclude)))
        # Every name is checked before anything is billed.
        plans = [run.plan(pair, infos, each, excluded) for pair, infos, each in zip(names, tables, keys, strict=True)]
        found = TableDiffs(run.compare(*each) for each in plans)
        if where and not any(each.left_rows or each.right_rows for each in found):
            raise BadInputError(f"where: no row of either side meets {where}, so nothing was compared.")
        return DiffReport(found, queries.allowance.spent)


@dataclass(frozen=True)
class _Table:
    name: str
    info: TableInfo


@dataclass(frozen=True)
class _Run:
    gateways: tuple[Gateway, Gateway]
    queries: Queries
    where: str | None
    tolerance: float
    samples: int

    def plan(
        self, names: Sequence[str | None], infos: Sequence[TableInfo | str | None], key: list[str], excluded: set[str]
    ) -> tuple[TableDiff, list[_Table | None], Comparison | None]:
        tables = [_Table(n, i) if n and isinstance(i, TableInfo) else None for n, i in zip(names, infos, strict=True)]
        found, (left, right) = TableDiff(names[0] or names[1] or ""), tables
        for side, connection, table in zip(_SIDES, self.gateways, tables, strict=True):
            if table and self.where:
                try:
                    connection.explain(self._counting(table), policy=policy_for(connection))
                except InvalidQueryError as error:
                    raise BadInputError(f"where: on the {side} {table.name}: {error.reason}") from None
        if not (left and right):
            found.schema.append(f"the table is only on the {'left' if left else 'right'}")
            return found, tables, None
        schemas = left.info.table.visible, right.info.table.visible
        pairs, found.schema = paired(*schemas, excluded)
        pairs = keys_first(found.table, pairs, key, schemas)
        if not (pairs or found.schema):
            raise BadInputError(f"exclude: no column of {found.table} is left to compare.")
        if self.tolerance and not key and any(pair.is_float for pair in pairs):
            raise BadInputError(f"tolerance: {found.table} needs a key, to say which rows should be close.")
        width = len({*map(folded, key)})
        return found, tables, Comparison(pairs, width, self.tolerance, self.samples, self.queries) if pairs else None

    def compare(self, found: TableDiff, tables: list[_Table | None], comparison: Comparison | None) -> TableDiff:
        self.queries.rows_fetched = 0
        left, right = tables
        if left and right and comparison:
            self._compare(found, (left, right), comparison)
        else:
            found.left_rows, found.right_rows = found.only_left, found.only_right = [
                self.queries.rows(self._counting(table), Side(connection, ""))[0][0] if table else 0
                for connection, table in zip(self.gateways, tables, strict=True)
            ]
        found.rows_fetched = self.queries.rows_fetched
        return found

    def _compare(self, found: TableDiff, tables: Sequence[_Table], comparison: Comparison) -> None:
        sides = [
            Side(connection, selecting(comparison.pairs, index, sql_name(*parse_name(table.name)), self.where))
            for index, (connection, table) in enumerate(zip(self.gateways, tables, strict=True))
        ]
        together = None
        if local := self._both_local(tables, comparison):
            sides[0], together = local
        with ExitStack() as scratch:
            together = (
                together or self._beside_the_left(tables, comparison) or self._copied(sides[0], sides[1], scratch)
            )
            found.left_rows, has_repeats = comparison.count(sides[0])
            if together and not has_repeats and self._joined_hopefully(found, sides[0], together, comparison):
                return
            found.right_rows, right_repeats = comparison.count(together or sides[1])
            has_repeats |= right_repeats
            wanted: Sequence[Side] | None
            if together:
                wanted = sides = [sides[0], together]
            else:
                partitions = {folded(table.info.table.partition or "") for table in tables}
                by_day = (
                    i for i, pair in enumerate(comparison.pairs) if folded(pair.name) in partitions and pair.has_days
                )
                rows = max(found.left_rows, found.right_rows)
                wanted = checksums.narrowed(comparison, sides, rows, next(by_day, None), has_repeats=has_repeats)
            if wanted:
                comparison.run(*self._on_one_engine(wanted, scratch), found, has_repeats=has_repeats)
            if has_repeats:
                repeats = [replace(side, select=comparison.repeated_keys(side.select)) for side in sides]
                comparison.note_repeats(*self._on_one_engine(repeats, scratch), found)

    def _joined_hopefully(self, found: TableDiff, left: Side, right: Side, comparison: Comparison) -> bool:
        """If the left's keys are unique the join cannot multiply rows, and its counts show if the right's are."""
        trial = replace(found, columns=Counter(), samples=[])
        comparison.run(left, right, trial, has_repeats=False)
        trial.right_rows, has_repeats = comparison.count(right, with_keys=trial.only_right > 1)
        if has_repeats or trial.right_rows - trial.only_right != trial.left_rows - trial.only_left:
            return False
        vars(found).update(vars(trial))
        return True

    def _both_local(self, tables: Sequence[_Table], comparison: Comparison) -> list[Side] | None:
        """Whole files and frames, which the left's DuckDB compares with nothing to transpile."""
        left, right = self.gateways
        if self.where or {left.engine, right.engine} != {"embedded"}:
            return None
        if left.settings.time_zone != right.settings.time_zone or any(each.info.table.unsupported for each in tables):
            return None
        infos = {_LEFT: tables[0].info, _RIGHT: tables[1].info}
        try:
            left.query_own("SELECT 1", infos).close()
        except gateway.UnsupportedError:  # a table of a database
            return None
        return [
            Side(left, selecting(comparison.pairs, index, name, None), {name: infos[name]}, is_own=True)
            for index, name in enumerate(infos)
        ]

    def _beside_the_left(self, tables: Sequence[_Table], comparison: Comparison) -> Side | None:
        """The right side on the left's connection, if that can read it where it lies."""
        left, right = self.gateways
        if (left.engine, left.settings.time_zone) != (right.engine, right.settings.time_zone):
            return None
        if left.engine == "bigquery" and tables[0].info.table.path == tables[1].info.table.path:
            return None  # two connections that see one name need not see the same rows
        source = f"{_RIGHT} AS {sql_name(parse_name(tables[1].name)[-1])}"
        side = Side(left, selecting(comparison.pairs, 1, source, self.where), {_RIGHT: tables[1].info})
        counting = f"SELECT count(*) FROM {source} WHERE {self.where or 'true'}"
        try:
            if self.where and len(left.explain(counting, tables=side.tables, policy=policy_for(left)).tables) > 1:
                return None  # the condition's subquery would read the left's tables for the right's rows
            both = f"({self._counting(tables[0])}) UNION ALL {counting}"
            left.explain(both, tables=side.tables, policy=policy_for(left))  # a dry run, which fails across locations
        except (gateway.UnsupportedError, gateway.TableNotFoundError, gateway.PermissionDeniedError):
            return None
        return side

    def _copied(self, left: Side, right: Side, scratch: ExitStack) -> Side | None:
        """Between two local databases, a copy is quicker than checksums."""
        if left.gateway.engine == right.gateway.engine == "embedded":
            return self._fetched(right, left.gateway, _RIGHT, scratch)
        return None

    def _fetched(self, side: Side, to: Gateway, name: str, scratch: ExitStack) -> Side:
        with self.queries.start(side.select, side) as result:
            table = scratch.enter_context(to.writer.stage(self._capped(result, side), schema=result.schema))
        return Side(to, f"FROM {name}", {name: table})

    def _on_one_engine(self, sides: Sequence[Side], scratch: ExitStack) -> tuple[Side, Side]:
        """Fetches their rows to a local DuckDB, unless they are on one connection already."""
        left, right = sides
        if left.gateway is right.gateway:
            return left, right
        here = scratch.enter_context(gateway.connect({}, engine="embedded", time_zone=left.gateway.settings.time_zone))
        return self._fetched(left, here, _LEFT, scratch), self._fetched(right, here, _RIGHT, scratch)

    def _capped(self, result: gateway.Result, side: Side) -> Iterator[pa.RecordBatch]:
        size, most = 0, side.gateway.settings.max_download
        for batch in result:
            size += batch.nbytes
            self.queries.rows_fetched += batch.num_rows
            if size > most and side.gateway.engine == "bigquery":
                raise gateway.UnsupportedError(
                    f"The sides differ, in so many rows that comparing them needs more than max_download "
                    f"({format_bytes(most)}). Compare a part with where, leave out a column that differs throughout, "
                    "or raise max_download."
                )
            yield batch

    def _counting(self, table: _Table) -> str:
        return f"SELECT count(*) FROM {sql_name(*parse_name(table.name))} WHERE {self.where or 'true'}"


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _is_file(target: Target) -> bool:
    return isinstance(target, str | os.PathLike) and os.path.isfile(target)


def _tables_of(connection: Gateway, asked: list[str]) -> dict[str, str]:
    """By their folded names. BigQuery tells `trades` from `Trades`, and neither may be passed over."""
    found: dict[str, str] = {}
    for name in sorted(connection.tables(), key=lambda each: each not in asked):
        first = found.setdefault(folded(name), name)
        is_wanted = not asked or folded(name) in map(folded, asked)
        if is_wanted and first != name and (first not in asked or name in asked):
            raise BadInputError(f"table: {first} and {name} differ only in case. Name one of them at a time.")
        if is_wanted and folded(name) == _RIGHT:
            raise BadInputError(f"table: a diff needs the name {name} for itself. Give the table another.")
    return found


def _table_names(gateways: Sequence[Gateway], asked: list[str], are_files: bool) -> list[tuple[str | None, str | None]]:
    """Each table's name on either side, or None where it is missing."""
    left, right = (_tables_of(each, asked) for each in gateways)
    if not asked and are_files and len(left) == len(right) == 1:
        return [(*left.values(), *right.values())]  # type: ignore[list-item]
    if not (asked or left or right):
        raise BadInputError("Neither side has a table, so nothing was compared.")
    for name in asked:
        for side, connection in zip(_SIDES, gateways, strict=True):
            try:
                connection.describe((left if side == "left" else right).get(folded(name), name))
            except gateway.TableNotFoundError as error:
                raise gateway.TableNotFoundError(f"On the {side}: {error}") from None
    wanted = {folded(name): name for name in asked} or dict.fromkeys(sorted({*left, *right}))
    return [(left.get(each, name), right.get(each, name)) for each, name in wanted.items()]


def _keys(key: Names | Mapping[str, Names] | None, tables: list[str]) -> list[list[str]]:
    if not isinstance(key, Mapping):
        return [_listed(key)] * len(tables)
    for name in key:
        if folded(name) not in map(folded, tables):
            raise BadInputError(f"key: there is no table {name}.{nearest(name, tables)}")
    by_table = {folded(name): _listed(columns) for name, columns in key.items()}
    return [by_table.get(folded(name), []) for name in tables]
