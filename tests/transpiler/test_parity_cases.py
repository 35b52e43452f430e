"""Runs every fixture case on DuckDB and, as GoogleSQL, on the reference engine."""

import re

import pytest

import gateway
from gateway.parity import read_cases
from parity_fixtures import CASES, REFUSALS, tables
from transpiler import InvalidQueryError, TranspilationError

ZONED = re.compile(r"time|interval")


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.path.stem}/{case.name}")


@each(read_cases(CASES))
def test_same_answer(fixtures, case):
    verdict = fixtures().parity(case.sql)
    assert verdict.outcome == ("depends on ties" if case.name.startswith("ties-") else "same"), verdict


@each([case for case in read_cases(CASES) if case.name.startswith("ties-")])
def test_a_tiebreak_leaves_one_answer(case):
    with gateway.connect(tables(), policy="research", tiebreak={"prints": ["seq"]}) as gw:
        verdict = gw.parity(case.sql)
    assert verdict.outcome == "same", verdict


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kathmandu"])
@each([case for case in read_cases(CASES) if ZONED.search(case.path.stem)])
def test_right_or_refused_in_another_time_zone(fixtures, case, zone):
    verdict = fixtures(zone).parity(case.sql)
    assert verdict.outcome in ("same", "refused"), verdict


@each(read_cases(REFUSALS))
def test_refused_by_name(research, case):
    """Each case starts with a comment that names the construct."""
    with pytest.raises(TranspilationError) as refusal:
        research.transpile(case.sql)
    assert not isinstance(refusal.value, InvalidQueryError)
    assert refusal.value.construct == re.search(rf"-- {case.name}\n/\* (.+?) \*/", case.path.read_text())[1]
