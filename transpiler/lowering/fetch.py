"""Lowers LIMIT and OFFSET."""

from __future__ import annotations

from transpiler.binding import nodes
from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.expressions import Call, Column, Constant, Expression, Measure, WindowCall, integer, predicate
from transpiler.lowering.expressions import ExpressionLowering
from transpiler.lowering.lowered import Lowered
from transpiler.lowering.series import arithmetic
from transpiler.lowering.ties import Ties
from transpiler.types import BIGINT, DOUBLE, INT64S


def fetch(node: nodes.Limit, source: Lowered, expressions: ExpressionLowering, ties: Ties) -> Lowered:
    if node.offset_val.type not in ("UNSET", "CONSTANT_VALUE"):
        raise TranspilationError("Limit", "BigQuery's OFFSET is a constant number of rows.")
    offset = node.offset_val.constant_integer
    if node.limit_val.type not in ("UNSET", "CONSTANT_VALUE"):
        return _computed(node.limit_val, offset, source, expressions, ties)
    count = node.limit_val.constant_integer if node.limit_val.type != "UNSET" else None
    count = None if count is None or count >= 2**62 else count
    if not offset and (count is None or (count and source.at_most_one_row)):
        return source
    # With no order at all there are no ties to settle, and a sort would only cost.
    order = ties.settle("LIMIT", source.order, source) if source.order else ()
    if not order and count != 0:
        ties.note("LIMIT", (), source)
    return source.over(rel.Fetch(source.relation, order, 0 if source.at_most_one_row else count, offset))


def _computed(
    limit: nodes.LimitValue, offset: int, source: Lowered, expressions: ExpressionLowering, ties: Ties
) -> Lowered:
    """BigQuery's LIMIT is a constant, so a share of the rows or a subquery's count becomes a test of their numbers."""
    if not source.fixed:
        raise TranspilationError(
            "Limit", "A LIMIT that is computed needs an order.", hint="add ORDER BY", lacks_order=True
        )
    place, total = Column("position", BIGINT, nullable=False), Column("row_count", BIGINT, nullable=False)
    given = limit.expression and expressions.lower(limit.expression, source.columns)
    count: Expression
    if limit.type == "CONSTANT_PERCENTAGE":
        share = Constant(DOUBLE, limit.constant_percentage / 100)
        rows = Call("*", (share, Call("cast", (total,), DOUBLE)), DOUBLE)
        count = Call("cast", (Call("trunc", (rows,), DOUBLE),), BIGINT)
    elif limit.type == "EXPRESSION_VALUE" and given and given.type.id in INT64S | {"HUGEINT"}:
        count = Call("coalesce", (Call("cast", (given,), BIGINT), total), BIGINT)
    else:
        raise TranspilationError("Limit", "It is translated for a whole number of rows, or a constant percentage.")
    windows = {
        place: WindowCall(Measure("row_number", (), BIGINT), order=ties.settle("LIMIT", (), source)),
        total: WindowCall(Measure("count_star", (), BIGINT)),
    }
    kept: list[Expression] = [predicate("<=", arithmetic("-", place, integer(offset)) if offset else place, count)]
    kept += [predicate(">", place, integer(offset))] * bool(offset)
    return source.over(rel.Filter(rel.Window(source.relation, windows), kept))
