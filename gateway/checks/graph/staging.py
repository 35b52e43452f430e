"""A graph as three flat tables: nodes, edges and the properties of both."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.records import GraphLike
from gateway.checks.graph.values import describe

BATCH_ELEMENTS = 20_000
TEXT_FIELDS = {
    "nodes": ("node_id", "entity_name"),
    "edges": ("edge_id", "relationship_name", "from_node_id", "to_node_id"),
}
_PLACE = [("graph", pa.int64()), ("ordinal", pa.int64())]
SCHEMAS = {
    **{
        section: pa.schema([*_PLACE, *((name, pa.string()) for name in names)])
        for section, names in TEXT_FIELDS.items()
    },
    "properties": pa.schema(
        [
            *_PLACE,
            ("of_edge", pa.bool_()),
            ("slot", pa.int64()),
            *((name, pa.string()) for name in ("element", "name", "kind", "type_name", "text")),
        ]
    ),
}
"""`graph` numbers the graphs of a batch, `ordinal` a graph's nodes or edges, and `slot` their properties."""

Rows = Iterator[tuple[str, pa.RecordBatch]]
"""Batches, each with the name of its table."""


@dataclass(frozen=True)
class Elements:
    """A run of nodes or of edges, by column."""

    section: str
    texts: list[pa.Array]
    """One array for each of the section's `TEXT_FIELDS`."""
    property_counts: list[int]
    property_names: pa.Array
    property_values: list[Any]

    def __len__(self) -> int:
        return len(self.property_counts)

    @classmethod
    def from_objects(cls, section: str, objects: Sequence[Any]) -> Elements:
        lists = [element.properties for element in objects]
        properties = list(itertools.chain.from_iterable(lists))
        return cls(
            section,
            [_text_array(list(map(attrgetter(name), objects))) for name in TEXT_FIELDS[section]],
            list(map(len, lists)),
            _text_array([prop.name for prop in properties]),
            [prop.value for prop in properties],
        )

    def rows(self, graphs: pa.Array, ordinals: pa.Array) -> Rows:
        yield self.section, pa.record_batch([graphs, ordinals, *self.texts], SCHEMAS[self.section])
        owners, slots = _spread(self.property_counts)
        columns = [
            graphs.take(owners),
            ordinals.take(owners),
            pa.repeat(pa.scalar(self.section == "edges"), len(owners)),
            slots,
            self.texts[1].take(owners),
            self.property_names,
            *describe(self.property_values),
        ]
        yield "properties", pa.record_batch(columns, SCHEMAS["properties"])


def rows_of_objects(graphs: Sequence[GraphLike]) -> Rows:
    for section in TEXT_FIELDS:
        lists = list(map(attrgetter(section), graphs))
        numbers, ordinals = _spread(list(map(len, lists)))
        objects = list(itertools.chain.from_iterable(lists))
        for start in range(0, len(objects), BATCH_ELEMENTS):
            run = slice(start, start + BATCH_ELEMENTS)
            try:
                elements = Elements.from_objects(section, objects[run])
            except _MALFORMED:
                raise _malformed(section, objects[run], ordinals[run].to_pylist()) from None
            yield from elements.rows(numbers[run], ordinals[run])


def rows_of_runs(runs: Iterable[Elements]) -> Rows:
    """The rows of one graph that arrives piece by piece."""
    seen = dict.fromkeys(TEXT_FIELDS, 0)
    for run in runs:
        start = seen[run.section]
        seen[run.section] += len(run)
        yield from run.rows(pa.repeat(pa.scalar(0), len(run)), pa.arange(start, start + len(run)))


def collect(rows: Rows) -> dict[str, pa.Table]:
    batches: dict[str, list[pa.RecordBatch]] = {table: [] for table in SCHEMAS}
    for table, batch in rows:
        batches[table].append(batch)
    return {table: pa.Table.from_batches(batches[table], schema) for table, schema in SCHEMAS.items()}


_MALFORMED = (AttributeError, TypeError, ValueError)


def _text_array(values: list[Any]) -> pa.Array:
    array = pa.array(values, pa.string())
    if array.null_count:
        raise TypeError("an id or a name is None")
    return array


def _malformed(section: str, objects: Sequence[Any], ordinals: list[int]) -> GraphInputError:
    for ordinal, element in zip(ordinals, objects, strict=True):
        try:
            Elements.from_objects(section, [element])
        except _MALFORMED as error:
            return GraphInputError(f"{section}[{ordinal}] is malformed (ids and names are Unicode text): {error}")
    return GraphInputError(f"The graph's {section} are malformed.")


def _spread(counts: list[int]) -> tuple[pa.Array, pa.Array]:
    """For the items of lists of these lengths: which list each is in, and where in it."""
    offsets = pc.cumulative_sum(pa.array([0, *counts], pa.int64()))
    items = pa.arange(0, offsets[-1].as_py())
    lists = pa.LargeListArray.from_arrays(offsets, items).value_parent_indices()
    return lists, pc.subtract(items, offsets.take(lists))
