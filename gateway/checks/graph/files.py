"""Finds a graph's files and picks their reader."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.json_reader import read_document, read_lines
from gateway.checks.graph.staging import Elements
from gateway.io.folders import files_under
from gateway.io.formats import format_of, is_data_file, reading, uncompressed
from gateway.io.text_files import TextFile

FilePath = str | os.PathLike[str]
_SECTIONS = ("nodes", "edges")


@dataclass(frozen=True)
class GraphFiles:
    """Nodes and edges in JSON Lines or Parquet files of their own."""

    nodes: FilePath | None = None
    edges: FilePath | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> GraphFiles:
        found: dict[str, Path] = {}
        for path in files_under(folder, lambda each: each.name.lower().startswith(_SECTIONS)):
            name = str(path.relative_to(folder))
            if path.parent != folder and not name.lower().startswith(_SECTIONS):
                continue
            section = uncompressed(Path(name.lower())).with_suffix("").as_posix()
            # Passing over `edges-2.jsonl` would approve a graph that was never read in full.
            if section not in _SECTIONS or section in found:
                raise GraphInputError(f"{folder}: expected one `nodes` and one `edges` file, but there is {name}")
            found[section] = path
        if not found:
            raise GraphInputError(f"{folder} holds no nodes.jsonl, edges.jsonl, nodes.parquet or edges.parquet")
        return cls(**found)


def read_graph(source: FilePath | GraphFiles) -> Iterator[Elements]:
    if not isinstance(source, GraphFiles) and Path(source).is_dir():
        source = GraphFiles.in_folder(Path(source))
    files = {"nodes": source.nodes, "edges": source.edges} if isinstance(source, GraphFiles) else {None: source}
    paths = {section: Path(path) for section, path in files.items() if path is not None}
    is_empty = not any(_is_document(path, section) for section, path in paths.items())
    for section, path in paths.items():
        for run in _read_file(path, section):
            is_empty = False
            yield run
    if is_empty:  # what a failed export leaves; only a document can say that a graph is empty
        raise GraphInputError(f"{' and '.join(map(str, paths.values()))}: there are no nodes or edges")


def _is_document(path: Path, section: str | None) -> bool:
    return not (section or is_data_file(path))


def _read_file(path: Path, section: str | None) -> Iterator[Elements]:
    text = TextFile(path, errors="strict")
    with reading(path, GraphInputError):
        if _is_document(path, section):
            with text.open(newline=None) as file:
                yield from read_document(file, str(path))
        elif is_data_file(path) and format_of(path) == "parquet":
            from gateway.checks.graph.parquet_reader import read_parquet

            yield from read_parquet(path, section)
        else:
            yield from read_lines(text, section)
