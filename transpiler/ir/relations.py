"""Relations. Only an aggregate, a set operation or a reference hides the columns below it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal

from msgspec import Struct, field

from transpiler.ir.expressions import Column, Expression, Measure, SortKey, WindowCall


class Read(Struct, eq=False):
    path: tuple[str, ...]
    columns: list[Column]
    stored: bool = False
    """Whether an earlier job made the table, so that its names and values are encoded."""
    as_of: datetime | None = None
    partition: str | None = None
    """The name of the column that the table is partitioned by."""
    ranges: tuple[tuple[int | None, int | None], ...] | None = None
    """The values of that column that the filter on this read keeps, ends included, if it has any bound."""


class Values(Struct, eq=False):
    columns: list[Column]
    rows: list[list[Expression]]


class Filter(Struct, eq=False):
    input: Relation
    conditions: list[Expression]


class Extend(Struct, eq=False):
    """Adds computed columns. One that its input has already is replaced."""

    input: Relation
    items: dict[Column, Expression]


class Window(Struct, eq=False):
    input: Relation
    items: dict[Column, WindowCall]


class Aggregate(Struct, eq=False):
    input: Relation
    groups: dict[Column, Expression]
    measures: dict[Column, Measure] = field(default_factory=dict)
    """The measure `grouping` takes the position of a group, and says whether a grouping set leaves it out."""
    sets: list[list[int]] | None = None


class Fetch(Struct, eq=False):
    input: Relation
    order: tuple[SortKey, ...]
    count: int | None
    offset: int = 0


class Unnest(Struct, eq=False):
    input: Relation
    source: Expression
    element: Column
    offset: Column
    keep_empty: bool = False


JoinKind = Literal["inner", "left", "right", "full", "semi", "anti", "single", "mark"]


class Join(Struct, eq=False):
    """Semi and anti joins give the left columns; a mark join adds whether any right row matches, in three values."""

    kind: JoinKind
    left: Relation
    right: Relation
    conditions: list[Expression]
    mark: Column | None = None
    asof: tuple[SortKey, ...] | None = None
    """Set on an ASOF join: the order among right rows that tie. The last condition is then its inequality."""


class Branch(Struct, eq=False):
    """A relation seen as a list of columns."""

    relation: Relation
    columns: list[Column]


class SetOperation(Struct, eq=False):
    kind: Literal["union", "except", "intersect"]
    distinct: bool
    branches: list[Branch]
    columns: list[Column]


class Shared(Struct, eq=False):
    """A common table expression."""

    name: str
    body: Branch
    step: Branch | None = None
    """The recursive term, which refers to this same object."""
    once: bool = False
    """Whether that term adds no rows, and is there so that BigQuery computes the body only once."""

    @property
    def trees(self) -> list[Branch]:
        return [self.body, self.step] if self.step else [self.body]

    @property
    def is_domain(self) -> bool:
        """Whether it lists the outer values of a correlated subquery, so that values no outer row has are harmless."""
        return self.name.startswith(DOMAIN_PREFIX)


class Reference(Struct, eq=False):
    shared: Shared
    columns: dict[Column, Column]
    """Each column here, and the column of the shared body that it reads."""


Relation = Read | Values | Filter | Extend | Window | Aggregate | Fetch | Unnest | Join | SetOperation | Reference
_ONE_INPUT = frozenset((Filter, Extend, Window, Aggregate, Fetch, Unnest))
DOMAIN_PREFIX = "__duckdb_delim_dedup"


class Root(Struct, eq=False, dict=True):
    """A whole plan. Nothing in it changes once it is made."""

    relation: Relation
    columns: list[Column]
    names: list[str]
    order: tuple[SortKey, ...] = ()
    time_zone: str = "UTC"
    encode: bool = False
    """Whether lists and intervals are returned wrapped in structs."""

    @cached_property
    def shared(self) -> list[Shared]:
        """Each before those that it reads."""
        return _shared_from(self._main, set())[::-1]

    @cached_property
    def _main(self) -> list[Relation]:
        return descend(self.relation)

    def steps(self) -> int:
        """How many relations there are, if a shared one counts again for each reference."""
        known: dict[Shared, int] = {}

        def count(tree: Relation) -> int:
            return sum(known.get(node.shared, 1) if isinstance(node, Reference) else 1 for node in descend(tree))

        for shared in reversed(self.shared):
            known[shared] = sum(count(tree.relation) for tree in shared.trees)
        return count(self.relation)

    @cached_property
    def nodes(self) -> list[Relation]:
        """Every relation, those of the shared ones included."""
        return self._main + [node for shared in self.shared for tree in shared.trees for node in descend(tree.relation)]


def one_row() -> Values:
    return Values([], [[]])


def copy_of(column: Column) -> Column:
    return Column(column.name, column.type)


def refer(shared: Shared) -> Reference:
    return Reference(shared, {copy_of(column): column for column in shared.body.columns})


def share(relation: Relation, name: str) -> tuple[Shared, Relation]:
    """The relation as a shared one, and a reference that has its original columns."""
    columns = outputs(relation)
    inner: dict[Column, Expression] = {copy_of(column): column for column in columns}
    shared = Shared(name, Branch(Extend(relation, inner), list(inner)))
    return shared, Reference(shared, dict(zip(columns, inner, strict=True)))


def filtered(relation: Relation, conditions: Sequence[Expression]) -> Relation:
    return Filter(relation, list(conditions)) if conditions else relation


def inputs(relation: Relation) -> list[Relation]:
    if type(relation) in _ONE_INPUT:
        return [relation.input]  # type: ignore[union-attr]
    if isinstance(relation, Join):
        return [relation.left, relation.right]
    return [branch.relation for branch in relation.branches] if isinstance(relation, SetOperation) else []


def operands(relation: Relation) -> list[Expression]:
    """The expressions that it evaluates on its inputs' rows."""
    match relation:
        case Extend():
            return list(relation.items.values())
        case Filter() | Join():
            return relation.conditions
        case Aggregate():
            return [*relation.groups.values(), *(each for m in relation.measures.values() for each in m.operands())]
        case Window():
            return [each for call in relation.items.values() for each in call.operands()]
        case Fetch():
            return [key.expression for key in relation.order]
        case Unnest():
            return [relation.source]
        case SetOperation():
            return [column for branch in relation.branches for column in branch.columns]
    return []


def descend(relation: Relation) -> list[Relation]:
    """The relation and all below it, without entering shared ones."""
    found, stack = [], [relation]
    while stack:
        found.append(current := stack.pop())
        stack += inputs(current)
    return found


def outputs(relation: Relation) -> list[Column]:
    match relation:
        case Read() | Values() | SetOperation() | Reference():
            return list(relation.columns)
        case Filter() | Fetch():
            return outputs(relation.input)
        case Extend() | Window():
            return [*outputs(relation.input), *relation.items]
        case Aggregate():
            return [*relation.groups, *relation.measures]
        case Unnest():
            return [*outputs(relation.input), relation.element, relation.offset]
        case Join(kind="semi" | "anti" | "mark"):
            return [*outputs(relation.left), *([relation.mark] if relation.mark else ())]
    return [*outputs(relation.left), *outputs(relation.right)]


def reference_counts(nodes: Iterable[Relation]) -> Counter[Shared]:
    return Counter([node.shared for node in nodes if isinstance(node, Reference)])


def shared_relations(root: Relation) -> list[Shared]:
    """Every shared relation that `root` reaches, each before those that it reads."""
    return _shared_from(descend(root), set())[::-1]


def _shared_from(nodes: list[Relation], seen: set[Shared]) -> list[Shared]:
    finished: list[Shared] = []
    for node in nodes:
        if isinstance(node, Reference) and node.shared not in seen:
            seen.add(node.shared)
            for tree in node.shared.trees:
                finished += _shared_from(descend(tree.relation), seen)
            finished.append(node.shared)
    return finished
