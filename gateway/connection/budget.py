"""Caps the bytes that one connection bills in all."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import TypeVar

from gateway.core.errors import GatewayError, OverCapError
from gateway.engines.base import Limits, Statistics
from transpiler import TranspilationError

LEAST_BILL = 10 * 2**20
_Done = TypeVar("_Done")
_Estimate = Callable[[], int | None]


class Budget:
    def __init__(self, total: int | None, *, is_billed: bool) -> None:
        self._total = total
        self._is_billed = is_billed
        self.spent = 0
        # BigQuery may bill a cancelled job in full, and does not say at once. Each holds back what it could cost.
        self._held_back = 0
        self._abandoned: list[tuple[_Estimate, int]] = []
        self._counting = threading.Lock()
        # A job's bill is known only when it ends, so under a budget jobs take turns.
        self._turn = nullcontext() if total is None else threading.RLock()

    def spend(
        self,
        limits: Limits,
        job: Callable[[Limits], _Done],
        statistics: Callable[[_Done], Statistics],
        estimate: _Estimate = lambda: None,
    ) -> _Done:
        """Runs a job under its cap or what is left of the budget, whichever is less."""
        if not self._is_billed:
            return job(limits)
        with self._turn:
            left = limits.max_bytes if self._total is None else max(self._total - self.spent - self._settled(), 0)
            # BigQuery takes a cap of 0 for no cap at all.
            cap = max(min(limits.max_bytes, left), 1)
            try:
                done = job(replace(limits, max_bytes=cap))
            except TranspilationError:
                raise
            except BaseException as error:
                if (billed := getattr(error, "bytes_billed", None)) is not None:
                    self._count(billed)
                elif self._total is not None:
                    self._abandoned.append((estimate, cap))
                if isinstance(error, OverCapError) and left < limits.max_bytes:
                    raise OverCapError(error.size, left, "budget") from None
                raise
            billed = statistics(done).bytes_billed
            self._count(cap if billed is None else billed)  # row-level security hides the bill
            return done

    def _settled(self) -> int:
        """Asks for estimates only when the next job starts, so that Ctrl-C waits for none."""
        while self._abandoned:
            estimate, most = self._abandoned[-1]
            with suppress(GatewayError):
                most = most if (size := estimate()) is None else min(max(size, LEAST_BILL), most)
            self._held_back += most
            self._abandoned.pop()
        return self._held_back

    def _count(self, billed: int) -> None:
        with self._counting:
            self.spent += billed
