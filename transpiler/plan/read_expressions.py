"""Reads Substrait expressions. Whatever the writer would not write is refused."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from google.protobuf.message import Message
from substrait import algebra_pb2 as algebra
from substrait import plan_pb2

from transpiler.errors import TranspilationError
from transpiler.ir.expressions import (
    Bound,
    Call,
    Column,
    Constant,
    Expression,
    Frame,
    Lambda,
    Measure,
    SortKey,
    WindowCall,
    integer,
)
from transpiler.plan.types import read_literal, read_type
from transpiler.plan.vocabulary import DIRECTIONS, duckdb_name
from transpiler.types import BOOLEAN

_SORTS = {direction: flags for flags, direction in DIRECTIONS.items()}
_AGGREGATION = {"function_reference", "arguments", "output_type", "phase", "invocation", "sorts"}
_WINDOW = _AGGREGATION | {"options", "partitions", "bounds_type", "lower_bound", "upper_bound"}


def unknown(what: str) -> TranspilationError:
    return TranspilationError(what, "This part of a Substrait plan is not on the whitelist.")


def expect_only(message: Message, fields: set[str]) -> None:
    """A field left unread would be a wrong answer."""
    for field, _ in message.ListFields():
        if field.name not in fields:
            raise unknown(f"{message.DESCRIPTOR.name}.{field.name}")


class ExpressionReader:
    def __init__(self, plan: plan_pb2.Plan, parameter_names: list[str]) -> None:
        self.owner = plan.relations[0]
        self.functions: dict[str, None] = {}
        """Every function that was read."""
        declared = [each.extension_function for each in plan.extensions if each.HasField("extension_function")]
        self._names = {each.function_anchor: duckdb_name(each.name) for each in declared}
        self._parameters = {
            each.parameter_anchor: Constant(*read_literal(each.value), name)
            for each, name in zip(plan.parameter_bindings, parameter_names, strict=True)
        }
        self._lambdas: list[tuple[Column, ...]] = []

    def read(self, message: algebra.Expression, layout: Sequence[Column]) -> Expression:
        match kind := message.WhichOneof("rex_type"):
            case "selection":
                return self._column(message.selection, layout)
            case "literal":
                return Constant(*read_literal(message.literal))
            case "scalar_function":
                function = message.scalar_function
                if function.options:
                    raise unknown("ScalarFunction.options")
                return Call(self._name(function), self._arguments(function, layout), read_type(function.output_type))
            case "cast":
                cast = message.cast
                name = "try_cast" if cast.failure_behavior == cast.FAILURE_BEHAVIOR_RETURN_NULL else "cast"
                self.functions[name] = None
                return Call(name, (self.read(cast.input, layout),), read_type(cast.type))
            case "if_then":
                parts = [part for clause in message.if_then.ifs for part in (getattr(clause, "if"), clause.then)]
                args = self.read_all([*parts, getattr(message.if_then, "else")], layout)
                self.functions["case"] = None
                return Call("case", args, args[-1].type)
            case "singular_or_list":
                self.functions["in"] = None
                body = message.singular_or_list
                return Call("in", self.read_all([body.value, *body.options], layout), BOOLEAN)
            case "dynamic_parameter":
                return self._parameters[message.dynamic_parameter.parameter_reference]
            case "detached_expression_ordinal":
                return self.read(self.owner.detached_expressions[message.detached_expression_ordinal], layout)
            case "lambda":
                function = getattr(message, "lambda")
                self._lambdas.append(tuple(Column("", read_type(each)) for each in function.parameters.types))
                result = self.read(function.body, layout)
                return Lambda(self._lambdas.pop(), result)
        raise unknown(f"Expression.{kind}")

    def read_all(self, messages: Iterable[algebra.Expression], layout: Sequence[Column]) -> tuple[Expression, ...]:
        return tuple([self.read(message, layout) for message in messages])

    def sorts(self, fields: Iterable[algebra.SortField], layout: Sequence[Column]) -> tuple[SortKey, ...]:
        return tuple([SortKey(self.read(field.expr, layout), *_SORTS[field.direction]) for field in fields])

    def measure(self, message: algebra.AggregateRel.Measure, layout: Sequence[Column]) -> Measure:
        expect_only(message.measure, _AGGREGATION)
        measure = self._aggregation(message.measure, layout)
        measure.order = self.sorts(message.measure.sorts, layout)
        measure.filter = self.read(message.filter, layout) if message.HasField("filter") else None
        return measure

    def window(self, message: algebra.Expression.WindowFunction, layout: Sequence[Column]) -> WindowCall:
        expect_only(message, _WINDOW)
        measure = self._aggregation(message, layout)
        options = {option.name: list(option.preference) for option in message.options}
        args = list(measure.args)
        directions = reversed(options.pop("order", []))
        measure.order = tuple([SortKey(args.pop(), *_SORTS[int(each)]) for each in directions][::-1])
        measure.filter = args.pop() if options.pop("filter", None) else None
        measure.args = tuple(args)
        by_range = message.bounds_type == message.BOUNDS_TYPE_RANGE
        frame = Frame(
            "groups" if options.pop("bounds", None) else "range" if by_range else "rows",
            self._bound(message.lower_bound, "preceding"),
            self._bound(message.upper_bound, "following"),
        )
        call = WindowCall(measure, self.read_all(message.partitions, layout), self.sorts(message.sorts, layout), frame)
        call.ignore_nulls, call.exclude = bool(options.pop("nulls", None)), "".join(options.pop("exclude", ()))
        if options:
            raise unknown("WindowFunction.options")
        return call

    def _bound(self, message: algebra.Expression.WindowFunction.Bound, end: Literal["preceding", "following"]) -> Bound:
        kind = message.WhichOneof("kind")
        if kind == "preceding" or kind == "following":
            side = getattr(message, kind)
            offset = Constant(*read_literal(side.offset_expr.literal)) if side.HasField("offset_expr") else None
            return Bound(kind, offset or integer(side.offset))
        return Bound("current" if kind == "current_row" else end)

    def _aggregation(self, message: Any, layout: Sequence[Column]) -> Measure:
        if message.phase != algebra.AGGREGATION_PHASE_INITIAL_TO_RESULT:
            raise unknown("AggregateFunction.phase")
        distinct = message.invocation == algebra.AggregateFunction.AGGREGATION_INVOCATION_DISTINCT
        return Measure(self._name(message), self._arguments(message, layout), read_type(message.output_type), distinct)

    def _name(self, function: Any) -> str:
        name = self._names[function.function_reference]
        self.functions[name] = None
        return name

    def _arguments(self, function: Any, layout: Sequence[Column]) -> tuple[Expression, ...]:
        return tuple([self.read(argument.value, layout) for argument in function.arguments])

    def _column(self, reference: algebra.Expression.FieldReference, layout: Sequence[Column]) -> Column:
        root, field = reference.WhichOneof("root_type"), reference.direct_reference.struct_field
        if root == "lambda_parameter_reference":
            layout = self._lambdas[-1 - reference.lambda_parameter_reference.steps_out]
        elif root != "root_reference" or field.HasField("child") or reference.HasField("masked_reference"):
            raise unknown("FieldReference")
        return layout[int(field.field)]
