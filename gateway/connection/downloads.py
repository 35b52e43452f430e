"""Fetches the parts of a split query, within `max_download`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing
from operator import mul

import pyarrow as pa

from gateway.connection import first_jobs
from gateway.connection.jobs import Jobs
from gateway.core.errors import OverCapError
from gateway.core.text import count_of, format_bytes
from gateway.engines.base import Request
from transpiler import Split

_SHORT_VALUE = 16
"""Bytes that a text or a list is taken to have, until its rows arrive."""


class DownloadTooLargeError(OverCapError):
    """The local part of a query needs more than `max_download`."""

    def __init__(self, size: int, cap: int, rows: int | None, cause: str) -> None:
        super().__init__(size, cap, "max_download")
        self.args = size, cap, rows, cause

    def __str__(self) -> str:
        size, cap, rows, cause = self.args
        amount = f"{count_of(rows, 'row')} of about {format_bytes(size)}" if rows else f"over {format_bytes(size)}"
        return (
            f"{cause} has to run on this machine, on {amount}: more than max_download, which is {format_bytes(cap)}. "
            "Filter or aggregate the rows before that step, read fewer columns, or raise max_download=."
        )


def download(jobs: Jobs, requests: Sequence[Request], cap: int, split: Split) -> list[pa.Table]:
    """No row is read until every job has ended, and so has told how many it has."""
    cause = ", ".join(refusal.construct for refusal in split.refusals) or "The query"
    with ExitStack() as running:
        executions = first_jobs.run_together(jobs, requests, "Part {} of the local query's rows")
        for execution in executions:
            running.callback(execution.close)
        counts = [execution.statistics.total_rows or 0 for execution in executions]
        widths = [sum(map(_width, request.query.schema.types)) for request in requests]
        if (expected := sum(map(mul, counts, widths))) > cap:
            raise DownloadTooLargeError(expected, cap, sum(counts), cause)
        tables, size = [], 0
        for execution, request in zip(executions, requests, strict=True):
            kept = []
            with closing(execution.batches()) as batches:
                for batch in batches:
                    kept.append(batch)
                    if (size := size + batch.nbytes) > cap:
                        raise DownloadTooLargeError(size, cap, None, cause)
                    jobs.seconds_left()
            tables.append(pa.Table.from_batches(kept, request.query.schema))
        return tables


def _width(type_: pa.DataType) -> int:
    if pa.types.is_null(type_):
        return 0
    return max(type_.bit_width // 8, 1) if pa.types.is_primitive(type_) or pa.types.is_decimal(type_) else _SHORT_VALUE
