"""Parameters are bound as typed literals, as DuckDB binds them, and found again in the plan by their place."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from transpiler import limits
from transpiler.binding import nodes
from transpiler.binding.connection import PLAN_OFFSET, Parameters, SealedConnection, invalid, too_many_constants
from transpiler.binding.statement import Span
from transpiler.binding.values import from_arrow
from transpiler.ir.duckdb_sql import SPELLED_OUT_ITEMS, literal, text_literal

_AS_TEXT = "SELECT typeof(v), v::VARCHAR, try(cast_to_type(v::VARCHAR, v)) = v FROM (SELECT $1 AS v)"


def inline(
    sql: str, uses: list[tuple[str, Span]], values: Parameters | None, connection: SealedConnection
) -> tuple[str, list[tuple[range, str]]]:
    """The query with literals for its parameters, and the plan locations that each parameter's literal takes."""
    if not uses:
        return sql, []
    given = values if isinstance(values, Mapping) else dict(enumerate(values or (), 1))
    by_name: dict[str, Any] = {}
    for spelled, value in given.items():
        if (key := str(spelled).lower()) in by_name:
            raise invalid(f"The parameter ${spelled} is given twice, as letter case does not tell names apart")
        by_name[key] = value
    literals: dict[str, bytes] = {}
    spellings: dict[str, str] = {}
    encoded, result, done = sql.encode(), bytearray(), 0
    places: list[tuple[range, str]] = []
    for name, (start, end) in sorted(set(uses), key=lambda use: use[1]):
        if (key := name.lower()) not in by_name:
            raise invalid(f"No value was given for the parameter ${name}", (start, end))
        if key not in literals:
            try:
                literals[key] = f" {_literal(by_name[key], connection)} ".encode()
            except UnicodeEncodeError:
                raise invalid(f"The parameter ${name} is not valid Unicode", (start, end)) from None
            is_plain = re.fullmatch(r"[A-Za-z]\w*", name, re.A)
            spellings[key] = name if is_plain else f"p{name if name.isdigit() else len(places)}"
        result += encoded[done:start]
        at = PLAN_OFFSET + len(result)
        places.append((range(at, at + len(literals[key])), spellings[key]))
        result += literals[key]
        done = end
    return (result + encoded[done:]).decode(), places


def _literal(value: Any, connection: SealedConnection) -> str:
    # Left bare, text and small integers adapt to the other operand, as such parameters do.
    if isinstance(value, str):
        return text_literal(value)
    if type(value) is int and abs(value) < 2**63:
        return str(value) if value >= 0 else f"({value})"
    if isinstance(value, list | tuple) and len(value) > limits.CONSTANT_VALUES:
        raise too_many_constants()
    if isinstance(value, list | tuple) and len(value) > SPELLED_OUT_ITEMS:
        spelled, text, is_exact = connection.execute(_AS_TEXT, [value])[0]
        if is_exact:  # one node of the plan, however long the list
            return f"CAST({text_literal(text)} AS {spelled})"
    spelled = connection.execute("SELECT typeof($1)", [value])[0][0]
    probe = connection.plan(f"SELECT CAST(NULL AS {spelled})").expressions[0]
    assert isinstance(probe, nodes.Ref)
    type_ = nodes.read_type(probe.return_type)
    return literal(type_, from_arrow(connection.evaluate("$1", [value]), type_)[0])
