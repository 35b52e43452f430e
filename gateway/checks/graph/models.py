"""An extracted graph, as models that check their own shape. Each also accepts any object with its attributes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from gateway.checks.graph.extra_keys import check_element_keys, check_graph_key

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


class _Element(_Model):
    @model_validator(mode="before")
    @classmethod
    def _has_nothing_unread(cls, given: Any) -> Any:
        if isinstance(given, dict) and not given.keys() <= cls.__pydantic_fields__.keys():
            check_element_keys(given, cls.__pydantic_fields__)
        return given


class ExtractedNode(_Element):
    node_id: str
    entity_name: str
    labels: list[str] = Field(default_factory=list)
    properties: list[ExtractedProperty] = Field(default_factory=list)


class ExtractedEdge(_Element):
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

    @model_validator(mode="before")
    @classmethod
    def _has_nothing_unread(cls, given: Any) -> Any:
        for key in given.keys() - cls.__pydantic_fields__.keys() if isinstance(given, Mapping) else ():
            check_graph_key(key, given[key])
        return given
