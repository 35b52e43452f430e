"""Starts each job once, waits for it, and cancels it if nobody waits for it any more."""

from __future__ import annotations

import math
import re
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from gateway.core.errors import BadInputError, ClosedError, GatewayError, OverCapError, UnavailableError
from gateway.core.settings import Settings
from gateway.engines.base import Limits
from gateway.engines.bigquery.api import Api, Resource, backoff
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.job import CANCEL_SECONDS, Clock, Job, integer, milliseconds, present
from gateway.engines.bigquery.types import value_text
from transpiler import Parameter

FIRST_PAGE_ROWS = 2_000
"""A result of up to this many rows comes back with the request that starts its job."""
ARRIVAL_SECONDS = 3.0
"""A request whose job is not listed this long after its connection broke has started none."""
_CLOCK_ERROR_SECONDS = 900
_ATTEMPTS = 3
_LABEL_PART = re.compile(r"[\w-]{0,63}")
_REQUEST_LABEL = "duckbq_request"
_Start = Callable[[threading.Event], Job]
"""Starts a job, unless the event says that nobody waits for it."""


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
        self._client_cap = integer(query.get("maximumBytesBilled"))
        self._labels = _checked_labels(configuration.get("labels", {}) | settings.labels)
        self._kept = {"reservation": configuration.get("reservation")}
        self._kept_in_query = {"destinationEncryptionConfiguration": query.get("destinationEncryptionConfiguration")}

    def labels(self, purpose: str) -> dict[str, str]:
        return self._labels | {"duckbq": purpose}

    def select(
        self,
        sql: str,
        parameters: Sequence[Parameter],
        limits: Limits,
        purpose: str,
        into: Resource | None = None,
        location: str | None = None,
    ) -> Job:
        """Runs a SELECT. If it is quick and small, that takes one request. `into` is a table to overwrite."""
        clock = Clock(limits.timeout)
        query, configuration = self._query(sql, parameters, purpose, limits), self._configuration(purpose, limits)
        rows = 0 if purpose == "store" else FIRST_PAGE_ROWS
        if into:
            query |= {"destinationTable": into, "createDisposition": "CREATE_NEVER"}
            query["writeDisposition"] = "WRITE_TRUNCATE"
            start = self._named(partial(self._insert, configuration | {"query": query}), clock)
        else:
            start = partial(
                self._start_quickly,
                query | configuration | present(maxResults=rows, location=self.location or location),
                clock,
            )
        poll, delays = partial(Job.poll_query, rows=rows), backoff()
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._run(start, poll, clock, limits)
            except ServiceError as error:
                # A job that BigQuery itself broke is not billed, and a SELECT is safe to run again.
                if not (error.of_job and error.is_passing):
                    raise
            time.sleep(next(delays))
        return self._run(start, poll, clock, limits)

    def write(self, script: str, parameters: Sequence[Parameter], limits: Limits, purpose: str) -> Job:
        """Runs a script at most once."""
        configuration = self._configuration(purpose, limits)
        configuration["query"] = self._query(script, parameters, purpose, limits)
        clock = Clock(limits.timeout)
        start = self._named(partial(self._insert, configuration), clock)
        try:
            return self._run(start, Job.poll_query, clock, limits, Job.bill_after_failure)
        except ServiceError as error:
            if error.is_passing and not error.of_job:
                raise UnavailableError(
                    f"BigQuery stopped answering ({error}), so the {purpose} was applied whole or not at all. "
                    "It is safe to run again."
                ) from None
            raise

    def load(self, upload: Callable[[Resource, float], Resource]) -> None:
        """Runs the load job that `upload(reference, timeout)` starts. Loading is free, and has no time limit."""
        clock = Clock(None)
        job = self._named(upload, clock)(threading.Event())  # in this thread, where Ctrl-C ends the upload
        self._run(lambda _: job, Job.poll_load, clock, Limits(max_bytes=0))

    def dry_run(self, sql: str, parameters: Sequence[Parameter] = (), location: str | None = None) -> Resource:
        """The query's statistics: its statement type, schema and bytes; and where its rows would be kept, and when."""
        reference = present(projectId=self.api.client.project, location=self.location or location)
        configuration = {"dryRun": True, "query": self._query(sql, parameters) | {"useQueryCache": False}}
        job = self.api.retry(partial(self._insert, configuration, reference))
        statistics = job["statistics"]
        outer = present(**{name: statistics.get(name) for name in ("totalBytesProcessed", "creationTime")})
        return outer | dict(statistics["query"]) | {"destination": Job(self.api, {}, None, job).destination}

    def estimate(self, sql: str, parameters: Sequence[Parameter] = ()) -> int | None:
        statistics = self.dry_run(sql, parameters)
        is_guess = statistics.get("totalBytesProcessedAccuracy") in ("UNKNOWN", "LOWER_BOUND")
        return None if is_guess else integer(statistics.get("totalBytesProcessed"))

    def cap(self, limits: Limits) -> int:
        return max(min(limits.max_bytes, self._client_cap or limits.max_bytes), 1)  # to BigQuery, 0 is no cap

    def _query(
        self, sql: str, parameters: Sequence[Parameter], purpose: str | None = None, limits: Limits | None = None
    ) -> Resource:
        # Only the user's own GoogleSQL follows the project's default_time_zone.
        zone = None if purpose in (None, "native") else [{"key": "time_zone", "value": "UTC"}]
        return present(
            query=sql,
            useLegacySql=False,
            defaultDataset=self._default_dataset,
            maximumBytesBilled=limits and str(self.cap(limits)),
            parameterMode=("NAMED" if parameters[0].name else "POSITIONAL") if parameters else None,
            queryParameters=[_parameter(parameter) for parameter in parameters] or None,
            connectionProperties=zone,
            **self._kept_in_query,
        )

    def _configuration(self, purpose: str, limits: Limits) -> Resource:
        # The server's own limit stops the job even if this process dies.
        limit = limits.timeout and str(math.ceil(limits.timeout * 1000))
        return present(labels=self.labels(purpose), jobTimeoutMs=limit, **self._kept)

    def _insert(self, configuration: Resource, reference: Resource, timeout: float) -> Resource:
        job = {"jobReference": reference, "configuration": configuration}
        return self.api.call_once("POST", f"{self._project}/jobs", timeout, job, {})

    def _named(self, insert: Callable[[Resource, float], Resource], clock: Clock) -> _Start:
        """The job's id is ours, so a request that is sent again starts nothing."""

        def start(abandoned: threading.Event) -> Job:
            reference = present(
                projectId=self.api.client.project, jobId=f"duckbq_{uuid.uuid4()}", location=self.location
            )

            def send(timeout: float) -> Job:
                self._check_wanted(abandoned)
                try:
                    return Job(self.api, insert(reference, timeout)["jobReference"])
                except ServiceError as error:
                    if found := re.search(r"Already Exists: Job \S+:(?:([\w-]+)\.)?[\w-]+", str(error)):
                        return Job(self.api, reference | present(location=found[1]))
                    raise

            try:
                return self.api.within(clock.left()).retry(send)
            except (ServiceError, ClosedError) as error:
                if isinstance(error, ClosedError) or error.is_in_doubt:
                    Job(self.api.within(0), reference).cancel()
                raise

        return start

    def _start_quickly(self, request: Resource, clock: Clock, abandoned: threading.Event) -> Job:
        """`jobs.query` saves two requests, but names the job itself, and may run one again that is sent again."""
        mark, began = str(uuid.uuid4()), time.time()
        request = request | {"requestId": mark}
        request |= {"formatOptions": {"useInt64Timestamp": True}, "labels": request["labels"] | {_REQUEST_LABEL: mark}}
        doubt: tuple[ServiceError, float] | None = None

        def send(timeout: float) -> Job:
            nonlocal doubt
            while doubt:
                has_settled = time.monotonic() - doubt[1] >= ARRIVAL_SECONDS
                if job := self._marked_job(mark, began, timeout, doubt[0]):
                    return job
                clock.check()
                if has_settled:
                    doubt = None
                else:
                    time.sleep(min(ARRIVAL_SECONDS / 4, clock.left()))
            self._check_wanted(abandoned)
            try:
                wait = {"timeoutMs": milliseconds(clock.next_wait(), timeout)}
                reply = self.api.call_once("POST", f"{self._project}/queries", timeout, request | wait, {})
            except ServiceError as error:
                doubt = (error, time.monotonic()) if error.is_in_doubt else None
                raise
            return Job(self.api, reply["jobReference"], reply if reply.get("jobComplete") else None)

        return self.api.within(clock.left()).retry(send)

    def _marked_job(self, mark: str, began: float, timeout: float, cause: ServiceError) -> Job | None:
        query = {"projection": "full", "minCreationTime": int((began - _CLOCK_ERROR_SECONDS) * 1000)}
        query["fields"] = "kind,nextPageToken,jobs(jobReference,configuration/labels)"
        while True:
            page = {}
            try:
                page = self.api.call_once("GET", f"{self._project}/jobs", timeout, None, query)
            except ServiceError as error:
                if error.is_passing:
                    raise
            if page.get("kind") != "bigquery#jobList":
                raise UnavailableError(
                    f"BigQuery did not say whether the query started: {cause}. It was not sent again, which could "
                    "bill it twice. Run it again. With the permission bigquery.jobs.list, such a job is looked for."
                )
            for job in page.get("jobs", ()):
                if job.get("configuration", {}).get("labels", {}).get(_REQUEST_LABEL) == mark:
                    return Job(self.api, job["jobReference"])
            if not page.get("nextPageToken"):
                return None
            query["pageToken"] = page["nextPageToken"]

    def _check_wanted(self, abandoned: threading.Event) -> None:
        if abandoned.is_set() or self.closed:
            raise ClosedError("The connection is closed.")

    def _run(
        self,
        start: _Start,
        poll: Callable[[Job, float, float], bool],
        clock: Clock,
        limits: Limits,
        bill_after_failure: Callable[[Job], int | None] = lambda _: 0,
    ) -> Job:
        # Only the reply to the first request names the job. It is sent from another thread, so that Ctrl-C
        # cannot lose that reply and leave a job running that nobody can cancel.
        abandoned = threading.Event()
        started: Future[Job] = Future()
        job = None
        try:
            threading.Thread(target=_fulfil, args=(started, partial(start, abandoned)), daemon=True).start()
            job = started.result()
            done = job.first_page is not None
            while not done:
                clock.check()
                if self.closed:
                    raise ClosedError("The connection was closed, so its job was cancelled.")
                done = self.api.within(clock.left()).retry(partial(poll, job, clock.next_wait()))
            return job
        except BaseException as error:
            abandoned.set()
            billed = None
            if isinstance(error, ServiceError) and (error.has_ended_job or not (job or error.is_passing)):
                if not error.has_stopped_job:
                    billed = bill_after_failure(job) if job else 0
            else:
                with suppress(Exception):
                    started.result(CANCEL_SECONDS).cancel()
            failure = error
            if isinstance(error, ServiceError) and error.reason == "bytesBilledLimitExceeded":
                needed = re.search(r"(\d+) or higher required", str(error))
                failure = OverCapError(int(needed[1]) if needed else None, self.cap(limits))
            elif isinstance(error, ServiceError) and error.is_passing:
                clock.check()
            if isinstance(failure, ServiceError | GatewayError):
                failure.bytes_billed = billed
            if failure is not error:
                raise failure from None
            raise


def _fulfil(future: Future[Job], work: Callable[[], Job]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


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
    return present(name=parameter.name or None, parameterType=kind, parameterValue=value)
