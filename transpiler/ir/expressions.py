"""Expressions. A column is identified by its object, never by its name or position. They hold no cycles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, NamedTuple, cast

from msgspec import Struct
from msgspec.structs import replace

from transpiler.types import BIGINT, BOOLEAN, FLOATS, INSTANTS, LAMBDA, Type, contains


class Column(Struct, eq=False, gc=False):
    name: str
    """A table column's real name; for any other column only a hint, possibly empty."""
    type: Type
    nullable: bool = True


class Constant(Struct, eq=False, gc=False):
    """A value. Decimals are unscaled integers, dates are days, times and timestamps are microseconds,
    intervals are (months, days, microseconds), and lists and structs are tuples."""

    type: Type
    value: Any
    parameter: str | None = None
    """The name of the query parameter that it comes from."""


class Call(Struct, eq=False, gc=False):
    """A function by its DuckDB name. `case` takes (when, then)... else; `in` takes the needle first."""

    name: str
    args: tuple[Expression, ...]
    type: Type


class Lambda(Struct, eq=False, gc=False):
    parameters: tuple[Column, ...]
    body: Expression
    type: Type = LAMBDA


Expression = Column | Constant | Call | Lambda
TRUE = Constant(BOOLEAN, True)
FALSE = Constant(BOOLEAN, False)
NOT_DISTINCT = "IS NOT DISTINCT FROM"
MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TESTS = {"is_not_null", "in", "~~", "~~*", "isfinite"}
"""Never true if their first argument is NULL."""


class SortKey(NamedTuple):
    expression: Expression
    descending: bool = False
    nulls_first: bool = False

    @property
    def column(self) -> Column:
        """The order of a relation is always by columns."""
        return cast(Column, self.expression)


class Measure(Struct, eq=False, gc=False):
    """A call of an aggregate function."""

    name: str
    args: tuple[Expression, ...]
    type: Type
    distinct: bool = False
    filter: Expression | None = None
    order: tuple[SortKey, ...] = ()
    aids: tuple[Expression, ...] = ()
    """Columns that `passes/holistic.py` has prepared, with which the function's translation needs no array."""

    def operands(self) -> list[Expression]:
        keys = (key.expression for key in self.order)
        return [*self.args, *([self.filter] if self.filter else ()), *keys, *self.aids]

    def reading(self, mapping: Mapping[Column, Expression]) -> Measure:
        return replace(
            self,
            args=tuple(substitute(arg, mapping) for arg in self.args),
            filter=self.filter and substitute(self.filter, mapping),
            order=tuple(key._replace(expression=substitute(key.expression, mapping)) for key in self.order),
            aids=tuple(substitute(aid, mapping) for aid in self.aids),
        )


class Bound(NamedTuple):
    side: Literal["preceding", "current", "following"]
    offset: Constant | None = None
    """None on the preceding or following side is UNBOUNDED."""


class Frame(NamedTuple):
    unit: Literal["rows", "range", "groups"]
    start: Bound
    end: Bound

    @property
    def is_whole(self) -> bool:
        return self.start == WHOLE.start and self.end == WHOLE.end

    @property
    def has_few_rows(self) -> bool:
        return self.unit == "rows" and self.start != WHOLE.start and self.end != WHOLE.end

    @property
    def has_offset(self) -> bool:
        return bool(self.start.offset or self.end.offset)


WHOLE = Frame("rows", Bound("preceding"), Bound("following"))
UP_TO_HERE = Frame("rows", Bound("preceding"), Bound("current"))


class WindowCall(Struct, eq=False, gc=False):
    measure: Measure
    partition: tuple[Expression, ...] = ()
    order: tuple[SortKey, ...] = ()
    frame: Frame = WHOLE
    ignore_nulls: bool = False
    exclude: str = ""
    """DuckDB's name for the EXCLUDE clause: CURRENT_ROW, GROUP or TIES."""
    identity: tuple[Column, ...] = ()
    """With `exclude`, the row's number and its peer group's."""

    def operands(self) -> list[Expression]:
        return [*self.measure.operands(), *self.partition, *(key.expression for key in self.order), *self.identity]

    def has_uneven_bounds(self, time_zone: str) -> bool:
        """Months, and days in a zone with clock changes, have no fixed length."""
        offsets = self.frame.start.offset, self.frame.end.offset
        return any(
            months or (days and time_zone != "UTC" and self.order[0].expression.type.id in INSTANTS)
            for months, days, _ in (each.value for each in offsets if each and each.type.id == "INTERVAL")
        )


def integer(value: int) -> Constant:
    return Constant(BIGINT, value)


def predicate(name: str, *args: Expression) -> Call:
    return Call(name, args, BOOLEAN)


def all_of(conditions: Sequence[Expression]) -> Expression:
    return predicate("and", *conditions) if len(conditions) > 1 else conditions[0] if conditions else TRUE


def only_if(condition: Expression, value: Expression) -> Expression:
    """The value where the condition holds, and NULL elsewhere."""
    return value if condition is TRUE else Call("case", (condition, value, Constant(value.type, None)), value.type)


def holds(condition: Expression) -> Expression:
    """False where the condition is NULL. In a mark join this sets a correlation apart from the comparison of an IN."""
    return predicate(NOT_DISTINCT, condition, TRUE)


def name_of(node: Expression) -> str:
    return node.name if isinstance(node, Column) else ""


def tells_equal_values_apart(column: Column) -> bool:
    """0.0 equals -0.0 and 30 days equal a month, yet an expression can treat them differently."""
    return contains(column.type, FLOATS | {"INTERVAL"})


def conjuncts(condition: Expression) -> list[Expression]:
    if isinstance(condition, Call) and condition.name == "and":
        return [part for arg in condition.args for part in conjuncts(arg)]
    if isinstance(condition, Constant) and condition.value is True:
        return []
    return [condition]


def never_null(conditions: Iterable[Expression]) -> list[Column]:
    """Columns that are not NULL on any row that meets all of the conditions."""
    calls = [each for each in conditions if isinstance(each, Call)]
    tested = [
        arg for call in calls for arg in (call.args if call.name in MIRRORED else call.args[:1] * (call.name in _TESTS))
    ]
    operands = (arg.args[0] if isinstance(arg, Call) and arg.name == "cast" else arg for arg in tested)
    return [arg for arg in operands if isinstance(arg, Column)]


def walk(*roots: Expression) -> Iterator[Expression]:
    stack = list(roots)
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, Call):
            stack.extend(node.args)
        elif isinstance(node, Lambda):
            stack.append(node.body)


def is_small(node: Expression, most: int) -> bool:
    return next(islice(walk(node), most, None), None) is None


def columns_in(expressions: Iterable[Expression]) -> list[Column]:
    """Every use of a column, repeats included; a lambda's own parameters are not columns of a relation."""
    found: list[Column] = []
    for node in expressions:
        if isinstance(node, Column):
            found.append(node)
        elif isinstance(node, Call):
            found += columns_in(node.args)
        elif isinstance(node, Lambda):
            found += [column for column in columns_in([node.body]) if column not in node.parameters]
    return found


def substitute(node: Expression, mapping: Mapping[Column, Expression]) -> Expression:
    if isinstance(node, Column):
        return mapping.get(node, node)
    if isinstance(node, Call):
        return Call(node.name, tuple([substitute(arg, mapping) for arg in node.args]), node.type)
    if isinstance(node, Lambda):
        return replace(node, body=substitute(node.body, mapping))
    return node


def fingerprint(node: Expression) -> Any:
    """Equal for expressions that are written alike."""
    if isinstance(node, Call):
        return node.name, node.type, *map(fingerprint, node.args)
    return (node.type, repr(node.value)) if isinstance(node, Constant) else node
