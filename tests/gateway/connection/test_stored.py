"""Temporary tables: a stored result, and a relation that is computed once."""

import duckdb
import pyarrow as pa
import pytest

import gateway

TRADES = pa.table(
    {
        "id": range(1, 9),
        "symbol": ["ES", "NQ", "ES", None, "CL", "NQ", "ES", "CL"],
        "price": [1.5, 2.25, None, 4.0, 0.1, 0.2, 0.3, 7.0],
        "size": [5, 3, 5, None, 1, 9, 2, 2],
    }
)
AWKWARD = """
SELECT id, symbol AS "the symbol", sum(size) OVER (ORDER BY id) AS "net position", size::TINYINT AS _small,
    price::DECIMAL(12, 2) AS cents, [size, NULL] AS pair, CASE WHEN size > 2 THEN [id] END AS maybe, id AS ID,
    to_months(id::INT) + to_seconds(size) AS gap, {'a b': [price], 'c': to_days(id::INT)} AS nested,
    to_json(symbol) AS document, count(*) OVER ()::HUGEINT AS wide
FROM trades
"""


@pytest.fixture(params=["embedded", "reference"])
def gw(request):
    with gateway.connect({"trades": TRADES}, engine=request.param, policy="research") as gw:
        yield gw


@pytest.fixture
def con():
    return duckdb.connect().register("trades", TRADES).execute("SET TimeZone = 'UTC'")


@pytest.mark.parametrize(
    ("made", "asked"),
    [
        (AWKWARD, "FROM kept ORDER BY id"),
        (AWKWARD, 'SELECT max("net position") // 7, max(gap), sum(cents), max(len(pair)), count(maybe) FROM kept'),
        (AWKWARD, "SELECT maybe, gap, count(*) FROM kept GROUP BY maybe, gap ORDER BY gap, maybe[1]"),
        (AWKWARD, "SELECT id, nested.c, document ->> '$', wide * wide FROM kept WHERE pair[2] IS NULL ORDER BY id"),
        ("SELECT symbol FROM trades ORDER BY size DESC, id", "FROM kept"),
        ("SELECT symbol FROM trades ORDER BY size DESC, id", "SELECT count(*) FROM (SELECT DISTINCT * FROM kept)"),
        ("SELECT id FROM trades ORDER BY -id", "SELECT first(id), list(id) FROM kept"),
        ("SELECT id FROM trades ORDER BY price DESC NULLS FIRST LIMIT 3", "SELECT id, lag(id) OVER () FROM kept"),
        ("SELECT count(*) AS n, sum(size) FROM trades WHERE false", "FROM kept"),
    ],
)
def test_a_stored_result_is_duckdbs_table(gw, con, made, asked):
    con.execute(f"CREATE TABLE kept AS {made}")
    kept = gw._connection.store(made)
    assert kept.rows == len(con.table("kept"))
    assert gw.query(asked, tables={"kept": kept}).to_arrow() == con.sql(asked).to_arrow_table()


def test_a_stored_result_keeps_the_tiebreak():
    for engine in ("embedded", "reference"):
        with gateway.connect({"t": TRADES[::-1]}, engine=engine, policy="research", tiebreak={"t": "id"}) as gw:
            kept = gw._connection.store("SELECT price, size FROM t WHERE size = 2")
            assert list(gw.query("SELECT arg_max(price, size) FROM k", tables={"k": kept}).rows()) == [(0.3,)]


TWICE = "WITH c AS ({}) SELECT count(*) FROM c a JOIN c b ON a.v = b.v"


@pytest.mark.parametrize(
    ("body", "is_stored"),
    [
        ("SELECT sum(price) AS v FROM trades GROUP BY symbol", True),
        ("SELECT stddev(size) AS v FROM trades GROUP BY symbol", True),
        ("SELECT any_value(id) AS v FROM trades GROUP BY symbol", True),
        ("SELECT id AS v FROM trades LIMIT 3", True),
        ("SELECT id AS v FROM trades ORDER BY size LIMIT 3", True),
        ("SELECT id AS v FROM trades QUALIFY row_number() OVER (PARTITION BY symbol ORDER BY size) = 1", True),
        ("SELECT id + row_number() OVER (ORDER BY size) * 100 AS v FROM trades", True),
        ("SELECT count(*) AS v FROM trades GROUP BY symbol HAVING sum(price) > 2", True),
        ("SELECT sum(size) AS v, sum(price) AS unread FROM trades GROUP BY symbol", False),
        ("SELECT avg(size) + max(price) AS v FROM trades GROUP BY symbol", False),
        ("SELECT size AS v FROM trades ORDER BY size LIMIT 3", False),
        ("SELECT rank() OVER (ORDER BY size) AS v FROM trades", False),
    ],
)
def test_what_could_differ_between_two_reads_is_computed_once(con, body, is_stored):
    sql = TWICE.format(body)
    with gateway.connect({"trades": TRADES}, engine="reference", policy="research") as gw:
        result = gw.query(sql)
        assert list(result.rows()) == con.sql(sql).fetchall()
        assert ["FROM trades" in job.sql for job in result.jobs] == ([True, False] if is_stored else [True])
        assert [job.rows_fetched for job in result.jobs] == [0] * is_stored + [1]
        # Pasted, it is one statement, in which BigQuery keeps the rows of a recursive CTE.
        assert ("WITH RECURSIVE" in result.sql) == is_stored
        assert list(gw.native(result.sql).rows()) == con.sql(sql).fetchall()


def test_one_relation_that_is_computed_once_can_read_another(con):
    sql = """
        WITH a AS (SELECT symbol, sum(price) AS v FROM trades GROUP BY ALL),
            b AS (SELECT x.symbol, sum(x.v * y.v) AS v FROM a x JOIN a y ON x.v >= y.v GROUP BY ALL)
        SELECT p.symbol, q.symbol FROM b p JOIN b q ON p.v < q.v ORDER BY ALL
    """
    with gateway.connect({"trades": TRADES}, engine="reference", policy="research") as gw:
        result = gw.query(sql)
        assert (list(result.rows()), len(result.jobs)) == (con.sql(sql).fetchall(), 3)
