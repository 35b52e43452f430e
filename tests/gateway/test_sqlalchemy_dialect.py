import warnings

import pandas
import pytest
import sqlalchemy as sa

import gateway
from tests.support.notebooks import duckdb_with_market, market

# An installed package has it as an entry point.
sa.dialects.registry.register("duckbq", "gateway.sqlalchemy_dialect", "Dialect")


@pytest.fixture
def engine():
    made = sa.create_engine("duckbq://?policy=research&engine=reference", connect_args={"target": market()})
    yield made
    made.dispose()


def test_pandas_reads_and_writes_without_a_warning(engine):
    sql = "SELECT symbol, count(*) AS n FROM trades WHERE side = ? GROUP BY ALL ORDER BY symbol"
    with warnings.catch_warnings(action="error"):
        frame = pandas.read_sql(sql, engine, params=("B",))
        assert len(pandas.read_sql("instruments", engine)) == len(market()["instruments"])
        weights = pandas.DataFrame(
            {"symbol": ["ES"], "weight": [0.1], "at": pandas.to_datetime(["2026-01-01"], utc=True)}
        )
        weights.to_sql("weights", engine, index=False)
        joined = pandas.read_sql("SELECT DISTINCT weights.* FROM weights JOIN trades USING (symbol)", engine)
    pandas.testing.assert_frame_equal(frame, duckdb_with_market().sql(sql, params=["B"]).df())
    assert joined.to_dict() == weights.to_dict()


def test_reflection_and_expressions(engine):
    inspector = sa.inspect(engine)
    assert inspector.get_table_names() == ["bars", "instruments", "trades"]
    assert not inspector.has_table("absent")
    with pytest.raises(sa.exc.NoSuchTableError):
        inspector.get_columns("absent")
    metadata = sa.MetaData()
    metadata.reflect(engine)
    trades, bars = metadata.tables["trades"], metadata.tables["bars"]
    types = [column.type.compile(engine.dialect) for column in (*trades.columns[:4], bars.c.tags)]
    assert types == ["BIGINT", "TIMESTAMPTZ", "VARCHAR", "NUMERIC(38, 9)", "VARCHAR[]"]
    query = sa.select(trades.c.trade_id).where(trades.c.trade_id.in_([1, 2, 3])).order_by(trades.c.trade_id).offset(1)
    with engine.connect() as connection:
        assert connection.scalars(query).all() == [2, 3]


def test_tables_last_from_one_connection_to_the_next_if_committed(engine):
    with engine.begin() as connection:
        assert connection.exec_driver_sql("CREATE TEMP TABLE kept AS FROM trades").rowcount == 90
    with engine.connect() as connection:
        assert not connection.exec_driver_sql("DELETE FROM kept").returns_rows
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("DELETE FROM kept WHERE trade_id > 10")
        with pytest.raises(sa.exc.NotSupportedError, match="no statement can change"):
            connection.exec_driver_sql("DELETE FROM trades")
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM kept").scalar() == 10


def test_addresses(market_folder, bigquery_server):
    dataset = bigquery_server.create_dataset({"trades": market()["trades"]})
    clients = {"client": bigquery_server.client, "storage_client": bigquery_server.storage_client}
    for url, options in {f"duckbq:///{market_folder}": {}, f"duckbq://test-project/{dataset}": clients}.items():
        engine = sa.create_engine(url, connect_args=options)
        assert pandas.read_sql("SELECT count(*) > 0 AS filled FROM trades", engine).filled[0]
        engine.dispose()
    with pytest.raises(gateway.BadInputError, match="polcy"):
        sa.create_engine(f"duckbq:///{market_folder}?polcy=hybrid").connect()
