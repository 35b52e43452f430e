import datetime as dt
import random
import time
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pytest

import gateway
from gateway import Merge
from tests.support.bigquery_proxy import drop_reply, drop_request, edit, error

GIB = 2**30


@pytest.fixture
def datasets(bigquery_server):
    return bigquery_server.create_dataset(), bigquery_server.create_dataset()


@pytest.fixture
def gw(connect, datasets):
    return connect(datasets[0], scratch_dataset=datasets[1])


@pytest.fixture
def scratch_tables(bigquery_server, datasets):
    return lambda: list(bigquery_server.client.list_tables(datasets[1]))


def read(gw, sql, staged=None):
    return gw.query(sql, tables={"s": staged} if staged else None).to_arrow()


def contents(gw, table):
    return sorted(gw.query(f"SELECT * FROM {table}").rows(), key=repr)


class TestStaging:
    def test_a_staged_table_expires_and_is_dropped_on_close(self, gw, scratch_tables):
        gw.writer.stage({"id": [1]}, expires=dt.timedelta(hours=2))
        (table,) = scratch_tables()
        assert abs(table.expires - dt.datetime.now(dt.UTC) - dt.timedelta(hours=2)) < dt.timedelta(minutes=1)
        gw.close()
        assert scratch_tables() == []

    def test_rows_come_back_as_from_the_embedded_engine(self, gw):
        moment = dt.datetime(2024, 1, 2, 3, 4, 5)
        rows = pa.table(
            {
                "id": pa.array([1, 2], pa.int32()),
                "ratio": pa.array([0.5, None], pa.float32()),
                "price": pa.array([Decimal("1.25"), None], pa.decimal128(9, 2)),
                "fine": pa.array([Decimal("1e-12"), None], pa.decimal128(30, 12)),
                "two words": pa.array(["a", None], pa.large_string()),
                "kind": pa.array(["x", "x"]).dictionary_encode(),
                "naive": pa.array([moment, None], pa.timestamp("ms")),
                "instant": pa.array([moment, None], pa.timestamp("us", "Asia/Tokyo")),
                "doc": pa.array(['{"a":[1,"x"]}', None], pa.json_()),
                "tags": [["a"], []],
                "pair": [{"x": 1, "l": [1]}, None],
            }
        )
        with gateway.connect({}, policy="research") as local:
            expected = read(local, "SELECT * FROM s ORDER BY id", local.writer.stage(rows))
        assert read(gw, "SELECT * FROM s ORDER BY id", gw.writer.stage(rows)) == expected

    @pytest.mark.parametrize(
        ("name", "values"),
        [
            ("odd", [None, [1]]),
            ("odd", [[None], [1]]),
            ("odd", [{"l": None}, {"l": [1]}]),
            ("odd", [[[1]], [[2]]]),
            ("odd", pa.array([1, 2], pa.timestamp("ns"))),
            ("odd", pa.array([2**63, 0], pa.uint64())),
            ("odd", pa.array(['{"b": 1, "a": 2}', "{}"], pa.json_())),
            ("odd", pa.array(["null", "{}"], pa.json_())),
            ("price ($)", [1, 2]),
        ],
    )
    def test_a_column_that_would_change_is_refused_where_it_is_used(self, gw, name, values):
        staged = gw.writer.stage({"id": [1, 2], name: values})
        assert list(staged.info.table.unsupported) == [name]
        with pytest.raises(gateway.BadInputError, match="Nothing was written"):
            gw.writer.merge([Merge("t", staged, key=["id"])])

    def test_a_stream_too_large_for_one_request(self, gw):
        noise = random.Random(0)
        batches = (pa.record_batch({"raw": [noise.randbytes(2**20)]}) for _ in range(6))
        assert read(gw, "SELECT count(raw) AS n FROM s", gw.writer.stage(batches))["n"].to_pylist() == [6]

    def test_no_rows(self, gw):
        staged = gw.writer.stage([], schema=pa.schema({"id": pa.int64()}))
        assert read(gw, "SELECT id FROM s", staged).num_rows == 0

    def test_lost_replies_do_not_load_twice(self, gw, proxy):
        proxy.inject("tables.insert", drop_reply)
        proxy.inject("jobs.insert", drop_request, drop_reply)
        assert read(gw, "SELECT id FROM s", gw.writer.stage({"id": [1]}))["id"].to_pylist() == [1]

    def test_a_failed_load_leaves_no_table(self, gw, proxy, scratch_tables):
        failure = {"reason": "invalid", "message": "Error while reading data"}
        proxy.inject("jobs.get", edit(lambda job: job["status"].update(errorResult=failure)))
        with pytest.raises(gateway.QueryFailedError, match="while reading data"):
            gw.writer.stage({"id": [1]})
        assert scratch_tables() == []

    def test_a_scratch_dataset_that_is_not_there(self, connect):
        with pytest.raises(gateway.GatewayError, match=r"Dataset .*absent"):
            connect(scratch_dataset="absent").writer.stage({"id": [1]})

    @pytest.mark.parametrize("location", ["US", "asia-northeast1"])
    def test_it_needs_no_scratch_dataset(self, connect, proxy, location):
        gw = connect(proxy.create_dataset({"t": {"id": [1, 2]}}, location))
        staged = gw.writer.stage({"id": [2, 3]})
        assert read(gw, "SELECT id FROM t JOIN s USING (id)", staged).to_pylist() == [{"id": 2}]
        assert gw.tables() == ["t"] and proxy.client.get_table(staged.info.table.path).expires

    def test_it_asks_for_one_if_bigquery_refuses_its_own(self, connect, proxy):
        proxy.inject("tables.insert", error(403, "accessDenied"))
        with pytest.raises(gateway.BadInputError, match="scratch_dataset="):
            connect().writer.stage({"id": [1]})

    def test_a_slow_upload_is_not_taken_for_a_dead_one(self, connect, proxy):
        proxy.inject("jobs.insert", lambda call, forward: (time.sleep(1.3), forward())[1], always=True)
        connect(retry_deadline=1).writer.stage({"raw": [random.Random(0).randbytes(2**20)]})
        assert proxy.methods.count("jobs.insert") == 1


class TestMerging:
    def test_merges_leave_what_the_embedded_engine_leaves(self, gw):
        def merges(writer, groups, keys, values):
            rows = writer.stage({"grp": groups, "key": keys, "value": values})
            return [
                Merge("kept", rows, key=["GRP", "key"]),
                Merge("replaced", rows, key=["grp", "key"], replace_by=["grp"]),
                Merge("filled", rows, key=["grp", "key"], keep_on_null=True),
                Merge("repeated", rows, key=["grp"], repeats=True),
            ]

        sizes = {"kept": 5, "replaced": 4, "filled": 5, "repeated": 4}
        with gateway.connect({}) as local:
            for each in (gw, local):
                each.writer.merge(merges(each.writer, ["a", "a", "a", "b"], [1, 2, None, 1], ["old"] * 4))
                each.writer.merge(merges(each.writer, ["a", "a", "a"], [1, None, 3], [None, "new", "new"]))
            for table, size in sizes.items():
                rows = contents(gw, table)
                assert (rows, len(rows)) == (contents(local, table), size)

    def test_one_failure_undoes_all(self, gw, proxy, datasets, scratch_tables):
        proxy.run("CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b (id INT64, needed INT64 NOT NULL)", datasets[0])
        with pytest.raises(gateway.QueryFailedError):
            gw.writer.merge([Merge("a", {"id": [2]}, ["id"]), Merge("b", {"id": [2]}, ["id"])])
        assert (contents(gw, "a"), contents(gw, "b")) == ([(1,)], [])
        assert scratch_tables() == []

    @pytest.mark.parametrize(
        ("declared", "fits", "rounded"),
        [("FLOAT64", 3, 2**53 + 1), ("NUMERIC(9, 1)", Decimal("1.50"), Decimal("1.55"))],
    )
    def test_no_number_is_rounded_on_its_way_in(self, gw, proxy, datasets, declared, fits, rounded):
        proxy.run(f"CREATE TABLE t (id INT64, x {declared})", datasets[0])
        gw.writer.merge([Merge("t", {"id": [1], "x": [fits]}, ["id"])])
        with pytest.raises(gateway.QueryFailedError, match="would round a value of x"):
            gw.writer.merge([Merge("t", {"id": [1], "x": [rounded]}, ["id"])])
        assert contents(gw, "t") == [(1, fits)]

    def test_an_unknown_column_is_refused_before_anything_is_made(self, gw, proxy, datasets):
        proxy.run("CREATE TABLE b (id INT64)", datasets[0])
        with pytest.raises(gateway.BadInputError, match="no column extra"):
            gw.writer.merge([Merge("a", {"id": [1]}, ["id"]), Merge("b", {"id": [1], "extra": [1]}, ["id"])])
        assert gw.tables() == ["b"]

    def test_a_lost_reply_runs_one_capped_job(self, gw, proxy):
        staged = gw.writer.stage({"id": [1]})
        proxy.calls.clear()
        proxy.inject("jobs.insert", drop_reply)
        statistics = gw.writer.merge([Merge("t", staged, ["id"])])
        jobs = proxy.bodies("jobs.insert")
        assert [job["jobReference"]["jobId"] for job in jobs] == [statistics.job_id] * 2
        assert jobs[0]["configuration"]["query"]["maximumBytesBilled"] == str(100 * 2**30)
        assert contents(gw, "t") == [(1,)]

    def test_a_failed_write_is_never_run_again(self, gw, proxy):
        staged = gw.writer.stage({"id": [1]})
        proxy.calls.clear()
        proxy.inject("jobs.getQueryResults", error(400, "jobBackendError"))
        with pytest.raises(gateway.UnavailableError):
            gw.writer.merge([Merge("t", staged, ["id"])])
        assert proxy.methods.count("jobs.insert") == 1


class TestMergeBills:
    """Into 100 days of 1 GiB each."""

    DAY = dt.date(2026, 1, 10)

    @pytest.fixture
    def load(self, proxy, datasets):
        rows = {"day": [self.DAY, self.DAY + dt.timedelta(1)], "id": [1, 1], "v": [0, 0]}
        days = self.DAY, self.DAY + dt.timedelta(99)
        return partial(proxy.load, f"{datasets[0]}.t", rows, partition="day", days=days, size=100 * GIB)

    @pytest.mark.parametrize("options", [{}, {"replace_by": ["day"]}, {"repeats": True}])
    def test_only_the_days_of_the_rows_are_read(self, gw, proxy, load, options):
        load(require_filter=True)
        rows = {"day": [self.DAY, self.DAY, None], "id": [1, 2, 3], "v": [5, 6, 7]}
        statistics = gw.writer.merge([Merge("t", rows, ["DAY", "id"], **options)])
        assert GIB <= statistics.bytes_billed == proxy.jobs[-1].bytes_billed < 3 * GIB
        values = gw.query("SELECT v FROM t WHERE day > DATE '2000-01-01' OR day IS NULL ORDER BY v")
        assert list(values.rows()) == [(0,), (5,), (6,), (7,)]

    def test_the_cap_holds_for_all_statements_together(self, connect, proxy, datasets, load):
        load()
        with pytest.raises(gateway.OverCapError, match="133"):
            connect(datasets[0], max_bytes="110GiB").writer.merge([Merge("t", {"id": [1], "v": [1]}, ["id"])])
        assert not any("TRANSACTION" in job.sql for job in proxy.jobs)

    def test_a_required_filter_that_the_key_does_not_give(self, gw, load):
        load(require_filter=True)
        with pytest.raises(gateway.BadInputError, match="requires a filter on day, so key= must include it"):
            gw.writer.merge([Merge("t", {"day": [self.DAY], "id": [1]}, ["id"])])

    def test_a_failed_merge_counts_what_it_billed(self, gw, proxy, datasets, load):
        load()
        proxy.run("CREATE TABLE b (id INT64, needed INT64 NOT NULL)", datasets[0])
        with pytest.raises(gateway.QueryFailedError):
            gw.writer.merge([Merge("t", {"day": [self.DAY]}, ["day"]), Merge("b", {"id": [2]}, ["id"])])
        assert GIB < gw.bytes_billed == sum(job.bytes_billed for job in proxy.jobs)

    @pytest.mark.parametrize("repeats", [False, True])
    def test_two_merges_of_one_new_key_leave_one_row(self, gw, connect, proxy, datasets, repeats):
        proxy.run("CREATE TABLE t (id INT64, v STRING)", datasets[0])
        rival = connect(datasets[0])

        def put(on, value):
            return on.writer.merge([Merge("t", {"id": [1], "v": [value]}, ["id"], repeats=repeats)])

        proxy.service.before_commits.append(partial(put, rival, "first"))
        statistics = put(gw, "second")
        assert contents(gw, "t") == [(1, "second")]
        aborted, _, again = (job for job in proxy.jobs if "TRANSACTION" in job.sql)
        assert statistics.bytes_billed == aborted.bytes_billed + again.bytes_billed
