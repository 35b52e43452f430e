"""What the readers of text files share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from gateway.checks.dictionary.findings import Finding, Reason, line_finding
from gateway.checks.inputs import open_text
from gateway.core.errors import BadInputError

BLOCK_CHARACTERS = 4 * 2**20
MAX_LINE_CHARACTERS = 16 * 2**20


@dataclass(frozen=True)
class Problem:
    """Something wrong with a line, rather than with its record."""

    place: int
    finding: Finding


@dataclass(frozen=True)
class LoneRecord:
    """A record that fits into no batch."""

    place: int
    record: dict[str, Any]


class TextFile:
    """Bytes that are not in the encoding arrive as lone surrogates, so that their lines can be named."""

    def __init__(self, path: Path, encoding: str, schema: str, base: int) -> None:
        self.path = path
        self.encoding = encoding
        self.base = base
        self._schema = schema

    def open(self) -> TextIO:
        try:
            return open_text(self.path, self.encoding, errors="surrogateescape", newline="")
        except LookupError:
            raise BadInputError(f"There is no text encoding named {self.encoding}.") from None

    def line(self, stream: TextIO) -> str:
        line = stream.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            raise BadInputError(f"{self.path} has a line of more than {MAX_LINE_CHARACTERS:,} characters.")
        return line

    def blocks(self, stream: TextIO) -> Iterator[str]:
        """Runs of whole lines."""
        while block := stream.read(BLOCK_CHARACTERS):
            yield block + self.line(stream)

    def malformed(self, number: int, line: str, message: str) -> Problem:
        return Problem(self.base + number, line_finding(self._schema, Reason.MALFORMED_ROW, mended(line), message))

    def badly_encoded(self, number: int, line: str) -> Problem:
        finding = line_finding(self._schema, Reason.INVALID_ENCODING, mended(line), f"is not {self.expected}")
        return Problem(self.base + number, finding)

    @property
    def expected(self) -> str:
        return f"{self.encoding} text: save the file as UTF-8, or name its encoding with --encoding"


def mended(text: str) -> str:
    """With U+FFFD for each undecodable byte."""
    return text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")
