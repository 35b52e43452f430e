"""What a query would do and cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from gateway.core.text import for_terminal, format_bytes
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

    @classmethod
    def of(cls, request: Request, size: int | None, price_per_tib: float, max_bytes: int) -> Explanation:
        query = request.query
        by_path = {(info.table.path or ".".join(name)).lower(): info for name, info in request.tables.items()}
        tables: dict[str, tuple[str, ...]] = {}
        unfiltered: dict[str, None] = {}
        for scan in query.scans:
            tables[scan.path] = tuple(dict.fromkeys((*tables.get(scan.path, ()), *scan.columns)))
            info = by_path.get(scan.path.lower())
            partitions = {column.lower() for column in info.partition_columns} if info else set()
            if partitions and partitions.isdisjoint(column.lower() for column in scan.pruning_columns):
                unfiltered[scan.path] = None
        if any(info.kind == "external" for info in request.tables.values()):
            size = None
        price = None if size is None else size / 2**40 * price_per_tib
        return cls(query.sql, query.schema, query.plan, tables, tuple(unfiltered), size, price, max_bytes, query.ties)

    @classmethod
    def of_split(cls, split: Split, parts: Sequence[Explanation], max_bytes: int) -> Explanation:
        tables: dict[str, tuple[str, ...]] = {}
        for path, columns in (item for part in parts for item in part.tables.items()):
            tables[path] = tuple(dict.fromkeys((*tables.get(path, ()), *columns)))
        is_known = all(part.bytes is not None for part in parts)
        return cls(
            sql=";\n\n".join(part.sql for part in parts),
            schema=split.schema,
            plan=parts[0].plan if split.local_sql is None else None,
            tables=tables,
            unfiltered=tuple(dict.fromkeys(path for part in parts for path in part.unfiltered)),
            bytes=sum(part.bytes or 0 for part in parts) if is_known else None,
            price=sum(part.price or 0 for part in parts) if is_known else None,
            max_bytes=max_bytes,
            ties=tuple(dict.fromkeys(tie for part in parts for tie in part.ties)),
            local_sql=split.local_sql,
            local_reasons=tuple(f"{refusal.construct}: {refusal.reason}" for refusal in split.refusals),
            draws=split.draws,
        )

    @property
    def over_cap(self) -> bool:
        return self.bytes is not None and self.bytes > self.max_bytes

    @property
    def cost(self) -> str:
        if self.bytes is None or self.price is None:
            return "unknown"
        over = f", over the {format_bytes(self.max_bytes)} cap" if self.over_cap else ""
        return f"{format_bytes(self.bytes)}, {format_price(self.price)}{over}"

    def notes(self) -> list[str]:
        return [
            *(f"Reads {path}: {', '.join(columns) or 'no columns'}" for path, columns in self.tables.items()),
            *(f"Warning: {path} is partitioned, and is read with no partition filter." for path in self.unfiltered),
            *([f"Ties can change: {'; '.join(self.ties)}. A tiebreak settles them."] if self.ties else []),
            *(f"Runs on this machine because of {reason}" for reason in self.local_reasons),
            *([f"Has no single answer, and is drawn once: {', '.join(self.draws)}."] if self.draws else []),
            f"Cost: {self.cost}",
        ]

    def to_dict(self) -> dict[str, Any]:
        names = ("sql", "tables", "unfiltered", "bytes", "price", "over_cap", "ties")
        return {name: getattr(self, name) for name in (*names, "local_sql", "local_reasons", "draws")}

    @property
    def _statements(self) -> str:
        if self.local_sql is None:
            return self.sql
        return f"-- In BigQuery\n{self.sql or '-- nothing'}\n\n-- Then in DuckDB, on this machine\n{self.local_sql}"

    def __repr__(self) -> str:
        return for_terminal("\n".join([self._statements, "", *self.notes()]), multiline=True)

    def _repr_html_(self) -> str:
        return html_block(html_code(self._statements), *map(html_line, self.notes()))


def format_price(dollars: float) -> str:
    return "under $0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"
