"""Data-quality checks, declared or in plain language: a model may plan them, and code decides them."""

from gateway.checks.quality.errors import SuiteError
from gateway.checks.quality.plan import DQPlan, QueryGroup
from gateway.checks.quality.plan_cache import PlanCache, PlanFolder
from gateway.checks.quality.profile import Profile, profile_table
from gateway.checks.quality.report import CheckResult, Group, Report
from gateway.checks.quality.runner import check_quality
from gateway.checks.quality.suite import Check, Suite, load_suite
from gateway.checks.quality.thresholds import Threshold

__all__ = [
    "Check",
    "CheckResult",
    "DQPlan",
    "Group",
    "PlanCache",
    "PlanFolder",
    "Profile",
    "QueryGroup",
    "Report",
    "Suite",
    "SuiteError",
    "Threshold",
    "check_quality",
    "load_suite",
    "profile_table",
]
