"""Expands the joins that BigQuery lacks: semi, anti, mark and single. None becomes a correlated subquery."""

from __future__ import annotations

from typing import NamedTuple, TypeGuard

from msgspec.structs import replace

from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    FALSE,
    NOT_DISTINCT,
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    Measure,
    all_of,
    columns_in,
    integer,
    predicate,
    substitute,
)
from transpiler.ir.rebuild import rebuild
from transpiler.ir.usage import rebuild_needed
from transpiler.types import BIGINT, BOOLEAN, COMPARED_ALIKE, NESTED, VARCHAR


class _Key(NamedTuple):
    operator: str
    left: Expression
    right: Expression


def _keys(join: rel.Join) -> list[_Key] | None:
    """The conditions, if each is an equality between the two sides."""
    right = set(rel.outputs(join.right))
    keys = []
    for condition in join.conditions:
        if not isinstance(condition, Call) or condition.name not in ("=", NOT_DISTINCT):
            return None
        first, second = (set(columns_in([arg])) for arg in condition.args)
        if not first & right and second <= right:
            keys.append(_Key(condition.name, *condition.args))
        elif not second & right and first <= right:
            keys.append(_Key(condition.name, *condition.args[::-1]))
        else:
            return None
    return keys


def _joined_to_groups(
    kind: rel.JoinKind, left: rel.Relation, right: rel.Relation, keys: list[_Key], measures: dict[Column, Measure]
) -> rel.Join:
    """Each left row meets at most one group of right rows."""
    groups = {
        Column(key.right.name if isinstance(key.right, Column) else "", key.right.type): key.right for key in keys
    }
    conditions: list[Expression] = [predicate(key.operator, key.left, c) for key, c in zip(keys, groups, strict=True)]
    return rel.Join(kind, left, rel.Aggregate(right, groups, measures), conditions)


def _count(name: str = "matches") -> tuple[Column, dict[Column, Measure]]:
    column = Column(name, BIGINT)
    return column, {column: Measure("count_star", (), BIGINT)}


def _any(count: Column) -> Expression:
    return predicate(">", Call("coalesce", (count, integer(0)), BIGINT), integer(0))


def _is_native_in(join: rel.Join) -> bool:
    """An IN that is not correlated, on a type that the engines compare alike."""
    keys = _keys(join) if join.kind == "mark" and len(join.conditions) == 1 else None
    if not keys or not isinstance(condition := join.conditions[0], Call):
        return False
    return keys[0].operator == "=" and keys[0].left is condition.args[0] and keys[0].left.type.id in COMPARED_ALIKE


def give_full_joins_an_equality(root: rel.Root) -> rel.Root:
    """BigQuery runs no FULL JOIN without a plain equality between its sides."""
    return rebuild(root, rel.Join, lambda join: _with_equality(join) if join.kind == "full" else join)


def _with_equality(join: rel.Join) -> rel.Join:
    for condition in join.conditions:
        for key in _keys(replace(join, conditions=[condition])) or ():
            if (
                key.operator == "="
                and key.left.type.id in COMPARED_ALIKE
                and columns_in([key.left])
                and columns_in([key.right])
            ):
                return join
    ones = Column("one", BIGINT), Column("one", BIGINT)
    left, right = rel.Extend(join.left, {ones[0]: integer(1)}), rel.Extend(join.right, {ones[1]: integer(1)})
    return rel.Join(join.kind, left, right, [predicate("=", *ones), *join.conditions])


def expand_subquery_joins(root: rel.Root) -> rel.Root:
    return rebuild_needed(root, _expanded) if any(map(_is_subquery_join, root.nodes)) else root


def _is_subquery_join(node: rel.Relation) -> TypeGuard[rel.Join]:
    return isinstance(node, rel.Join) and node.kind in ("semi", "anti", "single", "mark") and node.asof is None


def _expanded(join: rel.Relation, needed: set[Column]) -> rel.Relation:
    if not _is_subquery_join(join) or _is_native_in(join):
        return join
    keys = _keys(join)
    if join.kind == "single":
        return _single(join, keys, needed)
    if join.kind == "semi" and keys:
        return _joined_to_groups("inner", join.left, join.right, keys, {})
    relation: rel.Relation
    if keys is not None and (not join.mark or all(key.operator == NOT_DISTINCT for key in keys)):
        count, measures = _count()
        relation, matched = _joined_to_groups("left", join.left, join.right, keys, measures), _any(count)
    elif (
        keys
        and sum(key.operator == "=" for key in keys) == 1
        and not any(key.left.type.id in NESTED and key.operator == "=" for key in keys)
    ):
        relation, matched = _membership(join, keys)
    else:
        relation, matched = _by_domain(join)
    if join.mark:
        return rel.Extend(relation, {join.mark: matched})
    return rel.Filter(relation, [matched if join.kind == "semi" else predicate("not", matched)])


def _another(shared: rel.Shared, original: rel.Relation) -> tuple[rel.Reference, dict[Column, Expression]]:
    reference = rel.refer(shared)
    return reference, dict(zip(rel.outputs(original), reference.columns, strict=True))


def _membership(join: rel.Join, keys: list[_Key]) -> tuple[rel.Relation, Expression]:
    """x IN (...) is true on a match, false with no candidates, and else NULL if x or a candidate is."""
    shared, right = rel.share(join.right, "candidates")
    again, renamed = _another(shared, right)
    (needle,) = (key for key in keys if key.operator == "=")
    matches, counted = _count()
    candidates, measures = _count("candidates")
    measures[known := Column("known", BIGINT)] = Measure("count", (substitute(needle.right, renamed),), BIGINT)
    correlation = [key._replace(right=substitute(key.right, renamed)) for key in keys if key is not needle]
    relation = _joined_to_groups(
        "left", _joined_to_groups("left", join.left, right, keys, counted), again, correlation, measures
    )
    unknown = predicate("or", predicate("is_null", needle.left), predicate("<", known, candidates))
    branches = _any(matches), TRUE, predicate("and", _any(candidates), unknown), Constant(BOOLEAN, None), FALSE
    return relation, predicate("case", *branches)


def _by_domain(join: rel.Join) -> tuple[rel.Relation, Expression]:
    """Any condition: decide it once for each distinct combination of the left columns that it reads."""
    shared, left = rel.share(join.left, "outer_rows")
    again, renamed = _another(shared, left)
    used = [column for column in dict.fromkeys(columns_in(join.conditions)) if column in renamed]
    domain = {column: rel.copy_of(column) for column in used}
    distinct = rel.Aggregate(again, {domain[column]: renamed[column] for column in used})
    conditions = [substitute(condition, domain) for condition in join.conditions]
    count, measures = _count()
    verdict = _any(count)
    if join.mark:
        sure = [c for c in conditions if isinstance(c, Call) and c.name == NOT_DISTINCT]
        test = all_of([condition for condition in conditions if condition not in sure])
        conditions = [*sure, predicate("IS DISTINCT FROM", test, FALSE)]
        measures[matched := Column("matched", BOOLEAN)] = Measure("max", (test,), BOOLEAN)
        verdict = predicate("case", verdict, matched, FALSE)
    keys = [_Key(NOT_DISTINCT, column, domain[column]) for column in used]
    return _joined_to_groups("left", left, rel.Join("inner", distinct, join.right, conditions), keys, measures), verdict


def _single(join: rel.Join, keys: list[_Key] | None, needed: set[Column]) -> rel.Relation:
    """A scalar subquery's join: more than one match is an error, as in DuckDB."""
    if keys is None:
        raise TranspilationError("Subquery", "A scalar subquery is translated only when it is joined on equalities.")
    if _is_unique(join.right, {key.right for key in keys}):
        return rel.Join("left", join.left, join.right, join.conditions)
    count, measures = _count()
    items: dict[Column, Expression] = {}
    message = Constant(VARCHAR, "More than one row returned by a subquery used as an expression")
    for column in rel.outputs(join.right):
        if column in needed:
            measures[value := rel.copy_of(column)] = Measure("any_value", (column,), column.type)
            many = predicate(">", count, integer(1))
            items[column] = Call("case", (many, Call("error", (message,), column.type), value), column.type)
    return rel.Extend(_joined_to_groups("left", join.left, join.right, keys, measures), items)


def _is_unique(node: rel.Relation, keys: set[Expression]) -> bool:
    match node:
        case rel.Aggregate():
            return not node.sets and keys.issuperset(node.groups)
        case rel.Extend():
            return _is_unique(
                node.input, keys | {node.items[key] for key in keys if isinstance(key, Column) and key in node.items}
            )
        case rel.Filter() | rel.Window():
            return _is_unique(node.input, keys)
        case rel.Reference() if not node.shared.step:
            return _is_unique(
                node.shared.body.relation, {there for here, there in node.columns.items() if here in keys}
            )
        case rel.Join(kind="left", asof=None):
            own = _keys(node)
            return (
                own is not None and _is_unique(node.left, keys) and _is_unique(node.right, {key.right for key in own})
            )
    return False
