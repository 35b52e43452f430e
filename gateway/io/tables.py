"""Finds the tables of a local target."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.io.folders import data_files, holds_data, is_visible, shape_of
from gateway.io.formats import format_of, is_data_file, uncompressed
from gateway.io.frames import ranked_categories, to_table
from gateway.io.sources import File


@dataclass(frozen=True)
class Source:
    """Where a table's rows are."""

    data: File | pa.Table | str
    """Files, Arrow data, or the SQL name of a table of DuckDB's."""
    version: Hashable = None
    """Differs when the schema may have changed."""
    is_found: bool = False
    """Whether these are files that came with no read options."""
    select: str | None = None
    """The SQL that reads found files, once that is settled."""
    unsupported: Mapping[str, str] = field(default_factory=dict)
    """Columns whose meaning the data's Arrow types do not carry, each with the reason."""


Finder = Callable[[], Source]


def find_tables(target: Path | Mapping[str, Any]) -> dict[str, list[Finder]]:
    """Each table's name, with a way to its present source. Two ways mean that the name is ambiguous."""
    if isinstance(target, Mapping):
        return {name: [_mapped(target, name)] for name in target}
    if not target.is_dir():
        return {uncompressed(target).stem: [_finder(target)]}
    entries = sorted(Path(entry.path) for entry in os.scandir(target) if is_visible(entry.name))
    if any("=" in entry.name and entry.is_dir() for entry in entries):
        return {target.name: [_finder(target)]}
    tables: dict[str, list[Finder]] = {}
    for entry in entries:
        if entry.is_dir():
            if holds_data(entry):
                tables.setdefault(entry.name, []).append(_finder(entry))
        elif is_data_file(entry):
            tables.setdefault(uncompressed(entry).stem, []).append(_finder(entry))
    if _are_parts(list(tables)):
        tables.setdefault(target.name, [_finder(target)])
    return tables


def file_source(file: File, *, is_found: bool = False) -> Source:
    try:
        stats = [(path, path.stat()) for path in file.paths]
    except OSError as error:
        raise BadInputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return Source(file, tuple((path, stat.st_mtime_ns, stat.st_size) for path, stat in stats), is_found)


def _mapped(target: Mapping[str, Any], name: str) -> Finder:
    """Looks at a mapping's value only once a query needs it."""
    finder = cache(lambda: _finder(target[name]))
    return lambda: finder()()


def _finder(data: Any) -> Finder:
    if isinstance(data, File):
        return lambda: file_source(data)
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser().absolute()
        return lambda: file_source(_file_at(path), is_found=True)
    rows = data if hasattr(data, "scanner") else to_table(data)  # an Arrow dataset stays where it is
    source = Source(rows, unsupported=ranked_categories(data))
    return lambda: source


def _file_at(path: Path) -> File:
    if path.is_dir():
        paths = data_files(path)
    elif path.exists() or not any(char in str(path) for char in "*?["):
        return File(path, options={"hive_partitioning": False})
    else:
        paths = sorted(map(Path, glob.glob(str(path), recursive=True)))
    if not paths:
        raise BadInputError(f"{path} holds no Parquet, CSV or JSON Lines file.")
    other = next((each for each in paths if format_of(each) != format_of(paths[0])), None)
    if other:
        raise BadInputError(f"{path} is read as one table, but mixes formats: {paths[0].name} and {other.name}.")
    # Without union_by_name, DuckDB casts later files to the first one's types and drops their other columns.
    return File(paths, options={"union_by_name": True})


def _are_parts(names: list[str]) -> bool:
    """Such as `part-0` and `part-1`, or one file a day."""
    stems = set(map(shape_of, names))
    return len(stems) == 1 and (stems == {"part"} or "0" in stems.pop())
