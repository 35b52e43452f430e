import pyarrow as pa
import pytest

import gateway
from gateway.parity.rows import rows_of
from gateway.parity.samples import awkward_rows

BIGQUERY_TYPES = [
    pa.bool_(),
    pa.int64(),
    pa.float64(),
    pa.string(),
    pa.binary(),
    pa.decimal128(38, 9),
    pa.date32(),
    pa.time64("us"),
    pa.timestamp("us"),
    pa.timestamp("us", "UTC"),
    pa.month_day_nano_interval(),
    pa.struct({"a": pa.int64(), "b": pa.struct({"c": pa.string()})}),
]


def connect(**tables):
    return gateway.connect(tables, engine="reference")


def test_every_type_makes_the_round_trip():
    schema = pa.schema((f"c{index}", type_) for index, type_ in enumerate(BIGQUERY_TYPES))
    table = awkward_rows(schema, 100, "seed").append_column("n", [range(100)])
    returned = connect(t=table).native("SELECT * FROM t ORDER BY n").to_arrow()
    assert (returned.schema, rows_of(returned)) == (table.schema, rows_of(table))


def test_values_mean_what_they_should():
    """A round trip alone would hide a mistake made both ways."""
    literals = {
        "DATETIME '1969-12-31 23:59:58.5'": "1969-12-31 23:59:58.500000",
        "TIMESTAMP '1969-12-31 23:59:58.5+00'": "1969-12-31 23:59:58.500000+00:00",
        "TIME '13:14:15.000016'": "13:14:15.000016",
        "NUMERIC '-128.5'": "-128.500000000",
        "BIGNUMERIC '1e30'": "1" + "0" * 30 + "." + "0" * 38,
        "INTERVAL '-1-2 3 0:0:4' YEAR TO SECOND": "MonthDayNano(months=-14, days=3, nanoseconds=4000000000)",
        "JSON '{\"a\": 1}'": '{"a":1}',
    }
    (row,) = connect().native(f"SELECT {', '.join(literals)}").rows()
    assert list(map(str, row)) == list(literals.values())


def test_a_null_array_comes_back_empty_as_from_bigquery():
    assert list(connect().native("SELECT CAST(NULL AS ARRAY<INT64>)").rows()) == [([],)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT [1, NULL]",
        "SELECT 1 AS `sum(x)`",
        "SELECT 1 EXCEPT ALL SELECT 2",
        "SELECT CAST(1 AS INT32)",
        "SELECT COUNT(x WHERE x > 0) FROM UNNEST([1]) AS x",
        "SELECT 1 / 0",
    ],
)
def test_what_bigquery_rejects_fails(sql):
    with pytest.raises(gateway.QueryFailedError):
        connect().native(sql)


def test_the_engine_recovers_from_its_time_limit():
    gw, other = connect(t=pa.table({"n": range(300)})), connect(u=pa.table({"n": [5]}))
    assert list(other.native("SELECT n FROM u").rows()) == [(5,)]
    with pytest.raises(gateway.QueryTimeoutError):
        gw.native("SELECT COUNT(*) FROM t a, t b, t c, t d WHERE a.n + b.n + c.n + d.n < 0", timeout=0.2)
    assert list(other.native("SELECT n FROM u").rows()) == [(5,)]


def test_a_column_that_bigquery_cannot_hold_blocks_only_its_readers():
    gw = connect(t=pa.table({"n": [1], "day": pa.array([2**30], pa.date32())}))
    assert gw.query("SELECT n FROM t").to_pylist() == [{"n": 1}]
    with pytest.raises(gateway.UnsupportedError, match=r"t\.day"):
        gw.query("SELECT day FROM t")
