"""Every parity fixture through Google's clients: staged by load jobs, queried, and read back."""

import pytest

import parity_fixtures
from gateway.parity import read_cases

CASES = read_cases(parity_fixtures.CASES)


@pytest.fixture(scope="module")
def staged(bigquery_server):
    dataset = bigquery_server.create_dataset()
    with bigquery_server.connect(dataset, policy="research", scratch_dataset=dataset) as gw:
        tables = [gw.writer.stage(rows, name=name) for name, rows in parity_fixtures.tables().items()]
        yield gw, {reason for table in tables for reason in table.info.table.unsupported.values()}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.path.stem}/{case.name}")
def test_same_answer(staged, case):
    gw, unloaded = staged
    verdict = gw.parity(case.sql, engine="bigquery")
    if verdict.outcome == "refused" and any(reason in verdict.detail for reason in unloaded):
        pytest.skip(verdict.detail)
    assert verdict.outcome == ("depends on ties" if case.name.startswith("ties-") else "same"), verdict
