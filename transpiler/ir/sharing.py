"""Changes a plan's shared relations, and leaves the old plan whole."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.rebuild import map_inputs


def rebuild_shared(root: rel.Root, edit: Callable[[rel.Shared, rel.Shared], None]) -> rel.Root:
    """Copies each shared relation, and lets `edit(old, copy)` change the copy, which must keep its columns."""
    copies: dict[rel.Shared, rel.Shared] = {}

    def relinked(tree: rel.Branch) -> rel.Branch:
        return rel.Branch(relink(tree.relation), tree.columns)

    def relink(node: rel.Relation) -> rel.Relation:
        if not isinstance(node, rel.Reference):
            return map_inputs(node, relink)
        if (old := node.shared) not in copies:
            copy = copies[old] = replace(old, body=relinked(old.body))
            copy.step = copy.step and relinked(copy.step)
            edit(old, copy)
        return replace(node, shared=copies[old])

    return replace(root, relation=relink(root.relation))
