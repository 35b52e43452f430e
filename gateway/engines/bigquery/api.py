"""REST calls through the user's client, retried within one deadline."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import requests
from google.api_core.exceptions import GoogleAPICallError
from google.api_core.page_iterator import HTTPIterator
from google.api_core.retry import Retry, exponential_sleep_generator
from google.auth.exceptions import GoogleAuthError, TransportError
from google.cloud import bigquery
from urllib3.exceptions import ConnectTimeoutError

from gateway.core.errors import GatewayError
from gateway.engines.bigquery.failures import ServiceError, credentials_error

Resource = dict[str, Any]
"""A JSON object of https://cloud.google.com/bigquery/docs/reference/rest."""
_Answer = TypeVar("_Answer")
_MAX_SILENCE_SECONDS = 30
_MIN_SILENCE_SECONDS = 1
_ONCE = Retry(predicate=lambda error: False)


class Api:
    def __init__(self, client: bigquery.Client, retry_deadline: float) -> None:
        self.client = client
        self.retry_deadline = retry_deadline

    def within(self, seconds: float | None) -> Api:
        """The same, giving up after `seconds` if that is sooner."""
        return self if seconds is None else Api(self.client, min(self.retry_deadline, seconds))

    def call(self, method: str, path: str, body: Resource | None = None, **query: Any) -> Resource:
        return self.retry(lambda timeout: self.call_once(method, path, timeout, body, query))

    def call_once(
        self, method: str, path: str, timeout: float, body: Resource | None, query: Mapping[str, Any]
    ) -> Resource:
        # The client's own methods hide the bytes billed, wait two minutes at least on a silent connection, and tell
        # no job id while they wait. Its iterators, which are lazy, expose the function that sends any request.
        send = cast(HTTPIterator, self.client.list_projects(retry=_ONCE, timeout=timeout)).api_request
        given = {name: value for name, value in query.items() if value is not None}
        with service_errors():
            answer = send(method=method, path=path, data=body, query_params=given)
        return answer or {}

    def retry(self, attempt: Callable[[float], _Answer]) -> _Answer:
        """Calls `attempt` with a socket timeout until it succeeds, fails for good, or the deadline passes."""
        deadline = time.monotonic() + self.retry_deadline
        delays = backoff()
        while True:
            try:
                return attempt(min(max(deadline - time.monotonic(), _MIN_SILENCE_SECONDS), _MAX_SILENCE_SECONDS))
            except ServiceError as error:
                left = deadline - time.monotonic()
                if error.of_job or not error.is_passing or left <= 0:
                    raise
                time.sleep(min(next(delays), left))


def backoff() -> Iterator[float]:
    delays: Iterator[float] = exponential_sleep_generator(initial=0.2, maximum=8)
    return delays


@contextmanager
def service_errors() -> Iterator[None]:
    """Makes one kind of error of all that the client and its transport raise."""
    try:
        yield
    except GoogleAPICallError as error:
        detail = next((each for each in error.errors if isinstance(each, dict)), {})
        message = detail.get("message") or error.message.partition(": ")[2] or error.message
        is_in_doubt = (error.code or 500) >= 500
        raise ServiceError(message, error.code, detail.get("reason", ""), is_in_doubt=is_in_doubt) from error
    except (requests.RequestException, TransportError, ConnectionError) as error:
        cause = getattr(error.args[0], "reason", None) if error.args else None
        was_sent = not isinstance(error, TransportError) and not isinstance(cause, ConnectTimeoutError)
        raise ServiceError(f"the connection failed ({type(error).__name__})", 503, is_in_doubt=was_sent) from error
    except GoogleAuthError as error:
        if error.retryable:
            raise ServiceError("the credentials could not be refreshed", 503) from error
        raise credentials_error(error) from None


@contextmanager
def explained_errors() -> Iterator[None]:
    """Stands at each way out of the engine."""
    try:
        yield
    except ServiceError as error:
        explained = error.explained()
        explained.bytes_billed = error.bytes_billed
        raise explained from error.__cause__


@contextmanager
def having_billed(size: int | None) -> Iterator[None]:
    """Any failure within tells the budget of this bill. None stands for one that is unknown."""
    try:
        yield
    except (ServiceError, GatewayError) as error:
        error.bytes_billed = size
        raise
