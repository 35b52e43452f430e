"""Makes a changed plan and leaves the old one whole. What does not change is common to both."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from transpiler.ir import relations as rel

_R = TypeVar("_R", bound=rel.Relation)


def map_inputs(node: _R, change: Callable[[rel.Relation], rel.Relation]) -> _R:
    """The node over its changed inputs, or the node itself if none changes."""
    old = rel.inputs(node)
    if not old or (new := list(map(change, old))) == old:
        return node
    if isinstance(node, rel.Join):
        return replace(node, left=new[0], right=new[1])
    if isinstance(node, rel.SetOperation):
        return replace(node, branches=list(map(rel.Branch, new, (branch.columns for branch in node.branches))))
    return replace(node, input=new[0])


def rebuild(root: rel.Root, kind: type[_R], rule: Callable[[_R], rel.Relation]) -> rel.Root:
    """Replaces each relation of this kind, inputs first, with what `rule` makes of it, which has the same columns."""
    # Most rules change nothing, which is quicker to find out without rebuilding.
    for node in root.nodes:
        if isinstance(node, kind) and rule(node) is not node:
            return rebuild_trees(root, lambda tree, _: rel.Branch(_applied(kind, rule, tree.relation), tree.columns))
    return root


def _applied(kind: type[_R], rule: Callable[[_R], rel.Relation], node: rel.Relation) -> rel.Relation:
    node = map_inputs(node, partial(_applied, kind, rule))
    return rule(node) if isinstance(node, kind) else node


def rebuild_trees(root: rel.Root, rule: Callable[[rel.Branch, rel.Shared | None], rel.Branch]) -> rel.Root:
    """Gives `rule` the main tree, then those of each shared relation, after all the trees that refer to it.

    It sees and may keep references to the old shared relations: they are pointed at the new ones afterwards.
    """
    top = rule(rel.Branch(root.relation, root.columns), None).relation
    changed: dict[rel.Branch, rel.Branch] = {}
    for shared in root.shared:
        for old in shared.trees:
            new = rule(old, shared)
            if (new.relation, new.columns) != (old.relation, old.columns):
                changed[old] = new
    top = _relinked(top, changed) if changed else top
    return root if top is root.relation else replace(root, relation=top)


def _relinked(top: rel.Relation, changed: dict[rel.Branch, rel.Branch]) -> rel.Relation:
    copies: dict[rel.Shared, rel.Shared] = {}

    def relinked(tree: rel.Branch) -> rel.Branch:
        tree = changed.get(tree, tree)
        return rel.Branch(relink(tree.relation), tree.columns)

    def relink(node: rel.Relation) -> rel.Relation:
        if not isinstance(node, rel.Reference):
            return map_inputs(node, relink)
        if node.shared not in copies:
            copy = copies[node.shared] = replace(node.shared, body=relinked(node.shared.body))
            copy.step = copy.step and relinked(copy.step)
        return replace(node, shared=copies[node.shared])

    return relink(top)
