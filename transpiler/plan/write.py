"""Writes relations as a Substrait plan."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from google.protobuf.wrappers_pb2 import BytesValue
from substrait import algebra_pb2 as algebra
from substrait import plan_pb2, type_pb2

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, SortKey, all_of, integer
from transpiler.plan import vocabulary
from transpiler.plan.types import USER_TYPES, type_message
from transpiler.plan.write_expressions import ExpressionWriter

_NESTED_RELATIONS = 14
"""Protobuf parses 100 levels of messages, so deeper relations become top-level ones that are referred to."""
Layout = list[Column]


class Notes(msgspec.Struct, forbid_unknown_fields=True):
    """What the plan says beyond its relations."""

    time_zone: str
    encode: bool
    constructs: list[str]
    """What the query's text holds: binding leaves no trace of a macro or an unused CTE."""
    functions: list[str]
    """Functions that were evaluated as constants."""
    stored: list[tuple[str, ...]] = []
    """The tables that earlier jobs made."""
    partitions: dict[str, str] = {}
    """The partition column of each table that has one, by its path."""
    parameters: list[str] = []


@cache
def _header() -> plan_pb2.Plan:
    plan = plan_pb2.Plan()
    plan.version.minor_number, plan.version.producer = 106, "duckbq"
    for anchor, name in USER_TYPES.items():
        declared = plan.extensions.add().extension_type
        declared.extension_urn_reference, declared.type_anchor, declared.name = 1, anchor, name
    return plan


def write_plan(root: rel.Root, notes: Notes) -> plan_pb2.Plan:
    plan = plan_pb2.Plan()
    plan.CopyFrom(_header())
    writer = _Writer(plan, root)
    top = writer.expressions.owner = plan.relations.add()
    top.root.names.extend(root.names)
    project = top.root.input.project
    _select(project, writer.sorted(project.input, root.relation, root.order, 1), root.columns)
    reads = [node for node in root.nodes if isinstance(node, rel.Read)]
    notes.stored = [read.path for read in reads if read.stored]
    notes.partitions = {".".join(read.path): read.partition for read in reads if read.partition}
    notes.parameters = writer.expressions.parameter_names
    plan.advanced_extensions.optimization.add().Pack(BytesValue(value=msgspec.json.encode(notes)))
    return plan


def _positions(layout: Layout) -> dict[Column, int]:
    return {column: index for index, column in enumerate(layout)}


def _select(project: algebra.ProjectRel, layout: Layout, columns: Sequence[Column]) -> None:
    positions = _positions(layout)
    project.common.emit.SetInParent()
    project.common.emit.output_mapping.extend([positions[column] for column in columns])


def _named(message: Any, layout: Layout) -> Layout:
    message.common.hint.output_names.extend([column.name for column in layout])
    return layout


class _Writer:
    def __init__(self, plan: plan_pb2.Plan, root: rel.Root) -> None:
        self._references = rel.reference_counts(root.nodes)
        self._plan = plan
        self.expressions = ExpressionWriter(plan)
        self.expressions.urn(vocabulary.OUR_URN)
        self._ordinals: dict[rel.Shared, int] = {}
        self._recursing: list[rel.Shared] = []

    def sorted(self, target: algebra.Rel, node: rel.Relation, order: Sequence[SortKey], depth: int) -> Layout:
        if not order:
            return self.write(target, node, depth)
        layout = self.write(target.sort.input, node, depth + 1)
        self.expressions.sorts(target.sort.sorts, order, _positions(layout))
        return layout

    def write(self, target: algebra.Rel, node: rel.Relation, depth: int) -> Layout:
        if depth >= _NESTED_RELATIONS and not self._recursing:
            target.reference.subtree_ordinal = len(self._plan.relations)
            outer, self.expressions.owner = self.expressions.owner, self._plan.relations.add()
            layout = self.write(self.expressions.owner.rel, node, 0)
            self.expressions.owner = outer
            return layout
        depth += 1
        match node:
            case rel.Extend() | rel.Window():
                return self._project(target.project, node, depth)
            case rel.Read():
                target.read.named_table.names.extend(node.path)
                return self._schema(target.read.base_schema, node.columns)
            case rel.Filter():
                layout = self.write(target.filter.input, node.input, depth)
                self.expressions.write(target.filter.condition, all_of(node.conditions), _positions(layout))
                return layout
            case rel.Aggregate():
                return self._aggregate(target.aggregate, node, depth)
            case rel.Join():
                return self._join(target, node, depth)
            case rel.Fetch():
                if node.count is not None:
                    self.expressions.write(target.fetch.count_expr, integer(node.count), {})
                self.expressions.write(target.fetch.offset_expr, integer(node.offset), {})
                return self.sorted(target.fetch.input, node.input, node.order, depth)
            case rel.Values():
                target.read.virtual_table.SetInParent()
                for row in node.rows:
                    fields = target.read.virtual_table.expressions.add().fields
                    for item in row:
                        self.expressions.write(fields.add(), item, {})
                return self._schema(target.read.base_schema, node.columns)
            case rel.SetOperation():
                target.set.op = vocabulary.SET_OPERATIONS[node.kind, node.distinct]
                for branch in node.branches:
                    self._branch(target.set.inputs.add(), branch, depth)
                return _named(target.set, node.columns)
            case rel.Unnest():
                return self._unnest(target.extension_single, node, depth)
        return self._reference(target, node, depth)

    def _schema(self, target: type_pb2.NamedStruct, columns: Layout) -> Layout:
        target.names.extend([column.name for column in columns])
        target.struct.nullability = type_pb2.Type.NULLABILITY_REQUIRED
        target.struct.types.extend([type_message(column.type, column.nullable) for column in columns])
        return columns

    def _branch(self, target: algebra.Rel, branch: rel.Branch, depth: int) -> None:
        _select(target.project, self.write(target.project.input, branch.relation, depth + 1), branch.columns)

    def _project(self, target: algebra.ProjectRel, node: rel.Extend | rel.Window, depth: int) -> Layout:
        layout = self.write(target.input, node.input, depth)
        positions, expressions = _positions(layout), target.expressions
        if isinstance(node, rel.Window):
            for call in node.items.values():
                self.expressions.window(expressions.add(), call, positions)
        else:
            for item in node.items.values():
                self.expressions.write(expressions.add(), item, positions)
        return _named(target, [*layout, *node.items])

    def _aggregate(self, target: algebra.AggregateRel, node: rel.Aggregate, depth: int) -> Layout:
        positions = _positions(self.write(target.input, node.input, depth))
        for key in node.groups.values():
            self.expressions.write(target.grouping_expressions.add(), key, positions)
        sets = node.sets or [list(range(len(node.groups)))]
        for each in sets:
            target.groupings.add(expression_references=each)
        for measure in node.measures.values():
            self.expressions.measure(target.measures.add(), measure, positions)
        layout = [*node.groups, *node.measures]
        if len(sets) > 1:  # leaves out the set's number, which Substrait appends
            target.common.emit.SetInParent()
            target.common.emit.output_mapping.extend(range(len(layout)))
        return _named(target, layout)

    def _join(self, target: algebra.Rel, node: rel.Join, depth: int) -> Layout:
        if node.kind == "inner" and not node.conditions:
            return self.write(target.cross.left, node.left, depth) + self.write(target.cross.right, node.right, depth)
        if node.asof is None:
            join, sides = target.join, (target.join.left, target.join.right)
        else:
            join, sides = algebra.JoinRel(), (target.extension_multi.inputs.add(), target.extension_multi.inputs.add())
        left = self.write(sides[0], node.left, depth)
        right = self.sorted(sides[1], node.right, node.asof or (), depth)
        join.type = vocabulary.JOIN_TYPES[node.kind]
        self.expressions.write(join.expression, all_of(node.conditions), _positions(left + right))
        if node.asof is not None:
            detail = target.extension_multi.detail
            detail.type_url, detail.value = vocabulary.ASOF, join.SerializeToString()
        return [*left, node.mark] if node.mark else left if node.kind in ("semi", "anti") else left + right

    def _unnest(self, target: algebra.ExtensionSingleRel, node: rel.Unnest, depth: int) -> Layout:
        """Its detail is a join with no sides, whose expression is the list."""
        layout = self.write(target.input, node.input, depth)
        detail = algebra.JoinRel(type=vocabulary.JOIN_TYPES["left" if node.keep_empty else "inner"])
        self.expressions.write(detail.expression, node.source, _positions(layout))
        target.detail.type_url, target.detail.value = vocabulary.UNNEST, detail.SerializeToString()
        return _named(target, [*layout, node.element, node.offset])

    def _reference(self, target: algebra.Rel, node: rel.Reference, depth: int) -> Layout:
        shared = node.shared
        if shared in self._recursing:
            target.extension_leaf.detail.type_url = vocabulary.PREVIOUS
        elif self._references[shared] == 1 and not shared.is_domain:
            self._branch(target, shared.body, depth)
        else:
            if shared not in self._ordinals:
                self._define(shared)
            target.reference.subtree_ordinal = self._ordinals[shared]
        return list(node.columns)

    def _define(self, shared: rel.Shared) -> None:
        self._ordinals[shared] = len(self._plan.relations)
        outer, self.expressions.owner = self.expressions.owner, self._plan.relations.add()
        target = self.expressions.owner.rel
        if shared.step:
            target.extension_multi.detail.type_url = vocabulary.RECURSIVE
            target.extension_multi.common.hint.alias = shared.name
            self._branch(target.extension_multi.inputs.add(), shared.body, 1)
            self._recursing.append(shared)
            self._branch(target.extension_multi.inputs.add(), shared.step, 1)
            self._recursing.pop()
        else:
            target.project.common.hint.alias = shared.name
            self._branch(target, shared.body, 0)
        self.expressions.owner = outer
