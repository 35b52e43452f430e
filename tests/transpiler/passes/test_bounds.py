"""Each case gives DuckDB's rows, from no more days than it needs."""

import datetime as dt
import random
from functools import cache

import duckdb
import pyarrow as pa
import pytest

import gateway
from tests.fuzzing import bounds as fuzzing
from transpiler import RESEARCH, Table, TranspilationError, Transpiler, passes
from transpiler.ir import relations as rel
from transpiler.passes.bounds import add_bounds, known_range, scans_bounded_by
from transpiler.pipeline import checked, to_googlesql

NEW_YORK = "America/New_York"
CHANCE = random.Random(1)
TABLES = fuzzing.tables_of(lambda: fuzzing.moments(CHANCE, 120, fuzzing.DAYS + ["2025-03-09"] * 6), CHANCE)
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
ALL = None


@cache
def transpiler(zone="UTC"):
    tables = {name: Table(rows.schema, partition="t") for name, rows in TABLES.items()}
    return Transpiler(tables, "research", time_zone=zone)


@pytest.fixture(scope="module")
def connect():
    return cache(lambda zone: gateway.connect(TABLES, policy="research", time_zone=zone, partitions=fuzzing.PARTITIONS))


def day_number(value):
    return value // 86_400_000_000 if isinstance(value, int) else value.toordinal()


def days_read(query, table):
    scans = [scan for scan in query.scans if scan.path == table]
    ranges = [each for scan in scans for each in scan.ranges or ()]
    if any(scan.ranges is None for scan in scans) or any(None in each for each in ranges):
        return ALL
    return len({day for low, high in ranges for day in range(day_number(low), day_number(high) + 1)})


def check(connect, sql, table, days, zone):
    assert days_read(transpiler(zone).transpile(sql), table) == days
    verdict = connect(zone).parity(sql)
    assert verdict.outcome == "same", verdict.detail
    assert verdict.rows or days == 0


@pytest.mark.parametrize(
    ("table", "condition", "in_utc", "in_new_york"),
    [
        ("trades", "t::DATE = '2025-03-09'", 1, 2),
        ("trades", "date_trunc('day', t) IN ('2025-03-09', '2025-11-02')", 2, 4),
        ("trades", "date_trunc('week', t) = '2024-12-30'", 7, 8),
        ("trades", "time_bucket(INTERVAL 1 MONTH, t) = '2025-03-01 00:00+00'", 31, 31),
        ("trades", "(t AT TIME ZONE 'Asia/Tokyo')::DATE = '2025-03-09'", 2, 2),
        ("trades", "(t + INTERVAL 1 MONTH)::DATE = '2025-02-28'", 4, 5),
        ("trades", "epoch(t) >= 1741478400 AND epoch_ms(t) < 1741564799999", 1, 1),
        ("trades", "strftime(t, '%Y-%m-%d') LIKE '2025-03%'", 31, 32),
        ("trades", "strftime(t, '%Y%m%d')::INT = 20250309", 1, 2),
        ("trades", "left(t::VARCHAR, 10) = '2025-03-09'", 1, 2),
        ("trades", "strftime(t, '%d/%m/%Y') = '09/03/2025'", ALL, ALL),
        ("trades", "year(t) = 2025 AND month(t) IN (1, 3)", 62, 64),
        ("trades", "year(t) * 100 + month(t) BETWEEN 202412 AND 202501", 62, 63),
        ("trades", "(isoyear(t), week(t)) = (2025, 1)", 7, 8),
        ("trades", "month(t) = 3", ALL, ALL),
        ("trades", "strftime('%Y-%m-%d', t::DATE) = '2025-03-09'", 1, 2),
        ("trades", "strftime(t, '%Y') = '2025' AND strftime(t, '%m') = '03'", 31, 32),
        ("trades", "strftime(t, '%G-W%V') = '2025-W01'", 7, 8),
        ("trades", "t::DATE = '2025-03-09' OR k = 'a'", ALL, ALL),
        ("trades", "t::DATE = '2025-03-09' OR t IS NULL", 1, 2),
        ("trades", "year(t) = 2025 AND strftime(t, '%Y') = '2020'", 0, 0),
        ("bars", "DATE '2025-03-10' - t BETWEEN 0 AND 5", 6, 6),
        ("bars", "t IN (SELECT unnest(['2025-03-09', '2025-11-02'])::DATE)", 2, 2),
        ("bars", "t = (SELECT max(d) FROM (VALUES (DATE '2020-01-01'), (DATE '2025-03-09')) x(d))", 1, 1),
        ("logs", "date_diff('day', t, TIMESTAMP '2025-03-10') BETWEEN 0 AND 2", 3, 3),
        ("wire", "make_timestamp(t)::DATE = '2025-03-09'", 1, 1),
        ("wire", "t // 86400000000 = 20156", 1, 1),
    ],
)
def test_through_functions(connect, table, condition, in_utc, in_new_york):
    for zone, days in (("UTC", in_utc), (NEW_YORK, in_new_york)):
        check(connect, f"SELECT v FROM {table} WHERE {condition}", table, days, zone)


DAY = "t::DATE = '2025-03-09'"
ONE_DAY = f"(SELECT * FROM trades WHERE {DAY}) a"
BAND = "a.k = b.k AND b.t BETWEEN a.t - INTERVAL 1 HOUR AND a.t"
ASOF = "JOIN quotes b ON a.k = b.k AND a.t >= b.t"
CLOSE = "a.t - b.t < INTERVAL 1 HOUR"


@pytest.mark.parametrize(
    ("sql", "days"),
    [
        (f"FROM (SELECT date_trunc('hour', t) AS t, count(*) FROM quotes GROUP BY 1) WHERE {DAY}", 1),
        (f"FROM (SELECT t, count(*) FROM quotes GROUP BY ROLLUP (t)) WHERE {DAY}", 1),
        (f"FROM (SELECT t, count(*) FROM quotes GROUP BY ROLLUP (t)) WHERE {DAY} OR t IS NULL", ALL),
        ("FROM (SELECT k, max(t) AS t, count(*) FROM quotes GROUP BY 1) WHERE t::DATE = '2025-11-03' OR k = 'a'", ALL),
        (f"SELECT count(*) FILTER ({DAY}), sum(CASE WHEN t::DATE = '2025-01-01' THEN v END) FROM quotes", 2),
        (f"FROM (SELECT min(t) AS t, count(*) FROM quotes GROUP BY date_trunc('hour', t)) WHERE {DAY}", 1),
        (f"SELECT t FROM {ONE_DAY} INTERSECT SELECT t FROM quotes", 1),
        (
            "WITH w(a, z) AS (VALUES (DATE '2018-02-17', DATE '2018-02-18'), (DATE '2025-03-09', DATE '2025-03-11'))"
            " SELECT (SELECT count(*) FROM quotes WHERE t::DATE BETWEEN a AND z) FROM w",
            5,
        ),
        (f"SELECT count(*) FILTER ({DAY}), count(*) FROM quotes", ALL),
        (f"FROM (SELECT t, count(*) OVER (PARTITION BY date_trunc('month', t)) FROM quotes) WHERE {DAY}", 31),
        (f"FROM (SELECT t, count(*) OVER (ORDER BY t RANGE INTERVAL 2 DAY PRECEDING) FROM quotes) WHERE {DAY}", 3),
        (f"FROM (SELECT t, lag(v) OVER (ORDER BY t) FROM quotes) WHERE {DAY}", ALL),
        (f"FROM (SELECT t FROM quotes ORDER BY t LIMIT 100) WHERE {DAY}", ALL),
        (f"FROM (SELECT t FROM trades UNION SELECT t + INTERVAL 1 DAY FROM quotes) WHERE {DAY}", 1),
        (f"WITH q AS (FROM quotes) SELECT v FROM q WHERE {DAY} UNION ALL SELECT v FROM q WHERE year(t) = 2018", 366),
        (f"WITH q AS (FROM quotes) SELECT v FROM q WHERE {DAY} UNION ALL SELECT v FROM q", ALL),
        (
            "WITH p AS (SELECT DATE '2025-03-08' AS d, 1 AS n) SELECT v FROM quotes, p WHERE t::DATE BETWEEN d AND d + n",
            2,
        ),
        (
            "SELECT v FROM quotes, (VALUES (DATE '2018-02-17', DATE '2018-02-18'), (DATE '2025-03-09', DATE '2025-03-11'))"
            " w(a, z) WHERE t::DATE BETWEEN a AND z",
            5,
        ),
        *((f"SELECT a.v FROM {ONE_DAY} {kind} JOIN quotes b ON {BAND}", 2) for kind in ("", "LEFT", "SEMI", "ANTI")),
        *((f"SELECT a.v FROM {ONE_DAY} {kind} JOIN quotes b ON {BAND}", ALL) for kind in ("RIGHT", "FULL")),
        (f"SELECT v FROM quotes b ANTI JOIN {ONE_DAY} ON {BAND}", ALL),
        (f"FROM (SELECT t FROM trades FULL JOIN quotes USING (t)) WHERE {DAY}", 1),
        (f"SELECT v, (SELECT count(*) FROM quotes b WHERE {BAND}) FROM {ONE_DAY}", 2),
        (f"SELECT v, t IN (SELECT t FROM quotes) FROM {ONE_DAY}", 1),
        (f"SELECT v, t IN (SELECT t FROM quotes) FROM trades WHERE {DAY} OR t IS NULL", ALL),
        (f"SELECT a.v, b.v FROM {ONE_DAY} ASOF {ASOF}", ALL),
        (f"SELECT a.v, b.v FROM {ONE_DAY} ASOF {ASOF} AND {CLOSE}", 2),
        (f"SELECT a.v, b.v FROM {ONE_DAY} ASOF LEFT {ASOF} AND {CLOSE}", 2),
        (f"SELECT a.v, b.v FROM {ONE_DAY} ASOF LEFT {ASOF} WHERE b.t >= '2025-03-08'", 2),
        (f"SELECT a.v, b.v FROM {ONE_DAY} ASOF {ASOF} WHERE b.t >= '2025-03-01' AND b.t < '2025-03-09 06:00'", 9),
        (
            f"SELECT a.v, b.v FROM {ONE_DAY} ASOF JOIN (FROM quotes WHERE t::DATE IN ('2025-01-01', '2025-03-09')) b"
            " ON a.t >= b.t WHERE b.t < '2025-02-01'",
            2,
        ),
        (f"SELECT CASE WHEN {CLOSE} THEN b.v END FROM {ONE_DAY} ASOF LEFT {ASOF}", 2),
        (f"SELECT CASE WHEN {CLOSE} THEN b.v END, b.t FROM {ONE_DAY} ASOF LEFT {ASOF}", ALL),
    ],
)
def test_through_relations(connect, sql, days):
    check(connect, sql, "quotes", days, "UTC")


@pytest.mark.parametrize("zone", fuzzing.ZONES)
def test_no_function_loses_a_row_in_any_year(zone):
    """Only DuckDB runs here, which makes room for more rows, and for years on which BigQuery's functions may fail."""
    chance = random.Random(zone)
    days = [*fuzzing.DAYS, "1883-11-18", "1944-04-02", "1969-12-31", "1999-12-31", "2000-01-01", "2100-02-28"]
    ends = [dt.datetime.min.replace(tzinfo=dt.UTC), dt.datetime.max.replace(tzinfo=dt.UTC)]
    tables = fuzzing.tables_of(lambda: [*fuzzing.moments(chance, 300, days), *ends], chance)
    duck, bounded = fuzzing.local_duckdb(tables, zone), 0
    for _ in range(60):
        bounded += loses_no_row(chance, duck, tables, zone)
    assert bounded > 15


def loses_no_row(chance, duck, tables, zone):
    """Checks one generated filter, and says whether it gave a bound."""
    table = chance.choice(list(tables))
    try:
        sql = f"SELECT v FROM {table} WHERE {fuzzing.condition(chance, duck, table, 't', fuzzing.KINDS[table])}"
        kept, scans = duck.execute(sql).fetchall(), transpiler(zone).transpile(sql).scans
    except (duckdb.Error, TranspilationError) as error:
        assert "InternalError" not in str(error), sql
        return False
    if not scans or scans[0].ranges is None:
        return False
    for (row,) in kept:
        if (t := tables[table]["t"][row].as_py()) is not None:
            assert any((a is None or a <= t) and (z is None or t <= z) for a, z in scans[0].ranges), (sql, t)
    return True


def test_generated_queries_keep_their_answer():
    results = list(fuzzing.sweep(range(36)))
    assert [result for result in results if result[2] in fuzzing.FAULTS] == []
    assert sum(outcome == "same" for _, _, outcome, _ in results) > 16


def test_a_bound_is_a_literal_beside_the_querys_own_filter():
    query = transpiler().transpile("SELECT v FROM bars WHERE t >= $first", {"first": dt.date(2025, 3, 9)})
    assert query.sql.endswith("WHERE t >= @first AND t >= DATE '2025-03-09'")
    assert query.scans[0].ranges == ((dt.date(2025, 3, 9), None),)
    assert transpiler().emit(query.plan) == query.sql


def test_a_bare_filter_is_not_repeated_nor_is_a_bound():
    assert (
        transpiler().transpile("SELECT v FROM bars WHERE t > '2025-03-09'").sql.endswith("WHERE t > DATE '2025-03-09'")
    )
    once = optimized(f"SELECT a.v FROM {ONE_DAY} JOIN quotes b ON {BAND}")
    assert to_googlesql(add_bounds(once)).sql == to_googlesql(once).sql


def optimized(sql):
    return passes.run(passes.OPTIMIZE, checked(transpiler().transpile(sql).plan, RESEARCH))


def test_the_range_of_any_column_can_be_asked_for():
    root = optimized(f"SELECT b.v FROM {ONE_DAY} ASOF JOIN quotes b ON a.t + INTERVAL 1 DAY >= b.t")
    (join,) = (node for node in root.nodes if isinstance(node, rel.Join))
    day = 86_400_000_000
    assert known_range(root, join.left, join.conditions[-1].args[0]).parts == ((20157 * day, 20158 * day - 1),)


@pytest.mark.parametrize(
    ("condition", "reached"),
    [
        ("t >= (SELECT max(t) FROM bars)", ["trades"]),
        ("t >= (SELECT max(t) FROM bars) AND t >= '2025-01-01'", ["trades"]),
        ("year(t) = (SELECT max(v) FROM bars)", ["trades"]),
        ("v >= (SELECT max(v) FROM bars)", []),
        ("t >= (SELECT max(t) FROM bars) OR k = 'a'", []),
    ],
)
def test_whether_a_value_would_bound_a_scan(condition, reached):
    root = optimized(f"SELECT v FROM trades WHERE {condition}")
    (subquery,) = (node for node in root.nodes if isinstance(node, rel.Aggregate))
    assert [read.path[0] for read in scans_bounded_by(root, subquery, *subquery.measures)] == reached


def test_a_frame_bounds_the_table_that_it_is_joined_to(connect):
    events = pa.table({"moment": pa.array([EPOCH + dt.timedelta(days=day, hours=6) for day in (17579, 20156)])})
    sql = "SELECT v FROM trades JOIN events ON t BETWEEN moment - INTERVAL 6 HOUR AND moment + INTERVAL 6 HOUR"
    assert days_read(transpiler().transpile(sql, tables={"events": Table(events.schema, rows=events)}), "trades") == 2
    verdict = connect("UTC").parity(sql, tables={"events": events})
    assert (verdict.outcome, verdict.rows > 0) == ("same", True)


@pytest.mark.parametrize(
    ("condition", "zone", "prunes"),
    [
        ("date_trunc('month', t) = '2025-03-01'", "UTC", True),
        ("t + INTERVAL 1 HOUR > '2025-03-01'", NEW_YORK, True),
        ("t::DATE = '2025-03-01'", NEW_YORK, True),
        ("year(t) = 2025", NEW_YORK, True),
        ("date_trunc('month', t) = '2025-03-01'", NEW_YORK, False),
        ("month(t) = 3", "UTC", False),
    ],
)
def test_functions_that_bigquery_prunes_through_count_as_filters(condition, zone, prunes):
    query = Transpiler({"x": TABLES["trades"].schema}, "research", time_zone=zone).transpile(
        f"FROM x WHERE {condition}"
    )
    assert query.scans[0].pruning_columns == ("t",) * prunes


def test_many_days_make_a_short_bound():
    days = [dt.date(2021, 1, 1) + dt.timedelta(days=3 * count) for count in range(600)]
    (scan,) = transpiler(NEW_YORK).transpile("SELECT v FROM trades WHERE t::DATE IN $days", {"days": days}).scans
    assert len(scan.ranges) <= 100
    noons = (dt.datetime.combine(day, dt.time(17), dt.UTC) for day in days)
    assert all(any(low <= noon <= high for low, high in scan.ranges) for noon in noons)


def test_the_sql_for_a_local_duckdb_has_no_bound():
    """A local table may hold infinite dates, of which the analysis knows nothing."""
    sql = "SELECT row_number() OVER (ORDER BY t) FROM bars WHERE year(t) = 2025"
    tables = (Table(TABLES["bars"].schema, tiebreak=("v",), partition=each) for each in ("t", None))
    bounded, plain = (Transpiler({"bars": table}, "research").transpile(sql) for table in tables)
    assert bounded.sql != plain.sql
    assert bounded.duckdb_sql == plain.duckdb_sql != sql


@pytest.mark.parametrize("zone", [NEW_YORK, "Asia/Tokyo"])
@pytest.mark.parametrize(
    "value",
    [
        *(f"{name}(t)" for name in ("year", "isoyear", "yearweek", "last_day", "epoch")),
        *("t::DATE", "t::VARCHAR", "date_trunc('year', t)", "(year(t), month(t), day(t))", "(isoyear(t), week(t))"),
        *(f"strftime(t, '{format_}')" for format_ in ("%Y-%m-%d", "%G-%V", "%Y%j")),
        *("strftime(t, '%Y%m%d')::BIGINT", "strftime(t, '%Y-%m-%d')::DATE", "strftime(t, '%Y-%m-01')::DATE"),
    ],
)
def test_the_first_and_the_last_instant_stay_though_a_zone_moves_them_off_the_calendar(value, zone):
    ends = [dt.datetime.min.replace(tzinfo=dt.UTC), dt.datetime.max.replace(tzinfo=dt.UTC)]
    duck = fuzzing.local_duckdb({"ends": pa.table({"t": ends})}, zone)
    for end, (text, type_) in zip(
        ends, duck.sql(f"SELECT ({value})::VARCHAR, typeof({value}) FROM ends").fetchall(), strict=True
    ):
        constant = text if value.startswith("(") else f"'{text}'::{type_}"
        for operator in ("=", "<=", ">="):
            try:
                (scan,) = transpiler(zone).transpile(f"FROM trades WHERE {value} {operator} {constant}").scans
            except TranspilationError as refusal:
                assert refusal.construct == "Literal"
                continue
            ranges = [(None, None)] if scan.ranges is None else scan.ranges
            assert any((low or end) <= end <= (high or end) for low, high in ranges), (operator, constant)
