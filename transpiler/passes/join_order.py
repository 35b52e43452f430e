"""FROM a, b, c joins a to b first, even if only c links them. This orders inner joins so that each has an equality."""

from __future__ import annotations

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Expression, columns_in
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import is_unique, link_of, sides_of
from transpiler.ir.rebuild import rebuild


def avoid_cross_products(root: rel.Root) -> rel.Root:
    return rebuild(root, rel.Join, _reordered)


def _reordered(top: rel.Join) -> rel.Relation:
    tables: list[rel.Relation] = []
    joins: list[rel.Join] = []

    def flatten(node: rel.Relation) -> None:
        if isinstance(node, rel.Join) and node.kind == "inner" and node.asof is None:
            flatten(node.left)
            flatten(node.right)
            joins.append(node)
        else:
            tables.append(node)

    flatten(top)
    if len(joins) < 2 or not any(map(_is_cross_product, joins)):
        return top
    waiting = [condition for join in joins for condition in join.conditions]
    joined = tables.pop(0)
    while tables:
        ready = {table: _ready(waiting, joined, table) for table in tables}
        table = next((each for each in tables if sides_of(ready[each], each).keys), tables[0])
        tables.remove(table)
        conditions = ready[table] if tables else waiting
        joined = rel.Join("inner", joined, table, conditions)
        waiting = [condition for condition in waiting if condition not in conditions]
    return joined


def _is_cross_product(join: rel.Join) -> bool:
    """The right side is asked first, as the left is a whole chain of joins."""
    return not (sides_of(join.conditions, join.right).keys or is_unique(join.right) or is_unique(join.left))


def _ready(conditions: list[Expression], left: rel.Relation, right: rel.Relation) -> list[Expression]:
    """A condition that may raise waits for the last join, where it meets the fewest rows, unless it is the only key."""
    known = {*rel.outputs(left), *(own := set(rel.outputs(right)))}
    ready = [condition for condition in conditions if known.issuperset(columns_in([condition]))]
    safe = [condition for condition in ready if not may_raise(condition)]
    if sides_of(safe, right).keys:
        return safe
    return [each for each in ready if each in safe or ((link := link_of(each, own)) and link.is_key)]
