"""Native code hears neither Ctrl-C nor a deadline, so it runs on a thread of its own while the caller waits."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from gateway.errors import ClosedError, QueryTimeoutError

_POLL_SECONDS = 0.05
_Value = TypeVar("_Value")


class Waiter:
    """`timeout` bounds all its waits together. The time between them does not count."""

    def __init__(
        self, interrupt: Callable[[], None], timeout: float | None, is_closed: Callable[[], bool] = lambda: False
    ) -> None:
        self._interrupt = interrupt
        self._timeout = timeout
        self._is_closed = is_closed
        self._waited = 0.0

    def wait_for(self, work: Callable[[], _Value]) -> _Value:
        """Whatever ends the wait, the work has stopped by the time this returns."""
        outcome: Future[_Value] = Future()
        finished = threading.Event()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)
            finished.set()

        started = time.monotonic()
        threading.Thread(target=run, name="duckbq-local", daemon=True).start()
        try:
            while not finished.wait(_POLL_SECONDS):
                if self._is_closed():
                    raise ClosedError("The result was closed while it was being read.")
                self._check_time(time.monotonic() - started)
        finally:
            while not finished.is_set():  # an interrupt that comes before the work has begun is lost
                self._interrupt()
                finished.wait(_POLL_SECONDS)
        self._waited += time.monotonic() - started
        self._check_time(0)
        return outcome.result()

    def _check_time(self, waiting: float) -> None:
        if self._timeout is not None and self._waited + waiting > self._timeout:
            raise QueryTimeoutError(f"The query ran for over {self._timeout:g} s and was cancelled. Raise timeout=.")
