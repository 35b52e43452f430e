"""What a session adds to a statement that touches only local data. The target is at most 1 ms."""

from __future__ import annotations

import duckdb
import pandas

import gateway
from benchmarks.harness import best_seconds, duration, is_quick, print_markdown
from gateway.demo import market_tables

SET_UP = """
CREATE TABLE book AS SELECT range AS id, range % 7 AS desk FROM range(1000);
CREATE VIEW desks AS SELECT desk, count(*) AS n FROM book GROUP BY ALL;
CREATE MACRO twice(x) AS 2 * x;
SELECT count(*) FROM trades;
"""
weights = pandas.DataFrame({"desk": range(7), "weight": 0.5})
WORK = {
    "`execute`, a constant": lambda con: con.execute("SELECT 1").fetchall(),
    "`sql`, an aggregate": lambda con: con.sql("SELECT desk, count(*) FROM book GROUP BY ALL").fetchall(),
    "A view and a macro": lambda con: con.sql("SELECT twice(n) FROM desks").fetchall(),
    "A frame by name, to a frame": lambda con: con.sql("FROM desks JOIN weights USING (desk)").df(),
    "A chain of relations": lambda con: con.table("book").filter("id > 5").aggregate("max(id)").fetchall(),
    "UPDATE with parameters": lambda con: con.execute("UPDATE book SET desk = ? WHERE id = ?", [1, 1]).fetchall(),
    "CREATE TABLE AS": lambda con: con.execute("CREATE OR REPLACE TABLE copied AS FROM book").fetchall(),
    "CREATE VIEW": lambda con: con.execute("CREATE OR REPLACE VIEW seen AS FROM book").fetchall(),
    "SET VARIABLE": lambda con: con.execute("SET VARIABLE n = 5").fetchall(),
    "BEGIN and COMMIT": lambda con: con.begin().commit(),
    "A column named as a remote table": lambda con: con.sql("SELECT count(*) AS trades FROM book").fetchall(),
    "UPDATE with such an alias": lambda con: con.execute("UPDATE book AS trades SET desk = 1 WHERE id = 1"),
    "DESCRIBE of a remote table": lambda con: con.sql("DESCRIBE trades").fetchall(),
}


def main() -> None:
    repeats = 3 if is_quick(__doc__) else 300
    plain, tables = duckdb.connect(), market_tables()
    plain.from_arrow(tables["trades"]).create("trades")
    connections = {"DuckDB": plain, "Session": gateway.session(tables, policy="hybrid")}
    for con in connections.values():
        con.execute(SET_UP).fetchall()
    rows = []
    for name, work in WORK.items():
        best = best_seconds({who: lambda con=con, work=work: work(con) for who, con in connections.items()}, repeats)
        added = best["Session"] - best["DuckDB"]
        rows.append((name, duration(best["DuckDB"]), duration(best["Session"]), f"{added * 1000:.2f} ms"))
    print_markdown("Local statements in a session", ["Statement", "DuckDB", "Session", "Added"], rows)


if __name__ == "__main__":
    main()
