"""Keeps a few cursors and threads between queries, as new ones would be a third of a small query's time."""

from __future__ import annotations

import operator
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import duckdb

from gateway.engines.waiting import new_worker
from gateway.io.tables import Source

_IDLE_CURSORS = 8


class Cursors:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: deque[tuple[object, Sequence[Source], duckdb.DuckDBPyConnection]] = deque(maxlen=_IDLE_CURSORS)
        self._workers: deque[ThreadPoolExecutor] = deque(maxlen=1)  # the thread of one that is pushed out ends

    @contextmanager
    def lent(
        self, open_cursor: Callable[[], duckdb.DuckDBPyConnection], key: object, sources: Sequence[Source]
    ) -> Iterator[tuple[duckdb.DuckDBPyConnection, ThreadPoolExecutor]]:
        """A cursor serves again for the same key and the very same sources: a table that changes gets a new one."""
        with self._lock:
            alike = (each for each in self._idle if each[0] == key and all(map(operator.is_, each[1], sources)))
            found = next(alike, None)
            self._idle = deque((each for each in self._idle if each is not found), _IDLE_CURSORS)
            worker = self._workers.pop() if self._workers else new_worker()
        cursor = found[2] if found else open_cursor()
        try:
            yield cursor, worker
        except BaseException:
            cursor.close()
            worker.shutdown(wait=False)
            raise
        with self._lock:
            self._workers.append(worker)
            if any(source.is_live for source in sources):  # the cursor would keep a frame alive
                cursor.close()
            else:
                self._idle.append((key, sources, cursor))

    def close(self) -> None:
        with self._lock:
            self._idle.clear()
            workers, self._workers = self._workers, deque(maxlen=0)
        for worker in workers:
            worker.shutdown()
