"""The GoogleSQL reads as a person's would, and reads no more of a table than it must."""

import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

import gateway
import parity_fixtures
from transpiler import Table, TranspilationError, Transpiler


def filters_at_scans(sql):
    """The WHERE clause of each SELECT that reads a fixture table."""
    found = {}
    for table in sqlglot.parse_one(sql, "bigquery").find_all(exp.Table):
        if table.name in parity_fixtures.schemas():
            where = table.parent_select.args.get("where")
            found.setdefault(table.name, []).append(where.this.sql("bigquery") if where else "")
    return found


def test_a_plain_group_by_is_one_select_with_the_users_aliases():
    tables = {"MarketTick": Table(parity_fixtures.schemas()["MarketTick"], path="my-project.ticks.raw")}
    sql = """SELECT instrument_id AS instrument, count(*) AS ticks, sum(bid_size) AS depth FROM markettick
             WHERE level = 1 GROUP BY ALL HAVING max(level) > 0 ORDER BY ticks DESC LIMIT 5"""
    assert Transpiler(tables).transpile(sql).sql == (
        "SELECT\n  instrument_id AS instrument,\n  COUNT(*) AS ticks,\n  SUM(bid_size) AS depth\n"
        "FROM `my-project.ticks.raw`\nWHERE level = 1\nGROUP BY instrument_id\nHAVING MAX(level) > 0\n"
        "ORDER BY ticks DESC\nLIMIT 5"
    )


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("SELECT count(*) FROM fills", {"fills": ()}),
        (
            "WITH every AS (SELECT *, qty * 2 AS twice FROM fills) SELECT id FROM every WHERE side = 'B'",
            {"fills": ("id", "side")},
        ),
        (
            "SELECT id FROM (FROM fills ASOF JOIN quotes USING (symbol, ts))",
            {"fills": ("id", "ts", "symbol"), "quotes": ("ts", "symbol")},
        ),
        ("SELECT id FROM fills WHERE EXISTS (SELECT * FROM quotes)", {"fills": ("id",), "quotes": ()}),
    ],
)
def test_unused_columns_are_not_read(research, sql, columns):
    query = research.transpile(sql)
    assert {scan.path: scan.columns for scan in query.scans} == columns
    assert "price" not in query.sql


@pytest.mark.parametrize(
    ("table", "condition", "emitted"),
    [
        ("days", "day >= DATE '2026-02-08' - INTERVAL 7 DAY", "day >= DATE '2026-02-01'"),
        ("days", "day > TIMESTAMP '2026-02-01 09:30:00'", "day >= DATE '2026-02-02'"),
        ("MarketTick", "timestamp_ns > 1.7e18", "timestamp_ns >= 1700000000000000129"),
        ("MarketTick", "2.5 >= bid_size", "bid_size < 3"),
        ("fills", "qty IN (5.0, 10.0)", "qty IN (5, 10)"),
        ("fills", "ts >= DATE '2026-03-08'", "ts >= TIMESTAMP '2026-03-08 00:00:00+00:00'"),
        ("fills", "ts::DATE <= '2026-03-08'", "ts < TIMESTAMP '2026-03-09 00:00:00+00:00'"),
    ],
)
def test_a_cast_moves_to_the_constants_side(strict, fixtures, table, condition, emitted):
    sql = f"SELECT count(*) FROM {table} WHERE {condition}"
    query = strict.transpile(sql)
    assert query.sql.endswith(f"WHERE {emitted}")
    assert query.scans[0].pruning_columns == (emitted.split()[0],)
    assert fixtures().parity(sql).outcome == "same"


@pytest.mark.parametrize(
    ("sql", "reached"),
    [
        ("SELECT * FROM (SELECT symbol, sum(qty) FROM fills GROUP BY 1) WHERE symbol = 'ES'", ["fills"]),
        (
            "SELECT * FROM (SELECT symbol, rank() OVER (PARTITION BY symbol ORDER BY qty) FROM fills) WHERE symbol = 'ES'",
            ["fills"],
        ),
        (
            "SELECT * FROM (SELECT symbol FROM fills UNION SELECT symbol FROM quotes) WHERE symbol = 'ES'",
            ["fills", "quotes"],
        ),
        (
            "SELECT id, sector FROM fills f LEFT JOIN products p USING (symbol) WHERE f.symbol = 'ES'",
            ["fills", "products"],
        ),
        (
            "SELECT id, bid FROM fills f ASOF JOIN quotes q USING (symbol, ts) WHERE f.symbol = 'ES'",
            ["fills", "quotes"],
        ),
        (
            "WITH t AS (SELECT symbol, side, sum(qty) n FROM fills GROUP BY ALL) SELECT a.n - b.n FROM t a JOIN t b USING (symbol) WHERE a.symbol = 'ES'",
            ["fills"],
        ),
        ("SELECT id FROM fills f WHERE symbol = 'ES' AND EXISTS (FROM quotes q WHERE q.ts > f.ts)", ["fills"]),
        ("SELECT tag FROM days, unnest(tags) u(tag) WHERE symbol = 'ES'", ["days"]),
        (
            "SELECT * FROM (SELECT DISTINCT ON (symbol) symbol, id FROM fills ORDER BY id) WHERE symbol = 'ES'",
            ["fills"],
        ),
    ],
)
def test_each_filter_reaches_the_scan_that_it_restricts(research, fixtures, sql, reached):
    filters = filters_at_scans(research.transpile(sql).sql)
    for table in reached:
        assert filters[table]
        assert all("symbol = 'ES'" in where for where in filters[table])
    assert fixtures().parity(sql).outcome == "same"


def test_asof_is_one_sort_and_keeps_earlier_quotes(research):
    sql = "SELECT id, bid FROM fills f ASOF JOIN quotes q USING (symbol, ts) WHERE f.ts BETWEEN '2026-03-08' AND '2026-03-09'"
    emitted = research.transpile(sql).sql
    assert "JOIN" not in emitted
    assert emitted.count(" OVER ") == 1
    (on_quotes,) = filters_at_scans(emitted)["quotes"]
    assert "ts <= " in on_quotes
    assert "ts >= " not in on_quotes


def test_an_unsupported_column_blocks_only_the_queries_that_read_it():
    schema = pa.schema({"id": pa.int64(), "area": pa.string(), "lookup": pa.map_(pa.string(), pa.int64())})
    transpiler = Transpiler({"places": Table(schema, unsupported={"area": "GEOGRAPHY has no counterpart"})}, "research")
    assert transpiler.transpile("SELECT id FROM (SELECT * FROM places)").sql == "SELECT id\nFROM places"
    for column, named in [("area", "GEOGRAPHY"), ("lookup", "MAP")]:
        with pytest.raises(TranspilationError, match=named):
            transpiler.transpile(f"SELECT id FROM places WHERE {column} IS NULL")


@pytest.mark.parametrize("name", ["ticks", "a b", "t1", "step1"])
def test_a_column_can_have_its_tables_name(name):
    with gateway.connect({name: pa.table({name: [1, 2]})}, policy="research") as connection:
        assert connection.parity(f'SELECT "{name}" + 1 FROM (SELECT "{name}" FROM "{name}" LIMIT 5)').outcome == "same"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT [upper(tag) || '!' FOR tag IN tags] FROM days",
        "SELECT list(round(price, 2) ORDER BY id) FILTER (price > 0) FROM fills",
        "SELECT list(side ORDER BY id) FROM fills WHERE side IN ('B', 'S')",
        "SELECT list(symbol ORDER BY id) FROM fills JOIN products USING (symbol)",
    ],
)
def test_a_list_that_cannot_hold_null_is_returned_as_it_is(research, sql):
    assert pa.types.is_list(research.transpile(sql).schema[0].type)


def test_a_query_that_is_sorted_by_a_constant_stays_sorted(research):
    assert "ORDER BY" in research.transpile("SELECT 1 AS one FROM fills ORDER BY one").sql
