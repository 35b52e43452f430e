"""The runtime gate: keep the compiled output that is valid, and ask the fallback for the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from gateway.checks.graph import ResolvedGraph, ValidationFailure
from gateway.checks.graph.records import making_records
from gateway.core.errors import GatewayError
from gateway.extractors.batch_validation import Damage, DroppedField, Screened, start_screening, with_properties
from gateway.extractors.interpreter import PlanExtractor
from gateway.extractors.results import Columns, Event, Extractor, StructuredExtractionResult

Decision = Literal["compiled_unchanged", "compiled_filtered", "fallback_for_event"]

_UNDAMAGED = Damage()


class FallbackError(GatewayError):
    """An event was left to the fallback, which raised or returned no result."""


class FallbackOutcome(msgspec.Struct, frozen=True):  # the collector must see it: its error's traceback leads back here
    """What became of one event. `result` is always valid; the rest says how it came about."""

    result: StructuredExtractionResult
    decision: Decision
    compiled_result: StructuredExtractionResult | None = None
    """The compiled output after filtering, without what the fallback added. None if it was set aside whole."""
    compiled_exception: str | None = None
    dropped_node_ids: tuple[str, ...] = ()
    dropped_edge_ids: tuple[str, ...] = ()
    dropped_fields: tuple[DroppedField, ...] = ()
    validation_failures: tuple[ValidationFailure, ...] = ()
    fallback_failures: tuple[ValidationFailure, ...] = ()
    """What failed validation in the fallback's own output, and was cut from it."""
    fallback_exception: str | None = None
    fallback_error: BaseException | None = None
    recovered: bool = True
    """False if something was dropped that the fallback did not replace."""

    def raise_if_lost(self, event: Event) -> None:
        """Raise if the fallback was the event's only hope and it failed."""
        if self.decision != "fallback_for_event" or self.fallback_exception is None:
            return
        place = f"the {event.get('event_type')!r} event with span_id {event.get('span_id')!r}"
        if isinstance(self.fallback_error, Exception):
            self.fallback_error.add_note(f"Raised by the fallback extractor on {place}.")
            raise self.fallback_error
        raise FallbackError(f"The fallback extractor failed on {place}: {self.fallback_exception}")


def run_with_fallback(
    *,
    event: Event,
    spec: Any,
    resolved_graph: ResolvedGraph,
    compiled_extractor: Extractor,
    fallback_extractor: Extractor,
    allow_external_endpoints: bool = False,
) -> FallbackOutcome:
    """Put one event through the gate. It costs a query: for many events, use a registry's `run`."""
    external = allow_external_endpoints or points_outside(compiled_extractor)
    [outcome] = run_gate([event], [compiled_extractor], [fallback_extractor], spec, resolved_graph, external)
    outcome.raise_if_lost(event)
    return outcome


def points_outside(extractor: Extractor) -> bool:
    """Whether its edges are meant to reach nodes of other events."""
    return isinstance(extractor, PlanExtractor) and extractor.has_external_nodes


def no_compiled_extractor(event: Event, spec: Any) -> StructuredExtractionResult:
    """Stands in for an event type without a bundle. An empty result sends the event to the fallback."""
    return StructuredExtractionResult()


def run_gate(
    events: Sequence[Event],
    compiled: Sequence[Extractor],
    fallbacks: Sequence[Extractor],
    spec: Any,
    graph: ResolvedGraph,
    allow_external_endpoints: bool,
) -> list[FallbackOutcome]:
    """One outcome for each event, in at most two queries. Each event has its own pair of extractors."""
    with making_records():
        screened = start_screening(events, compiled, spec, graph, allow_external_endpoints)()
    return settle(events, screened, fallbacks, spec, graph, allow_external_endpoints)


def settle(
    events: Sequence[Event],
    screened: Screened,
    fallbacks: Sequence[Extractor],
    spec: Any,
    graph: ResolvedGraph,
    allow_external_endpoints: bool,
) -> list[FallbackOutcome]:
    """The gate's second half: asks the fallbacks about what the compiled extractors left in doubt."""
    results, damages = screened
    with making_records():
        outcomes = [FallbackOutcome(result, "compiled_unchanged", result) for result in results]
    doubtful = [
        index
        for index, result in enumerate(results)
        if result.incomplete or index in damages or not (result.nodes or result.edges)
    ]
    if doubtful:
        asked = [events[index] for index in doubtful], [fallbacks[index] for index in doubtful]
        answers, answer_damages = start_screening(*asked, spec, graph, allow_external_endpoints)()
        columns = Columns(graph)
        for position, index in enumerate(doubtful):
            outcomes[index] = _decide(
                events[index],
                results[index],
                damages.get(index, _UNDAMAGED),
                answers[position],
                answer_damages.get(position, _UNDAMAGED),
                columns,
            )
    return outcomes


def _decide(
    event: Event,
    kept: StructuredExtractionResult,
    damage: Damage,
    answer: StructuredExtractionResult,
    answer_damage: Damage,
    columns: Columns,
) -> FallbackOutcome:
    decision: Decision
    damaged, recovered = damage is not _UNDAMAGED, answer_damage is _UNDAMAGED
    set_aside = damage.fault is not None or any(map(_blames_no_id, damage.failures))
    if set_aside or not (damaged or kept.nodes or kept.edges):
        decision, result = "fallback_for_event", answer
        found = bool(answer.nodes or answer.edges)
        if not damaged and recovered and not found:
            return FallbackOutcome(kept, "compiled_unchanged", kept)
        recovered = recovered and (found or not damage.failures)
    else:
        decision = "compiled_filtered"
        result, additions, replaced = _fill_in(kept, damage, answer, columns)
        if not damaged and recovered and not additions:
            return FallbackOutcome(kept, "compiled_unchanged", kept)
        recovered = recovered and replaced
    return FallbackOutcome(
        result=result if recovered else _partly_handled(result, event),
        decision=decision,
        compiled_result=None if set_aside else _partly_handled(kept, event) if damaged else kept,
        compiled_exception=damage.fault,
        dropped_node_ids=() if set_aside else damage.node_ids,
        dropped_edge_ids=() if set_aside else damage.edge_ids,
        dropped_fields=() if set_aside else damage.fields,
        validation_failures=damage.failures,
        fallback_failures=answer_damage.failures,
        fallback_exception=answer_damage.fault,
        fallback_error=answer_damage.error,
        recovered=recovered,
    )


def _blames_no_id(failure: ValidationFailure) -> bool:
    return not (failure.node_id if failure.path.startswith("nodes") else failure.edge_id)


def _fill_in(
    kept: StructuredExtractionResult, damage: Damage, answer: StructuredExtractionResult, columns: Columns
) -> tuple[StructuredExtractionResult, int, bool]:
    """Add from the answer what was dropped or not found; a valid compiled value always stands.

    Returns the result, the number of additions, and whether they make up for all that was dropped.
    """
    trimmed_ids = {field.element_id for field in damage.fields}
    gains: dict[str, int] = {}

    def filled(element: Any, element_id: str, kind: str, twin: Any) -> Any:
        if twin is None or not (kept.incomplete or element_id in trimmed_ids):
            return element
        present = {columns.of(kind, prop.name) for prop in element.properties}
        extra = [prop for prop in twin.properties if columns.of(kind, prop.name) not in present]
        gains[element_id] = gains.get(element_id, 0) + len(extra)
        return with_properties(element, [*element.properties, *extra])

    spare_nodes = {(node.node_id, node.entity_name): node for node in answer.nodes}
    nodes = [
        filled(node, node.node_id, node.entity_name, spare_nodes.get((node.node_id, node.entity_name)))
        for node in kept.nodes
    ]
    twins, spare_edges = _pair_edges(kept.edges, answer.edges)
    edges = [filled(edge, edge.edge_id, edge.relationship_name, twins.get(i)) for i, edge in enumerate(kept.edges)]
    if kept.incomplete or damage.node_ids or damage.edge_ids:
        kept_ids = {node.node_id for node in nodes}
        nodes += [node for node in answer.nodes if node.node_id not in kept_ids]
        edges += spare_edges

    new_nodes, new_edges = len(nodes) - len(kept.nodes), len(edges) - len(kept.edges)
    additions = new_nodes + new_edges + sum(gains.values())
    for field in damage.fields:
        gains[field.element_id] = gains.get(field.element_id, 0) - 1
    replaced = (
        new_nodes >= len(damage.node_ids) and new_edges >= len(damage.edge_ids) and min(gains.values(), default=0) >= 0
    )
    spans = answer if answer.fully_handled_span_ids or answer.partially_handled_span_ids else kept
    return msgspec.structs.replace(spans, nodes=nodes, edges=edges, incomplete=False), additions, replaced


def _pair_edges(kept: Sequence[Any], answered: Sequence[Any]) -> tuple[dict[int, Any], list[Any]]:
    """Each kept edge's twin in the answer, and the answer's other edges. Ids are free text, so may differ."""
    twins: dict[int, Any] = {}
    spare = dict(enumerate(answered))
    ends = ("relationship_name", "from_node_id", "to_node_id")
    for names in ((*ends, "edge_id"), ends):
        waiting = defaultdict(list)
        for position in reversed(spare):
            waiting[tuple(getattr(spare[position], name) for name in names)].append(position)
        for index, edge in enumerate(kept):
            if index not in twins and (positions := waiting[tuple(getattr(edge, name) for name in names)]):
                twins[index] = spare.pop(positions.pop())
    return twins, list(spare.values())


def _partly_handled(result: StructuredExtractionResult, event: Event) -> StructuredExtractionResult:
    span = event.get("span_id")
    spans = {span} if isinstance(span, str) and span else set(result.fully_handled_span_ids)
    return msgspec.structs.replace(
        result,
        fully_handled_span_ids=result.fully_handled_span_ids - spans,
        partially_handled_span_ids=result.partially_handled_span_ids | spans,
    )
