"""Completes each order that an answer depends on, and notes those that ties can still change."""

from __future__ import annotations

from collections.abc import Iterable

from transpiler.ir.expressions import Column, Expression, SortKey
from transpiler.lowering.lowered import Lowered, then_by


class Ties:
    def __init__(self) -> None:
        self.follows_declarations = False
        """Whether a tiebreak or row order decided anything, so that plain DuckDB could answer otherwise."""
        self.open: dict[str, None] = {}

    def settle(
        self, what: str, order: tuple[SortKey, ...], source: Lowered, within: Iterable[Expression] = ()
    ) -> tuple[SortKey, ...]:
        """`order`, then the order that the rows came in, then the tiebreak. Rows only compete `within` equal keys."""
        tiebreak = source.identity
        arrived = then_by(order, source.order) if source.fixed else order
        total = then_by(arrived, tiebreak.keys) if tiebreak.declared else arrived
        self.follows_declarations |= len(total) > len(arrived) or (tiebreak.is_row_order and bool(total))
        self.note(what, total, source, within)
        return total

    def note(self, what: str, order: tuple[SortKey, ...], source: Lowered, within: Iterable[Expression] = ()) -> None:
        """Lists the order as open, unless it tells all rows apart."""
        known = {*within, *(key.expression for key in order)}
        if not (source.identity.complete and all(key.expression in known for key in source.identity.keys)):
            names = [(isinstance(key.expression, Column) and key.expression.name) or "..." for key in order]
            self.open[f"{what} (by {', '.join(names)})" if names else what] = None
