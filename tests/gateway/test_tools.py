"""Sessions under other people's tools. Run by `make test-tools`."""

import pytest

import gateway
from gateway.demo import market_tables

pytestmark = pytest.mark.tools
COUNTS = "SELECT symbol, count(*) AS n FROM trades GROUP BY ALL ORDER BY symbol"


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path):
    monkeypatch.setenv("PLOOMBER_STATS_ENABLED", "false")
    monkeypatch.setenv("PLOOMBER_VERSION_CHECK_DISABLED", "true")
    monkeypatch.setenv("MARIMO_SERVER_SKIP_UPDATE_CHECK", "1")
    for name in ("HOME", "PLOOMBER_HOME_DIR", "IPYTHONDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def con():
    with gateway.session(market_tables(), engine="reference", policy="hybrid") as session:
        session.execute("SET autoinstall_known_extensions = false")
        yield session


@pytest.fixture(params=["session", "sqlalchemy"])
def connection(request, con):
    import sqlalchemy

    return con if request.param == "session" else sqlalchemy.create_engine("duckbq://", connect_args={"session": con})


@pytest.fixture(scope="module")
def counts():
    with gateway.connect(market_tables()) as gw:
        return list(gw.query(COUNTS).rows())


def test_jupysql(connection, con, counts):
    from IPython import InteractiveShell

    shell = InteractiveShell.instance()
    shell.user_ns["connection"] = connection

    def cell(text):
        done = shell.run_cell(text)
        done.raise_error()
        return done.result

    cell("%reload_ext sql")
    cell(f"%sql connection --alias {type(connection).__name__}")
    cell(f"%%sql\nCREATE TABLE counted AS {COUNTS}")
    with pytest.raises(Exception, match="sise"):
        cell("%sql SELECT sise FROM trades")
    cell("least = 1")
    assert list(map(tuple, cell("%%sql\nSELECT * FROM counted WHERE n >= {{least}} ORDER BY symbol"))) == counts
    assert sum(job.rows_fetched for job in con.jobs) == len(counts)
    assert cell("%sql SELECT sum(n) AS n FROM counted").DataFrame().n[0] == sum(n for _, n in counts)


def test_marimo(connection, con, counts):
    import marimo

    app = marimo.App()

    @app.cell
    def _():
        import marimo as mo

        return (mo,)

    @app.cell
    def _():
        engine, sql = None, None
        return engine, sql

    @app.cell
    def _(engine, mo, sql):
        made = mo.sql(f"CREATE TEMP TABLE counted AS {sql}", engine=engine)
        return (made,)

    @app.cell
    def _(engine, made, mo):
        _ = made
        shown = mo.sql("FROM counted ORDER BY symbol", engine=engine)
        return (shown,)

    _, names = app.run(defs={"engine": connection, "sql": COUNTS})
    assert names["shown"].rows() == counts
    assert sum(job.rows_fetched for job in con.jobs) == len(counts)


def test_ibis(con, counts):
    import ibis

    backend = ibis.duckdb.from_connection(con)
    assert "trades" in backend.list_tables()
    trades = backend.table("trades")
    counted = trades.group_by("symbol").agg(n=ibis._.count()).order_by("symbol")
    assert list(counted.to_pandas().itertuples(index=False, name=None)) == counts
    weights = ibis.memtable({"symbol": ["ES"], "weight": [2]})
    assert trades.join(weights, "symbol").weight.sum().execute() == 2 * dict(counts)["ES"]
    moves = trades.mutate(move=ibis._.price - ibis._.price.lag().over(group_by="symbol", order_by="trade_id"))
    kept = backend.create_table("moves", moves)
    assert kept.move.count().execute() == sum(n - 1 for _, n in counts)
    assert counted.to_pyarrow().num_rows == counted.to_polars().height == len(counts)
    assert sum(job.rows_fetched for job in con.jobs) < 20
