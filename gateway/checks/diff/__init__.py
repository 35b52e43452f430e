"""Proves that two targets hold the same rows, or shows where they do not."""

from gateway.checks.diff.report import DiffReport, SampleRow, TableDiff
from gateway.checks.diff.running import diff_tables

__all__ = ["DiffReport", "SampleRow", "TableDiff", "diff_tables"]
