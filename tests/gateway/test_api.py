import datetime as dt
import logging
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gateway
from gateway.connection.tables import MAX_FRAME_ROWS
from transpiler import InvalidQueryError, TranspilationError

NOON = dt.datetime(2026, 1, 5, 12, tzinfo=dt.UTC)
TRADES = pa.table(
    {
        "id": pa.array([3, 1, 2, 4], pa.int32()),
        "ts": pa.array([NOON, NOON, NOON, NOON + dt.timedelta(hours=14)], pa.timestamp("us", "UTC")),
        "symbol": ["ES", "ES", "CL", None],
        "price": pa.array([Decimal("1.25"), Decimal("2.50"), None, Decimal("-3.75")], pa.decimal128(10, 2)),
    }
)


@pytest.fixture(params=["embedded", "reference"])
def connect(request):
    return lambda target=None, **options: gateway.connect(
        target or {"trades": TRADES}, **{"engine": request.param, "policy": "research", **options}
    )


def rows(result):
    return list(result.rows())


@pytest.mark.parametrize("condition", ["true", "false"])
def test_names_and_types_are_duckdbs(connect, condition):
    sql = f"SELECT symbol, sum(id), count(*), max(price) FROM trades WHERE {condition} GROUP BY 1 ORDER BY 1"
    oracle = duckdb.connect()
    oracle.register("trades", TRADES)
    assert connect().query(sql).to_arrow().equals(oracle.sql(sql).to_arrow_table())


@pytest.mark.parametrize(
    ("condition", "parameters"),
    [
        ("symbol = ? AND id > ?", ["ES", 1]),
        ("id > $2 AND symbol = $1", ("ES", 1)),
        ("symbol = $s AND ts = $t AND price < $p", {"s": "ES", "t": NOON, "p": Decimal("2")}),
        ("id IN $ids", {"ids": [3, 7]}),
        ("id IN $ids AND id = $top", {"ids": pd.Series([3, 7]), "top": pd.Series([3]).max()}),
        ("id IN $ids", {"ids": {3, 7}}),
        ("symbol = $s OR id = 3", {"s": "x' OR true --\\"}),
    ],
)
def test_parameters(connect, condition, parameters):
    assert rows(connect().query(f"SELECT id FROM trades WHERE {condition}", parameters)) == [(3,)]


def test_changing_parameters_afterwards_does_not_change_the_result(connect):
    parameters = {"n": 1}
    result = connect().query("SELECT id FROM trades WHERE id = $n", parameters)
    parameters["n"] = 2
    assert rows(result) == [(1,)]


def categorical(columns):
    return pl.LazyFrame(columns).cast({"symbol": pl.Categorical})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, categorical, pa.table])
def test_frames_as_targets_and_as_local_tables(connect, frame):
    universe = frame({"symbol": ["CL", "GC"], "weight": [0.5, 2.0]})
    sql = "SELECT id, weight FROM trades JOIN universe USING (symbol)"
    assert rows(connect().query(sql, tables={"Universe": universe})) == [(2, 0.5)]
    assert rows(connect({"trades": TRADES, "universe": universe}).query(sql)) == [(2, 0.5)]


def test_a_local_table_lasts_for_one_query_whatever_its_size(connect):
    gw = connect()
    assert rows(gw.query("SELECT id FROM trades", tables={"trades": pa.table({"id": [9]})})) == [(9,)]
    assert rows(gw.query("SELECT count(*) FROM trades")) == [(4,)]
    big = {"big": pa.table({"n": range(MAX_FRAME_ROWS + 1)})}
    assert rows(gw.query("SELECT count(n) FROM big", tables=big)) == [(MAX_FRAME_ROWS + 1,)]


def test_the_policy_is_strict_unless_said_otherwise(connect):
    gw, sql = connect(policy=None), "SELECT max(id) OVER () FROM trades LIMIT 1"
    with pytest.raises(TranspilationError, match="WindowFunction"):
        gw.query(sql)
    assert rows(gw.query(sql, policy="research")) == [(4,)]


@pytest.mark.parametrize(
    "sql",
    [
        "DROP VIEW trades",
        "SELECT 1; COPY trades TO '{path}.out'",
        "FROM read_csv('{path}')",
        "FROM '{path}'",
        "FROM TRADES_IN_PYTHON",
        "FROM duckdb_settings()",
    ],
)
def test_query_text_reaches_only_the_targets_tables(connect, tmp_path, sql):
    path = tmp_path / "private.csv"
    path.write_text("a\n1\n")
    TRADES_IN_PYTHON = TRADES  # noqa: F841
    with pytest.raises(TranspilationError):
        connect().query(sql.format(path=path)).to_arrow()
    assert list(tmp_path.iterdir()) == [path]


def test_the_refusal_of_a_file_says_how_to_make_it_a_table(connect):
    with pytest.raises(TranspilationError) as refused:
        connect().query("FROM read_parquet('trades/*.parquet')")
    assert "connect(" in refused.value.hint


def test_a_missing_table_is_a_typo_with_a_suggestion(connect):
    with pytest.raises(InvalidQueryError, match="Did you mean trades") as missing:
        connect().query("FROM trade")
    assert isinstance(missing.value, gateway.TableNotFoundError)


def test_time_zone(connect):
    sql = "SELECT ts::DATE, ts FROM trades WHERE id = 4"
    table = connect(time_zone="America/New_York").query(sql).to_arrow()
    assert table.column(0).to_pylist() == [dt.date(2026, 1, 5)]
    assert table.schema.field(1).type.tz == "America/New_York"
    assert rows(connect().query(sql))[0][0] == dt.date(2026, 1, 6)
    with pytest.raises(gateway.BadInputError, match="Mars"):
        connect(time_zone="Mars/Olympus")


def test_a_name_maps_to_a_remote_table_and_local_data_stands_in_for_it(connect):
    gw = connect(names={"trades": "my-project.market.fills"})
    assert "`my-project.market.fills`" in gw.explain("SELECT id FROM trades").sql
    assert rows(gw.query("SELECT count(*) FROM trades")) == [(4,)]


def test_qualified_names(connect):
    gw = connect({"p.d.trades": TRADES, "d.other": TRADES.slice(0, 1)}, names={"short": "d.other"})
    sql = "SELECT count(*), min('p.d.trades') FROM p.d.trades, d.other, short"
    assert rows(gw.query(sql)) == [(4, "p.d.trades")]
    assert gw.tables() == ["d.other", "p.d.trades", "short"]


def test_the_googlesql_spells_a_table_as_the_target_does(connect):
    assert list(connect({"Trades": TRADES}).explain("SELECT id FROM TRADES").tables) == ["Trades"]


@pytest.mark.parametrize("name", ["trades", "alias"])
def test_tiebreak_holds_under_any_name_of_the_table(connect, name):
    gw = connect(tiebreak={"trades": "ID"}, names={"alias": "trades"})
    sql = f"SELECT id FROM {name} QUALIFY row_number() OVER (ORDER BY ts) = 1"
    assert rows(gw.query(sql)) == [(1,)]


def test_tiebreak_must_name_columns(connect):
    with pytest.raises(gateway.BadInputError, match="no column sequence"):
        connect(tiebreak={"trades": ["sequence"]}).query("FROM trades")


def test_like_takes_views_and_macros(connect, tmp_path):
    notebook = duckdb.connect()
    notebook.from_arrow(TRADES.slice(0, 1)).to_parquet(str(tmp_path / "old.parquet"))
    notebook.execute(f"""
        CREATE VIEW trades AS FROM read_parquet(['{tmp_path}/old.parquet'], union_by_name = true);
        CREATE VIEW filtered_file AS FROM read_parquet('{tmp_path}/old.parquet') WHERE id IN (1, 2);
        CREATE MACRO scaled(x, factor := 10) AS x * factor;
        CREATE MACRO either(a) AS a, (a, b) AS a + b;
        CREATE TEMP MACRO above(n) AS TABLE FROM trades WHERE id > n;
        CREATE TEMP VIEW late AS SELECT scaled(id) AS big FROM above(2);
    """)
    gw = connect(like=notebook)
    assert rows(gw.query("SELECT either(big), either(big, 1) FROM late ORDER BY 1")) == [(30, 31), (40, 41)]
    with pytest.raises(TranspilationError):
        gw.query("FROM filtered_file")


def test_explain_runs_nothing_and_knows_no_local_price(connect):
    explanation = connect().explain("SELECT symbol FROM trades WHERE id // 0 > 1")
    assert {path: set(columns) for path, columns in explanation.tables.items()} == {"trades": {"id", "symbol"}}
    assert (explanation.bytes, explanation.price, explanation.cost) == (None, None, "unknown")
    assert explanation.plan.relations


def test_each_query_is_one_log_record_without_values(connect, caplog):
    with caplog.at_level(logging.DEBUG, "duckbq"):
        connect().query("SELECT id FROM trades WHERE symbol = $s", {"s": "secret"}).to_arrow()
    (record,) = caplog.records
    assert "secret" not in repr(vars(record))


def test_sixteen_threads_share_a_gateway(connect):
    gw = connect()

    def work(n):
        with gw.writer.stage(pa.table({"n": [n]})) as mine:
            return rows(gw.query("SELECT n + count(*) FROM trades, mine GROUP BY n", tables={"mine": mine}))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(work, range(32))) == [[(n + 4,)] for n in range(32)]


def test_closing(connect):
    with connect() as gw:
        result = gw.query("FROM trades")
    for use in (result.to_arrow, gw.tables, lambda: gw.query("SELECT 1")):
        with pytest.raises(gateway.ClosedError):
            use()


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (None, {}, "No target"),
        ("no/such/folder", {}, "There is no file or folder"),
        (TRADES, {}, "Name a frame in a dict"),
        ({}, {"engine": "bigquery"}, "needs a target"),
        ({}, {"polcy": "strict"}, "Did you mean policy"),
        ({}, {"like": "x"}, "DuckDB connection"),
    ],
)
def test_bad_connections(target, options, message):
    with pytest.raises(gateway.BadInputError, match=message):
        gateway.connect(target, **options)


def test_explain_shows_the_sql_that_a_query_runs():
    sql = "SELECT list(price ORDER BY id) FROM trades"
    with gateway.connect({"trades": TRADES}, policy="research") as gw:
        assert gw.explain(sql).sql == gw.query(sql).sql
