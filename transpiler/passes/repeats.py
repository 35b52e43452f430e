"""BigQuery runs a shared relation again for each reference, unless it is recursive.

https://cloud.google.com/bigquery/docs/reference/standard-sql/query-syntax#with_clause
"""

from __future__ import annotations

from transpiler.ir import relations as rel
from transpiler.ir.expressions import FALSE
from transpiler.ir.repeatability import to_compute_once
from transpiler.ir.sharing import rebuild_shared


def compute_once(root: rel.Root) -> rel.Root:
    """Gives a relation that could differ between its references a recursive term that adds no rows."""
    once = to_compute_once(root)

    def edit(old: rel.Shared, copy: rel.Shared) -> None:
        if old in once:
            itself = rel.refer(copy)
            copy.step, copy.once = rel.Branch(rel.Filter(itself, [FALSE]), list(itself.columns)), True

    return rebuild_shared(root, edit) if once else root
