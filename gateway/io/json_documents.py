"""Reads one large JSON document a value at a time, and names the line and column of a fault."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn, TextIO

import msgspec

from gateway.core.errors import BadInputError
from gateway.io import text_files

REFUSED = (ValueError, RecursionError, msgspec.MsgspecError)
_SPACE = re.compile(r"[ \t\r\n]*")
_NEXT_ELEMENT = re.compile(r'[ \t\r\n]*,[ \t\r\n]*\{[ \t\r\n]*"\w*"')
_LOOKAHEAD = 64
"""A value or fault this close to the end of the buffer may be a token that the buffer cut in two."""


def reason_of(error: Exception) -> str:
    return "a value is nested too deeply" if isinstance(error, RecursionError) else str(error).replace("`$.", "`")


class Document:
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
            except REFUSED as error:
                self.fail(reason_of(error))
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
        except REFUSED:
            return []
        if records:  # dropped now, or the error for the element that the chunk cuts would count its lines
            self._text, self._dropped, self._at = self._text[end:], self._dropped + end, 0
        return records

    def fail(self, reason: str, offset: int | None = None) -> NoReturn:
        remaining = self._dropped + self._at if offset is None else offset
        if not self._file.seekable():
            raise BadInputError(f"{self._origin}, character {remaining + 1}: {reason}")
        self._file.seek(0)
        line, column = 1, 1
        while text := self._file.read(min(remaining, text_files.BLOCK_CHARACTERS)):
            remaining -= len(text)
            line += text.count("\n")
            column = len(text) - text.rfind("\n") if "\n" in text else column + len(text)
        raise BadInputError(f"{self._origin}, line {line}, column {column}: {reason}")

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held > text_files.MAX_LINE_CHARACTERS:
            self.fail(f"one element is over {text_files.MAX_LINE_CHARACTERS:,} characters long")
        more = self._file.read(max(text_files.BLOCK_CHARACTERS, held))
        if more:
            self._text, self._dropped, self._at = self._text[self._at :] + more, self._dropped + self._at, 0
            self.chunks_read += 1
        return bool(more)
