"""Both sides of a join as the rows of one relation, where a window sees them together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import cast

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    FALSE,
    NOT_DISTINCT,
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    SortKey,
    integer,
    name_of,
    predicate,
)
from transpiler.ir.keys import Link
from transpiler.types import Type


def as_struct(columns: Sequence[Column]) -> Call:
    """One value, so that every column comes from the same row and a NULL in it is carried too."""
    fields: tuple[Expression, ...] = tuple(columns) or (integer(1),)
    names = tuple(column.name for column in columns)
    plain = len({name.lower() for name in names if name.isidentifier()}) == len(fields)
    type_ = Type("STRUCT", children=tuple(field.type for field in fields), names=names if plain else ())
    return Call("struct_pack" if plain else "row", fields, type_)


def from_struct(struct: Expression, columns: Sequence[Column]) -> dict[Column, Expression]:
    return {c: Call("struct_extract_at", (struct, integer(place)), c.type) for place, c in enumerate(columns, 1)}


class BothSides:
    """The rows of both sides in one relation, each column NULL on the side that lacks it."""

    def __init__(self, links: Iterable[Link], left_columns: Iterable[Column], *, reuses_links: bool = True) -> None:
        self._columns: dict[Column, tuple[Expression | None, Expression | None]] = {}
        compared = [(link.left, self.column(name_of(link.left), link.left, link.right)) for link in links]
        self.compared = tuple(column for _, column in compared)
        self.is_left = self.column("is_left", TRUE, FALSE)
        reusable = dict(compared) if reuses_links else {}
        self.restored: dict[Column, Expression] = {
            each: reusable.get(each) or self.column(each.name, each, None) for each in left_columns
        }

    def column(self, name: str, left: Expression | None, right: Expression | None) -> Column:
        column = Column(name, cast(Expression, left or right).type)
        self._columns[column] = left, right
        return column

    def order(self, operator: str) -> list[SortKey]:
        """Sorts so that the right rows before a left row are those that meet the last link, an inequality."""
        strict = "=" not in operator
        # NULL moments sort first, before any right row. At equal moments a strict match must not see the right row.
        return [SortKey(self.compared[-1], "<" in operator, True), SortKey(self.is_left, strict, not strict)]

    def union(self, *sides: rel.Relation) -> rel.SetOperation:
        branches = []
        for index, side in enumerate(sides):
            items = {rel.copy_of(c): pair[index] or Constant(c.type, None) for c, pair in self._columns.items()}
            branches.append(rel.Branch(rel.Extend(side, items), list(items)))
        return rel.SetOperation("union", False, branches, list(self._columns))


def matchable(links: Iterable[Link]) -> list[Expression]:
    """What a right row needs in order to meet the links at all."""
    return [predicate("is_not_null", link.right) for link in links if link.operator != NOT_DISTINCT]
