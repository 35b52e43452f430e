"""Lowers DuckDB's bound expressions."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from transpiler.binding import nodes
from transpiler.binding.connection import PLAN_OFFSET, SealedConnection
from transpiler.binding.statement import Span
from transpiler.binding.values import from_plan
from transpiler.errors import TranspilationError
from transpiler.ir.expressions import (
    NOT_DISTINCT,
    Call,
    Column,
    Constant,
    Expression,
    Lambda,
    SortKey,
    columns_in,
)
from transpiler.lowering import list_order
from transpiler.lowering.constants import evaluate, quick_call, quick_cast
from transpiler.lowering.foreign_types import without_foreign_type
from transpiler.lowering.lowered import no_order
from transpiler.registry import FUNCTIONS, find
from transpiler.types import BIGINT, BOOLEAN, TIMESTAMPTZ, VARCHAR, Type

Scope = Sequence[Expression]
"""What each position stands for."""

COMPARISONS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "!=",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
    "COMPARE_DISTINCT_FROM": "IS DISTINCT FROM",
    "COMPARE_NOT_DISTINCT_FROM": NOT_DISTINCT,
}
OPERATORS = {
    "CONJUNCTION_AND": "and",
    "CONJUNCTION_OR": "or",
    "OPERATOR_NOT": "not",
    "OPERATOR_IS_NULL": "is_null",
    "OPERATOR_IS_NOT_NULL": "is_not_null",
    "OPERATOR_COALESCE": "coalesce",
    "COMPARE_IN": "in",
    "COMPARE_NOT_IN": "not in",
}


class _Unevaluated(Call):
    """A call on constants. Only the outermost one is evaluated, in one visit to DuckDB."""


class ExpressionLowering:
    def __init__(self, connection: SealedConnection, time_zone: str, parameters: list[tuple[range, str]]) -> None:
        self.connection = connection
        self.time_zone = time_zone
        self.folded: dict[str, None] = {}
        """Functions that were evaluated, and so are not in the plan."""
        self.places: dict[str, Span] = {}
        self.unordered: set[Column] = set()
        """Lists that were gathered in no order, which only a function that ignores their order may read."""
        self._parameters = parameters

    def lower(self, node: nodes.Expression, scope: Scope) -> Expression:
        return self._settled(self._lower(node, scope))

    def lower_all(self, children: Sequence[nodes.Expression], scope: Scope) -> tuple[Expression, ...]:
        return self._all_settled([self._lower(child, scope) for child in children])

    def sort_keys(self, orders: Sequence[nodes.Order], scope: Scope) -> tuple[SortKey, ...]:
        return tuple(
            SortKey(self.lower(order.expression, scope), order.type == "DESCENDING", order.null_order == "NULLS FIRST")
            for order in orders
        )

    def value(self, node: nodes.Value) -> Constant:
        type_ = nodes.read_type(node.type)
        return Constant(type_, from_plan(node.value, type_))

    def _lower(self, node: nodes.Expression, scope: Scope, any_order: bool = False) -> Expression:
        """`any_order` says that the value is a list whose order is not read."""
        if isinstance(node, nodes.Function):
            return self._function(node, scope, any_order)
        if isinstance(node, (nodes.Ref, nodes.ColumnRef)):
            column = scope[node.index if isinstance(node, nodes.Ref) else node.position]
            if column in self.unordered and not any_order:
                raise no_order("list", "add ORDER BY inside list()")
            return column
        if isinstance(node, nodes.Constant):
            constant = self.value(node.value)
            if self._parameters:
                after = bisect_right(self._parameters, node.query_location, key=lambda place: place[0].start)
                place, name = self._parameters[after - 1]
                constant.parameter = name if node.query_location in place else None
            return constant
        if isinstance(node, nodes.Case):
            parts = [part for check in node.case_checks for part in (check.when_expr, check.then_expr)]
            args = [self._lower(part, scope) for part in (*parts, node.else_expr)]
            return self._call("case", args, nodes.read_type(node.return_type))
        if isinstance(node, nodes.Lambda) or node.type not in OPERATORS:
            raise TranspilationError(node.type, "It has no translation that is proven to give DuckDB's answer.")
        args = [self._lower(child, scope) for child in node.children]
        if node.type == "COMPARE_NOT_IN":
            return self._call("not", [self._call("in", args, BOOLEAN)], BOOLEAN)
        type_ = nodes.read_type(node.return_type) if isinstance(node, nodes.Operator) else BOOLEAN
        return self._call(OPERATORS[node.type], args, type_)

    def _function(self, node: nodes.Function, scope: Scope, any_order: bool) -> Expression:
        assert node.qname
        name, type_ = COMPARISONS.get(node.type) or node.qname.path[-1].lower(), nodes.read_type(node.return_type)
        if rewritten := without_foreign_type(name, node, type_, partial(self.lower, scope=scope), self._call):
            return rewritten
        if len(node.children) > 1 and isinstance(node.children[1], nodes.Lambda):
            args = self._with_lambda(node.children, node.children[1], scope)
        else:
            ignored = list_order.is_ignored(name, node, any_order)
            args = [self._lower(child, scope, ignored) for child in node.children]
        if name == "__cast":
            if args[0].type == type_:
                return args[0]
            if isinstance(args[0], Constant) and (converted := quick_cast(args[0], type_, self.time_zone)):
                return converted
            name = "try_cast" if node.function_data and node.function_data.try_cast else "cast"
        elif name == "normalized_interval" and node.query_location == nodes.UNSET:
            return args[0]  # the binder's own, before it compares: GoogleSQL compares intervals the same way
        elif name == "age" and len(args) == 1:
            args.insert(0, self._last_midnight(args[0].type))
        elif name == "__between":
            bounds = self._call(">=", args[:2], BOOLEAN), self._call("<=", args[::2], BOOLEAN)
            return self._call("and", bounds, BOOLEAN)
        elif name == "array_extract" and args[0].type.id == "STRUCT":
            name = "struct_extract"
        elif name in ("contains", "list_contains") and args[0].type.id == "LIST" and _is_constant(args[0]):
            name = "in_list" if not _is_constant(args[1]) else name
        if any(node.named_arguments) and name not in ("struct_pack", "struct_insert"):
            raise TranspilationError(name, "Named arguments are not translated.", hint="pass them by position")
        if node.query_location != nodes.UNSET:
            start = node.query_location - PLAN_OFFSET
            canonical = FUNCTIONS[name].name if name in FUNCTIONS else name
            self.places.setdefault(canonical, (start, start + node.query_location_length))
        return self._call(name, args, type_)

    def _last_midnight(self, type_: Type) -> Expression:
        """What age() counts to. For a timestamp without a zone it is UTC's."""
        now = self._call("now", [], TIMESTAMPTZ)
        if type_ != TIMESTAMPTZ:
            now = self._call("timezone", [Constant(VARCHAR, "UTC"), now], type_)
        return self._call("date_trunc", [Constant(VARCHAR, "day"), now], type_)

    def _with_lambda(self, children: list[nodes.Expression], node: nodes.Lambda, scope: Scope) -> list[Expression]:
        """The body sees its parameters in reverse, then the captures, which DuckDB appends to the arguments."""
        source = self._lower(children[0], scope)
        if source.type.id != "LIST":
            raise TranspilationError("Lambda", "It is translated over lists only.")
        parameters = (Column("", source.type.element), Column("", BIGINT))[: node.parameter_count]
        if len(parameters) < node.parameter_count:
            raise TranspilationError("Lambda", "It is translated with an element and its position only.")
        inner = [*reversed(parameters), *self.lower_all(children[2:], scope)]
        return [source, Lambda(parameters, self.lower(node.lambda_expr, inner))]

    def _call(self, name: str, args: Sequence[Expression], type_: Type) -> Expression:
        function = find(name)
        if function.folds and all(map(_is_constant, args)):
            self.folded[function.name] = None
            call = _Unevaluated(name, tuple(args), type_)
            return quick_call(call) or call
        return Call(function.name, self._all_settled(args), type_)

    def _all_settled(self, args: Sequence[Expression]) -> tuple[Expression, ...]:
        """Constants of one type, as in a long IN list, are evaluated together."""
        if _Unevaluated not in map(type, args):
            return tuple(args)
        pending: defaultdict[Type, list[Call]] = defaultdict(list)
        for arg in args:
            if type(arg) is _Unevaluated:
                pending[arg.type].append(arg)
        values = {
            call: value
            for calls in pending.values()
            for call, value in zip(calls, evaluate(calls, self.connection, self.time_zone), strict=True)
        }
        return tuple(values[arg] if type(arg) is _Unevaluated else arg for arg in args)

    def _settled(self, node: Expression) -> Expression:
        return evaluate([node], self.connection, self.time_zone)[0] if type(node) is _Unevaluated else node


def _is_constant(node: Expression) -> bool:
    return isinstance(node, (Constant, _Unevaluated)) or (isinstance(node, Lambda) and not columns_in([node]))
