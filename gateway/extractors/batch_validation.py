"""Runs extractors over a batch of events, validates all their output in one query, and cuts out what fails."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from gateway.checks.graph import FallbackScope, GraphInputError, ResolvedGraph, ValidationFailure, validate_batch
from gateway.checks.graph.staging import RUN_ELEMENTS, Elements, GraphBatch
from gateway.extractors.results import Columns, Event, Extractor, StructuredExtractionResult, describe_error

_LISTS, _SETS = (list, tuple), (set, frozenset)
_PLACE = re.compile(r"(nodes|edges)\[(\d+)\](?:\.properties\[(\d+)\])?")


class DroppedField(NamedTuple):
    """A property cut from a node or an edge that was kept."""

    element_id: str
    name: str


class Damage(msgspec.Struct, frozen=True):
    """What was wrong with one extractor's output for one event."""

    fault: str | None = None
    """It raised or returned something malformed, so nothing of it is kept."""
    error: BaseException | None = None
    failures: tuple[ValidationFailure, ...] = ()
    node_ids: tuple[str, ...] = ()
    edge_ids: tuple[str, ...] = ()
    fields: tuple[DroppedField, ...] = ()


Screened = tuple[list[StructuredExtractionResult], dict[int, Damage]]
"""The valid part of each event's result, and the damage of those that had any, by index."""


def call_extractor(extractor: Extractor, event: Event, spec: Any) -> StructuredExtractionResult | Damage:
    """The extractor's result if it has the right shape, unvalidated."""
    try:
        result: object = extractor(event, spec)
    except (Exception, SystemExit) as error:
        return Damage(describe_error(error), error)
    if not isinstance(result, StructuredExtractionResult):
        return Damage(f"WrongReturnType: {type(result).__name__}")
    if not (isinstance(result.nodes, _LISTS) and isinstance(result.edges, _LISTS)):
        return Damage("MalformedResultInternals: nodes and edges must be lists")
    for spans in (result.fully_handled_span_ids, result.partially_handled_span_ids):
        if not isinstance(spans, _SETS):
            return Damage(f"MalformedResultInternals: span ids must be a set, not {type(spans).__name__}")
        for span in spans:
            if not (isinstance(span, str) and span):
                return Damage(f"MalformedResultInternals: the span id {span!r} is not a non-empty string")
    return result


def start_screening(
    events: Sequence[Event],
    extractors: Sequence[Extractor],
    spec: Any,
    graph: ResolvedGraph,
    allow_external_endpoints: bool,
) -> Callable[[], Screened]:
    """Calls the extractors. The function that it returns runs the query, on any thread."""
    results: list[StructuredExtractionResult] = []
    damages: dict[int, Damage] = {}
    batch = GraphBatch()
    for start in range(0, len(events), RUN_ELEMENTS):  # each run is read while it is in the processor's cache
        end = start + RUN_ELEMENTS
        for event, extractor in zip(events[start:end], extractors[start:end], strict=True):
            result = call_extractor(extractor, event, spec)
            if type(result) is Damage:
                damages[len(results)], result = result, StructuredExtractionResult()
            results.append(result)  # type: ignore[arg-type]
        try:
            batch.add(results[start:])
        except GraphInputError:  # rare, so only now is each element looked at
            for index in range(start, len(results)):
                if fault := _malformation(results[index]):
                    damages[index], results[index] = Damage(fault), StructuredExtractionResult()
            batch.add(results[start:])

    def finish() -> Screened:
        if batch.has_elements:
            failures = validate_batch(graph, batch, allow_external_endpoints=allow_external_endpoints)
            columns = Columns(graph)
            for index, found in failures.items():
                results[index], damages[index] = _prune(results[index], found, columns)
        return results, damages

    return finish


def with_properties(element: Any, properties: list[Any]) -> Any:
    """A copy, as the extractor may share its nodes between events."""
    changed = copy.copy(element)
    changed.properties = properties
    return changed


def _malformation(result: StructuredExtractionResult) -> str | None:
    try:
        Elements.from_objects("nodes", result.nodes)
        Elements.from_objects("edges", result.edges)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        return f"MalformedResultInternals: {describe_error(error)}"
    return None


def _prune(
    result: StructuredExtractionResult, failures: list[ValidationFailure], columns: Columns
) -> tuple[StructuredExtractionResult, Damage]:
    """Cut out the least that leaves the rest valid: a field, an edge, or a node with its edges."""
    node_ids, bad_edges = set(), set()
    bad_slots: dict[tuple[str, int], set[int]] = defaultdict(set)
    for failure in failures:
        place = _PLACE.match(failure.path)
        assert place, failure.path
        section, index = place[1], int(place[2])
        element = getattr(result, section)[index]
        if failure.scope is FallbackScope.FIELD and not (
            section == "nodes" and columns.is_key(element.entity_name, element.properties[int(place[3])].name)
        ):
            bad_slots[section, index].add(int(place[3]))
        elif section == "nodes":
            node_ids.add(element.node_id)
        else:
            bad_edges.add(index)

    fields: list[DroppedField] = []

    def trimmed(element: Any, element_id: str, slots: set[int] | None) -> Any:
        if not slots:
            return element
        fields.extend(DroppedField(element_id, element.properties[slot].name) for slot in sorted(slots))
        return with_properties(element, [prop for slot, prop in enumerate(element.properties) if slot not in slots])

    nodes = [
        trimmed(node, node.node_id, bad_slots.get(("nodes", index)))
        for index, node in enumerate(result.nodes)
        if node.node_id not in node_ids
    ]
    edges, edge_ids = [], set()
    for index, edge in enumerate(result.edges):
        if index in bad_edges or edge.from_node_id in node_ids or edge.to_node_id in node_ids:
            edge_ids.add(edge.edge_id)
        else:
            edges.append(trimmed(edge, edge.edge_id, bad_slots.get(("edges", index))))
    damage = Damage(None, None, tuple(failures), tuple(sorted(node_ids)), tuple(sorted(edge_ids)), tuple(fields))
    return msgspec.structs.replace(result, nodes=nodes, edges=edges), damage
