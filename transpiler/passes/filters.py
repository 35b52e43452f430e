"""Pushes each filter down to the scan that it restricts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import cast

from msgspec.structs import replace

from transpiler.ir import relations as rel
from transpiler.ir.expressions import (
    MIRRORED,
    NOT_DISTINCT,
    TRUE,
    Call,
    Column,
    Constant,
    Expression,
    all_of,
    columns_in,
    conjuncts,
    fingerprint,
    is_small,
    predicate,
    substitute,
    tells_equal_values_apart,
)
from transpiler.ir.hazards import may_raise
from transpiler.ir.rebuild import map_inputs, rebuild_trees
from transpiler.passes.comparisons import bare
from transpiler.types import EXACT, NESTED, TEMPORAL

Conditions = list[Expression]
_COPIED_NODES = 12
"""A filter takes a computed column's expression down with it only if that is this small."""


def push_filters(root: rel.Root) -> rel.Root:
    if {rel.Filter, rel.Join}.isdisjoint(map(type, root.nodes)):
        return root
    return rebuild_trees(root, _Pusher(root.time_zone).tree)


def _split(conditions: Iterable[Expression], test: Callable[[Expression], bool]) -> tuple[Conditions, Conditions]:
    passed: Conditions = []
    failed: Conditions = []
    for condition in conditions:
        (passed if test(condition) else failed).append(condition)
    return passed, failed


def _reading_only(columns: Iterable[Column]) -> Callable[[Expression], bool]:
    """Below a filter or a join a condition meets more rows, so one that may raise stays where it is."""
    allowed = set(columns)
    return lambda condition: allowed.issuperset(columns_in([condition])) and not may_raise(condition)


def _substituted(conditions: Conditions, mapping: Mapping[Column, Expression]) -> Conditions:
    return [part for condition in conditions for part in conjuncts(substitute(condition, mapping))]


def _is_small(node: Expression, most: int = _COPIED_NODES) -> bool:
    return is_small(node, most)


class _Pusher:
    def __init__(self, time_zone: str) -> None:
        self._time_zone = time_zone
        self._wanted: defaultdict[rel.Shared, list[Conditions]] = defaultdict(list)
        """For each reference, the rows of the shared relation that it keeps."""
        self._in_domain = False

    def tree(self, tree: rel.Branch, shared: rel.Shared | None) -> rel.Branch:
        self._in_domain = shared is not None and shared.is_domain
        wanted = self._wanted[shared] if shared and not shared.step else []
        return rel.Branch(self.push(tree.relation, _common(wanted) if wanted and all(wanted) else []), tree.columns)

    def push(self, node: rel.Relation, conditions: Conditions) -> rel.Relation:
        moving: Conditions = []
        stay = conditions
        match node:
            case rel.Read():
                stay = [part for condition in conditions for part in conjuncts(bare(condition, self._time_zone))]
            case rel.Filter():
                stay, moving = _split(conditions, may_raise)
                return rel.filtered(self.push(node.input, node.conditions + moving), stay)
            case rel.Extend():
                return self._extend(node, conditions)
            case rel.Aggregate():
                keys = {c: e for c, e in node.groups.items() if not tells_equal_values_apart(c) and _is_small(e)}
                moving, stay = _split(conditions, _reading_only(keys)) if keys and not node.sets else ([], conditions)
                moving = _substituted(moving, keys)
            case rel.Window():
                common = set.intersection(*({*call.partition} for call in node.items.values()))
                keep = (key for key in common if isinstance(key, Column) and not tells_equal_values_apart(key))
                moving, stay = _split(conditions, _reading_only(keep))
            case rel.Unnest():
                moving, stay = _split(conditions, _reading_only(rel.outputs(node.input)))
            case rel.Join():
                return self._join(replace(node, conditions=list(node.conditions)), conditions)
            case rel.SetOperation():
                exact = node.kind == "union" and not node.distinct
                usable = (column for column in node.columns if exact or not tells_equal_values_apart(column))
                moving, stay = _split(conditions, _reading_only(usable))
                branches = []
                for branch in node.branches:
                    renamed = _substituted(moving, dict(zip(node.columns, branch.columns, strict=True)))
                    branches.append(rel.Branch(self.push(branch.relation, renamed), branch.columns))
                return rel.filtered(replace(node, branches=branches), stay)
            case rel.Reference() if not self._in_domain:
                safe = [condition for condition in conditions if not may_raise(condition)]
                self._wanted[node.shared].append(_substituted(safe, node.columns))
        return rel.filtered(map_inputs(node, lambda below: self.push(below, moving)), stay)

    def _extend(self, node: rel.Extend, conditions: Conditions) -> rel.Relation:
        moving: Conditions = []
        stay: Conditions = []
        for condition in conditions:
            computed = [node.items[column] for column in columns_in([condition]) if column in node.items]
            if not computed:
                moving.append(condition)
            elif not any(isinstance(item, Call) for item in computed) or (
                all(map(_is_small, computed)) and _is_small(condition, 8 * _COPIED_NODES)
            ):
                moving += _substituted([condition], node.items)
            else:
                stay.append(condition)
        return rel.filtered(rel.Extend(self.push(node.input, moving), node.items), stay)

    def _join(self, node: rel.Join, conditions: Conditions) -> rel.Relation:
        """`node` is a copy, which is changed."""
        if node.mark and node.mark in conditions:  # only a true mark is kept, so NULL and false need not be told apart
            mark, node.mark, node.kind = node.mark, None, "semi"
            return self.push(rel.Extend(node, {mark: TRUE}), [c for c in conditions if c is not mark])
        left, right = rel.outputs(node.left), rel.outputs(node.right)
        of_left, of_right = _reading_only(left), _reading_only(right)
        if node.asof is None:
            _narrow_outer_join(node, conditions, set(left), set(right))
        if node.asof is None and not node.mark:
            node.conditions = [part for c in node.conditions for part in ([c] if may_raise(c) else _factored(c))]
        to_left: Conditions = []
        to_right: Conditions = []
        if node.kind == "inner" and node.asof is None:
            stay, moving = _split(conditions, may_raise)
            node.conditions += [part for condition in moving for part in _factored(condition)]
            conditions = stay
            if any(isinstance(each, Call) and each.name == "=" for each in stay):  # it may be a join's only key
                node.conditions, conditions = node.conditions + stay, []
        elif node.kind == "right" and node.asof is None:
            to_right, conditions = _split(conditions, of_right)
        elif node.kind not in ("right", "full"):
            to_left, conditions = _split(conditions, of_left)
        if node.asof is None and node.kind in ("inner", "right", "semi"):
            moving, node.conditions = _split(node.conditions, of_left)
            to_left += moving
        if node.asof is None and node.kind in ("inner", "left", "semi", "anti", "single"):
            moving, node.conditions = _split(node.conditions, of_right)
            to_right += moving
        if node.kind not in ("full", "right"):
            to_right += _implied(node, to_left + _holding(node.left), set(right))
        if node.kind in ("inner", "right", "semi") and node.asof is None:
            known = {fingerprint(condition) for condition in to_left + _holding(node.left)}
            to_left += [
                c for c in _implied(node, to_right + _holding(node.right), set(left)) if fingerprint(c) not in known
            ]
        node.left, node.right = self.push(node.left, to_left), self.push(node.right, to_right)
        return rel.filtered(node, conditions)


def _common(alternatives: list[Conditions]) -> Conditions:
    """What holds if any one of the lists does."""
    prints = [{fingerprint(condition): condition for condition in each} for each in alternatives]
    shared = [key for key in prints[0] if all(key in each for each in prints)]
    rests = [[condition for key, condition in each.items() if key not in shared] for each in prints]
    either = [predicate("or", *map(all_of, rests))] if all(rests) else []
    return [prints[0][key] for key in shared] + [c for c in either if _is_small(c, 10_000)]


def _factored(condition: Expression) -> Conditions:
    """(a AND b) OR (a AND c) as a AND (b OR c), which can uncover a join's equality."""
    if isinstance(condition, Call) and condition.name == "or" and _is_small(condition, 10_000):
        return _common(list(map(conjuncts, condition.args)))
    return [condition]


def _holding(node: rel.Relation) -> Conditions:
    """Filters that the relation's rows have already passed."""
    if isinstance(node, rel.Filter):
        return node.conditions + _holding(node.input)
    return _holding(node.input) if isinstance(node, rel.Extend) else []


def _implied(join: rel.Join, known: Conditions, target: set[Column]) -> Conditions:
    """Comparisons with constants carry across an equality, and across an ASOF's inequality one way."""
    implied: Conditions = []
    for link in join.conditions:
        if not (isinstance(link, Call) and len(link.args) == 2 and all(isinstance(arg, Column) for arg in link.args)):
            continue
        source, column = cast(tuple[Column, Column], link.args if link.args[1] in target else link.args[::-1])
        if source in target or column not in target or column.type.id in NESTED or source.type != column.type:
            continue
        if link.name == NOT_DISTINCT or (link.name == "=" and not join.mark):
            carried = {"in", "in_list", *MIRRORED}
        elif join.asof is not None and column.type.id in TEMPORAL | EXACT:
            carried = {"<", "<="} if ">" in link.name else {">", ">="}
        else:
            continue
        for condition in known:
            if (
                isinstance(condition, Call)
                and condition.name in carried
                and condition.args[0 - (condition.name == "in_list")] is source
            ) and all(arg is source or isinstance(arg, Constant) for arg in condition.args):
                implied.append(substitute(condition, {source: column}))
    return implied


def _rejects_nulls(condition: Expression, side: set[Column]) -> bool:
    if not isinstance(condition, Call) or condition.name not in (*MIRRORED, "in", "is_not_null"):
        return False
    operands = condition.args[:1] if condition.name == "in" else condition.args
    return any((arg.args[0] if isinstance(arg, Call) and arg.name == "cast" else arg) in side for arg in operands)


def _narrow_outer_join(node: rel.Join, conditions: Conditions, left: set[Column], right: set[Column]) -> None:
    """A filter that drops the padded rows makes the join inner on that side, where it can then be pushed."""
    if node.kind in ("left", "full") and any(_rejects_nulls(condition, right) for condition in conditions):
        node.kind = "inner" if node.kind == "left" else "right"
    if node.kind in ("right", "full") and any(_rejects_nulls(condition, left) for condition in conditions):
        node.kind = "inner" if node.kind == "right" else "left"
