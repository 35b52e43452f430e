import gc
import os
import subprocess
import sys
import time
import warnings
from unittest import mock

import grpc
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import gateway
from gateway.core.errors import ClosedError, IncompleteResultError, QueryTimeoutError, UnavailableError
from gateway.engines.bigquery.execution import PAGE_ROWS, SlowTransportWarning
from tests.support.bigquery_proxy import abort, drop_reply, edit, error, stall

BIG = "SELECT id, name FROM big"
MEDIUM = "SELECT id, name FROM medium"
UNAVAILABLE, DENIED = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.PERMISSION_DENIED


def assert_each_row_once(result, count=250_000):
    assert result.to_arrow()["id"].sort().combine_chunks().equals(pa.arange(0, count))


def test_a_large_result_streams_over_several_storage_streams(gw, proxy):
    result = gw.query(BIG)
    assert_each_row_once(result)
    assert result.statistics.transport == "storage"
    assert [request.max_stream_count for request in proxy.bodies("CreateReadSession")] == [4]
    assert proxy.methods.count("ReadRows") == 3
    assert "tabledata.list" not in proxy.methods


def test_an_ordered_result_takes_one_stream_however_its_order_is_spelled(gw, proxy):
    ids = gw.query("SELECT id FROM big ORDER /* hidden from the client */ BY id DESC").to_arrow()["id"]
    assert ids.combine_chunks().equals(pa.arange(249_999, -1, -1))
    assert proxy.bodies("CreateReadSession")[0].max_stream_count == 1


def test_order_by_in_a_window_or_a_string_costs_no_streams(gw, proxy):
    gw.query("SELECT id, rank() OVER (ORDER BY id) AS place FROM medium WHERE name <> 'ORDER BY'").to_arrow()
    assert proxy.bodies("CreateReadSession")[0].max_stream_count == 4


def test_a_small_result_comes_with_the_first_reply(gw, proxy):
    result = gw.query("SELECT id FROM small ORDER BY id")
    assert result.to_arrow()["id"].to_pylist() == [0, 1, 2, 3, 4]
    assert result.statistics.transport == "inline"
    assert proxy.methods == ["tables.get", "jobs.query"]


def test_an_empty_result_has_duckdbs_columns(gw):
    table = gw.query("SELECT name, id::INTEGER AS n FROM small WHERE id < 0").to_arrow()
    assert (table.num_rows, table.schema) == (0, pa.schema({"name": pa.string(), "n": pa.int32()}))


def test_every_batch_has_duckdbs_names_and_types(gw):
    result = gw.query('SELECT id::INTEGER AS "sum(x)", name AS "a.b" FROM big')
    assert {batch.schema for batch in result} == {pa.schema({"sum(x)": pa.int32(), "a.b": pa.string()})}


def test_a_preview_and_two_readings_run_one_job(gw, proxy):
    result = gw.query(BIG)
    assert result.head(3).num_rows == 3
    assert [sum(map(len, result)), sum(map(len, result))] == [250_000, 250_000]
    assert proxy.methods.count("jobs.query") == 1


def test_an_idle_reader_holds_up_the_download(connect, monkeypatch):
    decode = mock.Mock(wraps=pa.ipc.read_record_batch)
    monkeypatch.setattr(pa.ipc, "read_record_batch", decode)
    batches = iter(connect(streams=1).query(BIG))
    next(batches)
    time.sleep(0.5)
    assert decode.call_count <= 3  # the reader's, the queue's, and one that waits for room
    list(batches)
    assert decode.call_count == 8


def test_the_readers_own_time_is_no_timeout(connect):
    rows = 0
    for index, batch in enumerate(connect(timeout=3, streams=1).query(BIG)):
        rows += batch.num_rows
        time.sleep(3.1 if index == 0 else 0)
    assert rows == 250_000


class TestFallback:
    def test_without_the_storage_permission_pages_are_read_and_it_says_so(self, gw, proxy):
        proxy.inject("CreateReadSession", abort(DENIED), always=True)
        result = gw.query(MEDIUM)
        with pytest.warns(SlowTransportWarning, match="roles/bigquery.readSessionUser"):
            assert [len(batch) for batch in result] == [PAGE_ROWS, PAGE_ROWS, 5000]
        assert result.statistics.transport == "rest"
        with pytest.warns(SlowTransportWarning):
            assert_each_row_once(gw.query(MEDIUM), 25_000)
        assert proxy.methods.count("CreateReadSession") == 1

    def test_a_denial_of_the_rows_falls_back_too(self, gw, proxy):
        proxy.inject("ReadRows", abort(DENIED), always=True)
        with pytest.warns(SlowTransportWarning):
            assert_each_row_once(gw.query(MEDIUM), 25_000)

    def test_an_unreachable_storage_service_falls_back(self, connect, proxy):
        proxy.inject("CreateReadSession", abort(UNAVAILABLE), always=True)
        with pytest.warns(SlowTransportWarning):
            assert_each_row_once(connect(retry_deadline=1).query(f"{MEDIUM} WHERE id < 3000"), 3000)

    def test_a_custom_endpoint_never_gets_googles_storage_service(self, connect):
        with warnings.catch_warnings(action="error"):
            gw = connect(storage_client=None)
        with pytest.warns(SlowTransportWarning, match="storage_client="):
            assert_each_row_once(gw.query(MEDIUM), 25_000)

    def test_after_the_first_row_there_is_no_fallback_to_double_it(self, gw, proxy):
        proxy.inject("ReadRows", abort(DENIED, after=1))
        with pytest.raises(gateway.PermissionDeniedError):
            gw.query(f"{BIG} ORDER BY id").to_arrow()

    @pytest.mark.filterwarnings("ignore::gateway.engines.bigquery.execution.SlowTransportWarning")
    def test_a_lost_page_is_read_again(self, connect, proxy):
        result = connect(storage_client=None).query(MEDIUM)
        proxy.inject("jobs.getQueryResults", edit(len), drop_reply, error(503))
        assert_each_row_once(result, 25_000)


class TestRowCount:
    def test_a_stream_that_ends_early(self, gw, proxy):
        proxy.inject("ReadRows", lambda messages, context: [next(messages)])
        with pytest.raises(IncompleteResultError, match="250,000 rows"):
            gw.query(BIG).to_arrow()

    def test_a_stream_that_repeats_itself(self, gw, proxy):
        proxy.inject("ReadRows", lambda messages, context: list(messages) * 2)
        with pytest.raises(IncompleteResultError):
            gw.query(BIG).to_arrow()

    def test_a_session_with_no_streams(self, gw, proxy):
        proxy.inject("CreateReadSession", lambda messages, context: [b""])
        with pytest.raises(IncompleteResultError, match="but 0 arrived"):
            gw.query(BIG).to_arrow()

    @pytest.mark.filterwarnings("ignore::gateway.engines.bigquery.execution.SlowTransportWarning")
    @pytest.mark.parametrize("damage", [lambda page: page.pop("pageToken"), lambda page: page.update(pageToken="0")])
    def test_pages_that_stop_early_or_go_round(self, connect, proxy, damage):
        result = connect(storage_client=None).query(MEDIUM)
        proxy.inject("jobs.getQueryResults", edit(damage), always=True)
        with pytest.raises(IncompleteResultError):
            result.to_arrow()

    def test_a_first_reply_that_lacks_rows_is_not_taken_for_the_result(self, gw, proxy):
        proxy.inject("jobs.query", edit(lambda reply: reply.pop("rows")))
        assert_each_row_once(gw.query("SELECT id FROM small"), 5)

    @pytest.mark.parametrize("damage", [lambda reply: reply.pop("totalRows"), lambda r: r.update(rows=r["rows"] * 2)])
    def test_a_first_reply_that_cannot_be_right(self, gw, proxy, damage):
        proxy.inject("jobs.query", edit(damage))
        with pytest.raises(IncompleteResultError):
            gw.query("SELECT id FROM small").to_arrow()


class TestBrokenStreams:
    @pytest.mark.parametrize("code", ["UNAVAILABLE", "UNKNOWN", "INTERNAL", "RESOURCE_EXHAUSTED"])
    def test_a_broken_stream_resumes_at_its_offset(self, gw, proxy, code):
        proxy.inject("ReadRows", abort(grpc.StatusCode[code], after=1))
        assert_each_row_once(gw.query(BIG))
        assert sorted(request.offset for request in proxy.bodies("ReadRows")) == [0, 0, 0, 32_768]

    def test_a_silent_stream_is_resumed(self, connect, proxy):
        proxy.inject("ReadRows", stall(after=1))
        assert_each_row_once(connect(retry_deadline=3).query(BIG))

    @pytest.mark.parametrize("fault", [abort(UNAVAILABLE), stall()])
    def test_resuming_ends_at_the_deadline(self, connect, proxy, download_threads, fault):
        proxy.inject("ReadRows", abort(UNAVAILABLE, after=1), fault, always=True)
        with pytest.raises(UnavailableError, match="retry_deadline"):
            connect(retry_deadline=2, streams=1).query("SELECT id FROM big LIMIT 40000").to_arrow()
        assert not download_threads()

    def test_the_timeout_ends_a_stalled_download(self, gw, proxy, download_threads):
        proxy.inject("ReadRows", stall(), always=True)
        with pytest.raises(QueryTimeoutError):
            gw.query(MEDIUM, timeout=1.5).to_arrow()
        assert not download_threads()


class TestServiceLimits:
    @pytest.fixture
    def hours_pass(self, proxy, monkeypatch):
        return lambda hours: monkeypatch.setattr(proxy.service.warehouse, "seconds_ahead", hours * 3600)

    @pytest.fixture
    def session_expires(self, proxy):
        def expired(messages, context):
            yield next(messages)
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "Stream expired")

        proxy.inject("ReadRows", expired)

    def test_a_sorted_result_outlives_its_read_session(self, gw, proxy, session_expires):
        assert gw.query(f"{BIG} ORDER BY id").to_arrow()["id"].combine_chunks().equals(pa.arange(0, 250_000))
        assert (proxy.methods.count("CreateReadSession"), len(proxy.jobs)) == (2, 1)

    def test_an_unsorted_one_says_why_it_ends(self, connect, session_expires):
        with pytest.raises(IncompleteResultError, match="six hours"):
            connect(streams=1).query(BIG).to_arrow()

    def test_rows_that_have_expired(self, gw, hours_pass):
        result = gw.query(BIG)
        hours_pass(25)
        with pytest.raises(gateway.TableNotFoundError, match="have expired"):
            result.to_arrow()

    @pytest.mark.parametrize("method", ["query", "native"])
    def test_a_result_over_10_gb_goes_through_an_expiring_table(self, gw, proxy, monkeypatch, method):
        monkeypatch.setattr(proxy.service, "largest_result", 1000)
        result = getattr(gw, method)(BIG)
        assert_each_row_once(result)
        assert gw.bytes_billed == sum(job.bytes_billed for job in proxy.jobs) == 10 * 2**20
        table = proxy.jobs[-1].destination
        assert "expirationTime" in proxy.service.warehouse.resource(table)
        result.close()
        assert not proxy.service.warehouse.find(table)

    def test_but_not_if_it_would_lose_its_order(self, gw, proxy, monkeypatch):
        monkeypatch.setattr(proxy.service, "largest_result", 1000)
        with pytest.raises(gateway.QueryFailedError, match="ORDER BY"):
            gw.query(f"{BIG} ORDER BY id")
        assert gw.bytes_billed == 0


class TestAbandoning:
    def test_closing_frees_the_threads_of_stalled_streams(self, gw, proxy, download_threads):
        proxy.inject("ReadRows", stall(after=1), stall(), always=True)
        result = gw.query(BIG)
        batches = iter(result)
        next(batches)
        assert download_threads()
        started = time.monotonic()
        result.close()
        assert time.monotonic() - started < 5
        assert not download_threads()
        with pytest.raises(ClosedError):
            next(batches)

    @pytest.mark.parametrize("method", ["CreateReadSession", "ReadRows"])
    def test_closing_from_another_thread_wakes_the_reader(self, gw, proxy, when, download_threads, method):
        proxy.inject(method, stall(), always=True)
        result = gw.query(BIG)
        when(lambda: method in proxy.methods, result.close)
        with pytest.raises(ClosedError):
            list(result)
        assert not download_threads()

    def test_dropping_a_result_frees_its_threads(self, gw, download_threads):
        gw.query(BIG).head()
        gc.collect()
        assert not download_threads()

    def test_ctrl_c_frees_the_threads_though_the_traceback_lives(self, gw, proxy, when, press_ctrl_c, download_threads):
        proxy.inject("ReadRows", stall(), always=True)
        result = gw.query(BIG)
        when(lambda: "ReadRows" in proxy.methods, press_ctrl_c)
        with pytest.raises(KeyboardInterrupt) as kept:
            result.to_arrow()
        assert kept.tb and not download_threads()
        proxy.heal()
        assert pc.count(result.to_arrow()["id"]).as_py() == 250_000

    def test_python_exits_with_a_result_half_read(self, bigquery_server, dataset):
        target = bigquery_server.target(dataset)
        script = f"import gateway; kept = gateway.connect({target!r}).query({BIG!r}); print(len(kept.head()))"
        environment = os.environ | bigquery_server.environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=60)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"10\n", b"")
