"""Local data: files with their read options, and frames."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import duckdb
import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.core.text import sql_name, sql_text

BATCH_ROWS = 122_880  # one DuckDB row group
Format = Literal["parquet", "csv", "json"]
_FORMAT_OF_SUFFIX: dict[str, Format] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
}
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|zst)$", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """A file, or several that make one table, read where it lies."""

    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    format: Format | None = None
    """By default the suffix decides."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Named arguments of DuckDB's `read_parquet`, `read_csv` or `read_json`."""
    row_number: str | None = None
    """The name of an added column that counts the rows in file order, from 1."""

    @cached_property
    def paths(self) -> list[Path]:
        given = [self.path] if isinstance(self.path, str | os.PathLike) else self.path
        return [Path(path).expanduser().absolute() for path in given]

    @property
    def reader(self) -> str:
        """The call of DuckDB's table function that reads it."""
        paths = self.paths
        if not paths:
            raise BadInputError("A File needs at least one path.")
        format_ = self.format or format_of(paths[0])
        if format_ not in _FORMAT_OF_SUFFIX.values():
            raise BadInputError(f"{paths[0]}: unknown format. Expected one of {', '.join(_FORMAT_OF_SUFFIX)}.")
        if format_ == "parquet":
            # Most writers leave NaN out of a column's minimum and maximum, and DuckDB would skip its rows.
            return replace(self, options={"can_have_nan": True, **self.options}).call("read_parquet")
        return self.call(f"read_{format_}")

    def call(self, function: str) -> str:
        # DuckDB would take `[`, `*` and `?` in a file's name for a pattern.
        paths = [re.sub(r"[\[*?]", r"[\g<0>]", str(path)) for path in self.paths]
        named = "".join(f", {sql_name(name)} := {_literal(value)}" for name, value in self.options.items())
        return f"{function}({_literal(paths[0] if len(paths) == 1 else paths)}{named})"

    @property
    def select(self) -> str:
        number = f", row_number() OVER () AS {sql_name(self.row_number)}" if self.row_number else ""
        return f"SELECT *{number} FROM {self.reader}"


def format_of(path: Path) -> Format | None:
    return _FORMAT_OF_SUFFIX.get(Path(_COMPRESSION_SUFFIX.sub("", path.name)).suffix.lower())


def table_name_of(path: Path) -> str:
    return Path(_COMPRESSION_SUFFIX.sub("", path.name)).stem


def open_duckdb(**config: Any) -> duckdb.DuckDBPyConnection:
    """An in-memory DuckDB that downloads nothing, sees no Python variables and spills only where it is told to."""
    sealed: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    connection = duckdb.connect(config=sealed | config)
    connection.execute("SET GLOBAL python_enable_replacements = false")
    return connection


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Blames `what` for DuckDB's and Arrow's errors."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise BadInputError(f"Cannot read {what}: {brief(error)}") from None


def brief(error: Exception) -> str:
    """DuckDB's message on one line, without its list of reader options or its echo of our SQL."""
    head = re.split(
        r"\n\s*(?:LINE \d+:|Possible (?:fixes|[Ss]olution)|Column .* is being converted|The search space|file = )",
        str(error),
    )[0]
    return " ".join(head.removeprefix("Invalid Input Error: ").split())


def read_batches(file: File) -> pa.RecordBatchReader:
    connection = open_duckdb()
    connection.execute("SET TimeZone = 'UTC'")
    with reading(file.path):
        reader = connection.sql(file.select).to_arrow_reader(BATCH_ROWS)

    def batches() -> Iterator[pa.RecordBatch]:
        with connection, reading(file.path):
            yield from reader

    return pa.RecordBatchReader.from_batches(reader.schema, batches())


def is_pandas(frame: object) -> bool:
    return type(frame).__module__.partition(".")[0] == "pandas" and hasattr(frame, "columns")


def to_table(frame: Any) -> pa.Table:
    """A pandas, Polars or Arrow frame, or a dict of columns, as an Arrow table."""
    if isinstance(frame, pa.Table):
        return frame
    with reading(f"the {type(frame).__name__}"):
        if type(frame).__module__.partition(".")[0] == "polars" and hasattr(frame, "lazy"):
            return frame.lazy().collect().to_arrow()  # its C stream has view types that Arrow cannot compute on
        if is_pandas(frame):
            if not frame.columns.is_unique:
                raise BadInputError(f"The frame has two columns named {frame.columns[frame.columns.duplicated()][0]}.")
            # As DuckDB reads it: NaN is NULL, and the index is no column.
            return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        if isinstance(frame, Mapping) or hasattr(frame, "__arrow_c_stream__") or isinstance(frame, pa.RecordBatch):
            return pa.table(frame)
    raise BadInputError(f"Expected a pandas, Polars or Arrow frame, not a {type(frame).__name__}.")


def ranked_categories(frame: Any) -> dict[str, str]:
    """A pandas frame's ordered categoricals that would sort otherwise as text, each with why it is refused."""
    if not is_pandas(frame):
        return {}
    reason = "Its categories have an order of their own, which BigQuery cannot keep. Use .astype(str) or .cat.codes."
    return {
        str(name): reason
        for name, dtype in frame.dtypes.items()
        if getattr(dtype, "ordered", False) and not dtype.categories.is_monotonic_increasing
    }


def to_rows(data: Any, schema: pa.Schema | None = None) -> pa.Table | pa.RecordBatchReader:
    """A frame as a table, or a stream of batches as a reader, without reading it all."""
    if isinstance(data, pa.RecordBatchReader):
        return data
    if hasattr(data, "shape") or isinstance(data, Mapping | str) or not isinstance(data, Iterable):
        return to_table(data)
    batches = iter(data)
    if schema is None and isinstance(getattr(data, "schema", None), pa.Schema):
        schema = data.schema  # type: ignore[attr-defined]
    if schema is None:
        first = next(batches, None)
        if not isinstance(first, pa.RecordBatch):
            raise BadInputError(
                "Expected a frame or Arrow record batches. For a stream that may be empty, give schema=."
            )
        schema, batches = first.schema, itertools.chain([first], batches)
    return pa.RecordBatchReader.from_batches(schema, batches)


def chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Gathers small batches, for work that has a fixed cost each time."""
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= BATCH_ROWS or size >= 2**24:
            yield pa.Table.from_batches(held, schema)
            held, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(held, schema)


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{sql_text(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return str(value) if isinstance(value, int | float) else sql_text(str(value))
