"""The binding: which table and columns hold each element of an ontology."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from pydantic import Field

from gateway.checks.documents import Place
from gateway.checks.graph.documents import BrokenRuleError, Section, parse, read_bytes
from gateway.checks.graph.ontology import (
    ElementT,
    Ontology,
    descends,
    keys_of,
    load_ontology,
    properties_of,
)
from gateway.checks.repeats import first_repeat

_Name = Annotated[str, Field(min_length=1)]
EndpointColumn = _Name | Annotated[dict[_Name, _Name], Field(min_length=1, max_length=1)]
"""A column matched to the endpoint's key by position, or `{column: key property}`."""


class Backend(StrEnum):
    BIGQUERY = "bigquery"


class BigQueryTarget(Section):
    backend: Backend
    project: str
    dataset: str


class PropertyBinding(Section):
    name: _Name
    column: _Name


class EntityBinding(Section):
    name: str
    source: str
    properties: list[PropertyBinding]


class RelationshipBinding(Section):
    name: str
    source: str
    from_columns: list[EndpointColumn] = Field(min_length=1)
    to_columns: list[EndpointColumn] = Field(min_length=1)
    properties: list[PropertyBinding] = Field(default_factory=list)


class Binding(Section):
    binding: _Name
    ontology: _Name
    target: BigQueryTarget
    entities: list[EntityBinding] = Field(default_factory=list)
    relationships: list[RelationshipBinding] = Field(default_factory=list)


def load_binding(path: str | Path, *, ontology: Ontology | None = None) -> Binding:
    """Without `ontology`, reads `<ontology name>.ontology.yaml` from beside the binding."""

    def check(binding: Binding) -> None:
        check_binding(binding, ontology or load_ontology(companion_ontology(path, binding)))

    return parse(read_bytes(path), str(path), Binding, check)


def load_binding_from_string(yaml_string: str, *, ontology: Ontology) -> Binding:
    return parse(yaml_string, "binding", Binding, lambda binding: check_binding(binding, ontology))


def companion_ontology(binding_path: str | Path, binding: Binding) -> Path:
    return Path(binding_path).parent / f"{binding.ontology}.ontology.yaml"


def column_mapping(columns: list[EndpointColumn], key: list[str]) -> tuple[tuple[str, str], ...]:
    """Pairs of an edge column and the key property that it holds."""
    return tuple(
        (column, prop) if isinstance(column, str) else next(iter(column.items()))
        for column, prop in zip(columns, key, strict=True)
    )


def check_binding(binding: Binding, ontology: Ontology) -> None:
    if binding.ontology != ontology.ontology:
        raise BrokenRuleError(("ontology",), f"the ontology is called {ontology.ontology!r}, not {binding.ontology!r}")
    entities, relationships = ontology.entities_by_name(), ontology.concrete_relationships_by_name()
    for section, bound in (("entities", binding.entities), ("relationships", binding.relationships)):
        if (repeat := first_repeat(element.name for element in bound)) is not None:
            raise BrokenRuleError((section, repeat, "name"), f"{bound[repeat].name!r} is bound twice")
    for index, entity in enumerate(binding.entities):
        _check_element(("entities", index), entity, entities)
    for index, edge in enumerate(binding.relationships):
        _check_element(("relationships", index), edge, relationships)
        declared = relationships[edge.name]
        for side, columns, endpoint in (
            ("from", edge.from_columns, declared.from_),
            ("to", edge.to_columns, declared.to),
        ):
            place = ("relationships", index, f"{side}_columns")
            key = keys_of(entities[endpoint], entities).primary or []
            if len(columns) != len(key) or sorted(prop for _, prop in column_mapping(columns, key)) != sorted(key):
                raise BrokenRuleError(place, f"it needs one column for each of {key}, the key of {endpoint!r}")
            if not any(descends(entity.name, endpoint, entities) for entity in binding.entities):
                raise BrokenRuleError(place, f"neither {endpoint!r} nor any of its descendants is bound")


def _check_element(place: Place, bound: EntityBinding | RelationshipBinding, family: Mapping[str, ElementT]) -> None:
    element = family.get(bound.name)
    if element is None or element.abstract:
        raise BrokenRuleError((*place, "name"), f"{bound.name!r} is not among the ontology's concrete {place[0]}")
    declared = properties_of(element, family)
    unbound = {name: None for name, prop in declared.items() if prop.expr is None}
    for index, prop in enumerate(bound.properties):
        if prop.name not in unbound:
            if prop.name not in declared:
                reason = f"{bound.name!r} has no property {prop.name!r}"
            elif declared[prop.name].expr is not None:
                reason = f"{prop.name!r} is derived, so it has no column"
            else:
                reason = f"{prop.name!r} is bound twice"
            raise BrokenRuleError((*place, "properties", index), reason)
        del unbound[prop.name]
    if unbound:
        raise BrokenRuleError((*place, "properties"), f"{bound.name!r} has no column for {list(unbound)}")
