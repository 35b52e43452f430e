"""Reads pandas, Polars and Arrow frames."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from gateway.core.errors import BadInputError
from gateway.io.formats import reading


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
