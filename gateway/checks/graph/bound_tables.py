"""The tables that a binding names: the columns that they should have, and those that they do have."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

import gateway
from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.spec import ResolvedElement, ResolvedEntity, ResolvedGraph
from gateway.core.names import folded

METADATA_TYPES = {"session_id": "string", "extracted_at": "timestamp"}
# By value type. The first is what a new table gets.
BIGQUERY_TYPES = {
    "string": ("STRING",),
    "bytes": ("BYTES",),
    "int64": ("INT64",),
    "double": ("FLOAT64",),
    "numeric": ("FLOAT64", "NUMERIC", "BIGNUMERIC"),
    "boolean": ("BOOL",),
    "date": ("DATE",),
    "timestamp": ("TIMESTAMP",),
}
ARROW_TYPES = {
    "STRING": pa.string(),
    "BYTES": pa.binary(),
    "INT64": pa.int64(),
    "FLOAT64": pa.float64(),
    "BOOL": pa.bool_(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
}
_LEGACY_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}


@dataclass(frozen=True)
class Column:
    declared_type: str
    """BigQuery's name for its type, or for the type of its elements."""
    repeated: bool
    nullable: bool

    @property
    def type(self) -> str:
        return _LEGACY_NAMES.get(self.declared_type.upper(), self.declared_type.upper())

    def holds(self, value_type: str | None) -> bool:
        return value_type not in BIGQUERY_TYPES or self.type in BIGQUERY_TYPES[value_type]


@dataclass(frozen=True)
class LiveTable:
    name: str
    """What the connection knows it by."""
    fields: dict[str, pa.Field]
    columns: dict[str, Column]
    """Both by folded name, as neither engine tells columns apart by case."""


def expected_columns(spec: ResolvedGraph, element: ResolvedElement) -> dict[str, str]:
    """Each column of the element's table, with its value type."""
    pairs = []
    if not isinstance(element, ResolvedEntity):
        keys = (key for endpoint in spec.endpoints(element) for key in endpoint.keys)
        pairs += [(key.edge_column, key.declared.value_type if key.declared else "string") for key in keys]
    pairs += [(prop.column, prop.value_type) for prop in element.properties]
    pairs += [(column, METADATA_TYPES[column]) for column in element.metadata_columns if column in METADATA_TYPES]
    columns: dict[str, str] = {}
    for column, value_type in pairs:
        columns.setdefault(column, value_type)
    return columns


def require_elements(spec: ResolvedGraph) -> None:
    if not spec.elements:
        raise GraphInputError("There is nothing to check: the binding has no entities or relationships.")


def look_up(connection: gateway.Gateway, source: str) -> LiveTable:
    """Local data has no project and often no dataset, so there a shorter name will do."""
    parts = source.rsplit(".", 2)
    names = [source] if connection.engine == "bigquery" else [".".join(parts[start:]) for start in range(len(parts))]
    for name in names[:-1]:
        try:
            return live_table(name, connection.describe(name))
        except gateway.TableNotFoundError:
            continue
    return live_table(names[-1], connection.describe(names[-1]))


def live_table(name: str, info: gateway.TableInfo) -> LiveTable:
    columns = {}
    for field in info.schema:
        declared = info.column_types.get(field.name) or _bigquery_type(field.type)
        repeated = declared.startswith("ARRAY<")
        columns[folded(field.name)] = Column(declared[6:-1] if repeated else declared, repeated, field.nullable)
    return LiveTable(name, {folded(field.name): field for field in info.schema}, columns)


def _bigquery_type(type_: pa.DataType) -> str:
    if pa.types.is_list(type_) or pa.types.is_large_list(type_) or pa.types.is_fixed_size_list(type_):
        return f"ARRAY<{_bigquery_type(type_.value_type)}>"
    if pa.types.is_dictionary(type_):
        return _bigquery_type(type_.value_type)
    if pa.types.is_timestamp(type_):
        return "TIMESTAMP" if type_.tz else "DATETIME"
    if pa.types.is_integer(type_):
        return "INT64"
    if pa.types.is_decimal(type_):
        return "NUMERIC"
    return next((name for name, arrow in ARROW_TYPES.items() if arrow == type_), f"Arrow {type_}")
