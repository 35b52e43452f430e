"""Expressions that can raise. DuckDB skips one that an earlier condition rules out; GoogleSQL needs a CASE."""

from __future__ import annotations

from transpiler.ir.expressions import Call, Constant, Expression, Lambda
from transpiler.registry import FUNCTIONS
from transpiler.types import EXACT, FLOATS, TEXT

DRAW = "random"
"""A random number for each row. It is a window call, so that nothing copies it or moves a filter past it."""


def may_raise(node: Expression) -> bool:
    if isinstance(node, Lambda):
        return may_raise(node.body)
    if not isinstance(node, Call):
        return False
    if node.name == "cast":
        source, target = node.args[0].type.id, node.type.id
        raises = (source in TEXT and target != "VARCHAR") or (source in FLOATS and target in EXACT)
    else:
        by_constant = node.name in ("%", "//") and isinstance(node.args[1], Constant)
        raises = FUNCTIONS[node.name].raises and not by_constant
    return raises or any(map(may_raise, node.args))
