"""Finds tables by the names that queries use, and remembers their schemas."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import quote

import pyarrow as pa

from gateway.core.errors import BadInputError, DatasetNotFoundError, TableNotFoundError
from gateway.core.names import nearest
from gateway.engines.base import Name, TableInfo
from gateway.engines.bigquery.api import Resource
from gateway.engines.bigquery.failures import ServiceError
from gateway.engines.bigquery.jobs import Jobs
from gateway.engines.bigquery.pages import decode_page
from gateway.engines.bigquery.types import declared_type, result_schema, table_schema
from transpiler import Table

# Names that match are safe in a URL and between backticks.
PROJECT = r"[A-Za-z0-9][A-Za-z0-9_.:-]*"
DATASET = r"[A-Za-z0-9_]+"
_TABLE = r"[^\x00-\x1f!-,./:-@\[-^`{-\x7f]+\*?|\*"
_KINDS: dict[str, Literal["view", "external"]] = {"VIEW": "view", "MATERIALIZED_VIEW": "view", "EXTERNAL": "external"}
_PARTITION_TIME = pa.field("_PARTITIONTIME", pa.timestamp("us", "UTC"))
_PARTITION_DATE = pa.field("_PARTITIONDATE", pa.date32())
_TABLE_SUFFIX = pa.field("_TABLE_SUFFIX", pa.string(), nullable=False)


class Address(NamedTuple):
    project: str
    dataset: str
    table: str

    @classmethod
    def of(cls, reference: Resource) -> Address:
        return cls(reference["projectId"], reference["datasetId"], reference["tableId"])

    def __str__(self) -> str:
        return ".".join(self)

    @property
    def dataset_url(self) -> str:
        return f"/projects/{self.project}/datasets/{self.dataset}"

    @property
    def url(self) -> str:
        return f"{self.dataset_url}/tables/{quote(self.table)}"

    @property
    def reference(self) -> Resource:
        return {"projectId": self.project, "datasetId": self.dataset, "tableId": self.table}


@dataclass
class _Entry:
    info: TableInfo
    fields: list[Resource]
    is_fresh: bool = True
    """It was read for the latest query that asked for it, not taken from memory."""


class Catalog:
    """A described table's `handle` is its `Address`."""

    def __init__(self, jobs: Jobs, project: str, dataset: str | None) -> None:
        self._jobs = jobs
        self._project = project
        self._dataset = dataset
        self._addresses: dict[Name, Address] = {}
        self._entries: dict[Address, _Entry] = {}
        self._latest_location: str | None = None
        self._own_location: str | None = None

    def describe(self, name: Name, refresh: bool) -> TableInfo:
        address = self._addresses.get(name)
        if not refresh and address and (entry := self._entries.get(address)):
            entry.is_fresh = False
            return entry.info
        if not (info := self.find(name)):
            raise self._not_found(self.address(name))
        return info

    def find(self, name: Name) -> TableInfo | None:
        """The table as it is now. As in DuckDB, the letter case of its name need not match."""
        address = self.address(name)
        info = self._read(address)
        if not info and len(name) == 2 and name[0].lower() == "main" and self._dataset:
            return self._remember(name, self.find(name[1:]))  # DuckDB's default schema, as its views write it
        if not info:
            alike = [table for table in self._neighbours(address) if table.lower() == address.table.lower()]
            info = self._read(address._replace(table=alike[0])) if len(alike) == 1 else None
        return self._remember(name, info)

    def address(self, name: Name) -> Address:
        if len(name) == 1 and self._dataset is None:
            raise TableNotFoundError(f"The target names no dataset, so write {name[0]} as dataset.{name[0]}.")
        project, dataset, table = (self._project, self._dataset or "", "")[: max(3 - len(name), 0)] + name[-3:]
        if len(name) > 3 or not all(map(re.fullmatch, (PROJECT, DATASET, _TABLE), (project, dataset, table))):
            raise TableNotFoundError(f"{'.'.join(name)!r} cannot be the name of a BigQuery table.")
        is_default = project.lower() == self._project and dataset.lower() == (self._dataset or "").lower()
        return Address(project.lower(), self._dataset if is_default and self._dataset else dataset, table)

    def list_tables(self) -> list[str]:
        if self._dataset is None:
            raise BadInputError(f"To list tables, name a dataset in the target: bigquery://{self._project}/DATASET.")
        return list(self._tables_beside(Address(self._project, self._dataset, "")))

    def location(self) -> str | None:
        """Where the data lies: the target's dataset, or failing that the latest table."""
        if self._dataset and not (self._own_location or self._jobs.location):
            try:
                dataset = self._jobs.api.call("GET", Address(self._project, self._dataset, "").dataset_url)
                self._own_location = dataset.get("location")
            except ServiceError as error:
                if error.is_passing:  # reading a table takes no right to its dataset
                    raise
        return self._jobs.location or self._own_location or self._latest_location

    def state_of(self, address: Address) -> Hashable:
        """None for rows that can change while the table's resource does not."""
        if address.table.endswith("*"):
            return None
        resource = self._jobs.api.call("GET", address.url)
        if resource.get("type") in _KINDS or "streamingBuffer" in resource or "lastModifiedTime" not in resource:
            return None
        return resource["lastModifiedTime"], resource.get("etag"), resource.get("numRows")

    def has_changed(self, tables: Iterable[TableInfo]) -> bool:
        """Reads again each of the tables that was described from memory."""
        changed = False
        for address, info in {info.handle: info for info in tables if isinstance(info.handle, Address)}.items():
            entry = self._entries.get(address)
            now = entry.info if entry and entry.is_fresh else self._read(address)
            changed |= now is None or _shape(now) != _shape(info)
        return changed

    def head(self, info: TableInfo, rows: int) -> pa.Table | None:
        """A plain table's first rows, which are free to list, in the columns that can be read."""
        address = info.handle
        if not isinstance(address, Address) or info.kind != "table" or address.table.endswith("*"):
            return None
        if self.has_changed([info]):
            return None
        fields = [field for field in self._entries[address].fields if field["name"] not in info.table.unsupported]
        schema = result_schema(fields)
        query = {"selectedFields": ",".join(schema.names), "formatOptions.useInt64Timestamp": "true"}
        batches, token = [], None
        while fields and rows > 0:
            page = self._jobs.api.call("GET", f"{address.url}/data", None, maxResults=rows, pageToken=token, **query)
            batches.append(decode_page(page.get("rows", []), fields, schema))
            rows -= batches[-1].num_rows
            if not (token := page.get("pageToken")):
                break
        return pa.Table.from_batches(batches, schema).cast(table_schema(fields)[0]) if fields else None

    def _remember(self, name: Name, info: TableInfo | None) -> TableInfo | None:
        if info:
            self._addresses[name] = info.handle
        return info

    def _read(self, address: Address) -> TableInfo | None:
        try:
            resource = self._resource(address)
        except ServiceError as error:
            if error.status != 404 and "does not match any table" not in str(error):
                raise
            self._entries.pop(address, None)
            return None
        info = _table_info(address, resource)
        self._latest_location = resource.get("location", self._latest_location)
        self._entries[address] = _Entry(info, resource["schema"].get("fields", []))
        return info

    def _resource(self, address: Address) -> Resource:
        columns_now = f"SELECT * FROM `{address}` LIMIT 0"
        if address.table.endswith("*"):
            try:
                return {"schema": self._jobs.dry_run(columns_now)["schema"]}
            except ServiceError as error:
                # A required filter or a tagged column refuses the dry run. The last shard stands for them all.
                shards = [table for table in self._neighbours(address) if table.startswith(address.table[:-1])]
                if not (_is_refusal(error) and shards):
                    raise
                return self._jobs.api.call("GET", address._replace(table=max(shards)).url)
        resource = self._jobs.api.call("GET", address.url)
        if resource.get("type") == "VIEW" or "schema" not in resource:
            # A view's stored schema is that of the day when it was made.
            try:
                resource["schema"] = self._jobs.dry_run(columns_now)["schema"]
            except ServiceError as error:
                if not (_is_refusal(error) and "schema" in resource):
                    raise
        return resource

    def _tables_beside(self, address: Address) -> Iterator[str]:
        token = None
        while True:
            page = self._jobs.api.call("GET", f"{address.dataset_url}/tables", maxResults=1000, pageToken=token)
            yield from (table["tableReference"]["tableId"] for table in page.get("tables", ()))
            if not (token := page.get("nextPageToken")):
                return

    def _neighbours(self, address: Address) -> list[str]:
        with suppress(ServiceError):  # reading a table takes no right to list its dataset
            return list(self._tables_beside(address))
        return []

    def _not_found(self, address: Address) -> TableNotFoundError:
        try:
            tables = list(self._tables_beside(address))
        except ServiceError as error:
            if error.status == 404:
                dataset = f"{address.project}.{address.dataset}"
                return DatasetNotFoundError(f"There is no dataset {dataset}. Check its name, and its letter case.")
            tables = []
        advice = nearest(address.table, tables) or " Check the project, the dataset and the name."
        return TableNotFoundError(f"There is no table {address}.{advice}")


def _is_refusal(error: ServiceError) -> bool:
    """Of `SELECT *`, where a narrower query may still run."""
    return error.status == 400 or error.is_denial


def _shape(info: TableInfo) -> object:
    """What a transpiled query relies on. The gateway may have added pseudo-columns to the schema."""
    columns = [column for column in info.schema if column not in info.pseudo_columns]
    return columns, info.table.unsupported, info.column_types, info.pseudo_columns, info.partition_columns


def _table_info(address: Address, resource: Resource) -> TableInfo:
    fields = resource["schema"].get("fields", ())
    schema, unsupported = table_schema(fields)
    partitioning = resource.get("timePartitioning", resource.get("rangePartitioning"))
    pseudo_columns = [_TABLE_SUFFIX] if address.table.endswith("*") else []
    partition = partitioning.get("field") if partitioning else None
    partition_columns = [partition] if partition else []
    if partitioning is not None and not partition_columns:
        is_daily = partitioning.get("type", "DAY") == "DAY"
        pseudo_columns += [_PARTITION_TIME, _PARTITION_DATE] if is_daily else [_PARTITION_TIME]
    hive = resource.get("externalDataConfiguration", {}).get("hivePartitioningOptions", {})
    partition_columns += hive.get("fields", ())
    readable = {name.lower(): name for name in schema.names if name not in unsupported}
    key = [column.lower() for column in resource.get("tableConstraints", {}).get("primaryKey", {}).get("columns", ())]
    tiebreak = tuple(readable[column] for column in key) if set(key) <= set(readable) else ()
    return TableInfo(
        Table(schema, path=str(address), tiebreak=tiebreak, unsupported=unsupported, partition=partition),
        kind=_KINDS.get(resource.get("type", ""), "table"),
        column_types={field["name"]: declared_type(field) for field in fields},
        partition_columns=(*partition_columns, *(column.name for column in pseudo_columns)),
        requires_partition_filter=any(
            each.get("requirePartitionFilter") for each in (resource, partitioning or {}, hive)
        ),
        pseudo_columns=tuple(pseudo_columns),
        handle=address,
    )
