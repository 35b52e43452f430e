"""Makes a callable from a plan. The plan is flattened into tuples and walked; no code is generated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gateway.checks.graph import EdgeRecord, NodeRecord, PropertyRecord
from gateway.core.errors import BadInputError
from gateway.extractors.casts import CAST_ERRORS, CASTS
from gateway.extractors.plan import EdgePlan, ExtractorPlan, FieldMapping, IdPart, NodePlan
from gateway.extractors.results import Event, StructuredExtractionResult

_ABSENT = object()
_NOTHING: dict[str, Any] = {}
_EVENT, _CONSTANTS = 0, 1

# Each dict that a plan reads from is looked up once an event, into a list. A place is an index there and a key.
_Place = tuple[int, str]
_Field = tuple[str, int, str, Callable[[Any], Any] | None, bool, bool]  # name, place, cast, skip_null, required


class PlanBuildError(BadInputError):
    """A well-formed plan that makes no sense, such as one with an edge to a node that it lacks."""


class PlanExtractor:
    """The extractor that a plan describes: `extractor(event, spec)`."""

    def __init__(self, plan: ExtractorPlan) -> None:
        self.plan = plan
        self.has_external_nodes = any(node.external for node in plan.nodes)
        self._event_type = plan.event_type
        self._holders: dict[_Place, int] = {}
        self._constants: dict[str, Any] = {}
        self._session = self._locate(plan.session_id_path)
        spans = plan.span_handling
        self._span = self._locate(spans.span_id_path if spans else None)
        self._partial = self._locate(spans.partial_when_path if spans else None)
        aliases = [node.alias or node.entity_name for node in plan.all_nodes]
        if len(set(aliases)) < len(aliases):
            raise PlanBuildError(f"Each node needs an alias of its own; they are {aliases}.")
        self._nodes = [self._flatten_node(node) for node in plan.all_nodes]
        self._edges = [self._flatten_edge(edge, aliases) for edge in plan.edges]

    def __call__(self, event: Event, spec: Any = None) -> StructuredExtractionResult:
        if event.get("event_type") != self._event_type:
            return StructuredExtractionResult()
        holders = [event, self._constants]
        for parent, key in self._holders:
            holder = holders[parent].get(key)
            holders.append(holder if isinstance(holder, dict) else _NOTHING)
        parent, key = self._session
        if (session := holders[parent].get(key)) is None:
            session = ""

        incomplete = False
        nodes, edges = [], []
        ids: list[str | None] = []
        for entity, keys, id_parts, fields, external in self._nodes:
            properties: list[PropertyRecord] = []
            if not _read(fields, holders, properties):
                incomplete = True
                if not _read(keys, holders, []):
                    ids.append(None)
                    continue
            node_id = session
            for prefix, position in id_parts:
                node_id = f"{node_id}{prefix}{properties[position].value}"
            ids.append(node_id)
            if not external:
                nodes.append(NodeRecord(node_id, entity, [entity], properties))

        for relationship, start, end, id_places, fields in self._edges:
            if (from_id := ids[start]) is None or (to_id := ids[end]) is None:
                continue
            if id_places:
                pieces = [holders[parent].get(key) for parent, key in id_places]
                if None in pieces:
                    incomplete = True
                    continue
                edge_id = "".join(map(str, pieces))
            else:
                edge_id = f"{session}:{relationship}:{from_id.split(':', 2)[2]}->{to_id.split(':', 2)[2]}"
            properties = []
            if fields and not _read(fields, holders, properties):
                incomplete = True
            edges.append(EdgeRecord(edge_id, relationship, from_id, to_id, properties))

        parent, key = self._span
        if not (span := holders[parent].get(key)) or not (nodes or edges):
            return StructuredExtractionResult(nodes, edges, set(), set(), incomplete)
        parent, key = self._partial
        if holders[parent].get(key):
            return StructuredExtractionResult(nodes, edges, set(), {span}, incomplete)
        return StructuredExtractionResult(nodes, edges, {span}, set(), incomplete)

    def _flatten_node(self, node: NodePlan) -> tuple[str, list[_Field], list[tuple[str, int]], list[_Field], bool]:
        columns = sorted((key.column or key.property_name, position) for position, key in enumerate(node.key_fields))
        id_parts = [
            (f",{column}=" if index else f":{node.entity_name}:{column}=", position)
            for index, (column, position) in enumerate(columns)
        ]
        keys = [self._flatten_field(key, is_key=True) for key in node.key_fields]
        fields = [*keys, *map(self._flatten_field, node.property_fields)]
        return node.entity_name, keys, id_parts, fields, node.external

    def _flatten_edge(self, edge: EdgePlan, aliases: list[str]) -> tuple[str, int, int, list[_Place], list[_Field]]:
        for alias in (edge.from_node, edge.to_node):
            if alias not in aliases:
                raise PlanBuildError(f"{edge.relationship_name} names the node {alias!r}; the plan has {aliases}.")
        ends = aliases.index(edge.from_node), aliases.index(edge.to_node)
        fields = list(map(self._flatten_field, edge.property_fields))
        return edge.relationship_name, *ends, list(map(self._place_of, edge.edge_id)), fields

    def _flatten_field(self, field: FieldMapping, is_key: bool = False) -> _Field:
        cast = CASTS[field.cast] if field.cast else None
        if cast and field.constant is not None:
            try:
                cast(field.constant)
            except CAST_ERRORS as error:
                problem = f"{field.constant!r} cannot be cast to {field.cast}: {error}"
                raise PlanBuildError(f"The constant of {field.property_name}, {problem}.") from None
        return field.property_name, *self._place_of(field), cast, is_key or field.skip_null, is_key or field.required

    def _place_of(self, source: FieldMapping | IdPart) -> _Place:
        if source.source_path:
            return self._locate(source.source_path)
        key = str(len(self._constants))
        self._constants[key] = source.constant
        return _CONSTANTS, key

    def _locate(self, path: Sequence[str] | None) -> _Place:
        if path is None:
            return _CONSTANTS, "absent"
        holder = _EVENT
        for step in path[:-1]:
            holder = self._holders.setdefault((holder, step), len(self._holders) + 2)
        return holder, path[-1]


def _read(fields: list[_Field], holders: list[dict[str, Any]], properties: list[PropertyRecord]) -> bool:
    """Append the fields that the event has. Returns whether all required ones are among them."""
    complete = True
    for name, holder, key, cast, skip_null, required in fields:
        value = holders[holder].get(key, _ABSENT)
        if value is _ABSENT or (value is None and skip_null):
            if required:
                complete = False
            continue
        if cast is not None:
            try:  # noqa: SIM105 (suppress() costs more than the cast)
                value = cast(value)
            except CAST_ERRORS:
                pass  # left as it came, for validation to report by name
        properties.append(PropertyRecord(name, value))
    return complete
