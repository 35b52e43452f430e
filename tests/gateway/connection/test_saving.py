import datetime as dt
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import gateway

GIB = 2**30
DAY = dt.datetime(2026, 3, 2, tzinfo=dt.UTC)
TRADES = pa.table({"ts": [DAY, DAY, DAY + dt.timedelta(1)], "symbol": ["A", "B", "A"], "price": [1.5, 2.5, 4.0]})
TOTALS = "SELECT symbol, sum(price) AS total FROM trades GROUP BY ALL"
EXPECTED = [("A", 5.5), ("B", 2.5)]


@pytest.fixture
def dataset(bigquery_proxy):
    return bigquery_proxy.create_dataset({"trades": TRADES})


@pytest.fixture
def remote(bigquery_proxy, dataset):
    with bigquery_proxy.connect(dataset, policy="research") as gw:
        yield gw


@pytest.fixture(params=["embedded", "reference", "bigquery"])
def gw(request):
    if request.param == "bigquery":
        yield request.getfixturevalue("remote")
    else:
        with gateway.connect({"trades": TRADES}, policy="research", engine=request.param) as local:
            yield local


def contents(gw, table):
    return sorted(gw.query(f"FROM {table}").rows())


SOURCES = {
    "query": lambda gw: TOTALS,
    "result": lambda gw: gw.query(TOTALS),
    "stored": lambda gw: gw._connection.store(f"{TOTALS} ORDER BY -total"),
    "frame": lambda gw: {"symbol": ["A", "B"], "total": [5.5, 2.5]},
    "several jobs": lambda gw: f"WITH t AS ({TOTALS}) SELECT a.* FROM t a JOIN t b ON a.total = b.total",
    "recursive": lambda gw: (
        f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 2) "
        f"SELECT t.* FROM ({TOTALS}) t, r WHERE n = 2"
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_rows_become_a_table(gw, source):
    assert gw.writer.save(SOURCES[source](gw), "totals").total_rows == 2
    assert (contents(gw, "totals"), gw.schema("totals").names) == (EXPECTED, ["symbol", "total"])


def test_a_table_is_replaced_only_when_asked(gw):
    cheap = "FROM trades WHERE price < $most"
    with pytest.raises(gateway.BadInputError, match="replace=True"):
        gw.writer.save(cheap, "TRADES", {"most": 2})
    assert (len(contents(gw, "trades")), gw._connection.budget.spent <= 10 * 2**20) == (3, True)
    gw.writer.save(cheap, "TRADES", {"most": 2}, replace=True)
    assert (len(contents(gw, "trades")), len(gw.tables())) == (1, 1)


def test_a_failure_leaves_the_old_table(gw):
    with pytest.raises(gateway.QueryFailedError):
        gw.writer.save("SELECT symbol::INTEGER AS n FROM trades", "trades", replace=True)
    assert len(contents(gw, "trades")) == 3


def test_under_hybrid_what_bigquery_lacks_is_computed_here(gw):
    gw.writer.save("SELECT jaro_similarity(symbol, 'A') AS near FROM trades", "near", policy="hybrid")
    assert contents(gw, "near") == [(0.0,), (1.0,), (1.0,)]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("FROM trades", {"partition_by": "day"}, "no column 'day'"),
        ("FROM trades", {"partition_by": ["ts"]}, "no column"),
        ("FROM trades", {"partition_by": "symbol"}, "not a timestamp"),
        ("FROM trades", {"partition_by": "ts", "partition_unit": "week"}, "partition_unit"),
        ("FROM trades", {"partition_unit": "month"}, "goes with partition_by"),
        ("FROM trades", {"cluster_by": "symbol"}, "must be a list"),
        ("FROM trades", {"cluster_by": ["price"]}, "does not cluster"),
        ("SELECT price AS a, symbol AS A FROM trades", {}, "one name"),
        ("SELECT count(*) FROM trades", {}, "Rename it with AS"),
    ],
)
def test_what_cannot_be_saved_is_refused_unbilled(remote, bigquery_proxy, rows, options, message):
    with pytest.raises(gateway.BadInputError, match=message):
        remote.writer.save(rows, "t", **options)
    assert not bigquery_proxy.jobs


@pytest.mark.parametrize("sql", ["DROP TABLE trades", "FROM trades; DROP TABLE trades"])
def test_the_text_is_one_select(gw, sql):
    with pytest.raises(gateway.TranspilationError):
        gw.writer.save(sql, "t")
    assert gw.tables() == ["trades"]


class TestInASession:
    @pytest.fixture
    def con(self, gw):
        with gw.session() as con:
            con.sql(f"CREATE TEMP TABLE totals AS {TOTALS}")
            yield con

    def test_its_table(self, gw, con):
        gw.writer.save(con.table("totals"), "kept")
        con.close()
        assert (contents(gw, "kept"), gw.schema("kept").names) == (EXPECTED, ["symbol", "total"])

    def test_its_writer_reads_names_as_the_session_does(self, gw, con):
        con.sql("CREATE TEMP TABLE trades AS SELECT 7 AS n")
        con.writer.save("FROM trades", "local")
        con.writer.save(con.sql("FROM totals WHERE total > ?", params=[3]), "far")
        assert (contents(gw, "local"), con.sql("FROM far").fetchall()) == ([(7,)], EXPECTED[:1])

    def test_a_table_that_it_replaces_is_read_anew(self, con):
        con.writer.save("FROM totals", "trades", replace=True)
        assert sorted(con.sql("FROM trades").fetchall()) == EXPECTED

    def test_the_text_is_one_select(self, con):
        for sql in ("DROP TABLE totals", "FROM totals; DROP TABLE totals"):
            with pytest.raises((duckdb.Error, gateway.GatewayError)):
                con.writer.save(sql, "t")
        assert sorted(con.sql("FROM totals").fetchall()) == EXPECTED


def test_a_duckdb_file_keeps_the_table(tmp_path):
    with gateway.connect(tmp_path / "a.duckdb", create=True) as gw:
        gw.writer.save(TRADES, "trades", partition_by="ts")
        gw.writer.save(TOTALS, "daily.totals")
    with duckdb.connect(tmp_path / "a.duckdb") as con:
        assert con.sql("FROM daily.totals ORDER BY ALL").fetchall() == EXPECTED


class TestOnBigQuery:
    @pytest.mark.parametrize("as_result", [False, True])
    def test_the_types_are_plain_and_the_values_exact(self, remote, as_result):
        sql = """SELECT 1.25::DECIMAL(9, 2) AS d, count(*)::INTEGER AS i, sum(1) AS h, [2, 1] AS l,
            INTERVAL 36 HOUR AS span, {'x': 0.5, 'l': [{'s': 'a'}]} AS "a pair", NULL::DATE AS nothing FROM trades"""
        remote.writer.save(remote.query(sql) if as_result else sql, "t")
        kinds = ["NUMERIC", "INT64", "BIGNUMERIC", "ARRAY<INT64>", "INTERVAL"]
        kinds += ["STRUCT<x NUMERIC, l ARRAY<STRUCT<s STRING>>>", "DATE"]
        assert list(remote.describe("t").column_types.values()) == kinds
        assert remote.schema("t").field("d").type == pa.decimal128(9, 2)
        assert remote.query("FROM t").to_pylist() == remote.query(sql).to_pylist()

    def test_a_native_result(self, remote):
        remote.writer.save(remote.native("SELECT [1] AS l, BIGNUMERIC '1.5' AS b, JSON '1' AS j"), "t")
        assert list(remote.describe("t").column_types.values()) == ["ARRAY<INT64>", "BIGNUMERIC", "JSON"]
        assert remote.native("SELECT b FROM t").to_pylist() == [{"b": Decimal("1.5")}]

    @pytest.mark.parametrize("value", ["[price, NULL]", "CASE WHEN price > 2 THEN [price] END"])
    def test_a_list_that_would_change_fails(self, remote, value):
        with pytest.raises(gateway.QueryFailedError, match="NULL list"):
            remote.writer.save(f"SELECT {value} AS l FROM trades", "t")
        assert remote.tables() == ["trades"]

    @pytest.mark.parametrize(
        ("column", "unit"), [("ts", "hour"), ("ts::DATE", "day"), ("ts::DATE", "month"), ("ts::TIMESTAMP", "day")]
    )
    def test_partitions_and_clusters(self, remote, bigquery_proxy, dataset, column, unit):
        sql = f"SELECT {column} AS Moment, symbol FROM trades"
        remote.writer.save(sql, "t", partition_by="moment", partition_unit=unit, cluster_by=["SYMBOL"])
        table = bigquery_proxy.client.get_table(f"{dataset}.t")
        assert (table.time_partitioning.field, table.time_partitioning.type_) == ("Moment", unit.upper())
        assert (table.clustering_fields, table.expires, len(bigquery_proxy.jobs)) == (["symbol"], None, 1)

    def test_a_large_result_is_not_downloaded(self, remote, bigquery_proxy, dataset):
        bigquery_proxy.load(f"{dataset}.big", {"n": pa.arange(0, 50_000)}, bulk=True)
        assert remote.writer.save(remote.query("FROM big"), "t").total_rows == 50_000
        assert not {"CreateReadSession", "tabledata.list"} & set(bigquery_proxy.methods)

    def test_nor_is_a_sessions_table(self, remote, bigquery_proxy):
        with remote.session() as con:
            con.sql(f"CREATE TEMP TABLE totals AS {TOTALS}")
            con.writer.save(con.table("totals"), "kept")
            assert [job.rows_fetched for job in con.jobs] == [0, 0]
        assert [job.labels["duckbq"] for job in bigquery_proxy.jobs] == ["store", "save"]

    def test_the_cap_and_the_budget_hold(self, remote, bigquery_proxy, dataset):
        bigquery_proxy.load(f"{dataset}.trades", TRADES, size=2 * GIB)
        with pytest.raises(gateway.OverCapError):
            remote.writer.save("FROM trades", "t", max_bytes="1GiB")
        assert remote.tables() == ["trades"]
        assert remote.writer.save("FROM trades", "t").bytes_billed == remote.bytes_billed == 2 * GIB

    def test_a_table_that_appears_meanwhile_is_kept(self, remote, bigquery_proxy, dataset):
        def rival(call, forward):
            bigquery_proxy.load(f"{dataset}.t", {"theirs": [1]})
            return forward()

        bigquery_proxy.inject("jobs.insert", rival)
        with pytest.raises(gateway.BadInputError, match="replace=True"):
            remote.writer.save(TOTALS, "t")
        assert contents(remote, "t") == [(1,)]

    def test_a_timeout_leaves_no_job_and_no_table(self, remote, bigquery_proxy):
        with bigquery_proxy.holding("CREATE"), pytest.raises(gateway.QueryTimeoutError):
            remote.writer.save(TOTALS, "t", timeout=1)
        assert not any(job.is_running for job in bigquery_proxy.jobs) and remote.tables() == ["trades"]
