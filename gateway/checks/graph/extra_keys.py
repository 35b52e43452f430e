"""Tells a harmless extra key from one that holds part of the graph, which would otherwise go unchecked."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Container, Mapping
from functools import lru_cache
from typing import Any

_PROPERTY_WORDS = ("properties", "props", "attributes", "attrs", "fields", "values", "data")
_SECTION_WORDS = ("nodes", "edges", "entities", "vertices", "relationships", "relations", "rels", "links")
_EDGE_KEYS = {"edge_id", "relationship_name", "from_node_id", "to_node_id"}
_ELEMENT_KEYS = {"node_id", "entity_name", *_EDGE_KEYS}


def check_element_keys(element: Mapping[Any, Any], known: Container[str]) -> None:
    for key, value in element.items():
        if key in known or not value:
            continue
        if (key in _EDGE_KEYS and "node_id" in known) or _holds_elements(value):
            raise ValueError(f"`{key}` belongs to a node or an edge of its own, and would not be checked here")
        if may_be_misplaced(key) or (isinstance(value, list) and _holds(value, {"name", "value"}.issubset)):
            raise ValueError(f"`{key}` looks like properties, which are checked only under `properties`")


def check_graph_key(key: Any, value: Any) -> None:
    """For a key that a graph does not have."""
    is_named = _is_like(key, _SECTION_WORDS) and _holds(value, bool)
    if is_named or _holds_elements(value):
        raise ValueError(f"`{key}` looks like nodes or edges, which are checked only under `nodes` and `edges`")


def may_be_misplaced(key: Any) -> bool:
    """Whether an element's extra key is suspect by its name alone."""
    return key in _EDGE_KEYS or _is_like(key, _PROPERTY_WORDS)


@lru_cache(maxsize=1024)
def _is_like(key: Any, words: tuple[str, ...]) -> bool:
    name = str(key).strip().lower()
    return name in words or bool(difflib.get_close_matches(name, words[:2], 1, cutoff=0.75))


def _holds_elements(value: Any) -> bool:
    return _holds(value, lambda keys: len(keys & _ELEMENT_KEYS) > 1)


def _holds(value: Any, is_wanted: Callable[[set[Any]], bool], depth: int = 4) -> bool:
    """Whether it is, or has near its top, an object whose keys are wanted. A list goes by its first item."""
    value = vars(value) if hasattr(value, "model_fields_set") else value
    if isinstance(value, Mapping):
        return is_wanted(set(value)) or (
            depth > 0 and any(_holds(each, is_wanted, depth - 1) for each in value.values())
        )
    return (
        isinstance(value, list | tuple) and depth > 0 and any(_holds(each, is_wanted, depth - 1) for each in value[:1])
    )
