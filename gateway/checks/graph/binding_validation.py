"""Checks a binding against the schemas of live tables. It reads no rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import gateway
from gateway.checks.graph.binding import Binding, EntityBinding, RelationshipBinding
from gateway.checks.graph.bound_tables import BIGQUERY_TYPES, METADATA_TYPES, Column, look_up, require_elements
from gateway.checks.graph.ontology import Ontology
from gateway.checks.graph.spec import Endpoint, ResolvedElement, ResolvedEntity, ResolvedGraph, resolve
from gateway.checks.inputs import Target, connected
from gateway.core.errors import DatasetNotFoundError, needs_extra
from gateway.core.names import folded
from gateway.core.text import count_of
from gateway.render.report import FailureReport, Part, Table


class FailureCode(StrEnum):
    MISSING_DATASET = "missing_dataset"
    MISSING_TABLE = "missing_table"
    INSUFFICIENT_PERMISSIONS = "insufficient_permissions"
    MISSING_COLUMN = "missing_column"
    TYPE_MISMATCH = "type_mismatch"
    ENDPOINT_TYPE_MISMATCH = "endpoint_type_mismatch"
    UNEXPECTED_REPEATED_MODE = "unexpected_repeated_mode"
    KEY_COLUMN_NULLABLE = "key_column_nullable"


@dataclass(frozen=True)
class _Entry:
    code: FailureCode
    binding_element: str
    binding_path: str
    bq_ref: str
    expected: Any = None
    observed: Any = None
    detail: str = ""


class BindingValidationFailure(_Entry):
    pass


class BindingValidationWarning(_Entry):
    pass


@dataclass(frozen=True, repr=False)
class BindingValidationReport(FailureReport):
    subject = "binding"
    if_ok = "The columns suit the binding."

    failures: tuple[BindingValidationFailure, ...] = ()
    warnings: tuple[BindingValidationWarning, ...] = ()

    def details(self) -> Iterator[Part]:
        yield Table(("path", "code", "detail"), [(f.binding_path, f.code, f.detail) for f in self.failures])
        if self.warnings:
            yield f"Warning: {count_of(len(self.warnings), 'key column')} may hold NULL, which fails a strict check."


_Columns = Mapping[str, Column]
_Problem = tuple[FailureCode, str, str, str | None, str]
"""Its code, its column, what was expected and observed, and the words for it."""
# A subclass comes before its base.
_CODE_OF_ERROR = {
    DatasetNotFoundError: FailureCode.MISSING_DATASET,
    gateway.TableNotFoundError: FailureCode.MISSING_TABLE,
    gateway.PermissionDeniedError: FailureCode.INSUFFICIENT_PERMISSIONS,
}


def validate_binding(
    *, ontology: Ontology, binding: Binding, on: Target, strict: bool = False
) -> BindingValidationReport:
    """With `strict`, a nullable key column is a failure. An error that says nothing about a table is raised."""
    with connected(on) as place:
        return _validate(ontology, binding, lambda source: look_up(place, source).columns, strict)


def validate_binding_against_bigquery(
    *, ontology: Ontology, binding: Binding, bq_client: Any, strict: bool = False
) -> BindingValidationReport:
    """`validate_binding` through a `google.cloud.bigquery.Client`."""
    return _validate(ontology, binding, lambda source: _columns_from_client(bq_client, source), strict)


def _columns_from_client(client: Any, source: str) -> _Columns:
    with needs_extra("bigquery"):
        from google.api_core.exceptions import Forbidden, NotFound

    try:
        fields = client.get_table(source).schema
    except Forbidden as error:
        # BigQuery answers 403 when a quota is spent, too.
        if any(each.get("reason") in ("rateLimitExceeded", "quotaExceeded") for each in error.errors):
            raise
        raise gateway.PermissionDeniedError(str(error)) from None
    except NotFound as error:
        try:
            client.get_dataset(source.rpartition(".")[0])
        except NotFound:
            raise DatasetNotFoundError(str(error)) from None
        except Forbidden:
            pass
        raise gateway.TableNotFoundError(str(error)) from None
    return {
        folded(each.name): Column(each.field_type, each.mode == "REPEATED", each.mode == "NULLABLE") for each in fields
    }


def _validate(
    ontology: Ontology, binding: Binding, fetch: Callable[[str], _Columns], strict: bool
) -> BindingValidationReport:
    failures, warnings = [], []
    require_elements(spec := resolve(ontology, binding))
    for entry in _entries(spec, binding, fetch):
        if entry.code is FailureCode.KEY_COLUMN_NULLABLE and not strict:
            warnings.append(BindingValidationWarning(**asdict(entry)))
        else:
            failures.append(BindingValidationFailure(**asdict(entry)))
    return BindingValidationReport(tuple(failures), tuple(warnings))


def _entries(spec: ResolvedGraph, binding: Binding, fetch: Callable[[str], _Columns]) -> Iterator[_Entry]:
    tables: dict[str, _Columns | None] = {}
    placed: list[tuple[str, EntityBinding | RelationshipBinding]] = [
        *((f"binding.entities[{index}]", bound) for index, bound in enumerate(binding.entities)),
        *((f"binding.relationships[{index}]", bound) for index, bound in enumerate(binding.relationships)),
    ]
    for element, (root, bound) in zip(spec.elements, placed, strict=True):
        if element.source not in tables:
            try:
                tables[element.source] = fetch(element.source)
            except tuple(_CODE_OF_ERROR) as error:
                tables[element.source] = None
                code = next(code for kind, code in _CODE_OF_ERROR.items() if isinstance(error, kind))
                yield _Entry(code, element.name, f"{root}.source", element.source, detail=str(error))
        if (columns := tables[element.source]) is None:
            continue
        order = [prop.name for prop in bound.properties]
        for path, (code, column, expected, observed, words) in _problems(spec, element, order, columns, tables):
            reference = f"{element.source}.{column}"
            yield _Entry(code, element.name, f"{root}.{path}", reference, expected, observed, f"{reference} {words}")


def _problems(
    spec: ResolvedGraph,
    element: ResolvedElement,
    bound_order: list[str],
    columns: _Columns,
    tables: Mapping[str, _Columns | None],
) -> Iterator[tuple[str, _Problem]]:
    """Each with its path within the element's binding."""
    if not isinstance(element, ResolvedEntity):
        for endpoint in spec.endpoints(element):
            yield from _endpoint_problems(endpoint, columns, tables)
    paths = {}
    for prop in element.properties:
        path = paths[prop.column] = f"properties[{bound_order.index(prop.logical_name)}].column"
        column = columns.get(folded(prop.column))
        yield from ((path, problem) for problem in _shape_problems(prop.column, column))
        if column and not column.holds(prop.value_type):
            yield path, _wrong_type(FailureCode.TYPE_MISMATCH, prop.column, column, prop.value_type)
    for name in element.key_columns if isinstance(element, ResolvedEntity) else ():
        if column := columns.get(folded(name)):
            yield from ((paths[name], each) for each in _shape_problems(name, column) or _null_problems(name, column))
    for name, value_type in METADATA_TYPES.items():
        column = columns.get(name)
        problems = _shape_problems(name, column)
        if column and not problems and not column.holds(value_type):
            problems = [_wrong_type(FailureCode.TYPE_MISMATCH, name, column, value_type)]
        yield from ((f"<metadata>.{name}", problem) for problem in problems)


def _endpoint_problems(
    endpoint: Endpoint, columns: _Columns, tables: Mapping[str, _Columns | None]
) -> Iterator[tuple[str, _Problem]]:
    code = FailureCode.ENDPOINT_TYPE_MISMATCH
    for index, key in enumerate(endpoint.keys):
        name = key.edge_column
        column = columns.get(folded(name))
        problems = _shape_problems(name, column)
        if column and not problems:
            if key.declared:
                value_type, node_source = key.declared.value_type, endpoint.holders[0].source
                if not column.holds(value_type):
                    problems.append(_wrong_type(code, name, column, value_type))
                node_key = (tables.get(node_source) or {}).get(folded(key.declared.column))
                if node_key and not node_key.holds(value_type) and node_key.type != column.type:
                    words = f"is {column.declared_type}, but the key in {node_source} is {node_key.declared_type}"
                    problems.append((code, name, node_key.declared_type, column.declared_type, words))
            problems += _null_problems(name, column)
        yield from ((f"{endpoint.side}_columns[{index}]", problem) for problem in problems)


def _shape_problems(name: str, column: Column | None) -> list[_Problem]:
    if column is None:
        return [(FailureCode.MISSING_COLUMN, name, name, None, "does not exist")]
    if column.repeated:
        return [(FailureCode.UNEXPECTED_REPEATED_MODE, name, "NULLABLE or REQUIRED", "REPEATED", "is an array")]
    return []


def _null_problems(name: str, column: Column) -> list[_Problem]:
    problem = (FailureCode.KEY_COLUMN_NULLABLE, name, "REQUIRED", "NULLABLE", "is a key, but may be NULL")
    return [problem] if column.nullable else []


def _wrong_type(code: FailureCode, name: str, column: Column, value_type: str) -> _Problem:
    expected = BIGQUERY_TYPES[value_type][0]
    return code, name, expected, column.declared_type, f"is {column.declared_type}, not {expected}"
