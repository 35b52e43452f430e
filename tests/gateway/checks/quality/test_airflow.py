"""The operator in DAGs under real Airflow, with a throwaway SQLite database: `make test-airflow`."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from gateway import BadInputError
from tests.support.model_server import ModelServer
from tests.support.object_stores import local_s3

pytestmark = pytest.mark.airflow

EXAMPLES = Path(__file__).parents[4] / "examples/quality"
PLAN = {
    "checks": [
        {"name": "missing_venues", "table": "trades", "rows_where": "venue IS NULL", "unit": "percent"},
        {"name": "busts", "table": "trades", "rows_where": "size < 0", "unit": "number"},
    ]
}
SUITE_DAG = f"""
from airflow.sdk import DAG, task
from gateway.checks.quality.airflow import LLMDataQualityOperator

@task
def double(metrics):
    return metrics["rows"] * 2

with DAG("suite"):
    options = dict(db_conn_id="market", suite={str(EXAMPLES / "trades.yaml")!r})
    double(LLMDataQualityOperator(task_id="check", **options).output)
    LLMDataQualityOperator(task_id="dry", dry_run=True, validators={{"rows": lambda rows: False}}, **options)
"""


@pytest.fixture(scope="module", autouse=True)
def airflow_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    shutil.copy(EXAMPLES / "dag.py", home / "dags")
    (home / "dags/suite.py").write_text(SUITE_DAG)
    settings = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db",
        "AIRFLOW__CORE__DAGS_FOLDER": str(home / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__METRICS__OTEL_ON": "false",
        "AIRFLOW__TRACES__OTEL_ON": "false",
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
        "SCARF_ANALYTICS": "false",
    }
    with mock.patch.dict(os.environ, settings):
        subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, capture_output=True)
        yield


@pytest.fixture
def connection(monkeypatch):
    return lambda name, **fields: monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(fields))


def run_dag(dag_id, day):
    """Each task's state and returned XCom."""
    from airflow.dag_processing.dagbag import DagBag

    run = DagBag().dags[dag_id].test(logical_date=datetime(2026, 3, day, tzinfo=UTC))
    return {task.task_id: (task.state, task.xcom_pull(task.task_id)) for task in run.get_task_instances()}


def test_prompts_are_planned_once_kept_in_a_variable_and_gate_the_task(connection):
    from airflow.models import Variable
    from airflow.utils.session import create_session

    with ModelServer(PLAN) as server:
        connection("market", conn_type="generic", host=str(EXAMPLES / "data"))
        connection("planner", conn_type="generic", host=server.url, password="key", extra={"model": "scripted"})
        assert run_dag("trades_quality", 2) == {"check": ("success", {"missing_venues": 0, "busts": 0})}
        assert run_dag("trades_quality", 3) == {"check": ("failed", {"missing_venues": 0, "busts": 1})}
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer key"]
    with create_session() as session:
        (variable,) = session.query(Variable).all()
        assert variable.key.startswith("dq_plan_")
        assert "rows_where: size < 0" in variable.val


def test_a_suite_on_s3_feeds_the_next_task(connection):
    with local_s3() as s3:
        s3.filesystem.create_dir("lake")
        for path in (EXAMPLES / "data").iterdir():
            pq.write_table(pyarrow.csv.read_csv(path), f"lake/{path.stem}.parquet", filesystem=s3.filesystem)
        extra = {"target": "s3://lake", "region_name": s3.region, "endpoint_url": f"http://{s3.address}"}
        connection("market", conn_type="aws", login=s3.key, password=s3.secret, extra=extra)
        tasks = run_dag("suite", 2)
    assert tasks["double"] == ("success", 20)
    state, dry_run = tasks["dry"]
    assert (state, dry_run["checks"], len(dry_run["queries"])) == ("success", [], 1)


def test_a_key_file_becomes_the_bigquery_client(monkeypatch):
    from airflow.sdk import Connection
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import rsa

    from gateway.checks.quality import airflow as operator

    secret = rsa.generate_private_key(65537, 2048)
    key = {"project_id": "p", "client_email": "checks@p.invalid", "token_uri": "http://127.0.0.1/unused"}
    key["private_key"] = secret.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()).decode()
    monkeypatch.setattr(operator, "connect", lambda target, **options: options)  # the client is never used

    def connect(**extra):
        return operator.connect_with(Connection(conn_id="c", conn_type="gcpbigquery", extra=json.dumps(extra)))

    options = connect(target="bigquery://p/d", keyfile_dict=json.dumps(key), duckbq={"max_bytes": "1GB"})
    assert options["client"]._credentials.service_account_email == "checks@p.invalid"
    assert options["max_bytes"] == "1GB"
    for extra in ({"target": "gs://b", "keyfile_dict": key}, {"target": "bigquery://p/d", "impersonation_chain": "x"}):
        with pytest.raises(BadInputError, match="cannot be used"):
            connect(**extra)

    prefix = "extra__google_cloud_platform__"
    long_names = {f"{prefix}keyfile_dict": key, f"{prefix}project": "payer", f"{prefix}key_path": "", "num_retries": 5}
    options = connect(target="bigquery://p/d", location="EU", **long_names)
    assert (options["client"].project, options["billing_project"], options["location"]) == ("payer", "payer", "EU")
    for name in (f"{prefix}impersonation_chain", "idp_issuer_url", "quota_project_id", "is_anonymous", "keypath"):
        with pytest.raises(BadInputError, match=f"{name.removeprefix(prefix)} of the connection c cannot be used"):
            connect(target="bigquery://p/d", **{name: "x"})
