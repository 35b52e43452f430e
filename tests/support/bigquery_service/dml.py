"""INSERT, UPDATE and DELETE. The reference engine checks each, and SELECTs find the rows that it changes."""

from dataclasses import dataclass, field, replace

import pyarrow as pa

from gateway.engines.bigquery.types import declared_type
from tests.support.bigquery_service import text
from tests.support.bigquery_service.errors import ApiError
from tests.support.bigquery_service.googlesql import ROW
from tests.support.bigquery_service.queries import Query, bound

TARGET = rf"({text.NAME})(?: (?:AS )?(?!SET\b|WHERE\b)(\w+))?"


@dataclass
class Change:
    """Checked and priced as it is made."""

    scope: object
    name: str
    alias: str | None
    deletes: list = field(default_factory=list)
    updates: list = field(default_factory=list)
    inserts: list = field(default_factory=list)

    def __post_init__(self):
        self.address = self.scope.address(self.name)
        self.table = self.scope.table(self.address)
        self.alias = self.alias or self.address[2]
        self.target = f"{self.name} AS {self.alias}"

    @property
    def reads(self):
        return [read for query in (*self.deletes, *self.updates, *self.inserts) for read in query.reads]

    @property
    def rewritten_bytes(self):
        """https://cloud.google.com/bigquery/docs/reference/standard-sql/dml-syntax#on-demand-query-size-calculation"""
        reads = [read for query in (*self.deletes, *self.updates) for read in query.reads if ROW in read.columns]
        return self.table.weight({partition for read in reads for partition in read.partitions})

    def delete(self, rows):
        self.deletes.append(Query(f"SELECT {self.alias}.{ROW} {rows}", self.scope))

    def update(self, assignments, rows):
        pairs = [text.parts(r"(?:\w+\.)?(.*?)\s*=(.*)", each) for each in text.split(",", assignments)]
        self.updates.append(Query(f"SELECT {self.alias}.{ROW}, {self._typed(pairs)} {rows}", self.scope))

    def insert(self, columns, values, rows=""):
        pairs = zip(self.columns(columns), text.split(",", values), strict=True)
        self.inserts.append(Query(f"SELECT {self._typed(pairs)} {rows}", self.scope))

    def columns(self, listed):
        return text.split(",", listed) if listed else [each["name"] for each in self.table.fields]

    def run(self):
        """The table afterwards, and the counts of `dmlStats`."""
        rows = dict(enumerate(self.table.rows.to_pylist()))
        deleted = {number for query in self.deletes for number in query.run().rows[ROW].to_pylist()}
        updated = [row for query in self.updates for row in query.run().rows.to_pylist()]
        if len({row[ROW] for row in updated}) < len(updated):
            raise ApiError("UPDATE/MERGE must match at most one source row for each target row")
        for row in updated:
            rows[row.pop(ROW)].update(row)
        kept = pa.Table.from_pylist([row for at, row in rows.items() if at not in deleted], self.table.rows.schema)
        added = [query.run().rows for query in self.inserts]
        after = pa.concat_tables(map(self.table.conformed, [kept, *added]))
        counts = {"deleted": len(deleted), "updated": len(updated), "inserted": sum(map(len, added))}
        return replace(self.table, rows=after), counts

    def _typed(self, pairs):
        fields = {each["name"].lower(): each for each in self.table.fields}
        typed = ((fields[name.strip("`").lower()], value) for name, value in pairs)
        return ", ".join(f"CAST({value} AS {declared_type(each)}) AS `{each['name']}`" for each, value in typed)


def change_of(sql, scope):
    """None if the statement is no DML."""
    if not text.parts(r"(INSERT|UPDATE|DELETE)\b.*", sql):
        return None
    whole, engine = bound(sql, scope)
    engine.analyze(whole)
    if found := text.parts(rf"DELETE (?:FROM )?{TARGET} WHERE (.*)", sql):
        change = Change(scope, *found[:2])
        change.delete(f"FROM {change.target} WHERE {found[2]}")
    elif found := text.parts(rf"UPDATE {TARGET} SET (.*?)(?: FROM (.*?))? WHERE (.*)", sql):
        change = Change(scope, *found[:2])
        change.update(found[2], f"FROM {change.target}{f', {found[3]}' if found[3] else ''} WHERE {found[4]}")
    else:
        found = text.parts(rf"INSERT (?:INTO )?({text.NAME})\s*(?:\((_*)\))?\s*(?:VALUES\s*(.*)|(.*))", sql)
        change = Change(scope, found[0], None)
        for row in text.split(",", found[2] or ""):
            change.insert(found[1], row[1:-1])
        if found[3]:
            items, rows = text.parts("SELECT (.*?)( FROM .*)?", found[3])
            change.insert(found[1], items, rows or "")
    return change
