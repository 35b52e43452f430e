"""The bytes cap, on the local BigQuery server. Its proxy makes every query cost the same."""

import pytest

from gateway import Result
from gateway.checks.quality import check_quality
from gateway.engines.base import Statistics

GIB = 2**30
SUITE = {"table": "trades", "checks": [{"not_null": "venue"}, {"unique": "id"}, {"table": "venues", "row_count": True}]}


@pytest.fixture(scope="module")
def dataset(bigquery_server, market):
    return bigquery_server.create_dataset(market)


@pytest.fixture
def run(bigquery_proxy, dataset):
    def run(cap, **options):
        bigquery_proxy.scan_bytes = 4 * GIB
        with bigquery_proxy.connect(dataset, max_bytes=cap * GIB) as gw:
            return check_quality(gw, SUITE, **options), gw.bytes_billed / GIB

    return run


@pytest.mark.parametrize(
    ("cap", "statuses", "billed"),
    [(3, ["error"] * 3, 0), (4, ["fail", "fail", "error"], 4), (8, ["fail", "fail", "measured"], 8)],
)
def test_the_cap_covers_the_whole_run(run, cap, statuses, billed):
    report, spent = run(cap)
    assert ([check.status for check in report.checks], spent) == (statuses, billed)


def test_samples_get_only_what_the_checks_leave(run):
    report, spent = run(13, samples=5)
    assert (list(report.metrics.values()), spent) == ([1, 1, 5], 12)
    assert len(report["venue_not_null"].sample) == 1
    assert "No sample: This run has used 12 GiB" in report["id_unique"].message


@pytest.mark.parametrize(("cap", "ok"), [(8, True), (7, False)])
def test_a_dry_run_shows_the_cost_and_bills_nothing(run, cap, ok):
    report, spent = run(cap, dry_run=True)
    assert (report.ok, report.estimated_bytes, spent) == (ok, 8 * GIB, 0)
    assert "Cost: 4 GiB, $0.02" in repr(report)


def test_a_hidden_bill_counts_as_the_whole_cap(bigquery_server, dataset, monkeypatch):
    monkeypatch.setattr(Result, "statistics", property(lambda _: Statistics("bigquery")))
    with bigquery_server.connect(dataset, max_bytes=GIB) as gw:
        report = check_quality(gw, {"checks": [{"table": name, "not_null": "symbol"} for name in ("trades", "venues")]})
    assert [check.status for check in report.checks] == ["fail", "error"]
    assert "used 1 GiB of its cap" in report.checks[1].message


def test_a_referenced_table_that_demands_a_partition_filter_takes_one(bigquery_server, market):
    dataset = bigquery_server.create_dataset({"venues": market["venues"]})
    bigquery_server.load(f"{dataset}.trades", market["trades"], partition="day", require_filter=True)
    reference = {"column": "mic", "table": "trades", "to": "venue"}
    with bigquery_server.connect(dataset) as gw:
        whole, day = (
            check_quality(gw, {"table": "venues", "checks": [{"references": reference | more}]}).checks[0]
            for more in ({}, {"where": "day = DATE '2026-03-02'"})
        )
    assert (whole.status, "day" in whole.message, day.value) == ("error", True, 1)
