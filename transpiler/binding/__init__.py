"""Asks a sealed DuckDB what a query means."""
