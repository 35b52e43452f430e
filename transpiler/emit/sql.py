"""Builds GoogleSQL expressions as sqlglot trees, adding the parentheses that sqlglot does not.

Python's operators build SQL's: `&`, `|` and `~` are AND, OR and NOT, and `.eq` and `.ne` compare. Python numbers,
text and None stand for literals; `word("DAY")` is a keyword; `fn.NAME(...)` calls a function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from sqlglot import exp

from transpiler.emit.context import current
from transpiler.emit.generator import Words, identifier, make, quote

# https://cloud.google.com/bigquery/docs/reference/standard-sql/operators#operator_precedence
OR, AND, NOT, COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, UNARY, ATOM = range(12)
SMALL = 12
"""An expression of at most this many nodes is repeated where it is needed; a larger one is named once."""


class Sql:
    nullable = True
    sparse = True
    """Whether a list in it may hold a NULL element, which BigQuery cannot return."""
    narrower: Narrower | None = None
    """The operand, if this is a cast that GoogleSQL also makes by itself."""

    def __init__(self, node: exp.Expr, size: int = 1, precedence: int = ATOM) -> None:
        self.node = node
        self.size = size
        self.precedence = precedence

    def knowing(self, *, nullable: bool = True, sparse: bool = True) -> Sql:
        known = Sql(self.node, self.size, self.precedence)
        known.nullable, known.sparse, known.narrower = nullable, sparse, self.narrower
        return known

    def within(self, precedence: int) -> exp.Expr:
        return self.node if self.precedence >= precedence else make(exp.Paren, this=self.node)

    def __bool__(self) -> bool:
        raise TypeError("SQL has no truth value here: use &, | and ~, or `is None`")

    def __add__(self, other: Operand) -> Sql:
        return binary(exp.Add, SUM, self, other)

    def __radd__(self, other: Operand) -> Sql:
        return binary(exp.Add, SUM, other, self)

    def __sub__(self, other: Operand) -> Sql:
        return binary(exp.Sub, SUM, self, other)

    def __rsub__(self, other: Operand) -> Sql:
        return binary(exp.Sub, SUM, other, self)

    def __mul__(self, other: Operand) -> Sql:
        return binary(exp.Mul, PRODUCT, self, other)

    def __rmul__(self, other: Operand) -> Sql:
        return binary(exp.Mul, PRODUCT, other, self)

    def __truediv__(self, other: Operand) -> Sql:
        return binary(exp.Div, PRODUCT, self, other)

    def __rtruediv__(self, other: Operand) -> Sql:
        return binary(exp.Div, PRODUCT, other, self)

    def __neg__(self) -> Sql:
        return Sql(make(exp.Neg, this=self.within(ATOM)), self.size + 1, UNARY)

    def __lt__(self, other: Operand) -> Sql:
        return binary(exp.LT, COMPARISON, self, other)

    def __le__(self, other: Operand) -> Sql:
        return binary(exp.LTE, COMPARISON, self, other)

    def __gt__(self, other: Operand) -> Sql:
        return binary(exp.GT, COMPARISON, self, other)

    def __ge__(self, other: Operand) -> Sql:
        return binary(exp.GTE, COMPARISON, self, other)

    def __and__(self, other: Operand) -> Sql:
        return and_([self, sql(other)])

    def __or__(self, other: Operand) -> Sql:
        return or_([self, sql(other)])

    def __invert__(self) -> Sql:
        return Sql(make(exp.Not, this=self.within(ATOM)), self.size + 1, NOT)

    def eq(self, other: Operand) -> Sql:
        return binary(exp.EQ, COMPARISON, self, other)

    def ne(self, other: Operand) -> Sql:
        return binary(exp.NEQ, COMPARISON, self, other)

    def test(self, *parts: Part) -> Sql:
        """A comparison spelled in words: `x.test(" LIKE ", pattern)`."""
        operands = [Sql(p.within(COMPARISON + 1), p.size) if isinstance(p, Sql) else p for p in (self, *parts)]
        return words(*operands, precedence=COMPARISON)

    def is_null(self) -> Sql:
        return self.test(" IS NULL").knowing(nullable=False)

    def not_null(self) -> Sql:
        return self.test(" IS NOT NULL").knowing(nullable=False)

    def is_in(self, items: Iterable[Operand]) -> Sql:
        return self.test(" IN ", call("", *items))

    def between(self, low: Operand, high: Operand) -> Sql:
        return self.test(" BETWEEN ", sql(low), " AND ", sql(high))

    def field(self, name: str) -> Sql:
        return words(Sql(self.within(ATOM), self.size), "." + identifier(name))

    def at(self, offset: Operand) -> Sql:
        """The array's element at a zero-based offset, or NULL."""
        return words(Sql(self.within(ATOM), self.size), "[", call("SAFE_OFFSET", offset), "]")


class Narrower(Sql):
    def __init__(self, of: Sql, held_as: str | None) -> None:
        super().__init__(of.node, of.size, of.precedence)
        self.held_as = held_as
        """Its GoogleSQL type, if that is known."""


Operand = Sql | str | float | None
Part = Sql | str
"""In `words`, text is syntax and never a literal."""


def word(text: str) -> Sql:
    return Sql(exp.Var(this=text))


def words(*parts: Part, precedence: int = ATOM) -> Sql:
    nodes: list[exp.Expr | str] = []
    size = 1
    for part in parts:
        if isinstance(part, str):
            nodes.append(part)
        else:
            nodes.append(part.node)
            size += part.size
    return Sql(Words(expressions=nodes), size, precedence)


def listed(items: Iterable[Sql], separator: str = ", ") -> Sql:
    return words(*[part for item in items for part in (separator, item)][1:])


def sql(operand: Operand) -> Sql:
    if isinstance(operand, Sql):
        return operand
    if isinstance(operand, str):
        return Sql(exp.Var(this=quote(operand, "'")), 1 + len(operand) // 20)
    if operand is None or isinstance(operand, bool):
        return word("NULL" if operand is None else str(operand).upper())
    if isinstance(operand, float) and not math.isfinite(operand):
        return word(f"CAST('{operand}' AS FLOAT64)")
    text = repr(operand)
    return Sql(exp.Var(this=text), 1, UNARY if text[0] == "-" else ATOM)


def binary(kind: type[exp.Binary], precedence: int, left: Operand, right: Operand) -> Sql:
    left, right = sql(left), sql(right)
    this = left.within(precedence + (precedence == COMPARISON))
    return Sql(make(kind, this=this, expression=right.within(precedence + 1)), left.size + right.size + 1, precedence)


def _connect(keyword: str, precedence: int, items: Sequence[Sql]) -> Sql:
    if len(items) == 1:
        return items[0]
    # AND inside OR needs no parentheses, but a reader does.
    operands = (item if item.precedence == precedence else Sql(item.within(NOT), item.size) for item in items)
    joined = listed(operands, keyword)
    return Sql(joined.node, joined.size, precedence)


def and_(items: Sequence[Sql]) -> Sql:
    return _connect(" AND ", AND, items)


def or_(items: Sequence[Sql]) -> Sql:
    return _connect(" OR ", OR, items)


def call(name: str, *operands: Operand) -> Sql:
    nodes, size = [], 1
    for arg in map(sql, operands):
        nodes.append(arg.node)
        size += arg.size
    return Sql(make(exp.Anonymous, this=name, expressions=nodes), size)


class _Functions:
    def __getattr__(self, name: str) -> Callable[..., Sql]:
        function = self.__dict__[name] = partial(call, name)
        return function


fn = _Functions()


def if_(condition: Sql, then: Operand, otherwise: Operand = None) -> Sql:
    return call("IF", condition, then, otherwise)


def case(*branches: tuple[Sql, Operand], otherwise: Operand = None) -> Sql:
    parts = [part for when, then in branches for part in (" WHEN ", when, " THEN ", sql(then))]
    return words("CASE", *parts, *(() if otherwise is None else (" ELSE ", sql(otherwise))), " END")


def cast(operand: Operand, to: str, *, safe: bool = False) -> Sql:
    return words("SAFE_CAST(" if safe else "CAST(", sql(operand), f" AS {to})")


def widened(operand: Sql, to: str, held_as: str | None = None) -> Sql:
    """A cast from INT64 or NUMERIC that an operator can leave to GoogleSQL."""
    result = cast(operand, to).knowing(nullable=operand.nullable)
    result.narrower = Narrower(operand, held_as)
    return result


def array(items: Iterable[Operand]) -> Sql:
    return words("[", listed(map(sql, items)), "]")


def struct(fields: Iterable[tuple[str, Sql]]) -> Sql:
    return call("STRUCT", *(words(value, f" AS {identifier(name)}") for name, value in fields))


def ordered(key: Sql, *, descending: bool = False, nulls_first: bool | None = None) -> Sql:
    """A sort key in BigQuery's own order of values. For DuckDB's order see `emit.ordering`."""
    nulls_first = not descending if nulls_first is None else nulls_first
    return Sql(make(exp.Ordered, this=key.node, desc=descending, nulls_first=nulls_first), key.size)


def let(value: Sql, body: Callable[[Sql], Sql]) -> Sql:
    """`body(value)`, with a large value written once. The variable cannot be an aggregate's argument."""
    return body(value) if value.size <= SMALL else named(value, body)


def named(value: Sql, body: Callable[[Sql], Sql]) -> Sql:
    """`let` for a value of any size: one that is dear to compute, or an aggregate, which a subquery cannot hold."""
    name = variable()
    return bind([(name, value)], body(name))


def variable() -> Sql:
    return word(current.get().variable())


def bind(variables: Iterable[tuple[Sql, Sql]], body: Sql) -> Sql:
    bound = call("WITH", *(words(name, " AS ", value) for name, value in variables), body)
    return bound.knowing(nullable=body.nullable, sparse=body.sparse)


def subquery(query: exp.Expr, size: int = 1) -> Sql:
    current.get().subqueries += 1
    return Sql(make(exp.Paren, this=query), size + 1)


class Elements:
    """A subquery over an array: `.value` is each element and `.offset` its zero-based place."""

    def __init__(self, source: Sql) -> None:
        self.source = source
        self.value = variable()
        self.offset = variable()

    def select(
        self,
        item: Sql,
        *,
        where: Sql | None = None,
        group: Sequence[Sql] = (),
        order: Sequence[Sql] = (),
        limit: int | None = None,
    ) -> Sql:
        """`(SELECT item FROM UNNEST(...) ...)`: one value, so an aggregate or a limit of one."""
        parts: list[Part] = ["SELECT ", item, " FROM ", call("UNNEST", self.source)]
        parts += [" AS ", self.value, " WITH OFFSET AS ", self.offset]
        parts += () if where is None else (" WHERE ", where)
        parts += (" GROUP BY ", listed(group)) if group else ()
        parts += (" ORDER BY ", listed(order)) if order else ()
        parts += () if limit is None else (f" LIMIT {limit}",)
        query = words(*parts)
        return subquery(query.node, query.size)

    def collect(
        self, item: Sql, *, where: Sql | None = None, group: Sequence[Sql] = (), order: Sequence[Sql] = ()
    ) -> Sql:
        """`ARRAY(SELECT item ...)`, by default in the array's order. A NULL array gives an empty one."""
        return words("ARRAY", self.select(item, where=where, group=group, order=order or [self.offset]))

    def exists(self, where: Sql) -> Sql:
        """BigQuery takes no EXISTS in a join's condition."""
        return self.select(fn.COUNT(word("*")) > 0, where=where)
