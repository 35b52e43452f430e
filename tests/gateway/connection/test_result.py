import csv
import json
import threading
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import gateway
from gateway.io.batches import BATCH_ROWS
from transpiler import Transpiler

ROWS = 3 * BATCH_ROWS
HOSTILE = "<script>$x$</script>\x1b[2J\u202e"
ENDLESS = "SELECT count(*) FROM big AS a, big AS b WHERE a.n + b.n = a.n * b.n - 7"


@pytest.fixture(scope="module")
def gw():
    big = pa.table({"n": range(ROWS)})
    with gateway.connect({"big": big}, policy="research") as connection:
        yield connection


def of(**columns):
    return gateway.connect({"t": pa.table(columns)}).query("FROM t")


def test_batches_are_bounded_and_a_result_can_be_read_again(gw):
    result = gw.query("SELECT n FROM big")
    for _ in range(2):
        sizes = [batch.num_rows for batch in result]
        assert sum(sizes) == ROWS == result.statistics.total_rows
        assert max(sizes) <= BATCH_ROWS


@pytest.mark.parametrize("read", [lambda result: result.to_arrow(), pa.table, lambda r: pa.Table.from_batches(r)])
def test_a_preview_loses_and_repeats_no_row(gw, read):
    result = gw.query("SELECT n FROM big")
    assert "First 10 rows" in repr(result)
    assert "First 10 rows" in result._repr_html_()
    assert read(result)["n"].to_pylist() == list(range(ROWS))


def test_other_libraries_read_the_stream(gw):
    result = gw.query("SELECT n FROM big")
    assert duckdb.sql("SELECT count(*), max(n) FROM result").fetchall() == [(ROWS, ROWS - 1)]
    assert pl.DataFrame(result).shape == (ROWS, 1)


@pytest.mark.parametrize("names", ["a a a_1", "a_1 a a", "a a a_2 a", "a A a a_1", "A_1 a_1 a a"])
def test_repeated_names_are_numbered_as_duckdb_does(gw, names, tmp_path):
    sql = "SELECT " + ", ".join(f"{index} AS {name}" for index, name in enumerate(names.split()))
    wanted = list(duckdb.sql(sql).df().columns)
    gw.query(sql).to_parquet(tmp_path / "rows.parquet")
    assert parquet.read_schema(tmp_path / "rows.parquet").names == wanted
    assert list(gw.query(sql).to_pandas().columns) == wanted
    assert Transpiler().transpile(sql, store=True).stored.schema.names == wanted


def test_frames(gw):
    result = gw.query("SELECT sum(n) AS a, 1.5 AS a, DATE '2026-01-05' AS day FROM big WHERE n < 3")
    assert result.to_pandas().to_dict("records") == [{"a": 3.0, "a_1": 1.5, "day": pd.Timestamp("2026-01-05")}]
    assert result.to_polars().row(0)[:2] == (3, Decimal("1.5"))


@pytest.mark.parametrize("count", [0, ROWS])
def test_to_parquet(gw, tmp_path, count):
    result = gw.query(f"SELECT n, n > 1 AS large FROM big WHERE n < {count}")
    result.to_parquet(tmp_path / "out.parquet")
    assert parquet.read_table(tmp_path / "out.parquet").equals(result.to_arrow())


@pytest.mark.parametrize("method", ["to_parquet", "to_csv", "to_jsonl"])
def test_a_failure_leaves_the_old_file_and_no_half_file(gw, tmp_path, method):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(gateway.QueryFailedError, match="Overflow"):
        getattr(gw.query(f"SELECT n + {2**63 - ROWS + 1} FROM big"), method)(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_csv_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "@x", "-2.5", 'a,"b"\nc', "", None]
    of(**{"=name": texts, "n": [-1] * 6}).to_csv(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["'=name", "'=1+1", "'@x", "-2.5", 'a,"b"\nc', "", ""]
    assert (tmp_path / "out.csv").read_text().endswith('\n"",-1\n,-1\n')


def test_json_lines_are_valid_and_exact(tmp_path):
    wide = Decimal("12345678901234567890.123456789")
    of(x=[[float("nan"), float("-inf")]], text=['"NaN" NaN\n'], wide=[wide]).to_jsonl(tmp_path / "out.jsonl")
    row = json.loads((tmp_path / "out.jsonl").read_text(), parse_float=Decimal, parse_constant=pytest.fail)
    assert row == {"x": ["NaN", "-Infinity"], "text": '"NaN" NaN\n', "wide": wide}


def test_previews_escape_names_and_values():
    result = of(**{HOSTILE: [HOSTILE]})
    assert "<script>" not in result._repr_html_()
    assert result._repr_html_().count("&lt;script&gt;") >= 2
    assert repr(result).count(r"\x1b[2J\u202e") == 2


def test_a_date_that_python_cannot_hold_can_be_shown():
    assert "out of Python's range" in repr(of(day=pa.array([2**31 - 1], pa.date32())))


def test_times_are_shown_in_the_sessions_zone():
    gw = gateway.connect({"t": {"at": pa.array([-1], pa.timestamp("us", "UTC"))}}, time_zone="Asia/Tokyo")
    assert "1970-01-01 08:59:59.999999+09:00" in repr(gw.query("FROM t"))


def test_timeout(gw):
    with pytest.raises(gateway.QueryTimeoutError, match="timeout="):
        gw.query(ENDLESS, timeout=0.1).to_arrow()


def test_closing_stops_a_reader_in_another_thread(gw):
    result = gw.query(ENDLESS, timeout=60)
    threading.Timer(0.3, result.close).start()
    with pytest.raises(gateway.ClosedError):
        result.to_arrow()


def test_a_closed_stream_does_not_look_finished(gw):
    result = gw.query("SELECT n FROM big")
    batches = iter(result)
    next(batches)
    result.close()
    with pytest.raises(gateway.ClosedError):
        next(batches)
