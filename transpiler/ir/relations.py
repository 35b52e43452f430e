"""Relations. Only an aggregate, a set operation or a reference hides the columns below it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from transpiler.ir.expressions import Column, Expression, Measure, SortKey, WindowCall


@dataclass(eq=False, slots=True)
class Read:
    path: tuple[str, ...]
    columns: list[Column]


@dataclass(eq=False, slots=True)
class Values:
    columns: list[Column]
    rows: list[list[Expression]]


@dataclass(eq=False, slots=True)
class Filter:
    input: Relation
    conditions: list[Expression]


@dataclass(eq=False, slots=True)
class Extend:
    """Adds computed columns."""

    input: Relation
    items: dict[Column, Expression]


@dataclass(eq=False, slots=True)
class Window:
    input: Relation
    items: dict[Column, WindowCall]


@dataclass(eq=False, slots=True)
class Aggregate:
    input: Relation
    groups: dict[Column, Expression]
    measures: dict[Column, Measure] = field(default_factory=dict)
    """The measure `grouping` takes the position of a group, and says whether a grouping set leaves it out."""
    sets: list[list[int]] | None = None


@dataclass(eq=False, slots=True)
class Fetch:
    input: Relation
    order: tuple[SortKey, ...]
    count: int | None
    offset: int = 0


@dataclass(eq=False, slots=True)
class Unnest:
    input: Relation
    source: Expression
    element: Column
    offset: Column
    keep_empty: bool = False


JoinKind = Literal["inner", "left", "right", "full", "semi", "anti", "single", "mark"]


@dataclass(eq=False, slots=True)
class Join:
    """Semi and anti joins give the left columns; a mark join adds whether any right row matches, in three values."""

    kind: JoinKind
    left: Relation
    right: Relation
    conditions: list[Expression]
    mark: Column | None = None
    asof: tuple[SortKey, ...] | None = None
    """Set on an ASOF join: the order among right rows that tie. The last condition is then its inequality."""


@dataclass(eq=False, slots=True)
class Branch:
    """A relation seen as a list of columns."""

    relation: Relation
    columns: list[Column]


@dataclass(eq=False, slots=True)
class SetOperation:
    kind: Literal["union", "except", "intersect"]
    distinct: bool
    branches: list[Branch]
    columns: list[Column]


@dataclass(eq=False, slots=True)
class Shared:
    """A common table expression."""

    name: str
    body: Branch
    uses: int = 0
    step: Branch | None = None
    """The recursive term, which refers to this same object."""

    @property
    def is_domain(self) -> bool:
        """Whether it lists the outer values of a correlated subquery, so that values no outer row has are harmless."""
        return self.name.startswith(DOMAIN_PREFIX)


@dataclass(eq=False, slots=True)
class Reference:
    shared: Shared
    columns: dict[Column, Column]
    """Each column here, and the column of the shared body that it reads."""


Relation = Read | Values | Filter | Extend | Window | Aggregate | Fetch | Unnest | Join | SetOperation | Reference
DOMAIN_PREFIX = "__duckdb_delim_dedup"


@dataclass(eq=False, slots=True)
class Root:
    relation: Relation
    columns: list[Column]
    names: list[str]
    order: tuple[SortKey, ...] = ()


def one_row() -> Values:
    return Values([], [[]])


def copy_of(column: Column) -> Column:
    return Column(column.name, column.type)


def refer(shared: Shared) -> Reference:
    shared.uses += 1
    return Reference(shared, {copy_of(column): column for column in shared.body.columns})


def share(relation: Relation, name: str) -> tuple[Shared, Relation]:
    """The relation as a shared one, and a reference that has its original columns."""
    columns = outputs(relation)
    inner: dict[Column, Expression] = {copy_of(column): column for column in columns}
    shared = Shared(name, Branch(Extend(relation, inner), list(inner)), uses=1)
    return shared, Reference(shared, dict(zip(columns, inner, strict=True)))


def filtered(relation: Relation, conditions: Sequence[Expression]) -> Relation:
    return Filter(relation, list(conditions)) if conditions else relation


def inputs(relation: Relation) -> list[Relation]:
    match relation:
        case Read() | Values() | Reference():
            return []
        case Join():
            return [relation.left, relation.right]
        case SetOperation():
            return [branch.relation for branch in relation.branches]
    return [relation.input]


def descend(relation: Relation) -> Iterator[Relation]:
    """The relation and all below it, without entering shared ones."""
    stack = [relation]
    while stack:
        yield (current := stack.pop())
        stack.extend(inputs(current))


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


def shared_relations(root: Relation) -> list[Shared]:
    """Every shared relation that `root` reaches, each before those that it reads."""
    finished: list[Shared] = []
    seen: set[Shared] = set()

    def visit(relation: Relation) -> None:
        for node in descend(relation):
            if isinstance(node, Reference) and node.shared not in seen:
                seen.add(node.shared)
                visit(node.shared.body.relation)
                if node.shared.step:
                    visit(node.shared.step.relation)
                finished.append(node.shared)

    visit(root)
    return finished[::-1]
