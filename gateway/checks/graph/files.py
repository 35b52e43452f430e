"""Finds a graph's files and picks their reader."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.json_reader import read_document, read_lines
from gateway.checks.graph.staging import Elements
from gateway.checks.inputs import open_text, reading

FilePath = str | os.PathLike[str]
_LINES = re.compile(r"\.(jsonl|ndjson)(\.gz)?$", re.IGNORECASE)
_PARQUET = re.compile(r"\.(parquet|pq)$", re.IGNORECASE)


@dataclass(frozen=True)
class GraphFiles:
    """Nodes and edges in JSON Lines or Parquet files of their own."""

    nodes: FilePath | None = None
    edges: FilePath | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> GraphFiles:
        files = [path for path in sorted(folder.iterdir()) if _LINES.search(path.name) or _PARQUET.search(path.name)]
        found: dict[str, Path] = {}
        for path in files:
            section = re.sub(f"{_LINES.pattern}|{_PARQUET.pattern}", "", path.name.lower())
            if section.startswith("."):
                continue
            # Passing over `edges-2.jsonl` would approve a graph that was never read in full.
            if section not in ("nodes", "edges") or section in found:
                raise GraphInputError(f"{folder}: expected one `nodes` and one `edges` file, but there is {path.name}")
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
    return not (section or _LINES.search(path.name) or _PARQUET.search(path.name))


def _read_file(path: Path, section: str | None) -> Iterator[Elements]:
    with reading(path, GraphInputError):
        if _PARQUET.search(path.name):
            from gateway.checks.graph.parquet_reader import read_parquet

            yield from read_parquet(path, section)
            return
        with open_text(path) as file:
            if _is_document(path, section):
                yield from read_document(file, str(path))
            else:
                yield from read_lines(file, str(path), section)
