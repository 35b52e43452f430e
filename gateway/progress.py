"""Progress on a terminal's stderr. Work that ends quickly shows none."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gateway.text import for_terminal

_QUIET_SECONDS = 0.5
_REFRESH_SECONDS = 0.1


@dataclass
class Progress:
    """Set its fields as the work goes on; another thread draws them."""

    description: str
    total: int | None = None
    unit: str = "rows"
    done: int = 0

    def advance(self, amount: int = 1) -> None:
        self.done += amount

    def __str__(self) -> str:
        total = f" of {self.total:,}" if self.total else ""
        return self.description + (f": {self.done:,}{total} {self.unit}" if self.done else "")


@contextmanager
def progress(description: str, total: int | None = None, unit: str = "rows") -> Iterator[Progress]:
    state, finished = Progress(description, total, unit), threading.Event()
    painter = threading.Thread(target=_paint, args=(state, finished), daemon=True)
    painter.start()
    try:
        yield state
    finally:
        finished.set()
        painter.join()


def _paint(state: Progress, finished: threading.Event) -> None:
    started = time.monotonic()
    if not sys.stderr.isatty() or finished.wait(_QUIET_SECONDS):
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        while not finished.wait(_REFRESH_SECONDS):
            text = f"{for_terminal(state)} ({time.monotonic() - started:.0f} s)"
            bar.update(task, description=text, total=state.total, completed=state.done, refresh=True)
