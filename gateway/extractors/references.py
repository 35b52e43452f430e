"""Imports the user's module of reference extractors. It is named by the user and never comes from a bundle."""

from __future__ import annotations

import importlib
import runpy
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gateway.checks.graph import ResolvedGraph
from gateway.core.errors import BadInputError
from gateway.extractors.registry import check_extractors
from gateway.extractors.results import Extractor, describe_error


@dataclass(frozen=True)
class References:
    """A module's `EXTRACTORS`, `RESOLVED_GRAPH` and optional `SPEC`."""

    extractors: Mapping[str, Extractor]
    resolved_graph: ResolvedGraph
    spec: Any


def load_references(module: str, folder: Path = Path()) -> References:
    """`module` is a dotted name or a `.py` file, looked for in `folder` first."""
    is_file = module.endswith(".py")
    search = str(((folder / module).parent if is_file else folder).resolve())
    sys.path.insert(0, search)
    try:
        names = runpy.run_path(str(folder / module)) if is_file else vars(importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise BadInputError(f"Cannot import the reference module {module}: {describe_error(error)}") from None
    finally:
        sys.path.remove(search)
    check_extractors(names.get("EXTRACTORS"), f"{module}: EXTRACTORS")
    if not names["EXTRACTORS"]:
        raise BadInputError(f"{module}: EXTRACTORS is empty.")
    if not isinstance(names.get("RESOLVED_GRAPH"), ResolvedGraph):
        raise BadInputError(f"{module}: RESOLVED_GRAPH must be what gateway.checks.graph.resolve returns.")
    return References(names["EXTRACTORS"], names["RESOLVED_GRAPH"], names.get("SPEC"))
