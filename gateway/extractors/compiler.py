"""Compiling: a plan passes the smoke test, and parity if there is a reference, before it becomes a bundle."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from gateway.checks.graph import ResolvedGraph, ValidationFailure
from gateway.core.errors import BadInputError
from gateway.core.text import count_of
from gateway.extractors.batch_validation import start_screening
from gateway.extractors.bundles import LoadedBundle, LoadFailure, Manifest, load_bundle, pack_bundle
from gateway.extractors.events import EventSource, read_events
from gateway.extractors.fingerprint import compute_fingerprint
from gateway.extractors.install import install_bundle, locked_root, remove_bundle
from gateway.extractors.interpreter import PlanBuildError, PlanExtractor
from gateway.extractors.parity import ParityReport, check_parity
from gateway.extractors.plan import ExtractorPlan, FieldMapping, PlanLike, PlanParseError, parse_plan
from gateway.extractors.results import Columns, Event, Extractor, event_type_of
from gateway.render.report import Report

DEFAULT_VERSIONS = {"template_version": "1", "compiler_package_version": "1"}
"""Raised when the same plan comes to mean something else, and not with each release, which would orphan bundles."""

_REPORTED_PROBLEMS = 10
_required_parity: ContextVar[tuple[Extractor, Sequence[Event], Any] | None] = ContextVar("parity", default=None)


@dataclass(frozen=True, repr=False)
class SmokeTestReport(Report):
    """How the plan did on the sample events of its type, each validated alone."""

    events_processed: int
    events_with_nonempty_result: int
    min_nonempty_results: int
    exceptions: tuple[str, ...]
    validation_failures: tuple[ValidationFailure, ...]

    @property
    def problems(self) -> list[str]:
        problems = [
            *self.exceptions,
            *(f"{each.code} at {each.path}: {each.detail}" for each in self.validation_failures),
        ]
        if not problems and self.events_with_nonempty_result < self.min_nonempty_results:
            problems.append(
                f"{self.events_with_nonempty_result} of {self.events_processed} samples gave a node or an edge, and "
                f"{self.min_nonempty_results} must; check the keys' source_path"
            )
        return list(dict.fromkeys(problems))

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def summary(self) -> str:
        return _listed(self.problems) or f"The output of {count_of(self.events_processed, 'sample')} is valid."


@dataclass(frozen=True, repr=False)
class CompileResult(Report):
    """A bundle, or the stage `code` and the `diagnostic` of the first gate that refused the plan."""

    manifest: Manifest | None = None
    bundle_dir: Path | None = None
    cache_hit: bool = False
    code: str | None = None
    diagnostic: str | None = None
    smoke_report: SmokeTestReport | None = None
    parity_report: ParityReport | None = None
    discarded: LoadFailure | None = None
    """Why the bundle that was there could not be trusted. It was replaced, and its other plans are gone."""

    @property
    def ok(self) -> bool:
        return self.code is None and self.manifest is not None

    @property
    def summary(self) -> str:
        return "unchanged" if self.cache_hit else "compiled" if self.ok else f"{self.code}\n{self.diagnostic}"


def compile_extractor(
    *,
    plan: PlanLike,
    sample_events: EventSource,
    resolved_graph: ResolvedGraph,
    parent_bundle_dir: str | PathLike[str],
    fingerprint_inputs: Mapping[str, Any],
    spec: Any = None,
    event_types: Iterable[str] | None = None,
    reference_extractor: Extractor | None = None,
    template_version: str | None = None,
    compiler_package_version: str | None = None,
    min_nonempty_results: int = 1,
) -> CompileResult:
    """Add a plan to the bundle at `parent_bundle_dir/FINGERPRINT`, beside those of other event types.

    Nothing is written unless every gate passes. `fingerprint_inputs` are the arguments of `compute_fingerprint`.
    """
    inputs = _with_versions(
        fingerprint_inputs, template_version=template_version, compiler_package_version=compiler_package_version
    )
    fingerprint = compute_fingerprint(**inputs)
    extractor = build_extractor(plan)
    if isinstance(extractor, CompileResult):
        return extractor
    extractor = PlanExtractor(_with_key_columns(extractor.plan, Columns(resolved_graph)))
    event_type, samples = extractor.plan.event_type, list(read_events(sample_events))
    if problem := _event_type_problem(event_type, event_types, samples):
        return CompileResult(code="compile:invalid_event_types", diagnostic=problem)

    smoke = _smoke_test(extractor, _of_type(samples, event_type), spec, resolved_graph, max(min_nonempty_results, 1))
    if not smoke.ok:
        return CompileResult(code="compile:smoke_failure", diagnostic=smoke.summary, smoke_report=smoke)
    parity = None
    own_parity = (reference_extractor, samples, spec) if reference_extractor else None
    for reference, events, reference_spec in filter(None, (own_parity, _required_parity.get())):
        parity = check_parity(extractor, reference, _of_type(events, event_type), reference_spec)
        if not parity.ok:
            problem = _listed(parity.divergences) or f"no sample for parity is a {event_type!r} event"
            if parity.divergences and (kept := _withdraw(Path(parent_bundle_dir), fingerprint, extractor.plan)):
                problem += f"\nThis plan was in the bundle and is withdrawn. The bundle as it was is in {kept}."
            return CompileResult(
                code="compile:parity_failure", diagnostic=problem, smoke_report=smoke, parity_report=parity
            )
    result = _add_to_bundle(Path(parent_bundle_dir), fingerprint, extractor.plan, inputs)
    return replace(result, smoke_report=smoke, parity_report=parity)


def build_extractor(plan: PlanLike) -> PlanExtractor | CompileResult:
    """The plan's callable, or the result that says why there is none."""
    try:
        return PlanExtractor(parse_plan(plan))
    except PlanParseError as error:
        return CompileResult(code=f"plan_parse_error:{error.code}", diagnostic=str(error))
    except PlanBuildError as error:
        return CompileResult(code="render_error", diagnostic=str(error))


@contextmanager
def requiring_parity(reference: Extractor, events: Sequence[Event], spec: Any) -> Iterator[None]:
    """Add a parity gate to `compile_extractor` calls made inside a caller's closure.

    Checking once the closure has returned would be too late: the bundle could be published by then.
    """
    token = _required_parity.set((reference, events, spec))
    try:
        yield
    finally:
        _required_parity.reset(token)


def _with_versions(fingerprint_inputs: Mapping[str, Any], **versions: str | None) -> dict[str, Any]:
    inputs = dict(fingerprint_inputs)
    for name, version in versions.items():
        if version is not None and inputs.setdefault(name, version) != version:
            raise BadInputError(f"{name} is {version!r}, but {inputs[name]!r} in fingerprint_inputs.")
    return DEFAULT_VERSIONS | inputs


def _with_key_columns(plan: ExtractorPlan, columns: Columns) -> ExtractorPlan:
    """Node ids name keys by their physical columns, which a plan need not know."""

    def bound(entity: str, key: FieldMapping) -> FieldMapping:
        column = key.column or columns.of(entity, key.property_name)
        return key if column == key.property_name else key.model_copy(update={"column": column})

    nodes = tuple(
        node.model_copy(update={"key_fields": tuple(bound(node.entity_name, key) for key in node.key_fields)})
        for node in plan.nodes
    )
    return plan.model_copy(update={"nodes": nodes})


def _event_type_problem(event_type: str, declared: Iterable[str] | None, samples: list[Event]) -> str | None:
    if declared is not None and (declared := list(declared)) != [event_type]:
        return f"the plan is for {event_type!r}, but the event types asked for are {declared}"
    types = list(map(event_type_of, samples))
    if None in types:
        return f"sample_events[{types.index(None)}] has no event_type"
    if event_type not in types:
        return f"no sample is a {event_type!r} event; the samples' types are {list(dict.fromkeys(types))}"
    return None


def _of_type(events: Sequence[Event], event_type: str) -> list[Event]:
    return [event for event in events if event.get("event_type") == event_type]


def _smoke_test(
    extractor: PlanExtractor, samples: list[Event], spec: Any, graph: ResolvedGraph, min_nonempty_results: int
) -> SmokeTestReport:
    results, damages = start_screening(samples, [extractor] * len(samples), spec, graph, extractor.has_external_nodes)()
    return SmokeTestReport(
        events_processed=len(samples),
        events_with_nonempty_result=sum(bool(result.nodes or result.edges) for result in results),
        min_nonempty_results=min_nonempty_results,
        exceptions=tuple(damage.fault for damage in damages.values() if damage.fault),
        validation_failures=tuple(failure for damage in damages.values() for failure in damage.failures),
    )


def _add_to_bundle(root: Path, fingerprint: str, plan: ExtractorPlan, inputs: Mapping[str, Any]) -> CompileResult:
    with locked_root(root):
        current = load_bundle(root / fingerprint, expected_fingerprint=fingerprint)
        plans = current.plans if isinstance(current, LoadedBundle) else {}
        if isinstance(current, LoadedBundle) and current.holds(plan):
            return CompileResult(current.manifest, current.bundle_dir, cache_hit=True)
        discarded = current if isinstance(current, LoadFailure) and current.bundle_dir.exists() else None
        versions = {name: inputs[name] for name in (*DEFAULT_VERSIONS, "transcript_builder_version")}
        files = pack_bundle(plans | {plan.event_type: plan}, fingerprint=fingerprint, **versions)
        bundle = install_bundle(root, fingerprint, files)
    if isinstance(bundle, LoadFailure):
        return CompileResult(code="compile:load_error", diagnostic=f"{bundle.code}: {bundle.detail}")
    return CompileResult(bundle.manifest, bundle.bundle_dir, discarded=discarded)


def _withdraw(root: Path, fingerprint: str, plan: ExtractorPlan) -> Path | None:
    """If an earlier compile let this plan in, take it out, keeping a copy where publish does not look."""
    if not (root / fingerprint).is_dir():
        return None
    with locked_root(root):
        current = load_bundle(root / fingerprint, expected_fingerprint=fingerprint)
        if not (isinstance(current, LoadedBundle) and current.holds(plan)):
            return None
        with locked_root(root / ".withdrawn"):
            copy = install_bundle(root / ".withdrawn", fingerprint, current.files)
        if others := {name: other for name, other in current.plans.items() if name != plan.event_type}:
            install_bundle(root, fingerprint, current.repacked(others))
        else:
            remove_bundle(root, fingerprint)
    return copy.bundle_dir


def _listed(problems: Sequence[str]) -> str:
    rest = len(problems) - _REPORTED_PROBLEMS
    return "\n".join([*problems[:_REPORTED_PROBLEMS], *([f"and {rest} more"] if rest > 0 else [])])
