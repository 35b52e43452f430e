"""What an extractor takes and returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from gateway.checks.graph import ResolvedGraph, properties_by_name


class StructuredExtractionResult(msgspec.Struct, gc=False):
    """One event's nodes and edges, as the graph's models or as its faster records."""

    nodes: list[Any] = []
    edges: list[Any] = []
    fully_handled_span_ids: set[str] = set()
    partially_handled_span_ids: set[str] = set()
    incomplete: bool = False
    """The event lacked a key or a required field, so the fallback may find more."""


Event = dict[str, Any]
Extractor = Callable[[Event, Any], StructuredExtractionResult]


class Columns:
    """Which column a property name stands for, as it may be logical or physical."""

    def __init__(self, graph: ResolvedGraph) -> None:
        self._columns = {
            (element.name, name): prop.column
            for element in graph.elements
            for name, prop in properties_by_name(element).items()
        }
        self._keys = {(entity.name, column) for entity in graph.entities for column in entity.key_columns}

    def of(self, element: str, name: str) -> str | None:
        return self._columns.get((element, name))

    def is_key(self, entity: str, name: str) -> bool:
        return (entity, self.of(entity, name)) in self._keys


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def event_type_of(event: Event) -> str | None:
    event_type = event.get("event_type")
    return event_type if isinstance(event_type, str) and event_type else None
