"""What is left of a statement for DuckDB to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from gateway.core.text import sql_name
from gateway.sessions.local import Column, Local, Values


class Outcome(NamedTuple):
    sql: str
    values: Values = None
    return_type: str | None = None
    """Of the user's statement, where that has run already and `sql` only gives its result."""
    rowcount: int = -1


SUCCESS = Outcome("DEALLOCATE duckbq_nothing")
"""Does nothing, and says so as DuckDB does."""


def counted(count: int) -> Outcome:
    return Outcome(f'SELECT {count}::BIGINT AS "Count"', None, "changed_rows", count)


def kept(local: Local, result: Any) -> Outcome:
    """Holds a result of DuckDB's."""
    columns = [Column(name, str(type_)) for name, type_, *_ in result.description]
    return_type, rowcount = result.return_type, result.rowcount
    return named(Outcome(f"FROM {local.hold(result)}", None, return_type, rowcount), columns)


def named(outcome: Outcome, columns: Sequence[Column]) -> Outcome:
    items = ", ".join(f"#{place} AS {sql_name(column.name)}" for place, column in enumerate(columns, 1))
    return outcome._replace(sql=f"SELECT {items} FROM ({outcome.sql}\n)")
