"""Lists whose order BigQuery cannot reproduce. They are allowed where nothing reads it, as in list_sort(list(x))."""

from __future__ import annotations

from transpiler.binding import nodes
from transpiler.errors import TranspilationError
from transpiler.registry import FUNCTIONS

_HASHED = {"list_distinct", "list_intersect"}
_BLIND = _HASHED | {
    *("list_sort", "list_reverse_sort", "length", "array_length", "list_unique"),
    *("contains", "list_contains", "list_has_any", "list_has_all", "<@"),
}
_PASSING = {"__cast", "list_concat", "||"}


def is_ignored(name: str, call: nodes.Function, by_caller: bool) -> bool:
    """Whether the order of the call's list arguments cannot matter, given whether that of its result cannot."""
    name = FUNCTIONS[name].name if name in FUNCTIONS else name
    if name in _HASHED and not by_caller:
        reason = "DuckDB returns the elements in the order of its own hash."
        raise TranspilationError(name, reason, hint=f"sort them: list_sort({name}(...))")
    if name == "list_aggregate" and isinstance(aggregate := call.children[1], nodes.Constant):
        function = FUNCTIONS.get(str(aggregate.value.value).lower())
        return function is not None and function.order == "ignored"
    return name in _BLIND or (by_caller and name in _PASSING and nodes.read_type(call.return_type).id == "LIST")
