"""A table that lasts as long as its connection."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from gateway.connection.jobs import Job
from gateway.engines.base import TableInfo


@dataclass(frozen=True, eq=False)
class Staged:
    """A scratch table. Queries read it by `name`, or by any name through `tables={"nodes": staged}`."""

    name: str
    info: TableInfo
    _drop: Callable[[Staged], None] = field(repr=False)
    rows: int | None = None
    """How many it has, if a query made it."""
    jobs: Sequence[Job] = ()

    @property
    def schema(self) -> pa.Schema:
        return self.info.table.visible

    def drop(self) -> None:
        self._drop(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.drop()
