"""Sessions through Google's clients and the local server, whose bills are a model of BigQuery's."""

import _thread
import datetime as dt
import threading

import duckdb
import pandas
import pytest

import gateway
from tests.support.notebooks import ROW_ORDER, check, market, notebooks

GIB = 2**30
DAYS = dt.date(2025, 1, 7), dt.date(2026, 1, 6)
CHOSEN = {"commit-and-rollback", "fill-a-declared-table", "merge", "alter-columns", "files", "pivots", "frames_in"}


@pytest.fixture
def dataset(bigquery_server):
    name = bigquery_server.create_dataset(market())
    bigquery_server.load(f"{name}.trades", market()["trades"], partition="ts", size=365 * GIB, days=DAYS)
    return name


@pytest.fixture
def gw(bigquery_proxy, dataset):
    with bigquery_proxy.connect(dataset, policy="hybrid", max_bytes="1TB") as connection:
        yield connection


@pytest.mark.parametrize("notebook", [each for each in notebooks() if each.name in CHOSEN], ids=lambda each: each.name)
def test_notebooks(notebook, bigquery_proxy, dataset):
    with bigquery_proxy.connect(dataset, policy="hybrid", row_order=ROW_ORDER, max_bytes="1TB") as gw:
        con = gw.session()
        check(notebook, con)
    billed = sum(job.bytes_billed or 0 for job in bigquery_proxy.jobs)
    assert sum(job.bytes_billed or 0 for job in con.jobs) == gw.bytes_billed == billed > 0


def test_a_table_is_computed_once_from_the_days_that_it_needs(gw, bigquery_proxy):
    con = gw.session()
    con.execute("""
        SET VARIABLE day = DATE '2026-01-02';
        CREATE VIEW buys AS FROM trades WHERE side = 'B';
        CREATE TEMP TABLE one_day AS SELECT symbol, size FROM buys WHERE ts::DATE = getvariable('day');
    """)
    (job,) = con.jobs
    assert (job.rows_fetched, 0 < job.bytes_billed < GIB) == (0, True)
    for _ in range(2):
        con.sql("SELECT count(*), sum(size) FROM one_day").fetchall()
    assert [job.rows_fetched for job in con.jobs] == [0, 1, 1]
    assert sum(read.name.endswith("trades") for job in bigquery_proxy.jobs for read in job.reads) == 1


def test_looking_around_and_typos_start_no_job(gw, bigquery_proxy):
    con = gw.session()
    for sql in ("SHOW TABLES", "DESCRIBE trades", "FROM information_schema.columns", "EXPLAIN FROM trades"):
        assert con.sql(sql).fetchall()
    assert "trade_id" in repr(con.sql("FROM trades LIMIT 5"))
    assert len(con.table("trades").limit(3).df()) == 3
    assert con.explain("SELECT count(size) FROM trades").bytes > GIB
    con.execute("CREATE TABLE taken (n INTEGER)")
    for sql in ("SELECT sise FROM trades", "CREATE TABLE taken AS FROM trades", "INSERT INTO taken FROM trades"):
        with pytest.raises((duckdb.BinderException, duckdb.CatalogException)):
            con.execute(sql)
    assert con.jobs == bigquery_proxy.jobs == []


def test_a_large_table_is_uploaded_once_for_each_version(gw, bigquery_server):
    con, before = gw.session(), len(bigquery_server.service.warehouse.tables)
    events = pandas.DataFrame({"trade_id": range(11_000)})  # noqa: F841
    con.execute("CREATE TABLE local AS FROM events")
    sql = "SELECT count(*) FROM trades WHERE trade_id IN (FROM local)"

    def uploads():
        tables = list(bigquery_server.service.warehouse.tables.values())[before:]
        return sum(len(table.rows) > 10_000 for table in tables)

    assert [con.sql(sql).fetchall() for _ in range(2)] == [[(90,)]] * 2
    assert uploads() == 1
    con.execute("DELETE FROM local WHERE trade_id = 1")
    assert (con.sql(sql).fetchall(), uploads()) == ([(89,)], 2)


def test_the_cap_and_ctrl_c_lose_no_table(bigquery_proxy, bigquery_server, dataset):
    con = bigquery_proxy.connect(dataset, policy="hybrid", max_bytes="1GB").session()
    con.execute("CREATE TABLE t AS FROM bars")
    with pytest.raises(gateway.OverCapError):
        con.execute("CREATE OR REPLACE TABLE t AS FROM trades")
    started = len(bigquery_proxy.jobs)

    def interrupt():
        while not any(job.is_running for job in bigquery_proxy.jobs[started:]):
            threading.Event().wait(0.01)
        _thread.interrupt_main()

    with bigquery_server.holding("12345"), pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt, daemon=True).start()
        con.execute("UPDATE t SET volume = 12345")
    assert bigquery_proxy.jobs[-1].error
    assert con.sql("SELECT count(*), max(volume) FROM t").fetchall() == [(60, 19)]
    assert con.sql("SHOW TABLES").fetchall() == [("bars",), ("instruments",), ("t",), ("trades",)]


def test_an_expired_table_says_so(gw, bigquery_server, monkeypatch):
    con = gw.session()
    con.execute("CREATE TABLE t AS FROM bars")
    monkeypatch.setattr(bigquery_server.service.warehouse, "seconds_ahead", 2 * 86_400)
    with pytest.raises(duckdb.CatalogException, match="expired"):
        con.sql("SELECT count(*) FROM t").fetchall()


def test_other_datasets_are_found_by_name(gw, bigquery_server):
    other = bigquery_server.create_dataset({"fees": market()["instruments"]})
    con = gw.session()
    for name in (f"{other}.fees", f'"test-project".{other}.fees'):
        assert con.execute(f"SELECT count(*) FROM {name} JOIN instruments USING (symbol)").fetchall() == [(5,)]
    for sql in (f"DROP SCHEMA {other} CASCADE", 'DETACH "test-project"'):
        with pytest.raises(gateway.UnsupportedError):
            con.execute(sql)
