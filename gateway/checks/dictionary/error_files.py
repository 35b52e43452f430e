"""Writes findings to a file as they come."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from gateway.checks.dictionary.findings import Finding, Reason, as_text
from gateway.core.documents import replacing
from gateway.core.errors import BadInputError
from gateway.core.text import for_spreadsheet
from gateway.io.formats import reading
from gateway.io.text_files import TextFile

_COLUMNS = ("file", "line", "record", "schema", "field", "value", "reason", "rule", "message")
_STARTS = (",".join(_COLUMNS), "\t".join(_COLUMNS), *(f'{{"reason":"{reason}"' for reason in Reason))
_encode = msgspec.json.Encoder(enc_hook=str).encode


@contextmanager
def error_writer(path: Path) -> Iterator[Callable[[Finding], object]]:
    """As CSV or TSV if the suffix says so, or else as JSON Lines."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        if dialect := {".csv": "excel", ".tsv": "excel-tab"}.get(path.suffix.lower()):
            table = csv.writer(stream, dialect)
            table.writerow(_COLUMNS)
            yield lambda finding: table.writerow(for_spreadsheet(as_text(getattr(finding, name))) for name in _COLUMNS)
        else:
            yield lambda finding: stream.write(_encode(finding).decode() + "\n")


def is_error_file(path: Path) -> bool:
    """Whether an earlier run could have written it."""
    with suppress(BadInputError), reading(path), TextFile(path).open() as stream:
        return not (start := stream.read(100)) or start.startswith(_STARTS)
    return False
