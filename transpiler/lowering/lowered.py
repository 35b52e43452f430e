"""A lowered relation, with what is known of the order of its rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from transpiler.errors import TranspilationError
from transpiler.ir.expressions import Column, Expression, SortKey
from transpiler.ir.relations import Extend, Relation
from transpiler.types import LISTS, contains


class Tiebreak(NamedTuple):
    """What tells a relation's rows apart."""

    keys: tuple[SortKey, ...] = ()
    complete: bool = False
    """Whether no two rows share all the keys."""
    declared: bool = False
    """Whether a table below has a tiebreak. Only then are the keys appended to an order."""
    is_row_order: bool = False
    """Whether a table below has a row order."""

    def then(self, other: Tiebreak) -> Tiebreak:
        """For pairs of rows."""
        return Tiebreak(
            self.keys + other.keys,
            self.complete and other.complete,
            self.declared or other.declared,
            self.is_row_order or other.is_row_order,
        )

    def grouped_by(self, columns: Sequence[Column]) -> Tiebreak:
        keys = tuple(SortKey(column) for column in columns if not contains(column.type, LISTS))
        return self._replace(keys=keys, complete=len(keys) == len(columns))


class Lowered(Struct):
    relation: Relation
    columns: list[Column]
    """What DuckDB's positions stand for. Keys that it has projected away stay within reach."""
    order: tuple[SortKey, ...] = ()
    fixed: bool = False
    """Whether DuckDB keeps the rows in `order`. If not, that is only the likeliest order, which a LIMIT follows."""
    tiebreak: Tiebreak = Tiebreak()

    @property
    def at_most_one_row(self) -> bool:
        return self.fixed and not self.order

    @property
    def identity(self) -> Tiebreak:
        """The tiebreak, knowing that a single row needs none."""
        return self.tiebreak._replace(keys=(), complete=True) if self.at_most_one_row else self.tiebreak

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
    return TranspilationError(
        name, "Its answer follows the order of rows in a file, and BigQuery has none.", hint=hint, lacks_order=True
    )
