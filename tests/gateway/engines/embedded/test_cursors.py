"""What is kept between queries changes no answer, and holds nothing up."""

import gc
import subprocess
import sys
import threading
import weakref

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gateway


def test_a_repeated_query_follows_its_folder(tmp_path):
    (tmp_path / "t").mkdir()
    with gateway.connect(tmp_path) as gw:
        for part in range(3):
            pq.write_table(pa.table({"n": [part], f"c{part}": ["x"]}), tmp_path / "t" / f"{part}.parquet")
            for _ in range(2):
                assert gw.query("FROM t").to_arrow().shape == (part + 1, part + 2)


def test_a_name_means_each_query_its_own_table(tmp_path):
    for n, name in enumerate("ab"):
        pq.write_table(pa.table({"n": [n]}), tmp_path / f"{name}.parquet")
    with gateway.connect(tmp_path) as gw:
        for n, name in [*enumerate("ab")] * 2:
            assert gw.query("FROM t", tables={"t": gw.describe(name)}).to_pylist() == [{"n": n}]


def test_a_query_that_timed_out_does_not_stop_the_next(market_folder):
    endless = "SELECT count(*) FROM quotes a, quotes b, quotes c WHERE a.bid * b.bid = c.bid * a.ask + 7"
    with gateway.connect(market_folder, policy="research") as gw:
        before = gw.query("SELECT count(*) FROM quotes").to_pylist()
        with pytest.raises(gateway.QueryTimeoutError):
            gw.query(endless, timeout=0.2).to_arrow()
        assert gw.query("SELECT count(*) FROM quotes").to_pylist() == before


def test_a_database_that_was_read_can_be_replaced_and_is_free_once_closed(tmp_path):
    with duckdb.connect(path := tmp_path / "store.duckdb") as own:
        own.execute("CREATE TABLE t AS SELECT 1 AS n")
    with gateway.connect(path) as gw:
        assert [row for _ in range(2) for row in gw.query("FROM t").rows()] == [(1,), (1,)]
        gw.writer.save("SELECT 'a' AS x, 2 AS y", "t", replace=True)
        assert list(gw.query("FROM t").rows()) == [("a", 2)]
    subprocess.run([sys.executable, "-c", f"import duckdb; duckdb.connect({str(path)!r})"], check=True)


def test_no_frame_and_no_thread_is_left():
    threads = set(threading.enumerate())
    frames = {"t": pa.table({"n": [1]})}
    held = weakref.ref(frames["t"])
    with gateway.connect(frames) as gw:
        gw.query("FROM t").to_arrow()
        frames["t"] = pa.table({"n": [2]})
        assert gw.query("FROM t").to_pylist() == [{"n": 2}]
        gc.collect()
        assert held() is None
    assert set(threading.enumerate()) <= threads
