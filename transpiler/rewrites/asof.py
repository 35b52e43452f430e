"""An ASOF join as one sort: both sides in time order, with the last right row carried forward."""

from __future__ import annotations

from typing import cast

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    UP_TO_HERE,
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    SortKey,
    WindowCall,
    integer,
    predicate,
)
from transpiler.types import BIGINT, BOOLEAN, Type


def expand(join: rel.Join, needed: set[Column]) -> rel.Relation:
    conditions, ties = cast(list[Call], join.conditions), join.asof or ()
    forward, strict = "<" in conditions[-1].name, "=" not in conditions[-1].name
    kept = [column for column in rel.outputs(join.left) if column in needed]
    wanted = (
        [column for column in rel.outputs(join.right) if column in needed] if join.kind in ("inner", "left") else []
    )
    # One struct, so that every column comes from the same row and a NULL in it is carried too.
    fields: list[Expression] = [*wanted] or [integer(1)]
    names = [column.name for column in wanted]
    plain = wanted and all(name.isidentifier() for name in names) and len({n.lower() for n in names}) == len(names)
    row_type = Type("STRUCT", children=tuple(field.type for field in fields), names=tuple(names) if plain else ())

    union: list[tuple[Column, Expression | None, Expression | None]] = []

    def column(name: str, left: Expression | None, right: Expression | None) -> Column:
        type_ = cast(Expression, left or right).type
        union.append((made := Column(name, type_), left, right))
        return made

    *keys, moment = (
        column(getattr(c.args[0], "name", "") * isinstance(c.args[0], Column), *c.args) for c in conditions
    )
    is_left = column("is_left", Constant(BOOLEAN, True), Constant(BOOLEAN, False))
    row = column("right_row", None, Call("struct_pack" if plain else "row", tuple(fields), row_type))
    tie_keys = [key._replace(expression=column("", None, key.expression)) for key in ties]
    as_key = {left: made for made, left, _ in union}
    restored: dict[Column, Expression] = {each: as_key.get(each) or column(each.name, each, None) for each in kept}

    matchable: list[Expression] = [
        predicate("is_not_null", c.args[1]) for c in conditions if c.name != "IS NOT DISTINCT FROM"
    ]
    sides = (
        _branch(join.left, [(c, left) for c, left, _ in union]),
        _branch(rel.Filter(join.right, matchable), [(c, right) for c, _, right in union]),
    )
    both = rel.SetOperation("union", False, list(sides), [made for made, _, _ in union])

    # NULL moments sort first, before any right row. At equal moments a strict match must not see the right row.
    order = SortKey(moment, forward, nulls_first=True), SortKey(is_left, strict, nulls_first=not strict)
    if forward:
        tie_keys = [SortKey(key.expression, not key.descending, not key.nulls_first) for key in tie_keys]
    match = Column("match", row_type)
    carry = WindowCall(Measure("last_value", (row,), row_type), tuple(keys), (*order, *tie_keys), UP_TO_HERE, True)
    test = {"left": [], "anti": [predicate("is_null", match)]}.get(join.kind, [predicate("is_not_null", match)])
    matched = rel.Filter(rel.Window(both, {match: carry}), [is_left, *test])
    for index, each in enumerate(wanted):
        restored[each] = Call("struct_extract_at", (match, Constant(BIGINT, index + 1)), each.type)
    return rel.Extend(matched, restored)


def _branch(relation: rel.Relation, values: list[tuple[Column, Expression | None]]) -> rel.Branch:
    items = {rel.copy_of(column): value or Constant(column.type, None) for column, value in values}
    return rel.Branch(rel.Extend(relation, items), list(items))
