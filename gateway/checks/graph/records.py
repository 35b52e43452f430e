"""The graph models' fields as bare records, for code that makes them by the million."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import msgspec


class PropertyRecord(msgspec.Struct, gc=False):
    name: str
    value: Any


class NodeRecord(msgspec.Struct, gc=False):
    node_id: str
    entity_name: str
    labels: list[str] = []
    properties: list[PropertyRecord] = []


class EdgeRecord(msgspec.Struct, gc=False):
    edge_id: str
    relationship_name: str
    from_node_id: str
    to_node_id: str
    properties: list[PropertyRecord] = []


class GraphLike(Protocol):
    """Anything whose nodes and edges have the attributes of the models or the records."""

    @property
    def nodes(self) -> Sequence[Any]: ...

    @property
    def edges(self) -> Sequence[Any]: ...


@contextmanager
def making_records() -> Iterator[None]:
    """Pauses the garbage collector. Records hold many lists and no cycles, so it would search them in vain."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
