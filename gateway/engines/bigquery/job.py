"""A job that has started: its state, its bill and its pages."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from gateway.core.errors import GatewayError, QueryTimeoutError
from gateway.engines.base import Statistics
from gateway.engines.bigquery.api import Api, Resource, having_billed
from gateway.engines.bigquery.failures import ServiceError

CANCEL_SECONDS = 5
_POLL_SECONDS = 2


@dataclass
class Job:
    api: Api
    reference: Resource
    first_page: Resource | None = None
    """The reply that said that the job had finished."""
    _resource: Resource | None = None

    @property
    def path(self) -> str:
        return f"/projects/{self.reference['projectId']}/jobs/{self.reference['jobId']}"

    @property
    def resource(self) -> Resource:
        """Read once, when the job is done and the first page does not tell enough."""
        if self._resource is None:
            self._resource = self.api.call("GET", self.path, location=self.reference.get("location"))
        return self._resource

    @property
    def destination(self) -> Resource | None:
        """The table that holds a finished query's rows."""
        table: Resource | None = self.resource.get("configuration", {}).get("query", {}).get("destinationTable")
        return table

    def page(self, rows: int, token: str | None, patience: float | None) -> Resource:
        return self.api.within(patience).retry(partial(self._results, maxResults=rows, pageToken=token))

    def statistics(self) -> Statistics:
        page = self.first_page or {}
        with having_billed(None):
            is_told = "totalBytesBilled" in page or page.get("cacheHit")
            figures = page if is_told else self.resource.get("statistics", {}).get("query", {})
        processed, billed = (integer(figures.get(name)) for name in ("totalBytesProcessed", "totalBytesBilled"))
        cache_hit = bool(figures.get("cacheHit"))
        rows = integer(page.get("totalRows"))
        return Statistics("bigquery", self.reference["jobId"], processed, 0 if cache_hit else billed, cache_hit, rows)

    def bill_after_failure(self) -> int | None:
        """Of a script, whose statements are billed one by one."""
        with suppress(ServiceError, GatewayError):
            if self.resource["status"]["state"] == "DONE":
                return self.statistics().bytes_billed
        return None

    def poll_query(self, seconds: float, timeout: float, rows: int = 0) -> bool:
        """Whether the query is done, after waiting up to `seconds` for that. The first page gets so many `rows`."""
        try:
            page = self._results(timeout, maxResults=rows, timeoutMs=milliseconds(seconds, timeout))
        except ServiceError as error:
            if error.reason and error.status != 400:  # a failed job and a failed call look alike here
                self._is_done(timeout)
            raise
        if page.get("jobComplete"):
            self.first_page = page
        return self.first_page is not None

    def poll_load(self, seconds: float, timeout: float) -> bool:
        if done := self._is_done(timeout):
            return done
        time.sleep(seconds / 4)
        return False

    def cancel(self) -> None:
        with suppress(ServiceError, GatewayError):  # the caller is already raising what matters more
            api = self.api.within(CANCEL_SECONDS)
            api.call("POST", f"{self.path}/cancel", location=self.reference.get("location"))

    def _is_done(self, timeout: float) -> bool:
        place = {"location": self.reference.get("location")}
        status = self.api.call_once("GET", self.path, timeout, None, place)["status"]
        if failure := status.get("errorResult"):
            raise ServiceError(failure.get("message", ""), reason=failure.get("reason", ""), of_job=True)
        return bool(status["state"] == "DONE")

    def _results(self, timeout: float, **query: Any) -> Resource:
        path = f"/projects/{self.reference['projectId']}/queries/{self.reference['jobId']}"
        query |= {"location": self.reference.get("location"), "formatOptions.useInt64Timestamp": "true"}
        return self.api.call_once("GET", path, timeout, None, query)


class Clock:
    """What is left of a job's time limit."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._end = time.monotonic() + (math.inf if timeout is None else timeout)

    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def next_wait(self) -> float:
        return min(self.left(), _POLL_SECONDS)

    def check(self) -> None:
        if not self.left():
            raise QueryTimeoutError(
                f"The query passed its {self._timeout:g} s limit and was cancelled. Raise timeout=."
            )


def milliseconds(wait: float, socket_timeout: float) -> int:
    """How long the server may hold a reply back: well short of when we would take it for lost."""
    return max(math.ceil(min(wait, socket_timeout / 2) * 1000), 1)


def present(**fields: Any) -> Resource:
    return {name: value for name, value in fields.items() if value is not None}


def integer(text: str | None) -> int | None:
    return None if text is None else int(text)
