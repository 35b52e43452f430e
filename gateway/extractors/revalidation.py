"""Checks deployed extractors against their references over a stream of events, keeping only counts."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, astuple, dataclass, fields
from datetime import UTC, datetime
from os import PathLike
from typing import Any

from gateway.checks.graph import ResolvedGraph
from gateway.checks.repeats import unique_keys
from gateway.core.documents import read_text
from gateway.core.errors import BadInputError
from gateway.core.text import count_of, for_terminal, shorten
from gateway.extractors.events import BATCH_SIZE, EventSource, in_batches
from gateway.extractors.fallback import FallbackOutcome, points_outside, run_gate
from gateway.extractors.parity import differences
from gateway.extractors.results import Event, Extractor, event_type_of
from gateway.render.progress import progress
from gateway.render.report import Part, Report, Table

_HEADERS = ("event type", "events", "unchanged", "filtered", "fallback", "faults", "match", "diverge", "unchecked")
_COUNTS = (
    "compiled_unchanged",
    "compiled_filtered",
    "fallback_for_event",
    "compiled_path_faults",
    "parity_matches",
    "parity_divergences",
    "parity_not_checked",
)


class _Rates:
    """The rates that thresholds apply to. With nothing to divide by, a rate is 0."""

    def _count(self, name: str) -> int:
        raise NotImplementedError

    def _rate(self, name: str, among: tuple[str, ...] = _COUNTS[:3]) -> float:
        return self._count(name) / (sum(map(self._count, among)) or 1)

    @property
    def compiled_unchanged_rate(self) -> float:
        return self._rate("compiled_unchanged")

    @property
    def compiled_filtered_rate(self) -> float:
        return self._rate("compiled_filtered")

    @property
    def fallback_for_event_rate(self) -> float:
        return self._rate("fallback_for_event")

    @property
    def compiled_path_fault_rate(self) -> float:
        return self._rate("compiled_path_faults")

    @property
    def parity_match_rate(self) -> float:
        return self._rate("parity_matches", ("parity_matches", "parity_divergences"))


@dataclass(frozen=True)
class EventTypeCounts(_Rates):
    event_type: str
    total: int
    compiled_unchanged: int
    compiled_filtered: int
    fallback_for_event: int
    compiled_path_faults: int
    parity_matches: int
    parity_divergences: int
    parity_not_checked: int

    def _count(self, name: str) -> int:
        return int(getattr(self, name))


@dataclass(frozen=True, repr=False)
class RevalidationReport(_Rates, Report):
    """`skipped_events` had no usable type or lacked one of the two extractors, and are not in `total_events`."""

    subject = "revalidation"

    counts_by_event_type: dict[str, EventTypeCounts]
    total_events: int
    skipped_events: int
    total_compiled_unchanged: int
    total_compiled_filtered: int
    total_fallback_for_event: int
    total_compiled_path_faults: int
    total_parity_matches: int
    total_parity_divergences: int
    total_parity_not_checked: int
    sample_decision_divergences: tuple[str, ...]
    sample_parity_divergences: tuple[str, ...]
    started_at: str
    finished_at: str

    def _count(self, name: str) -> int:
        return int(getattr(self, f"total_{name}"))

    @property
    def ok(self) -> bool:
        """With no room for drift, which `check_thresholds` can give."""
        return 0 < self.total_events == self.total_parity_matches

    @property
    def summary(self) -> str:
        return f"{count_of(self.total_events, 'event')} checked, {self.skipped_events:,} skipped."

    def details(self) -> Iterator[Part]:
        yield Table(_HEADERS, [astuple(counts) for counts in self.counts_by_event_type.values()])
        yield "\n".join(map(for_terminal, (*self.sample_decision_divergences, *self.sample_parity_divergences)))


@dataclass(frozen=True)
class RevalidationThresholds:
    """Limits on the total rates, each from 0 to 1. A rate equal to its limit passes."""

    min_compiled_unchanged_rate: float | None = None
    max_compiled_filtered_rate: float | None = None
    max_fallback_for_event_rate: float | None = None
    max_compiled_path_fault_rate: float | None = None
    min_parity_match_rate: float | None = None

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
            if limit is not None and not (is_number and 0 <= limit <= 1):
                raise BadInputError(f"{name} must be null or a number from 0 to 1, not {limit!r}.")


@dataclass(frozen=True, repr=False)
class ThresholdCheckResult(Report):
    subject = "revalidation"

    violations: tuple[str, ...]
    report: RevalidationReport
    has_limits: bool

    @property
    def ok(self) -> bool:
        return not self.violations

    @property
    def summary(self) -> str:
        return "\n".join([self.report.summary, *(f"Failed: {violation}" for violation in self.violations)])

    def details(self) -> Iterator[Part]:
        return self.report.details()

    def to_dict(self) -> dict[str, Any]:
        check = {"ok": self.ok, "violations": self.violations} if self.has_limits or not self.ok else None
        return {"ok": self.ok, "report": asdict(self.report), "threshold_check": check}


def load_thresholds(path: str | PathLike[str]) -> RevalidationThresholds:
    """Read a JSON object whose keys are fields of `RevalidationThresholds`."""
    text, known = read_text(path), [field.name for field in fields(RevalidationThresholds)]
    try:
        limits = json.loads(text, object_pairs_hook=unique_keys)
        if not isinstance(limits, dict):
            raise ValueError("thresholds are one JSON object.")
        if unknown := [name for name in limits if name not in known]:
            raise ValueError(f"there is no threshold {unknown[0]!r}. There are: {', '.join(known)}.")
        return RevalidationThresholds(**limits)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{path}: {error}") from None


def check_thresholds(report: RevalidationReport, thresholds: RevalidationThresholds) -> ThresholdCheckResult:
    """A run that checked no event proves nothing, so it fails whatever the limits are."""
    violations = []
    for name, limit in asdict(thresholds).items():
        bound, rate_name = name.split("_", 1)
        rate = getattr(report, rate_name)
        if limit is not None and (rate < limit if bound == "min" else rate > limit):
            violations.append(f"{rate_name} {rate:.4f} {'<' if bound == 'min' else '>'} {bound} {limit:.4f}")
    if not report.total_events:
        violations.append(f"no events were checked ({report.skipped_events} skipped)")
    return ThresholdCheckResult(tuple(violations), report, thresholds != RevalidationThresholds())


def revalidate_compiled_extractors(
    *,
    events: EventSource,
    compiled_extractors: Mapping[str, Extractor],
    reference_extractors: Mapping[str, Extractor],
    resolved_graph: ResolvedGraph,
    spec: Any = None,
    sample_divergence_cap: int = 10,
    batch_size: int = BATCH_SIZE,
) -> RevalidationReport:
    """Put each event through the runtime's gate, and compare the compiled part of the result with the reference."""
    started_at, skipped = _now(), 0
    covered = compiled_extractors.keys() & reference_extractors.keys()
    external = any(points_outside(compiled_extractors[name]) for name in covered)
    tally = _Tally(sample_divergence_cap)
    with progress("Revalidating", unit="events") as shown:
        for batch in in_batches(events, batch_size):
            known = [event for event in batch if event_type_of(event) in covered]
            compiled = [compiled_extractors[event["event_type"]] for event in known]
            references = [reference_extractors[event["event_type"]] for event in known]
            outcomes = run_gate(known, compiled, references, spec, resolved_graph, external)
            for event, outcome, reference in zip(known, outcomes, references, strict=True):
                tally.add(event, outcome, reference, spec)
            skipped += len(batch) - len(known)
            shown.advance(len(batch))
    by_type = {
        name: EventTypeCounts(name, counts["total"], *(counts[each] for each in _COUNTS))
        for name, counts in sorted(tally.counts.items())
    }
    totals = sum(tally.counts.values(), Counter[str]())
    return RevalidationReport(
        counts_by_event_type=by_type,
        total_events=totals["total"],
        skipped_events=skipped,
        **{f"total_{name}": totals[name] for name in _COUNTS},
        sample_decision_divergences=tuple(tally.decision_samples),
        sample_parity_divergences=tuple(tally.parity_samples),
        started_at=started_at,
        finished_at=_now(),
    )


class _Tally:
    def __init__(self, sample_cap: int) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.decision_samples: list[str] = []
        self.parity_samples: list[str] = []
        self._sample_cap = sample_cap

    def add(self, event: Event, outcome: FallbackOutcome, reference: Extractor, spec: Any) -> None:
        counts = self.counts[event["event_type"]]
        counts["total"] += 1
        counts[outcome.decision] += 1
        if outcome.decision != "compiled_unchanged":
            counts["compiled_path_faults"] += outcome.compiled_exception is not None
            failures = "; ".join(f"{each.code} at {each.path}" for each in outcome.validation_failures)
            cause = outcome.compiled_exception or failures or "a key or a required field is missing"
            self._sample(self.decision_samples, event, f"{outcome.decision}: {cause}")
        # Not `result`: what the reference filled in would always match the reference.
        if outcome.compiled_result is None:
            counts["parity_not_checked"] += 1
        elif difference := next(filter(None, differences(outcome.compiled_result, reference, event, spec)), None):
            counts["parity_divergences"] += 1
            self._sample(self.parity_samples, event, difference)
        else:
            counts["parity_matches"] += 1

    def _sample(self, samples: list[str], event: Event, text: str) -> None:
        if len(samples) < self._sample_cap:
            samples.append(shorten(f"{event['event_type']}: span {event.get('span_id')}: {text}", 1000))


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
