"""What a file's name says of its format, and whom to blame if it cannot be read."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pyarrow as pa

from gateway.core.errors import BadInputError

Format = Literal["parquet", "csv", "json"]
SUFFIXES: dict[str, Format] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
}
# Such a file may be notes, so in a folder it counts only if its name says so too.
OTHER_SUFFIXES: dict[str, Format | None] = {".json": "json", ".txt": "csv", ".tab": "csv", ".psv": "csv"}
OTHER_SUFFIXES |= dict.fromkeys((".xlsx", ".xls", ".orc", ".avro", ".feather", ".arrow", ".dat", ".zip"))
_COMPRESSION = re.compile(r"\.(gz|zst|gzip|zstd|bz2|xz|lz4|br|snappy|7z|(?<=\.\w{3}\.)zip)$", re.IGNORECASE)


def uncompressed(path: Path) -> Path:
    return path.with_name(_COMPRESSION.sub("", path.name) or path.name) if path.name else path


def suffix_of(path: Path) -> str:
    return uncompressed(path).suffix.lower()


def is_data_file(path: Path) -> bool:
    return suffix_of(path) in SUFFIXES


def format_of(path: Path) -> Format:
    if found := SUFFIXES.get(suffix_of(path)) or OTHER_SUFFIXES.get(suffix_of(path)):
        return found
    raise BadInputError(f"Cannot read {path}, which has an unknown format: save it as one of {', '.join(SUFFIXES)}.")


def compression_of(path: Path) -> Literal["gzip", "zstd", "none"]:
    match path.name.removeprefix(uncompressed(path).name).lower():
        case "":
            return "none"
        case ".gz" | ".gzip":
            return "gzip"
        case ".zst" | ".zstd":
            return "zstd"
    raise BadInputError(f"Cannot read {path}: unpack it, or compress it as .gz or .zst.")


@contextmanager
def reading(what: object, error_type: type[BadInputError] = BadInputError) -> Iterator[None]:
    """Names the data if it turns out to be absent, cut short or damaged."""
    try:
        yield
    except Exception as error:
        if isinstance(error, UnicodeDecodeError) and error.encoding == "utf-8":
            raise error_type(f"{what} is not UTF-8 text. Save it as UTF-8.") from None
        is_duckdbs = type(error).__module__.lstrip("_") == "duckdb"  # which is slow to import
        if is_duckdbs or isinstance(error, OSError | EOFError | zlib.error | UnicodeError | pa.ArrowException):
            raise error_type(f"Cannot read {what}: {getattr(error, 'strerror', None) or brief(error)}") from None
        if type(error) is BadInputError and error_type is not BadInputError:
            raise error_type(str(error)) from None
        raise


def brief(error: Exception) -> str:
    """DuckDB's message on one line, without its list of reader options or its echo of our SQL."""
    head = re.split(
        r"\n\s*(?:LINE \d+:|Possible (?:fixes|[Ss]olution)|Column .* is being converted|The search space|file = )",
        str(error),
    )[0]
    return " ".join(head.removeprefix("Invalid Input Error: ").split())
