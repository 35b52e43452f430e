"""GoogleSQL over the service's tables, by Google's reference implementation."""

import contextlib
import itertools
import re
from collections import OrderedDict

import pyarrow as pa
from google.protobuf.internal import api_implementation
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.public import type_pb2

from gateway.core.errors import GatewayError
from gateway.engines.bigquery.types import is_repeated, kind_of, result_schema
from gateway.engines.reference import dialect, values
from gateway.engines.reference.runtime import shared_runtime
from tests.support.bigquery_service.errors import ApiError

ROW = "_row_number"
"""A pseudo-column by which DML finds its rows again."""
LANGUAGE = dialect.LANGUAGE | {
    "enabled_language_features": [*dialect.LANGUAGE["enabled_language_features"], "FEATURE_DML_UPDATE_WITH_JOIN"],
    "supported_statement_kinds": [f"RESOLVED_{kind}_STMT" for kind in ("QUERY", "INSERT", "UPDATE", "DELETE")],
}
AS_TEXT = {"GEOGRAPHY", "RANGE"}  # the reference engine has neither
LEGACY_NAMES = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN"}
BUILT_IN_ENUMS = {"definitions": [{"builtin": {}}]}
SECONDS = 120
KEPT_CATALOGS = 8
_catalogs = OrderedDict()


class GoogleSql:
    """`tables` maps each name, as the text writes it, to a `Table`. `parameters` maps names to a type and a value."""

    def __init__(self, tables, parameters=None, zone="UTC"):
        self.tables = tables
        self.parameters = parameters or {}
        self.zone = zone

    def analyze(self, sql):
        """The resolved statement: https://github.com/google/zetasql/blob/master/docs/resolved_ast.md"""
        request = service.AnalyzeRequest(
            sql_statement=sql, options=self._options(), descriptor_pool_list=BUILT_IN_ENUMS
        )
        return inner(self._call("Analyze", request, service.AnalyzeResponse).resolved_statement)

    def text_of(self, expression):
        request = service.BuildSqlRequest(resolved_expression=expression, descriptor_pool_list=BUILT_IN_ENUMS)
        return self._call("BuildSql", request, service.BuildSqlResponse).sql

    def evaluate(self, sql):
        """The result's fields and rows."""
        with _as_api_errors():
            dialect.check_text(sql)
        request = service.EvaluateQueryRequest(sql=sql, options=self._options())
        for name, (declared, value) in self.parameters.items():
            request.params.add(name=name, value=values.encoder(declared)(value))
        reply = self._call("EvaluateQuery", request, service.EvaluateQueryResponse)
        columns, records = reply.prepared.columns, [row.cell for row in reply.content.table_data.row]
        fields = fields_of((column.name, column.type) for column in columns)
        schema, arrays = result_schema(fields), []
        with _as_api_errors():
            for index, (column, wanted) in enumerate(zip(columns, schema.types, strict=True)):
                decode = values.decoder(column.type)
                arrays.append(pa.array([decode(record[index]) for record in records], wanted))
        return fields, pa.Table.from_arrays(arrays, schema=schema)

    def _options(self):
        declared = [{"name": name, "type": each[0]} for name, each in self.parameters.items()]
        return {"language_options": LANGUAGE, "default_timezone": self.zone, "query_parameters": declared}

    def _call(self, method, request, reply):
        runtime = shared_runtime()
        with runtime.lock:
            request.registered_catalog_id = self._catalog(runtime)
            return _call(method, request, reply)

    def _catalog(self, runtime):
        key = runtime.generation, frozenset((name, table.version) for name, table in self.tables.items())
        if key not in _catalogs:
            catalog = {"name": "bigquery", "builtin_function_options": {"language_options": LANGUAGE}}
            request = service.RegisterCatalogRequest(simple_catalog=catalog)
            for name, table in self.tables.items():
                _add(request, name, table)
            _catalogs[key] = _call("RegisterCatalog", request, service.RegisterResponse).registered_id
        _catalogs.move_to_end(key)
        if len(_catalogs) > KEPT_CATALOGS:
            (generation, _), oldest = _catalogs.popitem(last=False)
            if generation == runtime.generation:
                runtime.call("UnregisterCatalog", service.UnregisterRequest(registered_id=oldest).SerializeToString())
        return _catalogs[key]


def table_names(sql):
    """The path of each table that a statement names."""
    request = service.ExtractTableNamesFromStatementRequest(sql_statement=sql, options=LANGUAGE)
    reply = _call("ExtractTableNamesFromStatement", request, service.ExtractTableNamesFromStatementResponse)
    return [tuple(name.table_name_segment) for name in reply.table_name]


def inner(node):
    """What a node of the kind `AnyResolved...` holds."""
    while node.DESCRIPTOR.name.startswith("Any") and (which := node.WhichOneof("node")):
        node = getattr(node, which)
    return node


def type_of(field):
    kind = kind_of(field)
    if kind == "STRUCT":
        members = [{"field_name": each["name"], "field_type": type_of(each)} for each in field["fields"]]
        element = type_pb2.TypeProto(type_kind="TYPE_STRUCT", struct_type={"field": members})
    else:
        element = values.scalar_type("STRING" if kind in AS_TEXT else kind)
    return values.array_of(element) if is_repeated(field) else element


def fields_of(columns):
    """A result's schema, from names and types. BigQuery numbers a name that repeats."""
    names, types = zip(*columns, strict=True)
    with _as_api_errors():
        names = dialect.result_names(names)
    taken, fields = set(), []
    for name, declared in zip(names, types, strict=True):
        choices = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
        fields.append(_field(next(each for each in choices if each.lower() not in taken), declared))
        taken.add(fields[-1]["name"].lower())
    return fields


def _field(name, declared):
    kind = type_pb2.TypeKind.Name(declared.type_kind).removeprefix("TYPE_")
    if kind == "ARRAY":
        return _field(name, declared.array_type.element_type) | {"mode": "REPEATED"}
    if kind == "STRUCT":
        members = enumerate(declared.struct_type.field, 1)
        fields = [_field(each.field_name or f"_field_{at}", each.field_type) for at, each in members]
        return {"name": name, "type": "RECORD", "mode": "NULLABLE", "fields": fields}
    return {"name": name, "type": LEGACY_NAMES.get(kind, kind), "mode": "NULLABLE"}


def _add(request, name, table):
    rows = table.rows.slice(0, 0) if table.bulk else table.rows
    declared = request.simple_catalog.table.add(name=name)
    content = request.table_content[name].table_data
    content.SetInParent()
    records = [content.row.add().cell for _ in range(len(rows))]
    fields = [*table.all_fields, {"name": ROW, "type": "INT64"}]
    for at, (field, column) in enumerate(zip(fields, [*rows.columns, pa.arange(0, len(rows))], strict=True)):
        declared.column.add(name=field["name"], type=type_of(field), is_pseudo_column=at >= len(table.fields))
        for record, cell in zip(records, map(values.encoder(type_of(field)), column.to_pylist()), strict=True):
            record.add(**cell)


def _call(method, request, reply):
    runtime = shared_runtime()
    with runtime.lock, _as_api_errors():
        answer = runtime.call(method, request.SerializeToString(), SECONDS)
        allow_deep_messages = api_implementation._c_module.SetAllowOversizeProtos
        allow_deep_messages(True)  # a resolved statement passes protobuf's 100 levels
        try:
            return reply.FromString(answer)
        finally:
            allow_deep_messages(False)


@contextlib.contextmanager
def _as_api_errors():
    try:
        yield
    except (GatewayError, pa.ArrowInvalid, OverflowError) as error:
        raise ApiError(re.sub(r" \[type\.googleapis.*", "", str(error))) from None
