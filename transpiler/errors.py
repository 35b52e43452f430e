"""The one exception that leaves the transpiler."""

from __future__ import annotations

from typing import Any

NATIVE_FALLBACK = "Please execute complex aggregations natively via the BigQuery client."
DECLARE_ROW_ORDER = "say how the table's rows lay in your files, as in row_order={'trades': ['ts', 'trade_id']}"
_EXCERPT_WIDTH = 100


class TranspilationError(Exception):
    """A refusal. Its text has three fixed parts; the place and the hint are exception notes."""

    def __init__(
        self,
        construct: str,
        reason: str,
        fallback: str = NATIVE_FALLBACK,
        *,
        hint: str | None = None,
        span: tuple[int, int] | None = None,
        final: bool = False,
        lacks_order: bool = False,
    ) -> None:
        super().__init__(construct, reason, fallback)
        self.construct = construct
        self.reason = reason
        self.fallback = fallback
        self.hint = hint
        self.span = span
        """Start and end of the refused text, as character offsets into `sql`."""
        self.final = final
        """Whether it is a ban or a limit, which the `hybrid` policy does not work around."""
        self.lacks_order = lacks_order
        """Whether the answer follows an order that the rows do not have."""
        self.sql: str | None = None

    def __str__(self) -> str:
        return f"Unsupported construct: {self.construct}. {self.reason} Fallback required: {self.fallback}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.construct, self.reason, self.fallback), self.__dict__

    def annotate(self, sql: str) -> None:
        """Adds the underlined place and the hint as notes, so that tracebacks show them."""
        self.sql = sql
        if self.span:
            self.add_note(_underline(sql, *self.span))
        if self.hint:
            self.add_note(f"Hint: {self.hint}")


class InvalidQueryError(TranspilationError):
    """DuckDB itself rejects the query. The reason is DuckDB's message, with its suggestion."""


def _underline(sql: str, start: int, end: int) -> str:
    line_start = sql.rfind("\n", 0, start) + 1
    line_end = sql.find("\n", start) % (len(sql) + 1)
    first = max(line_start, start - _EXCERPT_WIDTH // 2)
    last = min(line_end, first + _EXCERPT_WIDTH)
    excerpt = "".join(char if char.isprintable() else " " for char in sql[first:last])
    line_number = sql.count("\n", 0, start) + 1
    label = f"LINE {line_number}: "
    return f"{label}{excerpt}\n{' ' * (len(label) + start - first)}{'^' * max(1, min(end, last) - start)}"
