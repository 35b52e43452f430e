"""One SELECT: its tables, its bill and its rows."""

import datetime as dt
import re

import duckdb
import sqlglot

from gateway.engines.bigquery.types import result_schema
from tests.support.bigquery_service import pruning, text
from tests.support.bigquery_service.errors import ApiError
from tests.support.bigquery_service.googlesql import GoogleSql, fields_of, table_names
from tests.support.bigquery_service.tables import Table

AS_OF = re.compile(r"(`[^`]*`|\w+) FOR SYSTEM_TIME AS OF TIMESTAMP '([^']*)'")


class Query:
    """Checked and priced as it is made. `scope` is the script that it belongs to."""

    def __init__(self, sql, scope):
        self.sql, self.engine = bound(sql, scope)
        self._scope = scope
        statement = self.engine.analyze(self.sql)
        self.fields = fields_of((each.name, each.column.type) for each in statement.output_column_list)
        self.reads = pruning.reads_of(statement, self.engine)
        for read in self.reads:
            _check(read)

    def run(self):
        resource = {"schema": {"fields": self.fields}}
        if any(table.bulk for table in self.engine.tables.values()):
            return Table(resource, self._on_duckdb(), bulk=True)
        return Table(resource, self.engine.evaluate(self.sql)[1])

    def _on_duckdb(self):
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            self._scope.job.on_cancel(connection.interrupt)
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            tree = sqlglot.parse_one(self.sql, "bigquery")
            for node in tree.find_all(sqlglot.exp.Table):
                if (name := ".".join(part.name for part in node.parts)) in self.engine.tables:
                    connection.register(name, self.engine.tables[name].rows)
                    node.args.update(this=sqlglot.exp.to_identifier(name, quoted=True), db=None, catalog=None)
            parameters = {name: value for name, (_, value) in self.engine.parameters.items()}
            try:
                rows = connection.sql(tree.sql("duckdb"), params=parameters or None).to_arrow_table()
            except duckdb.Error as error:
                raise ApiError(str(error)) from None
        schema = result_schema(self.fields)
        return rows.rename_columns(schema.names).cast(schema)


def bound(sql, scope):
    """The statement with its views written out and each path as one name, and an engine that has its tables."""
    sql, tables = qualified(sql, scope)
    return sql, GoogleSql(tables, scope.parameters, scope.zone)


def qualified(sql, scope, dataset=None):
    instants = {name.strip("`"): dt.datetime.fromisoformat(instant) for name, instant in AS_OF.findall(sql)}
    sql, tables = AS_OF.sub(r"\1", sql), {}
    for path in table_names(sql):
        address = scope.address(".".join(path), dataset)
        table = scope.table(address, instants.get(".".join(path)))
        if view := table.resource.get("view"):
            body, beneath = qualified(view["query"], scope, address[:2])
            sql, tables = text.with_table_replaced(sql, path, f"({body})"), tables | beneath
        else:
            name = ".".join(address if dataset else path)
            sql, tables[name] = text.with_table_replaced(sql, path, f"`{name}`") if path != (name,) else sql, table
    return sql, tables


def _check(read):
    if read.table.resource.get("requirePartitionFilter") and not read.is_filtered:
        columns = ", ".join(f"'{name}'" for name in read.table.partition_columns)
        raise ApiError(
            f"Cannot query over table '{read.name}' without a filter over column(s) {columns} "
            "that can be used for partition elimination"
        )
    for field in read.table.fields:
        if field["name"] in read.columns and field.get("policyTags"):
            raise ApiError(
                "Access Denied: BigQuery BigQuery: User has neither fine-grained reader nor masked get permission "
                f'to get data protected by policy tag "private" on column {read.name}.{field["name"]}.',
                "accessDenied",
            )
