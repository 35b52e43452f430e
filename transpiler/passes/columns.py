"""Drops unused columns. BigQuery bills by column, and DuckDB never computes one, so it must not raise or be refused."""

from __future__ import annotations

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column
from transpiler.ir.usage import rebuild_needed


def drop_unused_columns(root: rel.Root) -> rel.Root:
    return rebuild_needed(root, _unless_empty)


def _unless_empty(node: rel.Relation, needed: set[Column]) -> rel.Relation:
    return node.input if isinstance(node, rel.Extend | rel.Window) and not node.items else node
