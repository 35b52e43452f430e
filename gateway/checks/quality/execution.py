"""Runs a plan's queries. The connection's bytes cap covers all of them together."""

from __future__ import annotations

import logging
from typing import Any

import pyarrow as pa

from gateway import Gateway, OverCapError, QueryFailedError, QueryTimeoutError, TranspilationError, UnsupportedError
from gateway.checks.quality.errors import CheckError
from gateway.checks.quality.metrics import Metric
from gateway.checks.quality.plan import QueryGroup, describe_refusal, sample_sql
from gateway.checks.quality.tables import POLICY
from gateway.core.text import format_bytes
from gateway.render.display import cell_value, shown_rows

_log = logging.getLogger("duckbq")


class Execution:
    def __init__(self, gateway: Gateway) -> None:
        self.values: dict[str, Any] = {}
        self.errors: dict[str, str] = {}
        self.rows: dict[str, int] = {}
        self._gateway = gateway
        self._bytes_left = gateway.settings.max_bytes

    def measure(self, group: QueryGroup) -> None:
        try:
            result = self._query(group.sql)
            if result.num_rows != 1:
                raise CheckError(f"It must give one value, not {result.num_rows} rows.")
            *values, self.rows[group.table.name] = (_metric_value(column[0]) for column in result.columns)
        except CheckError as error:
            is_free = self._gateway.engine != "bigquery" and not isinstance(error.__cause__, QueryTimeoutError)
            if is_free and len(group.metrics) > 1:  # find the check at fault, so that the others get their values
                for half in group.halves():
                    self.measure(half)
            else:
                self.errors |= {metric.name: str(error) for metric in group.metrics}
        else:
            self.values |= {metric.name: value for metric, value in zip(group.metrics, values, strict=True)}

    def sample(self, metric: Metric, limit: int) -> list[dict[str, Any]]:
        result = self._query(sample_sql(metric, limit))
        return [dict(zip(result.column_names, row, strict=True)) for row in shown_rows(result)]

    def _query(self, sql: str) -> pa.Table:
        _log.debug("running %s", sql)
        try:
            with self._gateway.query(sql, policy=POLICY, max_bytes=self._bytes_left) as result:
                self._bytes_left = max(self._bytes_left - (result.statistics.bytes_billed or 0), 0)
                return result.to_arrow()
        except TranspilationError as error:
            raise CheckError(describe_refusal(error)) from error
        except OverCapError as error:
            spent = self._gateway.settings.max_bytes - self._bytes_left
            earlier = f"This run has used {format_bytes(spent)} of its cap. " if spent else ""
            raise CheckError(f"{earlier}{error}") from error
        except (QueryFailedError, QueryTimeoutError, UnsupportedError) as error:
            raise CheckError(str(error)) from error


def _metric_value(cell: pa.Scalar) -> Any:
    # DuckDB's sums of integers arrive as decimals.
    is_whole = cell.is_valid and pa.types.is_decimal(cell.type) and not cell.type.scale
    try:
        return int(cell.as_py()) if is_whole else cell.as_py()
    except (ValueError, OverflowError):  # Python's dates have no nanoseconds and end in 9999, as bad data need not
        return cell_value(cell)
