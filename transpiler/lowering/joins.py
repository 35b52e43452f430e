"""Lowers joins, which is also how subqueries arrive."""

from __future__ import annotations

from typing import cast

from transpiler.binding import nodes
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import (
    NOT_DISTINCT,
    Call,
    Column,
    Constant,
    Expression,
    SortKey,
    all_of,
    columns_in,
    conjuncts,
    predicate,
)
from transpiler.ir.relations import Aggregate, Extend, Filter, Join, JoinKind, Reference, Relation, Unnest, filtered
from transpiler.lowering import tolerance
from transpiler.lowering.expressions import COMPARISONS, ExpressionLowering
from transpiler.lowering.lowered import Lowered, Tiebreak
from transpiler.lowering.ties import Ties
from transpiler.types import BOOLEAN

JoinNode = nodes.AnyJoin | nodes.ComparisonJoin


def cross_product(left: Lowered, right: Lowered) -> Lowered:
    result = _joined(Join("inner", left.relation, right.relation, []), left, right, left.columns + right.columns)
    result.fixed = left.fixed and right.fixed and (left.at_most_one_row or right.at_most_one_row)
    return result


def join(node: JoinNode, left: Lowered, right: Lowered, expressions: ExpressionLowering, ties: Ties) -> Lowered:
    kind = cast(JoinKind, node.join_type.lower())
    relation = Join(kind, left.relation, right.relation, _conditions(node, left, right, expressions))
    columns = _picked(left, node.left_projection_map)
    left_width, tolerances = len(columns), []
    if isinstance(node, nodes.AsOfJoin):
        tolerances = tolerance.take_tolerances(relation, expressions.time_zone)
        _make_asof(relation, node, left)
        matched_on = [cast(Call, condition).args[1] for condition in relation.conditions]
        relation.asof = ties.settle("ASOF JOIN", (), right, matched_on)
    if kind == "mark":
        relation.mark = Column("", BOOLEAN)
        columns.append(relation.mark)
    elif kind not in ("semi", "anti"):
        columns += _picked(right, node.right_projection_map)
    if kind in ("mark", "semi", "anti", "single") or (relation.asof is not None and kind in ("inner", "left")):
        # A subquery only tests or annotates the left rows, but an ASOF join sorts them.
        fixed = left.fixed if relation.asof is None else left.at_most_one_row
        result = Lowered(relation, columns, left.order, fixed, left.tiebreak)
        return tolerance.within(result, relation, tolerances, left_width)
    result = _joined(relation, left, right, columns)
    # As DuckDB prints a filter on a scalar subquery.
    result.fixed = kind == "inner" and relation.asof is None and left.fixed and right.at_most_one_row
    if relation.asof is None and (lateral := _lateral_unnest(relation)):
        result.relation, offsets = lateral
        result.order = left.order + offsets if left.order or left.fixed else ()
        result.tiebreak = left.identity.then(Tiebreak(offsets, complete=True))
        result.fixed = left.at_most_one_row
    return result


def _joined(relation: Join, left: Lowered, right: Lowered, columns: list[Column]) -> Lowered:
    order = left.order + right.order if left.order or left.fixed else ()
    return Lowered(relation, columns, order, tiebreak=left.identity.then(right.identity))


def _picked(side: Lowered, positions: list[int]) -> list[Column]:
    return [side.columns[index] for index in positions] if positions else list(side.columns)


def _conditions(node: JoinNode, left: Lowered, right: Lowered, expressions: ExpressionLowering) -> list[Expression]:
    both = left.columns + right.columns
    if isinstance(node, nodes.AnyJoin):
        return conjuncts(expressions.lower(node.condition, both))
    conditions: list[Expression] = []
    for condition in node.conditions:
        if condition.right is None:
            conditions += conjuncts(expressions.lower(condition.left, both))
        else:
            operands = (
                expressions.lower(condition.left, left.columns),
                expressions.lower(condition.right, right.columns),
            )
            compared = operands[0].type
            if (node.join_type, condition.comparison, compared.id) == (
                "MARK",
                "COMPARE_NOTEQUAL",
                "STRUCT",
            ) and not compared.names:
                reason = "In != ANY and = ALL, DuckDB compares rows that hold NULL by another rule."
                raise TranspilationError("Subquery", reason, hint="use EXISTS, and compare the columns")
            conditions.append(predicate(COMPARISONS[condition.comparison], *operands))
    return conditions


def _make_asof(relation: Join, node: nodes.AsOfJoin, left: Lowered) -> None:
    """Puts the inequality last. A left row that fails a condition of its own gets no moment, and so no match."""
    between_sides = sum(condition.right is not None for condition in node.conditions)
    own = [c for c in relation.conditions if set(left.columns).issuperset(columns_in([c])) and columns_in([c])]
    links = [c for c in relation.conditions if isinstance(c, Call) and c not in own]
    keys = [link for link in links if link.name in ("=", NOT_DISTINCT)]
    if not len(keys) + 1 == len(links) == between_sides == len(relation.conditions) - len(own):
        reason = "It is translated with equalities, one inequality and a cap on the gap between its sides."
        raise TranspilationError("AsOfJoin", reason, hint="put other conditions in WHERE, or in a subquery")
    (inequality,) = (link for link in links if link not in keys)
    if own:
        moment, other = inequality.args
        inequality.args = Call("case", (all_of(own), moment, Constant(moment.type, None)), moment.type), other
    relation.conditions = [*keys, inequality]


def _lateral_unnest(relation: Join) -> tuple[Relation, tuple[SortKey, ...]] | None:
    """DuckDB unnests each distinct list and joins the result back. BigQuery can unnest in place, with one scan."""
    chain: list[Extend | Filter | Unnest] = []
    bottom = relation.right
    while isinstance(bottom, Extend | Filter | Unnest):
        chain.append(bottom)
        bottom = bottom.input
    outer = relation.left
    if not (chain and isinstance(outer, Reference) and isinstance(bottom, Reference) and bottom.shared.is_domain):
        return None
    domain = bottom.shared.body.relation
    if not (
        isinstance(domain, Aggregate) and isinstance(domain.input, Reference) and domain.input.shared is outer.shared
    ):
        return None
    ours = {there: here for here, there in outer.columns.items()}
    same = {
        here: ours[domain.input.columns[cast(Column, domain.groups[there])]] for here, there in bottom.columns.items()
    }
    rest = [
        condition
        for condition in relation.conditions
        if not (
            isinstance(condition, Call)
            and condition.name == NOT_DISTINCT
            and same.get(cast(Column, condition.args[1])) is condition.args[0]
        )
    ]
    if len(rest) == len(relation.conditions):
        return None
    if relation.kind == "left" and not rest and _only_unnests(chain):
        next(step for step in chain if isinstance(step, Unnest)).keep_empty = True
    elif relation.kind != "inner":
        return None
    chain[-1].input = Extend(outer, dict(same))
    offsets = tuple(SortKey(step.offset) for step in reversed(chain) if isinstance(step, Unnest))
    return filtered(relation.right, rest), offsets


def _only_unnests(chain: list[Extend | Filter | Unnest]) -> bool:
    """Whether every column that it makes is NULL for an empty list: the element, or its position plus one."""
    steps = [step for step in chain if not isinstance(step, Extend)]
    if len(steps) != 1 or not isinstance(unnest := steps[0], Unnest):
        return False
    above = [item for step in chain[: chain.index(unnest)] if isinstance(step, Extend) for item in step.items.values()]
    return all(isinstance(item, Call) and item.name == "+" and item.args[0] is unnest.offset for item in above)
