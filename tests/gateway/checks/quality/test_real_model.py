"""Measures plan quality with the model in DUCKBQ_MODEL: `pytest -m live -s` on this file."""

import os

import pytest

from gateway.checks.quality import check_quality
from tests.support.model_server import ModelServer

# Each prompt has its value on the rows in conftest.py, and one plan that gives it.
CASES = {
    "Count the rows": (10, {"metric": "count(*)"}),
    "Percentage of rows with no venue": (10, {"rows_where": "venue IS NULL", "unit": "percent"}),
    "Fraction of rows, from 0 to 1, with no id": (0.2, {"rows_where": "id IS NULL", "unit": "fraction"}),
    "Count trades with a negative size": (2, {"rows_where": "size < 0"}),
    "Count trades whose size is negative or missing": (3, {"rows_where": "size < 0 OR size IS NULL"}),
    "How many rows repeat an earlier row's id? Ignore missing ids": (1, {"unique": "id"}),
    "Where venue is given, it is only A or B": (2, {"rows_where": "venue NOT IN ('A', 'B')"}),
    "Where symbol is given, it is exactly two capital letters": (3, {"rows_where": "NOT symbol SIMILAR TO '[A-Z]{2}'"}),
    "Every given venue is a mic in venues": (1, {"references": {"column": "venue", "table": "venues", "to": "mic"}}),
    "The largest size": (10, {"metric": "max(size)"}),
    "The number of different trading days": (2, {"metric": "count(DISTINCT day)"}),
    "Total size on 3 March 2026": (23, {"metric": "sum(size) FILTER (day = DATE '2026-03-03')"}),
}
MINIMUM_SHARE = 0.75


def misread_prompts(gw, model=None):
    wrong = {}
    for prompt, (expected, _) in CASES.items():
        suite = {"table": "trades", "tables": ["venues"], "prompts": {"check": prompt}}
        result = check_quality(gw, suite, model=model)["check"]
        if result.value != pytest.approx(expected):
            wrong[prompt] = result.message or f"{result.value}, not {expected}"
    return wrong


@pytest.mark.live
@pytest.mark.skipif(not os.environ.get("DUCKBQ_MODEL"), reason="DUCKBQ_MODEL is not set")
def test_plans_give_the_right_values(gw):
    wrong = misread_prompts(gw)
    right = len(CASES) - len(wrong)
    print(f"\n{os.environ['DUCKBQ_MODEL']}: {right} of {len(CASES)} right", *wrong.items(), sep="\n")
    assert right >= MINIMUM_SHARE * len(CASES)


def test_the_score_tells_right_plans_from_a_wrong_one(gw):
    pieces = [{"metric": "count(id)"}, *(piece for _, piece in list(CASES.values())[1:])]
    answers = [{"checks": [{"name": "check", "table": "trades", "unit": "number", **piece}]} for piece in pieces]
    with ModelServer(*answers) as server:
        assert misread_prompts(gw, server.model()) == {"Count the rows": "8, not 10"}
