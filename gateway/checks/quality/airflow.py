"""`check_quality` as an Airflow operator."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from gateway import BadInputError, Gateway, connect
from gateway.checks.quality import Suite, check_quality, load_suite
from gateway.checks.quality.suite import Validator
from gateway.core.errors import needs_extra
from gateway.model import LanguageModel, Model

with needs_extra("airflow"):
    from airflow.sdk import BaseOperator, Connection, Variable
    from airflow.sdk.exceptions import AirflowException


class LLMDataQualityOperator(BaseOperator):  # type: ignore[misc]
    """Checks a `suite`, or `prompts` on `table_names`. Returns each check's value, and fails if a check does.

    `db_conn_id` names the connection that holds the target; `llm_conn_id` one that holds the model.
    """

    template_fields = (
        "db_conn_id",
        "llm_conn_id",
        "suite",
        "prompts",
        "table_names",
        "prompt_version",
        "filter",
        "as_of",
    )

    def __init__(
        self,
        *,
        db_conn_id: str,
        suite: Suite | Mapping[str, Any] | str | os.PathLike[str] | None = None,
        prompts: Mapping[str, str] | None = None,
        table_names: Sequence[str] = (),
        prompt_version: str | None = None,
        validators: Mapping[str, Validator] | None = None,
        filter: str | None = None,
        as_of: str | None = None,
        llm_conn_id: str | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if any((prompts, table_names, prompt_version)) if suite else not (prompts and table_names):
            raise ValueError("Give either suite, or prompts and table_names.")
        self.db_conn_id = db_conn_id
        self.suite = suite
        self.prompts = prompts
        self.table_names = table_names
        self.prompt_version = prompt_version
        self.validators = validators
        self.filter = filter
        self.as_of = as_of
        self.llm_conn_id = llm_conn_id
        self.plan_only = dry_run  # BaseOperator has a method named dry_run

    def execute(self, context: Mapping[str, Any]) -> dict[str, Any]:
        with connect_with(Connection.get(self.db_conn_id)) as gateway:
            report = check_quality(
                gateway,
                self._suite(),
                validators=self.validators,
                filter=self.filter,
                as_of=self.as_of,
                model=self._model(),
                plans=VariableCache(),
                dry_run=self.plan_only,
            )
        self.log.info("%r", report)
        result = report.to_dict() if report.dry_run else report.metrics
        if not report.ok:
            context["ti"].xcom_push(key="return_value", value=result)  # Airflow keeps it only on success
            failures = "".join(f" {check.name}: {check.message}" for check in report.checks if not check.ok)
            raise AirflowException(report.summary + failures)
        return result

    def _suite(self) -> Suite:
        if self.suite:
            return load_suite(self.suite)
        first, *others = [self.table_names] if isinstance(self.table_names, str) else self.table_names
        fields = {"table": first, "tables": others, "prompts": self.prompts, "prompt_version": self.prompt_version}
        return load_suite(fields)

    def _model(self) -> Model | None:
        if not self.llm_conn_id:
            return None
        connection = Connection.get(self.llm_conn_id)
        if not (name := connection.extra_dejson.get("model")):
            raise BadInputError(f'The connection {self.llm_conn_id} needs the extra {{"model": "NAME"}}.')
        return LanguageModel(name, connection.host or None, connection.password or None)


class VariableCache:
    """One Airflow Variable for each plan."""

    def get(self, key: str) -> str | None:
        plan: str | None = Variable.get(key, default=None)
        return plan

    def put(self, key: str, plan: str) -> None:
        Variable.set(key, plan, description="A data-quality plan of duckbq")

    def location(self, key: str) -> str:
        return f"Airflow Variable {key}"

    def stored_keys(self) -> list[str]:
        return sorted(Variable.keys(prefix="dq_plan_"))


def connect_with(connection: Connection) -> Gateway:
    """The target is the extra `target`, or the host. The extra `duckbq` holds further options of `connect`."""
    # Airflow's hooks still read the long names that its forms once wrote, and prefer the short ones.
    given = sorted(connection.extra_dejson.items(), key=lambda item: not item[0].startswith("extra__"))
    extra = {re.sub(r"^extra__\w+?__", "", name): value for name, value in given if value}
    target = extra.pop("target", None) or connection.host
    if not target:
        raise BadInputError(f'The connection {connection.conn_id} needs a host or the extra {{"target": "TARGET"}}.')
    options, key = dict(extra.pop("duckbq", {})), {}
    login = {"access_key": connection.login, "secret_key": connection.password}
    if is_s3 := target.startswith("s3://"):
        key = {option: extra.pop(name) for name, option in _S3_OPTIONS.items() if name in extra}
        key |= {option: value for option, value in login.items() if value}
    elif any(login.values()):
        extra["login"] = True
    if target.startswith("bigquery://"):
        if isinstance(extra.get("labels"), str):
            extra["labels"] = json.loads(extra["labels"])
        options = {option: extra.pop(name) for name, option in _BIGQUERY_OPTIONS.items() if name in extra} | options
        key = {name: extra.pop(name) for name in ("keyfile_dict", "key_path") if name in extra}
    # Unused credentials would make the task run as the worker, with the worker's rights.
    if unused := [name for name in extra if name not in _WITHOUT_EFFECT]:
        raise BadInputError(f"The {unused[0]} of the connection {connection.conn_id} cannot be used for this target.")
    if key and is_s3:
        from pyarrow.fs import S3FileSystem

        options["filesystem"] = S3FileSystem(**key)
    elif key:
        options["client"] = _bigquery_client(key, options.get("billing_project"))
    return connect(target, **options)


_S3_OPTIONS = {
    "region_name": "region",
    "endpoint_url": "endpoint_override",
    "aws_access_key_id": "access_key",
    "aws_secret_access_key": "secret_key",
    "aws_session_token": "session_token",
    "role_arn": "role_arn",
}
_BIGQUERY_OPTIONS = {"project": "billing_project", "location": "location", "labels": "labels"}
_WITHOUT_EFFECT = ("num_retries", "scope", "use_legacy_sql", "priority")
"""Airflow's forms fill these in. None changes who runs the query, or who pays."""


def _bigquery_client(extra: Mapping[str, Any], project: str | None) -> Any:
    with needs_extra("bigquery"):
        from google.cloud.bigquery import Client

    options = {"project": project} if project else {}
    if not (key := extra.get("keyfile_dict")):
        return Client.from_service_account_json(extra["key_path"], **options)
    return Client.from_service_account_info(json.loads(key) if isinstance(key, str) else key, **options)
