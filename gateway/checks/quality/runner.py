"""Plans a suite, runs it and judges the values."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from gateway import TableNotFoundError
from gateway.checks.inputs import Target, connected
from gateway.checks.quality.errors import CheckError, SuiteError
from gateway.checks.quality.execution import Execution
from gateway.checks.quality.failure_files import FailureFiles
from gateway.checks.quality.judging import Tally, judge
from gateway.checks.quality.metrics import Metric, declared_metric, group_keys, scoped
from gateway.checks.quality.plan import DQPlan, QueryGroup, group_metrics, rows_sql
from gateway.checks.quality.plan_cache import PlanCache, PlanFolder
from gateway.checks.quality.planner import Planner
from gateway.checks.quality.report import CheckResult, Report
from gateway.checks.quality.schema_check import schema_differences
from gateway.checks.quality.series import series_metric
from gateway.checks.quality.suite import SERIES, Check, Suite, Validator, load_suite
from gateway.checks.quality.tables import Tables
from gateway.checks.quality.thresholds import require_crossable, require_unit
from gateway.model import Model
from gateway.render.progress import progress
from transpiler import CHECKING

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
    as_of: date | str | None = None,
    failures: str | os.PathLike[str] | None = None,
) -> Report:
    """Runs a suite, given as an object, a dict or a YAML file, on a connection or a target.

    `filter` replaces the filter of the suite's table. `model` is asked only for prompts that have no plan in `plans`,
    by default the folder `dq_plans` beside the suite's file or in the working directory. `samples` is the most rows to
    fetch for each check that warns or fails, and the folder `failures` gets them all. `as_of` fixes the clock.
    """
    if not 0 <= samples <= MAX_SAMPLES:
        raise SuiteError(f"samples must be from 0 to {MAX_SAMPLES}, not {samples}.")
    if dry_run and failures is not None:
        raise SuiteError("A dry run finds no failures to write.")
    if plans is None:
        plans = Path(suite).parent / PLAN_FOLDER if isinstance(suite, str | os.PathLike) else PLAN_FOLDER
    cache = PlanFolder(plans) if isinstance(plans, str | os.PathLike) else plans
    loaded = load_suite(suite, filter)
    with connected(on) as gateway, progress("Checking"):
        run = _Run(Tables(gateway, loaded, as_of), loaded, validators or {})
        files = None if failures is None else FailureFiles(failures, run.checks)
        plan = run.plan(cache, model, dry_run)
        if dry_run:
            explanations = tuple(gateway.explain(group.sql, policy=CHECKING) for group in plan.groups)
            return Report(tuple(each for each in run.results() if not each.ok), plan, {}, explanations)
        run.measure(plan, samples, files)
        return Report(run.results(), plan, run.execution.rows)


class _Run:
    def __init__(self, tables: Tables, suite: Suite, validators: Mapping[str, Validator]) -> None:
        self.checks = {check.name: check for check in suite.all_checks}
        self.execution = Execution(
            tables.gateway, lambda metric: Tally(self.checks[metric.name], metric, validators.get(metric.name))
        )
        self._tables, self._suite, self._validators = tables, suite, validators
        self._results, self._errors = self.execution.results, self.execution.errors
        for name in validators:
            if name not in self.checks:
                self._errors[name] = "There is a validator, but no check of this name."
        # A missing main table or a bad filter is the whole suite's fault, so it raises.
        for name in filter(None, [suite.table, *suite.filters]):
            try:
                if (table := tables[name]).filter:
                    QueryGroup(table, ()).bind()
            except CheckError as error:
                raise SuiteError(f"The filter of {name} is refused. {error}") from error

    def plan(self, cache: PlanCache, model: Model | str | None, dry_run: bool) -> DQPlan:
        """Of every check that can run. Schemas are checked at once."""
        planned: dict[str, Metric] = {}
        location = None
        if prompts := [name for name, check in self.checks.items() if check.prompt]:
            try:
                planner = Planner(self._suite, self._tables)
                planned = {metric.name: metric for metric in planner.metrics(cache, model)}
                location = cache.location(planner.question.key)
            except (CheckError, TableNotFoundError) as error:
                self._errors |= dict.fromkeys(prompts, str(error))
        metrics = []
        for name, check in self.checks.items():
            try:
                if check.expected_schema:
                    self._results[name] = self._check_schema(check)
                elif name in planned or not check.prompt:
                    metric = planned.get(name) or self._declared(check, dry_run)
                    if check.prompt:
                        require_unit(metric.unit, check.limit_unit)
                        require_crossable(check.levels if metric.rows else {}, metric.unit, counts_rows=True)
                    metrics.append(
                        scoped(metric, check, has_validator=bool(check.validator or name in self._validators))
                    )
            except (CheckError, TableNotFoundError) as error:
                self._errors[name] = str(error)
        groups, refusals = group_metrics(metrics)
        self._errors |= refusals
        return DQPlan(groups, location)

    def measure(self, plan: DQPlan, samples: int, files: FailureFiles | None) -> None:
        for group in plan.groups:
            self.execution.measure(group)
        # Rows come last, so that they use only the bytes that the checks have left.
        metrics = [metric for group in plan.groups for metric in group.metrics]
        faulty = [metric for metric in metrics if metric.rows and _has_faulty_rows(self._results.get(metric.name))]
        if files:
            for name in self.checks:
                files.remove(name)
            for metric in faulty:
                self._results[metric.name] = self._with_file(self._results[metric.name], metric, files)
        for metric in faulty if samples else ():
            result = self._results[metric.name]
            try:
                self._results[metric.name] = replace(result, sample=self.execution.sample(metric, samples))
            except CheckError as error:
                self._results[metric.name] = replace(result, message=f"{result.message}. No sample: {error}")

    def results(self) -> tuple[CheckResult, ...]:
        results = dict(self._results)
        for name, message in self._errors.items():
            table = (self.checks[name].table if name in self.checks else None) or self._suite.table
            results[name] = CheckResult(name, "error", table=table, message=message)
        return tuple(results[name] for name in dict.fromkeys([*self.checks, *results]) if name in results)

    def _declared(self, check: Check, dry_run: bool) -> Metric:
        table = self._tables[check.table or self._suite.table or ""]
        if check.kind not in SERIES:
            return declared_metric(check, table)
        keys = group_keys(check, table)
        return series_metric(check, table, keys, in_buckets=dry_run or self._tables.gateway.engine != "embedded")

    def _check_schema(self, check: Check) -> CheckResult:
        table = self._tables[check.table or self._suite.table or ""]
        differences = list(schema_differences(check.expected_schema or {}, table))
        status, reason = judge(check, len(differences), "number", self._validators.get(check.name))
        return CheckResult(check.name, status, len(differences), "number", table.name, " ".join(differences) or reason)

    def _with_file(self, result: CheckResult, metric: Metric, files: FailureFiles) -> CheckResult:
        try:
            with self.execution.query(rows_sql(metric)) as rows:
                return replace(result, failures_file=files.write(metric.name, rows))
        except CheckError as error:
            return replace(result, status="error", message=f"{result.message}. Its rows were not written: {error}")


def _has_faulty_rows(result: CheckResult | None) -> bool:
    if result is None:
        return False
    verdicts = [(result.status, result.value), *((group.status, group.value) for group in result.groups)]
    return any(value and status in ("warn", "fail") for status, value in verdicts)
