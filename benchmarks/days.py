"""Days that research queries read from five years of daily partitions, beside sqlglot's SQL and Ibis's.

The days come from the tests' model of BigQuery's planner. They are not a bill: nothing here runs on BigQuery.
"""

from __future__ import annotations

import datetime as dt
import logging
import random
from collections.abc import Callable, Iterable
from contextlib import suppress

import duckdb
import ibis
import pyarrow as pa
import sqlglot
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify

import gateway
from benchmarks.days_queries import QUERIES
from benchmarks.harness import is_quick, print_markdown
from tests.support.bigquery_service.pruning import reads
from tests.support.bigquery_service.tables import Table

FIRST, LAST = dt.date(2021, 4, 1), dt.date(2026, 3, 31)
PARTITIONS = {"trades": "ts", "quotes": "ts", "bars": "day"}
PEERS = ("sqlglot", "Ibis")


def market() -> dict[str, pa.Table]:
    """A few rows on each of the last 90 weekdays. The model counts every day of the five years, rows or no rows."""
    chance = random.Random(1)
    days = [day for back in range(126) if (day := LAST - dt.timedelta(days=back)).weekday() < 5]

    def ticks(count: int) -> dict[str, list[object]]:
        opens = [dt.datetime.combine(day, dt.time(14, 30), dt.UTC) for day in days for _ in range(count)]
        return {
            "ts": [each + dt.timedelta(seconds=chance.uniform(0, 7200)) for each in opens],
            "symbol": ["ES", "CL"] * (len(opens) // 2),
            "size": [chance.randint(1, 500) for _ in opens],
        }

    bars = {"day": days * 2, "symbol": ["ES"] * len(days) + ["CL"] * len(days), "size": range(2 * len(days))}
    return {"trades": pa.table(ticks(4)), "quotes": pa.table(ticks(8)), "bars": pa.table(bars)}


def days_read(statements: Iterable[str], tables: dict[str, Table]) -> int:
    """Each job pays for a day of a table once, however often it scans it."""
    return sum(
        len({(read.name, day) for read in reads(sql, tables) for day in read.partitions if day.low is not None})
        for sql in statements
    )


def peer_compilers(tables: dict[str, pa.Table]) -> list[Callable[[str], str]]:
    """Each takes a query's name."""
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
    relations = {name: duckdb.from_arrow(rows) for name, rows in tables.items()}
    schema = {name: dict(zip(each.columns, map(str, each.types), strict=True)) for name, each in relations.items()}
    types = {"ts": "timestamp('UTC')", "day": "date", "symbol": "string", "size": "int64"}
    unbound = [ibis.table({column: types[column] for column in columns}, name) for name, columns in schema.items()]

    def with_sqlglot(name: str) -> str:
        tree = qualify(sqlglot.parse_one(QUERIES[name][0], "duckdb"), schema=schema, dialect="duckdb")
        return annotate_types(tree, schema=schema, dialect="duckdb").sql("bigquery")

    return [with_sqlglot, lambda name: str(ibis.to_sql(QUERIES[name][1](*unbound), dialect="bigquery"))]


def main() -> None:
    names = list(QUERIES)[:: 5 if is_quick(__doc__) else 1]
    tables = market()
    model = {
        name: Table.of(rows.schema, partition=PARTITIONS[name], days=(FIRST, LAST)) for name, rows in tables.items()
    }
    compilers = peer_compilers(tables)
    found: dict[str, list[int | str]] = {}
    with (
        gateway.connect(tables, policy="research") as local,
        gateway.connect(tables, engine="reference", policy="research", partitions=PARTITIONS) as reference,
    ):
        for name in names:
            wanted = _only_value(local.query(QUERIES[name][0]))
            result = reference.query(QUERIES[name][0])
            if not wanted or _only_value(result) != wanted:
                raise RuntimeError(f"{name}: no rows, or not DuckDB's answer")
            found[name] = [days_read((job.sql for job in result.jobs), model)]
            for compile_ in compilers:
                cell: int | str = "does not run"
                with suppress(Exception):
                    sql = compile_(name)
                    cell = "another answer" if _only_value(reference.native(sql)) != wanted else 0
                found[name].append(cell or days_read([sql], model))
    print_markdown(
        "Days read, by a model of BigQuery's planner (not a bill)",
        ["Query", "duckbq", *PEERS],
        ([name, *cells] for name, cells in found.items()),
    )
    totals = []
    for place, peer in enumerate(PEERS, 1):
        pairs = [(int(cells[0]), days) for cells in found.values() if isinstance(days := cells[place], int)]
        totals.append([peer, f"{len(pairs)} of {len(found)}", *map(sum, zip(*pairs, strict=True))])
    print_markdown("Where the peer gives DuckDB's answer", ["Peer", "Queries", "duckbq's days", "Its days"], totals)


def _only_value(result: gateway.Result) -> object:
    return result.to_arrow()[0][0].as_py()


if __name__ == "__main__":
    main()
