"""Runs the emitted GoogleSQL on BigQuery, through Google's own clients."""

from gateway.engines.bigquery.engine import open_engine

__all__ = ["open_engine"]
