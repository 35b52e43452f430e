"""Reads a job's result over the Storage Read API.

The client's `to_arrow_iterable` runs the streams behind a bounded queue. Left to itself it never cancels a call,
so a stalled stream blocks Ctrl-C and closing; it resumes a broken stream with no limit; and its threads keep
Python from exiting after a half-read result. So its calls pass through `_Calls`, an interceptor of gRPC's.
"""

from __future__ import annotations

import _thread
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, cast

import grpc
from google.api_core.exceptions import from_grpc_error
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient, types
from google.cloud.bigquery_storage_v1.services.big_query_read.transports import BigQueryReadGrpcTransport

from gateway.engines.base import Batches
from gateway.engines.bigquery.api import backoff
from gateway.engines.bigquery.failures import ServiceError

QUEUED_BATCHES = 1
# A call that we hung up on is resumed like any other broken one, unless the download is closed.
_BROKEN_CALL = (grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN)
_open_downloads: set[Download] = set()


class Stalled(ServiceError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no rows came for {seconds:g} s", 503)


class Download:
    """One pass over a table. `patience` is how long it waits for a batch; the reader's own time does not count."""

    def __init__(
        self, rows: bigquery.table.RowIterator, client: BigQueryReadClient, streams: int, patience: float
    ) -> None:
        self._calls = _Calls(cast(BigQueryReadGrpcTransport, client.transport), patience)
        self._patience = patience
        channel = grpc.intercept_channel(self._calls.transport.grpc_channel, self._calls)
        intercepted = BigQueryReadClient(transport=BigQueryReadGrpcTransport(channel=channel))
        batches = rows.to_arrow_iterable(intercepted, max_queue_size=QUEUED_BATCHES, max_stream_count=streams)
        self._batches = cast(Batches, batches)
        # The iterator is advanced in a thread of its own, which leaves the reader's free for Ctrl-C and the clock.
        self._fetcher = ThreadPoolExecutor(1, "duckbq-download")
        self._closing = threading.RLock()

    def batches(self) -> Batches:
        _open_downloads.add(self)
        taken, reader = 0, threading.get_ident()
        try:
            # Once it has streams, the client learns of their end only by polling, which takes another 0.2 s.
            while taken == 0 or self._fetch(self._calls.wait_for_message, taken):
                if (batch := self._fetch(next, self._batches, None)) is None:
                    break
                taken += 1
                yield batch
                reader = threading.get_ident()
            if self._calls.failure:
                raise self._calls.failure
        finally:
            if threading.get_ident() == reader:
                self.close()
            elif self in _open_downloads:
                # The collector may have come here on a thread that closing waits for, and inside any lock.
                _thread.start_new_thread(self.close, ())

    def close(self) -> None:
        """From any thread. The reader's batches then end early, or with an error."""
        with self._closing:
            self._calls.close()
            self._fetcher.shutdown()
            self._batches.close()
            _open_downloads.discard(self)

    def _fetch(self, work: Callable[..., Any], *arguments: object) -> Any:
        with self._closing:
            if self._calls.closed.is_set():
                return None
            fetch = self._fetcher.submit(work, *arguments)
        if not wait([fetch], self._patience / 2).done:
            self._calls.hang_up()  # a connection can die without a word; the streams resume on new calls
            if not wait([fetch], self._patience / 2).done:
                raise Stalled(self._patience)
        return fetch.result()


class _Calls(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):  # type: ignore[misc]
    """Makes the client's calls in its place. It sees no failure: its streams end, and `failure` says why."""

    def __init__(self, transport: BigQueryReadGrpcTransport, patience: float) -> None:
        self.transport: Any = transport
        self.closed = threading.Event()
        self.failure: ServiceError | None = None
        self._patience = patience
        self._calls: set[Any] = set()
        self._progress = threading.Condition()
        self._messages = self._open_streams = 0

    def intercept_unary_unary(self, _: object, details: Any, request: types.CreateReadSessionRequest) -> Future[Any]:
        session = types.ReadSession()
        retries = _Retries(self._patience, self.closed)
        with self._keeping_failure():
            while True:
                with retries, self._calling(self.transport.create_read_session.future, request, details) as call:
                    session = call.result()
                    break
        self._open_streams = len(session.streams)
        reply: Future[Any] = Future()
        reply.set_result(session)
        return reply

    def intercept_unary_stream(self, _: object, details: Any, request: types.ReadRowsRequest) -> _Stream:
        return _Stream(self._messages_of(types.ReadRowsRequest(request), details))

    def wait_for_message(self, taken: int) -> bool:
        """Whether the client has, or gets, more than so many messages."""
        with self._progress:
            self._progress.wait_for(lambda: self._messages > taken or not self._open_streams or self.closed.is_set())
            return self._messages > taken

    def hang_up(self) -> None:
        for call in self._calls.copy():
            call.cancel()

    def close(self) -> None:
        with self._progress:
            self.closed.set()
            self._progress.notify_all()
        self.hang_up()

    def _messages_of(self, request: types.ReadRowsRequest, details: Any) -> Generator[Any, None, None]:
        retries = _Retries(self._patience, self.closed)
        with self._keeping_failure():
            while True:
                with retries, self._calling(self.transport.read_rows, request, details) as messages:
                    for message in messages:
                        if message.row_count:
                            request.offset += message.row_count
                            retries.reset()
                            self._note(messages=1)
                            yield message
                    break
        self._note(ended=1)

    def _note(self, messages: int = 0, ended: int = 0) -> None:
        with self._progress:
            self._messages += messages
            self._open_streams -= ended
            self._progress.notify_all()

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            self.failure = self.failure or error
            self.close()

    @contextmanager
    def _calling(self, method: Callable[..., Any], request: object, details: Any) -> Iterator[Any]:
        call = method(request, metadata=details.metadata)
        self._calls.add(call)
        try:
            if self.closed.is_set():
                call.cancel()
            yield call
        except grpc.FutureCancelledError:
            raise ServiceError("the call was cancelled", 503) from None
        except grpc.RpcError as error:
            status = 503 if error.code() in _BROKEN_CALL else from_grpc_error(error).code
            raise ServiceError(error.details() or error.code().name, status) from None
        finally:
            call.cancel()
            self._calls.discard(call)


class _Stream:
    """As much of gRPC's streaming call as is left to do."""

    def __init__(self, messages: Generator[Any, None, None]) -> None:
        self._messages = messages

    def __iter__(self) -> _Stream:
        return self

    def __next__(self) -> Any:
        return next(self._messages)

    def cancel(self) -> None:
        """The download hangs up when it closes."""


class _Retries:
    """Swallows passing failures, after a pause, until there has been no progress for `patience` seconds."""

    def __init__(self, patience: float, closed: threading.Event) -> None:
        self._patience = patience
        self._closed = closed
        self.reset()

    def reset(self) -> None:
        self._failing_since: float | None = None
        self._delays = backoff()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not (isinstance(error, ServiceError) and error.is_passing):
            return False
        self._failing_since = self._failing_since or time.monotonic()
        has_time = time.monotonic() - self._failing_since < self._patience
        return has_time and not self._closed.wait(min(next(self._delays), self._patience / 10))


def _close_open_downloads() -> None:
    for download in _open_downloads.copy():
        download.close()


# `atexit` would be too late: Python first joins the client's threads, which wait for room in the queue for ever.
threading._register_atexit(_close_open_downloads)  # type: ignore[attr-defined]
