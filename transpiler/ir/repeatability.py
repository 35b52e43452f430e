"""What can come out differently when BigQuery runs a relation a second time."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Call, Column, Constant, Expression, Measure, WindowCall, columns_in
from transpiler.ir.hazards import DRAW
from transpiler.ir.usage import Usage
from transpiler.registry import FUNCTIONS
from transpiler.types import BIGINT, FLOATS, contains

ROWS = Column("rows", BIGINT)
"""Stands for the number of rows. Where that varies, so does every column."""
_PICKS_A_VALUE = {"min", "max", "median", "quantile_cont", "quantile_disc", "mad"}


class Repeatability:
    """Float sums follow the order of their terms, and of rows that tie, any may be chosen.

    A shared relation that is computed once counts as steady. `unsteady_tables` may change between two reads.
    """

    def __init__(self, unsteady_tables: Collection[str] = ()) -> None:
        self._unsteady_tables = unsteady_tables
        self._known: dict[rel.Relation, set[Column]] = {}
        self.computed_once: set[rel.Shared] = set()

    def varies(self, node: rel.Relation, columns: Iterable[Column]) -> bool:
        return not self._varying(node).isdisjoint([ROWS, *columns])

    def _varying(self, node: rel.Relation) -> set[Column]:
        if node not in self._known:
            found = self._find(node)
            self._known[node] = {ROWS, *rel.outputs(node)} if ROWS in found else found
        return self._known[node]

    def _find(self, node: rel.Relation) -> set[Column]:
        below = set().union(*map(self._varying, rel.inputs(node)))

        def reads_any(expressions: Iterable[Expression]) -> bool:
            return ROWS in below or not below.isdisjoint(columns_in(expressions))

        match node:
            case rel.Read():
                return {ROWS} if ".".join(node.path) in self._unsteady_tables else set()
            case rel.Reference():
                if node.shared.step or node.shared in self.computed_once:
                    return set()
                inside = self._varying(node.shared.body.relation)
                return {here for here, there in {ROWS: ROWS, **node.columns}.items() if there in inside}
            case rel.Extend():
                return below | {column for column, item in node.items.items() if reads_any([item])}
            case rel.Window():
                return below | {c for c, call in node.items.items() if reads_any(call.operands()) or _is_open(call)}
            case rel.Aggregate() if not (node.groups and reads_any(node.groups.values())):
                return {c for c, each in node.measures.items() if reads_any(each.operands()) or _follows_order(each)}
            case rel.Fetch() if ROWS not in below:
                keys = [key.expression for key in node.order]
                return set(rel.outputs(node)).difference(() if reads_any(keys) else keys)
            case rel.SetOperation(kind="union", distinct=False) if ROWS not in below:
                rows = zip(node.columns, *(branch.columns for branch in node.branches), strict=True)
                return {column for column, *sources in rows if not below.isdisjoint(sources)}
            case rel.Filter() if (numbering := _numbering_kept_by(node)) and not reads_any(numbering.operands()):
                # Whichever tied rows are chosen, they have these keys.
                return set(rel.outputs(node)).difference(numbering.operands())
            case rel.Join(asof=()) | rel.Join(asof=(_, *_)) if not reads_any(node.conditions):
                return below | set(rel.outputs(node.right)).difference(rel.operands(node), _compared(node))
            case rel.Filter() | rel.Join() | rel.Unnest() | rel.SetOperation() | rel.Values():
                cells = [cell for row in node.rows for cell in row] if isinstance(node, rel.Values) else []
                return {ROWS} if reads_any([*rel.operands(node), *cells]) else below
        return {ROWS}


def _compared(join: rel.Join) -> list[Expression]:
    return [arg for condition in join.conditions if isinstance(condition, Call) for arg in condition.args]


def _follows_order(measure: Measure) -> bool:
    function = FUNCTIONS.get(measure.name)
    if function and function.order != "ignored":
        return not {key.expression for key in measure.order}.issuperset(measure.args)
    if measure.name in _PICKS_A_VALUE or not contains(measure.type, FLOATS):
        return False
    return bool(measure.args) and (measure.name != "avg" or contains(measure.args[0].type, FLOATS))


def _is_open(call: WindowCall) -> bool:
    if call.measure.name == DRAW:
        return True
    function = FUNCTIONS[call.measure.name]
    if function.kind == "window":
        return function.order != "ignored"
    return _follows_order(call.measure) or (call.frame.unit == "rows" and not call.frame.is_whole)


def _numbering_kept_by(node: rel.Filter) -> WindowCall | None:
    """Of `QUALIFY row_number() OVER (...) = 1` and its kin."""
    if isinstance(node.input, rel.Window) and len(node.conditions) == 1:
        match node.conditions[0]:
            case Call(args=(Column() as number, Constant())) if call := node.input.items.get(number):
                return call if call.measure.name == "row_number" else None
    return None


def to_compute_once(root: rel.Root, unsteady_tables: Collection[str] = ()) -> list[rel.Shared]:
    """The shared relations that run more than once and could differ between runs, each after those that it reads."""
    if not root.shared:
        return []
    # A recursive term runs once for each level.
    repeated = [node for shared in root.shared if shared.step for node in rel.descend(shared.step.relation)]
    counts = rel.reference_counts([*root.nodes, *repeated])
    candidates = [shared for shared in reversed(root.shared) if counts[shared] > 1 and not shared.step]
    repeatability, usage = Repeatability(unsteady_tables), candidates and Usage(root)
    for shared in candidates:
        if usage and repeatability.varies(shared.body.relation, usage.kept_columns(shared.body, shared)):
            repeatability.computed_once.add(shared)
    return [shared for shared in candidates if shared in repeatability.computed_once]
