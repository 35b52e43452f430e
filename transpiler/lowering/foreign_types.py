"""Maps and nanoseconds, which BigQuery cannot hold. One that is read where it is made need never exist."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from transpiler.binding import nodes
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import Constant, Expression, integer
from transpiler.types import BIGINT, INTEGER, TIMESTAMP, Type, list_of

_Lower = Callable[[nodes.Expression], Expression]
_MakeCall = Callable[[str, Sequence[Expression], Type], Expression]
_COARSER = {"TIMESTAMP", "TIMESTAMPTZ", "DATE", "TIME"}
_CLOCK_PARTS = {"hour", "minute", "second", "millisecond", "microsecond", "epoch", "epoch_us"}


def without_foreign_type(
    name: str, node: nodes.Function, type_: Type, lower: _Lower, call: _MakeCall
) -> Expression | None:
    """None unless the call reads such a value."""
    drops_nanoseconds = type_.id in _COARSER if name == "__cast" else name in _CLOCK_PARTS
    if drops_nanoseconds and (count := _arguments_of("make_timestamp_ns", node.children[0])):
        return _from_nanoseconds(name, lower(count[0]), type_, call)
    if name == "map_extract_value":
        made, key = node.children
        # The binder casts the map to the type of the key that is looked up.
        if entries := _arguments_of("map", (_arguments_of("__cast", made) or [made])[0]):
            return _look_up(lower(entries[0]), lower(entries[1]), lower(key), type_, call)
    return None


def _arguments_of(name: str, node: nodes.Expression) -> list[nodes.Expression]:
    """Empty unless the node is a call of that function."""
    if isinstance(node, nodes.Function) and node.qname and node.qname.path[-1].lower() == name:
        return node.children
    return []


def _from_nanoseconds(name: str, count: Expression, type_: Type, call: _MakeCall) -> Expression:
    """A cast rounds half away from zero, but a part rounds down."""
    whole, rest = (call(operator, [count, integer(1000)], BIGINT) for operator in ("//", "%"))
    if name == "__cast":
        carried = call("//", [rest, integer(500)], BIGINT)
    else:
        carried = call("//", [call("-", [rest, integer(999)], BIGINT), integer(1000)], BIGINT)
    moment = call("make_timestamp", [call("+", [whole, carried], BIGINT)], TIMESTAMP)
    return moment if type_ == TIMESTAMP else call("cast" if name == "__cast" else name, [moment], type_)


def _look_up(keys: Expression, values: Expression, key: Expression, type_: Type, call: _MakeCall) -> Expression:
    if not isinstance(keys, Constant) or values.type.element != type_:
        raise TranspilationError("map", "A lookup is translated for constant keys, and values that are not cast.")
    searched = keys if keys.type.element == key.type else call("cast", [keys], list_of(key.type))
    position = call("cast", [call("list_position", [searched, key], INTEGER)], BIGINT)
    return call("list_extract", [values, position], type_)
