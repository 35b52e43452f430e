"""BigQuery keeps time to the microsecond. DuckDB could read finer times, but the query would then pass only here."""

from __future__ import annotations

import pyarrow as pa

from gateway.core.text import sql_name
from gateway.engines.base import Request, TableInfo
from gateway.engines.embedded import EmbeddedEngine
from transpiler import TranspilationError


class Nanoseconds:
    """Looks at each column that could hold some, once for each version of its table."""

    def __init__(self, engine: EmbeddedEngine) -> None:
        self._engine = engine
        self._cleared: dict[tuple[str, str], object] = {}

    def refuse(self, request: Request) -> None:
        tables = request.paths
        for scan in request.query.scans:
            if (info := tables.get(scan.path)) is None or info.handle is None:
                continue
            for column in scan.columns:
                if (
                    _may_hold(info.schema.field(column).type)
                    and self._cleared.get((scan.path, column)) is not info.handle
                ):
                    self._look_at(info, column)
                    if not info.handle.is_live:
                        self._cleared[scan.path, column] = info.handle

    def _look_at(self, info: TableInfo, column: str) -> None:
        finer = _finer(sql_name(column), info.schema.field(column).type)
        if self._engine.execute(f"SELECT 1 FROM t WHERE {finer} LIMIT 1", None, {("t",): info}, None).table():
            raise TranspilationError(
                f"Column {column}",
                "It holds nanoseconds, and BigQuery keeps time to the microsecond.",
                hint="store it as a TIMESTAMP, or its epoch_ns as a BIGINT; policy='hybrid' reads it as it is",
            )


def _may_hold(type_: pa.DataType) -> bool:
    if pa.types.is_timestamp(type_):
        return bool(type_.unit == "ns")
    return any(_may_hold(type_.field(index).type) for index in range(type_.num_fields))


def _finer(value: str, type_: pa.DataType) -> str:
    """A condition that the value holds a part of a microsecond."""
    if pa.types.is_timestamp(type_):
        return f"epoch_ns({value}) % 1000 <> 0"
    if pa.types.is_struct(type_):
        return " OR ".join(
            _finer(f"({value}).{sql_name(each.name)}", each.type) for each in type_ if _may_hold(each.type)
        )
    return f"list_bool_or(list_transform({value}, lambda item: {_finer('item', type_.value_type)}))"
