"""The recursive term of a CTE, which BigQuery restricts more than DuckDB."""

from __future__ import annotations

from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, integer
from transpiler.lowering.lowered import Lowered
from transpiler.lowering.series import arithmetic


def recursive_step(shared: rel.Shared, step: Lowered, depth: Column) -> rel.Branch:
    """The term with one more column, its depth: DuckDB returns the rows level by level."""
    reference = _self_reference(step.relation, shared)
    if reference is None or rel.reference_counts(rel.Root(step.relation, [], []).nodes)[shared] != 1:
        reason = "BigQuery reads the previous level once, through filters and inner or left joins only."
        raise TranspilationError("RecursiveCTE", reason)
    if all(isinstance(node, rel.Extend | rel.Reference) for node in rel.descend(step.relation)):
        reason = "It never ends, and BigQuery computes every level before a LIMIT applies."
        raise TranspilationError("RecursiveCTE", reason, hint="end it with a WHERE clause")
    (previous,) = (here for here, there in reference.columns.items() if there is depth)
    result, (deeper,) = step.extended([arithmetic("+", previous, integer(1))])
    return rel.Branch(result.relation, [*step.columns, deeper])


def adds_one_row(step: rel.Relation) -> bool:
    return all(isinstance(node, rel.Filter | rel.Extend | rel.Reference) for node in rel.descend(step))


def _self_reference(node: rel.Relation, shared: rel.Shared) -> rel.Reference | None:
    match node:
        case rel.Reference():
            return node if node.shared is shared else None
        case rel.Filter() | rel.Extend() | rel.Unnest():
            return _self_reference(node.input, shared)
        case rel.Join(kind="inner", asof=None):
            return _self_reference(node.left, shared) or _self_reference(node.right, shared)
        case rel.Join(kind="left", asof=None):
            return _self_reference(node.left, shared)
    return None
