"""A graph as three flat tables: nodes, edges and the properties of both."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.records import GraphLike, making_records
from gateway.checks.graph.values import describe

RUN_ELEMENTS = 1_000
"""Python objects are flattened in runs that fit the processor's cache."""
_BATCH_ELEMENTS = 30_000
_BATCH_RUNS = 64  # keeps a batch of long elements small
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
    property_counts: pa.Array
    properties: list[pa.Array]
    """Their names, then what `describe` says of their values."""

    def __len__(self) -> int:
        return len(self.property_counts)

    @classmethod
    def from_objects(cls, section: str, objects: Sequence[Any]) -> Elements:
        lists = [element.properties for element in objects]
        properties = [prop for each in lists for prop in each]
        return cls(
            section,
            [_text_array(list(map(attrgetter(name), objects))) for name in TEXT_FIELDS[section]],
            pa.array(list(map(len, lists)), pa.int64()),
            [_text_array([prop.name for prop in properties]), *describe([prop.value for prop in properties])],
        )

    @classmethod
    def join(cls, runs: Sequence[Elements]) -> Elements:
        return cls(
            runs[0].section,
            [pa.concat_arrays(parts) for parts in zip(*(run.texts for run in runs), strict=True)],
            pa.concat_arrays([run.property_counts for run in runs]),
            [pa.concat_arrays(parts) for parts in zip(*(run.properties for run in runs), strict=True)],
        )

    def rows(self, graphs: pa.Array, ordinals: pa.Array) -> Rows:
        yield self.section, pa.record_batch([graphs, ordinals, *self.texts], SCHEMAS[self.section])
        owners, slots = _spread(self.property_counts)
        of_edge = pa.repeat(pa.scalar(self.section == "edges"), len(owners))
        columns = [graphs.take(owners), ordinals.take(owners), of_edge, slots, self.texts[1].take(owners)]
        yield "properties", pa.record_batch([*columns, *self.properties], SCHEMAS["properties"])


class GraphBatch:
    """Graphs that are checked in one query. `add` reads Python's objects, and leaves Arrow's work to `tables`."""

    def __init__(self, graphs: Sequence[GraphLike] = ()) -> None:
        self._sizes: dict[str, list[int]] = {section: [] for section in TEXT_FIELDS}
        self._runs: dict[str, list[Elements]] = {section: [] for section in TEXT_FIELDS}
        self.add(graphs)

    def __len__(self) -> int:
        return len(self._sizes["nodes"])

    @property
    def has_elements(self) -> bool:
        return any(self._runs.values())

    def add(self, graphs: Sequence[GraphLike]) -> None:
        """Adds all of them or, if one is malformed, none."""
        lists = {"nodes": [graph.nodes for graph in graphs], "edges": [graph.edges for graph in graphs]}
        for section, runs in [(section, list(_runs(section, lists[section]))) for section in lists]:
            self._runs[section] += runs
            self._sizes[section] += map(len, lists[section])

    def tables(self) -> dict[str, pa.Table]:
        """Called once: the runs are let go as they are joined."""
        batches: dict[str, list[pa.RecordBatch]] = {table: [] for table in SCHEMAS}
        for section, runs in self._runs.items():
            if not runs:
                continue
            numbers, ordinals = _spread(pa.array(self._sizes[section], pa.int64()))
            for start, lot in _lots(runs.pop(0) for _ in range(len(runs))):
                batch = Elements.join(lot)
                for table, rows in batch.rows(numbers.slice(start, len(batch)), ordinals.slice(start, len(batch))):
                    batches[table].append(rows)
        return {table: pa.Table.from_batches(batches[table], schema) for table, schema in SCHEMAS.items()}


def rows_of_runs(runs: Iterable[Elements]) -> Iterator[Rows]:
    """The rows of one graph that arrives piece by piece. Each lot is made as it is read, which may be on any thread."""

    def rows(start: int, lot: list[Elements]) -> Rows:
        batch = Elements.join(lot)
        yield from batch.rows(pa.repeat(pa.scalar(0), len(batch)), pa.arange(start, start + len(batch)))

    lots = _lots(runs)
    while True:
        with making_records():
            lot = next(lots, None)
        if lot is None:
            return
        yield rows(*lot)


def _runs(section: str, lists: list[Sequence[Any]]) -> Iterator[Elements]:
    malformed = (AttributeError, TypeError, ValueError)
    objects = [element for each in lists for element in each]
    for start in range(0, len(objects), RUN_ELEMENTS):
        run = objects[start : start + RUN_ELEMENTS]
        try:
            elements = Elements.from_objects(section, run)
        except malformed:
            ordinals = [ordinal for each in lists for ordinal in range(len(each))]
            for index, element in enumerate(run, start):
                try:
                    Elements.from_objects(section, [element])
                except malformed as error:
                    raise GraphInputError(f"{section}[{ordinals[index]}] is malformed: {error}") from None
            raise
        yield elements


def _lots(runs: Iterable[Elements]) -> Iterator[tuple[int, list[Elements]]]:
    """The runs of each batch, with the number of its section's elements that came before it."""
    held: dict[str, list[Elements]] = {section: [] for section in TEXT_FIELDS}
    start, end = dict.fromkeys(TEXT_FIELDS, 0), dict.fromkeys(TEXT_FIELDS, 0)
    for run in runs:
        section = run.section
        held[section].append(run)
        end[section] += len(run)
        if end[section] - start[section] >= _BATCH_ELEMENTS or len(held[section]) >= _BATCH_RUNS:
            yield start[section], held[section]
            held[section], start[section] = [], end[section]
    yield from ((start[section], rest) for section, rest in held.items() if rest)


def _text_array(values: list[Any]) -> pa.Array:
    try:
        array = pa.array(values, pa.string())
        if not array.null_count:
            return array
    except (TypeError, ValueError):
        pass
    raise TypeError("ids and names must be Unicode text")


def _spread(lengths: pa.Array) -> tuple[pa.Array, pa.Array]:
    """For the items of lists of these lengths: which list each is in, and where in it."""
    offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(lengths)])
    items = pa.arange(0, offsets[-1].as_py())
    lists = pa.LargeListArray.from_arrays(offsets, items).value_parent_indices()
    return lists, pc.subtract(items, offsets.take(lists))
