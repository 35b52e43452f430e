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


def scannable(frame: Any) -> Any:
    """The frame as it is now, in a form that DuckDB scans where it lies."""
    if not is_pandas(frame):
        return frame if hasattr(frame, "scanner") else to_table(frame)  # an Arrow dataset stays where it is
    if not frame.columns.is_unique:
        raise BadInputError(f"The frame has two columns named {frame.columns[frame.columns.duplicated()][0]}.")
    return frame.copy(deep=False)


def to_table(frame: Any, *, raw: bool = False) -> pa.Table:
    """A pandas, Polars or Arrow frame, or a dict of columns, as an Arrow table.

    DuckDB reads a pandas frame. A check needs it `raw`: with its nanoseconds, and with no 1 beside "a" turned to text.
    """
    if isinstance(frame, pa.Table):
        return frame
    with reading(f"the {type(frame).__name__}"):
        if type(frame).__module__.partition(".")[0] == "polars" and hasattr(frame, "lazy"):
            return frame.lazy().collect().to_arrow()  # its C stream has view types that Arrow cannot compute on
        if is_pandas(frame) and raw:
            return pa.Table.from_pandas(scannable(frame), preserve_index=False).replace_schema_metadata()
        if is_pandas(frame):
            from gateway.io.database import converter

            with converter("UTC") as cursor:
                return cursor.from_df(scannable(frame)).to_arrow_table()
        if isinstance(frame, Mapping) or hasattr(frame, "__arrow_c_stream__") or isinstance(frame, pa.RecordBatch):
            return pa.table(frame)
    raise BadInputError(f"Expected a pandas, Polars or Arrow frame, not a {type(frame).__name__}.")


def check_nothing_is_cut(frame: Any) -> None:
    """For rows that are to be kept: DuckDB reads pandas' zoned nanoseconds as microseconds."""
    for name, values in frame.select_dtypes(["datetimetz", "timedelta"]).items() if is_pandas(frame) else ():
        if (values.dt.floor("us") != values)[values.notna()].any():
            raise BadInputError(
                f"Nothing was written: {name} has nanoseconds, which would be cut. Use .dt.floor('us')."
            )


def ranked_categories(frame: Any) -> dict[str, str]:
    """A pandas frame's categoricals that DuckDB sorts otherwise than text, each with why it is refused."""
    reason = "Its categories have an order of their own, which BigQuery cannot keep. Use .astype(str) or .cat.codes."
    return {
        str(name): reason
        for name, dtype in (frame.dtypes.items() if is_pandas(frame) else ())
        if dtype == "category"
        and dtype.categories.inferred_type == "string"
        and not dtype.categories.is_monotonic_increasing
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
