"""A recipe: one TOML file that names all the inputs of a compile, and so fixes its fingerprint."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import msgspec

from gateway.checks.graph import ResolvedGraph, load_spec
from gateway.core.documents import read_text
from gateway.core.errors import BadInputError
from gateway.extractors.bundles import LoadedBundle, load_bundle
from gateway.extractors.compiler import DEFAULT_VERSIONS, CompileResult, compile_extractor
from gateway.extractors.events import read_events
from gateway.extractors.fingerprint import compute_fingerprint
from gateway.extractors.model_planning import compile_with_llm
from gateway.extractors.plan import ExtractorPlan
from gateway.extractors.plan_review import PlanReview
from gateway.extractors.references import References, load_references
from gateway.model import Model
from gateway.render.report import Report


class _EventRecipe(msgspec.Struct, forbid_unknown_fields=True):
    plan: str | None = None
    rule: str = ""
    schema: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not (self.plan or (self.rule and self.schema)):
            raise ValueError("give a plan, or a rule and a schema for a model to write one from")


class _RecipeFile(msgspec.Struct, forbid_unknown_fields=True):
    ontology: str
    binding: str
    samples: str
    events: Annotated[dict[str, _EventRecipe], msgspec.Meta(min_length=1)]
    references: str | None = None


@dataclass(frozen=True, repr=False)
class RecipeReport(Report):
    subject = "compile"

    fingerprint: str
    attempts: dict[str, list[CompileResult]]

    @property
    def ok(self) -> bool:
        return all(results[-1].ok for results in self.attempts.values())

    @property
    def summary(self) -> str:
        states = (f"{event_type}: {results[-1].summary}" for event_type, results in self.attempts.items())
        return "\n".join([*states, f"Fingerprint: {self.fingerprint}"])

    def to_dict(self) -> dict[str, Any]:
        event_types = {
            event_type: {name: getattr(results[-1], name) for name in ("ok", "cache_hit", "diagnostic")}
            | {"attempt_failures": [result.code for result in results if not result.ok]}
            for event_type, results in self.attempts.items()
        }
        return {"ok": self.ok, "fingerprint": self.fingerprint, "event_types": event_types}


class Recipe:
    """Reads a recipe. Paths in it are relative to its folder."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._folder, text = Path(path).parent, read_text(path)
        try:
            self._file = msgspec.toml.decode(text, type=_RecipeFile)
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadInputError(f"{path}: {error}") from None
        events = self._file.events
        self.fingerprint_inputs: dict[str, Any] = {
            "ontology_text": read_text(self._folder / self._file.ontology),
            "binding_text": read_text(self._folder / self._file.binding),
            "event_schema": {name: event.schema for name, event in events.items()},
            "event_allowlist": list(events),
            "transcript_builder_version": "none",
            "content_serialization_rules": {},
            "extraction_rules": {name: event.rule for name, event in events.items()},
            **DEFAULT_VERSIONS,
        }
        self.fingerprint = compute_fingerprint(**self.fingerprint_inputs)

    def load_graph(self) -> ResolvedGraph:
        return load_spec(self._folder / self._file.ontology, self._folder / self._file.binding)

    def load_references(self) -> References | None:
        return load_references(self._file.references, self._folder) if self._file.references else None

    def compile(
        self, bundles_root: str | PathLike[str], *, model: Model | str | None = None, max_attempts: int = 5
    ) -> Iterator[tuple[str, list[CompileResult]]]:
        """Compile each event type in turn, yielding it with the result of each attempt.

        The model is asked only for a type with no written plan, and no plan in the bundle that still passes.
        """
        graph, references = self.load_graph(), self.load_references()
        samples = list(read_events(self._folder / self._file.samples))
        if references and (missing := sorted(self._file.events.keys() - references.extractors.keys())):
            raise BadInputError(f"{self._file.references}: EXTRACTORS has no reference for {missing}.")
        written = {name: read_text(self._folder / each.plan) for name, each in self._file.events.items() if each.plan}
        bundle = load_bundle(Path(bundles_root) / self.fingerprint, expected_fingerprint=self.fingerprint)
        known = (bundle.plans if isinstance(bundle, LoadedBundle) else {}) | written
        for event_type, event in self._file.events.items():
            compile_plan = partial(
                compile_extractor,
                event_types=[event_type],
                sample_events=samples,
                resolved_graph=graph,
                parent_bundle_dir=bundles_root,
                fingerprint_inputs=self.fingerprint_inputs,
                reference_extractor=references.extractors[event_type] if references else None,
                spec=references.spec if references else None,
            )
            results = [compile_plan(plan=known[event_type])] if event_type in known else []
            if event_type not in written and not (results and results[0].ok):
                # With no reference to compare it with, a new plan is held to the recipe's words.
                review = None if references else PlanReview(event_type, event.rule, event.schema, graph, samples)
                loop = compile_with_llm(
                    extraction_rule={"event_type": event_type, "rule": event.rule, "graph": _outline(graph)},
                    event_schema=event.schema,
                    llm_client=model,
                    compile_source=partial(_reviewed, review, compile_plan),
                    max_attempts=max_attempts,
                    resolved_graph=graph,
                )
                results += [attempt.compile_result for attempt in loop.attempts]
            yield event_type, results


def _reviewed(
    review: PlanReview | None, compile_plan: Callable[..., CompileResult], plan: ExtractorPlan
) -> CompileResult:
    if review and (problems := review.problems(plan)):
        return CompileResult(code="compile:rule_mismatch", diagnostic="\n".join(problems))
    return compile_plan(plan=plan)


def _outline(graph: ResolvedGraph) -> dict[str, Any]:
    outline: dict[str, Any] = {
        element.name: {"properties": {prop.logical_name: prop.value_type for prop in element.properties}}
        for element in graph.elements
    }
    for entity in graph.entities:
        outline[entity.name]["keys"] = entity.ontology_key_primary
    for relationship in graph.relationships:
        outline[relationship.name] |= {"from": relationship.from_entity, "to": relationship.to_entity}
    return outline
