"""Makes a lasting table of a query's rows, in one statement and in plain BigQuery types."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from gateway.core.errors import BadInputError, UnsupportedError
from gateway.engines.base import Destination, Limits, Statistics
from gateway.engines.bigquery.api import Resource, having_billed
from gateway.engines.bigquery.catalog import Catalog
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.types import COLUMN_NAME, declared_type, kind_of, stored_field
from transpiler import Query

_NUMBERS = {"INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC"}


def save(jobs: Jobs, catalog: Catalog, query: Query, destination: Destination, limits: Limits) -> Statistics:
    existing = catalog.find(destination.name)
    address = existing.handle if existing else catalog.address(destination.name)
    if address.table.endswith("*") or (existing and existing.kind != "table"):
        raise BadInputError(f"Nothing was written: {address} is not a plain table.")
    fields = jobs.dry_run(query.sql, query.parameters)["schema"]["fields"]
    types, values = {}, []
    for column, field in zip(query.schema, fields, strict=True):
        plain = _Plain(column.name, query.encoded)
        types[column.name], value = plain.of(f"_rows.`{field['name']}`", column.type, field)
        values.append(f"{value} AS {plain.quoted(column.name)}")
    columns = ", ".join(f"`{name}` {declared}" for name, declared in types.items())
    statement = [f"CREATE {'OR REPLACE ' * destination.replace}TABLE `{address}` ({columns})"]
    if partition := destination.partition_by:
        kind, unit = types[partition], destination.partition_unit.upper()
        is_bare = (kind, unit) == ("DATE", "DAY")
        statement.append(
            f"PARTITION BY `{partition}`" if is_bare else f"PARTITION BY {kind}_TRUNC(`{partition}`, {unit})"
        )
    if destination.cluster_by:
        statement.append(f"CLUSTER BY {', '.join(f'`{name}`' for name in destination.cluster_by)}")
    statement.append(f"AS SELECT {', '.join(values)}\nFROM ({query.sql}\n) AS _rows")
    try:
        statistics = jobs.write("\n".join(statement), query.parameters, limits, "save").statistics()
    except ServiceError as error:
        if error.reason != "duplicate":
            raise
        with having_billed(error.bytes_billed):
            raise destination.taken() from None
    with suppress(ServiceError):  # the table is there, whether or not its rows can be counted
        return replace(statistics, total_rows=int(jobs.api.call("GET", address.url)["numRows"]))
    return replace(statistics, total_rows=None)


class _Plain:
    """Undoes for one column what `Query.restore` would, in GoogleSQL."""

    def __init__(self, column: str, is_encoded: bool) -> None:
        self._column = column
        self._is_encoded = is_encoded

    def of(self, value: str, wanted: pa.DataType, field: Resource, depth: int = 0) -> tuple[str, str]:
        """The type to declare, and the value in it."""
        if self._is_encoded and pa.types.is_struct(wanted):
            members = {
                self.quoted(member.name): self.of(f"{value}.`{each['name']}`", member.type, each, depth)
                for member, each in zip(wanted, field["fields"], strict=True)
            }
            declared = ", ".join(f"{name} {kind}" for name, (kind, _) in members.items())
            built = ", ".join(f"{part} AS {name}" for name, (_, part) in members.items())
            return f"STRUCT<{declared}>", f"IF({value} IS NULL, NULL, STRUCT({built}))"
        if self._is_encoded and pa.types.is_list(wanted):
            return self._list(value, wanted.value_type, field["fields"][0], depth)
        if self._is_encoded and pa.types.is_interval(wanted):
            units = {"months": "MONTH", "days": "DAY", "micros": "MICROSECOND"}
            return "INTERVAL", " + ".join(f"(INTERVAL {value}.{part} {unit})" for part, unit in units.items())
        if kind_of(field) in _NUMBERS and not pa.types.is_nested(wanted):
            with suppress(UnsupportedError):  # a native BIGNUMERIC stays as it is
                number = stored_field(self._column, wanted)
                digits = f"({number['precision']}, {number['scale']})" if "precision" in number else ""
                return number["type"] + digits, f"CAST({value} AS {number['type']})"
        return declared_type(field), value

    def quoted(self, name: str) -> str:
        if not COLUMN_NAME.fullmatch(name):
            raise BadInputError(f"Nothing was written: BigQuery does not allow the name {name!r}. Rename it with AS.")
        return f"`{name}`"

    def _list(self, value: str, element: pa.DataType, items: Resource, depth: int) -> tuple[str, str]:
        item, place, inside = f"_item{depth}", f"_place{depth}", items["fields"][0]
        declared, plain = self.of(f"{item}.{inside['name']}", element, inside, depth + 1)
        rows = f"UNNEST({value}.{items['name']}) AS {item} WITH OFFSET AS {place}"
        name = self.quoted(self._column).replace("'", r"\'")
        failure = f"ERROR('Nothing was written: {name} has a NULL list or a NULL in a list, which no table can hold')"
        is_unfit = f"{value} IS NULL OR EXISTS (SELECT 1 FROM {rows} WHERE {item}.{inside['name']} IS NULL)"
        return f"ARRAY<{declared}>", f"IF({is_unfit}, {failure}, ARRAY(SELECT {plain} FROM {rows} ORDER BY {place}))"
