"""Eases the import of the large modules."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Importing makes many objects and no garbage, and searching them for it would add a tenth to start-up."""
    if "transpiler.api" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # they are now in the oldest generation, unsearched
        gc.enable()
