"""Reads a text file, compressed or not, in runs of whole lines."""

from __future__ import annotations

import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.io.formats import compression_of

BLOCK_CHARACTERS = 2**18
MAX_LINE_CHARACTERS = 2**26


def open_bytes(path: Path) -> Any:
    match compression_of(path):
        case "gzip":
            return gzip.open(path)
        case "zstd":
            return pa.input_stream(path, "zstd")
    return path.open("rb")


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str = "utf-8-sig"
    errors: str = "surrogateescape"
    """Bytes that are not in the encoding arrive as lone surrogates, so that their lines can be named."""

    def open(self, newline: str | None = "") -> TextIO:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise BadInputError(f"There is no text encoding named {self.encoding}.") from None
        return io.TextIOWrapper(open_bytes(self.path), self.encoding, self.errors, newline)

    def line(self, stream: TextIO) -> str:
        line = stream.readline(MAX_LINE_CHARACTERS)
        if len(line) == MAX_LINE_CHARACTERS:
            raise BadInputError(f"{self.path} has a line of over {MAX_LINE_CHARACTERS:,} characters.")
        return line

    def blocks(self, stream: TextIO, scale: int = 1) -> Iterator[str]:
        while block := stream.read(scale * BLOCK_CHARACTERS):
            yield block + self.line(stream)

    def numbered_lines(self, scale: int = 1) -> Iterator[Iterator[tuple[int, str]]]:
        """Runs of lines, without their endings."""
        first = 1
        with self.open(newline=None) as stream:
            for block in self.blocks(stream, scale):
                if first == 1 and "\0" in block[:4]:
                    raise BadInputError(f"{self.path}, line 1: not {self.expected}.")
                lines = block.lstrip("\ufeff").removesuffix("\n").split("\n")
                yield enumerate(lines, first)
                first += len(lines)

    @property
    def expected(self) -> str:
        if self.encoding == TextFile.encoding:
            return "UTF-8 text: save the file as UTF-8"
        return f"{self.encoding} text: save the file as UTF-8, or name its encoding with --encoding"


@dataclass(frozen=True)
class BadLine:
    number: int
    text: str
    problem: str | None = None
    """What keeps it from being a record, or None if only its bytes are not in the encoding."""


def mended(text: str) -> str:
    """With U+FFFD for each undecodable byte."""
    return text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")
