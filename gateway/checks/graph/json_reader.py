"""Reads a graph from JSON or JSON Lines, a piece at a time.

msgspec decodes runs of elements. Whatever it refuses goes to the standard library one element at a time, which
takes the `NaN` that Python writes, and otherwise finds the place of the fault.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, TextIO

import msgspec

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.records import EdgeRecord, NodeRecord
from gateway.checks.graph.staging import Elements
from gateway.io.json_documents import REFUSED, Document, reason_of
from gateway.io.text_files import TextFile

_RECORDS = {"nodes": NodeRecord, "edges": EdgeRecord}
_LIST_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    "nodes": msgspec.json.Decoder(list[NodeRecord]),
    "edges": msgspec.json.Decoder(list[EdgeRecord]),
}
_NODE_DECODER, _EDGE_DECODER = msgspec.json.Decoder(NodeRecord), msgspec.json.Decoder(EdgeRecord)


def read_document(file: TextIO, origin: str) -> Iterator[Elements]:
    """One JSON object with `name`, `nodes` and `edges`."""
    document = Document(file, origin)
    seen = set()
    for _ in document.members("{", "}"):
        key = document.value()
        if not isinstance(key, str):
            document.fail("expected a key in double quotes")
        if key in seen and key in _RECORDS:
            document.fail(f"the key {key!r} is repeated")
        seen.add(key)
        document.expect(":")
        if key in _RECORDS:
            yield from _read_array(document, key)
        elif key == "name":
            if not isinstance(document.value(), str):
                document.fail("the graph's name must be a string")
        elif document.peek() == "[":
            for _ in document.members("[", "]"):
                document.value()
        else:
            document.value()
    if document.peek():
        document.fail("text follows the graph. For JSON Lines, end the file's name in .jsonl")
    # Extra keys are allowed, but passing over `Edges` would approve a graph that was never read.
    misspelt = any(key.lower().strip() in _RECORDS.keys() - seen for key in seen)
    if "name" not in seen or misspelt or (len(seen) > 1 and seen.isdisjoint([*_RECORDS, "diagnostics"])):
        raise GraphInputError(f"{origin}: a graph has a `name`, `nodes` and `edges`, but the keys are {sorted(seen)}")


def read_lines(file: TextFile, section: str | None) -> Iterator[Elements]:
    """One element on each line. With no `section`, a line with a `relationship_name` is an edge."""
    for lines in file.numbered_lines():
        found: dict[str, list[Any]] = {"nodes": [], "edges": []}
        for number, line in lines:
            try:
                if section == "edges" or (section is None and '"relationship_name"' in line):
                    found["edges"].append(_EDGE_DECODER.decode(line))
                else:
                    found["nodes"].append(_NODE_DECODER.decode(line))
            except REFUSED:
                if line.strip():
                    name, record = _read_line(line, f"{file.path}, line {number}", section)
                    found[name].append(record)
        yield from (Elements.from_objects(name, records) for name, records in found.items() if records)


def _read_line(line: str, place: str, section: str | None) -> tuple[str, Any]:
    try:
        value = json.loads(line)
        is_edge = isinstance(value, dict) and value.get("relationship_name") is not None
        section = section or ("edges" if is_edge else "nodes")
        return section, _record(value, section)
    except json.JSONDecodeError as error:
        raise GraphInputError(f"{place}, column {error.colno}: {error.msg}") from None
    except REFUSED as error:
        raise GraphInputError(f"{place}: {reason_of(error)}") from None


def _read_array(document: Document, section: str) -> Iterator[Elements]:
    records: list[Any] = []
    count = 0
    for _ in document.members("[", "]"):
        start, chunks_read = document.offset, document.chunks_read
        value = document.value()
        try:
            records.append(_record(value, section))
        except REFUSED as error:
            document.fail(f"{section}[{count + len(records)}]: {reason_of(error)}", start)
        records += document.run(_LIST_DECODERS[section])
        if document.chunks_read != chunks_read or len(records) >= 2**12:
            yield Elements.from_objects(section, records)
            count, records = count + len(records), []
    yield Elements.from_objects(section, records)


def _record(value: Any, section: str) -> Any:
    record: Any = msgspec.convert(value, _RECORDS[section])
    # Unlike msgspec, the standard library lets a lone surrogate through.
    "".join(
        [
            *(field for field in msgspec.structs.astuple(record) if isinstance(field, str)),
            *(prop.name for prop in record.properties),
        ]
    ).encode()
    return record
