"""The spec as a table for the rules to join. Written into the SQL, a large ontology would slow every call."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from gateway.checks.graph.spec import ResolvedGraph, properties_by_name

_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("part", "element", "name", "entity", "sdk_type", "value_type", "marker")),
        ("slot", pa.int64()),
        ("endpoint", pa.int64()),
        ("of_edge", pa.bool_()),
    ]
)


def spec_table(spec: ResolvedGraph) -> pa.Table:
    """Several small lists in one table, told apart by `part`, so that they are staged at once."""
    return pa.Table.from_pylist([*_node_checks(spec), *_endpoint_checks(spec), *_properties(spec)], _SCHEMA)


def id_marker(name: str) -> str | None:
    """What precedes a key's value in an id, which cannot hold a name with a comma or an equals sign."""
    return None if "," in name or "=" in name else f",{name}="


def _node_checks(spec: ResolvedGraph) -> Iterator[dict[str, Any]]:
    """A node meets one check of its id, in slot 0, then one for each key."""
    for entity in spec.entities:
        check = {"part": "node_check", "element": entity.name}
        yield check | {"slot": 0}
        for slot, column in enumerate(entity.key_columns, 1):
            yield check | {"slot": slot, "name": column, "marker": id_marker(column)}
            for name, prop in properties_by_name(entity).items():
                if prop.column == column:
                    yield {"part": "key_name", "element": entity.name, "name": name, "slot": slot}


def _endpoint_checks(spec: ResolvedGraph) -> Iterator[dict[str, Any]]:
    """Each side of an edge meets one check of its node's entity, then one for each key."""
    numbers, slots = itertools.count(), itertools.count()
    for edge in spec.relationships:
        for endpoint in spec.endpoints(edge):
            number = next(numbers)
            yield {"part": "side", "element": edge.name, "name": f"{endpoint.side}_node_id", "endpoint": number}
            check = {"part": "endpoint_check", "endpoint": number}
            yield check | {"slot": next(slots), "entity": endpoint.entity}
            for key in endpoint.keys:
                column = {"name": key.edge_column, "value_type": key.declared.value_type if key.declared else None}
                yield check | column | {"slot": next(slots), "marker": id_marker(key.id_name)}


def _properties(spec: ResolvedGraph) -> Iterator[dict[str, Any]]:
    for element in spec.elements:
        owner = {"part": "property", "of_edge": element.section == "edges", "element": element.name}
        for name, prop in properties_by_name(element).items():
            yield owner | {"name": name, "sdk_type": prop.sdk_type, "value_type": prop.value_type}
