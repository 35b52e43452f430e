"""The gateway's side of the bill, through the real client."""

import pyarrow as pa
import pytest

import gateway
from tests.support.bigquery_proxy import edit

GIB = 2**30


@pytest.fixture
def connect(bigquery_proxy):
    dataset = bigquery_proxy.create_dataset({"t": pa.table({"n": range(50)})})
    bigquery_proxy.scan_bytes = 4 * GIB
    return lambda **options: bigquery_proxy.connect(dataset, **options)


def test_a_budget_caps_the_total(connect):
    gw = connect(budget="10GiB")
    for bound in range(2):
        gw.query("SELECT n FROM t WHERE n > $n", {"n": bound})
    with pytest.raises(gateway.OverCapError, match="4 GiB, more than the 2 GiB left in the budget"):
        gw.query("SELECT n FROM t")
    assert gw.bytes_billed == 8 * GIB


@pytest.mark.parametrize("method", ["query", "native"])
def test_a_cancelled_job_holds_back_its_estimate(connect, bigquery_proxy, method):
    gw = connect(budget="10GiB")
    for call in ("jobs.query", "jobs.getQueryResults"):
        bigquery_proxy.inject(call, edit(lambda reply: reply.update(jobComplete=False)), always=True)
    with pytest.raises(gateway.QueryTimeoutError):
        getattr(gw, method)("SELECT n FROM t", timeout=0.5)
    bigquery_proxy.heal()
    gw.query("SELECT n + 1 FROM t")
    with pytest.raises(gateway.OverCapError, match="the 2 GiB left in the budget"):
        gw.query("SELECT n + 2 FROM t")


def test_a_cap_of_nothing_is_not_no_cap(connect):
    with pytest.raises(gateway.OverCapError):
        connect(max_bytes=0).query("SELECT n FROM t")


def test_showing_and_then_reading_bills_once(connect, bigquery_proxy):
    result = connect().query("SELECT n FROM t")
    assert "First 10 of 50 rows, 4 GiB billed ($0.02)" in result._repr_html_()
    assert sum(map(len, result)) == len(result.to_pandas()) == 50
    assert bigquery_proxy.methods.count("jobs.query") == 1


def test_explain_prices_the_dry_run(connect):
    explanation = connect(max_bytes="1GiB", price_per_tib=256).explain("SELECT n FROM t")
    assert explanation.cost == "4 GiB, $1.00, over the 1 GiB cap"


@pytest.mark.parametrize("engine", ["reference", "bigquery"])
def test_parity_on_a_sample_of_a_remote_table(connect, bigquery_proxy, engine):
    gw = connect(scratch_dataset=bigquery_proxy.create_dataset())
    verdict = gw.parity("SELECT n + 1 AS m FROM t", rows=7, engine=engine)
    assert (verdict.outcome, verdict.rows, verdict.engine) == ("same", 7, engine)
