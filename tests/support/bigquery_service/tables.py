"""A table: its REST resource, its rows, its partitions, and what each column of each partition weighs."""

import datetime as dt
import itertools
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from gateway.engines.bigquery.types import is_repeated, kind_of, result_schema, stored_field
from tests.support.bigquery_service.errors import ApiError

TICK = dt.timedelta(microseconds=1)
# https://cloud.google.com/bigquery/docs/reference/standard-sql/data-types#data_type_sizes
WIDTHS = {"BOOL": 1, "NUMERIC": 16, "BIGNUMERIC": 32, "INTERVAL": 16}
_versions = itertools.count(1)


@dataclass(frozen=True)
class Partition:
    """The least and the greatest value that a partition can hold. Both are None for that of NULLs."""

    low: object
    high: object


WHOLE = Partition("first", "last")
"""The one partition of a table that has none."""


@dataclass(frozen=True, eq=False)
class Table:
    """Never changed: a write makes a new one."""

    resource: dict
    rows: pa.Table
    """In the Arrow types of a query's result, with the pseudo-columns last."""
    size: int | None = None
    """Made-up bytes, shared out among columns and partitions in the proportions of the real ones."""
    days: tuple | None = None
    """A made-up first and last day. Each day between them is a partition of the same size, rows or no rows."""
    bulk: bool = False
    """Too large for the reference engine, so DuckDB runs its queries: that proves the protocol, never the SQL."""
    mutations: int = 0
    """How many transactions have updated or deleted rows."""
    version: int = field(init=False, default_factory=lambda: next(_versions))
    modified: float = field(init=False, default_factory=time.time)

    @classmethod
    def of(cls, rows, *, partition=None, require_filter=False, primary_key=(), **made_up):
        """`partition` names a column, for daily partitions, or is the `timePartitioning` of the REST reference."""
        rows = rows.empty_table() if isinstance(rows, pa.Schema) else pa.table(rows)
        resource = {"schema": {"fields": [_field_of(column) for column in rows.schema]}}
        if partition:
            daily = {"type": "DAY", "field": partition}
            resource["timePartitioning"] = partition if isinstance(partition, dict) else daily
        if require_filter:
            resource["requirePartitionFilter"] = True
        if primary_key:
            resource["tableConstraints"] = {"primaryKey": {"columns": list(primary_key)}}
        return cls(resource, cls.empty(resource).conformed(rows), **made_up)

    @classmethod
    def empty(cls, resource):
        return cls(resource, result_schema(cls(resource, None).all_fields).empty_table())

    @property
    def fields(self):
        return self.resource["schema"].get("fields", [])

    @property
    def all_fields(self):
        pseudo = {"_TABLE_SUFFIX": "STRING"} if self.resource.get("type") == "WILDCARD" else {}
        if "timePartitioning" in self.resource and not self.resource["timePartitioning"].get("field"):
            pseudo = {"_PARTITIONTIME": "TIMESTAMP", "_PARTITIONDATE": "DATE"}
        return [*self.fields, *({"name": name, "type": kind} for name, kind in pseudo.items())]

    @property
    def visible_rows(self):
        return self.rows.select(range(len(self.fields)))

    @property
    def partition_columns(self):
        if pseudo := self.all_fields[len(self.fields) :]:
            return [each["name"] for each in pseudo]
        named = self.resource.get("timePartitioning", self.resource.get("rangePartitioning", {})).get("field", "")
        return [each["name"] for each in self.fields if each["name"].lower() == named.lower()]

    def conformed(self, rows):
        """Rows as this table would store them: a missing column is NULL, and a number is rounded to its scale."""
        given = {name.lower(): column for name, column in zip(rows.column_names, rows.columns, strict=True)}
        today = dt.datetime.combine(dt.datetime.now(dt.UTC), dt.time(), dt.UTC)
        given["_partitiontime"] = pa.repeat(today, len(rows))
        given["_partitiondate"] = pa.repeat(today.date(), len(rows))
        columns = []
        for each, wanted in zip(self.all_fields, self.rows.schema.types, strict=True):
            column = given.get(each["name"].lower(), pa.nulls(len(rows), wanted)).cast(wanted)
            if is_repeated(each):
                column = pc.fill_null(column, pa.scalar([], wanted)) if column.null_count else column
            elif each.get("mode") == "REQUIRED" and column.null_count:
                raise ApiError(f"Required field {each['name']} cannot be null")
            elif "precision" in each and int(each.get("scale", 0)) < wanted.scale:
                column = pc.round(column, int(each.get("scale", 0)), "half_towards_infinity")
            columns.append(column)
        return pa.Table.from_arrays(columns, schema=self.rows.schema)

    @cached_property
    def partition_of_rows(self):
        if not self.partition_columns:
            return [WHOLE] * len(self.rows)
        return list(map(self._partition, self.rows[self.partition_columns[0]].to_pylist()))

    @cached_property
    def weights(self):
        """`weights[partition][column]` is in bytes."""
        if self.days:
            count = (self.days[1] - self.days[0]).days + 1
            days = pa.array(self.days[0] + dt.timedelta(offset) for offset in range(count))
            starts = days.cast(self.rows[self.partition_columns[0]].type).to_pylist()
            a_row = {each["name"]: WIDTHS.get(kind_of(each), 8) for each in self.fields}
            real = dict.fromkeys(map(self._partition, starts), a_row)
        elif self.partition_columns:
            members = defaultdict(list)
            for index, partition in enumerate(self.partition_of_rows):
                members[partition].append(index)
            real = {partition: self._weigh(self.rows.take(indexes)) for partition, indexes in members.items()}
        else:
            real = {WHOLE: self._weigh(self.rows)}
        if self.size is None:
            return real
        total = sum(sum(columns.values()) for columns in real.values()) or 1
        return {part: {name: size * self.size // total for name, size in each.items()} for part, each in real.items()}

    def weight(self, partitions=None):
        return sum(sum(each.values()) for key, each in self.weights.items() if partitions is None or key in partitions)

    def _weigh(self, rows):
        return {each["name"]: _bytes(rows[each["name"]], each) for each in self.fields}

    def _partition(self, value):
        if value is None or isinstance(value, str):
            return Partition(value, value)
        if isinstance(value, int):
            start, end, step = (int(self.resource["rangePartitioning"]["range"][key]) for key in _RANGE)
            if not start <= value < end:
                return Partition(-(2**63), start - 1) if value < start else Partition(end, 2**63 - 1)
            low = value - (value - start) % step
            return Partition(low, min(low + step, end) - 1)
        unit = self.resource["timePartitioning"].get("type", "DAY")
        moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        low = _floor(moment, unit)
        high = _floor(low + dt.timedelta(hours=_HOURS[unit]), unit) - TICK
        return Partition(low, high) if isinstance(value, dt.datetime) else Partition(low.date(), high.date())


_RANGE = ("start", "end", "interval")
_HOURS = {"HOUR": 1, "DAY": 24, "MONTH": 31 * 24, "YEAR": 366 * 24}


def _floor(moment, unit):
    coarser = [("hour", 0), ("day", 1), ("month", 1)][: list(_HOURS).index(unit)]
    return moment.replace(minute=0, second=0, microsecond=0, **dict(coarser))


def _field_of(column):
    if pa.types.is_interval(column.type):
        return {"name": column.name, "type": "INTERVAL"}
    return stored_field(column.name, column.type) | ({} if column.nullable else {"mode": "REQUIRED"})


def _bytes(values, of):
    if is_repeated(of):
        return _bytes(pc.list_flatten(values), of | {"mode": "NULLABLE"})
    if kind_of(of) == "STRUCT":
        return sum(_bytes(pc.struct_field(values, [at]), member) for at, member in enumerate(of["fields"]))
    count = len(values) - values.null_count
    if pa.types.is_string(values.type) or pa.types.is_binary(values.type):
        return 2 * count + (pc.sum(pc.binary_length(values)).as_py() or 0)
    return WIDTHS.get(kind_of(of), 8) * count
