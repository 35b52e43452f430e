"""Takes each table's sample, and hands it to DuckDB in any order of its rows."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gateway.engines.base import TableInfo
from gateway.io.frames import is_pandas
from gateway.io.tables import Source
from gateway.parity.samples import Sample, awkward_rows

ROW_ORDER = -2


@dataclass
class Held:
    """One table's sample."""

    original: TableInfo
    rows: pa.Table
    is_cut: bool = False
    """Whether the table has more rows."""
    is_made_up: bool = False
    """Whether its own rows were asked for, but could not be had for little."""
    frame: Any = None
    """The user's pandas frame, which DuckDB then reads for itself."""
    version: object = None
    in_bigquery: TableInfo | None = None
    _orders: dict[int, Source] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, info: TableInfo, sample: Sample, head: Callable[[int], pa.Table | None]) -> Held:
        rows = head(sample.rows + 1) if sample.seed is None else None
        if rows is None:
            count = sample.rows if sample.seed is not None else Sample.of(None, True, 0).rows
            made = awkward_rows(info.schema, count, f"{sample.seed or 0}/{name.lower()}", info.table.tiebreak)
            return cls(info, made, is_made_up=sample.seed is None)
        kept = rows.slice(0, sample.rows)
        # A listing lacks pseudo-columns, and those that no query can read.
        absent = pa.schema(each.with_nullable(True) for each in info.schema if each.name not in kept.column_names)
        made = awkward_rows(absent, len(kept), "0")
        columns = [(made if each.name in absent.names else kept)[each.name].cast(each.type) for each in info.schema]
        data = info.handle.data if isinstance(info.handle, Source) else None
        frame = data if is_pandas(data) else None
        return cls(info, pa.Table.from_arrays(columns, names=info.schema.names), len(rows) > len(kept), frame=frame)

    def for_googlesql(self, info: TableInfo) -> TableInfo:
        """Our reading of the rows."""
        return replace(info, handle=self._orders.setdefault(-1, Source(self.rows))) if info.handle else info

    def for_duckdb(self, info: TableInfo, order: int) -> TableInfo:
        """The rows as they are (order 0), reversed (1), shuffled or in `ROW_ORDER`, in DuckDB's types for the table."""
        if order not in self._orders:
            places = list(range(len(self.rows)))[:: -1 if order else 1]
            if order > 1:
                random.Random(f"{info.table.path}{info.schema.names}{order}").shuffle(places)
            elif order == ROW_ORDER:
                keys = [(key.column, "descending" if key.descending else "ascending") for key in info.table.order_keys]
                places = pc.sort_indices(self.rows, keys).to_pylist()
            if self.frame is not None:
                self._orders[order] = Source(self.frame.iloc[places])
            else:
                casts = info.handle.casts if isinstance(info.handle, Source) else {}
                rows = self.rows.take(pa.array(places, pa.int64())) if order else self.rows
                self._orders[order] = Source(rows, casts=casts)
        return replace(info, handle=self._orders[order])
