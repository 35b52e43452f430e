"""Writes each check's failing rows to a Parquet file, and touches no file that it did not write."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from gateway import Result
from gateway.checks.quality.errors import SuiteError
from gateway.io import writers
from transpiler import unique_names

_MARK = b"duckbq.failures_of"


class FailureFiles:
    def __init__(self, folder: str | os.PathLike[str], checks: Iterable[str]) -> None:
        """Fails before any work is done if a file could not be written."""
        folder, checks = Path(folder).expanduser(), list(checks)
        stems = unique_names([re.sub(r"[^\w-]+", "_", name)[:60] for name in checks])
        self._paths = {name: folder / f"{stem}.parquet" for name, stem in zip(checks, stems, strict=True)}
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SuiteError(f"Cannot make the folder {folder} for failures: {error.strerror}.") from None
        for path in self._paths.values():
            if path.exists() and not _is_ours(path):
                raise SuiteError(f"Failures would overwrite {path}, which holds something else. Name another folder.")

    def write(self, check: str, rows: Result) -> str:
        marked = rows.schema.with_metadata({_MARK: ascii(check)})
        writers.save(writers.write_parquet, rows, marked, self._paths[check], "UTC")
        return str(self._paths[check])

    def remove(self, check: str) -> None:
        """An earlier run's rows would be taken for this one's."""
        self._paths[check].unlink(missing_ok=True)


def _is_ours(path: Path) -> bool:
    from pyarrow import parquet

    try:
        return _MARK in (parquet.read_schema(path).metadata or {})
    except (OSError, pa.ArrowException):
        return False
