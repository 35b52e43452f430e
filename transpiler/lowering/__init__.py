"""Lowers the plan that DuckDB bound into our own relations and expressions."""
