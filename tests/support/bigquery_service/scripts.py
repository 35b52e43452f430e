"""Runs a job's statements: https://cloud.google.com/bigquery/docs/multi-statement-queries"""

from dataclasses import replace

import pyarrow as pa

from tests.support.bigquery_service import ddl, pruning, text
from tests.support.bigquery_service.dml import change_of
from tests.support.bigquery_service.errors import ApiError
from tests.support.bigquery_service.queries import Query
from tests.support.bigquery_service.tables import Table

CREATE = (
    rf"CREATE (OR REPLACE )?(TEMP(?:ORARY)? )?(TABLE|VIEW) (IF NOT EXISTS )?({text.NAME})\s*(?:\((_*)\))?"
    r"(?:\s*PARTITION BY (.*?))?(?:\s*CLUSTER BY (.*?))?(?:\s*OPTIONS\s*\((_*)\))?(?:\s*\bAS\b(.*))?"
)


class Script:
    """`temporary` is the dataset of the job's session, or one of its own."""

    def __init__(self, job, warehouse, temporary, parameters, zone):
        self.job = job
        self.parameters = parameters
        self.zone = zone
        self._warehouse = warehouse
        self._temporary = temporary
        self._snapshot = None
        """The tables at the start of the open transaction."""
        self._pending = {}
        self._mutated = set()

    def run(self, sql):
        """The last SELECT's rows."""
        statements, result = text.split(";", sql), None
        for statement in statements:
            self.job.check_cancelled()
            self.job.statement_type, result = self._statement(statement)
        if len(statements) > 1:
            self.job.statement_type = "SCRIPT"
        return result

    def address(self, name, dataset=None):
        path = tuple(name.replace("`", "").split("."))
        temporary = (*self._temporary, path[-1])
        if path[0].upper() == "_SESSION" or (len(path) == 1 and temporary in self._warehouse.tables):
            return temporary
        if len(path) == 1 and not (dataset := dataset or self.job.default_dataset):
            raise ApiError(f'Table "{name}" must be qualified with a dataset (e.g. dataset.table).', "invalid")
        return (*(dataset or (self.job.project,))[: 3 - len(path)], *path)

    def table(self, address, instant=None):
        self.job.runs_in(self._warehouse.location(address), address)
        if instant:
            return self._warehouse.as_of(address, instant)
        return self._pending.get(address) or (self._snapshot or {}).get(address) or self._warehouse.get(address)

    def _statement(self, sql):
        if found := text.parts(CREATE, sql):
            return self._create(*found), None
        if change := change_of(sql, self):
            self._change(change)
            return text.parts(r"(\w+).*", sql)[0].upper(), None
        if found := text.parts(rf"DROP (?:TABLE|VIEW) (IF EXISTS )?({text.NAME})", sql):
            address = self.address(found[1])
            if (self._warehouse.find if found[0] else self._warehouse.get)(address) and not self.job.is_dry:
                del self._warehouse.tables[address]
            return "DROP_TABLE", None
        if found := text.parts(rf"CREATE ROW ACCESS POLICY \w+ ON ({text.NAME}) .*", sql):
            table = self.table(address := self.address(found[0]))  # it hides the table's bills here, and no rows
            self._warehouse.put(address, replace(table, resource=table.resource | {"hasRowPolicy": True}))
            return "CREATE_ROW_ACCESS_POLICY", None
        if found := text.parts(r"ASSERT (.*?)(?: AS [\"'](.*)[\"'])?", sql):
            rows = self._select(f"SELECT {found[0]}")
            if not (self.job.is_dry or rows.rows[0][0].as_py()):
                raise ApiError(found[1] or "Assertion failed")
            return "ASSERT", None
        if found := text.parts("(BEGIN|COMMIT|ROLLBACK)(?: TRANSACTION)?", sql):
            self._transaction(found[0].upper())
            return f"{found[0].upper()}_TRANSACTION", None
        if text.parts(r"(CALL) BQ\.ABORT_SESSION\(\)", sql):
            del self._warehouse.datasets[self._temporary]
            return "CALL", None
        return "SELECT", self._select(sql)

    def _select(self, sql):
        query = Query(sql.replace("SESSION_USER()", "'tester@example.com'"), self)
        cache = None if self.job.is_dry else self.job.service.cache
        key = sql, repr(self.parameters), *(table.version for table in query.engine.tables.values())
        if cache and key in cache:
            self.job.is_cache_hit = True
            return cache[key]
        with self.job.billing(query.reads, pruning.bytes_by_table(query.reads)):
            result = Table.empty({"schema": {"fields": query.fields}}) if self.job.is_dry else query.run()
        return result if cache is None else cache.setdefault(key, result)

    def _constant(self, expression):
        return Query(f"SELECT {expression}", self).run().rows[0][0].as_py()

    def _create(self, replaces, is_temporary, kind, if_missing, name, columns, partition, cluster, options, query):
        address = self.address(f"_SESSION.{name.split('.')[-1]}" if is_temporary else name)
        self.job.runs_in(self._warehouse.location(address), address)
        if self._snapshot is not None and not is_temporary:
            raise ApiError("DDL statements that create permanent entities are not supported in a transaction")
        if (old := self._warehouse.find(address)) and not replaces:
            if if_missing:
                return "CREATE_TABLE"
            self._warehouse.create(address, old)
        if kind.upper() == "VIEW":
            schema = {"fields": Query(f"SELECT * FROM ({query}) LIMIT 0", self).fields}
            table = Table.empty({"type": "VIEW", "view": {"query": query}, "schema": schema})
        else:
            result = self._select(query) if query else None
            fields = ddl.columns(columns) if columns else result.fields
            table = Table.empty(
                {"schema": {"fields": fields}} | ddl.layout(partition, cluster, options, fields, self._constant)
            )
            if result:
                rows = result.rows.rename_columns([each["name"] for each in fields])
                table = replace(table, rows=table.conformed(rows), bulk=result.bulk)
            if old and old.partition_columns != table.partition_columns:
                raise ApiError("Cannot replace a table with a different partitioning spec.", "invalid")
            if len(table.weights) > ddl.MOST_PARTITIONS:
                raise ApiError(f"Too many partitions produced by query, allowed {ddl.MOST_PARTITIONS}")
        if not self.job.is_dry:
            self.job.check_cancelled()
            self.job.destination = address
            (self._warehouse.put if replaces else self._warehouse.create)(address, table)
        return f"CREATE_{kind.upper()}" + ("_AS_SELECT" if query and kind.upper() == "TABLE" else "")

    def _change(self, change):
        sizes = pruning.bytes_by_table(change.reads)
        sizes[change.table] = max(sizes.get(change.table, 0), change.rewritten_bytes)
        with self.job.billing(change.reads, sizes):
            if self.job.is_dry:
                return
            is_alone = self._snapshot is None
            if is_alone:
                self._transaction("BEGIN")
            self._pending[change.address], counts = change.run()
            self.job.count(counts)
            if counts["deleted"] or counts["updated"]:
                self._mutated.add(change.address)
        if is_alone:
            self._transaction("COMMIT")

    def _transaction(self, word):
        """Snapshot isolation, in which appends never conflict: https://cloud.google.com/bigquery/docs/transactions"""
        if word == "COMMIT" and self._pending:
            self.job.before_commit()
            with self._warehouse.lock:
                for address, table in [(address, self._committed(address)) for address in self._pending]:
                    self._warehouse.put(address, table)
        self._snapshot = dict(self._warehouse.tables) if word == "BEGIN" else None
        self._pending, self._mutated = {}, set()

    def _committed(self, address):
        before, now, mine = self._snapshot[address], self._warehouse.get(address), self._pending[address]
        if address not in self._mutated:
            return replace(now, rows=pa.concat_tables([now.rows, mine.rows.slice(len(before.rows))]))
        if now.mutations == before.mutations:
            rows = pa.concat_tables([mine.rows, now.rows.slice(len(before.rows))])
            return replace(mine, rows=rows, mutations=now.mutations + 1)
        raise ApiError(f"Transaction is aborted due to concurrent update against table {'.'.join(address)}.")
