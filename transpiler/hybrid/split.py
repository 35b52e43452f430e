"""A query in two halves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import duckdb
import pyarrow as pa

from transpiler.errors import DECLARE_ROW_ORDER, TranspilationError
from transpiler.hybrid.database import open_database
from transpiler.lowering.lowered import no_order
from transpiler.query import Query

Sending = Literal["parts", "rows", "bare rows"]
"""What BigQuery is asked for: the largest parts, or as a last resort each table's filtered rows. Bare rows are filtered
only by comparisons of a column with a constant, which cannot fail."""


@dataclass(frozen=True)
class Part:
    """Rows that the local SQL reads from a table of its DuckDB."""

    empty: str
    """The statement that leaves that table in place, with no rows."""
    fill: str
    """The statement that inserts the rows of the view `__duckbq_rows(v0, v1, ...)`. An ORDER BY may follow it."""
    remove: str
    query: Query | None = None
    """What BigQuery runs."""
    rows: pa.Table | None = None
    """Else the rows of a frame."""


@dataclass(frozen=True)
class Split:
    parts: tuple[Part, ...]
    local_sql: str | None
    """None if the one part is the answer."""
    schema: pa.Schema
    sending: Sending = "parts"
    is_rewritten: bool = False
    """If not, the local SQL, or else the one part, is the user's own query and takes their parameters."""
    refusals: tuple[TranspilationError, ...] = ()
    """Why BigQuery does not run it all."""
    draws: tuple[str, ...] = ()
    """Its estimates, samples and random numbers, which have no single answer."""
    reads_clock: bool = False
    order_reader: str | None = None
    """What, in the local SQL, may follow the order of rows that arrive in none."""
    needs_one_thread: bool = False
    """Only on one thread does DuckDB's `first(x)` meet the rows in their order."""
    setup: tuple[str, ...] = ()
    """Statements that give a new DuckDB the query's tables, views and macros."""

    @classmethod
    def whole(cls, query: Query) -> Split:
        return cls((Part("", "", "", query),), None, query.schema)

    @property
    def queries(self) -> list[Query]:
        return [part.query for part in self.parts if part.query]

    def open(self, **settings: str | int) -> duckdb.DuckDBPyConnection:
        """A DuckDB for the local SQL, which can read no file."""
        return open_database(self.setup, **settings)


def row_order_needed(split: Split) -> TranspilationError:
    """The refusal for when `order_reader` does follow the order."""
    for refusal in split.refusals:
        if refusal.lacks_order and DECLARE_ROW_ORDER in (refusal.hint or ""):
            return refusal
    refusal = no_order(split.order_reader or "", f"give it an order of its own, or {DECLARE_ROW_ORDER}")
    refusal.annotate("")
    return refusal
