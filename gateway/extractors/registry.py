"""Pairs the bundles under a root with their fallbacks."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from operator import call
from os import PathLike
from typing import Any

from gateway.checks.graph import ResolvedGraph
from gateway.checks.graph.records import making_records
from gateway.core.errors import BadInputError
from gateway.extractors.batch_validation import Screened, start_screening
from gateway.extractors.bundles import DiscoveryResult, discover_bundles
from gateway.extractors.events import BATCH_SIZE, EventSource, in_batches, is_stored
from gateway.extractors.fallback import FallbackOutcome, no_compiled_extractor, run_with_fallback, settle
from gateway.extractors.results import Event, Extractor, StructuredExtractionResult, event_type_of
from gateway.io.batches import working_ahead

OutcomeCallback = Callable[[str, FallbackOutcome], object]
_Validated = tuple[list[Event], list[str | None], list[Event], Screened]
"""A batch, each event's type if it has an extractor, those events, and their compiled output."""


class WrappedRegistry:
    """Each event type's extractor: the compiled one behind the gate, or the fallback alone."""

    def __init__(
        self,
        discovery: DiscoveryResult,
        fallbacks: Mapping[str, Extractor],
        resolved_graph: ResolvedGraph,
        on_outcome: OutcomeCallback | None = None,
    ) -> None:
        check_extractors(fallbacks, "fallback_extractors")
        self.discovery = discovery
        self.bundles_without_fallback = tuple(sorted(discovery.registry.keys() - fallbacks.keys()))
        self.fallbacks_without_bundle = tuple(sorted(fallbacks.keys() - discovery.registry.keys()))
        self._fallbacks = dict(fallbacks)
        self._graph = resolved_graph
        self._on_outcome = on_outcome
        self.extractors: dict[str, Extractor] = {
            name: self._wrap(name) if name in discovery.registry else fallback for name, fallback in fallbacks.items()
        }
        """For one event at a time, at a query each. `run` is the way for many."""

    def run(
        self, events: EventSource, spec: Any = None, *, batch_size: int = BATCH_SIZE
    ) -> Iterator[tuple[Event, FallbackOutcome | None]]:
        """Stream each event with its outcome, which is None if its type has no extractor.

        An edge may point to another event's node. A fallback's exception is in the outcome, not raised.
        """
        batches = (self._start(batch, spec) for batch in in_batches(events, batch_size))
        # One batch is validated while the next is extracted, unless that one may be slow to come.
        with working_ahead(batches, 1) if is_stored(events) else nullcontext(map(call, batches)) as validated:
            for batch, types, known, screened in validated:
                yield from zip(batch, self._settle(types, known, screened, spec), strict=True)

    def _start(self, batch: list[Event], spec: Any) -> Callable[[], _Validated]:
        fallback_of, bundled = self._fallbacks, self.discovery.registry
        types = [name if name in fallback_of else None for name in map(event_type_of, batch)]
        known = list(itertools.compress(batch, types))
        compiled = [bundled.get(name, no_compiled_extractor) for name in types if name]
        with making_records():
            finish = start_screening(known, compiled, spec, self._graph, allow_external_endpoints=True)
        return lambda: (batch, types, known, finish())

    def _settle(
        self, types: list[str | None], known: list[Event], screened: Screened, spec: Any
    ) -> list[FallbackOutcome | None]:
        names = list(filter(None, types))
        fallbacks = [self._fallbacks[name] for name in names]
        outcomes = settle(known, screened, fallbacks, spec, self._graph, allow_external_endpoints=True)
        if self._on_outcome:
            for name, outcome in zip(names, outcomes, strict=True):
                if name in self.discovery.registry:
                    self._on_outcome(name, outcome)
        remaining = iter(outcomes)
        return [next(remaining) if name else None for name in types]

    def _wrap(self, event_type: str) -> Extractor:
        def extract(event: Event, spec: Any = None) -> StructuredExtractionResult:
            outcome = run_with_fallback(
                event=event,
                spec=spec,
                resolved_graph=self._graph,
                compiled_extractor=self.discovery.registry[event_type],
                fallback_extractor=self._fallbacks[event_type],
                allow_external_endpoints=True,
            )
            if self._on_outcome:
                self._on_outcome(event_type, outcome)
            return outcome.result

        return extract


def build_runtime_extractor_registry(
    *,
    bundles_root: str | PathLike[str],
    expected_fingerprint: str,
    fallback_extractors: Mapping[str, Extractor],
    resolved_graph: ResolvedGraph,
    event_type_allowlist: Iterable[str] | None = None,
    on_outcome: OutcomeCallback | None = None,
) -> WrappedRegistry:
    """Discover the bundles and wrap them. `on_outcome` hears of every event that has a bundle."""
    if not expected_fingerprint:
        raise BadInputError("expected_fingerprint is needed: it is what keeps a stale bundle from running.")
    if isinstance(event_type_allowlist, str):
        raise BadInputError("event_type_allowlist is a list of event types, not one string.")
    allowed = None if event_type_allowlist is None else set(event_type_allowlist)
    discovery = discover_bundles(bundles_root, expected_fingerprint=expected_fingerprint, event_type_allowlist=allowed)
    fallbacks = {name: each for name, each in fallback_extractors.items() if allowed is None or name in allowed}
    return WrappedRegistry(discovery, fallbacks, resolved_graph, on_outcome)


def check_extractors(extractors: object, what: str) -> None:
    if not isinstance(extractors, Mapping):
        raise BadInputError(f"{what} must be a dict from event type to extractor.")
    for name, extractor in extractors.items():
        if not (isinstance(name, str) and name and callable(extractor)):
            raise BadInputError(f"{what}[{name!r}] must pair an event type with a callable.")
