"""The service's failures: which to retry, and what to tell the user."""

from __future__ import annotations

import re

from gateway.core.errors import (
    CredentialsError,
    DatasetNotFoundError,
    GatewayError,
    PermissionDeniedError,
    QueryFailedError,
    QueryTimeoutError,
    TableNotFoundError,
    UnavailableError,
)

# https://cloud.google.com/bigquery/docs/error-messages
JOB_FAULTS = frozenset({"jobBackendError", "jobInternalError", "jobRateLimitExceeded"})
_PASSING_REASONS = JOB_FAULTS | {"backendError", "badGateway", "internalError", "rateLimitExceeded"}
_PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_ROLES = "A query needs roles/bigquery.jobUser on the billing project and roles/bigquery.dataViewer on its tables"


class ExpiredError(TableNotFoundError):
    """BigQuery has removed a temporary table."""


class ServiceError(Exception):
    """A failed call or job. It never leaves the engine: `explained` does."""

    bytes_billed: int | None = 0

    def __init__(
        self,
        message: str,
        status: int | None = None,
        reason: str = "",
        *,
        of_job: bool = False,
        is_in_doubt: bool = False,
    ) -> None:
        super().__init__(" ".join(message.split()).rstrip("."))
        self.status = status
        self.reason = reason
        self.of_job = of_job or reason in JOB_FAULTS
        """The job itself failed, so asking about it again would give the same answer."""
        self.is_in_doubt = is_in_doubt
        """BigQuery may have acted on the request all the same."""

    @property
    def has_ended_job(self) -> bool:
        return self.of_job or self.status == 400 or self.reason == "responseTooLarge"

    @property
    def has_stopped_job(self) -> bool:
        """A failed query is free, but a cancelled one may be billed in full."""
        return self.reason in ("stopped", "timeout")

    @property
    def is_passing(self) -> bool:
        return self.reason in _PASSING_REASONS or self.status in _PASSING_STATUSES

    @property
    def is_denial(self) -> bool:
        return self.reason == "accessDenied" or (self.status == 403 and not self.reason)

    def explained(self) -> GatewayError:
        if self.is_passing:
            return UnavailableError(f"BigQuery is unavailable: {self}. Try again later, or raise retry_deadline=.")
        if self.status == 401:
            return credentials_error(self)
        if self.is_denial and "policy tag" in str(self):
            return PermissionDeniedError(
                f"{self}. Leave the column out, or ask for roles/datacatalog.categoryFineGrainedReader on its tag."
            )
        if self.is_denial:
            return PermissionDeniedError(f"{self}. {_ROLES}, and a write roles/bigquery.dataEditor: ask for the role.")
        if self.reason == "notFound" and (found := re.search(r"Not found: (Table|Dataset|Project)", str(self))):
            kind = TableNotFoundError if found[1] == "Table" else DatasetNotFoundError
            return kind(f"{self}. Check the name, and location= if it is set.")
        if self.reason == "timeout" or (self.reason == "stopped" and "timed out" in str(self)):
            return QueryTimeoutError(f"BigQuery stopped the job: {self}. Raise timeout= if it is set.")
        return QueryFailedError(f"BigQuery: {self}")


def credentials_error(cause: Exception) -> CredentialsError:
    first_sentence = " ".join(str(cause.args[0] if cause.args else cause).split()).split(". ")[0].rstrip(".")
    return CredentialsError(
        f"No usable Google credentials ({first_sentence}). Run `gcloud auth application-default login`, "
        "or set GOOGLE_APPLICATION_CREDENTIALS."
    )
