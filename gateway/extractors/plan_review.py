"""Finds where a model's plan contradicts its rule, its fields or its samples.

A plan that leaves out a node, or reads the wrong field, gives valid output and so passes the smoke test. Each test here
speaks only where the recipe is plain, so to pass them all proves nothing: a reference does.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from gateway.checks.graph import ResolvedGraph
from gateway.extractors.casts import CAST_ERRORS, CASTS, CastName
from gateway.extractors.plan import ExtractorPlan, FieldMapping
from gateway.extractors.results import Event

_Path = tuple[str, ...]
_ABSENT = object()
_YEARS = range(1971, 2300)
"""A count since 1970 that is read in the wrong unit lands outside these."""
_LEAVES_OUT = re.compile(r"\b(no|not|never|without|only|except|ignor\w+|skip\w*|omit\w*|leave|drop)\b", re.IGNORECASE)
_IS_EXTERNAL = re.compile(r"earlier|another|other event|already|exist|external|elsewhere|previous|prior", re.IGNORECASE)


class PlanReview:
    def __init__(
        self, event_type: str, rule: str, schema: Mapping[str, str], graph: ResolvedGraph, samples: Sequence[Event]
    ) -> None:
        self._event_type, self._rule = event_type, rule
        self._fields = [tuple(name.split(".")) for name in schema]
        self._properties = {each.name: [prop.logical_name for prop in each.properties] for each in graph.elements}
        self._samples = [event for event in samples if event.get("event_type") == event_type]

    def problems(self, plan: ExtractorPlan) -> list[str]:
        if plan.event_type != self._event_type or not self._samples:
            return []  # the compiler says so
        parts = [(node.entity_name, (*node.key_fields, *node.property_fields)) for node in plan.all_nodes]
        parts += [(edge.relationship_name, edge.property_fields) for edge in plan.edges]
        fields = [field for _, own in parts for field in own]
        read = {field.source_path for field in fields}
        unread = [path for path in self._fields if path not in read]
        external = {node.entity_name for node in plan.nodes if node.external}
        found = [*self._elements(plan, [name for name, _ in parts]), *self._envelope(plan)]
        found += [problem for field in fields for problem in self._source(field, fields, unread)]
        if not _LEAVES_OUT.search(self._rule):
            for name, own in parts:
                found += self._left_out(name, own, unread) if name not in external else ()
        return list(dict.fromkeys(found))

    def _elements(self, plan: ExtractorPlan, made: list[str]) -> Iterator[str]:
        for name in self._properties:
            is_named = re.search(rf"\b{re.escape(name)}\b", self._rule) and name.lower() != self._event_type.lower()
            if is_named and name not in made and not _LEAVES_OUT.search(self._rule):
                yield f"The rule names {name}, which the plan does not make."
        linked = {alias for edge in plan.edges for alias in (edge.from_node, edge.to_node)}
        for node in plan.nodes:
            is_linked = (node.alias or node.entity_name) in linked
            if not (is_linked or self._says(node.entity_name)) and any(map(self._says, self._properties)):
                yield f"The plan makes {node.entity_name}, which the rule does not name."
            if node.external and not (is_linked and _IS_EXTERNAL.search(self._rule)):
                yield f"{node.entity_name} is external, but the rule does not say that another event makes it."

    def _envelope(self, plan: ExtractorPlan) -> Iterator[str]:
        spans = plan.span_handling
        paths = {"session_id_path": plan.session_id_path}
        paths |= (
            {"span_id_path": spans.span_id_path, "partial_when_path": spans.partial_when_path or ()} if spans else {}
        )
        for key, path in paths.items():
            word = key.partition("_")[0]
            if path not in ((), (f"{word}_id",)) and not re.search(word[:4], self._rule, re.IGNORECASE):
                yield f"The rule gives no reason for {key}: leave it out."

    def _source(self, field: FieldMapping, fields: list[FieldMapping], unread: list[_Path]) -> Iterator[str]:
        name, path = field.property_name, field.source_path
        if path is None:
            if not isinstance(field.constant, bool) and not self._says(str(field.constant).removesuffix(".0")):
                yield f"{name} is the constant {field.constant!r}, which is not in the rule."
            return
        values = [value for event in self._samples if (value := _at(event, path)) is not _ABSENT]
        if not values and path not in self._fields:
            yield f"{name} reads {'.'.join(path)}, which is no field of the event."
        namesakes = [each for each in self._fields if _plain(each[-1]) == _plain(name)]
        is_shared = any(other.source_path == path and other.property_name != name for other in fields)
        if not self._says(path[-1]):
            if namesakes and _plain(path[-1]) != _plain(name):
                yield f"{name} reads {'.'.join(path)}, but the event has {'.'.join(namesakes[0])}."
            elif is_shared and unread:
                yield f"Two properties read {'.'.join(path)}, and none reads {'.'.join(unread[0])}."
        if field.cast and field.cast.startswith("epoch") and (year := _odd_year(field.cast, values)):
            yield f"{name} with the cast {field.cast} puts a sample in the year {year}."

    def _left_out(self, element: str, own: Sequence[FieldMapping], unread: list[_Path]) -> Iterator[str]:
        """A property with no source, while a field is left over that its name or the rule ties it to."""
        for name in self._properties.get(element, ()):
            is_wanted = any(_plain(path[-1]) == _plain(name) for path in unread) or (unread and self._says(name))
            if is_wanted and all(field.property_name != name for field in own):
                yield f"{element} lacks {name}, and nothing reads {', '.join(map('.'.join, unread))}."

    def _says(self, name: str) -> bool:
        words = re.escape(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).replace("_", "[_ ]?")
        return bool(re.search(rf"(?<!\w){words}s?(?!\w)", self._rule, re.IGNORECASE))


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _at(value: Any, path: _Path) -> Any:
    for key in path:
        value = value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _odd_year(cast: CastName, values: list[Any]) -> int | None:
    try:
        times: list[datetime] = [CASTS[cast](value) for value in values if value]
    except CAST_ERRORS:
        return None  # the smoke test reports it
    return next((time.year for time in times if time.year not in _YEARS), None)
