"""Decides a check's status from its value. No model has a say here."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from gateway.checks.quality.report import Status
from gateway.checks.quality.suite import Check, Validator
from gateway.checks.quality.thresholds import Threshold, Unit

_NO_ROW = Threshold.model_validate({"above": 0})
_BY_SEVERITY: tuple[Status, ...] = ("pass", "warn", "fail", "error")


def judge(check: Check, value: Any, unit: Unit, validator: Validator | None) -> tuple[Status, str]:
    """The worst verdict of the check's limits and validators, and the reason for it."""
    validators = [each for each in (check.validator, validator) if each is not None]
    levels: dict[Status, Threshold | None] = {"fail": check.fail, "warn": check.warn}
    if not (validators or check.fail or check.warn):
        if not check.is_assertion:
            return "measured", ""
        levels["fail"] = _NO_ROW
    if value is None or value != value:
        return "error", f"The value is {'NULL' if value is None else 'NaN'}, as when there are no rows to measure."
    verdicts = [_by_limit(level, limit, value, unit) for level, limit in levels.items() if limit]
    verdicts += [_by_validator(each, value) for each in validators]
    return max(verdicts, key=lambda verdict: _BY_SEVERITY.index(verdict[0]))


def _by_limit(level: Status, threshold: Threshold, value: Any, unit: Unit) -> tuple[Status, str]:
    if not isinstance(value, int | float | Decimal):
        return "error", f"Limits need a number, but the value is a {type(value).__name__}."
    crossing = threshold.crossing(value, unit)
    return (level, crossing) if crossing else ("pass", "")


def _by_validator(validator: Validator, value: Any) -> tuple[Status, str]:
    try:
        outcome = validator(value)
    except Exception as error:
        return "error", f"The validator raised {type(error).__name__}: {error}"
    # NumPy's booleans count too. Text such as "too high" is truthy, and must not pass.
    if type(outcome).__name__ != "bool":
        return "error", f"The validator returned {outcome!r}, not True or False."
    return ("pass", "") if outcome else ("fail", "rejected by the validator")
