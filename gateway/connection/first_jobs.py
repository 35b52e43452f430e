"""Runs what a query needs before its last job: look-ups that bound a scan, and relations to compute once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from gateway.connection.jobs import Jobs
from gateway.connection.partitions import lacking_a_required_filter
from gateway.core.errors import GatewayError
from gateway.engines.base import Engine, Execution, Request, Statistics, TableInfo
from transpiler import Splitting

WORTH_A_LOOK_UP = 2**30
"""A job takes about a second, which a smaller bill does not repay."""
_Done = TypeVar("_Done")
_Check = Callable[[Counter[str]], None]
"""Given how many jobs have read each table, raises if one that two have read has changed."""


def run(jobs: Jobs, request: Request, purpose: str = "The answer") -> Execution:
    return _after_first_jobs(jobs, request, lambda last: jobs.run(last, purpose), lambda done: done.close())


def run_together(jobs: Jobs, requests: Sequence[Request], purpose: str) -> list[Execution]:
    """The parts of a split query, which all see one state of each table. The caller closes them."""
    readers = Counter(path for request in requests for path in {scan.path for scan in request.query.scans})
    shared = {path: info for each in requests for path, info in each.paths.items() if readers[path] > 1}

    def attempt(instant: datetime | None, check: _Check) -> list[Execution]:
        with ExitStack() as running:
            executions = []
            for number, request in enumerate(requests, 1):
                finish = partial(jobs.run, purpose=purpose.format(number))
                executions.append(_after_first_jobs(jobs, request, finish, lambda done: done.close(), instant))
                running.callback(executions[-1].close)
            check(readers)
            running.pop_all()
            return executions

    return _on_one_state(jobs.engine, shared, attempt)


def store(jobs: Jobs, request: Request, purpose: str = "The table") -> tuple[TableInfo, Statistics]:
    return _after_first_jobs(
        jobs, request, lambda last: jobs.store(last, purpose), lambda done: _drop(jobs.engine, done[0])
    )


def splitting(jobs: Jobs, request: Request, estimate: Callable[[], int | None]) -> Splitting | None:
    """How to run the query as several jobs, or None if one statement does as well."""
    first = request.query.first_jobs
    if first is None or not (first.stores or first.look_ups):
        return None
    unsteady = frozenset(path for path, info in request.paths.items() if _is_unsteady(info))
    if lacking := lacking_a_required_filter(request):
        # If one stays unbounded, BigQuery rejects the single statement before any job is billed.
        bounded = {path for paths in first.look_ups.values() for path in paths}
        return Splitting(unsteady_tables=unsteady) if bounded.issuperset(lacking) else None
    if not jobs.engine.is_billed:
        return Splitting(unsteady_tables=unsteady)
    size = estimate()
    if size is None:  # the bills may be hidden too, and then the first job would count as the whole cap
        return None
    if first.look_ups and size >= min(WORTH_A_LOOK_UP, jobs.bytes_left):
        return Splitting(unsteady_tables=unsteady)
    return Splitting(False, unsteady) if first.stores and size <= jobs.bytes_left else None


class _TableChanged(Exception):
    """Two jobs may have seen different rows of one table."""


class _ReadTwice(Exception):
    """A second job would read a table whose state can be neither checked nor pinned."""


def _after_first_jobs(
    jobs: Jobs,
    request: Request,
    finish: Callable[[Request], _Done],
    discard: Callable[[_Done], None],
    instant: datetime | None = None,
) -> _Done:
    engine, query = jobs.engine, request.query
    how = engine.runs_googlesql and splitting(jobs, request, lambda: engine.estimate(query.sql, query.parameters))
    if not how and not instant:
        return finish(request)
    lasting = [path for path, info in request.paths.items() if _is_lasting(info)]

    def attempt(how: Splitting, instant: datetime | None, check: _Check) -> _Done:
        pinned = replace(how, as_of=dict.fromkeys(lasting, instant)) if instant else how
        return _attempt(jobs, request, pinned, check, finish, discard)

    with suppress(_ReadTwice):
        return _on_one_state(engine, request.paths, partial(attempt, how or Splitting(looks_up=False)), instant)
    if not instant:
        return finish(request)
    # One statement, which must still see what the query's other parts see.
    return _on_one_state(engine, {}, partial(attempt, Splitting(looks_up=False, stores=False)), instant)


def _on_one_state(
    engine: Engine,
    tables: Mapping[str, TableInfo],
    attempt: Callable[[datetime | None, _Check], _Done],
    instant: datetime | None = None,
) -> _Done:
    """Reading as of an instant rules out BigQuery's cache and needs more rights, so it is for tables that move."""
    states = {} if instant else {path: engine.state_of(info) for path, info in tables.items() if _is_lasting(info)}

    def check(readers: Counter[str]) -> None:
        if any(readers[path] > 1 and engine.state_of(tables[path]) != state for path, state in states.items()):
            raise _TableChanged

    if not instant and None not in states.values():
        with suppress(_TableChanged):
            return attempt(None, check)
    return attempt(instant or engine.now(), lambda _: None)


def _attempt(
    jobs: Jobs,
    request: Request,
    how: Splitting,
    check: _Check,
    finish: Callable[[Request], _Done],
    discard: Callable[[_Done], None],
) -> _Done:
    assert request.query.first_jobs
    tables, readers = dict(request.tables), Counter[str]()
    with ExitStack() as temporary, closing(request.query.first_jobs.steps(how)) as steps:
        step = next(steps)
        reply: Any
        while True:
            readers.update({scan.path for scan in step.query.scans})
            if any(readers[path] > 1 for path in how.unsteady_tables):
                raise _ReadTwice
            part = Request(step.query, None, dict(tables))
            if step.is_last:
                break
            if step.query.stored:
                info, _ = jobs.store(part, step.purpose)
                temporary.callback(_drop, jobs.engine, info)
                reply = str(info.table.path)
                tables[(reply,)] = info
            else:
                reply = jobs.fetch(part, step.purpose)
            step = steps.send(reply)
        check(readers)  # before the dearest job
        done = finish(part)
        try:
            check(readers)
        except BaseException:
            discard(done)
            raise
        return done


def _is_unsteady(info: TableInfo) -> bool:
    """A view hides the tables that it reads, and a pinned read has no pseudo-columns."""
    return info.kind != "table" or any(each.name in info.schema.names for each in info.pseudo_columns)


def _is_lasting(info: TableInfo) -> bool:
    return not _is_unsteady(info) and info.table.rows is None and not info.table.types


def _drop(engine: Engine, table: TableInfo) -> None:
    with suppress(GatewayError):  # it expires by itself
        engine.drop(table)
