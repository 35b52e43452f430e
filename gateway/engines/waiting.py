"""Native code hears neither Ctrl-C nor a deadline, so it runs on a thread of its own while the caller waits."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Self, TypeVar

from gateway.core.errors import ClosedError, QueryTimeoutError

_POLL_SECONDS = 0.05
_Value = TypeVar("_Value")


def new_worker() -> ThreadPoolExecutor:
    """One thread for all the work: a new one for each batch makes a scan a fifth slower."""
    return ThreadPoolExecutor(1, "duckbq-local")


class Waiter:
    """`timeout` bounds all its waits together. The time between them does not count."""

    def __init__(
        self,
        interrupt: Callable[[], None],
        timeout: float | None,
        is_closed: Callable[[], bool] = lambda: False,
        worker: ThreadPoolExecutor | None = None,
    ) -> None:
        self._interrupt = interrupt
        self._timeout = timeout
        self._is_closed = is_closed
        self._waited = 0.0
        self._worker = worker or new_worker()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.shutdown(wait=False)

    def wait_for(self, work: Callable[[], _Value]) -> _Value:
        """Whatever ends the wait, the work has stopped by the time this returns."""
        started = time.monotonic()
        outcome = self._worker.submit(work)
        try:
            while wait([outcome], _POLL_SECONDS).not_done:
                if self._is_closed():
                    raise ClosedError("The result was closed while it was being read.")
                self._check_time(time.monotonic() - started)
        finally:
            while not outcome.done():  # an interrupt that comes before the work has begun is lost
                self._interrupt()
                wait([outcome], _POLL_SECONDS)
        self._waited += time.monotonic() - started
        self._check_time(0)
        return outcome.result()

    def _check_time(self, waiting: float) -> None:
        if self._timeout is not None and self._waited + waiting > self._timeout:
            raise QueryTimeoutError(f"The query ran for over {self._timeout:g} s and was cancelled. Raise timeout=.")
