"""Which files of a folder are data. None is passed over in silence, and none counts twice."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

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
        return any(map(is_data_file, _walk(folder, 4)))
    return False


def _walk(folder: Path, depth: int = _MAX_DEPTH, above: Iterable[str] = ()) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) in above:
        raise BadInputError(f"{folder} is a link to a folder that holds it. Remove the link.")
    for entry in list(os.scandir(folder)):
        if is_visible(entry.name) and not entry.is_dir():
            yield Path(entry.path)
        elif is_visible(entry.name) and depth:
            yield from _walk(Path(entry.path), depth - 1, (*above, real))
