"""A statement gives DuckDB's answer or an error. None reads an empty stand-in, and none changes the target."""

# ruff: noqa: E501
import duckdb
import pyarrow as pa
import pytest

import gateway
from gateway.sessions.text import statements_of
from tests.support.notebooks import ROW_ORDER, duckdb_with_market, market


@pytest.fixture
def con(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gateway.session(market(), policy="hybrid", row_order=ROW_ORDER) as session:
        yield session


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO trades (trade_id) VALUES (1)",
        'insert into MEMORY.main."Trades" from trades',
        "UPDATE trades SET size = 0",
        "DELETE FROM trades",
        "TRUNCATE trades",
        "MERGE INTO trades USING (SELECT 1 AS trade_id) USING (trade_id) WHEN MATCHED THEN DELETE",
        "WITH gone AS (DELETE FROM trades RETURNING 1) SELECT 1",
        "WITH added AS (INSERT INTO trades (size) VALUES (1) RETURNING 1) SELECT 1",
        "COPY (SELECT 1) TO 'one.csv'; COPY trades (size) FROM 'one.csv'",
        "DROP TABLE trades",
        "DROP TABLE IF EXISTS trades CASCADE",
        "CREATE OR REPLACE TABLE trades (x INTEGER)",
        "CREATE OR REPLACE TABLE trades AS FROM trades LIMIT 1",
        "ALTER TABLE trades RENAME TO old",
        "ALTER TABLE trades ADD COLUMN x DOUBLE DEFAULT random()",
        "ALTER TABLE trades DROP COLUMN note",
        "CREATE UNIQUE INDEX i ON trades (side)",
        "COMMENT ON TABLE trades IS 'mine'",
        "PREPARE p AS DELETE FROM trades; EXECUTE p",
        "EXPLAIN ANALYZE DELETE FROM trades",
        "BEGIN; DROP TABLE trades",
    ],
)
def test_no_statement_changes_the_target(con, sql):
    with pytest.raises(gateway.UnsupportedError, match="no statement can change"):
        con.execute(sql)
    assert con.jobs == []
    con.commit()
    assert con.sql("FROM trades").fetchall() == duckdb_with_market().sql("FROM trades").fetchall()


def test_nor_does_the_python_api(con):
    rows, trades = market()["trades"], con.table("trades")
    for change in (
        lambda: con.append("trades", rows.to_pandas()),
        lambda: con.appender("trades"),
        lambda: con.query_appender("INSERT INTO trades (size) FROM appended_data", {"size": "BIGINT"}),
        lambda: con.executemany("INSERT INTO trades (size) VALUES (?)", [[1], [2]]),
        lambda: con.from_arrow(rows).insert_into("trades"),
        lambda: trades.update({"size": 0}),
    ):
        with pytest.raises(gateway.UnsupportedError):
            change()
    with pytest.raises(duckdb.CatalogException):
        con.sql("SELECT 1").create_view("trades")
    assert len(trades) == len(rows)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM 'trades'",
        "SELECT count(*) FROM E'tr\\x61des'",
        "SELECT count(*) FROM (SELECT 1), trades",
        "SELECT count(*) FROM -- select\n trades",
        "SELECT count(*) FROM (trades CROSS JOIN range(1))",
        "SELECT (TABLE instruments EXCEPT TABLE instruments) IS NULL FROM range(0) UNION ALL SELECT EXISTS (TABLE bars)",
        "VALUES ((SELECT count(*) FROM trades))",
        "SELECT count(*) FROM range(1000) LIMIT (SELECT count(*) FROM trades)",
        "FROM histogram('tra' || 'des', size)",
        "FROM histogram_values(trades, side)",
        "SELECT count(*) FROM summary((SELECT size FROM trades))",
        "CALL query_table('instruments')",
        "FROM json_execute_serialized_sql(json_serialize_sql('SELECT count(*) FROM tra' || 'des'))",
        "PRAGMA json_execute_serialized_sql(json_serialize_sql('SELECT count(*) FROM trades'))",
        "SELECT count(*) > 0 FROM pragma_storage_info('trades')",
        "SELECT count(*) > 0 FROM pragma_storage_info('tra' || 'des')",
        "SELECT sum(estimated_size) FROM duckdb_tables",
        "CREATE VIEW sizes AS FROM duckdb_tables(); SELECT sum(estimated_size) FROM sizes",
        "SELECT sum(reltuples) FROM pg_class",
        "EXPORT DATABASE 'out'; SELECT count(*) FROM 'out/trades.csv'",
        "ATTACH ':memory:' AS other; COPY FROM DATABASE memory TO other; SELECT count(*) FROM other.trades",
        "CREATE TABLE \"%\" AS FROM trades; SELECT count(*) FROM \"%\"",
        "CREATE MACRO \"+\"(a, b) AS (SELECT count(*) FROM trades); SELECT 1 + 1",
        "CREATE TABLE t AS FROM trades; ALTER TABLE t RENAME TO u; CREATE VIEW t AS FROM u; SELECT count(*) FROM t",
        "CREATE TABLE t (n BIGINT); INSERT INTO t VALUES ((SELECT count(*) FROM trades)); FROM t",
        "CREATE TABLE t (n BIGINT); WITH x AS (INSERT INTO t SELECT count(*) FROM trades) SELECT 1; FROM t",
        "WITH x AS (COPY trades TO 'x.csv') SELECT 1; SELECT count(*) FROM 'x.csv'",
        """CREATE TABLE t (k INTEGER PRIMARY KEY, n BIGINT); INSERT INTO t VALUES (1, 1);
        INSERT INTO t VALUES (1, 1) ON CONFLICT DO UPDATE SET n = (SELECT count(*) FROM trades); FROM t""",
        """CREATE TABLE t (n BIGINT); CREATE TABLE log (n BIGINT); CREATE VIEW v AS SELECT count(*) FROM trades;
        CREATE TRIGGER g AFTER INSERT ON t FOR EACH STATEMENT INSERT INTO log FROM v; INSERT INTO t VALUES (1); FROM log""",
        """CREATE TABLE t (n BIGINT); CREATE TABLE log (n BIGINT); CREATE VIEW v AS SELECT 0;
        CREATE TRIGGER g AFTER INSERT ON t FOR EACH STATEMENT INSERT INTO log FROM v;
        CREATE OR REPLACE VIEW v AS SELECT count(*) FROM trades; INSERT INTO t VALUES (1); FROM log""",
        """CREATE TABLE p (k BIGINT PRIMARY KEY); INSERT INTO p SELECT trade_id FROM trades;
        CREATE TABLE c (k BIGINT REFERENCES p (k)); INSERT INTO c VALUES (1); FROM c""",
        """ATTACH 'views.duckdb' AS kept; CREATE VIEW kept.v AS SELECT count(*) FROM memory.main.trades; DETACH kept;
        ATTACH 'views.duckdb' AS kept; FROM kept.v""",
        "CREATE TABLE t AS FROM trades; SELECT count(*), max(rowid) FROM t",
        "CREATE TABLE t AS FROM trades; DELETE FROM t WHERE rowid % 2 = 0; SELECT sum(trade_id), max(rowid) FROM t",
        "SET default_collation = 'nocase'; SELECT count(DISTINCT symbol), count(*) FILTER (symbol = 'aapl') FROM trades",
        "SET ieee_floating_point_ops = false; SELECT count(1 / size) FROM trades",
        "SET default_order = 'desc'; SELECT list_sort(list(DISTINCT side)) FROM trades",
        "SET default_order = 'desc'; SELECT percentile_disc(0.1) WITHIN GROUP (ORDER BY size) FROM trades",
        "SET integer_division = true; SELECT sum(fdiv(size, 7)), wavg(size, trade_id) FROM trades",
        "CREATE TABLE t (s VARCHAR COLLATE nocase); INSERT INTO t SELECT symbol FROM trades; SELECT count(*) FROM t WHERE s = 'AAPL'",
        "CREATE TABLE t (s VARCHAR COLLATE nocase); INSERT INTO t VALUES ('es'); SELECT count(*) FROM t, trades WHERE s = symbol",
        "CREATE TYPE s AS ENUM ('B', 'S'); CREATE TABLE t (s s); INSERT INTO t VALUES ('B'); SELECT DISTINCT typeof(s) FROM t, trades",
        "CREATE TYPE s AS ENUM ('B', 'S'); CREATE TABLE t (s s); INSERT INTO t SELECT venue FROM trades; SELECT count(*) FROM t",
        "CREATE MACRO m(x) AS (SELECT count(*) FROM bars WHERE close < x); SELECT sum(m(close)) FROM bars",
        "CREATE MACRO m(x) AS (SELECT count(*) FROM bars WHERE close < x); SELECT 3 AS close, m(close) FROM trades LIMIT 1",
        "CREATE MACRO m(x) AS getvariable(x); SET VARIABLE v = 3; SELECT m('v') + count(*) FROM trades",
        "CREATE TABLE t (x INTEGER); ALTER TABLE t ADD y INTEGER; INSERT INTO t SELECT size, 1 FROM trades; ALTER TABLE t DROP x; FROM t",
    ],
)  # fmt: skip
def test_duckdbs_answer_or_an_error(con, sql, tmp_path, monkeypatch):
    def outcome(connection):
        try:
            return [connection.execute(each).fetchall() for each in statements_of(sql)][-1]
        except duckdb.Error as error:
            return error

    got = outcome(con)
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    wanted = outcome(duckdb_with_market())
    if isinstance(wanted, Exception):
        assert isinstance(got, Exception)
    elif not isinstance(got, duckdb.NotImplementedException):
        assert got == wanted


def test_a_table_that_duckdb_writes_to_unseen_stays_local(con):
    con.execute("CREATE TABLE t (n BIGINT)")
    doubled = con.table("t").map(lambda frame: frame * 2, schema={"n": "BIGINT"})
    with con.appender("t") as appender:
        con.execute("INSERT INTO t SELECT trade_id FROM trades WHERE trade_id < 3")
        appender.append_row(10)
    assert doubled.sum("n").fetchall() == [(26,)]


def test_an_update_that_duckdb_leaves_to_chance_is_refused(con):
    con.execute("CREATE TABLE t AS FROM instruments")
    with pytest.raises(duckdb.NotImplementedException, match="Several rows match"):
        con.execute("UPDATE t SET sector = side FROM trades WHERE t.symbol = trades.symbol")
    assert con.sql("FROM t EXCEPT FROM instruments").fetchall() == []


def test_two_cursors_cannot_both_change_a_table(con):
    con.execute("CREATE TABLE t AS FROM trades")
    first, second = con.cursor().begin(), con.cursor().begin()
    first.execute("DELETE FROM t WHERE trade_id > 10")
    second.execute("DELETE FROM t WHERE trade_id > 20")
    first.commit()
    with pytest.raises(duckdb.TransactionException):
        second.commit()
    assert len(con.table("t")) == 10


def test_strict_judges_what_the_user_wrote():
    with gateway.session(market()) as con:
        con.execute("CREATE VIEW buys AS FROM trades WHERE side = 'B'; CREATE TABLE t AS FROM buys")
        con.execute("INSERT INTO t FROM buys; DELETE FROM t WHERE size > 1; CREATE MACRO twice(x) AS 2 * x")
        assert "int64" in repr(con.table("t").filter("size = 1").limit(50).aggregate("count(*)"))
        assert con.sql("SELECT rank() OVER (), twice(1)").fetchall() == [(1, 2)]
        for construct, sql in {
            "WindowFunction": "SELECT rank() OVER (ORDER BY size) FROM t",
            "Subquery": "FROM (FROM buys)",
            "Macro": "SELECT twice(size) FROM trades",
            "Join": "FROM buys, bars",
            "CTE": "WITH x AS (FROM trades) FROM x",
        }.items():
            with pytest.raises(gateway.TranspilationError, match=f"{construct}.*Tract 2 Control Spec"):
                con.sql(sql).fetchall()


def test_the_target_is_followed_as_it_changes(tmp_path):
    (tmp_path / "t.csv").write_text("a\n1\n")
    (tmp_path / "broken.parquet").write_text("no")
    with gateway.session(tmp_path) as con:
        assert con.sql("SELECT *, 1 AS broken FROM t").fetchall() == [(1, 1)]
        (tmp_path / "t.csv").write_text("b\n1.5\n")
        (tmp_path / "new.csv").write_text("c\n3\n")
        assert con.sql("FROM t").to_arrow_table() == pa.table({"b": [1.5]})
        assert con.execute("FROM new").fetchall() == [(3,)]
        with pytest.raises(gateway.BadInputError, match=r"broken\.parquet"):
            con.sql("FROM broken")


def test_like_and_closing():
    with duckdb.connect() as own:
        own.execute("CREATE VIEW trades AS FROM range(1); CREATE MACRO twice(x) AS 2 * x; DROP VIEW trades")
        gw = gateway.connect(market(), like=own, policy="research")
    with gw.session() as con:
        assert con.sql("SELECT twice(count(*)) FROM trades").fetchall() == [(180,)]
    with pytest.raises(duckdb.ConnectionException):
        con.sql("FROM trades")
    con = gw.session()
    gw.close()
    with pytest.raises(duckdb.ConnectionException):
        con.sql("FROM trades").fetchall()
