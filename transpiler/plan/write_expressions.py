"""Writes expressions into Substrait messages, in place: protobuf's constructors copy by parsing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from substrait import algebra_pb2 as algebra
from substrait import plan_pb2

from transpiler.ir.expressions import Bound, Call, Column, Constant, Expression, Lambda, Measure, SortKey, WindowCall
from transpiler.plan.types import type_message, write_literal
from transpiler.plan.vocabulary import DIRECTIONS, declaration
from transpiler.types import Type

Positions = Mapping[Column, int]
_NESTED_CALLS = 14
"""Protobuf parses 100 levels of messages and a call takes three, so deeper ones are stored beside the relation."""
_FUNCTION = algebra.AggregateFunction
_WINDOW = algebra.Expression.WindowFunction


@lru_cache(maxsize=4096)
def _field(position: int) -> algebra.Expression:
    message = algebra.Expression()
    message.selection.direct_reference.struct_field.field = position
    message.selection.root_reference.SetInParent()
    return message


class ExpressionWriter:
    def __init__(self, plan: plan_pb2.Plan) -> None:
        self._plan = plan
        self.owner = plan_pb2.PlanRel()
        """The top-level relation being written, which holds the detached expressions."""
        self.parameter_names: list[str] = []
        self._anchors: dict[tuple[str, str], int] = {}
        self._urns: dict[str, int] = {}
        self._lambdas: list[tuple[Column, ...]] = []

    def urn(self, name: str) -> int:
        if name not in self._urns:
            self._urns[name] = len(self._urns) + 1
            self._plan.extension_urns.add(extension_urn_anchor=self._urns[name], urn=name)
        return self._urns[name]

    def write(self, target: algebra.Expression, node: Expression, positions: Positions, depth: int = 0) -> None:
        if isinstance(node, Column):
            if node in positions:
                target.CopyFrom(_field(positions[node]))
            else:
                self._lambda_parameter(target.selection, node)
        elif isinstance(node, Constant):
            self._constant(target, node)
        elif depth >= _NESTED_CALLS:
            target.detached_expression_ordinal = len(self.owner.detached_expressions)
            self.write(self.owner.detached_expressions.add(), node, positions)
        elif isinstance(node, Lambda):
            body = getattr(target, "lambda")
            body.parameters.types.extend(type_message(column.type) for column in node.parameters)
            self._lambdas.append(node.parameters)
            self.write(body.body, node.body, positions, depth + 1)
            self._lambdas.pop()
        else:
            self._call(target, node, positions, depth + 1)

    def sorts(self, target: Any, keys: Iterable[SortKey], positions: Positions) -> None:
        for key in keys:
            field = target.add(direction=DIRECTIONS[key.descending, key.nulls_first])
            self.write(field.expr, key.expression, positions)

    def measure(self, target: algebra.AggregateRel.Measure, measure: Measure, positions: Positions) -> None:
        self._aggregation(target.measure, measure, positions)
        self.sorts(target.measure.sorts, measure.order, positions)
        if measure.filter:
            self.write(target.filter, measure.filter, positions)

    def window(self, expression: algebra.Expression, call: WindowCall, positions: Positions) -> None:
        """Substrait's window calls have no FILTER or inner order: options name them, as trailing arguments."""
        target, measure = expression.window_function, call.measure
        self._aggregation(target, measure, positions)
        for extra in measure.operands()[len(measure.args) :]:
            self.write(target.arguments.add().value, extra, positions)
        options = {
            "filter": ["TRUE"] * bool(measure.filter),
            "order": [str(DIRECTIONS[key.descending, key.nulls_first]) for key in measure.order],
            "nulls": ["IGNORE"] * call.ignore_nulls,
            "exclude": [call.exclude] * bool(call.exclude),
            "bounds": ["GROUPS"] * (call.frame.unit == "groups"),
        }
        for name, preference in options.items():
            if preference:
                target.options.add(name=name, preference=preference)
        for key in call.partition:
            self.write(target.partitions.add(), key, positions)
        self.sorts(target.sorts, call.order, positions)
        target.bounds_type = _WINDOW.BOUNDS_TYPE_RANGE if call.frame.unit == "range" else _WINDOW.BOUNDS_TYPE_ROWS
        self._bound(target.lower_bound, call.frame.start)
        self._bound(target.upper_bound, call.frame.end)

    def _bound(self, target: algebra.Expression.WindowFunction.Bound, bound: Bound) -> None:
        if bound.offset:
            write_literal(getattr(target, bound.side).offset_expr.literal, bound.offset.type, bound.offset.value)
        else:
            (target.current_row if bound.side == "current" else target.unbounded).SetInParent()

    def _aggregation(self, target: Any, measure: Measure, positions: Positions) -> None:
        self._function(target, measure.name, measure.args, measure.type, positions, 1)
        target.phase = algebra.AGGREGATION_PHASE_INITIAL_TO_RESULT
        distinct, every = _FUNCTION.AGGREGATION_INVOCATION_DISTINCT, _FUNCTION.AGGREGATION_INVOCATION_ALL
        target.invocation = distinct if measure.distinct else every

    def _call(self, target: algebra.Expression, call: Call, positions: Positions, depth: int) -> None:
        if call.name in ("cast", "try_cast"):
            cast = target.cast
            cast.type.CopyFrom(type_message(call.type))
            safe = call.name == "try_cast"
            cast.failure_behavior = cast.FAILURE_BEHAVIOR_RETURN_NULL if safe else cast.FAILURE_BEHAVIOR_THROW_EXCEPTION
            self.write(cast.input, call.args[0], positions, depth)
        elif call.name == "case":
            for when, then in zip(call.args[::2], call.args[1::2], strict=False):
                clause = target.if_then.ifs.add()
                self.write(getattr(clause, "if"), when, positions, depth)
                self.write(clause.then, then, positions, depth)
            self.write(getattr(target.if_then, "else"), call.args[-1], positions, depth)
        elif call.name == "in":
            self.write(target.singular_or_list.value, call.args[0], positions, depth)
            options = target.singular_or_list.options
            for option in call.args[1:]:
                self.write(options.add(), option, positions, depth)
        else:
            self._function(target.scalar_function, call.name, call.args, call.type, positions, depth)

    def _function(
        self, target: Any, name: str, args: Sequence[Expression], returns: Type, positions: Positions, depth: int
    ) -> None:
        key = declaration(name, tuple([arg.type for arg in args]), returns)
        if key not in self._anchors:
            self._anchors[key] = len(self._anchors) + 1
            declared = self._plan.extensions.add().extension_function
            declared.extension_urn_reference, declared.name = self.urn(key[0]), key[1]
            declared.function_anchor = self._anchors[key]
        target.function_reference = self._anchors[key]
        target.output_type.CopyFrom(type_message(returns))
        arguments = target.arguments
        for arg in args:
            self.write(arguments.add().value, arg, positions, depth)

    def _constant(self, target: algebra.Expression, constant: Constant) -> None:
        if constant.parameter is None:
            write_literal(target.literal, constant.type, constant.value)
            return
        self.parameter_names.append(constant.parameter)
        anchor = target.dynamic_parameter.parameter_reference = len(self.parameter_names)
        target.dynamic_parameter.type.CopyFrom(type_message(constant.type))
        write_literal(self._plan.parameter_bindings.add(parameter_anchor=anchor).value, constant.type, constant.value)

    def _lambda_parameter(self, target: algebra.Expression.FieldReference, column: Column) -> None:
        steps, parameters = next((i, each) for i, each in enumerate(reversed(self._lambdas)) if column in each)
        target.lambda_parameter_reference.steps_out = steps
        target.direct_reference.struct_field.field = parameters.index(column)
