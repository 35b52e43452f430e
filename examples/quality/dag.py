"""Checks each day's trades. Needs the connections `market` (the target) and `planner` (the model)."""

from airflow.sdk import DAG

from gateway.checks.quality.airflow import LLMDataQualityOperator

with DAG("trades_quality", schedule="@daily"):
    LLMDataQualityOperator(
        task_id="check",
        db_conn_id="market",
        llm_conn_id="planner",
        table_names=["trades"],
        filter="day = DATE '{{ ds }}'",
        prompts={"missing_venues": "Percentage of rows with no venue", "busts": "Count trades with a negative size"},
        validators={"missing_venues": lambda percent: percent < 5, "busts": lambda count: count == 0},
    )
