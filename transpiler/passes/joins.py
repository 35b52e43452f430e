"""Expands the joins that BigQuery lacks, and gives the others the equality that it needs."""

from __future__ import annotations

from typing import TypeGuard

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Expression, all_of, integer, only_if, predicate
from transpiler.ir.hazards import may_raise
from transpiler.ir.keys import link_of, matches_once, sides_of
from transpiler.ir.rebuild import rebuild
from transpiler.ir.usage import rebuild_needed
from transpiler.passes.matching import Matches, correlations_and_tests


def expand_subquery_joins(root: rel.Root) -> rel.Root:
    """Semi, anti, mark and single joins. None becomes a correlated subquery."""
    return rebuild_needed(root, _expanded) if any(map(_is_subquery_join, root.nodes)) else root


def _is_subquery_join(node: rel.Relation) -> TypeGuard[rel.Join]:
    return isinstance(node, rel.Join) and node.kind in ("semi", "anti", "single", "mark") and node.asof is None


def _expanded(join: rel.Relation, needed: set[Column]) -> rel.Relation:
    if not _is_subquery_join(join):
        return join
    if join.mark:
        correlations, tests = correlations_and_tests(join.conditions)
        matches = Matches(join.left, join.right, correlations)
        if not correlations and len(matches.needles(tests)) == 1:
            return join  # BigQuery's own IN
        relation, verdict = matches.any_meets(tests)
        return rel.Extend(relation, {join.mark: verdict})
    if join.kind == "single" and matches_once(join.right, join.conditions):
        return replace(join, kind="left")
    return Matches(join.left, join.right, join.conditions).joined(join.kind, rel.outputs(join.right))


def give_joins_an_equality(root: rel.Root) -> rel.Root:
    return rebuild(root, rel.Join, _with_equality)


def _with_equality(join: rel.Join) -> rel.Relation:
    sides = sides_of(join.conditions, join.right)
    if join.mark or any(not may_raise(key.condition()) for key in sides.keys):
        return join
    if sides.keys:  # each side computes them on its own, as in DuckDB: guarded by other conditions they would not hash
        pairs = [(key.operator, _guarded(key.left, sides.left), _guarded(key.right, sides.right)) for key in sides.keys]
        right = set(rel.outputs(join.right))
        others = [each for each in join.conditions if not ((link := link_of(each, right)) and link.is_key)]
    elif join.kind == "full" or (join.kind != "inner" and join.conditions):  # BigQuery's outer joins need one
        pairs, others = [("=", integer(1), integer(1))], join.conditions
    else:
        return join
    lefts = {Column("join_key", left.type): left for _, left, _ in pairs}
    rights = {Column("join_key", right.type): right for _, _, right in pairs}
    keys = [predicate(pair[0], *columns) for pair, *columns in zip(pairs, lefts, rights, strict=True)]
    return rel.Join(join.kind, rel.Extend(join.left, lefts), rel.Extend(join.right, rights), [*keys, *others])


def _guarded(operand: Expression, own_conditions: list[Expression]) -> Expression:
    return only_if(all_of(own_conditions), operand) if may_raise(operand) else operand
