"""Decides a check's status from its value. No model has a say here."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from gateway.checks.quality.metrics import Metric
from gateway.checks.quality.report import CheckResult, Group, Status, spelled
from gateway.checks.quality.suite import SERIES, Check, Validator
from gateway.checks.quality.thresholds import NO_ROW, Threshold, Unit
from gateway.core.text import count_of

MAX_GROUPS = 100
_BY_SEVERITY: tuple[Status, ...] = ("measured", "pass", "warn", "fail", "error")


class Tally:
    """Judges a check's groups as they arrive, and keeps the worst. A check with no `by` has one."""

    def __init__(self, check: Check, metric: Metric, validator: Validator | None) -> None:
        self.metric = metric
        self._check, self._validator = check, validator
        self._worst: list[Group] = []
        self._counts: Counter[Status] = Counter()

    def add(
        self, key: Mapping[str, Any] | None, values: Sequence[Any], at: Mapping[str, Any] | None, count: int
    ) -> None:
        """`count` groups, whose extremes are `values`."""
        verdicts = [(value, *judge(self._check, value, self.metric.unit, self._validator)) for value in values]
        group = min((Group(key or {}, value, status, why, at) for value, status, why in verdicts), key=self._rank)
        self._counts[group.status] += count
        self._worst.append(group)
        if len(self._worst) >= 20 * MAX_GROUPS:
            self._worst = sorted(self._worst, key=self._rank)[:MAX_GROUPS]

    def result(self) -> CheckResult:
        metric, ranked = self.metric, sorted(self._worst, key=self._rank)[:MAX_GROUPS]
        worst = ranked[0] if ranked else Group({}, None, "error")
        if not self._counts.total() and worst.status != "fail" and (metric.limits or metric.has_validator):
            few = "no two rows to compare" if self._check.kind in SERIES else "no row"
            message = f"Nothing was checked: {metric.table.name} has {few}{' under its `where`' * bool(metric.where)}."
            return CheckResult(metric.name, "error", None, metric.unit, metric.table.name, message)
        if not ranked:
            worst = Group({}, None, "measured")
        bad = [group for group in ranked if group.status not in ("pass", "measured")]
        message = f"{worst.message} at {spelled(worst.at)}" if bad and worst.at else worst.message
        if metric.keys:
            total, passed = self._counts.total(), self._counts["pass"] + self._counts["measured"]
            found = f"{total - passed:,} of {count_of(total, 'group')}. Worst is {spelled(worst.key)}: {message}"
            message = found if bad else count_of(total, "group")
        groups, at = tuple(bad if metric.keys else ()), worst.at if bad else None
        return CheckResult(
            metric.name, worst.status, worst.value, metric.unit, metric.table.name, message, (), groups, at
        )

    def _rank(self, group: Group) -> tuple[Any, ...]:
        """Worst first: by status, then by how near a limit or how far past it."""
        value, unit, past = group.value, self.metric.unit, [0.0]
        if isinstance(value, int | float | Decimal) and value == value:
            sides = [
                (sign, each) for limit in self.metric.limits for sign, each in ((1, limit.above), (-1, limit.below))
            ]
            past = [sign * (float(value) - float(each.comparable_with(0.0, unit))) for sign, each in sides if each]
        return -_BY_SEVERITY.index(group.status), -max(past or [float(value)]), spelled(group.key)


def judge(check: Check, value: Any, unit: Unit, validator: Validator | None) -> tuple[Status, str]:
    """The worst verdict of the check's limits and validators, and the reason for it."""
    validators = [each for each in (check.validator, validator) if each is not None]
    levels = check.levels
    if not (validators or check.fail or check.warn):
        if not check.is_assertion:
            return "measured", ""
        levels["fail"] = NO_ROW
    if value is None or value != value:
        return "error", f"The value is {'NULL' if value is None else 'NaN'}, as when there are no rows to measure."
    verdicts = [_by_limit(level, limit, value, unit) for level, limit in levels.items()]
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
