"""Nothing stops DuckDB while it fills one value, so the size of a constant like repeat('x', n) is asked for first."""

from __future__ import annotations

import math
from collections import Counter

from transpiler import limits
from transpiler.binding.connection import SealedConnection, too_many_constants
from transpiler.binding.growth import SIZED_BY_ARGUMENTS
from transpiler.errors import InvalidQueryError
from transpiler.hybrid import syntax


def check_constant_sizes(sql: str, connection: SealedConnection) -> None:
    nodes = list(syntax.walk(syntax.parse(sql, connection)))
    row_sources = {id(node["function"]) for node in nodes if node.get("type") == "TABLE_FUNCTION"}
    lambdas = (node for node in nodes if node.get("class") == "LAMBDA")
    depths = Counter(id(node) for each in lambdas for node in syntax.walk(each))
    largest: dict[int, float] = {}  # at each depth of lambdas, which repeat what is inside them
    template = syntax.parse("SELECT 1", connection)
    for call in reversed(nodes):  # an argument before what it is given to
        if (name := call.get("function_name", "").lower()) not in SIZED_BY_ARGUMENTS or id(call) in row_sources:
            continue
        if any(node.get("class") == "COLUMN_REF" for node in syntax.walk(call)):
            continue
        arguments = [syntax.named(each, alias) for each, alias in zip(syntax.arguments(call), "abc", strict=False)]
        given = syntax.spell({**template, "select_list": arguments}, connection)
        most, forms = SIZED_BY_ARGUMENTS[name]
        for form in forms:
            try:
                size = connection.execute(f"SELECT ({form})::DOUBLE FROM ({given})")[0][0] or 0
            except InvalidQueryError:
                continue
            largest[depths[id(call)]] = max(size, largest.get(depths[id(call)], 1))
            if size > most or math.prod(largest.values()) > limits.CONSTANT_BYTES:
                raise too_many_constants()
            break
