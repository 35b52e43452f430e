"""What a query would do and cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa

from gateway.connection import first_jobs, partitions
from gateway.connection.jobs import Jobs
from gateway.connection.partitions import Range
from gateway.core.text import for_terminal, format_bytes, format_price
from gateway.engines.base import Request
from gateway.render.display import html_block, html_code, html_line
from transpiler import Split


@dataclass(frozen=True)
class Explanation:
    sql: str
    """The GoogleSQL."""
    schema: pa.Schema
    plan: Any = field(repr=False)
    tables: dict[str, tuple[str, ...]]
    """The columns read from each table."""
    unfiltered: tuple[str, ...]
    """Partitioned tables that are read with no filter on their partitions."""
    bytes: int | None
    """From a dry run. None if it is unknown, as for external tables and local data."""
    price: float | None
    """In US dollars, at `price_per_tib`."""
    max_bytes: int
    ties: tuple[str, ...] = ()
    """The orders that tied rows can still change, which a `tiebreak` would settle."""
    local_sql: str | None = None
    """Under `hybrid`, what DuckDB runs on this machine. `sql` then has a statement for each part that it reads."""
    local_reasons: tuple[str, ...] = ()
    """Why BigQuery does not run it all."""
    draws: tuple[str, ...] = ()
    """Its estimates, samples and random numbers, which have no single answer."""

    partitions: dict[str, tuple[Range, ...]] = field(default_factory=dict)
    """Of each partitioned table, the ranges that are read at most: first and last day, with None for an open end."""
    jobs: tuple[str, ...] = ()
    """What each job is for, in order. A look-up may take several."""
    looked_up: tuple[str, ...] = ()
    """The tables whose bounds only a first job can find. `bytes` is then the cost with no such bound."""
    rejected: dict[str, str] = field(default_factory=dict)
    """The tables that require a filter which the query lacks, each with the column."""

    @classmethod
    def of(
        cls, requests: Sequence[Request], jobs: Jobs, price_per_tib: float, split: Split | None = None
    ) -> Explanation:
        """Of a query's one request, or of those of its `split`."""
        tables: dict[str, tuple[str, ...]] = {}
        for scan in (scan for request in requests for scan in request.query.scans):
            tables[scan.path] = tuple(dict.fromkeys((*tables.get(scan.path, ()), *scan.columns)))
        parts = [_Part.of(request, jobs) for request in requests]
        size = sum(part.size or 0 for part in parts) if all(part.size is not None for part in parts) else None
        looked_up = tuple(dict.fromkeys(path for part in parts for path in part.looked_up))
        local_sql = split.local_sql if split else None
        return cls(
            sql=";\n\n".join(request.query.sql for request in requests),
            schema=(split or requests[0].query).schema,
            plan=None if local_sql else requests[0].query.plan,
            tables=tables,
            unfiltered=tuple(
                dict.fromkeys(
                    path for each in requests for path in partitions.unfiltered(each) if path not in looked_up
                )
            ),
            bytes=size,
            price=None if size is None else size / 2**40 * price_per_tib,
            max_bytes=jobs.bytes_left,
            ties=tuple(dict.fromkeys(tie for request in requests for tie in request.query.ties)),
            local_sql=local_sql,
            local_reasons=tuple(f"{each.construct}: {each.reason}" for each in (split.refusals if split else ())),
            draws=split.draws if split else (),
            partitions=partitions.ranges_read(requests),
            jobs=tuple(job for part in parts for job in (*part.first, "A part" if local_sql else "The answer")),
            looked_up=looked_up,
            rejected={path: column for part in parts for path, column in part.lacking.items() if path not in looked_up},
        )

    @property
    def over_cap(self) -> bool:
        return self.bytes is not None and self.bytes > self.max_bytes and not self.looked_up

    @property
    def cost(self) -> str:
        if self.bytes is None or self.price is None:
            return "unknown until the first jobs have run" if self.looked_up else "unknown"
        if self.looked_up:
            return f"{format_bytes(self.bytes)}, {format_price(self.price)} before the first jobs narrow it"
        over = f", over the {format_bytes(self.max_bytes)} cap" if self.over_cap else ""
        return f"{format_bytes(self.bytes)}, {format_price(self.price)}{over}"

    def notes(self) -> list[str]:
        return [
            *(f"Reads {path}: {', '.join(columns) or 'no columns'}" for path, columns in self.tables.items()),
            *(
                f"Partitions of {path}: {partitions.describe(ranges)}"
                + ", until a first job finds their bound" * (path in self.looked_up)
                for path, ranges in self.partitions.items()
            ),
            *(f"Job {number}: {purpose}" for number, purpose in enumerate(self.jobs, 1) if len(self.jobs) > 1),
            *(f"It cannot run: {path} requires a filter on {column}." for path, column in self.rejected.items()),
            *(f"Warning: {path} is partitioned, and is read with no partition filter." for path in self.unfiltered),
            *([f"Ties can change: {'; '.join(self.ties)}. A tiebreak settles them."] if self.ties else []),
            *(f"Runs on this machine because of {reason}" for reason in self.local_reasons),
            *([f"Has no single answer, and is drawn once: {', '.join(self.draws)}."] if self.draws else []),
            f"Cost: {self.cost}",
        ]

    def to_dict(self) -> dict[str, Any]:
        names = ("sql", "tables", "unfiltered", "bytes", "price", "over_cap", "ties", "local_sql", "local_reasons")
        return {name: getattr(self, name) for name in (*names, "draws", "partitions", "jobs", "looked_up", "rejected")}

    @property
    def _statements(self) -> str:
        if self.local_sql is None:
            return self.sql
        return f"-- In BigQuery\n{self.sql or '-- nothing'}\n\n-- Then in DuckDB, on this machine\n{self.local_sql}"

    def __repr__(self) -> str:
        return for_terminal("\n".join([self._statements, "", *self.notes()]), multiline=True)

    def _repr_html_(self) -> str:
        return html_block(html_code(self._statements), *map(html_line, self.notes()))


class _Part(NamedTuple):
    size: int | None
    first: list[str]
    looked_up: list[str]
    lacking: dict[str, str]

    @classmethod
    def of(cls, request: Request, jobs: Jobs) -> _Part:
        query, lacking = request.query, partitions.lacking_a_required_filter(request)
        size = None if lacking else jobs.engine.estimate(query.sql, query.parameters)
        first, how = query.first_jobs, first_jobs.splitting(jobs, request, lambda: size)
        look_ups = first.look_ups if first and how and how.looks_up else {}
        return cls(
            None if any(info.kind == "external" for info in request.tables.values()) else size,
            [*look_ups, *(first.stores if first and how else ())],
            [path for paths in look_ups.values() for path in paths],
            lacking,
        )
