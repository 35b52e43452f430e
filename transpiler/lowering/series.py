"""Lowers what makes rows out of values: UNNEST, VALUES, range and generate_series."""

from __future__ import annotations

from collections.abc import Sequence

from transpiler import limits
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import Call, Column, Constant, Expression, SortKey, integer, predicate
from transpiler.ir.relations import Filter, Unnest, Values, one_row
from transpiler.lowering.constants import evaluate
from transpiler.lowering.expressions import ExpressionLowering
from transpiler.lowering.lowered import Lowered, Tiebreak
from transpiler.lowering.scans import numbered
from transpiler.types import BIGINT, Type, list_of, row_of

_ARRAY_LIMIT = 16_000
"""The longest array that the reference engine generates. BigQuery stops near a million."""


def nothing() -> Lowered:
    return Lowered(one_row(), [], fixed=True)


def arithmetic(name: str, *args: Expression) -> Call:
    return Call(name, args, BIGINT)


def member(struct: Expression, index: int) -> Call:
    return Call("struct_extract_at", (struct, integer(index + 1)), struct.type.children[index])


def unnest(source: Lowered, items: Expression) -> tuple[Lowered, Column, Column]:
    """The relation with a row for each element, the element, and its zero-based offset."""
    if items.type.id == "NULL":
        items = Constant(list_of(items.type), None)
    if items.type.id != "LIST":
        raise TranspilationError(f"Type {items.type}", "Only lists are unnested.")
    element, offset = Column("", items.type.element), Column("position", BIGINT, nullable=False)
    result = source.over(Unnest(source.relation, items, element, offset))
    if source.fixed or source.order:
        result.order += (SortKey(offset),)
    result.tiebreak = source.identity.then(Tiebreak((SortKey(offset),), complete=True))
    return result, element, offset


def unnest_together(source: Lowered, lists: Sequence[Expression]) -> tuple[Lowered, list[Column]]:
    """Several lists side by side, the shorter ones padded with NULL."""
    if len(lists) == 1:
        result, element, _ = unnest(source, lists[0])
        return result, [element]
    source, columns = source.extended(Constant(list_of(e.type), None) if e.type.id == "NULL" else e for e in lists)
    longest = arithmetic("greatest", *(arithmetic("length", column) for column in columns))
    result, place, _ = unnest(source, Call("generate_series", (integer(1), longest, integer(1)), list_of(BIGINT)))
    return result.extended(Call("list_extract", (column, place), column.type.element) for column in columns)


def values(source: Lowered, types: list[Type], rows: list[list[Expression]]) -> Lowered:
    if isinstance(source.relation, Values) and not source.relation.columns:
        return numbered(Values([Column("", type_) for type_ in types], rows))
    row_type = row_of(*(item.type for item in rows[0]))
    items = Call("list_value", tuple(Call("row", tuple(row), row_type) for row in rows), list_of(row_type))
    result, element, _ = unnest(source, items)
    result, columns = result.extended(member(element, index) for index in range(len(types)))
    return result.over(result.relation, columns)


def series(name: str, args: list[Constant], type_: Type, expressions: ExpressionLowering) -> tuple[Lowered, Column]:
    if any(arg.value is None for arg in args):
        return unnest(nothing(), Constant(list_of(type_), ()))[:2]
    if type_ == BIGINT:
        start, stop, step = [0] * (len(args) == 1) + [arg.value for arg in args] + [1] * (len(args) < 3)
        return _numbers(name, start, stop, step)
    start, stop, (months, days, micros) = (arg.value for arg in args)
    if months or days * micros < 0 or (days and type_.id == "TIMESTAMPTZ" and expressions.time_zone != "UTC"):
        (listed,) = evaluate([Call(name, tuple(args), list_of(type_))], expressions.connection, expressions.time_zone)
        return unnest(nothing(), listed)[:2]
    result, number = _numbers(name, start, stop, days * 86_400_000_000 + micros)
    maker = "make_timestamp" if type_.id == "TIMESTAMP" else "make_timestamptz"
    result, (moment,) = result.extended([Call(maker, (number,), type_)])
    return result, moment


def _numbers(name: str, start: int, stop: int, step: int) -> tuple[Lowered, Column]:
    if step == 0:
        raise TranspilationError(name, "Its step is zero.")
    count = max(0, (stop - start - (name == "range") * (1 if step > 0 else -1)) // step + 1)
    if count > limits.SERIES_ROWS:
        raise limits.too_large(f"{limits.SERIES_ROWS:,} rows in one series")
    if count <= _ARRAY_LIMIT:
        return unnest(nothing(), _steps(start, count, step))[:2]
    blocks, first, _ = unnest(nothing(), _steps(0, -(-count // _ARRAY_LIMIT), _ARRAY_LIMIT))
    result, within, _ = unnest(blocks, _steps(0, _ARRAY_LIMIT, 1))
    result, (index,) = result.extended([arithmetic("+", first, within)])
    result = result.over(Filter(result.relation, [predicate("<", index, integer(count))]))
    result, (number,) = result.extended([arithmetic("+", integer(start), arithmetic("*", index, integer(step)))])
    return result, number


def _steps(start: int, count: int, step: int) -> Expression:
    if not count:
        return Constant(list_of(BIGINT), ())
    return Call(
        "generate_series", (integer(start), integer(start + (count - 1) * step), integer(step)), list_of(BIGINT)
    )
