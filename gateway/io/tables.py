"""Finds the tables of a local target."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.io.files import File
from gateway.io.folders import check_no_copies, data_files, holds_data, is_visible, shape_of
from gateway.io.formats import format_of, is_data_file, uncompressed
from gateway.io.frames import is_pandas, ranked_categories, scannable


@dataclass(frozen=True)
class Source:
    """Where a table's rows are."""

    data: File | str | Any
    """Files, the SQL name of a table of DuckDB's, or an object that DuckDB can scan."""
    version: object = None
    """Differs when the schema may have changed."""
    root: Path | None = None
    """The folder or pattern in which the files were found."""
    select: str | None = None
    """The SQL that reads the files, once that is settled."""
    unsupported: Mapping[str, str] = field(default_factory=dict)
    """Columns whose meaning the data's Arrow types do not carry, each with the reason."""
    casts: Mapping[str, str] = field(default_factory=dict)
    """DuckDB's types for the columns that Arrow takes for another, such as UUID."""

    @property
    def is_live(self) -> bool:
        """Whether its rows can change while its version stays, as those of a frame that is edited in place."""
        return not isinstance(self.data, File | str)


Finder = Callable[[], Source]


def find_tables(target: Path | Mapping[str, Any]) -> dict[str, list[Finder]]:
    """Each table's name, with a way to its present source. Two ways mean that the name is ambiguous."""
    if isinstance(target, Mapping):
        return {name: [_mapped(target, name)] for name in target}
    if not target.is_dir():
        return {uncompressed(target).stem: [partial(_source, target)]}
    entries = sorted(Path(entry.path) for entry in os.scandir(target) if is_visible(entry.name))
    if any("=" in entry.name and entry.is_dir() for entry in entries):
        return {target.name: [partial(_source, target)]}
    tables: dict[str, list[Finder]] = {}
    for entry in entries:
        if entry.is_dir():
            if holds_data(entry):
                tables.setdefault(entry.name, []).append(partial(_source, entry))
        elif is_data_file(entry):
            tables.setdefault(uncompressed(entry).stem, []).append(partial(_source, entry))
    if _are_parts(list(tables)):
        tables.setdefault(target.name, [partial(_source, target)])
    return tables


def file_source(given: File) -> Source:
    try:
        file, root = found_files(given)
        stats = [(path, path.stat()) for path in file.paths]
    except OSError as error:
        raise BadInputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return Source(file, tuple((path, stat.st_mtime_ns, stat.st_size) for path, stat in stats), root)


def _mapped(target: Mapping[str, Any], name: str) -> Finder:
    """Looks at a mapping's value each time that a query needs it. A stream can be read only once, so it is kept."""
    kept: list[tuple[Any, Source]] = []

    def find() -> Source:
        data = target[name]
        if kept and kept[0][0] is data:
            return kept[0][1]
        source = _source(data)
        kept[:] = [(data, source)] if isinstance(data, pa.Table | Iterator) or hasattr(data, "scanner") else []
        return source

    return find


def _source(data: Any) -> Source:
    if isinstance(data, File | str | os.PathLike):
        return file_source(data if isinstance(data, File) else File(data))
    rows = scannable(data)
    is_typed = not is_pandas(rows) or all(dtype != "object" for dtype in rows.dtypes)  # or else values decide
    version = (list(rows.dtypes.items()) if is_pandas(rows) else rows.schema) if is_typed else object()
    return Source(rows, version, unsupported=ranked_categories(data))


def found_files(file: File) -> tuple[File, Path | None]:
    """With a folder or a pattern replaced by its files, and that folder or pattern."""
    if not isinstance(file.path, str | os.PathLike):
        return file, None
    path = file.paths[0]
    if path.is_dir():
        if (path / "_delta_log").is_dir():
            raise BadInputError(
                f"{path} is a Delta table, whose files hold deleted rows too. Pass it as an Arrow dataset."
            )
        paths = data_files(path)
        for each in {each.parent for each in paths}:  # Spark would pass over such a folder, and DuckDB would not
            if any(name.startswith("_") and "=" not in name for name in each.relative_to(path).parts):
                raise BadInputError(f"{each} may hold data or not. Start its name with a letter, or with a dot.")
    elif path.exists() or not any(char in str(path) for char in "*?["):
        return file, None
    elif not (paths := sorted(filter(Path.is_file, map(Path, glob.glob(str(path), recursive=True))))):
        raise BadInputError(f"No file matches {path}.")
    else:
        paths = [each for each in paths if is_visible(each.name)] or paths
    if other := next((each for each in paths if not file.format and format_of(each) != format_of(paths[0])), None):
        raise BadInputError(f"{path} is read as one table, but mixes formats: {paths[0].name} and {other.name}.")
    check_no_copies(paths)
    return replace(file, path=paths), path


def _are_parts(names: list[str]) -> bool:
    """Such as `part-0` and `part-1`, or one file a day."""
    stems = set(map(shape_of, names))
    return len(stems) == 1 and (stems == {"part"} or "0" in stems.pop())
