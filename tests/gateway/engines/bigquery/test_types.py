import datetime as dt
import math
from decimal import Decimal

import pyarrow as pa
import pytest

import gateway
from gateway.engines.bigquery import jobs
from gateway.engines.bigquery.execution import SlowTransportWarning
from gateway.engines.bigquery.pages import decode_page
from gateway.engines.bigquery.types import result_schema, table_schema
from tests.support.bigquery_proxy import edit

MOMENT = dt.datetime(2024, 2, 29, 1, 2, 3, 450_000)
COLUMNS = {
    # name: declared type, a literal, DuckDB's type, the value
    "flag": ("BOOL", "TRUE", pa.bool_(), True),
    "whole": ("INT64", "9223372036854775807", pa.int64(), 2**63 - 1),
    "real_": ("FLOAT64", "CAST('-inf' AS FLOAT64)", pa.float64(), -math.inf),
    "money": ("NUMERIC", "NUMERIC '0.000000001'", pa.decimal128(38, 9), Decimal("1e-9")),
    "cents": ("NUMERIC(10, 2)", "NUMERIC '-12.3'", pa.decimal128(10, 2), Decimal("-12.30")),
    "fine": ("BIGNUMERIC(30, 12)", "BIGNUMERIC '1.000000000001'", pa.decimal128(30, 12), Decimal("1.000000000001")),
    "words": ("STRING", "'é\\n'", pa.string(), "é\n"),
    "raw": ("BYTES", "FROM_HEX('00ff')", pa.binary(), b"\x00\xff"),
    "day": ("DATE", "DATE '0001-01-01'", pa.date32(), dt.date.min),
    "clock": ("TIME", "TIME '01:02:03.45'", pa.time64("us"), MOMENT.time()),
    "naive": ("DATETIME", f"DATETIME '{MOMENT}'", pa.timestamp("us"), MOMENT),
    "instant": ("TIMESTAMP", f"TIMESTAMP '{MOMENT}+00'", pa.timestamp("us", "UTC"), MOMENT.replace(tzinfo=dt.UTC)),
    "items": ("ARRAY<INT64>", "[1, 2]", pa.list_(pa.int64()), [1, 2]),
    "pair": (
        "STRUCT<x INT64, tags ARRAY<STRING>>",
        "STRUCT(1 AS x, ['a'] AS tags)",
        pa.struct({"x": pa.int64(), "tags": pa.list_(pa.string())}),
        {"x": 1, "tags": ["a"]},
    ),
}
OTHERS = "id INT64 NOT NULL, doc JSON, span INTERVAL, place GEOGRAPHY, period RANGE<DATE>, huge BIGNUMERIC"


@pytest.fixture(scope="module")
def typed(bigquery_server):
    dataset = bigquery_server.create_dataset()
    declared = ", ".join(f"{name} {column[0]}" for name, column in COLUMNS.items())
    literals = ", ".join(column[1] for column in COLUMNS.values())
    bigquery_server.run(
        f"""CREATE TABLE t ({declared}, {OTHERS});
        INSERT INTO t ({", ".join(COLUMNS)}, id, doc, span) VALUES ({literals}, 1, JSON '{{"a":1}}', INTERVAL 3 DAY);
        INSERT INTO t (id, items) VALUES (2, [])""",
        dataset,
    )
    return dataset


@pytest.fixture(params=["inline", "storage", "rest"])
def routed(request, connect, typed, monkeypatch):
    """Reads a query's rows by each route."""
    if request.param != "inline":
        monkeypatch.setattr(jobs, "FIRST_PAGE_ROWS", 1)
    gw = connect(typed, **{"storage_client": None} if request.param == "rest" else {})

    def read(sql):
        result = gw.query(sql)
        table = result.to_arrow()
        assert result.statistics.transport == request.param
        return table

    return read


@pytest.mark.filterwarnings("ignore::gateway.engines.bigquery.execution.SlowTransportWarning")
class TestEveryRoute:
    def test_values_and_nulls_arrive_in_duckdbs_types(self, routed):
        table = routed(f"SELECT {', '.join(COLUMNS)} FROM t ORDER BY id")
        assert table.schema.types == [column[2] for column in COLUMNS.values()]
        values = {name: column[3] for name, column in COLUMNS.items()}
        assert table.to_pylist() == [values, dict.fromkeys(COLUMNS) | {"items": []}]

    def test_json_and_intervals(self, routed):
        rows = routed("SELECT doc, span FROM t ORDER BY id").to_pylist()
        assert rows == [{"doc": '{"a":1}', "span": (0, 3, 0)}, {"doc": None, "span": None}]

    def test_null_lists_and_null_elements(self, routed):
        rows = routed("SELECT CASE WHEN id = 1 THEN [id, NULL] END AS l FROM t ORDER BY id").to_pylist()
        assert rows == [{"l": [1, None]}, {"l": None}]


@pytest.mark.parametrize(("column", "reason"), [("place", "GEOGRAPHY"), ("period", "RANGE"), ("huge", "38 digits")])
def test_a_column_that_cannot_be_the_same_is_refused_unbilled(connect, typed, proxy, column, reason):
    with pytest.raises(gateway.TranspilationError, match=reason):
        connect(typed).query(f"SELECT id FROM t WHERE {column} IS NULL")
    assert "jobs.query" not in proxy.methods


def test_parity_samples_a_table_without_a_job(connect, typed, proxy):
    verdict = connect(typed).parity("SELECT id, cents, naive, pair FROM t", engine="reference")
    assert (verdict.outcome, verdict.rows) == ("same", 2), verdict
    assert proxy.methods.count("tabledata.list") == 1 and "jobs.query" not in proxy.methods


def test_a_table_is_described_in_both_systems(connect, typed):
    info = connect(typed).describe("t")
    assert [column.name for column in info.schema if not column.nullable] == ["id"]
    assert info.schema.field("doc").type == pa.json_()
    assert info.column_types["pair"] == "STRUCT<x INT64, tags ARRAY<STRING>>"
    assert info.column_types["period"] == "RANGE<DATE>"


@pytest.mark.parametrize(
    "field",
    [
        {"type": "STRING", "collation": "und:ci"},
        {"type": "TIMESTAMP", "timestampPrecision": "12"},
        {"type": "BIGNUMERIC", "precision": "39", "scale": "2"},
        {"type": "RECORD", "mode": "REPEATED", "fields": [{"name": "g", "type": "GEOGRAPHY"}]},
        {"type": "A_TYPE_OF_THE_FUTURE"},
    ],
)
def test_only_the_odd_column_is_unsupported(field):
    schema, unsupported = table_schema([{"name": "odd", **field}, {"name": "plain", "type": "STRING", "collation": ""}])
    assert (schema.names, list(unsupported)) == (["odd", "plain"], ["odd"])


@pytest.mark.parametrize(
    ("field", "cell", "value"),
    [
        ({"type": "FLOAT"}, "1.7976931348623157E308", 1.7976931348623157e308),
        ({"type": "FLOAT"}, "Infinity", math.inf),
        ({"type": "BIGNUMERIC"}, f"{'9' * 38}.{'9' * 38}", Decimal(f"{'9' * 38}.{'9' * 38}")),
        ({"type": "NUMERIC"}, "1E-9", Decimal("1e-9")),
        ({"type": "TIMESTAMP"}, "253402300799999999", dt.datetime.max.replace(tzinfo=dt.UTC)),
        ({"type": "DATETIME"}, "0001-01-01T00:00:00", dt.datetime.min),
        ({"type": "BYTES"}, "", b""),
        ({"type": "INTERVAL"}, "-0-1 -2 -0:0:3.5", (-1, -2, -3_500_000_000)),
        ({"type": "INTERVAL"}, "1-2 3 25:0:0", (14, 3, 25 * 3600 * 10**9)),
        ({"type": "INTERVAL"}, None, None),
        (
            {"type": "RANGE", "rangeElementType": {"type": "DATE"}},
            "[2024-01-01, UNBOUNDED)",
            {"start": dt.date(2024, 1, 1), "end": None},
        ),
        ({"type": "STRING", "mode": "REPEATED"}, None, []),
    ],
)
def test_cells_as_googles_reference_spells_them(field, cell, value):
    fields = [{"name": "c", **field}]
    schema = result_schema(fields)
    batch = decode_page([{"f": [{"v": cell}]}], fields, schema)
    assert (batch.schema, batch.to_pylist()) == (schema, [{"c": value}])


def test_a_value_that_does_not_fit_is_an_error(gw, proxy):
    proxy.inject("jobs.query", edit(lambda reply: reply["rows"][0]["f"][0].update(v=str(2**40))))
    with pytest.raises(gateway.GatewayError):
        gw.query("SELECT id::INTEGER FROM small").to_arrow()


@pytest.mark.parametrize("name", [name for name in COLUMNS if name != "pair"])
def test_a_parameter_of_each_type_is_sent_as_one(connect, typed, proxy, name):
    value = COLUMNS[name][3]
    assert connect(typed).query(f"SELECT id FROM t WHERE {name} = ?", [value]).to_pylist() == [{"id": 1}]
    assert proxy.bodies("jobs.query")[0]["queryParameters"]


def test_a_list_parameter_and_hostile_text(gw, proxy):
    hostile = "'; DROP TABLE small; --"
    result = gw.query("SELECT id FROM small WHERE name IN $names ORDER BY id", {"names": ["1", "3", hostile]})
    assert result.to_pylist() == [{"id": 1}, {"id": 3}]
    assert "DROP" not in proxy.bodies("jobs.query")[0]["query"]


class TestNative:
    def test_rows_keep_bigquerys_types(self, connect, typed, proxy):
        proxy.inject("jobs.query", edit(lambda reply: reply["schema"]["fields"][2].update(type="GEOGRAPHY")))
        table = connect(typed).native("SELECT cents, place, 'POINT(1 2)' AS p FROM t WHERE id = @id", {"id": 1})
        assert table.to_pylist() == [{"cents": Decimal("-12.3"), "place": None, "p": "POINT(1 2)"}]

    def test_it_streams_in_order_under_the_cap(self, connect, proxy):
        gw = connect(max_bytes="1GB")
        ids = gw.native("SELECT id FROM big ORDER /**/ BY id").to_arrow()["id"]
        assert ids.combine_chunks().equals(pa.arange(0, 250_000))
        assert proxy.bodies("CreateReadSession")[0].max_stream_count == 1
        proxy.scan_bytes = 2 * 10**9
        with pytest.raises(gateway.OverCapError):
            gw.native("SELECT 1")

    def test_intervals_keep_one_type_over_pages_of_nulls(self, gw):
        result = gw.native("SELECT IF(id = 12000, INTERVAL 1 DAY, NULL) AS i FROM medium WHERE id <= 12000 ORDER BY id")
        with pytest.warns(SlowTransportWarning, match="INTERVAL"):
            batches = list(result)
        assert [batch.schema.types for batch in batches] == [[pa.month_day_nano_interval()]] * 2
        assert batches[-1]["i"][-1].as_py() == (0, 1, 0)

    @pytest.mark.parametrize("sql", ["DELETE FROM small WHERE TRUE", "SELECT 1; DROP TABLE small", "CALL p()"])
    def test_a_write_never_runs(self, gw, proxy, sql):
        with pytest.raises(gateway.TranspilationError):
            gw.native(sql)
        assert "jobs.query" not in proxy.methods

    def test_bigquerys_own_parser_has_the_last_word(self, gw, proxy):
        proxy.inject("dryRun", edit(lambda job: job["statistics"]["query"].update(statementType="SCRIPT")))
        with pytest.raises(gateway.TranspilationError, match="SCRIPT"):
            gw.native("SELECT 1")
        assert "jobs.query" not in proxy.methods
