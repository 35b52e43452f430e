"""Applies a bundle to stored events, and merges the graph into its tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gateway.checks.graph import ResolvedGraph, materialize
from gateway.checks.inputs import Target
from gateway.core.text import count_of, for_terminal
from gateway.extractors.bundles import DiscoveryResult
from gateway.extractors.events import EventSource, read_events
from gateway.extractors.fallback import FallbackOutcome, no_compiled_extractor
from gateway.extractors.manager import OntologyGraphManager
from gateway.extractors.registry import WrappedRegistry
from gateway.extractors.results import Event, Extractor, event_type_of
from gateway.render.report import Part, Report, Table

_SAMPLES = 10


@dataclass(frozen=True, repr=False)
class RunReport(Report):
    subject = "extraction"

    events: int
    skipped_events: int
    """Of a type that has no extractor."""
    row_counts: dict[str, int]
    losses: int
    sample_losses: list[str]

    @property
    def ok(self) -> bool:
        """It is no fault that nothing new has come, but it is one that nothing which came could be read."""
        return not self.losses and (self.events > 0 or not self.skipped_events)

    @property
    def summary(self) -> str:
        lost = f" Data was left out in {count_of(self.losses, 'place')}." if self.losses else ""
        return f"{count_of(self.events, 'event')} extracted, {self.skipped_events:,} skipped.{lost}"

    def details(self) -> Iterator[Part]:
        yield Table(("element", "rows written"), list(self.row_counts.items()))
        yield "\n".join(map(for_terminal, self.sample_losses))


def run_bundle(
    *,
    events: EventSource,
    bundle: DiscoveryResult,
    resolved_graph: ResolvedGraph,
    on: Target,
    fallback_extractors: Mapping[str, Extractor] | None = None,
    allow_external_endpoints: bool = False,
    per_session: bool = False,
) -> RunReport:
    """Writes all that is valid, in one transaction. Doing it again adds no row."""
    fallbacks = dict.fromkeys(bundle.registry, no_compiled_extractor) | dict(fallback_extractors or {})
    seen, incomplete = Counter[bool](), Counter[str]()

    def counted() -> Iterator[Event]:
        for event in read_events(events):
            seen[event_type_of(event) in fallbacks] += 1
            yield event

    def note(event_type: str, outcome: FallbackOutcome) -> None:
        if outcome.result.incomplete and fallbacks[event_type] is no_compiled_extractor:
            incomplete[event_type] += 1

    manager = OntologyGraphManager(resolved_graph, WrappedRegistry(bundle, fallbacks, resolved_graph, note))
    graph = manager.extract_graph(
        counted(), on_fallback_error="record", allow_external_endpoints=allow_external_endpoints
    )
    written = materialize(
        resolved_graph, graph, on=on, per_session=per_session, allow_external_endpoints=allow_external_endpoints
    )
    dropped = [each for each in graph.diagnostics if (each.detail or "").startswith("dropped")]
    samples = [
        f"{name}: {count_of(count, 'event')} with no key or required field" for name, count in incomplete.items()
    ]
    samples += [": ".join(filter(None, (each.event_type, each.span_id, each.detail))) for each in dropped[:_SAMPLES]]
    return RunReport(seen[True], seen[False], written.row_counts, len(dropped) + incomplete.total(), samples)
