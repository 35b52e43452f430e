"""Tiebreaks and row orders, on the embedded engine and on the reference engine."""

from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow as pa
import pytest

import gateway
from transpiler import OrderKey, Table, TranspilationError, Transpiler

ROWS = pa.table(
    {
        "id": [1, 2, 3, 4, 5, 6, 7],
        "ts": [10, 10, 10, 20, 20, 30, None],
        "k": ["a", "b", "a", "b", "a", "b", "a"],
        "x": [None, 14.0, 12.0, None, 11.0, None, 9.0],
    }
)
SHUFFLED = ROWS.take([4, 1, 6, 0, 3, 5, 2])


def duck(sql, rows=ROWS, zone="UTC"):
    with duckdb.connect(config={"threads": 1}) as con:
        con.register("incoming", rows).execute(f"CREATE TABLE t AS FROM incoming; SET TimeZone = '{zone}'")
        return con.sql(sql).fetchall()


def connections(**settings):
    return [
        gateway.connect({"t": SHUFFLED}, policy="research", engine=engine, **settings)
        for engine in ("embedded", "reference")
    ]


@pytest.fixture(scope="module")
def in_order():
    return connections(row_order={"t": "id"})


@pytest.fixture(scope="module")
def settled():
    return connections(tiebreak={"t": "id"})


@pytest.mark.parametrize(
    "sql",
    [
        "FROM t",
        "SELECT x FROM t WHERE k = 'a' LIMIT 2 OFFSET 1",
        "SELECT id FROM t LIMIT 50%",
        "SELECT k, first(x), last(x), any_value(x), list(x), string_agg(id, '-') FROM t GROUP BY k ORDER BY k",
        "SELECT row_number() OVER (), lag(x) OVER (), sum(x) OVER (ROWS 1 PRECEDING), last_value(x) OVER () FROM t",
        "SELECT id, lead(id) OVER (PARTITION BY k), any_value(x) OVER (PARTITION BY k) FROM t ORDER BY id",
        "FROM (SELECT DISTINCT ON (k) k, id FROM t) ORDER BY k",
        "SELECT list(id) FROM t WHERE id NOT IN (SELECT id FROM t WHERE x > 11) AND x < (SELECT max(x) FROM t)",
        "SELECT list(id) FROM (FROM t WHERE k = 'b' UNION ALL FROM t WHERE k = 'a')",
        "WITH c AS (SELECT unnest([id, -id]) AS n FROM t) SELECT list(n) FROM c",
    ],
)
def test_a_row_order_gives_the_answer_of_the_file(in_order, sql):
    for gw in in_order:
        assert list(gw.query(sql).rows()) == duck(sql), gw.engine
        assert not gw.transpile(sql, encode=True).ties


@pytest.mark.parametrize("function", ["first_value(x{})", "last_value(x{})", "nth_value(x, 2{})"])
@pytest.mark.parametrize("nulls", ["", " IGNORE NULLS"])
def test_a_tiebreak_orders_the_rows_of_a_range_frame_and_keeps_its_peers(settled, function, nulls):
    frames = [
        "UNBOUNDED PRECEDING AND CURRENT ROW",
        "CURRENT ROW AND UNBOUNDED FOLLOWING",
        "CURRENT ROW AND CURRENT ROW",
    ]

    def query(inner):
        calls = (f"{function.format(inner + nulls)} OVER (ORDER BY ts RANGE BETWEEN {frame})" for frame in frames)
        return f"SELECT {', '.join(calls)} FROM t ORDER BY id"

    for gw in settled:
        assert list(gw.query(query("")).rows()) == duck(query(" ORDER BY ts, id")), gw.engine


@pytest.mark.parametrize(
    ("sql", "spelled_out"),
    [
        ("SELECT id FROM t ORDER BY ts DESC{}", ", id"),
        ("SELECT id FROM t ORDER BY k{} LIMIT 2 OFFSET 1", ", id"),
        ("SELECT sum(id) FROM (FROM t ORDER BY k{} LIMIT 2)", ", id"),
        ("SELECT k, any_value(x{}) FROM t GROUP BY k ORDER BY k", " ORDER BY id"),
        ("SELECT any_value(x{}) OVER () FROM t", " ORDER BY id"),
        ("SELECT ts FROM t GROUP BY ts ORDER BY count(*) % 2{} LIMIT 2", ", ts"),
        ("SELECT id, n FROM t, (VALUES (5), (4)) v(n) ORDER BY k{} LIMIT 3", ", id, n DESC"),
        ("FROM (SELECT id FROM t UNION SELECT ts FROM t) ORDER BY id % 2{} LIMIT 4", ", id"),
        ("SELECT (SELECT id FROM t u WHERE u.k = t.k ORDER BY ts{} LIMIT 1) FROM t ORDER BY id", ", id"),
    ],
)
def test_a_tiebreak_settles(settled, sql, spelled_out):
    for gw in settled:
        assert list(gw.query(sql.format("")).rows()) == duck(sql.format(spelled_out)), gw.engine
        assert not gw.explain(sql.format("")).ties


def test_a_tiebreak_leaves_the_group_that_a_frame_excludes(settled):
    sql = "SELECT count(*) OVER (ORDER BY ts ROWS BETWEEN 9 PRECEDING AND 9 FOLLOWING EXCLUDE GROUP) FROM t ORDER BY id"
    for gw in settled:
        assert list(gw.query(sql).rows()) == duck(sql)


@pytest.mark.parametrize("test", ["id IN (SELECT id FROM t)", "NOT EXISTS (FROM t u WHERE u.id = s.ts)"])
def test_an_order_survives_a_subquery_in_where(test):
    for gw in connections():
        sql = f"SELECT id FROM (FROM t ORDER BY id DESC) s WHERE {test}"
        assert gw.transpile(sql).ordered
        assert gw.engine == "embedded" or [id_ for (id_,) in gw.query(sql).rows()] == [7, 6, 5, 4, 3, 2, 1]


def test_open_ties_are_listed():
    gw = connections()[0]
    explained = gw.explain("SELECT lag(x) OVER (ORDER BY ts) FROM t ORDER BY k")
    assert explained.ties == ("lag (by ts)", "ORDER BY (by k)")
    assert "Ties can change: lag (by ts)" in repr(explained)
    assert gw.explain("SELECT k, rank() OVER (ORDER BY count(*)) FROM t GROUP BY k ORDER BY k").ties == ()


def test_the_hint_names_row_order_only_where_it_helps():
    gw = connections()[0]
    for sql, helps in [("SELECT first(x) FROM t", True), ("SELECT first(t.x) FROM t JOIN t u USING (k)", False)]:
        with pytest.raises(TranspilationError) as refusal:
            gw.query(sql)
        assert ("row_order" in refusal.value.hint) == helps


def test_a_tiebreak_is_no_row_order(settled):
    for sql in ("SELECT first(x) FROM t", "SELECT list(x) FROM t", "SELECT lag(x) OVER () FROM t"):
        with pytest.raises(TranspilationError, match="order of rows"):
            settled[0].query(sql)


def test_a_row_order_may_descend_and_must_name_columns():
    for gw in connections(row_order={"t": ["K desc", "id"]}):
        assert list(gw.query("SELECT list(id) FROM t").rows()) == [([2, 4, 6, 1, 3, 5, 7],)]
    with pytest.raises(gateway.BadInputError, match="row_order: t has no column seq"):
        connections(row_order={"t": ["seq"]})[0].query("FROM t")


def test_a_frame_keeps_its_order():
    for gw in connections():
        assert list(gw.query("SELECT list(id) FROM f", tables={"f": SHUFFLED}).rows()) == [([5, 2, 7, 1, 4, 6, 3],)]


def test_hidden_columns_order_the_rows_and_do_not_show():
    order = OrderKey("ts", descending=True, nulls_first=True), "id"
    transpiler = Transpiler({"t": Table(ROWS.schema, row_order=order, hidden=("id", "ts"))}, "research")
    assert duck(transpiler.transpile("FROM t LIMIT 3").duckdb_sql) == [("a", 9.0), ("b", None), ("b", None)]
    assert duck(transpiler.transpile("SELECT max(COLUMNS(*)) FROM t").duckdb_sql) == [("b", 14.0)]
    with pytest.raises(TranspilationError, match="not found"):
        transpiler.transpile("SELECT id FROM t")


@pytest.mark.parametrize(
    "cap", ["a.ts - b.ts < INTERVAL 80 MINUTE", "epoch(a.ts - b.ts) <= 4200", "date_diff('minute', b.ts, a.ts) < 80"]
)
def test_an_asof_tolerance_holds_across_a_clock_change(cap):
    start = datetime(2026, 11, 1, 3, tzinfo=UTC)
    rows = pa.table({"id": range(6), "ts": [start + timedelta(minutes=m) for m in (0, 70, 170, 185, 280, 350)]})
    sql = f"SELECT a.id, b.id FROM t a ASOF LEFT JOIN t b ON a.ts > b.ts AND {cap} ORDER BY 1"
    with gateway.connect({"t": rows}, policy="research", engine="reference", time_zone="America/New_York") as gw:
        assert list(gw.query(sql).rows()) == duck(sql, rows, "America/New_York")
        with pytest.raises(TranspilationError, match="AsOfJoin"):
            gw.query("FROM t a ASOF JOIN t b ON a.ts > b.ts AND a.ts - b.ts < INTERVAL 1 DAY")
