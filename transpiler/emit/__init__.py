"""Turns the plan into a sqlglot tree, and that into GoogleSQL."""
