"""An ontology and a binding, joined into the one description that the checks read."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gateway.checks.graph.binding import (
    BigQueryTarget,
    Binding,
    EntityBinding,
    RelationshipBinding,
    check_binding,
    column_mapping,
    companion_ontology,
    load_binding,
)
from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.ontology import (
    Cardinality,
    Ontology,
    Property,
    PropertyType,
    ancestry,
    keys_of,
    load_ontology,
    properties_of,
)

METADATA_COLUMNS = ("session_id", "extracted_at")
_SDK_TYPES = {
    PropertyType.STRING: "string",
    PropertyType.TIME: "string",
    PropertyType.JSON: "string",
    PropertyType.BYTES: "bytes",
    PropertyType.INTEGER: "int64",
    PropertyType.DOUBLE: "double",
    PropertyType.NUMERIC: "double",
    PropertyType.BOOLEAN: "boolean",
    PropertyType.DATE: "date",
    PropertyType.DATETIME: "timestamp",
    PropertyType.TIMESTAMP: "timestamp",
}
_SDK_TYPE_ALIASES = {"float64": "double", "bool": "boolean"}


@dataclass(frozen=True)
class ResolvedProperty:
    column: str
    logical_name: str
    sdk_type: str
    description: str = ""
    numeric: bool = False
    """Declared `numeric`: a `double` that also takes a `Decimal`."""

    @property
    def value_type(self) -> str:
        """`sdk_type` without its aliases, and with `numeric` told apart."""
        return "numeric" if self.numeric else _SDK_TYPE_ALIASES.get(self.sdk_type, self.sdk_type)


@dataclass(frozen=True)
class ResolvedEntity:
    section: ClassVar[str] = "nodes"

    name: str
    source: str
    key_columns: tuple[str, ...]
    labels: tuple[str, ...]
    properties: tuple[ResolvedProperty, ...]
    description: str = ""
    extends: str | None = None
    metadata_columns: tuple[str, ...] = METADATA_COLUMNS
    ontology_key_primary: tuple[str, ...] | None = None
    alternate_key_columns: tuple[tuple[str, ...], ...] = ()
    ancestors: tuple[str, ...] = ()


@dataclass(frozen=True)
class ResolvedRelationship:
    section: ClassVar[str] = "edges"

    name: str
    source: str
    from_entity: str
    to_entity: str
    from_columns: tuple[str, ...]
    to_columns: tuple[str, ...]
    properties: tuple[ResolvedProperty, ...]
    description: str = ""
    from_session_column: str | None = None
    to_session_column: str | None = None
    metadata_columns: tuple[str, ...] = METADATA_COLUMNS
    ontology_key_primary: tuple[str, ...] | None = None
    ontology_key_additional: tuple[str, ...] | None = None
    from_column_mapping: tuple[tuple[str, str], ...] | None = None
    to_column_mapping: tuple[tuple[str, str], ...] | None = None
    key_columns: tuple[str, ...] = ()
    """The primary key, or the endpoints with the additional key. Empty if parallel edges are allowed."""
    alternate_key_columns: tuple[tuple[str, ...], ...] = ()
    cardinality: Cardinality | None = None


ResolvedElement = ResolvedEntity | ResolvedRelationship


@dataclass(frozen=True)
class EndpointKey:
    """One column of an edge table that holds part of an endpoint's key."""

    edge_column: str
    id_name: str
    """What the endpoint's id calls it."""
    logical_name: str
    declared: ResolvedProperty | None


@dataclass(frozen=True)
class Endpoint:
    side: str
    """`from` or `to`."""
    entity: str
    keys: tuple[EndpointKey, ...]
    holders: tuple[ResolvedEntity, ...]
    """The entity and its descendants, as far as they are bound."""


@dataclass(frozen=True)
class ResolvedGraph:
    name: str
    entities: tuple[ResolvedEntity, ...]
    relationships: tuple[ResolvedRelationship, ...]

    @property
    def elements(self) -> tuple[ResolvedElement, ...]:
        return (*self.entities, *self.relationships)

    def endpoints(self, edge: ResolvedRelationship) -> tuple[Endpoint, Endpoint]:
        return (
            self._endpoint("from", edge.from_entity, edge.from_columns, edge.from_column_mapping),
            self._endpoint("to", edge.to_entity, edge.to_columns, edge.to_column_mapping),
        )

    def _endpoint(
        self, side: str, name: str, columns: tuple[str, ...], mapping: tuple[tuple[str, str], ...] | None
    ) -> Endpoint:
        holders = [entity for entity in self.entities if name in (entity.name, *entity.ancestors)]
        holders.sort(key=lambda entity: entity.name != name)
        properties = holders[0].properties if holders else ()
        keys = []
        if mapping is None:
            for column in columns:
                prop = next((prop for prop in properties if prop.column == column), None)
                keys.append(EndpointKey(column, column, prop.logical_name if prop else column, prop))
        for column, logical in mapping or ():
            prop = next((prop for prop in properties if prop.logical_name == logical), None)
            keys.append(
                EndpointKey(column, prop.column if prop and holders[0].name == name else logical, logical, prop)
            )
        return Endpoint(side, name, tuple(keys), tuple(holders))


@dataclass(frozen=True)
class LineageEdgeConfig:
    from_session_column: str
    to_session_column: str


def properties_by_name(element: ResolvedElement) -> dict[str, ResolvedProperty]:
    """A property answers to its column and to its logical name, which wins a clash."""
    return {prop.column: prop for prop in element.properties} | {prop.logical_name: prop for prop in element.properties}


def load_spec(ontology_path: str | Path | None, binding_path: str | Path) -> ResolvedGraph:
    """Loads both files and resolves them."""
    return resolve(*load_documents(ontology_path, binding_path))


def load_documents(ontology_path: str | Path | None, binding_path: str | Path) -> tuple[Ontology, Binding]:
    ontology = load_ontology(ontology_path or companion_ontology(binding_path, load_binding(binding_path)))
    return ontology, load_binding(binding_path, ontology=ontology)


def resolve(
    ontology: Ontology, binding: Binding, lineage_config: Mapping[str, LineageEdgeConfig] | None = None
) -> ResolvedGraph:
    if all(entity.abstract for entity in ontology.entities):
        raise GraphInputError(f"The ontology {ontology.ontology!r} has no concrete entity.")
    check_binding(binding, ontology)
    lineage = lineage_config or {}
    if unused := lineage.keys() - {bound.name for bound in binding.relationships}:
        warnings.warn(f"lineage_config names relationships that are not bound: {sorted(unused)}", stacklevel=2)
    return ResolvedGraph(
        ontology.ontology,
        tuple(_entity(ontology, binding.target, bound) for bound in binding.entities),
        tuple(
            _relationship(ontology, binding.target, bound, lineage.get(bound.name)) for bound in binding.relationships
        ),
    )


def _entity(ontology: Ontology, target: BigQueryTarget, bound: EntityBinding) -> ResolvedEntity:
    entities = ontology.entities_by_name()
    entity = entities[bound.name]
    keys = keys_of(entity, entities)
    return ResolvedEntity(
        name=entity.name,
        source=_qualified(bound.source, target),
        properties=_properties(bound, properties_of(entity, entities).values()),
        key_columns=_columns(bound, keys.primary or ()),
        labels=(entity.name, entity.extends) if entity.extends else (entity.name,),
        description=entity.description or "",
        extends=entity.extends,
        ontology_key_primary=tuple(keys.primary or ()),
        alternate_key_columns=tuple(_columns(bound, key) for key in keys.alternate or ()),
        ancestors=tuple(ancestor.name for ancestor in ancestry(entity, entities)[:-1]),
    )


def _relationship(
    ontology: Ontology, target: BigQueryTarget, bound: RelationshipBinding, lineage: LineageEdgeConfig | None
) -> ResolvedRelationship:
    entities, family = ontology.entities_by_name(), ontology.concrete_relationships_by_name()
    relationship = family[bound.name]
    properties = _properties(bound, properties_of(relationship, family).values())
    keys, own_keys = keys_of(relationship, family), relationship.keys
    from_mapping = column_mapping(bound.from_columns, keys_of(entities[relationship.from_], entities).primary or [])
    to_mapping = column_mapping(bound.to_columns, keys_of(entities[relationship.to], entities).primary or [])
    from_columns, to_columns = (tuple(column for column, _ in mapping) for mapping in (from_mapping, to_mapping))
    key_columns = _columns(bound, keys.primary or ())
    if keys.additional:
        key_columns = tuple(dict.fromkeys((*from_columns, *to_columns, *_columns(bound, keys.additional))))
    return ResolvedRelationship(
        name=relationship.name,
        source=_qualified(bound.source, target),
        from_entity=relationship.from_,
        to_entity=relationship.to,
        from_columns=from_columns,
        to_columns=to_columns,
        properties=properties,
        description=relationship.description or "",
        from_session_column=lineage.from_session_column if lineage else None,
        to_session_column=lineage.to_session_column if lineage else None,
        ontology_key_primary=tuple(own_keys.primary) if own_keys and own_keys.primary else None,
        ontology_key_additional=tuple(own_keys.additional) if own_keys and own_keys.additional else None,
        from_column_mapping=from_mapping,
        to_column_mapping=to_mapping,
        key_columns=key_columns,
        alternate_key_columns=tuple(_columns(bound, key) for key in keys.alternate or ()),
        cardinality=ancestry(relationship, family)[0].cardinality,
    )


def _properties(
    bound: EntityBinding | RelationshipBinding, declared: Iterable[Property]
) -> tuple[ResolvedProperty, ...]:
    columns = {prop.name: prop.column for prop in bound.properties}
    resolved = []
    for prop in declared:
        if prop.expr is not None:
            raise GraphInputError(f"{bound.name}.{prop.name} is derived (`expr`), which a bound element cannot have.")
        numeric = prop.type is PropertyType.NUMERIC
        resolved.append(
            ResolvedProperty(columns[prop.name], prop.name, _SDK_TYPES[prop.type], prop.description or "", numeric)
        )
    return tuple(resolved)


def _columns(bound: EntityBinding | RelationshipBinding, names: Iterable[str]) -> tuple[str, ...]:
    columns = {prop.name: prop.column for prop in bound.properties}
    return tuple(columns[name] for name in names)


def _qualified(source: str, target: BigQueryTarget) -> str:
    missing_parts = max(0, 2 - source.count("."))
    return ".".join([*(target.project, target.dataset)[:missing_parts], source])
