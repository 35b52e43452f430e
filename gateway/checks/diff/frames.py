"""Keeps what DuckDB drops when it reads a frame, since two frames could differ in just that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from gateway.checks.inputs import Target
from gateway.core.errors import BadInputError
from gateway.io.frames import is_pandas, to_table


def with_whole_frames(target: Target) -> Target:
    if not isinstance(target, Mapping):
        return target
    return {name: _whole(name, rows) if is_pandas(rows) else rows for name, rows in target.items()}


def _whole(table: str, frame: Any) -> Any:
    """A pandas frame with its named index as columns, as in its Parquet file, and with its nanoseconds."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    times = frame.select_dtypes(["datetimetz", "timedelta"]).items()
    cut = {name: values for name, values in times if (values.dt.floor("us") != values)[values.notna()].any()}
    rows = to_table(frame) if cut else frame
    for name, values in cut.items():
        if values.dtype.kind == "m":
            raise BadInputError(
                f"{table}.{name} has nanoseconds, which an interval cannot hold. Use .astype('int64') to compare them."
            )
        rows = rows.set_column(frame.columns.get_loc(name), str(name), pa.array(values))
    return rows
