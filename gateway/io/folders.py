"""Which files of a folder are data. None is passed over in silence, and none counts twice."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from pathlib import Path, PurePath
from typing import Any

from gateway.core.errors import BadInputError
from gateway.io.formats import OTHER_SUFFIXES, SUFFIXES, format_of, is_data_file, reading, suffix_of, uncompressed

_MAX_DEPTH = 32
_OF_A_TOOL = re.compile(
    r"\.|~\$|__\w+__$|__MACOSX|_(SUCCESS|te?mp|(\w+_)?metadata|committed|started)(orary|\b|_)(?!\w*=)"
)


def is_visible(name: str) -> bool:
    """Not hidden, and not what Spark, Hive or Excel keep for themselves."""
    return not _OF_A_TOOL.match(name)


def shape_of(name: str) -> str:
    """What the names of a table's parts have in common."""
    return "part" if name.startswith("part-") else re.sub(r"\d+", "0", name.partition("=")[0])


def files_under(folder: Path, is_wanted: Callable[[Path], object] | None = None) -> list[Path]:
    """A file of a doubtful format counts if it is named like the others, or if `is_wanted` says so."""
    with reading(folder):
        found = sorted(path for path in _walk(folder) if suffix_of(path) in SUFFIXES | OTHER_SUFFIXES)
    sure = {uncompressed(path).with_suffix(""): format_of(path) for path in found if is_data_file(path)}
    shapes = {"part", *(shape_of(stem.name) for stem in sure)}

    def counts(path: Path) -> object:
        if (stem := uncompressed(path).with_suffix("")) in sure:  # or else the workbook that it came from, or its notes
            return OTHER_SUFFIXES[suffix_of(path)] == sure[stem]
        return shape_of(stem.name) in shapes or (is_wanted and is_wanted(path))

    return [path for path in found if is_data_file(path) or counts(path)]


def data_files(folder: Path, is_wanted: Callable[[Path], object] | None = None) -> list[Path]:
    if not (found := files_under(folder, is_wanted)):
        raise BadInputError(f"{folder} holds no {', '.join(SUFFIXES)} file.")
    return found


def holds_data(folder: Path) -> bool:
    with suppress(OSError, BadInputError):
        return any(is_data_file(path) or path.match("part-*.json*") for path in _walk(folder, 4))
    return False


def _walk(folder: Path, depth: int = _MAX_DEPTH, above: Iterable[str] = ()) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) in above:
        raise BadInputError(f"{folder} is a link to a folder that holds it. Remove the link.")
    for entry in list(os.scandir(folder)):
        if is_visible(entry.name) and not entry.is_dir():
            yield Path(entry.path)
        elif is_visible(entry.name) and depth:
            yield from _walk(Path(entry.path), depth - 1, (*above, real))


def check_no_copies(paths: Iterable[Path]) -> None:
    """A compressed copy or a link would double its rows."""
    seen: dict[object, Path] = {}
    for path in paths:
        with reading(path):
            status = path.stat()
        for key in (uncompressed(path).with_suffix(""), (status.st_dev, status.st_ino or path)):
            if seen.setdefault(key, path) != path:
                raise BadInputError(f"{seen[key]} and {path} are the same part of a table. Remove one.")


def kind_of(path: PurePath) -> tuple[str, ...]:
    return tuple(map(shape_of, (*path.parent.parts, path.name.partition(".")[0])))


def check_one_table(columns: Mapping[Any, Iterable[str]]) -> None:
    """Takes each file's columns. Parts may gain and lose some, but two tables are not padded into one."""
    by_names: dict[frozenset[str], dict[object, Any]] = {}
    for path, spelt in columns.items():
        by_names.setdefault(frozenset(map(str.lower, spelt)), {})[kind_of(PurePath(path))] = path
    for (names, kinds), (others, other_kinds) in combinations(by_names.items(), 2):
        if names.isdisjoint(others) or not (names < others or others < names or kinds.keys() & other_kinds.keys()):
            first, second = next(iter(kinds.values())), next(iter(other_kinds.values()))
            raise BadInputError(
                f"{first} and {second} would be one table, but only the first has {', '.join(sorted(names - others))} "
                f"and only the second {', '.join(sorted(others - names))}. Keep each table in a folder of its own."
            )


def partition_keys(paths: Iterable[Path], root: Path) -> tuple[set[str], set[str]]:
    """The Hive keys of a table's own folders, and those of the folders above it."""
    if not root.is_dir():  # a pattern
        root = next(each for each in root.parents if not re.search(r"[*?[]", str(each)))
    while "=" in root.name:
        root = root.parent
    inside = {part for path in paths for part in path.parent.parts[len(root.parts) :]}
    own, above = ({part.partition("=")[0].lower() for part in parts if "=" in part} for parts in (inside, root.parts))
    return own, above
