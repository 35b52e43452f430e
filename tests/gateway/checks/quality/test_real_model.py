"""Measures plan quality with the model in DUCKBQ_MODEL: `pytest -m live -s` on this file."""

import os

import pytest

from gateway.checks.quality import check_quality

# The values are counted from the rows in conftest.py.
CASES = {
    "Count the rows": 10,
    "Percentage of rows with no venue": 10,
    "Fraction of rows, from 0 to 1, with no id": 0.2,
    "Count trades with a negative size": 2,
    "Count trades whose size is negative or missing": 3,
    "How many rows repeat the id of another? Ignore missing ids": 1,
    "Where venue is given, it is only A or B": 2,
    "Where symbol is given, it is exactly two capital letters": 3,
    "Every venue that is given is a mic in venues": 1,
    "The largest size": 10,
    "The number of different trading days": 2,
    "Total size on 3 March 2026": 23,
}
MINIMUM_SHARE = 0.75


@pytest.mark.live
@pytest.mark.skipif(not os.environ.get("DUCKBQ_MODEL"), reason="DUCKBQ_MODEL is not set")
def test_plans_give_the_right_values(gw):
    wrong = {}
    for prompt, expected in CASES.items():
        result = check_quality(gw, {"table": "trades", "tables": ["venues"], "prompts": {"check": prompt}})["check"]
        if result.value != pytest.approx(expected):
            wrong[prompt] = result.message or f"{result.value}, not {expected}"
    right = len(CASES) - len(wrong)
    print(f"\n{os.environ['DUCKBQ_MODEL']}: {right} of {len(CASES)} right", *wrong.items(), sep="\n")
    assert right >= MINIMUM_SHARE * len(CASES)
