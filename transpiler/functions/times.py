"""Dates, times and zones."""

from __future__ import annotations

from transpiler.registry import resolved

resolved(
    "now today current_date get_current_timestamp transaction_timestamp current_localtimestamp",
    __name__,
    strict=True,
    reads_clock=True,
)
resolved("to_years to_months to_quarters to_weeks to_days to_hours to_minutes to_seconds", __name__, strict=True)
