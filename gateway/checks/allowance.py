"""One cap on the bytes that all the queries of a run may bill."""

from __future__ import annotations

from typing import Any

from gateway import Gateway, GatewayError, OverCapError, Result
from gateway.core.text import format_bytes


class _RunOverCapError(OverCapError):
    def __init__(self, size: int | None, cap: int, spent: int) -> None:
        super().__init__(size, cap)
        self.args, self._spent = (size, cap, spent), spent

    def __str__(self) -> str:
        return f"This run has used {format_bytes(self._spent)} of its cap. {super().__str__()}"


class Allowance:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self.spent = 0
        """A bill that BigQuery hides, or that a cancelled job may have run up, counts as all that was left."""

    def query(self, gateway: Gateway, sql: str, **options: Any) -> Result:
        left = min(self._max_bytes - self.spent, gateway.settings.max_bytes)
        try:
            result = gateway.query(sql, max_bytes=left, **options)
        except GatewayError as error:
            earlier = self.spent
            self._count(gateway, error.bytes_billed, left)
            if isinstance(error, OverCapError) and error.setting == "max_bytes" and earlier:
                raise _RunOverCapError(error.size, error.cap, earlier) from None
            raise
        self._count(gateway, result.statistics.bytes_billed, left)
        return result

    def _count(self, gateway: Gateway, billed: int | None, left: int) -> None:
        if gateway.engine == "bigquery":
            self.spent += left if billed is None else min(billed, left)
