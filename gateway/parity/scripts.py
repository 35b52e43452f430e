"""Runs a whole script on DuckDB and on a session, over the same samples, and compares every statement."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from gateway.connection.connection import Connection
from gateway.connection.targets import open_connection
from gateway.core.documents import temporary_folder
from gateway.core.errors import QueryFailedError, TableNotFoundError, UnsupportedError
from gateway.core.names import parameter_names, parse_name
from gateway.core.text import sql_name, sql_text
from gateway.engines.base import Name, TableInfo
from gateway.parity.judging import Answer
from gateway.parity.oracle import Oracle
from gateway.parity.verdicts import Outcome, Verdict
from gateway.sessions import Session
from gateway.sessions.text import Text, is_query, words_of
from transpiler import TranspilationError

_DRAWS = {"approx_count_distinct", "approx_quantile", "approx_top_k", "reservoir_quantile", "summarize", "explain"}


def compare_script(
    connection: Connection,
    statements: Sequence[str],
    parameters: Mapping[str, Any],
    sample_of: Callable[[Name, TableInfo], pa.Table],
    sample: str,
) -> Iterator[Verdict]:
    """Files that the script writes go to temporary folders, so that no sample replaces one of the user's."""
    infos = _tables_named(connection, statements)
    rows = {name: sample_of(name, info) for name, info in infos.items()}
    settings = connection.settings
    declared = {
        "tiebreak": {".".join(name): info.table.tiebreak for name, info in infos.items() if info.table.tiebreak},
        "row_order": {".".join(name): _order(info) for name, info in infos.items() if info.table.row_order},
    }
    with ExitStack() as closing:
        tables = {".".join(name): table for name, table in rows.items()}
        options: dict[str, Any] = {"policy": connection.policy, "time_zone": settings.time_zone, **declared}
        remote = open_connection(tables, engine="reference", **options)
        closing.callback(remote.close)
        session = closing.enter_context(Session.open(remote))
        session.variables = {}
        ours = _Side(session, parameters, closing)
        replicas: dict[int, _Side] = {}

        def replica(order: int, done: int) -> _Side:
            """DuckDB, with the tables' rows in that order, once it has run so many statements."""
            if order not in replicas:
                database = closing.enter_context(_duckdb(rows, infos, order, settings.time_zone))
                replicas[order] = _Side(database, parameters, closing)
            for sql in statements[len(replicas[order].outcomes) : done]:
                replicas[order].run(sql)
            return replicas[order]

        for number, sql in enumerate(statements):

            def ask(text: str, order: int, number: int = number) -> Answer:
                side = replica(order, number + 1)
                return _answer(side.outcomes[number] if text == statements[number] else side.read(text))

            first = len(session.jobs)
            outcome, detail, count = _judged(sql, ours, ask)
            googlesql = ";\n\n".join(job.sql for job in session.jobs[first:])
            yield Verdict(outcome, sql, detail, googlesql, count, "reference", sample)


class _Side:
    def __init__(self, connection: Any, parameters: Mapping[str, Any], closing: ExitStack) -> None:
        self.outcomes: list[pa.Table | Exception] = []
        self._connection = connection
        self._parameters = parameters
        self._folder = closing.enter_context(temporary_folder())
        connection.execute(f"SET file_search_path = {sql_text(str(Path.cwd()))}")

    def run(self, sql: str) -> pa.Table | Exception:
        self.outcomes.append(self._attempt(sql))
        return self.outcomes[-1]

    def read(self, sql: str) -> pa.Table | Exception:
        return self._attempt(sql) if is_query(sql) else UnsupportedError("It would run twice.")

    def _attempt(self, sql: str) -> pa.Table | Exception:
        values = {name: self._parameters[name] for name in parameter_names(sql) if name in self._parameters}
        try:
            harmless = _harmless(Text(sql))
            with chdir(self._folder):
                relation = self._connection.sql(harmless, params=values or None)
                return pa.table({}) if relation is None else relation.to_arrow_table()
        except (duckdb.Error, UnsupportedError) as error:
            return error


def _judged(sql: str, ours: _Side, ask: Callable[[str, int], Answer]) -> tuple[Outcome, str, int | None]:
    got, oracle = ours.run(sql), Oracle(sql, ask)
    try:
        count = oracle.answer.table.num_rows
    except UnsupportedError as error:
        return Outcome.UNJUDGED, str(error), None
    except QueryFailedError as error:
        return Outcome.SKIPPED, f"DuckDB fails: {error}", None
    if isinstance(got, Exception):
        is_refused = isinstance(got, TranspilationError | UnsupportedError)
        detail = "\n".join([str(got), *getattr(got, "__notes__", ())])
        return Outcome.REFUSED if is_refused else Outcome.INVALID, detail, count
    outcome, detail = oracle.judge(Answer(got), ordered=False)
    text = Text(sql)
    if outcome is Outcome.SAME and text[0] == "CREATE" and text.subject()[0] == "TABLE":
        contents = f"FROM {sql_name(*text.subject()[1])}"
        with suppress(QueryFailedError):  # as when it is too large for the reference engine
            made = Oracle(contents, ask)
            (outcome, detail), count = made.judge(_answer(ours.read(contents)), ordered=False), len(made.answer.rows)
    if outcome is Outcome.DIFFERENT and (drawn := sorted(words_of(sql) & _DRAWS)):
        return Outcome.UNJUDGED, f"{drawn[0]} has no single answer.", count
    return outcome, detail, count


def _answer(outcome: pa.Table | Exception) -> Answer:
    if isinstance(outcome, Exception):
        raise outcome if isinstance(outcome, UnsupportedError) else QueryFailedError(str(outcome))
    return Answer(outcome)


def _harmless(text: Text) -> str:
    """The statement, writing nowhere but in the current folder."""
    words = [text[place] for place in range(text.end)]
    if text[0] == "ATTACH":
        place = text.skip(1, "OR", "REPLACE", "IF", "NOT", "EXISTS", "DATABASE")
        path = Path(text.name(place)[0][0]).expanduser()
        if path.is_file():
            alias = text.between(place + 1, text.find("("))
            return f"{text.between(0, place)} {sql_text(str(path.absolute()))} {alias} (READ_ONLY)"
        return text.replaced(place, place + 1, sql_text(path.name))
    if text[0] == "COPY" and text[1] != "FROM" and (place := text.find("TO") + 1) < text.end and text[place][0] == "'":
        path = Path(written := text.name(place)[0][0])
        is_inside = len(path.parts) == 1 and written != "~"
        return text.sql if is_inside else text.replaced(place, place + 1, sql_text(path.name or "copied"))
    if text[0] == "EXPORT" or ("COPY" in words and "TO" in words and text[1] != "FROM"):
        raise UnsupportedError("Parity runs nothing that could replace a file of yours with sampled rows.")
    return text.sql


def _tables_named(connection: Connection, statements: Sequence[str]) -> dict[Name, TableInfo]:
    words = words_of("\n".join(statements))
    listed = map(parse_name, [*connection.engine.list_tables(), *connection.settings.names])
    names = [name for name in listed if words_of(name[-1]) <= words]
    for text in map(Text, statements):
        after_from = (text.name(place)[0] for place in range(text.end) if text[place - 1] in ("FROM", "JOIN"))
        names += [name for name in after_from if len(name) in (2, 3) and name[0].lower() not in ("main", "memory")]
    infos: dict[Name, TableInfo] = {}
    for name in dict.fromkeys(names):
        with suppress(TableNotFoundError):
            infos |= connection.preparer.tables_of(f"FROM {sql_name(*name)}", None)
    return infos


def _order(info: TableInfo, spell: Callable[[str], str] = str) -> list[str]:
    return [f"{spell(key.column)}{' DESC' * key.descending}" for key in info.table.order_keys]


def _duckdb(rows: Mapping[Name, pa.Table], infos: Mapping[Name, TableInfo], order: int, zone: str) -> Any:
    database = duckdb.connect(config={"threads": 1, "python_enable_replacements": False})
    database.execute(f"SET GLOBAL TimeZone = {sql_text(zone)}")
    for name, table in rows.items():
        places = list(range(len(table)))[:: -1 if order else 1]
        if order > 1:
            random.Random(f"{name}{order}").shuffle(places)
        if len(name) == 3:
            database.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {sql_name(name[0])}")
        if len(name) > 1:
            database.execute(f"CREATE SCHEMA IF NOT EXISTS {sql_name(*name[:-1])}")
        relation = database.from_arrow(table.take(pa.array(places, pa.int64())))
        keys = ", ".join(_order(infos[name], sql_name))
        (relation.order(keys) if keys else relation).create(sql_name(*name))
    return database
