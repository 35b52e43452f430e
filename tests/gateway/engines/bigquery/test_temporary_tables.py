"""Stored results and uploaded frames."""

import pyarrow as pa
import pytest

import gateway
from gateway.connection import uploads
from gateway.connection.tables import MAX_FRAME_ROWS

TOP = """WITH flow AS (SELECT k, sum(v) AS total FROM t GROUP BY k)
SELECT a.k FROM flow AS a JOIN flow AS b ON a.total > b.total"""


@pytest.fixture
def gw(connect, proxy):
    return connect(proxy.create_dataset({"t": {"k": [1, 2, 2], "v": [0.1, 0.2, 0.3]}}))


def tables_left(proxy):
    made = {job.destination for job in proxy.jobs if job.labels["duckbq"] in ("stage", "store")}
    return [address for address in made if proxy.service.warehouse.find(address)]


def test_a_relation_that_is_computed_once_needs_no_dataset_and_leaves_no_table(gw, proxy):
    result = gw.query(TOP)
    assert result.to_pylist() == [{"k": 2}]
    assert [job.labels["duckbq"] for job in proxy.jobs] == ["store", "query"]
    assert [job.bytes_billed for job in result.jobs] == [job.bytes_billed for job in proxy.jobs]
    assert not tables_left(proxy)


@pytest.mark.parametrize("largest", [10**10, 1], ids=["small", "over 10 GB"])
def test_a_stored_table_is_a_snapshot_that_expires_and_says_so(gw, proxy, monkeypatch, largest):
    with monkeypatch.context() as patch:
        patch.setattr(proxy.service, "largest_result", largest)
        stored = gw._connection.store('SELECT k AS "k + 0", [v, NULL] AS l FROM t WHERE k = 1')
    proxy.load(gw.describe("t").table.path.partition(".")[2], {"k": [7]})
    assert (stored.rows, gw.query("FROM kept", tables={"kept": stored}).to_pylist()) == (
        1,
        [{"k + 0": 1, "l": [0.1, None]}],
    )
    monkeypatch.setattr(proxy.service.warehouse, "seconds_ahead", 25 * 3600)
    with pytest.raises(gateway.TableNotFoundError, match="temporary table kept has expired"):
        gw.query("FROM kept", tables={"kept": stored})


def test_a_stored_table_lies_beside_the_data_though_it_read_none(connect, proxy):
    gw = connect(proxy.create_dataset({"t": {"k": [1, 2]}}, "europe-west2"))
    stored = gw._connection.store("SELECT 2 AS k")
    assert gw.query("FROM t JOIN kept USING (k)", tables={"kept": stored}).to_pylist() == [{"k": 2}]


class TestLargeFrames:
    SUM = "SELECT sum(n) AS total FROM t JOIN frame ON n = k"

    def frame(self, start=0):
        return {"frame": pa.table({"n": pa.arange(start, start + MAX_FRAME_ROWS + 1)})}

    def loads(self, proxy):
        return sum(not job.sql for job in proxy.jobs)

    def test_each_content_is_uploaded_once_and_dropped_on_close(self, gw, proxy):
        totals = [gw.query(self.SUM, tables=self.frame(start)).to_pylist()[0]["total"] for start in (0, 2, 0)]
        assert (totals, self.loads(proxy), len(tables_left(proxy))) == ([5, 4, 5], 2, 2)
        gw.close()
        assert not tables_left(proxy)

    def test_and_again_before_it_expires(self, gw, proxy, monkeypatch):
        gw.query(self.SUM, tables=self.frame())
        monkeypatch.setattr(uploads, "_REUSED_SECONDS", 1e-3)
        gw.query(self.SUM, tables=self.frame())
        assert self.loads(proxy) == 2

    @pytest.mark.parametrize("engine", ["embedded", "bigquery"])
    def test_its_rows_keep_their_order(self, gw, engine):
        on = gw if engine == "bigquery" else gateway.connect({}, policy="research")
        falling = {"frame": pa.table({"n": pa.arange(MAX_FRAME_ROWS, -1, -1)})}
        assert on.query("FROM frame LIMIT 2", tables=falling).to_pylist() == [{"n": 10_000}, {"n": 9999}]
        assert list(on.query("SELECT last(n) FROM frame", tables=falling).rows()) == [(0,)]

    @pytest.mark.parametrize("engine", ["embedded", "reference"])
    def test_on_the_local_engines(self, engine):
        with gateway.connect({"t": pa.table({"k": [1, 2, 2]})}, policy="research", engine=engine) as gw:
            totals = [gw.query(self.SUM, tables=self.frame(start)).to_pylist()[0]["total"] for start in (0, 2)]
        assert totals == [5, 4]
