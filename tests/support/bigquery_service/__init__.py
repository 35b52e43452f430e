"""A model of the BigQuery service, written from its documentation. `tests.support.bigquery_server` starts it."""
