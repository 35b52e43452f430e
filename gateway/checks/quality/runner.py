"""Plans a suite, runs it and judges the values."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gateway import Gateway, TableNotFoundError
from gateway.checks.inputs import Target, connected
from gateway.checks.quality.errors import CheckError, SuiteError
from gateway.checks.quality.execution import Execution
from gateway.checks.quality.judging import judge
from gateway.checks.quality.metrics import Metric, declared_metric
from gateway.checks.quality.plan import DQPlan, QueryGroup, group_metrics
from gateway.checks.quality.plan_cache import PlanCache, PlanFolder
from gateway.checks.quality.planner import Planner
from gateway.checks.quality.report import CheckResult, Report
from gateway.checks.quality.suite import Check, Suite, Validator, load_suite
from gateway.checks.quality.tables import POLICY, Tables
from gateway.checks.quality.thresholds import require_unit
from gateway.model import Model
from gateway.render.progress import progress

MAX_SAMPLES = 1000
PLAN_FOLDER = "dq_plans"


def check_quality(
    on: Target,
    suite: Suite | Mapping[str, Any] | str | os.PathLike[str],
    *,
    validators: Mapping[str, Validator] | None = None,
    filter: str | None = None,
    model: Model | str | None = None,
    plans: PlanCache | str | os.PathLike[str] | None = None,
    samples: int = 0,
    dry_run: bool = False,
) -> Report:
    """Runs a suite, given as an object, a dict or a YAML file, on a connection or a target: one query for each table.

    `filter` replaces the filter of the suite's table. `model` is asked only for prompts that have no plan in `plans`,
    by default the folder `dq_plans` beside the suite's file or in the working directory. `samples` is the most rows to
    fetch for each check that warns or fails.
    """
    if not 0 <= samples <= MAX_SAMPLES:
        raise SuiteError(f"samples must be from 0 to {MAX_SAMPLES}, not {samples}.")
    if plans is None:
        plans = Path(suite).parent / PLAN_FOLDER if isinstance(suite, str | os.PathLike) else PLAN_FOLDER
    cache = PlanFolder(plans) if isinstance(plans, str | os.PathLike) else plans
    loaded = load_suite(suite, filter)
    with connected(on) as gateway, progress("Checking"):
        plan, errors = _plan(gateway, loaded, cache, model)
        return _run(gateway, loaded, plan, errors, validators or {}, samples, dry_run)


def _run(
    gateway: Gateway,
    suite: Suite,
    plan: DQPlan,
    errors: dict[str, str],
    validators: Mapping[str, Validator],
    samples: int,
    dry_run: bool,
) -> Report:
    checks = {check.name: check for check in suite.all_checks}
    errors |= {name: "There is a validator, but no check of this name." for name in validators if name not in checks}

    results: dict[str, CheckResult] = {}
    execution = Execution(gateway)
    if not dry_run:
        for group in plan.groups:
            execution.measure(group)
        errors |= execution.errors
    # Samples come last, so that they use only the bytes that the checks have left.
    for metric in (metric for group in plan.groups for metric in group.metrics if metric.name in execution.values):
        result = _judged(checks[metric.name], metric, execution.values[metric.name], validators.get(metric.name))
        results[metric.name] = _with_sample(result, metric, execution, samples)
    for name, message in errors.items():
        table = (checks[name].table if name in checks else None) or suite.table
        results[name] = CheckResult(name, "error", table=table, message=message)
    ordered = tuple(results[name] for name in dict.fromkeys([*checks, *errors]) if name in results)
    explanations = tuple(gateway.explain(group.sql, policy=POLICY) for group in plan.groups) if dry_run else None
    return Report(ordered, plan, execution.rows, explanations)


def _plan(gateway: Gateway, suite: Suite, cache: PlanCache, model: Model | str | None) -> tuple[DQPlan, dict[str, str]]:
    """The plan of every check that can run, and why each of the others cannot."""
    tables = _open_tables(gateway, suite)
    checks = suite.all_checks
    metrics: dict[str, Metric] = {}
    errors: dict[str, str] = {}
    location = None
    if prompts := [check.name for check in checks if check.prompt]:
        try:
            planner = Planner(gateway, suite, tables)
            metrics = {metric.name: metric for metric in planner.metrics(cache, model)}
            location = cache.location(planner.question.key)
        except (CheckError, TableNotFoundError) as error:
            errors = dict.fromkeys(prompts, str(error))
    accepted = []
    for check in checks:
        try:
            if not check.prompt:
                accepted.append(declared_metric(check, tables[check.table or suite.table or ""], tables))
            elif check.name in metrics:
                require_unit(metrics[check.name].unit, check.limit_unit)
                accepted.append(metrics[check.name])
        except (CheckError, TableNotFoundError) as error:
            errors[check.name] = str(error)
    groups, refusals = group_metrics(gateway, accepted)
    return DQPlan(groups, location), errors | refusals


def _open_tables(gateway: Gateway, suite: Suite) -> Tables:
    """A missing main table or a bad filter is the whole suite's fault, so it raises."""
    tables = Tables(gateway, suite)
    for name in filter(None, [suite.table, *suite.filters]):
        try:
            if (table := tables[name]).filter:
                QueryGroup(table, ()).bind(gateway)
        except CheckError as error:
            raise SuiteError(f"The filter of {name} is refused. {error}") from error
    return tables


def _judged(check: Check, metric: Metric, value: Any, validator: Validator | None) -> CheckResult:
    status, message = judge(check, value, metric.unit, validator)
    return CheckResult(check.name, status, value, metric.unit, metric.table.name, message)


def _with_sample(result: CheckResult, metric: Metric, execution: Execution, limit: int) -> CheckResult:
    if not (limit and metric.rows and result.value and result.status in ("warn", "fail")):
        return result
    try:
        return replace(result, sample=execution.sample(metric, limit))
    except CheckError as error:
        return replace(result, message=f"{result.message}. No sample: {error}")
