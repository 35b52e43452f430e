"""Asks a model for a plan, and asks again with the diagnostic until one compiles."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec

from gateway.checks.graph import ResolvedGraph
from gateway.core.errors import BadInputError
from gateway.extractors.bundles import Manifest
from gateway.extractors.compiler import CompileResult, build_extractor, requiring_parity
from gateway.extractors.events import EventSource, read_events
from gateway.extractors.parity import ParityReport
from gateway.extractors.plan import ExtractorPlan
from gateway.extractors.results import Extractor
from gateway.model import InvalidAnswerError, Model, answer_schema, resolve_model
from gateway.render.report import Part, Report

DETERMINISTIC_FAKE_MODEL = "deterministic-fake"
CompileSource = Callable[[ExtractorPlan], CompileResult]
Reason = Literal["succeeded", "max_attempts_reached"]

_PROMPT = """\
Write a plan that turns one type of event into nodes and edges of a graph.

An event is a JSON object with event_type, session_id, span_id and content. A source_path is the list of keys that \
leads from the top of the event to a value, so content.price is ["content", "price"]. Use only the event's fields \
and the names in the rule. Add a cast only where the event's type differs from the property's. Set span_handling \
to {{}} unless the rule says otherwise.

An example, for another graph.
Rule: {{"event_type": "scan", "rule": "A Parcel with its weight, its Depot, and a HeldAt edge."}}
Fields: {{"content.bar": "string", "content.kg": "decimal text", "content.site": "string"}}
Plan: {{"event_type": "scan", "nodes": [{{"entity_name": "Parcel", "key_fields": [{{"property_name": "barcode", \
"source_path": ["content", "bar"]}}], "property_fields": [{{"property_name": "weight", "source_path": ["content", \
"kg"], "cast": "double"}}]}}, {{"entity_name": "Depot", "key_fields": [{{"property_name": "code", "source_path": \
["content", "site"]}}]}}], "edges": [{{"relationship_name": "HeldAt", "from_node": "Parcel", "to_node": "Depot"}}], \
"span_handling": {{}}}}

Now yours.
Rule: {rule}
Fields: {schema}
"""
_RETRY = """\
Your last answer: {answer}
It was refused ({code}): {diagnostic}
Answer with the whole plan, corrected.
"""


@dataclass(frozen=True)
class AttemptRecord:
    """One round with the model. `compile_result.code` is its stage code, or None if it compiled."""

    attempt: int
    prompt: str
    raw_response: Any
    compile_result: CompileResult


class _Attempted(Report):
    subject = "compile"
    reason: Reason

    @property
    def ok(self) -> bool:
        return self.reason == "succeeded"

    @property
    def summary(self) -> str:
        return self.reason


@dataclass(frozen=True, repr=False)
class RetryCompileResult(_Attempted):
    manifest: Manifest | None
    bundle_dir: Path | None
    attempts: tuple[AttemptRecord, ...]
    reason: Reason

    @property
    def attempt_failures(self) -> tuple[str, ...]:
        results = (attempt.compile_result for attempt in self.attempts)
        return tuple(result.code or "compile:unknown" for result in results if not result)

    def details(self) -> list[Part]:
        return [f"Attempt {each.attempt}: {each.compile_result.summary}" for each in self.attempts]


@dataclass(frozen=True, repr=False)
class CompileMeasurement(_Attempted):
    """A record of one compile. The parity figures are those of the last plan that got that far."""

    n_attempts: int
    reason: Reason
    bundle_fingerprint: str | None
    attempt_failures: tuple[str, ...]
    parity_ok: bool
    n_events: int
    n_events_with_node_match: int
    n_events_with_edge_match: int
    n_events_with_span_match: int
    parity_divergences: tuple[str, ...]
    captured_at: str
    model_name: str
    source: str
    sample_session_ids: tuple[str, ...]

    def details(self) -> list[Part]:
        return ["\n".join([*self.attempt_failures, *self.parity_divergences])]

    @classmethod
    def from_json(cls, text: str | bytes) -> CompileMeasurement:
        return msgspec.json.decode(text, type=cls)


def compile_with_llm(
    *,
    extraction_rule: Any,
    event_schema: Any,
    llm_client: Model | str | None,
    compile_source: CompileSource,
    max_attempts: int = 5,
    resolved_graph: ResolvedGraph | None = None,
) -> RetryCompileResult:
    """`compile_source(plan)` calls `compile_extractor`. An error from the model's service ends the loop.

    With `resolved_graph`, the schema of the answer allows only that graph's entities and relationships.
    """
    if max_attempts < 1:
        raise BadInputError("max_attempts must be at least 1.")
    model, plan_schema = resolve_model(llm_client), _plan_schema(resolved_graph)
    first_prompt = prompt = _PROMPT.format(rule=_as_json(extraction_rule), schema=_as_json(event_schema))
    attempts = []
    for number in range(1, max_attempts + 1):
        answer: Any
        try:
            answer = model.generate_json(prompt, plan_schema)
        except InvalidAnswerError as error:
            answer, result = None, CompileResult(code="plan_parse_error:invalid_json", diagnostic=str(error))
        else:
            built = build_extractor(answer)
            result = built if isinstance(built, CompileResult) else compile_source(built.plan)
        attempts.append(AttemptRecord(number, prompt, answer, result))
        if result.ok:
            return RetryCompileResult(result.manifest, result.bundle_dir, tuple(attempts), "succeeded")
        prompt = first_prompt + _RETRY.format(answer=_as_json(answer), code=result.code, diagnostic=result.diagnostic)
    return RetryCompileResult(None, None, tuple(attempts), "max_attempts_reached")


def measure_compile(
    *,
    extraction_rule: Any,
    event_schema: Any,
    sample_events: EventSource,
    reference_extractor: Extractor,
    spec: Any = None,
    llm_client: Model | str | None,
    compile_source: CompileSource,
    max_attempts: int = 5,
    model_name: str = DETERMINISTIC_FAKE_MODEL,
    source: str = "deterministic",
    captured_at: str | None = None,
) -> CompileMeasurement:
    """`compile_with_llm` with parity as one more gate: a plan that differs from the reference is never written."""
    samples = list(read_events(sample_events))
    if not samples:
        raise BadInputError("Parity needs at least one sample event.")
    with requiring_parity(reference_extractor, samples, spec):
        loop = compile_with_llm(
            extraction_rule=extraction_rule,
            event_schema=event_schema,
            llm_client=llm_client,
            compile_source=compile_source,
            max_attempts=max_attempts,
        )
    if loop.ok and loop.attempts[-1].compile_result.parity_report is None:
        raise BadInputError(
            f"{loop.bundle_dir} was not checked for parity: compile_source must call compile_extractor on its own "
            "thread, or give it reference_extractor=."
        )
    reports = (attempt.compile_result.parity_report for attempt in reversed(loop.attempts))
    parity = next((each for each in reports if each is not None), ParityReport(len(samples)))
    sessions = (event.get("session_id") for event in samples)
    return CompileMeasurement(
        n_attempts=len(loop.attempts),
        reason=loop.reason,
        bundle_fingerprint=loop.manifest.fingerprint if loop.manifest else None,
        attempt_failures=loop.attempt_failures,
        parity_ok=loop.ok,
        n_events=parity.n_events,
        n_events_with_node_match=parity.n_events_with_node_match,
        n_events_with_edge_match=parity.n_events_with_edge_match,
        n_events_with_span_match=parity.n_events_with_span_match,
        parity_divergences=parity.divergences,
        captured_at=captured_at or datetime.now(UTC).isoformat(),
        model_name=model_name,
        source=source,
        sample_session_ids=tuple(dict.fromkeys(session for session in sessions if isinstance(session, str))),
    )


def _plan_schema(graph: ResolvedGraph | None) -> dict[str, Any]:
    """A plan in its one general form, without the keys that a model has no use for."""
    schema = answer_schema(ExtractorPlan)
    for name in ("target_entity_name", "key_field", "property_fields", "function_name"):
        del schema["properties"][name]
    del schema["description"], schema["$defs"]["FieldMapping"]["properties"]["column"]
    if graph:
        # Left free, a small model lists every property of the graph as a key until its tokens run out.
        parts = schema["$defs"]
        node, nodes = parts["NodePlan"], []
        for entity in graph.entities:
            keys, fields = len(entity.key_columns), node["properties"]["key_fields"]
            own = {
                "entity_name": {"const": entity.name},
                "key_fields": fields | {"minItems": keys, "maxItems": keys},
                "property_fields": fields | {"maxItems": len(entity.properties) - keys},
                "alias": {"type": "string"},
                "external": {"type": "boolean"},
            }
            nodes.append({"properties": own, "required": node["required"], "additionalProperties": False})
        notes = (f"{name}: {node['properties'][name]['description']}" for name in ("alias", "external"))
        parts["NodePlan"] = {"description": " ".join([node["description"], *notes]), "anyOf": nodes}
        if graph.relationships:
            parts["EdgePlan"]["properties"]["relationship_name"] = {"enum": [each.name for each in graph.relationships]}
    return schema | {"required": ["event_type", "nodes", "edges", "span_handling"]}


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
