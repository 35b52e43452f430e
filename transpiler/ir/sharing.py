"""Changes a plan's shared relations, and leaves the old plan whole."""

from __future__ import annotations

import copy
from collections.abc import Callable

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.rebuild import map_inputs, rebuild


def rebuild_shared(root: rel.Root, edit: Callable[[rel.Shared, rel.Shared], None]) -> rel.Root:
    """Copies each shared relation, and lets `edit(old, copy)` change the copy, which must keep its columns."""
    copies: dict[rel.Shared, rel.Shared] = {}

    def relinked(tree: rel.Branch) -> rel.Branch:
        return rel.Branch(relink(tree.relation), tree.columns)

    def relink(node: rel.Relation) -> rel.Relation:
        if not isinstance(node, rel.Reference):
            return map_inputs(node, relink)
        if (old := node.shared) not in copies:
            new = copies[old] = replace(old, body=relinked(old.body))
            new.step = new.step and relinked(new.step)
            edit(old, new)
        return replace(node, shared=copies[old])

    return replace(root, relation=relink(root.relation))


def unshare(root: rel.Root, shared: rel.Shared) -> rel.Root:
    """Gives each reference a copy of its own, which can then be filtered apart from the others."""
    # What the relation itself refers to stays shared.
    kept = {
        id(each): each for below in rel.shared_relations(shared.body.relation) for each in (below, *below.body.columns)
    }

    def own(reference: rel.Reference) -> rel.Relation:
        if reference.shared is not shared:
            return reference
        twin, sources = copy.deepcopy((shared, list(reference.columns.values())), dict(kept))
        return rel.Reference(twin, dict(zip(reference.columns, sources, strict=True)))

    return rebuild(root, rel.Reference, own)
