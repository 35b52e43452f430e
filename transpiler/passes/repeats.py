"""BigQuery runs a shared relation again for each reference, so each run must give the same rows."""

from __future__ import annotations

from transpiler.errors import TranspilationError
from transpiler.ir import relations as rel


def refuse_unrepeatable(root: rel.Root) -> rel.Root:
    for shared, references in rel.reference_counts(root.nodes).items():
        if references > 1 and shared.body.columns and _picks_any_rows(shared.body.relation):
            reason = "BigQuery runs a subquery again each time it is read, and could pick other rows each time."
            raise TranspilationError("Limit", reason, hint="add an ORDER BY to this LIMIT")
    return root


def _picks_any_rows(node: rel.Relation) -> bool:
    if isinstance(node, rel.Fetch) and not node.order and node.count != 0:
        return True
    only_counts = isinstance(node, rel.Aggregate) and not rel.operands(node)
    return not only_counts and any(map(_picks_any_rows, rel.inputs(node)))
