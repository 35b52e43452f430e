"""The names that the writer and the reader share."""

from __future__ import annotations

from functools import lru_cache

from substrait import algebra_pb2 as algebra

from transpiler.types import FLOATS, INT64S, SCALARS, Type

OUR_URN = "extension:duckbq:duckdb"
"""Declared in extensions.yaml."""
ASOF, UNNEST, RECURSIVE, PREVIOUS = (f"duckbq/{name}" for name in ("AsOfJoin", "Unnest", "Recursive", "PreviousLevel"))
"""Type URLs of the extension relations' details."""

_ARITHMETIC, _COMPARISON = "functions_arithmetic", "functions_comparison"
_STANDARD = {
    "+": ("add", _ARITHMETIC),
    "-": ("subtract", _ARITHMETIC),
    "*": ("multiply", _ARITHMETIC),
    "/": ("divide", _ARITHMETIC),
    "%": ("modulus", _ARITHMETIC),
    **{name: (name, _ARITHMETIC) for name in ("abs", "sum", "avg", "min", "max")},
    "=": ("equal", _COMPARISON),
    "!=": ("not_equal", _COMPARISON),
    "<": ("lt", _COMPARISON),
    "<=": ("lte", _COMPARISON),
    ">": ("gt", _COMPARISON),
    ">=": ("gte", _COMPARISON),
    "IS DISTINCT FROM": ("is_distinct_from", _COMPARISON),
    "IS NOT DISTINCT FROM": ("is_not_distinct_from", _COMPARISON),
    **{name: (name, _COMPARISON) for name in ("is_null", "is_not_null", "coalesce")},
    **{name: (name, "functions_boolean") for name in ("and", "or", "not")},
    "count": ("count", "functions_aggregate_generic"),
    "count_star": ("count", "functions_aggregate_generic"),
}
_DUCKDB = {standard: name for name, (standard, _) in _STANDARD.items() if name != "count_star"} | {"negate": "-"}
_SHORT = {"TINYINT": "i8", "SMALLINT": "i16", "INTEGER": "i32", "BIGINT": "i64", "FLOAT": "fp32", "DOUBLE": "fp64"}


def substrait_name(name: str) -> str:
    return _STANDARD[name][0] if name in _STANDARD else name


@lru_cache(maxsize=4096)
def declaration(name: str, types: tuple[Type, ...], returns: Type) -> tuple[str, str]:
    """A call's extension and signature. It is standard only for the types where the meaning is the same."""
    standard, extension = _STANDARD.get(name, (name, ""))
    standard = "negate" if name == "-" and len(types) == 1 else standard
    if extension == _ARITHMETIC:
        # NaN is the largest value in DuckDB's min and max, and its sums of integers are wider.
        plain = INT64S if name in ("min", "max", "%") else INT64S | FLOATS
        if returns.id in _SHORT and returns.id in plain and all(type_ == returns for type_ in types):
            return f"extension:io.substrait:{extension}", f"{standard}:{'_'.join([_SHORT[returns.id]] * len(types))}"
    elif extension == "functions_boolean":
        return f"extension:io.substrait:{extension}", f"{standard}:bool"
    elif extension and (len(types) < 2 or name == "coalesce" or types[0].id in SCALARS - FLOATS):
        arguments = ["any"] * (1 if name == "coalesce" else len(types))
        return f"extension:io.substrait:{extension}", f"{standard}:{'_'.join(arguments)}"
    return OUR_URN, f"{standard}:any"


def duckdb_name(signature: str) -> str:
    name = signature.rpartition(":")[0]
    return "count_star" if signature == "count:" else _DUCKDB.get(name, name)


_SORT = algebra.SortField
DIRECTIONS = {
    (False, True): _SORT.SORT_DIRECTION_ASC_NULLS_FIRST,
    (False, False): _SORT.SORT_DIRECTION_ASC_NULLS_LAST,
    (True, True): _SORT.SORT_DIRECTION_DESC_NULLS_FIRST,
    (True, False): _SORT.SORT_DIRECTION_DESC_NULLS_LAST,
}
_JOIN = algebra.JoinRel
JOIN_TYPES = {
    "inner": _JOIN.JOIN_TYPE_INNER,
    "left": _JOIN.JOIN_TYPE_LEFT,
    "right": _JOIN.JOIN_TYPE_RIGHT,
    "full": _JOIN.JOIN_TYPE_OUTER,
    "semi": _JOIN.JOIN_TYPE_LEFT_SEMI,
    "anti": _JOIN.JOIN_TYPE_LEFT_ANTI,
    "single": _JOIN.JOIN_TYPE_LEFT_SINGLE,
    "mark": _JOIN.JOIN_TYPE_LEFT_MARK,
}
_SET = algebra.SetRel
SET_OPERATIONS = {
    ("union", False): _SET.SET_OP_UNION_ALL,
    ("union", True): _SET.SET_OP_UNION_DISTINCT,
    ("except", False): _SET.SET_OP_MINUS_PRIMARY_ALL,
    ("except", True): _SET.SET_OP_MINUS_PRIMARY,
    ("intersect", False): _SET.SET_OP_INTERSECTION_MULTISET_ALL,
    ("intersect", True): _SET.SET_OP_INTERSECTION_MULTISET,
}
