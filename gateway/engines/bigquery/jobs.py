"""Starts jobs, waits for them, and cancels those that nobody waits for any more."""

from __future__ import annotations

import math
import re
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from gateway.core.errors import BadInputError, ClosedError, GatewayError, OverCapError, QueryTimeoutError
from gateway.core.settings import Settings
from gateway.engines.base import Limits, Statistics
from gateway.engines.bigquery.api import Api, Resource, backoff
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.types import value_text
from transpiler import Parameter

FIRST_PAGE_ROWS = 2_000
"""A result of up to this many rows comes back with the request that starts its job."""
_POLL_SECONDS = 2
_CANCEL_SECONDS = 5
_ATTEMPTS = 3
_LABEL_PART = re.compile(r"[\w-]{0,63}")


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

    def page(self, rows: int, token: str | None, patience: float | None) -> Resource:
        return self.api.within(patience).retry(partial(self._results, maxResults=rows, pageToken=token))

    def statistics(self) -> Statistics:
        page = self.first_page or {}
        figures = page if "totalBytesBilled" in page or page.get("cacheHit") else self.resource["statistics"]["query"]
        processed, billed = (_integer(figures.get(name)) for name in ("totalBytesProcessed", "totalBytesBilled"))
        cache_hit = bool(figures.get("cacheHit"))
        rows = _integer(page.get("totalRows"))
        return Statistics("bigquery", self.reference["jobId"], processed, 0 if cache_hit else billed, cache_hit, rows)

    def poll_query(self, seconds: float, timeout: float) -> bool:
        """Whether the query is done, after waiting up to `seconds` for that."""
        try:
            page = self._results(timeout, maxResults=FIRST_PAGE_ROWS, timeoutMs=_milliseconds(seconds, timeout))
        except ServiceError as error:
            if error.is_passing and error.reason:  # a failed job and a failed call look alike here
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
            api = self.api.within(_CANCEL_SECONDS)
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


class Jobs:
    def __init__(self, api: Api, settings: Settings, default_dataset: Resource | None) -> None:
        self.api = api
        self.location = settings.location or api.client.location
        self.closed = False
        self._project = f"/projects/{api.client.project}"
        self._default_dataset = default_dataset
        # Of the defaults on a user's own client, those that protect them apply; a destination table would be a write.
        defaults = api.client.default_query_job_config
        configuration: Resource = defaults.to_api_repr() if defaults else {}
        query = configuration.get("query", {})
        self._client_cap = _integer(query.get("maximumBytesBilled"))
        self._labels = _checked_labels(configuration.get("labels", {}) | settings.labels)
        self._kept = {"reservation": configuration.get("reservation")}
        self._kept_in_query = {"destinationEncryptionConfiguration": query.get("destinationEncryptionConfiguration")}

    def labels(self, purpose: str) -> dict[str, str]:
        return self._labels | {"duckbq": purpose}

    def select(self, sql: str, parameters: Sequence[Parameter], limits: Limits, purpose: str) -> Job:
        """Runs a SELECT. If it is quick and small, that takes one request."""
        clock = _Clock(limits.timeout)
        request = self._query(sql, parameters, limits) | self._configuration(purpose, limits)
        request |= _present(location=self.location, maxResults=FIRST_PAGE_ROWS)
        request["formatOptions"] = {"useInt64Timestamp": True}
        delays = backoff()
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._run(partial(self._start_select, request, clock), Job.poll_query, clock, limits)
            except ServiceError as error:
                # A job that BigQuery itself broke is not billed, and a SELECT is safe to run again.
                if not (error.of_job and error.is_passing):
                    raise
            time.sleep(next(delays))
        return self._run(partial(self._start_select, request, clock), Job.poll_query, clock, limits)

    def write(self, script: str, limits: Limits) -> Job:
        """Runs a script at most once: the job's id is ours, so a request that is sent again starts nothing."""
        configuration = self._configuration("merge", limits) | {"query": self._query(script, (), limits)}

        def insert(reference: Resource, timeout: float) -> Resource:
            job = {"jobReference": reference, "configuration": configuration}
            return self.api.call_once("POST", f"{self._project}/jobs", timeout, job, {})

        clock = _Clock(limits.timeout)
        return self._run(partial(self._start_named, insert, clock), Job.poll_query, clock, limits)

    def load(self, upload: Callable[[Resource, float], Resource]) -> None:
        """Runs the load job that `upload(reference, timeout)` starts. Loading is free, and has no time limit."""
        clock = _Clock(None)
        job = self._start_named(upload, clock, threading.Event())
        self._run(lambda _: job, Job.poll_load, clock, Limits(max_bytes=0))

    def dry_run(self, sql: str, parameters: Sequence[Parameter] = ()) -> Resource:
        """The query's statistics: its statement type, schema and bytes."""
        job = {
            "jobReference": _present(projectId=self.api.client.project, location=self.location),
            "configuration": {"dryRun": True, "query": self._query(sql, parameters) | {"useQueryCache": False}},
        }
        statistics: Resource = self.api.call("POST", f"{self._project}/jobs", job)["statistics"]
        return _present(totalBytesProcessed=statistics.get("totalBytesProcessed")) | dict(statistics["query"])

    def _cap(self, limits: Limits) -> int:
        return max(min(limits.max_bytes, self._client_cap or limits.max_bytes), 1)  # to BigQuery, 0 is no cap

    def _query(self, sql: str, parameters: Sequence[Parameter], limits: Limits | None = None) -> Resource:
        return _present(
            query=sql,
            useLegacySql=False,
            defaultDataset=self._default_dataset,
            maximumBytesBilled=limits and str(self._cap(limits)),
            parameterMode=("NAMED" if parameters[0].name else "POSITIONAL") if parameters else None,
            queryParameters=[_parameter(parameter) for parameter in parameters] or None,
            **self._kept_in_query,
        )

    def _configuration(self, purpose: str, limits: Limits) -> Resource:
        # The server's own limit stops the job even if this process dies.
        limit = limits.timeout and str(math.ceil(limits.timeout * 1000))
        return _present(labels=self.labels(purpose), jobTimeoutMs=limit, **self._kept)

    def _start_select(self, request: Resource, clock: _Clock, abandoned: threading.Event) -> Job:
        request = request | {"requestId": str(uuid.uuid4())}

        def send(timeout: float) -> Job:
            wait = {"timeoutMs": _milliseconds(clock.next_wait(), timeout)}
            reply = self.api.call_once("POST", f"{self._project}/queries", timeout, request | wait, {})
            return Job(self.api, reply["jobReference"], reply if reply.get("jobComplete") else None)

        return self._start(send, clock, abandoned)

    def _start_named(
        self, insert: Callable[[Resource, float], Resource], clock: _Clock, abandoned: threading.Event
    ) -> Job:
        reference = _present(projectId=self.api.client.project, jobId=f"duckbq_{uuid.uuid4()}", location=self.location)
        return self._start(lambda timeout: Job(self.api, insert(reference, timeout)["jobReference"]), clock, abandoned)

    def _start(self, send: Callable[[float], Job], clock: _Clock, abandoned: threading.Event) -> Job:
        def attempt(timeout: float) -> Job:
            if abandoned.is_set() or self.closed:
                raise ClosedError("The connection is closed.")
            try:
                return send(timeout)
            except ServiceError as error:
                # An earlier attempt arrived and only its reply was lost: follow the job that it started.
                if found := re.search(r"Already Exists: Job (\S+):(?:([\w-]+)\.)?([\w-]+)", str(error)):
                    location = found[2] or self.location
                    return Job(self.api, _present(projectId=found[1], location=location, jobId=found[3]))
                raise

        return self.api.within(clock.left()).retry(attempt)

    def _run(
        self,
        start: Callable[[threading.Event], Job],
        poll: Callable[[Job, float, float], bool],
        clock: _Clock,
        limits: Limits,
    ) -> Job:
        # Only the reply to the first request names the job. It is sent from another thread, so that Ctrl-C
        # cannot lose that reply and leave a job running that nobody can cancel.
        abandoned = threading.Event()
        started: Future[Job] = Future()
        try:
            threading.Thread(target=_fulfil, args=(started, partial(start, abandoned)), daemon=True).start()
            job = started.result()
            done = job.first_page is not None
            while not done:
                clock.check()
                if self.closed:
                    raise ClosedError("The connection was closed, so its job was cancelled.")
                done = self.api.within(clock.left()).retry(partial(poll, job, clock.next_wait()))
        except BaseException as error:
            abandoned.set()
            if isinstance(error, ServiceError) and error.reason == "bytesBilledLimitExceeded":
                needed = re.search(r"(\d+) or higher required", str(error))
                raise OverCapError(int(needed[1]) if needed else None, self._cap(limits)) from None
            has_ended = isinstance(error, ServiceError) and (error.of_job or error.status == 400)
            if not has_ended:
                with suppress(Exception):
                    started.result(_CANCEL_SECONDS).cancel()
            if isinstance(error, ServiceError) and error.is_passing:
                clock.check()
            raise
        return job


class _Clock:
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


def _fulfil(future: Future[Job], work: Callable[[], Job]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def _milliseconds(wait: float, socket_timeout: float) -> int:
    """How long the server may hold a reply back: well short of when we would take it for lost."""
    return max(math.ceil(min(wait, socket_timeout / 2) * 1000), 1)


def _present(**fields: Any) -> Resource:
    return {name: value for name, value in fields.items() if value is not None}


def _integer(text: str | None) -> int | None:
    return None if text is None else int(text)


def _checked_labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        is_legal = all(_LABEL_PART.fullmatch(part) and part == part.lower() for part in (key, value))
        if not (is_legal and key[:1].isalpha()):
            raise BadInputError(
                f"labels: {key!r} = {value!r} is no BigQuery label. Use at most 63 lower-case letters, digits, "
                "_ and - in each, and start the key with a letter."
            )
    return labels


def _parameter(parameter: Parameter) -> Resource:
    kind: Resource = {"type": parameter.type}
    value: Resource
    if isinstance(parameter.value, list | tuple):
        kind = {"type": "ARRAY", "arrayType": kind}
        value = {"arrayValues": [{"value": value_text(item)} for item in parameter.value]}
    else:
        value = {"value": value_text(parameter.value)}
    return _present(name=parameter.name or None, parameterType=kind, parameterValue=value)
