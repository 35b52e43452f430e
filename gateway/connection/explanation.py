"""What a query would do and cost."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from gateway.core.text import for_terminal, format_bytes
from gateway.engines.base import Request
from gateway.render.display import html_block, html_code, html_line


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
            f"Cost: {self.cost}",
        ]

    def to_dict(self) -> dict[str, Any]:
        names = ("sql", "tables", "unfiltered", "bytes", "price", "over_cap", "ties")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return for_terminal("\n".join([self.sql, "", *self.notes()]), multiline=True)

    def _repr_html_(self) -> str:
        return html_block(html_code(self.sql), *map(html_line, self.notes()))


def format_price(dollars: float) -> str:
    return "under $0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"
