"""The log that a sweep leaves behind."""

from __future__ import annotations

import os
import platform
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from textwrap import indent

from gateway.core.documents import make_folder, write_text
from gateway.core.text import count_of, for_terminal
from gateway.parity.verdicts import Outcome, Verdict

DEFAULT_LOG = Path("logs/tract2_test_run.log")
_PACKAGES = ("duckbq", "duckdb", "pyarrow", "sqlglot", "substrait", "zetasql", "google-cloud-bigquery")


def write_evidence(verdicts: Sequence[tuple[str, Verdict]], path: str | os.PathLike[str] = DEFAULT_LOG) -> None:
    """Records the versions in use, and each named case's SQL and verdict."""
    lines = [
        f"duckbq parity, {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC",
        ", ".join([f"Python {platform.python_version()}", *_versions()]),
        totals(verdict for _, verdict in verdicts),
    ]
    for name, verdict in verdicts:
        lines += ["", f"== {name}: {verdict.summary}"]
        for title, text in (("DuckDB", verdict.sql), ("GoogleSQL", verdict.googlesql), ("Detail", verdict.detail)):
            if text:
                lines += [f"{title}:", indent(text, "    ")]
    make_folder(Path(path).parent)
    write_text(path, for_terminal("\n".join(lines), multiline=True) + "\n")


def totals(verdicts: Iterable[Verdict]) -> str:
    counts = Counter(verdict.outcome for verdict in verdicts)
    parts = (f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])
    return f"{count_of(counts.total(), 'case')}: {', '.join(parts)}"


def _versions() -> Iterator[str]:
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            yield f"{package} {metadata.version(package)}"
