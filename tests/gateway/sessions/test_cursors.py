"""What one cursor sees while another changes remote tables. It must never be an empty stand-in."""

import duckdb
import pytest

import gateway
from gateway.sessions.queries import Queries
from gateway.sessions.router import Router
from tests.support.notebooks import ROW_ORDER, duckdb_with_market, market

SETUP = "CREATE TABLE t AS FROM trades WHERE trade_id <= 5; CREATE TABLE local AS SELECT 7::BIGINT AS trade_id"
CHANGES = [
    "CREATE OR REPLACE TABLE t AS FROM trades WHERE trade_id <= 9",
    "DELETE FROM t WHERE trade_id = 1",
    "INSERT INTO local SELECT trade_id FROM trades",
    "CREATE OR REPLACE TABLE local AS FROM trades",
]
COUNTS = "SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM local)"


@pytest.fixture
def con():
    with gateway.session(market(), policy="hybrid", row_order=ROW_ORDER) as session:
        yield session.execute(SETUP)


def once_after(monkeypatch, owner, name, work):
    method = getattr(owner, name)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(owner, name, method)
        answer = method(*arguments, **options)
        work()
        return answer

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("start", ["BEGIN", "BEGIN; FROM local"])
def test_a_transaction_sees_what_duckdbs_would(con, start, change):
    def counts(connection):
        reader = connection.cursor().execute(start)
        reader.fetchall()
        connection.execute(change)
        return reader.execute(COUNTS).fetchall(), reader.execute(f"COMMIT; {COUNTS}").fetchall()

    assert counts(con) == counts(duckdb_with_market().execute(SETUP))


@pytest.mark.parametrize("change", [*CHANGES, "DROP TABLE t"])
def test_a_query_keeps_the_tables_that_it_began_with(con, monkeypatch, change):
    once_after(monkeypatch, Queries, "_check_alike", lambda: con.execute(change))
    assert con.cursor().execute(COUNTS).fetchall() == [(5, 1)]


@pytest.mark.parametrize("sql", ["SELECT count(*) FROM local", "INSERT INTO local VALUES (8)"])
def test_a_table_that_turns_remote_under_a_statement_is_a_conflict(con, monkeypatch, sql):
    once_after(monkeypatch, Router, "is_plain", lambda: con.execute(CHANGES[2]))
    with pytest.raises(duckdb.TransactionException, match="another cursor"):
        con.cursor().execute(sql)
