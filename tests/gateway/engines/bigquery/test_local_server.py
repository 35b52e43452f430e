"""The local server holds to BigQuery's documentation, so that other tests can lean on it."""

import datetime as dt

import pyarrow as pa
import pytest
from google.api_core.exceptions import BadRequest
from google.cloud import bigquery

from tests.support.bigquery_service.pruning import reads
from tests.support.bigquery_service.tables import Table

MIB = 2**20
SCHEMA = pa.schema({"ts": pa.timestamp("us", "UTC"), "k": pa.int64(), "v": pa.float64(), "w": pa.float64()})
YEAR = dt.date(2025, 1, 1), dt.date(2025, 12, 31)
TABLES = {name: Table.of(SCHEMA, partition="ts", days=YEAR) for name in "tu"}
DAY = "ts >= '2025-03-30' AND ts < TIMESTAMP_ADD('2025-03-30', INTERVAL 1 DAY)"


@pytest.mark.parametrize(
    ("condition", "days"),
    [
        (DAY, 1),
        (f"k = 1 AND {DAY}", 1),
        ("'2025-12-30' <= ts", 2),
        ("ts BETWEEN '2025-01-01' AND '2025-01-03'", 3),
        ("ts = '2025-03-30 12:00:00' OR ts > '2025-12-31'", 2),
        ("DATE(ts) IN ('2025-03-30', '2025-04-30')", 2),
        ("DATE(ts, 'Asia/Tokyo') = '2025-03-30'", 2),
        ("CAST(ts AS DATE) IN UNNEST(GENERATE_DATE_ARRAY('2025-01-01', '2025-12-01', INTERVAL 1 MONTH))", 12),
        ("EXTRACT(DATE FROM ts) = '2025-03-30'", 1),
        ("EXTRACT(YEAR FROM ts) = 1900", 0),
        ("TIMESTAMP_TRUNC(ts, MONTH) = '2025-04-01'", 30),
        ("TIMESTAMP_DIFF('2025-12-31', ts, DAY) < 0", 0),
        ("FORMAT_TIMESTAMP('%F', ts) = '2025-03-30'", 1),
        ("ts IS NULL", 0),
        (f"({DAY}) OR k = 1", 365),
        ("ts = (SELECT TIMESTAMP '2025-03-30')", 365),
        ("ts >= TIMESTAMP_SECONDS(k)", 365),
        ("ts + INTERVAL 1 DAY > '2025-12-31'", 365),
        ("EXTRACT(MONTH FROM ts) = 3", 365),
        ("FORMAT_TIMESTAMP('%F %H', ts) = '2025-03-30 20'", 365),
    ],
)
def test_the_filters_that_prune(condition, days):
    assert [len(read.partitions) for read in reads(f"SELECT v FROM t WHERE {condition}", TABLES)] == [days]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*) FROM t", [(365, "")]),
        (f"SELECT x FROM (SELECT ts, v + 1 AS x, w FROM t) WHERE {DAY}", [(1, "ts v")]),
        ("SELECT s FROM (SELECT DATE(ts) d, sum(v) s, sum(w) FROM t GROUP BY d) WHERE d = '2025-03-30'", [(1, "ts v")]),
        (f"SELECT s FROM (SELECT ts, sum(v) OVER (PARTITION BY ts) s FROM t) WHERE {DAY}", [(1, "ts v")]),
        (f"SELECT s FROM (SELECT ts, sum(v) OVER (PARTITION BY k) s FROM t) WHERE {DAY}", [(365, "k ts v")]),
        (f"SELECT v FROM (SELECT * FROM t LIMIT 5) WHERE {DAY}", [(365, "ts v")]),
        (f"SELECT v FROM (FROM_T UNION ALL SELECT * FROM u) WHERE {DAY}", [(1, "ts v"), (1, "ts v")]),
        (f"WITH c AS (FROM_T) SELECT (SELECT max(w) FROM c), v FROM c WHERE {DAY}", [(365, "w"), (1, "ts v")]),
        ("SELECT u.v FROM t JOIN u USING (ts) WHERE t.ts < '2025-01-02'", [(1, "ts"), (365, "ts v")]),
        ("SELECT 1 FROM t LEFT JOIN u ON t.ts < '2025-01-02' AND u.ts < '2025-01-03'", [(365, "ts"), (2, "ts")]),
        ("SELECT 1 FROM t LEFT JOIN u USING (k) WHERE u.ts IS NULL", [(365, "k"), (365, "k ts")]),
        (f"SELECT 1 FROM t WHERE EXISTS (SELECT * FROM u WHERE k = t.k AND {DAY})", [(1, "k ts"), (365, "k")]),
        ("SELECT * FROM t LIMIT 0", []),
    ],
)
def test_how_far_filters_and_columns_reach(sql, expected):
    found = reads(sql.replace("FROM_T", "SELECT * FROM t"), TABLES)
    assert [(len(read.partitions), " ".join(sorted(read.columns))) for read in found] == expected


@pytest.fixture
def year(bigquery_server):
    """400 MiB a day."""
    dataset = bigquery_server.create_dataset()
    bigquery_server.load(f"{dataset}.t", SCHEMA, partition="ts", require_filter=True, days=YEAR, size=365 * 400 * MIB)
    return dataset


def test_a_bill_is_by_column_and_partition(proxy, year):
    proxy.run(f"SELECT v FROM t WHERE {DAY}", year)
    assert [job.bytes_billed for job in proxy.jobs] == [200 * MIB]


def test_a_small_table_bills_the_minimum(proxy, dataset):
    proxy.run("SELECT id FROM small", dataset)
    assert [(job.bytes_processed, job.bytes_billed) for job in proxy.jobs] == [(40, 10 * MIB)]


def test_a_required_filter_holds_through_a_view(proxy, year):
    proxy.run("CREATE VIEW every AS SELECT * FROM t", year)
    assert proxy.run(f"SELECT count(*) FROM every WHERE {DAY}", year) == [(0,)]
    with pytest.raises(BadRequest, match="without a filter over column"):
        proxy.run("SELECT count(*) FROM every", year)


def test_the_projects_time_zone(proxy, monkeypatch):
    monkeypatch.setattr(proxy.service, "time_zone", "Asia/Tokyo")
    assert proxy.run("SELECT UNIX_SECONDS(TIMESTAMP(DATE '1970-01-01'))") == [(-9 * 3600,)]


def test_a_session_keeps_its_temporary_tables_until_it_ends(proxy):
    first = proxy.client.query("CREATE TEMP TABLE t AS SELECT 7 AS n", bigquery.QueryJobConfig(create_session=True))
    first.result()
    session = bigquery.ConnectionProperty("session_id", first.session_info.session_id)

    def run(sql):
        return list(proxy.client.query(sql, bigquery.QueryJobConfig(connection_properties=[session])).result())

    assert run("SELECT n FROM t")[0].values() == (7,)
    run("CALL BQ.ABORT_SESSION()")
    with pytest.raises(BadRequest, match="expired"):
        run("SELECT n FROM t")


def test_the_cache_answers_a_repeat_until_its_table_changes(proxy, monkeypatch):
    monkeypatch.setattr(proxy.service, "cache", {})
    dataset = proxy.create_dataset({"t": {"n": [1]}})
    rows = [proxy.run("SELECT n FROM t", dataset) for _ in range(2)]
    proxy.load(f"{dataset}.t", {"n": [2]})
    assert [*rows, proxy.run("SELECT n FROM t", dataset)] == [[(1,)], [(1,)], [(2,)]]
    assert [job.bytes_billed for job in proxy.jobs] == [10 * MIB, 0, 10 * MIB]
