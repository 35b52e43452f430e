"""DuckDB's settings that change what a query answers. BigQuery's side is translated for their defaults."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb

ANSWER_DEFAULTS = {
    "calendar": ("gregorian",),
    "default_collation": ("",),
    "default_null_order": ("nulls_last",),
    "default_order": ("asc", "ascending"),
    "disable_timestamptz_casts": ("false",),
    "ieee_floating_point_ops": ("true",),
    "integer_division": ("false",),
    "preserve_identifier_case": ("true", "preserve_case"),
    "scalar_subquery_error_on_multiple_rows": ("true",),
    "current_dialect": ("duckdb", "", "none"),
    "dialect_compatibility_mode": ("none",),
}
"""Each with the spellings of its default. `TimeZone` is not here, as it is followed."""


def changed_settings(connection: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """Those of `ANSWER_DEFAULTS` that this connection has set otherwise."""
    values = connection.execute(
        "SELECT lower(name), coalesce(value, '') FROM duckdb_settings() WHERE lower(name) IN ?", [list(ANSWER_DEFAULTS)]
    )
    return {name: value for name, value in values.fetchall() if value.lower() not in ANSWER_DEFAULTS[name]}
