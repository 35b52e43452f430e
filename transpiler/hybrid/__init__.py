"""Splits a query that BigQuery cannot run whole into parts that it can, and a rest for a local DuckDB."""
