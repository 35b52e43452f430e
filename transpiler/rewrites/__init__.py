"""Turns the checked plan into one that BigQuery can run, reading no more than it must."""
