"""What the transpiler knows about a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

TableName = str | tuple[str, ...]
"""A name as queries write it: `"trades"`, or the parts of a qualified name."""


@dataclass(frozen=True)
class Table:
    """A table's schema, with what a bare Arrow schema cannot say."""

    schema: pa.Schema
    path: str | None = None
    """Where it lies in BigQuery, as `project.dataset.table`. By default its local name is emitted."""
    tiebreak: tuple[str, ...] = ()
    """Columns appended to every window, aggregate and ASOF order, so that tied rows sort alike everywhere."""
    unsupported: Mapping[str, str] = field(default_factory=dict)
    """Columns of `schema` that no query may read, each with the reason."""
    rows: pa.Table | None = None
    """The contents of a small local table, which then travel with the query."""
