import datetime as dt

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gateway

TRADES = pa.table({"ts": [dt.datetime(2026, 3, day, 12, tzinfo=dt.UTC) for day in (1, 9)], "symbol": ["a", "b"]})
SQL = "SELECT symbol FROM trades WHERE strftime(ts, '%Y-%m-%d') = '2026-03-09'"
DAY = ((dt.date(2026, 3, 9), dt.date(2026, 3, 9)),)


def test_a_local_table_plans_as_a_partitioned_one():
    with gateway.connect({"trades": TRADES}, policy="research", partitions={"TRADES": "TS"}) as gw:
        assert gw.explain(SQL).partitions == {"trades": DAY}
        assert gw.explain("SELECT symbol FROM trades").unfiltered == ("trades",)


@pytest.mark.parametrize(
    ("partitions", "message"),
    [
        ({"trade": "ts"}, "partitions: .*trade"),
        ({"trades": "time"}, "partitions: trades has no column time"),
        ({"trades": "symbol"}, "trades.symbol is string, not a date"),
        ({"trades": ["ts"]}, "partitions"),
    ],
)
def test_a_wrong_declaration_is_an_error(partitions, message):
    with pytest.raises(gateway.BadInputError, match=message):
        gateway.connect({"trades": TRADES}, partitions=partitions)


def test_a_settings_file_is_held_to_its_own_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(TRADES, "trades.parquet")
    (tmp_path / "duckbq.toml").write_text('target = "trades.parquet"\n[partitions]\ntrades = "ts"\nquotes = "ts"\n')
    with pytest.raises(gateway.BadInputError, match=r"partitions: .*quotes"):
        gateway.connect()
    with gateway.connect({"trades": TRADES}, policy="research") as gw:
        assert gw.explain(SQL).partitions == {"trades": DAY}


def test_on_bigquery_the_metadata_decides(bigquery_server, bigquery_proxy):
    dataset = bigquery_server.create_dataset({})
    bigquery_server.load(f"{dataset}.trades", TRADES, partition="ts", require_filter=True)
    with bigquery_server.connect(dataset, policy="research", partitions={"trades": "symbol"}) as gw:
        assert gw.query(SQL).to_arrow().to_pylist() == [{"symbol": "b"}]
    assert [len(read.partitions) for read in bigquery_proxy.jobs[-1].reads] == [1]
