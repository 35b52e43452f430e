"""Reads a job's result over the Storage Read API.

The client's `to_arrow_iterable` runs the streams behind a bounded queue. Left to itself it never cancels a call,
so a stalled stream blocks Ctrl-C and closing; it resumes a broken stream with no limit; and its threads keep
Python from exiting after a half-read result. So it is handed `_Streams` in place of the Storage client.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

import grpc
import pyarrow as pa
from google.api_core.exceptions import from_grpc_error
from google.api_core.gapic_v1.routing_header import to_grpc_metadata
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryReadClient, types

from gateway.engines.base import Batches
from gateway.engines.bigquery.api import backoff
from gateway.engines.bigquery.failures import ServiceError

QUEUED_BATCHES = 1
# A call that we hung up on is resumed like any other broken one, unless the download is closed.
_BROKEN_CALL = (grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN)
_END_OF_STREAM = object()
_open_downloads: set[Download] = set()


class Stalled(ServiceError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no rows came for {seconds:g} s", 503)


class Download:
    """One pass over a table. `patience` is how long it waits for a batch; the reader's own time does not count."""

    def __init__(
        self, rows: bigquery.table.RowIterator, client: BigQueryReadClient, streams: int, patience: float
    ) -> None:
        self._streams = _Streams(client, patience)
        self._patience = patience
        items = rows.to_arrow_iterable(
            cast(BigQueryReadClient, self._streams), max_queue_size=QUEUED_BATCHES, max_stream_count=streams
        )
        self._items = cast(Generator[Any, None, None], items)
        # The iterator is advanced in a thread of its own, which leaves the reader's free for Ctrl-C and the clock.
        self._fetcher = ThreadPoolExecutor(1, "duckbq-download")
        self._closing = threading.RLock()

    def batches(self) -> Batches:
        _open_downloads.add(self)
        ended = 0
        try:
            while (item := self._next_item()) is not None:
                if isinstance(item, Exception):
                    raise item
                if item is not _END_OF_STREAM:
                    yield item
                elif (ended := ended + 1) == self._streams.count:
                    break  # the client would poll for another 0.2 s
        finally:
            self.close()

    def close(self) -> None:
        """From any thread. The reader's batches then end early, or with an error."""
        with self._closing:
            self._streams.close()
            self._fetcher.shutdown()
            self._items.close()
            _open_downloads.discard(self)

    def _next_item(self) -> Any:
        with self._closing:
            if self._streams.closed.is_set():
                return None
            fetch = self._fetcher.submit(next, self._items, None)
        if not wait([fetch], self._patience / 2).done:
            self._streams.hang_up()  # a connection can die without a word; the streams resume on new calls
            if not wait([fetch], self._patience / 2).done:
                raise Stalled(self._patience)
        return fetch.result()


@dataclass
class _Page:
    """What the client's threads put in its queue: a batch, the end of a stream, or a failure."""

    item: object

    def to_arrow(self) -> object:
        return self.item


class _Streams:
    """The two methods of the Storage client that `to_arrow_iterable` uses, made cancellable and given a deadline."""

    def __init__(self, client: BigQueryReadClient, patience: float) -> None:
        self.count = 0
        self.closed = threading.Event()
        self._transport: Any = client.transport  # the client's methods block on a first reply, with no way to cancel
        self._patience = patience
        self._calls: set[Any] = set()

    def create_read_session(self, *, retry: object, timeout: object, **fields: Any) -> types.ReadSession:
        request = types.CreateReadSessionRequest(**fields)
        routing = [to_grpc_metadata({"read_session.table": request.read_session.table})]
        retries = _Retries(self._patience, self.closed)
        while True:
            with retries, self._calling(self._transport.create_read_session.future, request, routing) as call:
                session: types.ReadSession = call.result()
                self.count = len(session.streams)
                self._serialized_schema = session.arrow_schema.serialized_schema
                return session

    def read_rows(self, name: str) -> SimpleNamespace:
        return SimpleNamespace(rows=lambda *_: SimpleNamespace(pages=self._pages(name)))

    def hang_up(self) -> None:
        for call in self._calls.copy():
            call.cancel()

    def close(self) -> None:
        self.closed.set()
        self.hang_up()

    def _pages(self, name: str) -> Iterator[_Page]:
        try:
            yield from map(_Page, self._batches(name))
        except Exception as error:  # raised here, it would make the client wait for the other streams first
            yield _Page(error)
        else:
            yield _Page(_END_OF_STREAM)

    def _batches(self, name: str) -> Iterator[pa.RecordBatch]:
        schema = pa.ipc.read_schema(pa.py_buffer(self._serialized_schema))
        request = types.ReadRowsRequest(read_stream=name)
        routing = [to_grpc_metadata({"read_stream": name})]
        retries = _Retries(self._patience, self.closed)
        while True:
            with retries, self._calling(self._transport.read_rows, request, routing) as messages:
                for message in messages:
                    if serialized := message.arrow_record_batch.serialized_record_batch:
                        batch = pa.ipc.read_record_batch(pa.py_buffer(serialized), schema)
                        del message, serialized  # only the batch is held while the queue is full
                        request.offset += batch.num_rows
                        retries.reset()
                        yield batch
                return

    @contextmanager
    def _calling(self, method: Callable[..., Any], request: object, routing: object) -> Iterator[Any]:
        call = method(request, metadata=routing)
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
