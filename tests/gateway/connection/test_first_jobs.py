"""Queries of several jobs on five years of partitions, through Google's clients and the local server."""

import _thread
import datetime as dt
import threading

import duckdb
import pyarrow as pa
import pytest

import gateway
from gateway.connection.jobs import Jobs

GIB = 2**30
DAYS = dt.date(2021, 4, 1), dt.date(2026, 3, 31)


def at(text):
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)


def table(names, *rows):
    return pa.table(dict(zip(names.split(), zip(*rows, strict=True), strict=True)))


TABLES = {
    "trades": table(
        "id ts symbol price",
        *[(1, at("2026-03-09 00:00"), "ES", 1.5), (2, at("2026-03-09 15:00"), "NQ", 2.5)],
        *[(3, at("2026-03-10 09:00"), "OLD", 3.5), (4, at("2026-03-10 10:00"), "ES", 4.5)],
        *[(5, at("2026-03-11 09:00"), "NEVER", 5.5), (6, at("2026-03-11 09:00"), None, 6.5)],
    ),
    "quotes": table(
        "ts symbol bid",
        *[
            (at("2026-03-06 21:00"), "ES", 1.0),
            (at("2026-03-09 15:00"), "NQ", 2.0),
            (at("2026-03-09 01:00"), "NQ", 1.9),
        ],
        *[
            (at("2026-01-30 12:00"), "OLD", 3.0),
            (at("2025-01-30 12:00"), "OLD", 2.9),
            (at("2026-03-20 12:00"), "ES", 9.0),
        ],
        (at("2022-01-01 00:00"), None, 0.5),
    ),
    "events": table("day kind", (dt.date(2026, 3, 9), "fomc"), (dt.date(2025, 1, 30), "fomc"), (None, "cpi")),
}
ASOF = "SELECT id, bid FROM trades t ASOF LEFT JOIN quotes q USING (symbol, ts) WHERE t.ts::DATE = '{}' ORDER BY id"


@pytest.fixture
def dataset(bigquery_proxy):
    dataset = bigquery_proxy.create_dataset({"events": TABLES["events"]})
    for name in ("trades", "quotes"):
        bigquery_proxy.load(f"{dataset}.{name}", TABLES[name], partition="ts", size=1826 * GIB, days=DAYS)
    return dataset


@pytest.fixture
def connect(bigquery_proxy, dataset):
    return lambda **options: bigquery_proxy.connect(dataset, **{"policy": "research", "max_bytes": "100TB"} | options)


def duckdbs(sql, **changed):
    con = duckdb.connect().execute("SET TimeZone = 'UTC'")
    for name, rows in (TABLES | changed).items():
        con.register(name, rows)
    return con.sql(sql).fetchall()


def days_read(proxy, name):
    reads = ([read for read in job.reads if read.name.endswith(name)] for job in proxy.jobs)
    return sum(len({day for read in each for day in read.partitions}) for each in reads)


@pytest.mark.parametrize(
    ("sql", "most_days"),
    [
        (ASOF.format("2026-03-09"), 9),
        (ASOF.format("2026-03-10"), 110),
        (ASOF.format("2026-03-11"), 1826),
        (ASOF.replace("USING (symbol, ts)", "ON t.ts > q.ts").format("2026-03-10"), 8),
        (ASOF.replace("USING (symbol, ts)", "ON t.symbol = q.symbol AND t.ts <= q.ts").format("2026-03-09"), 30),
        ("SELECT id, bid FROM (FROM trades WHERE id = 2) ASOF JOIN quotes USING (symbol, ts)", 8),
        ("SELECT id, bid FROM (FROM trades ORDER BY price LIMIT 2) ASOF JOIN quotes USING (symbol, ts) ORDER BY 1", 9),
        ("SELECT day, bid FROM events ASOF LEFT JOIN quotes ON day >= ts ORDER BY day, bid", 2 * 1826),
        (ASOF.replace("= '{}'", "IN ('2025-06-01', '2026-03-09', '2026-03-20')"), 22),
        (
            "WITH q AS (FROM quotes WHERE bid > 0) SELECT id, a.bid, b.bid FROM trades t ASOF JOIN q a "
            "USING (symbol, ts) ASOF JOIN q b ON t.symbol = b.symbol AND t.ts + INTERVAL 1 HOUR >= b.ts "
            "WHERE t.ts::DATE = '2026-03-09' ORDER BY id",
            18,
        ),
        ("SELECT count(*) FROM quotes WHERE ts >= (SELECT max(day) FROM events)", 24),
        ("SELECT count(*) FROM quotes WHERE ts::DATE = (SELECT max(day) FROM events WHERE kind = 'cpi')", 0),
        ("SELECT bid FROM quotes WHERE ts::DATE IN (SELECT day FROM events) ORDER BY 1", 2),
        ("SELECT day, count(bid) FROM events LEFT JOIN quotes ON ts::DATE = day GROUP BY 1 ORDER BY 1", 2),
        (
            "SELECT bid FROM quotes JOIN (SELECT ts::DATE AS day FROM trades GROUP BY 1 HAVING sum(price) < 5) "
            "ON ts::DATE = day ORDER BY 1",
            1,
        ),
    ],
)
def test_first_jobs_bound_a_scan(connect, bigquery_proxy, sql, most_days):
    result = connect().query(sql)
    assert list(result.rows()) == duckdbs(sql)
    assert days_read(bigquery_proxy, "quotes") <= most_days
    assert len(result.jobs) > 1
    assert result.statistics.bytes_billed == sum(job.bytes_billed for job in bigquery_proxy.jobs)


def test_more_unmatched_keys_than_a_statement_holds():
    symbols = [f"s{number}" for number in range(1100)]
    tables = {
        "trades": pa.table({"id": range(1100), "ts": [at("2026-03-09 12:00")] * 1100, "symbol": symbols}),
        "quotes": pa.table({"ts": [at("2026-03-01 12:00")] * 3, "symbol": symbols[:3], "bid": [1.0] * 3}),
    }
    sql = "SELECT count(bid) FROM trades t ASOF LEFT JOIN quotes USING (symbol, ts) WHERE t.ts::DATE = '2026-03-09'"
    with gateway.connect(tables, engine="reference", policy="research", partitions=dict.fromkeys(tables, "ts")) as gw:
        assert list(gw.query(sql).rows()) == [(3,)]


def test_a_small_table_is_not_worth_a_look_up(bigquery_proxy):
    dataset = bigquery_proxy.create_dataset()
    for name in ("trades", "quotes"):
        bigquery_proxy.load(f"{dataset}.{name}", TABLES[name], partition="ts")
    assert len(bigquery_proxy.connect(dataset, policy="research").query(ASOF.format("2026-03-09")).jobs) == 1


def test_a_required_filter_is_derived_or_its_column_is_named(bigquery_proxy):
    dataset = bigquery_proxy.create_dataset()
    for name in ("trades", "quotes"):
        bigquery_proxy.load(f"{dataset}.{name}", TABLES[name], partition="ts", require_filter=True)
    gw = bigquery_proxy.connect(dataset, policy="research")
    for sql in (
        ASOF.format("2026-03-11"),
        ASOF.replace("USING (symbol, ts)", "ON t.symbol = q.symbol AND t.ts <= q.ts").format("2026-03-11"),
        "SELECT count(*) FROM quotes WHERE date_trunc('month', ts) = '2026-03-01'",
        "SELECT count(*) FROM quotes WHERE ts >= (SELECT min(ts) FROM trades WHERE year(ts) = 2026)",
    ):
        assert list(gw.query(sql).rows()) == duckdbs(sql)
        assert not gw.explain(sql).rejected
    billed = gw.bytes_billed
    with pytest.raises(gateway.GatewayError, match=r"quotes.*\bts\b"):
        gw.query("SELECT max(bid) FROM quotes")
    assert gw.bytes_billed == billed
    assert "quotes requires a filter on ts" in str(gw.explain("SELECT max(bid) FROM quotes"))


def test_explain_shows_the_partitions_and_the_jobs(connect, bigquery_proxy, dataset):
    explanation = connect(max_bytes="100GB").explain(ASOF.format("2026-03-09"))
    trades, quotes = (f"{bigquery_proxy.project}.{dataset}.{name}" for name in ("trades", "quotes"))
    day = dt.date(2026, 3, 9)
    assert explanation.partitions == {trades: ((day, day),), quotes: ((None, day),)}
    assert (explanation.looked_up, len(explanation.jobs), explanation.over_cap) == ((quotes,), 2, False)
    assert f"Partitions of {quotes}: up to 2026-03-09, until a first job" in str(explanation)
    assert not bigquery_proxy.jobs


def test_the_cap_is_for_all_jobs_together(connect, bigquery_proxy):
    sql = ASOF.format("2026-03-10")
    bills = [job.bytes_billed for job in connect().query(sql).jobs]
    gw = connect(max_bytes=sum(bills) - 1, labels={"again": "yes"})
    bigquery_proxy.load(
        f"{gw.describe('quotes').table.path.split('.', 1)[1]}",
        TABLES["quotes"],
        partition="ts",
        size=1826 * GIB,
        days=DAYS,
    )
    with pytest.raises(gateway.OverCapError) as over:
        gw.query(sql)
    assert 0 < over.value.bytes_billed == gw.bytes_billed <= over.value.cap == sum(bills) - 1


ONCE = """
WITH flow AS (SELECT symbol, sum(price) AS v FROM trades WHERE ts >= '2026-03-09' GROUP BY ALL)
SELECT count(*) AS last_job FROM flow a JOIN flow b ON a.v = b.v + 1
"""


def assert_nothing_is_left(proxy):
    assert len(proxy.jobs) == 2
    assert not any(job.is_running for job in proxy.jobs)
    assert proxy.jobs[-1].error


def test_the_timeout_is_for_all_jobs_together(connect, bigquery_proxy):
    gw = connect()
    gw.transpile(ONCE)
    with bigquery_proxy.holding("last_job"):
        with pytest.raises(gateway.QueryTimeoutError, match="its 4 s limit"):
            gw.query(ONCE, timeout=4)
        # Our cancel or the server's own limit stops the job, whichever comes first.
        assert_nothing_is_left(bigquery_proxy)
        assert int(bigquery_proxy.jobs[-1].configuration["jobTimeoutMs"]) < 4000


@pytest.mark.parametrize("how", ["Ctrl-C", "close"])
def test_a_cancel_stops_the_last_job(connect, bigquery_proxy, how):
    gw, ended = connect(), threading.Event()

    def stop():
        while not ended.wait(0.02):
            if len(bigquery_proxy.jobs) == 2:
                return _thread.interrupt_main() if how == "Ctrl-C" else gw.close()
        return None

    threading.Thread(target=stop).start()
    with bigquery_proxy.holding("last_job"):
        with pytest.raises(KeyboardInterrupt if how == "Ctrl-C" else gateway.ClosedError):
            try:
                gw.query(ONCE)
            finally:
                ended.set()
        assert_nothing_is_left(bigquery_proxy)
        assert bigquery_proxy.methods.count("jobs.cancel") == 1


@pytest.mark.parametrize("failure", [KeyboardInterrupt, gateway.QueryTimeoutError, None])
def test_a_temporary_table_goes_however_the_query_ends(connect, monkeypatch, failure):
    gw, dropped, run = connect(), [], Jobs.run

    def between_the_jobs(*arguments):
        if failure:
            raise failure
        return run(*arguments)

    monkeypatch.setattr(Jobs, "run", between_the_jobs)
    monkeypatch.setattr(gw._connection.engine, "drop", dropped.append)
    if failure:
        with pytest.raises(failure):
            gw.query(ONCE)
    else:
        assert list(gw.query(ONCE).rows()) == duckdbs(ONCE)
    assert len(dropped) == 1


@pytest.mark.parametrize("changes", [1, 100], ids=["once", "at every job"])
def test_a_table_that_changes_between_jobs_is_read_in_one_state(connect, bigquery_proxy, dataset, monkeypatch, changes):
    """The new trade's quote lies before the horizon that the probe found."""
    sql, fetch, versions = ASOF.format("2026-03-09"), Jobs.fetch, [TABLES["trades"]]

    def then_append(*arguments):
        rows = fetch(*arguments)
        if len(versions) <= changes:
            late = table("id ts symbol price", (100 + len(versions), at("2026-03-09 20:00"), "OLD", 0.0))
            versions.append(pa.concat_tables([versions[-1], late]))
            bigquery_proxy.load(f"{dataset}.trades", versions[-1], partition="ts", size=1826 * GIB, days=DAYS)
        return rows

    monkeypatch.setattr(Jobs, "fetch", then_append)
    assert list(connect().query(sql).rows()) == duckdbs(sql, trades=versions[1])


def test_a_part_that_falls_back_to_one_statement_keeps_the_instant(connect, bigquery_proxy, dataset, monkeypatch):
    bigquery_proxy.run(f"CREATE VIEW recent AS SELECT * FROM `{bigquery_proxy.project}.{dataset}.trades`", dataset)
    matched = ASOF.format("2026-03-09").replace("ORDER BY id", "UNION ALL SELECT id, price FROM trades")
    sql = f"SELECT hash(id + bid) AS h FROM ({matched}) UNION ALL SELECT hash(bid) FROM quotes ORDER BY h"
    gw = connect(policy="hybrid")
    monkeypatch.setattr(gw._connection.engine, "state_of", lambda table: None)  # as while rows stream in
    result = gw.query(sql.replace("FROM trades", "FROM recent"))
    assert list(result.rows()) == duckdbs(sql)
    assert all("SYSTEM_TIME" in job.sql for job in result.jobs if "quotes" in job.sql)


def test_a_view_is_read_by_one_job(connect, bigquery_proxy, dataset):
    bigquery_proxy.run(f"CREATE VIEW recent AS SELECT * FROM `{bigquery_proxy.project}.{dataset}.trades`", dataset)
    for sql in (ASOF.format("2026-03-09"), f"SELECT *, (SELECT max(id) FROM trades) FROM ({ONCE})"):
        result = connect().query(sql.replace("FROM trades", "FROM recent"))
        assert list(result.rows()) == duckdbs(sql)
        assert "recent" in result.jobs[-1].sql or sum("recent" in job.sql for job in result.jobs) == 1
        assert "recent" not in result.jobs[-1].sql or "duckbq" not in result.jobs[-1].sql.lower()
