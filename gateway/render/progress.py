"""Progress on a terminal's stderr. Work that ends quickly shows none."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from gateway.core.text import for_terminal

_QUIET_SECONDS = 0.5
_REFRESH_SECONDS = 0.1


@dataclass
class Progress:
    """Set its fields as the work goes on; another thread draws them."""

    description: str
    total: int | None = None
    unit: str = "rows"
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def advance(self, amount: int = 1) -> None:
        self.done += amount

    def __str__(self) -> str:
        total = f" of {self.total:,}" if self.total else ""
        count = f": {self.done:,}{total} {self.unit}" if self.done else ""
        return f"{self.description}{count} ({time.monotonic() - self.started:.0f} s)"


Painter = Callable[[Progress, threading.Event], None]
"""Draws progress until the event is set."""


@contextmanager
def progress(
    description: str, total: int | None = None, unit: str = "rows", paint: Painter | None = None
) -> Iterator[Progress]:
    state, finished = Progress(description, total, unit), threading.Event()

    def show() -> None:
        if not finished.wait(_QUIET_SECONDS):
            (paint or _paint_on_terminal)(state, finished)

    painter = threading.Thread(target=show, daemon=True)
    painter.start()
    try:
        yield state
    finally:
        finished.set()
        painter.join()


def _paint_on_terminal(state: Progress, finished: threading.Event) -> None:
    if not sys.stderr.isatty():
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        while not finished.wait(_REFRESH_SECONDS):
            bar.update(task, description=for_terminal(state), total=state.total, completed=state.done, refresh=True)
