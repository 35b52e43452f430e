from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pytest

from gateway.checks.quality import Check, check_quality
from gateway.checks.quality.judging import judge

LEVELS = {"warn": {"above": 0}, "fail": {"above": 10}}


def status(value, validator=None, **fields):
    check = Check(name="check", metric="sum(size)", **fields)
    return judge(check, value, check.measured_unit, validator)[0]


@pytest.mark.parametrize(
    ("value", "fields", "expected"),
    [
        (0, LEVELS, "pass"),
        (10, LEVELS, "warn"),
        (11, LEVELS, "fail"),
        (float("inf"), LEVELS, "fail"),
        (None, LEVELS, "error"),
        (float("nan"), LEVELS, "error"),
        (date(2026, 1, 1), LEVELS, "error"),
        (11, {}, "measured"),
        (None, {}, "measured"),
        (0, {"fail": {"below": 1, "above": 5}}, "fail"),
        (1, {"fail": {"below": 1, "above": 5}}, "pass"),
        (-1, {"fail": {"below": 0}}, "fail"),
        (2**53 + 1, {"fail": {"above": 2**53}}, "fail"),
        (Decimal("0.3"), {"fail": {"above": 0.3}}, "pass"),
        (7 / 100, {"unit": "fraction", "fail": {"above": "7%"}}, "pass"),
        (0.08, {"unit": "fraction", "fail": {"above": "7 %"}}, "fail"),
        (0.08, {"unit": "fraction", "fail": {"above": 0.07}}, "fail"),
        (0.08, {"unit": "percent", "warn": {"above": 0}, "fail": {"above": "7%"}}, "warn"),
        (5400, {"unit": "seconds", "warn": {"above": "89 min"}, "fail": {"above": "1.5h"}}, "warn"),
        (86401, {"unit": "seconds", "fail": {"above": timedelta(days=1)}}, "fail"),
    ],
)
def test_limits(value, fields, expected):
    assert status(value, **fields) == expected


@pytest.mark.parametrize(
    ("value", "validator", "expected"),
    [
        (1, lambda value: value < 5, "pass"),
        (9, lambda value: value < 5, "fail"),
        (1, lambda value: np.isclose(value, 1), "pass"),
        (0, lambda value: 1 / value, "error"),
        (1, lambda value: "too high", "error"),
        (1, lambda value: None, "error"),
        (None, lambda value: True, "error"),
    ],
)
def test_validators(value, validator, expected):
    assert status(value, validator) == expected


def test_the_worst_of_limits_and_validators_wins():
    assert status(11, lambda value: True, **LEVELS) == "fail"
    assert status(1, lambda value: False, **LEVELS) == "fail"
    assert status(1, lambda value: True, **LEVELS) == "warn"


def test_only_failures_and_errors_gate(gw):
    suite = {"table": "trades", "checks": [{"row_count": True}, {"not_null": "id", "warn": {"above": 0}}]}
    assert check_quality(gw, suite)
    report = check_quality(gw, suite, validators={"row_cuont": lambda value: True})
    assert (report.ok, report["row_cuont"].status) == (False, "error")


def test_a_rule_with_no_limit_fails_on_one_row_unless_it_has_a_validator(gw):
    checks = [Check(not_null="venue"), Check(not_null="id", validator=lambda count: count == 2)]
    report = check_quality(gw, {"table": "trades", "checks": checks})
    assert [check.status for check in report.checks] == ["fail", "pass"]


def test_a_share_of_no_rows_is_no_pass(gw):
    suite = {"table": "trades", "filter": "size > 99", "checks": [{"not_null": "id", "fail": {"above": "5%"}}]}
    assert check_quality(gw, suite)["id_not_null"].status == "error"
