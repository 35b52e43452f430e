"""The ontology: which entities and relationships exist, whatever tables hold them."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from pydantic import ConfigDict, Field

from gateway.checks.documents import Place
from gateway.checks.graph.documents import BrokenRuleError, Section, parse, read_bytes
from gateway.checks.repeats import first_repeat


class PropertyType(StrEnum):
    STRING = "string"
    BYTES = "bytes"
    INTEGER = "integer"
    DOUBLE = "double"
    NUMERIC = "numeric"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    DATETIME = "datetime"
    TIMESTAMP = "timestamp"
    JSON = "json"


class Cardinality(StrEnum):
    ONE_TO_ONE = "one_to_one"
    ONE_TO_MANY = "one_to_many"
    MANY_TO_ONE = "many_to_one"
    MANY_TO_MANY = "many_to_many"


class _Described(Section):
    description: str | None = None
    synonyms: list[str] | None = None
    annotations: dict[str, str | list[str]] | None = None


class Property(_Described):
    name: str
    type: PropertyType
    expr: str | None = None


class Keys(Section):
    primary: list[str] | None = Field(default=None, min_length=1)
    alternate: list[list[str]] | None = Field(default=None, min_length=1)
    additional: list[str] | None = Field(default=None, min_length=1)

    def __bool__(self) -> bool:
        return bool(self.primary or self.alternate or self.additional)


class Element(_Described):
    name: str
    abstract: bool = False
    extends: str | None = None
    keys: Keys | None = None
    properties: list[Property] = Field(default_factory=list)


class Entity(Element):
    pass


class Relationship(Element):
    from_: str = Field(alias="from")
    to: str
    cardinality: Cardinality | None = None


class Ontology(_Described):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    ontology: str
    version: str | None = None
    entities: list[Entity] = Field(min_length=1)
    relationships: list[Relationship] = Field(default_factory=list)

    def entities_by_name(self) -> dict[str, Entity]:
        return {entity.name: entity for entity in self.entities}

    def concrete_relationships_by_name(self) -> dict[str, Relationship]:
        return {relationship.name: relationship for relationship in self.relationships if not relationship.abstract}


ElementT = TypeVar("ElementT", bound=Element)


def load_ontology(path: str | Path) -> Ontology:
    return parse(read_bytes(path), str(path), Ontology, _check)


def load_ontology_from_string(yaml_string: str) -> Ontology:
    return parse(yaml_string, "ontology", Ontology, _check)


def ancestry(element: ElementT, family: Mapping[str, ElementT]) -> list[ElementT]:
    """The element's ancestors from the root down, then the element itself."""
    line = {element.name: element}
    while element.extends is not None:
        if element.extends in line:
            raise BrokenRuleError((), f"{element.extends!r} is its own ancestor")
        if element.extends not in family:
            raise BrokenRuleError((), f"{element.name!r} extends {element.extends!r}, which is not declared")
        element = line[element.extends] = family[element.extends]
    return list(reversed(line.values()))


def properties_of(element: ElementT, family: Mapping[str, ElementT]) -> dict[str, Property]:
    """Inherited and own properties, by name."""
    return {prop.name: prop for member in ancestry(element, family) for prop in member.properties}


def keys_of(element: ElementT, family: Mapping[str, ElementT]) -> Keys:
    return next((member.keys for member in ancestry(element, family) if member.keys), Keys())


def descends(entity: str, ancestor: str, entities: Mapping[str, Entity]) -> bool:
    """Whether `entity` is `ancestor` or one of its descendants."""
    return any(member.name == ancestor for member in ancestry(entities[entity], entities))


def _check(ontology: Ontology) -> None:
    entities, relationships = ontology.entities_by_name(), ontology.concrete_relationships_by_name()
    placed: list[tuple[Place, Entity | Relationship]] = [
        *((("entities", index), entity) for index, entity in enumerate(ontology.entities)),
        *((("relationships", index), relationship) for index, relationship in enumerate(ontology.relationships)),
    ]
    _check_names(placed)
    for place, element in placed:
        _check_inheritance(place, element, entities if isinstance(element, Entity) else relationships)
    for place, element in placed:
        _check_keys(place, element, entities if isinstance(element, Entity) else relationships)
        if isinstance(element, Relationship):
            _check_endpoints(place, element, entities)
    for place, element in placed:
        if isinstance(element, Relationship) and element.extends is not None:
            _check_narrowing(place, element, relationships[element.extends], entities)


def _check_names(placed: list[tuple[Place, Entity | Relationship]]) -> None:
    """Only abstract relationships with different endpoints may share a name."""
    claims: dict[str, set[tuple[str, str] | None]] = {}
    for place, element in placed:
        claim = (element.from_, element.to) if isinstance(element, Relationship) and element.abstract else None
        earlier = claims.setdefault(element.name, set())
        if earlier and (claim is None or None in earlier or claim in earlier):
            raise BrokenRuleError((*place, "name"), f"the name {element.name!r} is already taken")
        earlier.add(claim)


def _check_inheritance(place: Place, element: Element, family: Mapping[str, Element]) -> None:
    if isinstance(element, Relationship) and element.abstract and element.extends is not None:
        raise BrokenRuleError((*place, "extends"), "an abstract relationship cannot extend another")
    try:
        ancestors = ancestry(element, family)[:-1]
    except BrokenRuleError as error:
        raise BrokenRuleError((*place, "extends"), error.reason) from None
    declared = {prop.name: ancestor.name for ancestor in ancestors for prop in ancestor.properties}
    for index, prop in enumerate(element.properties):
        if prop.name in declared:
            reason = f"{declared[prop.name]!r} already declares the property {prop.name!r}"
            raise BrokenRuleError((*place, "properties", index), reason)
        declared[prop.name] = element.name
    if element.keys and any(ancestor.keys for ancestor in ancestors):
        raise BrokenRuleError((*place, "keys"), f"{element.name!r} inherits keys, so it cannot declare its own")


def _check_keys(place: Place, element: Element, family: Mapping[str, Element]) -> None:
    keys, properties = keys_of(element, family), properties_of(element, family)
    place = (*place, "keys")
    if isinstance(element, Entity) and keys.additional:
        raise BrokenRuleError(place, "only a relationship can have `additional` keys")
    if isinstance(element, Entity) and not element.abstract and not keys.primary:
        raise BrokenRuleError(place, f"{element.name!r} needs a primary key, its own or inherited")
    if keys.additional and (keys.primary or keys.alternate):
        raise BrokenRuleError(place, "`additional` excludes `primary` and `alternate`")
    if keys.alternate and not keys.primary:
        raise BrokenRuleError(place, "`alternate` needs `primary`")
    primary, alternates = keys.primary or [], keys.alternate or []
    for name in (name for key in (primary, keys.additional or [], *alternates) for name in key):
        if name not in properties:
            raise BrokenRuleError(place, f"{element.name!r} has no property {name!r}")
    for index, alternate in enumerate(alternates):
        if not alternate or first_repeat(alternate) is not None:
            raise BrokenRuleError((*place, "alternate", index), "a key needs one or more properties, each named once")
    if (repeat := first_repeat(map(frozenset, (primary, *alternates)))) is not None:
        raise BrokenRuleError((*place, "alternate", repeat - 1), "this key repeats an earlier one")


def _check_endpoints(place: Place, relationship: Relationship, entities: Mapping[str, Entity]) -> None:
    for side, name in (("from", relationship.from_), ("to", relationship.to)):
        if name not in entities:
            raise BrokenRuleError((*place, side), f"{name!r} is not a declared entity")
        if entities[name].abstract and not relationship.abstract:
            raise BrokenRuleError((*place, side), f"{name!r} is abstract, but {relationship.name!r} is not")


def _check_narrowing(place: Place, child: Relationship, parent: Relationship, entities: Mapping[str, Entity]) -> None:
    for side, name, inherited in (("from", child.from_, parent.from_), ("to", child.to, parent.to)):
        if not descends(name, inherited, entities):
            reason = f"{name!r} neither is nor extends {inherited!r}, the endpoint of {parent.name!r}"
            raise BrokenRuleError((*place, side), reason)
    if child.cardinality not in (None, parent.cardinality):
        raise BrokenRuleError((*place, "cardinality"), f"it differs from the cardinality of {parent.name!r}")
