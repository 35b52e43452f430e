"""A lowered relation, with what is known of the order of its rows."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from transpiler.errors import TranspilationError
from transpiler.ir.expressions import Column, Expression, SortKey
from transpiler.ir.relations import Extend, Relation


class Lowered(Struct):
    relation: Relation
    columns: list[Column]
    """What DuckDB's positions stand for. Keys that it has projected away stay within reach."""
    order: tuple[SortKey, ...] = ()
    fixed: bool = False
    """Whether DuckDB keeps the rows in `order`. If not, that is only the likeliest order, which a LIMIT follows."""
    tiebreak: tuple[SortKey, ...] = ()

    @property
    def at_most_one_row(self) -> bool:
        return self.fixed and not self.order

    def over(self, relation: Relation, columns: list[Column] | None = None) -> Lowered:
        return Lowered(relation, self.columns if columns is None else columns, self.order, self.fixed, self.tiebreak)

    def extended(self, expressions: Iterable[Expression]) -> tuple[Lowered, list[Column]]:
        """The relation with a column for each expression."""
        items: dict[Column, Expression] = {}
        columns = []
        for expression in expressions:
            if not isinstance(expression, Column):
                items[column := Column("", expression.type)] = expression
                expression = column
            columns.append(expression)
        return replace(self, relation=Extend(self.relation, items)) if items else self, columns


def key_columns(keys: Iterable[SortKey]) -> list[Column]:
    return [key.column for key in keys]


def then_by(first: tuple[SortKey, ...], rest: tuple[SortKey, ...]) -> tuple[SortKey, ...]:
    used = {key.expression for key in first}
    return first + tuple(key for key in rest if key.expression not in used)


def no_order(name: str, hint: str) -> TranspilationError:
    return TranspilationError(name, "Its answer follows the order of rows in a file, and BigQuery has none.", hint=hint)
