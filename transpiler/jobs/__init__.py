"""Decides the jobs that run before a query's last one. The gateway runs them, and sends back what each gave."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from transpiler import passes
from transpiler.ir import relations as rel
from transpiler.ir.repeatability import to_compute_once
from transpiler.ir.sharing import unshare
from transpiler.ir.usage import Usage
from transpiler.jobs import look_back, other_side, parts
from transpiler.jobs.statements import Statements
from transpiler.passes.columns import drop_unused_columns
from transpiler.query import Query, Splitting, Step, Steps

LookUp = other_side.OtherSide | look_back.LookBack
_MOST_LOOK_UPS = 16
_MOST_COPIES = 16
_MOST_NODES = 500


class FirstJobs:
    """What a query gains by being split. Its one statement is right as it is."""

    def __init__(self, whole: Query, optimized: rel.Root, printed: rel.Root) -> None:
        self._whole = whole
        self._root = optimized
        self.stores = tuple(Statements.purpose_of(shared) for shared in reversed(printed.shared) if shared.once)
        """What is computed once, into a temporary table."""

    @classmethod
    def of(cls, whole: Query, optimized: rel.Root, printed: rel.Root) -> FirstJobs | None:
        found = cls(whole, optimized, printed)
        may_look_up = any(map(parts.is_wide, optimized.nodes)) and rel.Join in map(type, optimized.nodes)
        return found if found.stores or may_look_up else None

    @cached_property
    def look_ups(self) -> dict[str, list[str]]:
        """The bounds that only a job can find: what it is for, and the tables that it bounds."""
        return {each.purpose: each.tables for each in _look_ups(self._unshared)}

    @cached_property
    def _unshared(self) -> rel.Root:
        """A scan that two references share would have to cover the bounds of both, and neither is known yet."""
        root = drop_unused_columns(self._root)
        for _ in range(_MOST_LOOK_UPS):
            counts, once = rel.reference_counts(root.nodes), to_compute_once(root)
            reused = [each for each in root.shared if 1 < counts[each] <= _MOST_COPIES and each not in once]
            wide = [each for each in reused if any(map(parts.is_wide, parts.nodes_of(each.body.relation)))]
            if not wide or parts.is_recursive(root.relation) or len(root.nodes) > _MOST_NODES:
                break
            root = unshare(root, wide[0])
        return root

    def steps(self, how: Splitting) -> Steps[None]:
        """Each job in turn, the last included. Send a look-up's rows, or the path where a table was stored."""
        statements = Statements(self._whole, how)
        root = (yield from _looked_up(self._unshared, statements)) if how.looks_up and self.look_ups else self._root
        yield Step("The answer", (yield from statements.query(root, self._whole.stored)), is_last=True)


def _look_ups(root: rel.Root) -> Iterator[LookUp]:
    """Inner joins first, and a probe only once all that bounds its left side is known."""
    usage = Usage(root)
    joins = [node for node in reversed(root.nodes) if isinstance(node, rel.Join) and node in usage.needed]
    for find in (other_side.find, look_back.find):
        for join in joins:
            if not parts.is_recursive(join):
                yield from find(root, join, usage)


def _looked_up(root: rel.Root, statements: Statements) -> Steps[rel.Root]:
    tried: set[object] = set()
    for _ in range(_MOST_LOOK_UPS):
        root = drop_unused_columns(root)
        untried = [each for each in _look_ups(root) if each.key not in tried]
        if not untried:
            break
        needs = [_to_store_first(root, each, statements) for each in untried]
        if all(needs):
            root = yield from statements.store_shared(root, needs[0][0])
            continue
        look_up = untried[needs.index([])]
        tried.add(look_up.key)
        root = passes.run(passes.OPTIMIZE, (yield from look_up.run(root, statements)))
    return root


def _to_store_first(root: rel.Root, look_up: LookUp, statements: Statements) -> list[rel.Shared]:
    """What the rest of the plan reads as well, and could find otherwise than the look-up did."""
    unsteady = [part for part, columns in look_up.evaluates.items() if not statements.is_steady(part, columns)]
    reached = {shared for part in unsteady for shared in rel.shared_relations(part)}
    return [shared for shared in to_compute_once(root, statements.how.unsteady_tables) if shared in reached]
