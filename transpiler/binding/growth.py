"""DuckDB copies aliases, macro arguments and more into place, so a short query can double in size at every level."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import NamedTuple

from transpiler import limits
from transpiler.functions import FUNCTIONS
from transpiler.guard import tokens

_SHORT_CHARACTERS = 300
_NAME = re.compile(r"[a-z_][\w$]*")
_SIMPLE_CASE = re.compile(r"\bcase\b(?!\s+when\b)", re.I)


class Growth(NamedTuple):
    """What a macro or a view becomes: its own nodes, and copies of its arguments."""

    own: int = 1
    copies: int = 1
    columns: int = 1


BUILT_IN_MACROS = {
    **{name: Growth(copies=2) for name, function in FUNCTIONS.items() if function.macro},
    **dict.fromkeys(("nullif", "json_group_array", "json_group_object", "map_contains_entry"), Growth(copies=2)),
    **dict.fromkeys(("array_to_string", "array_to_string_comma_default", "pg_get_constraintdef"), Growth(copies=2)),
    **dict.fromkeys(("format_type", "format_pg_type", "map_to_pg_oid", "map_type_id_to_pg_oid"), Growth(copies=20)),
}
_SERIES = "(b::DOUBLE - a) / c", "(epoch(b) - epoch(a)) / epoch(c)", "b::DOUBLE - a", "a"
_WIDEST_FIELD = r"list_max(regexp_extract_all(a, '(%|\{\d*:)[^\d}a-z]*(\d+)', 2)::DOUBLE[])"
SIZED_BY_ARGUMENTS = {
    "repeat": (limits.CONSTANT_BYTES, ("len(a) * b::DOUBLE", "octet_length(a) * b::DOUBLE")),
    "replace": (limits.CONSTANT_BYTES, ("(len(a) - len(replace(a, b, ''))) / greatest(len(b), 1) * len(c)",)),
    **dict.fromkeys(("format", "printf"), (limits.CONSTANT_BYTES, (_WIDEST_FIELD,))),
    **dict.fromkeys(("lpad", "rpad"), (limits.CONSTANT_BYTES, ("b",))),
    **dict.fromkeys(("list_resize", "array_resize"), (limits.CONSTANT_VALUES, ("b",))),
    **dict.fromkeys(("range", "generate_series"), (limits.CONSTANT_VALUES, _SERIES)),
}
"""The largest constant that each may make, and its size by the arguments a, b and c: the first form that binds."""


def too_many_expressions() -> Exception:
    return limits.too_large(f"{limits.EXPRESSIONS:,} expressions once DuckDB has expanded it")


def stays_small(sql: str) -> bool:
    """A cheap and cautious test, for a query without macros or views: each repeat of a name could multiply it."""
    if len(sql) > _SHORT_CHARACTERS or '"' in sql or not sql.isascii():
        return False
    names = Counter(_NAME.findall(sql.lower()))
    most = math.prod(names.values()) << sql.count("(") + sql.count("*")
    return most <= limits.EXPRESSIONS and names.keys().isdisjoint(SIZED_BY_ARGUMENTS)


def check_simple_cases(sql: str) -> None:
    """The parser itself copies the operand of CASE x WHEN for each WHEN, so this is measured on tokens."""
    if len(_SIMPLE_CASE.findall(sql)) < 3:
        return
    open_cases = [[0]]  # for each, the size of its operand and of what follows each WHEN
    for _, word in tokens(sql.encode()):
        if word == b"CASE":
            open_cases.append([0])
        elif word == b"WHEN":
            open_cases[-1].append(0)
        elif word == b"END" and len(open_cases) > 1:
            operand, *branches = open_cases.pop()
            open_cases[-1][-1] += operand * len(branches) + sum(branches)
            if operand and operand * len(branches) > limits.EXPRESSIONS // 2:
                raise too_many_expressions()
        else:
            open_cases[-1][-1] += 1
