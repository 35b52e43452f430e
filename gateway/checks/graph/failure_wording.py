"""Puts the rules' rows into words."""

from __future__ import annotations

from typing import Any

from gateway.checks.graph.report import FallbackScope, ValidationFailure

_FIELD, _NODE, _EDGE = FallbackScope.FIELD, FallbackScope.NODE, FallbackScope.EDGE
_EDGE_STAGE = 2
_NODE_KEY = "properties.<key:{part}>"
_ENDPOINT_KEY = "{part}.<key:{expected}>"
_VALUE = "properties[{slot}].value"

# rule: scope, code, path within the element, detail
_WORDING: dict[str, tuple[FallbackScope, str, str, str]] = {
    "duplicate_node_id": (_NODE, "duplicate_node_id", "node_id", "an earlier node has the id {observed!r}"),
    "unknown_entity": (_NODE, "unknown_entity", "entity_name", "{observed!r} is not a bound entity"),
    "empty_node_id": (_NODE, "missing_node_id", "node_id", "the id is empty"),
    "id_names_other_entity": (
        _NODE,
        "key_mismatch",
        "node_id",
        "the id names {observed!r}, but the node is {expected!r}",
    ),
    "missing_key": (_NODE, "missing_key", _NODE_KEY, "the key {part!r} is absent, null or empty"),
    "conflicting_key": (_NODE, "key_mismatch", _NODE_KEY, "the key {part!r} is given different values"),
    "id_holds_other_key": (
        _NODE,
        "key_mismatch",
        _NODE_KEY,
        "{part!r} is {observed!r} in the id, but {expected!r} in the properties",
    ),
    "unknown_property": (
        _FIELD,
        "unknown_property",
        "properties[{slot}].name",
        "{observed!r} is neither a declared property nor its column",
    ),
    "composite_value": (_FIELD, "unsupported_type", _VALUE, "{part!r} holds one {expected}, not a {observed}"),
    "value_of_other_type": (
        _FIELD,
        "type_mismatch",
        _VALUE,
        "{part!r} needs a valid {expected}, not the {observed} {subject!r}",
    ),
    "unknown_relationship": (
        _EDGE,
        "unknown_relationship",
        "relationship_name",
        "{observed!r} is not a bound relationship",
    ),
    "empty_endpoint": (_EDGE, "unresolved_endpoint", "{part}", "the id is empty"),
    "absent_endpoint": (_EDGE, "unresolved_endpoint", "{part}", "no node in the graph has the id {observed!r}"),
    "wrong_endpoint_entity": (
        _EDGE,
        "wrong_endpoint_entity",
        "{part}",
        "the endpoint is {observed!r}, but the relationship needs {expected!r}",
    ),
    "missing_endpoint_key": (
        _EDGE,
        "missing_endpoint_key",
        _ENDPOINT_KEY,
        "the id {observed!r} holds no value for {expected!r}",
    ),
    "endpoint_key_cut_short": (
        _EDGE,
        "missing_endpoint_key",
        _ENDPOINT_KEY,
        "a comma in the id {observed!r} cuts the value for {expected!r} short",
    ),
    "endpoint_key_of_other_type": (
        _EDGE,
        "missing_endpoint_key",
        _ENDPOINT_KEY,
        "the id {observed!r} holds no valid {subject} for {expected!r}",
    ),
}


def failure_of(row: tuple[Any, ...]) -> ValidationFailure:
    _, stage, ordinal, _, slot, rule, element_id, part, subject, observed, expected = row
    scope, code, path, detail = _WORDING[rule]
    words = {"slot": slot, "part": part, "subject": subject, "observed": observed, "expected": expected}
    if stage == _EDGE_STAGE:
        section, node_id, edge_id = "edges", observed if code == "missing_endpoint_key" else None, element_id or None
    else:
        section, node_id, edge_id = "nodes", element_id or None, None
    path = f"{section}[{ordinal}].{path.format_map(words)}"
    return ValidationFailure(scope, code, path, node_id, edge_id, None, detail.format_map(words), observed, expected)
