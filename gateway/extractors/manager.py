"""Turns a stream of events into one valid graph."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Self

from pydantic import SerializerFunctionWrapHandler, field_serializer

from gateway.checks.graph import (
    Binding,
    ExtractedEdge,
    ExtractedGraph,
    ExtractedNode,
    ExtractionDiagnostic,
    LineageEdgeConfig,
    Ontology,
    ResolvedGraph,
    resolve,
)
from gateway.checks.inputs import Target, connected
from gateway.core.errors import BadInputError
from gateway.extractors.events import BATCH_SIZE, EventSource, read_table
from gateway.extractors.fallback import FallbackOutcome
from gateway.extractors.registry import OutcomeCallback, WrappedRegistry, build_runtime_extractor_registry
from gateway.extractors.results import Columns, Event, Extractor
from gateway.render.progress import progress

_log = logging.getLogger("duckbq")


class _RecordGraph(ExtractedGraph):
    """Holds the fast records, and pays for models only if it is dumped."""

    @field_serializer("nodes", mode="wrap")
    def _dump_nodes(self, nodes: list[Any], dump: SerializerFunctionWrapHandler) -> Any:
        return dump([ExtractedNode.model_validate(node) for node in nodes])

    @field_serializer("edges", mode="wrap")
    def _dump_edges(self, edges: list[Any], dump: SerializerFunctionWrapHandler) -> Any:
        return dump([ExtractedEdge.model_validate(edge) for edge in edges])


class OntologyGraphManager:
    """Extracts graphs with compiled extractors and their fallbacks. Build it with `from_bundles_root`."""

    def __init__(
        self,
        spec: ResolvedGraph,
        runtime_registry: WrappedRegistry,
        *,
        on: Target | None = None,
        table_id: str = "agent_events",
        bq_client: Any = None,
    ) -> None:
        self.spec = spec
        self.runtime_registry = runtime_registry
        self.extractors = runtime_registry.extractors
        self._on, self._table_id, self._client = on, table_id, bq_client

    @classmethod
    def from_bundles_root(
        cls,
        project_id: str | None = None,
        dataset_id: str | None = None,
        *,
        ontology: Ontology,
        binding: Binding,
        bundles_root: str | PathLike[str],
        expected_fingerprint: str,
        fallback_extractors: Mapping[str, Extractor],
        lineage_config: Mapping[str, LineageEdgeConfig] | None = None,
        event_type_allowlist: Iterable[str] | None = None,
        on_outcome: OutcomeCallback | None = None,
        on: Target | None = None,
        table_id: str = "agent_events",
        bq_client: Any = None,
    ) -> Self:
        """Tables of events are read from `on`, or else from the project's dataset. Nothing connects until then."""
        spec = resolve(ontology, binding, lineage_config)
        registry = build_runtime_extractor_registry(
            bundles_root=bundles_root,
            expected_fingerprint=expected_fingerprint,
            fallback_extractors=fallback_extractors,
            resolved_graph=spec,
            event_type_allowlist=event_type_allowlist,
            on_outcome=on_outcome,
        )
        for failure in registry.discovery.failures:
            if failure.code != "fingerprint_mismatch" or not registry.discovery.loaded:
                _log.warning("Bundle %s is not used: %s: %s", failure.bundle_dir, failure.code, failure.detail)
        if on is None and project_id and dataset_id:
            on = f"bigquery://{project_id}/{dataset_id}"
        return cls(spec, registry, on=on, table_id=table_id, bq_client=bq_client)

    def extract_graph(
        self,
        events: EventSource = None,
        *,
        table: str | None = None,
        session_ids: Sequence[str] | None = None,
        allow_external_endpoints: bool = False,
        on_fallback_error: Literal["raise", "record"] = "raise",
        batch_size: int = BATCH_SIZE,
    ) -> ExtractedGraph:
        """The graph of `events`, or of a table's events. It passes validation; `diagnostics` has what was left out.

        A list of strings in place of `events` is taken as `session_ids`.
        """
        if isinstance(events, list | tuple) and events and all(isinstance(each, str) for each in events):
            events, session_ids = None, events
        if events is None:
            events = self._table_events(table or self._table_id, session_ids)
        elif table is not None or session_ids is not None:
            raise BadInputError("Give events, or a table with its session_ids, not both.")

        columns = Columns(self.spec)
        nodes: dict[str, Any] = {}
        edges: list[Any] = []
        diagnostics = []
        with progress("Extracting", unit="events") as shown:
            for event, outcome in self.runtime_registry.run(events, self.spec, batch_size=batch_size):
                shown.done += 1
                if outcome is None:
                    diagnostics.append(_diagnostic("structured_unhandled", event, "no extractor for this event type"))
                    continue
                result = outcome.result
                for node in result.nodes:
                    # The last node of an id stands, but a mere mention of its keys must not erase its values.
                    if node.node_id not in nodes or not all(
                        columns.is_key(node.entity_name, prop.name) for prop in node.properties
                    ):
                        nodes[node.node_id] = node
                edges += result.edges
                if not outcome.recovered or result.partially_handled_span_ids or not (result.nodes or result.edges):
                    if on_fallback_error != "record":
                        outcome.raise_if_lost(event)
                    diagnostics += _diagnose(event, outcome)
        if not allow_external_endpoints:
            edges = _without_dangling(edges, nodes, diagnostics)
        if losses := sum((each.detail or "").startswith("dropped") for each in diagnostics):
            _log.warning("Extraction dropped data in %d places; see the graph's diagnostics.", losses)
        return _RecordGraph.model_construct(
            name=self.spec.name, nodes=list(nodes.values()), edges=edges, diagnostics=diagnostics
        )

    def _table_events(self, table: str, session_ids: Sequence[str] | None) -> Iterator[Event]:
        on = self._on
        if on is None:
            raise BadInputError("To read a table, give from_bundles_root on=, or project_id and dataset_id.")
        if isinstance(session_ids, str):
            raise BadInputError("session_ids is a list of ids, not one string.")
        with connected(on, client=self._client) as opened:
            yield from read_table(opened, table, session_ids)


def _diagnose(event: Event, outcome: FallbackOutcome) -> Iterator[ExtractionDiagnostic]:
    result = outcome.result
    if outcome.fallback_exception:
        yield _diagnostic(
            "extractor_exception", event, f"dropped, as the fallback failed: {outcome.fallback_exception}"
        )
    elif not outcome.recovered:
        failures = dict.fromkeys(
            f"{failure.code} at {failure.path}: {failure.detail}"
            for failure in (*outcome.validation_failures, *outcome.fallback_failures)
        )
        yield _diagnostic("structured_partially_handled", event, f"dropped for {'; '.join(failures)}")
    elif result.partially_handled_span_ids:
        yield _diagnostic("structured_partially_handled", event, "the extractor left part of the event unread")
    elif not result.fully_handled_span_ids:
        yield _diagnostic("structured_unhandled", event, "no extractor found anything")


def _diagnostic(code: Any, event: Event, detail: str) -> ExtractionDiagnostic:
    place = {name: str(event[name]) for name in ("span_id", "session_id", "event_type") if event.get(name) is not None}
    return ExtractionDiagnostic(diagnostic_code=code, detail=detail, **place)


def _without_dangling(edges: list[Any], nodes: dict[str, Any], diagnostics: list[ExtractionDiagnostic]) -> list[Any]:
    """An edge may point to another event's node, so only now is it known whether some event made it."""
    kept = []
    for edge in edges:
        if edge.from_node_id in nodes and edge.to_node_id in nodes:
            kept.append(edge)
        else:
            absent = edge.to_node_id if edge.from_node_id in nodes else edge.from_node_id
            detail = f"dropped the edge {edge.edge_id}: no event made its node {absent}"
            diagnostics.append(ExtractionDiagnostic(diagnostic_code="structured_partially_handled", detail=detail))
    return kept
