"""Reads a Substrait plan into relations, noting each kind that it meets for the policy."""

from __future__ import annotations

from typing import Any

import msgspec
from google.protobuf.wrappers_pb2 import BytesValue
from msgspec import Struct
from substrait import algebra_pb2 as algebra
from substrait import plan_pb2

from transpiler.ir import relations as rel
from transpiler.ir.expressions import Column, Constant, SortKey, conjuncts
from transpiler.plan import vocabulary
from transpiler.plan.read_expressions import ExpressionReader, expect_only, unknown
from transpiler.plan.types import read_nullable_type
from transpiler.plan.write import Notes
from transpiler.types import BIGINT, BOOLEAN

_JOIN_KINDS: dict[int, Any] = {value: kind for kind, value in vocabulary.JOIN_TYPES.items()}
_SET_KINDS: dict[int, Any] = {value: kind for kind, value in vocabulary.SET_OPERATIONS.items()}
_FIELDS = {
    "read": {"common", "base_schema", "named_table", "virtual_table"},
    "filter": {"common", "input", "condition"},
    "project": {"common", "input", "expressions"},
    "aggregate": {"common", "input", "groupings", "measures", "grouping_expressions"},
    "sort": {"common", "input", "sorts"},
    "fetch": {"common", "input", "offset_expr", "count_expr"},
    "cross": {"common", "left", "right"},
    "join": {"common", "left", "right", "expression", "type"},
    "set": {"common", "inputs", "op"},
    "reference": {"subtree_ordinal"},
    "extension_single": {"common", "input", "detail"},
    "extension_multi": {"common", "inputs", "detail"},
    "extension_leaf": {"common", "detail"},
}


class _Part(Struct):
    relation: rel.Relation
    columns: list[Column]
    order: tuple[SortKey, ...] = ()

    def branch(self) -> rel.Branch:
        return rel.Branch(self.relation, self.columns)


def read_plan(plan: plan_pb2.Plan) -> tuple[rel.Root, Notes]:
    """The notes' constructs and functions gain those of the plan itself."""
    packed = BytesValue()
    if len(plan.advanced_extensions.optimization) != 1 or not plan.advanced_extensions.optimization[0].Unpack(packed):
        raise unknown("Plan")
    notes = msgspec.json.decode(packed.value, type=Notes)
    reader = _Reader(plan, ExpressionReader(plan, notes.parameters), notes)
    top = plan.relations[0].root
    part = reader.read(top.input)
    notes.constructs += reader.constructs
    notes.functions += reader.expressions.functions
    return rel.Root(part.relation, part.columns, list(top.names), part.order, notes.time_zone, notes.encode), notes


class _Reader:
    def __init__(self, plan: plan_pb2.Plan, expressions: ExpressionReader, notes: Notes) -> None:
        self._notes = notes
        self._plan = plan
        self.expressions = expressions
        self.constructs: dict[str, None] = {}
        self._shared: dict[int, rel.Shared] = {}
        self._recursing: list[rel.Shared] = []

    def read(self, message: algebra.Rel) -> _Part:
        kind = message.WhichOneof("rel_type") or "Rel"
        if kind not in _FIELDS:
            raise unknown(kind.title().replace("_", "") + "Rel")
        body = getattr(message, kind)
        expect_only(body, _FIELDS[kind])
        part: _Part = getattr(self, f"_{kind}")(body)
        if kind != "reference" and body.HasField("common"):
            common = body.common
            if common.HasField("emit"):
                part.columns = [part.columns[index] for index in common.emit.output_mapping]
            for column, name in zip(part.columns, common.hint.output_names, strict=False):
                column.name = column.name or name
        return part

    def _read(self, message: algebra.ReadRel) -> _Part:
        schema = message.base_schema
        types = [read_nullable_type(each.SerializeToString()) for each in schema.struct.types]
        columns = [Column(name, *type_) for name, type_ in zip(schema.names, types, strict=True)]
        if message.HasField("named_table"):
            self.constructs["Read"] = None
            path = tuple(message.named_table.names)
            partition = self._notes.partitions.get(".".join(path))
            return _Part(rel.Read(path, columns, stored=path in self._notes.stored, partition=partition), columns)
        rows = [list(self.expressions.read_all(row.fields, ())) for row in message.virtual_table.expressions]
        return _Part(rel.Values(columns, rows), columns)

    def _filter(self, message: algebra.FilterRel) -> _Part:
        self.constructs["Filter"] = None
        part = self.read(message.input)
        part.relation = rel.filtered(part.relation, conjuncts(self.expressions.read(message.condition, part.columns)))
        return part

    def _project(self, message: algebra.ProjectRel) -> _Part:
        self.constructs["Project"] = None
        part = self.read(message.input)
        if not (expressions := message.expressions):
            return part
        relation: rel.Window | rel.Extend
        if expressions[0].HasField("window_function"):
            self.constructs["WindowFunction"] = None
            calls = [self.expressions.window(each.window_function, part.columns) for each in expressions]
            relation = rel.Window(part.relation, {Column("", call.measure.type): call for call in calls})
        else:
            items = self.expressions.read_all(expressions, part.columns)
            relation = rel.Extend(part.relation, {Column("", item.type): item for item in items})
        return _Part(relation, [*part.columns, *relation.items], part.order)

    def _aggregate(self, message: algebra.AggregateRel) -> _Part:
        part = self.read(message.input)
        keys = self.expressions.read_all(message.grouping_expressions, part.columns)
        measures = [self.expressions.measure(each, part.columns) for each in message.measures]
        sets = [list(each.expression_references) for each in message.groupings]
        plain = len(sets) <= 1 and all(len(each) == len(keys) for each in sets)
        self.constructs["Aggregate" if plain else "GroupingSets"] = None
        relation = rel.Aggregate(
            part.relation,
            {Column("", key.type): key for key in keys},
            {Column("", measure.type): measure for measure in measures},
            None if plain else sets,
        )
        return _Part(relation, rel.outputs(relation))

    def _sort(self, message: algebra.SortRel) -> _Part:
        self.constructs["Sort"] = None
        part = self.read(message.input)
        part.order = self.expressions.sorts(message.sorts, part.columns)
        if not all(isinstance(key.expression, Column) for key in part.order):
            raise unknown("SortRel.sorts")
        return part

    def _fetch(self, message: algebra.FetchRel) -> _Part:
        self.constructs["Fetch"] = None
        part = self.read(message.input)
        part.relation = rel.Fetch(
            part.relation, part.order, self._number(message, "count_expr"), self._number(message, "offset_expr") or 0
        )
        return part

    def _number(self, message: Any, field: str) -> int | None:
        if not message.HasField(field):
            return None
        if not isinstance(number := self.expressions.read(getattr(message, field), ()), Constant):
            raise unknown(f"FetchRel.{field}")
        return int(number.value)

    def _cross(self, message: algebra.CrossRel) -> _Part:
        self.constructs["Join"] = None
        left, right = self.read(message.left), self.read(message.right)
        return _Part(rel.Join("inner", left.relation, right.relation, []), left.columns + right.columns)

    def _join(self, message: algebra.JoinRel) -> _Part:
        self.constructs["Join"] = None
        return self._joined(message, self.read(message.left), self.read(message.right), None)

    def _joined(self, message: algebra.JoinRel, left: _Part, right: _Part, asof: tuple[SortKey, ...] | None) -> _Part:
        if (kind := _JOIN_KINDS.get(message.type)) is None:
            raise unknown("JoinRel.type")
        conditions = conjuncts(self.expressions.read(message.expression, left.columns + right.columns))
        mark = Column("", BOOLEAN) if kind == "mark" else None
        added = [mark] if mark else [] if kind in ("semi", "anti") else right.columns
        return _Part(rel.Join(kind, left.relation, right.relation, conditions, mark, asof), left.columns + added)

    def _set(self, message: algebra.SetRel) -> _Part:
        self.constructs["SetOperation"] = None
        if message.op not in _SET_KINDS:
            raise unknown("SetRel.op")
        kind, distinct = _SET_KINDS[message.op]
        branches = [self.read(each).branch() for each in message.inputs]
        columns = [Column("", column.type) for column in branches[0].columns]
        return _Part(rel.SetOperation(kind, distinct, branches, columns), list(columns))

    def _reference(self, message: algebra.ReferenceRel) -> _Part:
        ordinal = message.subtree_ordinal
        if ordinal not in self._shared:
            outer, self.expressions.owner = self.expressions.owner, self._plan.relations[ordinal]
            target = self.expressions.owner.rel
            if target.extension_multi.detail.type_url == vocabulary.RECURSIVE:
                self._shared[ordinal] = self._recursive(target.extension_multi)
            elif name := target.project.common.hint.alias:
                self._shared[ordinal] = rel.Shared(name, self.read(target).branch())
            else:  # set apart only for its depth
                part = self.read(target)
                self.expressions.owner = outer
                return part
            self.expressions.owner = outer
        return self._refer(self._shared[ordinal])

    def _refer(self, shared: rel.Shared) -> _Part:
        reference = rel.refer(shared)
        return _Part(reference, list(reference.columns))

    def _recursive(self, message: algebra.ExtensionMultiRel) -> rel.Shared:
        self.constructs["RecursiveCTE"] = None
        base, step = self.read(message.inputs[0]), message.inputs[1]
        items: dict[Column, Any] = {rel.copy_of(column): column for column in base.columns}
        shared = rel.Shared(message.common.hint.alias, rel.Branch(rel.Extend(base.relation, items), list(items)))
        self._recursing.append(shared)
        shared.step = self.read(step).branch()
        return self._recursing.pop()

    def _extension_leaf(self, message: algebra.ExtensionLeafRel) -> _Part:
        if message.detail.type_url != vocabulary.PREVIOUS:
            raise unknown("ExtensionLeafRel")
        return self._refer(self._recursing[-1])

    def _extension_multi(self, message: algebra.ExtensionMultiRel) -> _Part:
        if message.detail.type_url != vocabulary.ASOF:
            raise unknown("ExtensionMultiRel")
        self.constructs["AsOfJoin"] = None
        left, right = map(self.read, message.inputs)
        ties = right.order if message.inputs[1].HasField("sort") else ()
        return self._joined(algebra.JoinRel.FromString(message.detail.value), left, right, ties)

    def _extension_single(self, message: algebra.ExtensionSingleRel) -> _Part:
        if message.detail.type_url != vocabulary.UNNEST:
            raise unknown("ExtensionSingleRel")
        self.constructs["Unnest"] = None
        part, detail = self.read(message.input), algebra.JoinRel.FromString(message.detail.value)
        source = self.expressions.read(detail.expression, part.columns)
        element, offset = Column("", source.type.element), Column("", BIGINT)
        relation = rel.Unnest(part.relation, source, element, offset, detail.type == detail.JOIN_TYPE_LEFT)
        return _Part(relation, [*part.columns, element, offset])
