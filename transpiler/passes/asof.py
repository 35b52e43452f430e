"""An ASOF join as one sort: both sides in time order, with the last right row carried forward."""

from __future__ import annotations

from typing import cast

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    FALSE,
    NOT_DISTINCT,
    TRUE,
    UP_TO_HERE,
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    WindowCall,
    all_of,
    conjuncts,
    integer,
    predicate,
)
from transpiler.ir.usage import rebuild_needed
from transpiler.types import BOOLEAN, Type


class _BothSides:
    """The rows of both sides in one relation, each column NULL on the side that lacks it."""

    def __init__(self) -> None:
        self._columns: dict[Column, tuple[Expression | None, Expression | None]] = {}

    def column(self, name: str, left: Expression | None, right: Expression | None) -> Column:
        column = Column(name, cast(Expression, left or right).type)
        self._columns[column] = left, right
        return column

    def union(self, *sides: rel.Relation) -> rel.SetOperation:
        branches = []
        for index, side in enumerate(sides):
            items = {rel.copy_of(c): pair[index] or Constant(c.type, None) for c, pair in self._columns.items()}
            branches.append(rel.Branch(rel.Extend(side, items), list(items)))
        return rel.SetOperation("union", False, branches, list(self._columns))


def expand_asof_joins(root: rel.Root) -> rel.Root:
    found = any(isinstance(node, rel.Join) and node.asof is not None for node in root.nodes)
    return rebuild_needed(root, _expanded) if found else root


def _expanded(join: rel.Relation, needed: set[Column]) -> rel.Relation:
    if not isinstance(join, rel.Join) or join.asof is None:
        return join
    conditions = cast(list[Call], join.conditions)
    forward, strict = "<" in conditions[-1].name, "=" not in conditions[-1].name
    keeps_right = join.kind in ("right", "full")
    wanted = [column for column in rel.outputs(join.right) if column in needed]

    both = _BothSides()
    compared = [both.column(c.args[0].name if isinstance(c.args[0], Column) else "", *c.args) for c in conditions]
    *keys, moment = compared
    is_left = both.column("is_left", TRUE, FALSE)
    row = both.column("right_row", None, _as_struct(wanted))
    reusable = {} if keeps_right else {c.args[0]: column for c, column in zip(conditions, compared, strict=True)}
    restored: dict[Column, Expression] = {
        each: reusable.get(each) or both.column(each.name, each, None)
        for each in rel.outputs(join.left)
        if each in needed
    }
    # NULL moments sort first, before any right row. At equal moments a strict match must not see the right row.
    order = [SortKey(moment, forward, nulls_first=True), SortKey(is_left, strict, nulls_first=not strict)]
    for tie in join.asof:
        order.append(
            SortKey(both.column("", None, tie.expression), tie.descending != forward, tie.nulls_first != forward)
        )

    def over(name: str, value: Expression) -> WindowCall:
        return WindowCall(Measure(name, (value,), value.type), tuple(keys), tuple(order), UP_TO_HERE, name != "lead")

    matchable = all_of([predicate("is_not_null", c.args[1]) for c in conditions if c.name != NOT_DISTINCT])
    match = Column("match", row.type)
    tests = {"left": [], "full": [], "anti": [predicate("is_null", match)]}
    kept: list[Expression] = [is_left, *tests.get(join.kind, [predicate("is_not_null", match)])]
    found: Expression = match
    if keeps_right:  # a right row is matched exactly when a left row follows it
        usable, taken = both.column("usable", FALSE, matchable), Column("taken", BOOLEAN)
        carried = Call("case", (usable, row, Constant(row.type, None)), row.type)
        windows = {match: over("last_value", carried), taken: over("lead", is_left)}
        unmatched = predicate("IS DISTINCT FROM", predicate("and", usable, taken), TRUE)
        kept = [predicate("case", is_left, all_of(kept[1:]), unmatched)]
        found, right = Call("case", (is_left, match, row), row.type), join.right
    else:
        windows, right = {match: over("last_value", row)}, rel.Filter(join.right, conjuncts(matchable))
    for index, each in enumerate(wanted):
        restored[each] = Call("struct_extract_at", (found, integer(index + 1)), each.type)
    return rel.Extend(rel.Filter(rel.Window(both.union(join.left, right), windows), kept), restored)


def _as_struct(columns: list[Column]) -> Call:
    """One value, so that every column comes from the same row and a NULL in it is carried too."""
    fields: tuple[Expression, ...] = tuple(columns) or (integer(1),)
    names = tuple(column.name for column in columns)
    plain = len({name.lower() for name in names if name.isidentifier()}) == len(fields)
    type_ = Type("STRUCT", children=tuple(field.type for field in fields), names=names if plain else ())
    return Call("struct_pack" if plain else "row", fields, type_)
