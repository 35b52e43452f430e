import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import RefreshError
from google.cloud import bigquery

import gateway
from gateway.core.errors import ClosedError
from gateway.engines.bigquery import jobs
from gateway.engines.bigquery.clients import loopback_client
from tests.support.bigquery_proxy import Reply, drop_reply, drop_request, edit, error

COUNT = "SELECT count(id) AS n FROM small"
FIVE = [{"n": 5}]
GIB = 2**30


def unfinished(call, forward):
    """The job exists, and is said to be running."""
    reference = forward().body["jobReference"]
    time.sleep(0.02)
    return Reply(200, {"jobReference": reference, "jobComplete": False})


@pytest.fixture
def endless(proxy):
    proxy.inject("jobs.query", unfinished, always=True)
    proxy.inject("jobs.getQueryResults", unfinished, always=True)


def cancelled_jobs(proxy):
    return [call.path.split("/")[-2] for call in proxy.calls if call.method == "jobs.cancel"]


def started_jobs(proxy):
    return [job.id for job in proxy.jobs]


def requests_for_jobs(proxy):
    return [body["requestId"] for body in proxy.bodies("jobs.query")]


@pytest.fixture(autouse=True)
def requests_arrive_at_once(monkeypatch):
    monkeypatch.setattr(jobs, "ARRIVAL_SECONDS", 0.05)


class TestCost:
    def test_a_query_is_capped_and_labelled_by_default(self, connect, proxy):
        connect(labels={"team": "rates"}).query(COUNT)
        (request,) = proxy.bodies("jobs.query")
        assert request["maximumBytesBilled"] == str(100 * GIB)
        assert request["labels"] == {"team": "rates", "duckbq": "query", "duckbq_request": request["requestId"]}

    def test_over_the_cap_it_tells_the_size_the_cap_and_the_remedy(self, connect, proxy):
        proxy.scan_bytes = 5 * GIB
        with pytest.raises(gateway.OverCapError, match=r"5 GiB.* 1 GiB cap.*max_bytes="):
            connect(max_bytes="1GiB").query(COUNT)
        assert proxy.methods.count("jobs.query") == 1

    def test_the_cap_may_be_hit_after_the_first_reply(self, gw, proxy):
        proxy.inject("jobs.query", unfinished)
        proxy.inject("jobs.getQueryResults", error(400, "bytesBilledLimitExceeded", "Query exceeded limit."))
        with pytest.raises(gateway.OverCapError):
            gw.query(COUNT)

    def test_a_cap_of_zero_is_not_sent_as_no_cap(self, connect, proxy):
        proxy.scan_bytes = GIB
        with pytest.raises(gateway.OverCapError):
            connect(max_bytes=0).query(COUNT)

    def test_a_budget_stops_a_loop(self, connect, proxy):
        proxy.scan_bytes = 2 * GIB
        gw = connect(budget="5GiB")
        with pytest.raises(gateway.OverCapError, match="budget"):
            for _ in range(10):
                gw.query(COUNT)
        assert gw.bytes_billed == 4 * GIB

    @pytest.mark.parametrize("faults", [[], [unfinished]], ids=["quick", "slow"])
    def test_a_result_tells_its_job_and_its_bill(self, gw, proxy, faults):
        proxy.scan_bytes = 3 * GIB
        proxy.inject("jobs.query", *faults)
        result = gw.query(COUNT)
        statistics = result.statistics
        assert result.to_pylist() == FIVE
        assert [statistics.job_id] == started_jobs(proxy)
        assert (statistics.bytes_billed, statistics.bytes_processed, statistics.cache_hit) == (3 * GIB, 3 * GIB, False)

    def test_a_cache_hit_is_free(self, gw, proxy):
        proxy.inject("jobs.query", edit(lambda reply: (reply.pop("totalBytesBilled"), reply.update(cacheHit=True))))
        statistics = gw.query(COUNT).statistics
        assert (statistics.cache_hit, statistics.bytes_billed) == (True, 0)
        assert "jobs.get" not in proxy.methods

    def test_explain_prices_a_dry_run_and_runs_nothing(self, gw, proxy):
        proxy.scan_bytes = 2**40
        explanation = gw.explain(COUNT)
        assert (explanation.bytes, explanation.price) == (2**40, 6.25)
        assert proxy.methods == ["tables.get", "dryRun"]

    def test_an_estimate_that_bigquery_doubts_is_unknown(self, gw, proxy):
        proxy.inject(
            "dryRun", edit(lambda job: job["statistics"]["query"].update(totalBytesProcessedAccuracy="LOWER_BOUND"))
        )
        assert gw.explain(COUNT).cost == "unknown"

    def test_an_external_table_costs_an_unknown_amount(self, gw, proxy):
        proxy.inject("tables.get", edit(lambda table: table.update(type="EXTERNAL")))
        assert gw.explain(COUNT).cost == "unknown"

    def test_a_clients_own_cap_holds_and_its_destination_does_not(self, connect, proxy, dataset):
        client = loopback_client(proxy.project, proxy.endpoint)
        client.default_query_job_config = bigquery.QueryJobConfig(
            maximum_bytes_billed=GIB, labels={"desk": "fx"}, destination=f"{proxy.project}.{dataset}.overwritten"
        )
        connect(client=client).query(COUNT)
        (request,) = proxy.bodies("jobs.query")
        assert (request["maximumBytesBilled"], request["labels"]["desk"]) == (str(GIB), "fx")
        assert "overwritten" not in str(request)

    def test_the_log_holds_no_parameter_value(self, gw, caplog):
        with caplog.at_level(logging.DEBUG, "duckbq"):
            result = gw.query("SELECT id FROM small WHERE name = $name", {"name": "s3cret"})
        (record,) = caplog.records
        assert result.statistics.job_id in record.getMessage()
        assert "s3cret" not in str(vars(record))


class TestBillsOfFailures:
    @pytest.mark.parametrize(
        ("method", "fault", "billed"),
        [
            ("tables.get", error(503), 0),
            ("jobs.query", error(400, "invalidQuery"), 0),
            ("jobs.query", error(403, "accessDenied"), 0),
            ("jobs.query", error(400, "stopped"), None),
            ("jobs.getQueryResults", error(400, "resourcesExceeded"), 0),
            ("jobs.getQueryResults", error(400, "stopped"), None),
            ("jobs.getQueryResults", error(401, "authError"), None),
            ("jobs.getQueryResults", error(404, "notFound"), None),
            ("jobs.get", error(403, "accessDenied"), None),
            ("jobs.getQueryResults", edit(lambda reply: reply.pop("totalRows")), 10 * 2**20),
        ],
    )
    def test_an_error_says_what_was_billed(self, connect, proxy, method, fault, billed):
        proxy.inject(method, fault, always=True)
        if method != "jobs.query":
            proxy.inject("jobs.query", unfinished)
        with pytest.raises(gateway.GatewayError) as raised:
            connect(retry_deadline=1).query(COUNT)
        assert raised.value.bytes_billed == billed

    def test_a_hidden_bill_is_unknown(self, connect, proxy):
        dataset = proxy.create_dataset({"t": {"id": [1]}})
        proxy.service.patch_table({"hasRowPolicy": True}, proxy.project, dataset, "t")
        gw = connect(dataset, max_bytes="1GiB", budget="2GiB")
        assert gw.query("FROM t").statistics.bytes_billed is None
        assert gw.bytes_billed == GIB


class TestRetries:
    @pytest.mark.parametrize("method", ["tables.get", "jobs.query"])
    def test_passing_faults_are_retried(self, gw, proxy, method):
        proxy.inject(method, drop_request, error(429), error(503, "backendError"))
        assert gw.query(COUNT).to_pylist() == FIVE
        assert len(set(requests_for_jobs(proxy))) == len(proxy.jobs) == 1

    @pytest.mark.parametrize("fault", [error(500), error(502), error(504), error(403, "rateLimitExceeded")])
    def test_a_fault_while_waiting_does_not_run_the_query_again(self, gw, proxy, fault):
        proxy.inject("jobs.query", unfinished)
        proxy.inject("jobs.getQueryResults", fault)
        assert gw.query(COUNT).to_pylist() == FIVE
        assert len(started_jobs(proxy)) == 1

    def test_after_a_lost_reply_the_first_job_is_followed(self, gw, proxy):
        proxy.inject("jobs.query", drop_reply)
        result = gw.query(COUNT)
        assert result.to_pylist() == FIVE
        assert started_jobs(proxy) == [result.statistics.job_id]
        assert gw.bytes_billed == proxy.jobs[0].bytes_billed

    def test_a_job_that_starts_late_is_waited_for(self, gw, proxy, monkeypatch):
        monkeypatch.setattr(jobs, "ARRIVAL_SECONDS", 2)
        proxy.inject("jobs.query", drop_reply)
        proxy.inject("jobs.list", edit(lambda page: page.pop("jobs")))
        assert gw.query(COUNT).to_pylist() == FIVE
        assert len(proxy.jobs) == 1

    def test_a_job_that_cannot_be_looked_for_is_not_sent_again(self, gw, proxy):
        proxy.inject("jobs.query", drop_reply)
        proxy.inject("jobs.list", error(403, "accessDenied"))
        with pytest.raises(gateway.UnavailableError, match=r"bigquery\.jobs\.list") as raised:
            gw.query(COUNT)
        assert (len(proxy.jobs), raised.value.bytes_billed) == (1, None)

    def test_a_request_that_was_turned_away_needs_no_search(self, gw, proxy):
        proxy.inject("jobs.query", error(429), error(403, "rateLimitExceeded"))
        assert gw.query(COUNT).to_pylist() == FIVE
        assert "jobs.list" not in proxy.methods

    def test_a_job_that_bigquery_broke_runs_again(self, gw, proxy):
        proxy.inject("jobs.query", unfinished)
        proxy.inject("jobs.getQueryResults", error(503, "backendError"))
        proxy.inject("jobs.get", edit(lambda job: job["status"].update(errorResult={"reason": "backendError"})))
        assert gw.query(COUNT).to_pylist() == FIVE
        assert len(set(started_jobs(proxy))) == 2

    def test_but_not_for_ever(self, gw, proxy):
        proxy.inject("jobs.query", error(400, "jobInternalError"), always=True)
        with pytest.raises(gateway.UnavailableError):
            gw.query(COUNT)
        assert len(set(requests_for_jobs(proxy))) == 3

    def test_a_query_at_fault_is_not_retried(self, gw, proxy):
        proxy.inject("jobs.query", error(400, "invalidQuery", "division by zero: 1 / 0"))
        with pytest.raises(gateway.QueryFailedError, match=r"^BigQuery: division by zero: 1 / 0$"):
            gw.query(COUNT)
        assert len(requests_for_jobs(proxy)) == 1

    @pytest.mark.parametrize("listens", [False, True], ids=["dead", "silent"])
    def test_a_server_that_never_answers_fails_at_the_deadline(self, listens):
        with socket.socket() as port:
            port.bind(("127.0.0.1", 0))
            if listens:
                port.listen()
            endpoint = f"http://127.0.0.1:{port.getsockname()[1]}"
            started = time.monotonic()
            with pytest.raises(gateway.UnavailableError, match="retry_deadline="):
                gateway.connect("bigquery://p/d", endpoint=endpoint, retry_deadline=0.3).query(COUNT)
        assert time.monotonic() - started < 10

    def test_a_job_that_we_lose_sight_of_is_cancelled(self, connect, proxy):
        proxy.inject("jobs.query", unfinished)
        proxy.inject("jobs.getQueryResults", error(503), always=True)
        with pytest.raises(gateway.UnavailableError):
            connect(retry_deadline=0.3).query(COUNT)
        assert cancelled_jobs(proxy) == started_jobs(proxy)


class TestCancelling:
    def test_the_timeout_is_prompt_and_stops_a_job_that_really_runs(self, gw, proxy, bigquery_server):
        slow = "SELECT max(a.id * b.id + c.id) FROM big a, big b, big c"
        gw.explain(slow)
        started = time.monotonic()
        with pytest.raises(gateway.QueryTimeoutError, match="timeout="):
            gw.query(slow, timeout=0.3)
        assert time.monotonic() - started < 8  # the client's own wait is 10 s late
        assert proxy.bodies("jobs.query")[0]["jobTimeoutMs"] == "300"
        with pytest.raises(Exception, match="cancelled"):
            bigquery_server.client.get_job(*started_jobs(proxy)).result(timeout=20)

    def test_the_timeout_bounds_retries_too(self, gw, proxy):
        proxy.inject("jobs.query", error(503), always=True)
        with pytest.raises(gateway.QueryTimeoutError):
            gw.query(COUNT, timeout=0.2)

    def test_ctrl_c_while_waiting(self, gw, proxy, endless, when, press_ctrl_c):
        when(lambda: "jobs.getQueryResults" in proxy.methods, press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            gw.query(COUNT)
        assert cancelled_jobs(proxy) == started_jobs(proxy)

    def test_ctrl_c_before_the_job_has_a_name(self, gw, proxy, press_ctrl_c):
        def interrupted(call, forward):
            press_ctrl_c()
            time.sleep(0.1)
            return unfinished(call, forward)

        proxy.inject("jobs.query", interrupted)
        with pytest.raises(KeyboardInterrupt):
            gw.query(COUNT)
        assert cancelled_jobs(proxy) == started_jobs(proxy)

    def test_after_ctrl_c_no_retry_starts_the_job(self, gw, proxy, press_ctrl_c):
        proxy.inject("jobs.query", lambda call, forward: (press_ctrl_c(), time.sleep(0.1), None)[-1])
        threads = set(threading.enumerate())
        with pytest.raises(KeyboardInterrupt):
            gw.query(COUNT)
        for thread in set(threading.enumerate()) - threads:
            thread.join(0.5)
        assert len(requests_for_jobs(proxy)) == 1

    def test_closing_the_connection(self, gw, proxy, endless, when):
        when(lambda: "jobs.getQueryResults" in proxy.methods, gw.close)
        with pytest.raises(ClosedError):
            gw.query(COUNT)
        assert cancelled_jobs(proxy) == started_jobs(proxy)


class TestMessages:
    @pytest.mark.parametrize(
        ("method", "fault", "kind", "advice"),
        [
            ("tables.get", error(401, "authError"), gateway.CredentialsError, "gcloud auth application-default login"),
            ("tables.get", error(403, "accessDenied"), gateway.PermissionDeniedError, "roles/bigquery.dataViewer"),
            ("jobs.query", error(403, "accessDenied"), gateway.PermissionDeniedError, "roles/bigquery.jobUser"),
            ("jobs.query", error(403, "quotaExceeded", "Quota\nexceeded"), gateway.QueryFailedError, "Quota exceeded"),
            ("jobs.query", error(404, "notFound", "Not found: Dataset p:d"), gateway.TableNotFoundError, "location="),
        ],
    )
    def test_one_line_says_what_to_do(self, gw, proxy, method, fault, kind, advice):
        proxy.inject(method, fault)
        with pytest.raises(kind, match=advice) as raised:
            gw.query(COUNT)
        assert "\n" not in str(raised.value) and "http" not in str(raised.value)

    def test_expired_credentials(self, connect, proxy):
        class Expired(AnonymousCredentials):
            def before_request(self, *arguments):
                raise RefreshError("invalid_grant: Token has been expired or revoked.")

        client = bigquery.Client(proxy.project, Expired(), client_options={"api_endpoint": proxy.endpoint})
        with pytest.raises(gateway.CredentialsError, match=r"expired or revoked.*gcloud auth"):
            connect(client=client).query(COUNT)


def test_sixteen_threads_share_a_connection(gw):
    def below(limit):
        return gw.query("SELECT count(*) AS n FROM medium WHERE id < $limit", {"limit": limit}).to_pylist()[0]["n"]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(below, range(16))) == list(range(16))
