"""Reads a graph from JSON or JSON Lines, a piece at a time.

msgspec decodes runs of elements. Whatever it refuses goes to the standard library one element at a time, which
takes the `NaN` that Python writes, and otherwise finds the place of the fault.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn, TextIO

import msgspec

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.records import EdgeRecord, NodeRecord
from gateway.checks.graph.staging import Elements

CHUNK_CHARACTERS = 2**18
MAX_ELEMENT_CHARACTERS = 2**26
_RECORDS = {"nodes": NodeRecord, "edges": EdgeRecord}
_LIST_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    "nodes": msgspec.json.Decoder(list[NodeRecord]),
    "edges": msgspec.json.Decoder(list[EdgeRecord]),
}
_NODE_DECODER, _EDGE_DECODER = msgspec.json.Decoder(NodeRecord), msgspec.json.Decoder(EdgeRecord)
_REFUSED = (ValueError, RecursionError, msgspec.MsgspecError)
_SPACE = re.compile(r"[ \t\r\n]*")
_NEXT_ELEMENT = re.compile(r'[ \t\r\n]*,[ \t\r\n]*\{[ \t\r\n]*"\w*"')
_LOOKAHEAD = 64
"""A value or fault this close to the end of the buffer may be a token that the buffer cut in two."""


def read_document(file: TextIO, origin: str) -> Iterator[Elements]:
    """One JSON object with `name`, `nodes` and `edges`."""
    document = _Document(file, origin)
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


def read_lines(file: TextIO, origin: str, section: str | None) -> Iterator[Elements]:
    """One element on each line. With no `section`, a line with a `relationship_name` is an edge."""
    line_number = 0
    while text := file.read(CHUNK_CHARACTERS):
        rest = file.readline(MAX_ELEMENT_CHARACTERS)
        lines = (text + rest).removesuffix("\n").split("\n")
        if len(rest) == MAX_ELEMENT_CHARACTERS:
            raise GraphInputError(f"{origin}, line {line_number + len(lines)}: {_too_long()}")
        found: dict[str, list[Any]] = {"nodes": [], "edges": []}
        for line in lines:
            line_number += 1
            try:
                if section == "edges" or (section is None and '"relationship_name"' in line):
                    found["edges"].append(_EDGE_DECODER.decode(line))
                else:
                    found["nodes"].append(_NODE_DECODER.decode(line))
            except _REFUSED:
                if line.strip():
                    name, record = _read_line(line, f"{origin}, line {line_number}", section)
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
    except _REFUSED as error:
        raise GraphInputError(f"{place}: {_reason(error)}") from None


def _read_array(document: _Document, section: str) -> Iterator[Elements]:
    records: list[Any] = []
    count = 0
    for _ in document.members("[", "]"):
        start, chunks_read = document.offset, document.chunks_read
        value = document.value()
        try:
            records.append(_record(value, section))
        except _REFUSED as error:
            document.fail(f"{section}[{count + len(records)}]: {_reason(error)}", start)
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


def _reason(error: Exception) -> str:
    return "a value is nested too deeply" if isinstance(error, RecursionError) else str(error).replace("`$.", "`")


def _too_long() -> str:
    return f"one element is over {MAX_ELEMENT_CHARACTERS:,} characters long"


class _Document:
    """A cursor in a JSON text, of which only a window is held."""

    def __init__(self, file: TextIO, origin: str) -> None:
        self.chunks_read = 0
        self._file = file
        self._origin = origin
        self._decoder = json.JSONDecoder()
        self._text = ""
        self._at = 0
        self._dropped = 0
        self._searched_chunk = 0

    @property
    def offset(self) -> int:
        """Of the next token, from the start of the file."""
        self.peek()
        return self._dropped + self._at

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def expect(self, characters: str) -> str:
        found = self.peek()
        if not found or found not in characters:
            wanted = " or ".join(map(repr, characters))
            self.fail(f"expected {wanted}, not {repr(found) if found else 'the end of the file'}")
        self._at += 1
        return found

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of an array or object, for the caller to read it."""
        self.expect(opening)
        if self.peek() == closing:
            self._at += 1
            return
        yield
        while self.expect("," + closing) == ",":
            yield

    def value(self) -> Any:
        self.peek()
        while True:
            near_end = len(self._text) - _LOOKAHEAD
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not ((error.pos > near_end or error.msg.startswith("Unterminated")) and self._read_more()):
                    self.fail(error.msg.removesuffix(" at"), self._dropped + error.pos)
            except _REFUSED as error:
                self.fail(_reason(error))
            else:
                if end <= near_end or not self._read_more():
                    self._at = end
                    return value

    def run(self, decoder: msgspec.json.Decoder[Any]) -> list[Any]:
        """After an element, as many more as can be decoded at once. Tried once for each chunk.

        The run is cut where the text last looks like the start of the next element. A wrong guess leaves a string or
        a bracket open, so it cannot decode.
        """
        following = _NEXT_ELEMENT.match(self._text, self._at)
        if following is None or self._searched_chunk == self.chunks_read:
            return []
        self._searched_chunk = self.chunks_read
        end = self._text.rfind(following[0])
        try:
            records: list[Any] = decoder.decode(f"[{self._text[self._text.index(',', self._at) + 1 : end]}]")
        except _REFUSED:
            return []
        if records:
            self._at = end
        return records

    def fail(self, reason: str, offset: int | None = None) -> NoReturn:
        remaining = self._dropped + self._at if offset is None else offset
        if not self._file.seekable():
            raise GraphInputError(f"{self._origin}, character {remaining + 1}: {reason}")
        self._file.seek(0)
        line, column = 1, 1
        while text := self._file.read(min(remaining, CHUNK_CHARACTERS)):
            remaining -= len(text)
            line += text.count("\n")
            column = len(text) - text.rfind("\n") if "\n" in text else column + len(text)
        raise GraphInputError(f"{self._origin}, line {line}, column {column}: {reason}")

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held > MAX_ELEMENT_CHARACTERS:
            self.fail(_too_long())
        more = self._file.read(max(CHUNK_CHARACTERS, held))
        if more:
            self._text, self._dropped, self._at = self._text[self._at :] + more, self._dropped + self._at, 0
            self.chunks_read += 1
        return bool(more)
