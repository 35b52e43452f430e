"""The rows under comparison, and the queries that read them under one cap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import transpiler
from gateway import Gateway, Result
from gateway.checks.allowance import Allowance
from gateway.checks.diff.columns import Pair
from gateway.render.display import shown_rows

if TYPE_CHECKING:
    from transpiler import Policy


@dataclass(frozen=True)
class Side:
    gateway: Gateway
    select: str
    """Its compared columns, as c0, c1 and so on. The key's come first."""
    tables: Mapping[str, Any] = field(default_factory=dict)
    is_own: bool = False
    """Whether it reads only `tables`, locally, and holds none of the user's SQL."""

    def where(self, condition: str) -> Side:
        return replace(self, select=f"FROM ({self.select}) WHERE {condition}")


def selecting(pairs: Sequence[Pair], side: int, table: str, where: str | None) -> str:
    columns = ", ".join(f"{pair.value(side)} AS c{index}" for index, pair in enumerate(pairs))
    # The condition reads the table's own columns, one of which may be called c0.
    return f"SELECT {columns} FROM " + (f"(FROM {table} WHERE {where})" if where else table)


def policy_for(gateway: Gateway) -> Policy:
    """Local rows never meet BigQuery, so they may have types that it lacks."""
    return transpiler.HYBRID if gateway.engine == "embedded" else transpiler.CHECKING


class Queries:
    def __init__(self, max_bytes: int) -> None:
        self.allowance = Allowance(max_bytes)
        self.rows_fetched = 0

    def start(self, sql: str, *sides: Side) -> Result:
        """On the connection that the sides share."""
        gateway = sides[0].gateway
        tables = {name: table for side in sides for name, table in side.tables.items()}
        if all(side.is_own for side in sides):
            return gateway.query_own(sql, tables)
        return self.allowance.query(gateway, sql, tables=tables, policy=policy_for(gateway))

    def rows(self, sql: str, *sides: Side) -> list[tuple[Any, ...]]:
        """With values as a report shows them."""
        with self.start(sql, *sides) as result:
            rows = shown_rows(result.to_arrow())
        self.rows_fetched += len(rows)
        return rows
