"""Datasets and their tables."""

import threading
import time
from collections import defaultdict
from dataclasses import replace

import pyarrow as pa

from tests.support.bigquery_service.errors import ApiError
from tests.support.bigquery_service.tables import Table


class Warehouse:
    """An address is a project, a dataset and a table."""

    def __init__(self):
        self.datasets = {}
        """The location of each."""
        self.tables = {}
        self._history = defaultdict(list)
        self.lock = threading.RLock()
        self.seconds_ahead = 0
        """Moves the clock by which tables, sessions and read sessions expire."""

    def now(self):
        return time.time() + self.seconds_ahead

    def location(self, address):
        if address[:2] not in self.datasets:
            raise ApiError(f"Not found: Dataset {address[0]}:{address[1]}", "notFound")
        return self.datasets[address[:2]]

    def find(self, address):
        self.location(address)
        table = self.tables.get(address)
        has_expired = table and int(table.resource.get("expirationTime", 2**62)) <= self.now() * 1000
        return None if has_expired else table

    def get(self, address):
        if address[2].endswith("*"):
            return self._wildcard(address)
        if not (table := self.find(address)):
            raise ApiError(f"Not found: Table {address[0]}:{address[1]}.{address[2]}", "notFound")
        return table

    def put(self, address, table):
        self.tables[address] = table
        self._history[address].append((self.now(), table))

    def as_of(self, address, instant):
        """https://cloud.google.com/bigquery/docs/access-historical-data"""
        earlier = [table for since, table in self._history[address] if since <= instant.timestamp()]
        if not earlier or instant.timestamp() > self.now():
            raise ApiError(f"Invalid snapshot time {instant} for table {'.'.join(address)}.", "invalid")
        return earlier[-1]

    def create(self, address, table):
        with self.lock:
            if self.find(address):
                raise ApiError(f"Already Exists: Table {address[0]}:{address[1]}.{address[2]}", "duplicate")
            self.put(address, table)

    def names_in(self, dataset):
        self.location(dataset)
        return sorted(address[2] for address in list(self.tables) if address[:2] == dataset and self.find(address))

    def write(self, address, new, configuration):
        """As a load job or a query with a destination does."""
        mode = configuration.get("writeDisposition", "WRITE_APPEND" if "sourceFormat" in configuration else "")
        layout = {key: configuration[key] for key in LAYOUT if key in configuration}
        with self.lock:
            old = self.get(address) if configuration.get("createDisposition") == "CREATE_NEVER" else self.find(address)
            if not old or mode == "WRITE_TRUNCATE":
                old = Table.empty((old.resource if old else {}) | new.resource | layout)
            elif mode != "WRITE_APPEND" and len(old.rows):
                raise ApiError(f"Already Exists: Table {address[0]}:{address[1]}.{address[2]}", "duplicate")
            rows = pa.concat_tables([old.rows, old.conformed(new.rows)])
            self.put(address, replace(old, rows=rows, bulk=old.bulk or new.bulk))

    def resource(self, address):
        table = self.get(address)
        return {
            "type": "TABLE",
            "tableReference": reference(address),
            "location": self.location(address),
            "etag": str(table.version),
            "lastModifiedTime": str(int(table.modified * 1000)),
            "numRows": str(len(table.rows)),
            "numBytes": str(table.weight()),
            **({"numPartitions": str(len(table.weights))} if table.partition_columns else {}),
        } | table.resource

    def _wildcard(self, address):
        prefix = address[2][:-1]
        names = [name for name in self.names_in(address[:2]) if name.startswith(prefix)]
        if not names:
            raise ApiError(f"{address[0]}:{address[1]}.{address[2]} does not match any table.", "invalid")
        shards = {name: self.tables[(*address[:2], name)] for name in names}
        whole = Table.empty({"type": "WILDCARD", "schema": shards[names[-1]].resource["schema"]})
        rows = [
            whole.conformed(shard.rows.append_column("_TABLE_SUFFIX", pa.repeat(name[len(prefix) :], len(shard.rows))))
            for name, shard in shards.items()
        ]
        return replace(whole, rows=pa.concat_tables(rows))


LAYOUT = ("timePartitioning", "rangePartitioning", "clustering")


def reference(address):
    return dict(zip(("projectId", "datasetId", "tableId"), address, strict=True))


def address_of(table_reference):
    return tuple(table_reference[key] for key in ("projectId", "datasetId", "tableId"))
