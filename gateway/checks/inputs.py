"""Opens what a check reads: a target or a text file."""

from __future__ import annotations

import gzip
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import pyarrow as pa

import gateway
from gateway.core.errors import BadInputError

Target: TypeAlias = "gateway.Gateway | str | os.PathLike[str] | Mapping[str, Any]"
"""A connection, or what `gateway.connect` takes."""


def connected(target: Target, **options: Any) -> AbstractContextManager[gateway.Gateway]:
    """A caller's connection stays open. `options` are for one that is made here."""
    return nullcontext(target) if isinstance(target, gateway.Gateway) else gateway.connect(target, **options)


def open_text(path: Path, encoding: str = "utf-8-sig", errors: str = "strict", newline: str | None = None) -> TextIO:
    """Unzips a file whose name ends in `.gz`."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding=encoding, errors=errors, newline=newline)
    return path.open(encoding=encoding, errors=errors, newline=newline)


@contextmanager
def reading(path: Path, error_type: type[BadInputError] = BadInputError) -> Iterator[None]:
    """Names the file if it turns out to be absent, cut short or damaged."""
    try:
        yield
    except (OSError, EOFError, zlib.error, UnicodeError, pa.ArrowException) as error:
        if isinstance(error, UnicodeDecodeError) and error.encoding == "utf-8":
            raise error_type(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        raise error_type(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
