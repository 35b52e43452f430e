"""Reads a graph from JSON or JSON Lines, a piece at a time.

msgspec decodes runs of elements. Whatever it refuses goes to the standard library one element at a time, which
takes the `NaN` that Python writes, and otherwise finds the place of the fault.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TextIO

import msgspec

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.extra_keys import check_element_keys, check_graph_key, may_be_misplaced
from gateway.checks.graph.records import EdgeRecord, NodeRecord
from gateway.checks.graph.staging import Elements
from gateway.io.json_documents import REFUSED, Document, reason_of
from gateway.io.text_files import TextFile

_RECORDS = {"nodes": NodeRecord, "edges": EdgeRecord}
_MAX_EXTRA_KEYS = 64
_SCALAR = str | int | float | bool | None


class _Decoders:
    """They refuse any extra key that has not been looked at while it held this kind of value."""

    def __init__(self) -> None:
        self._extras: dict[str, dict[str, Any]] = {section: {} for section in _RECORDS}
        self.one = {section: _decoder(section, ()) for section in _RECORDS}
        self.many = {section: _decoder(section, (), many=True) for section in _RECORDS}

    def record(self, value: Any, section: str) -> Any:
        record: Any = msgspec.convert(value, _RECORDS[section])
        # Unlike msgspec, the standard library lets a lone surrogate through.
        texts = (field for field in msgspec.structs.astuple(record) if isinstance(field, str))
        "".join([*texts, *(prop.name for prop in record.properties)]).encode()
        if extra := value.keys() - record.__struct_fields__:
            check_element_keys(value, record.__struct_fields__)
            extras = self._extras[section]
            for key in extra:
                if extras.get(key, _SCALAR) is _SCALAR and key.isidentifier() and len(extras) < _MAX_EXTRA_KEYS:
                    is_harmless = bool(value[key]) and isinstance(value[key], list | dict)
                    extras[key] = Any if is_harmless else None if may_be_misplaced(key) else _SCALAR
            known = tuple(sorted(extras.items()))
            self.one[section], self.many[section] = _decoder(section, known), _decoder(section, known, many=True)
        return record


@lru_cache(maxsize=32)
def _decoder(section: str, extras: tuple[tuple[str, Any], ...], many: bool = False) -> msgspec.json.Decoder[Any]:
    names = {f"extra_{number}": key for number, (key, _) in enumerate(extras)}
    fields = [(name, type_, None) for name, (_, type_) in zip(names, extras, strict=True)]
    record: Any = msgspec.defstruct(
        "Record", fields, bases=(_RECORDS[section],), rename=names, forbid_unknown_fields=True
    )
    return msgspec.json.Decoder(list[record] if many else record)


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
        else:
            is_list = document.peek() == "["
            for value in ([document.value()] for _ in document.members("[", "]")) if is_list else [document.value()]:
                try:
                    check_graph_key(key, None if key == "diagnostics" else value)
                except ValueError as error:
                    document.fail(str(error))
    if document.peek():
        document.fail("text follows the graph. For JSON Lines, end the file's name in .jsonl")
    # Extra keys are allowed, but passing over `Edges` would approve a graph that was never read.
    misspelt = any(key.lower().strip() in _RECORDS.keys() - seen for key in seen)
    if "name" not in seen or misspelt or (len(seen) > 1 and seen.isdisjoint([*_RECORDS, "diagnostics"])):
        raise GraphInputError(f"{origin}: a graph has a `name`, `nodes` and `edges`, but the keys are {sorted(seen)}")


def read_lines(file: TextFile, section: str | None) -> Iterator[Elements]:
    """One element on each line. With no `section`, a line with a `relationship_name` is an edge."""
    decoders = _Decoders()
    one = decoders.one
    for lines in file.numbered_lines():
        found: dict[str, list[Any]] = {"nodes": [], "edges": []}
        for number, line in lines:
            try:
                if section == "edges" or (section is None and '"relationship_name"' in line):
                    found["edges"].append(one["edges"].decode(line))
                else:
                    found["nodes"].append(one["nodes"].decode(line))
            except REFUSED:
                if line.strip():
                    name, record = _read_line(line, f"{file.path}, line {number}", section, decoders)
                    found[name].append(record)
        yield from (Elements.from_objects(name, records) for name, records in found.items() if records)


def _read_line(line: str, place: str, section: str | None, decoders: _Decoders) -> tuple[str, Any]:
    try:
        value = json.loads(line)
        is_edge = isinstance(value, dict) and value.get("relationship_name") is not None
        section = section or ("edges" if is_edge else "nodes")
        return section, decoders.record(value, section)
    except json.JSONDecodeError as error:
        raise GraphInputError(f"{place}, column {error.colno}: {error.msg}") from None
    except REFUSED as error:
        raise GraphInputError(f"{place}: {reason_of(error)}") from None


def _read_array(document: Document, section: str) -> Iterator[Elements]:
    records: list[Any] = []
    count, decoders = 0, _Decoders()
    for _ in document.members("[", "]"):
        start, chunks_read = document.offset, document.chunks_read
        value = document.value()
        try:
            records.append(decoders.record(value, section))
        except REFUSED as error:
            document.fail(f"{section}[{count + len(records)}]: {reason_of(error)}", start)
        records += document.run(decoders.many[section])
        if document.chunks_read != chunks_read or len(records) >= 2**12:
            yield Elements.from_objects(section, records)
            count, records = count + len(records), []
    yield Elements.from_objects(section, records)
