"""The bounds of comparisons, logic, conditionals and lists."""

from __future__ import annotations

from collections.abc import Sequence

from transpiler.ir.expressions import NOT_DISTINCT, Call, Constant, Expression, predicate
from transpiler.passes.bounds import rules
from transpiler.passes.bounds.spans import (
    FALSE,
    MOST_PARTS,
    NULL,
    TRUE,
    Spans,
    between,
    is_ordered,
    of_value,
    spans,
    union,
)
from transpiler.passes.bounds.terms import Term, Terms, apply, constant_in, describes, rising
from transpiler.types import BIGINT, Type

_AND, _OR = rules.Junction(FALSE, TRUE), rules.Junction(TRUE, FALSE)
_NOT = rising(lambda truth: 1 - truth, -1)
_COMPARISONS = {"<": rules.Below(1), "<=": rules.Below(0), "=": rules.Equal(), NOT_DISTINCT: rules.Same()}
_OPPOSITES = {">": "<=", ">=": "<", "!=": "=", "IS DISTINCT FROM": NOT_DISTINCT}

describes("and")(lambda call, terms, *args: apply(_AND, *args))
describes("or")(lambda call, terms, *args: apply(_OR, *args))
describes("not")(lambda call, terms, x: apply(_NOT, x))
describes("error")(lambda call, terms, message: Term(spans=NULL, vague=True))


@describes("is_null is_not_null")
def _null_test(call: Call, terms: Terms, x: Term) -> Term | None:
    if not is_ordered(call.args[0].type):
        return None
    test = apply(rules.IsNull(), x)
    return test if call.name == "is_null" else apply(_NOT, test)


@describes([*_COMPARISONS, *_OPPOSITES])
def _comparison(call: Call, terms: Terms, a: Term, b: Term) -> Term | None:
    if not _numbered_alike(call.args):
        return None
    test = apply(_COMPARISONS[_OPPOSITES.get(call.name, call.name)], a, b)
    return apply(_NOT, test) if call.name in _OPPOSITES else test


def _numbered_alike(nodes: Sequence[Expression]) -> bool:
    return is_ordered(nodes[0].type) and all(node.type == nodes[0].type for node in nodes)


@describes("= < <= > >=")
def _row_comparison(call: Call, terms: Terms, a: Term, b: Term) -> Term | None:
    """Field by field, where NULL equals NULL and is above all else."""
    left, right = map(_fields, call.args[:: -1 if ">" in call.name else 1])
    if not left or len(left) != len(right):
        return None
    pairs = list(zip(left, right, strict=True))
    same = [predicate(NOT_DISTINCT, x, y) for x, y in pairs]
    ways = [predicate("and", *same)] if "=" in call.name else []
    for at, (x, y) in enumerate(pairs if call.name != "=" else ()):
        less = predicate("case", predicate("is_null", x), Constant(call.type, False), _before(x, y))
        ways.append(predicate("and", *same[:at], less))
    return terms.of(predicate("or", *ways))


def _before(x: Expression, y: Expression) -> Expression:
    return predicate("or", predicate("is_null", y), predicate("<", x, y))


def _fields(node: Expression) -> Sequence[Expression]:
    if isinstance(node, Call) and node.name in ("row", "struct_pack"):
        return node.args
    if node.type.id == "STRUCT" and (values := constant_in(node)):
        return list(map(Constant, node.type.children, values))
    return ()


@describes("in")
def _in(call: Call, terms: Terms, x: Term, *options: Term) -> Term | None:
    needle, *nodes = call.args
    values = list(map(constant_in, nodes))
    if None not in values and _numbered_alike(call.args):
        return _among(x, needle.type, values)
    return terms.of(predicate("or", *(predicate("=", needle, node) for node in nodes)))


def _among(x: Term, type_: Type, values: Sequence[object]) -> Term:
    each = [of_value(type_, value) for value in values]
    whole = union(each, most=len(each))
    exact = len(whole.parts) <= MOST_PARTS and all(value.is_point for value in each)
    return apply(rules.Among(spans(whole.parts), exact), x)


@describes("in_list contains list_contains")
def _in_list(call: Call, terms: Terms, items: Term, x: Term) -> Term | None:
    listed, needle = call.args
    if listed.type.id != "LIST" or listed.type.element != needle.type or not is_ordered(needle.type):
        return None
    if values := [value for value in constant_in(listed) or () if value is not None]:
        return _among(x, needle.type, values)
    return apply(_Contains(), items, x)


class _Contains(rules.Rule, frozen=True):
    def forward(self, args: rules.Args) -> Spans:
        return (TRUE | FALSE).nullable()

    def backward(self, result: Spans, args: rules.Args) -> rules.Ways:
        return [{1: args[0].nullable(False)} if result == TRUE else {}]


@describes("case")
def _case(call: Call, terms: Terms, *args: Term) -> Term | None:
    if not is_ordered(call.type) or not _numbered_alike([call, *call.args[1::2], call.args[-1]]):
        return None
    result = args[-1]
    for test, value in reversed(list(zip(args[::2], args[1::2], strict=False))):
        result = apply(rules.Choice(), test, value, result, vague=call.type.id == "INTERVAL")
    return result


@describes("coalesce")
def _coalesce(call: Call, terms: Terms, *args: Term) -> Term:
    branches = [part for arg in call.args[:-1] for part in (predicate("is_not_null", arg), arg)]
    return terms.of(Call("case", (*branches, call.args[-1]), call.type))


@describes("greatest least")
def _extreme(call: Call, terms: Terms, *args: Term) -> Term | None:
    usable = _numbered_alike([call, *call.args]) and call.type.id != "INTERVAL"
    return apply(rules.Extreme(call.name == "greatest"), *args) if usable else None


@describes("list_value")
def _list(call: Call, terms: Terms, *items: Term) -> Term | None:
    usable = items and all(arg.type == call.type.element for arg in call.args)
    return apply(rules.OrNull(), *items, vague=True) if usable else None


@describes("generate_series range")
def _series(call: Call, terms: Terms, *args: Term) -> Term | None:
    if len(args) == 1 or any(arg.type != call.type.element for arg in call.args[:2]):
        return None
    if call.type.element == BIGINT and len(args) == 3 and None not in (given := list(map(constant_in, call.args))):
        start, stop, step = given
        if step and 0 < (stop - start) // step < MOST_PARTS:
            return Term(spans=of_value(call.type, range(start, stop + (1 if step > 0 else -1), step)), vague=True)
    return apply(rules.Forward(_hull), *args[:2], vague=True)


def _hull(args: rules.Args) -> Spans:
    either = union(args)
    return between(either.low, either.high).nullable() if either.parts else NULL
