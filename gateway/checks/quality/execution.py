"""Runs a plan's queries. The connection's bytes cap covers all of them together."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from gateway import (
    Gateway,
    OverCapError,
    QueryFailedError,
    QueryTimeoutError,
    Result,
    TranspilationError,
    UnsupportedError,
)
from gateway.checks.allowance import Allowance
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.judging import Tally
from gateway.checks.quality.metrics import Metric
from gateway.checks.quality.plan import QueryGroup, rows_sql
from gateway.checks.quality.report import CheckResult
from gateway.checks.quality.tables import describe_refusal
from gateway.render.display import cell_value, shown_rows
from transpiler import CHECKING

_log = logging.getLogger("duckbq")


class Execution:
    def __init__(self, gateway: Gateway, new_tally: Callable[[Metric], Tally]) -> None:
        self.results: dict[str, CheckResult] = {}
        self.errors: dict[str, str] = {}
        self.rows: dict[str, int] = {}
        self._gateway, self._new_tally = gateway, new_tally
        self._allowance = Allowance(gateway.settings.max_bytes)

    def measure(self, group: QueryGroup) -> None:
        tallies = [self._new_tally(metric) for metric in group.metrics]
        try:
            with self.query(group.sql) as result:
                rows = (iter(cells) for batch in result for cells in zip(*batch.columns, strict=True))
                counts = ((_read_groups if group.keys else _read_whole)(cells, group, tallies) for cells in rows)
                total = sum(counts)
        except CheckError as error:
            is_free = self._gateway.engine != "bigquery" and not isinstance(error.__cause__, QueryTimeoutError)
            if is_free and len(group.metrics) > 1:  # find the check at fault, so that the others get their values
                for half in group.halves():
                    self.measure(half)
            else:
                self.errors |= {metric.name: str(error) for metric in group.metrics}
        else:
            self.rows[group.table.name] = max(total, self.rows.get(group.table.name, 0))
            self.results |= {tally.metric.name: tally.result() for tally in tallies}

    def sample(self, metric: Metric, limit: int) -> list[dict[str, Any]]:
        with self.query(rows_sql(metric, limit)) as result:
            return [dict(zip(result.schema.names, row, strict=True)) for row in shown_rows(result.to_arrow())]

    @contextmanager
    def query(self, sql: str) -> Iterator[Result]:
        _log.debug("running %s", sql)
        try:
            with self._allowance.query(self._gateway, sql, policy=CHECKING) as result:
                yield result
        except TranspilationError as error:
            raise CheckError(describe_refusal(error)) from error
        except (OverCapError, QueryFailedError, QueryTimeoutError, UnsupportedError) as error:
            raise CheckError(str(error)) from error


def _read_whole(cells: Iterator[pa.Scalar], group: QueryGroup, tallies: list[Tally]) -> int:
    for tally in tallies:
        outputs = dict(zip(tally.metric.outputs, cells, strict=False))
        is_covered = "covered" not in outputs or outputs["covered"].as_py() > 0
        tally.add(None, [metric_value(outputs["value"])], _place(outputs.get("at")), int(is_covered))
    return int(next(cells).as_py())


def _read_groups(cells: Iterator[pa.Scalar], group: QueryGroup, tallies: list[Tally]) -> int:
    is_listed, *values = map(cell_value, itertools.islice(cells, 1 + len(group.keys)))
    for tally in tallies:
        count, least, greatest = map(metric_value, itertools.islice(cells, 3))
        place = _place(next(cells) if tally.metric.at else None)
        if count and is_listed:
            pairs = sorted(zip(tally.metric.keys, values, strict=True), key=lambda pair: pair[0].position)
            tally.add({key.label: value for key, value in pairs}, [greatest], place, 1)
        elif count:
            tally.add(None, [least, greatest], None, count)
    return int(next(cells).as_py())


def _place(cell: pa.Scalar | None) -> dict[str, Any] | None:
    if cell is None or not cell.is_valid:
        return None
    return {name: cell_value(value) for name, value in cell.items() if value.is_valid}


def metric_value(cell: pa.Scalar) -> Any:
    # DuckDB's sums of integers arrive as decimals.
    is_whole = cell.is_valid and pa.types.is_decimal(cell.type) and not cell.type.scale
    try:
        return int(cell.as_py()) if is_whole else cell.as_py()
    except (ValueError, OverflowError):  # Python's dates have no nanoseconds and end in 9999, as bad data need not
        return cell_value(cell)
