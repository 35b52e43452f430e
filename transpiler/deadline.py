"""How long the transpiler may take, for a caller that has a timeout."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic

_SHORTEST_SECONDS = 0.5
"""Setting DuckDB up for a first query is no reason to time out."""
deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Within this, a transpile that takes longer stops with a TimeoutError."""
    token = deadline.set(math.inf if seconds is None else monotonic() + max(seconds, _SHORTEST_SECONDS))
    try:
        yield
    finally:
        deadline.reset(token)


def check_time() -> None:
    if monotonic() > deadline.get():
        raise TimeoutError
