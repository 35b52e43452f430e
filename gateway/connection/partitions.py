"""Which partitions of its tables a query reads."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from typing import Any

from gateway.engines.base import Request

Range = tuple[Any, Any]
"""The first and the last partition: a day in UTC, or a number. None is an open end."""


def unfiltered(request: Request) -> list[str]:
    """The partitioned tables that it reads, at least once, with no filter on their partitions."""
    tables = {path.lower(): info for path, info in request.paths.items()}
    found: dict[str, None] = {}
    for scan in request.query.scans:
        info = tables.get(scan.path.lower())
        columns = {each.lower() for each in (scan.partition, *(info.partition_columns if info else ())) if each}
        if columns and scan.ranges is None and columns.isdisjoint(map(str.lower, scan.pruning_columns)):
            found[scan.path] = None
    return list(found)


def lacking_a_required_filter(request: Request) -> dict[str, str]:
    """Tables that BigQuery will not read as the query stands, each with the column that needs a filter."""
    tables = {path: info for path, info in request.paths.items() if info.requires_partition_filter}
    return {path: tables[path].partition_columns[0] for path in (tables and unfiltered(request)) if path in tables}


def ranges_read(requests: Iterable[Request]) -> dict[str, tuple[Range, ...]]:
    ranges: dict[str, list[Range]] = {}
    for scan in (scan for request in requests for scan in request.query.scans if scan.partition):
        ends = [(None, None)] if scan.ranges is None else scan.ranges
        ranges.setdefault(scan.path, []).extend((_partition(first), _partition(last)) for first, last in ends)
    return {path: _merged(each) for path, each in ranges.items()}


def describe(ranges: Iterable[Range]) -> str:
    def one(first: Any, last: Any) -> str:
        if first is None:
            return "all" if last is None else f"up to {last}"
        return f"from {first} on" if last is None else f"{first}" if first == last else f"{first} to {last}"

    return ", ".join(one(*each) for each in ranges) or "none"


def _partition(value: Any) -> Any:
    return value.date() if isinstance(value, dt.datetime) else value


def _merged(ranges: list[Range]) -> tuple[Range, ...]:
    merged: list[Range] = []
    for first, last in sorted(ranges, key=lambda each: (each[0] is not None, each[0] or 0)):
        if merged and (first is None or merged[-1][1] is None or first <= merged[-1][1]):
            earlier, end = merged.pop()
            first, last = earlier, None if end is None or last is None else max(end, last)
        merged.append((first, last))
    return tuple(merged)
