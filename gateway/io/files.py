"""Files with their read options, as DuckDB's SQL."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from gateway.core.errors import BadInputError
from gateway.core.text import sql_name, sql_text
from gateway.io.formats import SUFFIXES, Format, compression_of, format_of


@dataclass(frozen=True)
class File:
    """A file, or several that make one table, read where it lies."""

    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    format: Format | None = None
    """By default the suffix decides."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Named arguments of DuckDB's `read_parquet`, `read_csv` or `read_json`."""

    @cached_property
    def paths(self) -> list[Path]:
        given = [self.path] if isinstance(self.path, str | os.PathLike) else self.path
        if not given:
            raise BadInputError("A File needs at least one path.")
        return [Path(path).expanduser().absolute() for path in given]

    @property
    def reader(self) -> str:
        """The call of DuckDB's table function that reads it."""
        format_ = self.format or format_of(self.paths[0])
        if format_ not in SUFFIXES.values():
            raise BadInputError(f"{self.paths[0]}: unknown format {format_}. Expected parquet, csv or json.")
        if format_ == "parquet":
            # Most writers leave NaN out of a column's minimum and maximum, and DuckDB would skip its rows.
            return replace(self, options={"can_have_nan": True, **self.options}).call("read_parquet")
        return self.call(f"read_{format_}")

    def call(self, function: str) -> str:
        # DuckDB would take `[`, `*` and `?` in a file's name for a pattern.
        paths = [re.sub(r"[\[*?]", r"[\g<0>]", str(path)) for path in self.paths]
        options = dict(self.options)
        if len(kinds := set(map(compression_of, self.paths))) == 1 and kinds != {"none"} and "parquet" not in function:
            options.setdefault("compression", kinds.pop())  # DuckDB knows only the usual suffixes, in lower case
        named = "".join(f", {sql_name(name)} := {_literal(value)}" for name, value in options.items())
        return f"{function}({_literal(paths[0] if len(paths) == 1 else paths)}{named})"

    @property
    def select(self) -> str:
        return f"SELECT * FROM {self.reader}"

    def with_options(self, **options: Any) -> File:
        return replace(self, options={**self.options, **options})

    def types(self, cursor: duckdb.DuckDBPyConnection) -> dict[str, str]:
        found = cursor.sql(self.select)
        return dict(zip(found.columns, map(str, found.types), strict=True))


def select_of(columns: Iterable[str], replaced: Mapping[str, str], source: str) -> str:
    """DuckDB takes quadratic time over `* REPLACE`."""
    values = (f"{replaced[name]} AS {sql_name(name)}" if name in replaced else sql_name(name) for name in columns)
    return f"SELECT {', '.join(values)} FROM {source}"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{sql_text(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return str(value) if isinstance(value, int | float) else sql_text(str(value))
