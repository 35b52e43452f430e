"""The parity fixtures on real BigQuery: `make test-live DATASET=project/dataset`."""

import os

import pytest

import gateway
import parity_fixtures
from gateway.parity import read_cases

CASES = read_cases(parity_fixtures.CASES)


def stage_fixtures(gw, names):
    """Returns the reasons why some columns could not be loaded."""
    staged = [gw.writer.stage(parity_fixtures.tables()[name], name=name) for name in names]
    return {reason for table in staged for reason in table.info.table.unsupported.values()}


def check(gw, case, unloaded):
    verdict = gw.parity(case.sql, engine="bigquery")
    if verdict.outcome == "refused" and any(reason in verdict.detail for reason in unloaded):
        pytest.skip(verdict.detail)
    assert verdict.ok, verdict


@pytest.fixture(scope="module")
def live():
    project, dataset = os.environ["DUCKBQ_LIVE_DATASET"].split("/")
    options = {"policy": "research", "scratch_dataset": dataset, "max_bytes": "1GB", "timeout": 300}
    with gateway.connect(f"bigquery://{project}/{dataset}", **options) as gw:
        yield gw, stage_fixtures(gw, parity_fixtures.tables())


@pytest.mark.live
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.path.stem}/{case.name}")
def test_same_answer_on_bigquery(live, case):
    gw, unloaded = live
    check(gw, case, unloaded)


def test_the_live_run_works_against_the_local_server(connect, bigquery_server):
    gw = connect(scratch_dataset=bigquery_server.create_dataset())
    check(gw, next(case for case in CASES if case.path.stem == "core"), stage_fixtures(gw, ["MarketTick"]))
