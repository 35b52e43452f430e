"""An extracted graph, as models that check their own shape. Each also accepts any object with its attributes."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

DiagnosticCode = Literal[
    "structured_fully_handled",
    "structured_partially_handled",
    "structured_unhandled",
    "extractor_exception",
    "session_ai_fallback_attempted",
]


class _Model(BaseModel):
    model_config = ConfigDict(from_attributes=True, defer_build=True, ser_json_inf_nan="constants")


class ExtractedProperty(_Model):
    name: str
    value: Any


class ExtractedNode(_Model):
    node_id: str
    entity_name: str
    labels: list[str] = Field(default_factory=list)
    properties: list[ExtractedProperty] = Field(default_factory=list)


class ExtractedEdge(_Model):
    edge_id: str
    relationship_name: str
    from_node_id: str
    to_node_id: str
    properties: list[ExtractedProperty] = Field(default_factory=list)


class ExtractionDiagnostic(_Model):
    diagnostic_code: DiagnosticCode
    span_id: str | None = None
    session_id: str | None = None
    event_type: str | None = None
    detail: str | None = None


class ExtractedGraph(_Model):
    name: str
    nodes: list[ExtractedNode] = Field(default_factory=list)
    edges: list[ExtractedEdge] = Field(default_factory=list)
    diagnostics: list[ExtractionDiagnostic] = Field(default_factory=list)
