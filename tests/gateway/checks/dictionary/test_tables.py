import pyarrow as pa
import pytest

import gateway
from gateway.checks.dictionary import check_data
from tests.support.dictionaries import EXAMPLES, TRADING, dictionary, field, schema

INSTRUMENTS = pa.table({"symbol": ["ES", "NQ"]})
TRADES = pa.table({"id": [1, 2, 2], "symbol": ["ES", "CL", "NQ"], "side": ["HOLD", "BUY", "SELL"]})
COUNTS = {"INVALID_BY_UNIQUE_KEY": 2, "INVALID_BY_RESTRICTION": 1, "INVALID_BY_FOREIGNKEY": 1}


def test_tables_are_found_by_name_and_rows_are_named_by_key():
    with gateway.connect({"Instruments": INSTRUMENTS, "trade": TRADES, "trade_2025": TRADES}) as tables:
        report = check_data(TRADING, on=tables)
    assert (report.counts, report.records) == (COUNTS, {"instrument": 2, "trade": 3})
    assert [(f.file, f.line, f.record, f.value) for f in report.samples[2:]] == [
        ("trade", None, "id=1", "HOLD"),
        ("trade", None, "id=2", "CL"),
    ]


def test_a_files_parent_may_be_a_table():
    with gateway.connect({"reference_data": INSTRUMENTS}) as tables:
        report = check_data(TRADING, {"instrument": "reference_data", "trade": EXAMPLES / "data/trade.csv"}, on=tables)
    assert [(f.line, f.value) for f in report.samples if f.reason == "INVALID_BY_FOREIGNKEY"] == [(5, "CL")]


def test_a_target_with_no_such_tables_is_no_pass():
    with gateway.connect({"other": TRADES}) as tables:
        with pytest.raises(gateway.BadInputError, match="nothing to check"):
            check_data(TRADING, on=tables)
        with pytest.raises(gateway.TableNotFoundError):
            check_data(TRADING, ["trade"], on=tables)


def test_a_frame_needs_its_schemas_name():
    with pytest.raises(gateway.BadInputError, match="A frame has no name"):
        check_data(TRADING, TRADES.to_pandas())


def test_bigquery_checks_tables_where_they_lie(bigquery_proxy):
    document = dictionary(schema("t", field("x", "string", {"regex": "[ab]"}, unique=True)))
    with bigquery_proxy.connect(bigquery_proxy.create_dataset({"t": pa.table({"x": ["a", "a", "c"]})})) as tables:
        report = check_data(document, on=tables)
    assert [(f.rule, f.value) for f in report.samples] == [("unique", "a"), ("unique", "a"), ("regex", "c")]


def test_bigquery_refuses_lookahead_by_name_before_any_query(bigquery_proxy):
    document = dictionary(schema("a", field("x")), schema("t", field("x", "string", {"regex": "^(?!DO)"})))
    rows = pa.table({"x": ["DO1"]})
    with (
        bigquery_proxy.connect(bigquery_proxy.create_dataset({"a": rows, "t": rows})) as tables,
        pytest.raises(gateway.TranspilationError, match=r"pattern \^\(\?!DO\) that is used on t\.x"),
    ):
        check_data(document, on=tables)
    assert not bigquery_proxy.bodies("jobs.query")
    with gateway.connect({"t": rows}) as tables:
        assert check_data(document, on=tables).counts == {"INVALID_BY_RESTRICTION": 1}


def test_a_table_that_demands_a_partition_filter_takes_one(bigquery_server):
    rows = pa.table({"day": pa.array([0, 1, 1, 1], pa.date32()), "x": ["bad", "a", "a", "c"]})
    dataset = bigquery_server.create_dataset()
    bigquery_server.load(f"{dataset}.t", rows, partition="day", require_filter=True)
    document = dictionary(schema("t", field("day"), field("x", "string", {"regex": "^[ab]$"}, unique=True)))
    with bigquery_server.connect(dataset) as tables:
        with pytest.raises((gateway.GatewayError, gateway.TranspilationError), match="day"):
            check_data(document, on=tables)
        report = check_data(document, on=tables, filter={"t": "day = DATE '1970-01-02' -- one day"})
    assert (report.records, report.counts) == ({"t": 3}, {"INVALID_BY_UNIQUE": 2, "INVALID_BY_RESTRICTION": 1})


@pytest.mark.parametrize(
    ("data", "filter", "cause"),
    [
        (["trade"], {"trades": "true"}, "cannot apply to trades"),
        (["trade"], "id > 99", "no row of trade meets"),
        (["trade"], "true) OR (true", "Not one SQL expression"),
        ({"trade": TRADES}, "id > 1", "cannot apply to the files"),
    ],
)
def test_a_filter_is_never_ignored(data, filter, cause):
    with pytest.raises(gateway.BadInputError, match=cause):
        check_data(TRADING, data, on={"trade": TRADES}, filter=filter)
