"""What a join's conditions say of its two sides, and which relations have one row to a key."""

from __future__ import annotations

from collections.abc import Iterable, Set
from typing import NamedTuple

from msgspec import Struct, field

from transpiler.ir import relations as rel
from transpiler.ir.expressions import MIRRORED, NOT_DISTINCT, Call, Column, Constant, Expression, columns_in, predicate
from transpiler.ir.hazards import may_raise
from transpiler.types import SCALARS

_SWAPPED = {**MIRRORED, NOT_DISTINCT: NOT_DISTINCT}


class Link(NamedTuple):
    """A comparison with an operand from each side."""

    operator: str
    left: Expression
    right: Expression

    @property
    def is_key(self) -> bool:
        return self.operator in ("=", NOT_DISTINCT)

    def condition(self) -> Call:
        return predicate(self.operator, self.left, self.right)


def link_of(condition: Expression, right: Set[Column]) -> Link | None:
    if not isinstance(condition, Call) or condition.name not in _SWAPPED:
        return None
    sides = [{column in right for column in columns_in([arg])} for arg in condition.args]
    if sides == [{False}, {True}]:
        return Link(condition.name, *condition.args)
    return Link(_SWAPPED[condition.name], *condition.args[::-1]) if sides == [{True}, {False}] else None


class Sides(Struct):
    """A join's conditions, sorted. Of those that may raise only keys leave `rest`: DuckDB hashes them on every row."""

    left: list[Expression] = field(default_factory=list)
    right: list[Expression] = field(default_factory=list)
    keys: list[Link] = field(default_factory=list)
    comparisons: list[Link] = field(default_factory=list)
    rest: list[Expression] = field(default_factory=list)

    @property
    def only_keys(self) -> bool:
        return not (self.comparisons or self.rest)

    @property
    def inequality(self) -> Link | None:
        """The only link that is no key, if it is an order."""
        alone = not self.rest and len(self.comparisons) == 1 and self.comparisons[0].operator != "!="
        return self.comparisons[0] if alone else None


def sides_of(conditions: Iterable[Expression], right: rel.Relation) -> Sides:
    sides, columns = Sides(), set(rel.outputs(right))
    for condition in conditions:
        link, read = link_of(condition, columns), {column in columns for column in columns_in([condition])}
        if link and link.is_key:
            sides.keys.append(link)
        elif may_raise(condition):
            sides.rest.append(condition)
        elif link and link.left.type.id in SCALARS:
            sides.comparisons.append(link)
        else:
            (sides.rest if len(read) > 1 else sides.right if True in read else sides.left).append(condition)
    return sides


def kept_ranks(node: rel.Filter) -> tuple[rel.Window, Expression, int] | None:
    """If the filter keeps the first rows of a window's numbering: the window, that condition, and how many."""
    window = node.input
    for condition in node.conditions if isinstance(window, rel.Window) else ():
        match condition:
            case Call(name="<=" | "=", args=(Column() as rank, Constant(value=int(most)))) if isinstance(
                window, rel.Window
            ):
                numbers = [*window.items] == [rank] and window.items[rank].measure.name == "row_number"
                if numbers and (most == 1 or (most > 1 and condition.name == "<=")):
                    return window, condition, most
    return None


def is_unique(node: rel.Relation, keys: Set[Expression] = frozenset()) -> bool:
    """Whether no two rows agree on the keys. With no keys, whether there is at most one row."""
    match node:
        case rel.Aggregate():
            return not node.sets and keys >= node.groups.keys()
        case rel.Extend():
            return is_unique(node.input, {node.items.get(key, key) if isinstance(key, Column) else key for key in keys})
        case rel.Filter() if (ranks := kept_ranks(node)) and ranks[2] == 1:
            return all(keys >= {*call.partition} for call in ranks[0].items.values())
        case rel.Fetch(count=0 | 1):
            return True
        case rel.Filter() | rel.Window() | rel.Fetch():
            return is_unique(node.input, keys)
        case rel.Values():
            return len(node.rows) <= 1
        case rel.Reference() if not node.shared.step:
            return is_unique(node.shared.body.relation, {there for here, there in node.columns.items() if here in keys})
        case rel.Join(kind="semi" | "anti" | "single" | "mark"):
            return is_unique(node.left, keys)
        case rel.Join(kind="left" | "inner"):
            return is_unique(node.left, keys) and (node.asof is not None or matches_once(node.right, node.conditions))
    return False


def matches_once(right: rel.Relation, conditions: Iterable[Expression]) -> bool:
    """Whether a left row meets at most one right row."""
    return is_unique(right, {key.right for key in sides_of(conditions, right).keys})
