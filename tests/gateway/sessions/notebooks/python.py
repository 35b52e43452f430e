"""Notebooks that use DuckDB's Python API. Each gets a connection, and yields the values to compare."""

import contextlib
import datetime as dt
import io
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from duckdb import col

NET = "SELECT symbol, sum(size) AS net, max(ts) AS latest, min(price) AS low FROM trades GROUP BY ALL ORDER BY symbol"


def failure(work):
    try:
        work()
    except duckdb.Error as error:
        return type(error).__name__, str(error).split("\n")[0]
    return None


def habit_fetching_in_steps(con):
    """fetches: 40"""
    con.execute(NET)
    yield con.description
    yield con.fetchone()
    yield con.fetchmany(2)
    yield failure(lambda: con.sql("SELECT count(*) FROM trades").fetchall())
    yield con.fetchall()
    yield con.fetchone()
    con.execute(NET).fetchone()
    yield con.execute("SELECT count(*) FROM bars").fetchall()
    yield con.execute(NET).fetch_df_chunk().to_json()
    con.complete()
    yield list(con.sql(NET).iter_rows(2))
    yield con.sql(NET).to_dicts()


def habit_frames_out(con):
    """fetches: 50"""
    frame = con.sql(NET).df()
    yield frame.dtypes.astype(str).to_dict(), frame.to_json()
    yield con.sql(NET).pl().schema
    yield con.sql(NET).to_arrow_table()
    yield con.sql(NET).to_arrow_reader(2).read_all()
    yield pa.table(con.sql(NET))
    yield {name: str(values.dtype) for name, values in con.execute(NET).fetchnumpy().items()}
    yield con.table("trades").pl(lazy=True).filter(pl.col("trade_id") < 3).select("size").collect().to_dicts()
    yield con.sql("SELECT 1 AS a, 2 AS a, count(*) FROM trades").df().to_dict("list")


def habit_showing(con):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        con.sql(NET).show()
    yield printed.getvalue()
    yield repr(con.table("trades").limit(3))
    yield con.sql(NET)._repr_mimebundle_()
    yield len(con.table("trades")), con.table("bars").shape
    yield con.table("trades").types, "size" in con.table("trades")


def habit_row_counts(con):
    yield con.execute("CREATE TABLE t AS FROM trades WHERE side = ?", ["B"]).rowcount, con.fetchall()
    yield con.execute("UPDATE t SET size = ? WHERE symbol = ?", [1, "ES"]).rowcount
    yield con.sql("SELECT sum(size) FROM t").fetchall()
    yield con.execute("DELETE FROM t WHERE size > $most", {"most": 50}).description, con.fetchone()
    yield con.execute("ALTER TABLE t ADD x INTEGER").description, con.rowcount
    yield con.execute("SELECT count(*) FROM t; DELETE FROM t WHERE size = 1").fetchall()
    yield con.sql("DELETE FROM t WHERE size = 5; SELECT count(*) FROM t; -- the end").fetchall()
    yield con.sql("SELECT ';' FROM t LIMIT 1; DROP TABLE t;;").fetchall()


def habit_many_parameters(con):
    con.execute("CREATE TABLE t AS SELECT trade_id, symbol FROM trades")
    con.executemany("INSERT INTO t VALUES (?, ?)", [(1000 + n, f"S{n}") for n in range(50)])
    yield con.rowcount
    con.executemany("DELETE FROM t WHERE symbol = ?", [["ES"], ["S1"]])
    yield con.rowcount
    con.append("t", pd.DataFrame({"symbol": ["ZN"], "trade_id": [7]}), by_name=True)
    con.table("t").insert([8, "ZB"])
    yield con.sql("SELECT count(*), sum(trade_id), last(symbol) FROM t").fetchall()
    sql = "SELECT count(*) FROM trades WHERE price > ? AND ts < ? AND ? AND trade_id IN ? LIMIT ?"
    yield con.execute(sql, [Decimal("1.5"), dt.datetime(2026, 2, 1), True, [1, 2, 3, 50], 5]).fetchall()
    con.execute("CREATE TABLE w AS SELECT 'ES' AS symbol, 3 AS n")
    sql = "SELECT ?, count(*) FROM trades JOIN (FROM w WHERE n > ?) USING (symbol) WHERE size > ?"
    yield con.sql(sql, params=["x", 1, 4]).to_arrow_table()
    con.execute("COPY (SELECT count(*) AS n FROM trades WHERE size > ?) TO ?", [5, "n.csv"])
    yield con.read_csv("n.csv").fetchall()
    con.execute("SET VARIABLE n = (SELECT count(*) FROM trades WHERE side = ?)", ["B"])
    yield con.sql("SELECT getvariable('n')").fetchall()


def habit_relational_verbs(con):
    trades, instruments = con.table("trades"), con.table("instruments")
    yield trades.filter(col("size") > 5).project("symbol, size * 2 AS s").sum("s").fetchall()
    yield trades.join(instruments, "symbol").aggregate("sector, count(*)").order("sector").fetchall()
    joined = trades.set_alias("t").join(instruments.set_alias("i"), "t.symbol = i.symbol", "left")
    yield joined.filter("i.active").count("*").fetchall()
    symbols = trades.select("symbol").distinct()
    yield instruments.select("symbol").except_(symbols).order("symbol").fetchall()
    yield symbols.union(symbols).intersect(instruments.select("symbol")).count("*").fetchall()
    yield trades.group_by("side").agg("max(size) AS most").order("side").fetchall()
    yield trades.order("size DESC, trade_id").limit(2, 1).select("trade_id").fetchall()
    yield trades.query("t", "SELECT count(*) FROM t WHERE side = 'B'").fetchall()
    yield sorted(trades.value_counts("side").fetchall(), key=str)
    yield trades.with_columns(more=col("size") + 1).drop("note").head(2).fetchall()
    yield trades.size.max("size").fetchall()


def habit_describing_a_relation(con):
    described = con.table("trades").select("size, side").describe().fetchall()
    yield [(name, size and round(size, 6), side) for name, size, side in described]


def habit_relations_as_tables(con):
    buys = con.table("trades").filter("side = 'B'")
    buys.create("bought")
    con.sql("FROM trades WHERE side = ?", params=["S"]).insert_into("bought")
    con.table("bought").update({"size": 1}, condition="size > 5")
    yield con.sql("SELECT count(*), sum(size) FROM bought").fetchall()
    buys.create_view("buying")
    con.register("registered", buys)
    yield con.view("buying").count("*").fetchall(), con.execute("SELECT count(*) FROM registered").fetchall()
    yield con.execute("SELECT count(*) FROM buys").fetchall()
    con.execute("CREATE TABLE copied AS FROM buys")
    yield con.sql("SELECT count(*) FROM copied").fetchall()
    totals = buys.aggregate("symbol, sum(size) AS net")
    totals.write_parquet("totals.parquet")
    totals.to_csv("totals.csv")
    yield con.read_parquet("totals.parquet").join(buys, "symbol").count("*").fetchall()
    yield totals.materialize().order("symbol").fetchall()
    yield totals.map(lambda frame: frame[["net"]] * 2).sum("net").fetchall()


def habit_frames_in(con):
    weights = pd.DataFrame({"symbol": pd.Categorical(["ES", "CL"]), "weight": [0.5, np.nan]})
    since = pl.DataFrame({"symbol": ["ES"], "day": [dt.date(2026, 1, 1)]})  # noqa: F841
    ids = pa.table({"trade_id": [3, 1, 2]})  # noqa: F841
    yield con.sql(
        "SELECT w.symbol, sum(weight * size) FROM weights w JOIN trades USING (symbol) GROUP BY 1"
    ).to_arrow_table()
    yield con.execute("SELECT count(*) FROM trades t JOIN since s ON t.symbol = s.symbol AND ts >= day").fetchall()
    yield con.sql("SELECT sum(size) FROM trades WHERE trade_id IN (FROM ids)").fetchall()
    mixed = con.from_df(weights).join(con.table("trades"), "symbol")
    mixed.create_view("mixed")
    yield con.sql("SELECT count(*) FROM mixed").fetchall()
    con.execute("CREATE VIEW later AS SELECT count(*) FROM trades JOIN ids USING (trade_id)")
    yield con.sql("FROM later").fetchall()
    con.register("r", weights)
    con.unregister("r")
    yield failure(lambda: con.sql("FROM r, trades"))[0]
    trades = pd.DataFrame({"x": [1]})  # noqa: F841
    yield con.sql("SELECT count(*) FROM trades").fetchall()
    yield con.values([1, "ES"]).join(con.table("trades"), "col1 = symbol").count("*").fetchall()


def habit_cursors(con):
    con.execute("CREATE TABLE shared AS FROM trades; CREATE TEMP TABLE own AS FROM trades")
    with con.cursor() as cursor:
        yield cursor.execute("SELECT count(*) FROM shared JOIN bars USING (symbol)").fetchall()
        yield failure(lambda: cursor.execute("FROM own"))[0]
        cursor.begin()
        cursor.execute("DELETE FROM shared WHERE side = 'B'")
        yield con.sql("SELECT count(*) FROM shared").fetchall()
        cursor.commit()
    yield con.sql("SELECT count(*) FROM shared").fetchall()
    con.begin().execute("DELETE FROM own").rollback().commit()
    yield con.sql("SELECT count(*) FROM own").fetchall()


def habit_errors(con):
    """fetches: 100"""
    yield failure(lambda: con.sql("SELECT sise FROM trades"))
    yield failure(lambda: con.execute("SELECT count(*) FROM trade"))
    yield failure(lambda: con.table("nope"))
    yield failure(lambda: con.execute("SELECT ? FROM trades", [1, 2]))[0]
    try:
        con.sql("SELECT sum((symbol || 'x')::INTEGER) FROM trades").fetchall()
    except duckdb.ConversionException:
        yield "conversion"
    con.execute("CREATE TABLE t (id BIGINT PRIMARY KEY); INSERT INTO t SELECT trade_id FROM trades")
    yield failure(lambda: con.execute("INSERT INTO t VALUES (1)"))
    yield failure(lambda: con.execute("INSERT INTO t SELECT NULL FROM trades"))
    yield failure(lambda: con.execute("CREATE TABLE u AS FROM trades; SELEC 1"))[0]
    yield con.sql("SELECT count(*) FROM u").fetchall()


def habit_python_functions(con):
    """fetches: 10"""
    con.create_function("twice", lambda n: 2 * n, ["BIGINT"], "BIGINT")
    con.execute("CREATE TABLE doubled AS SELECT symbol, twice(count(*)) AS n FROM trades GROUP BY symbol")
    yield con.sql("SELECT sum(n * size) FROM doubled JOIN trades USING (symbol)").fetchall()
    con.remove_function("twice")
    yield failure(lambda: con.sql("SELECT twice(size) FROM trades"))[0]


def habit_explaining(con):
    yield con.sql("EXPLAIN SELECT count(*) FROM trades").columns
    yield bool(con.table("trades").count("*").explain())
    yield con.execute("EXPLAIN SELECT 1 AS trades").fetchall()
    con.execute("EXPLAIN ANALYZE CREATE TABLE t AS FROM trades").fetchall()
    yield con.sql("SELECT count(*) FROM t").fetchall()


def habit_ranked_categories(con):
    tiers = pd.Categorical(["low", "high", "mid"], categories=["low", "mid", "high"])
    universe = pd.DataFrame({"symbol": ["ES", "CL", "AAPL"], "tier": tiers})  # noqa: F841
    sql = "SELECT tier, median(size) FROM trades JOIN universe USING (symbol) WHERE tier <> ? GROUP BY ALL"
    yield con.execute(f"{sql} ORDER BY tier DESC LIMIT ?", ["mid", 1]).fetchall()
    yield con.execute(f"{sql} ORDER BY tier", ["none"]).fetchall()
    yield con.sql("FROM trades JOIN universe USING (symbol)").aggregate("tier, count(*)").order("tier").fetchall()
