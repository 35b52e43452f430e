"""Queries ten times the usual size, in each way that a query grows. Fails on another answer, or on a steep time."""

# ruff: noqa: E501
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

import gateway
from tests.stress.targets import assert_same, targets


def each(count, template, separator=", "):
    return separator.join(template.format(n=n, before=n - 1) for n in range(1, count + 1))


# The size, and the query of a size, with its parameters if it has any.
SHAPES = {
    "columns": (2000, lambda n: f"SELECT {each(n, 'size + {n} AS c{n}')} FROM trades WHERE id < 3"),
    "aggregates": (1000, lambda n: f"SELECT symbol, {each(n, 'sum(size * {n})')} FROM trades WHERE id < 9 GROUP BY 1"),
    "windows": (200, lambda n: f"SELECT {each(n, 'lag(price, {n}) OVER (ORDER BY id)')} FROM trades WHERE id < 9"),
    "joins": (60, lambda n: f"SELECT sum(t{n}.size) FROM trades t0 {each(n, 'JOIN trades t{n} ON t{n}.id = t{before}.id', ' ')}"),
    "CTEs": (100, lambda n: f"WITH c0 AS (FROM trades), {each(n, 'c{n} AS (SELECT id, size + 1 AS size FROM c{before} WHERE id <> {n})')} FROM c{n}"),
    "unions": (300, lambda n: each(n, "SELECT {n} AS n, max(price) FROM trades WHERE size < {n}", " UNION ALL ")),
    "subqueries": (100, lambda n: f"SELECT id, {each(n, '(SELECT max(bid) + {n} FROM quotes)')} FROM trades WHERE id < 3"),
    "branches of a CASE": (200, lambda n: f"SELECT CASE {each(n, 'WHEN size = {n} THEN price + {n}', ' ')} END FROM trades"),
    "conditions": (1000, lambda n: f"SELECT id FROM trades WHERE {each(n, '(id = {n} AND size > {before})', ' OR ')}"),
    "items of an IN list": (20_000, lambda n: f"SELECT id FROM trades WHERE id * 7 IN ({each(n, '{n}1')})"),
    "rows of VALUES": (10_000, lambda n: f"SELECT sum(size * w) FROM trades JOIN (VALUES {each(n, '({n}, {before})')}) v(id, w) USING (id)"),
    "parameters": (2000, lambda n: (f"SELECT id FROM trades WHERE id IN ({each(n, '?')})", list(range(0, 3 * n, 3)))),
    "items of a list parameter": (100_000, lambda n: ("SELECT id FROM trades WHERE id IN ?", [list(range(0, 3 * n, 3))])),
    "characters of comments": (900_000, lambda n: "-- a line of commentary on it\n" * (n // 30) + "SELECT id FROM trades"),
}  # fmt: skip
_STEEP = 30
"""The most that ten times the size may multiply the time by, unless that is short anyway."""


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def measure(name, size, seconds_at):
    usual, large = seconds_at(size // 10), seconds_at(size)
    print(f"{size:,} {name}: {large:.2f} s of CPU, against {usual:.2f} s for a tenth", flush=True)
    return (
        [] if large < max(1, _STEEP * usual) else [f"{name}: ten times the size took {large / usual:.0f} times as long"]
    )


def query_seconds(connections, plain, query):
    """Of the transpile. The answer is then checked on each engine."""
    sql, parameters = query if isinstance(query, tuple) else (query, None)
    _, seconds = timed(lambda: connections[0].transpile(sql, parameters, encode=True))
    wanted = plain.sql(sql, params=parameters).to_arrow_table()
    for gw in connections:
        assert_same(wanted, gw.query(sql, parameters).to_arrow(), sql)
    return seconds


def folder_seconds(count):
    def ask():
        with gateway.session(folder, policy="research") as con:
            assert con.sql(f"FROM t1 UNION ALL FROM t{count - 1}").fetchall() == [(1,), (count - 1,)]
            assert len(con.sql("SHOW TABLES").fetchall()) == count + 1  # numbered files are also one table

    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            parquet.write_table(pa.table({"n": [number]}), Path(folder, f"t{number}.parquet"))
        return timed(ask)[1]


def view_seconds(found, count):
    script = each(count, "CREATE VIEW v{n} AS SELECT id, size + 1 AS size FROM v{before} WHERE id <> {n}", ";")
    with found.session("reference", policy="research") as con, found.plain() as plain:
        for connection in (con, plain):
            connection.execute(f"CREATE VIEW v0 AS FROM trades; {script}")
        got, seconds = timed(lambda: con.sql(f"FROM v{count}").to_arrow_table())
        assert_same(plain.sql(f"FROM v{count}").to_arrow_table(), got, script)
    return seconds


def main(names):
    with targets() as found, found.plain() as plain, found.connect("embedded") as a, found.connect("reference") as b:
        cases = {
            name: (size, lambda n, query=query: query_seconds((a, b), plain, query(n)))
            for name, (size, query) in SHAPES.items()
        }
        cases["tables in a folder"] = 1000, folder_seconds
        cases["views on views"] = 50, lambda n: view_seconds(found, n)
        return [fault for name in names or cases for fault in measure(name, *cases[name])]


if __name__ == "__main__":
    sys.exit("\n".join(main(sys.argv[1:])) or None)
