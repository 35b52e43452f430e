"""Checks the rows of tables that are already materialised, where they lie."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gateway
import transpiler
from gateway.checks.graph.binding_validation import BindingValidationReport, BindingValidationWarning
from gateway.checks.graph.bound_tables import LiveTable, look_up, require_elements
from gateway.checks.graph.errors import GraphInputError
from gateway.checks.graph.ontology import Cardinality
from gateway.checks.graph.spec import Endpoint, ResolvedElement, ResolvedGraph, ResolvedRelationship
from gateway.checks.inputs import Target, connected
from gateway.core.names import folded, parse_name
from gateway.core.text import sql_name
from gateway.render.report import FailureReport, Part, Table


@dataclass(frozen=True)
class TableFailure:
    code: str
    """`null_key`, `duplicate_key`, `duplicate_alternate_key`, `orphan_edge` or `cardinality_violation`."""
    element: str
    table: str
    columns: tuple[str, ...]
    count: int
    """How many distinct values of `columns` break the rule."""
    rows: int
    """How many rows have those values."""
    examples: tuple[tuple[Any, ...], ...]
    """The smallest of those values."""
    detail: str


@dataclass(frozen=True, repr=False)
class TableReport(FailureReport):
    subject = "tables"
    if_ok = "The tables are valid."

    failures: tuple[TableFailure, ...] = ()

    def details(self) -> Iterator[Part]:
        rows = [(f.element, f.code, ", ".join(f.columns), f.rows, _listed(f.examples), f.detail) for f in self.failures]
        yield Table(("element", "code", "columns", "rows", "examples", "detail"), rows)


@dataclass(frozen=True, repr=False)
class ColumnsAndRows(TableReport):
    """The binding's failures and the rows'. Rows are checked only if their columns can be read."""

    failures: tuple[Any, ...] = ()
    warnings: tuple[BindingValidationWarning, ...] = ()
    rows_checked: bool = True

    def details(self) -> Iterator[Part]:
        of_rows = tuple(failure for failure in self.failures if isinstance(failure, TableFailure))
        yield from BindingValidationReport(self.failures[: len(self.failures) - len(of_rows)], self.warnings).details()
        yield from TableReport(of_rows).details()
        yield "" if self.rows_checked else "The rows were not checked."


def _listed(examples: tuple[tuple[Any, ...], ...]) -> str:
    return "; ".join(", ".join("NULL" if value is None else str(value) for value in key) for key in examples)


@dataclass(frozen=True)
class _Rule:
    code: str
    columns: Sequence[str]
    offenders: str
    """A query for the values that break it, as `k0, k1, ...`, with the number of rows of each as `copies`."""
    detail: str


def validate_tables(spec: ResolvedGraph, *, on: Target, per_session: bool = False, examples: int = 5) -> TableReport:
    """Keys, orphan edges and cardinality. With `per_session`, keys and cardinality hold within each session."""
    require_elements(spec)
    with connected(on) as place:
        tables = {source: look_up(place, source) for source in dict.fromkeys(each.source for each in spec.elements)}
        return check_rows(spec, place, tables, per_session, examples)


def check_rows(
    spec: ResolvedGraph,
    on: gateway.Gateway,
    tables: dict[str, LiveTable],
    per_session: bool,
    examples: int,
    codes: Container[str] | None = None,
) -> TableReport:
    """The elements whose source is among `tables`, by the rules with these `codes` or else by all."""
    rules = _Rules(spec, tables, ["session_id"] if per_session else [])
    failures = []
    planned = [(each, rule) for each in spec.elements if each.source in tables for rule in rules.of(each, codes)]
    for element, rule in planned:
        keys = _aliases(rule.columns)
        sql = (
            f"SELECT count(*) OVER () AS offenders, CAST(sum(copies) OVER () AS BIGINT) AS total, {keys} "
            f"FROM ({rule.offenders}) ORDER BY {keys} LIMIT {max(1, examples):d}"
        )
        if rows := list(on.query(sql, policy=transpiler.CHECKING).rows()):
            count, total = rows[0][:2]
            values = tuple(row[2:] for row in rows[:examples])
            columns = tuple(rule.columns)
            failures.append(
                TableFailure(rule.code, element.name, element.source, columns, count, total, values, rule.detail)
            )
    return TableReport(tuple(failures))


def _aliases(columns: Sequence[str]) -> str:
    return ", ".join(f"k{number}" for number in range(len(columns)))


def _complete(columns: Sequence[str]) -> str:
    return " AND ".join(f"{sql_name(column)} IS NOT NULL" for column in columns)


@dataclass(frozen=True)
class _Rules:
    spec: ResolvedGraph
    tables: dict[str, LiveTable]
    session: list[str]

    def of(self, element: ResolvedElement, codes: Container[str] | None) -> Iterator[_Rule]:
        rules = self._all(element, with_orphans=codes is None or "orphan_edge" in codes)
        return (rule for rule in rules if codes is None or rule.code in codes)

    def _all(self, element: ResolvedElement, with_orphans: bool) -> Iterator[_Rule]:
        required = list(element.key_columns)
        if isinstance(element, ResolvedRelationship):
            required = list(dict.fromkeys([*element.from_columns, *element.to_columns, *required]))
        if required:
            incomplete = self._groups(element, required, f"NOT ({_complete(required)})")
            yield _Rule("null_key", required, incomplete, "a key column is NULL")
        if element.key_columns:
            yield self._unique(element, "duplicate_key", element.key_columns, "rows share a key")
        for key in element.alternate_key_columns:
            yield self._unique(element, "duplicate_alternate_key", key, "rows share an alternate key")
        if isinstance(element, ResolvedRelationship):
            yield from (
                self._orphans(element, endpoint)
                for endpoint in self.spec.endpoints(element)
                if endpoint.holders and with_orphans
            )
            if element.cardinality in (Cardinality.MANY_TO_ONE, Cardinality.ONE_TO_ONE):
                yield self._to_one(
                    element, element.from_columns, element.to_columns, element.from_entity, element.to_entity
                )
            if element.cardinality in (Cardinality.ONE_TO_MANY, Cardinality.ONE_TO_ONE):
                yield self._to_one(
                    element, element.to_columns, element.from_columns, element.to_entity, element.from_entity
                )

    def _unique(self, element: ResolvedElement, code: str, key: Sequence[str], detail: str) -> _Rule:
        columns = [*key, *self.session]
        return _Rule(code, columns, f"{self._groups(element, columns, _complete(key))} HAVING count(*) > 1", detail)

    def _orphans(self, edge: ResolvedRelationship, endpoint: Endpoint) -> _Rule:
        """The node may be in the table of a descendant, and from another session."""
        columns = [key.edge_column for key in endpoint.keys]
        nodes = []
        for holder in endpoint.holders:
            column_of = {prop.logical_name: prop.column for prop in holder.properties}
            nodes.append(self._select(holder, [column_of.get(key.logical_name, key.id_name) for key in endpoint.keys]))
        same = " AND ".join(f"e.k{number} = n.k{number}" for number in range(len(columns)))
        edges = self._groups(edge, columns, _complete(columns))
        sql = f"SELECT e.* FROM ({edges}) e LEFT JOIN ({' UNION ALL '.join(nodes)}) n ON {same} WHERE n.k0 IS NULL"
        return _Rule("orphan_edge", columns, sql, f"no {endpoint.entity} has this key")

    def _to_one(
        self, edge: ResolvedRelationship, near: Sequence[str], far: Sequence[str], node: str, other: str
    ) -> _Rule:
        """Parallel edges between two nodes count as one."""
        columns = [*near, *self.session]
        pairs, keys = self._groups(edge, [*columns, *far], _complete([*near, *far])), _aliases(columns)
        sql = f"SELECT {keys}, CAST(sum(copies) AS BIGINT) AS copies FROM ({pairs}) GROUP BY {keys} HAVING count(*) > 1"
        detail = f"one {node} is joined to more than one {other}, but {edge.name} is {edge.cardinality}"
        return _Rule("cardinality_violation", columns, sql, detail)

    def _groups(self, element: ResolvedElement, columns: Sequence[str], condition: str) -> str:
        """The distinct values of `columns` in the rows that meet `condition`."""
        if isinstance(element, ResolvedRelationship):
            condition += self._edges_only(element)
        keys = _aliases(columns)
        rows = f"{self._select(element, columns)} WHERE {condition}"
        return f"SELECT {keys}, count(*) AS copies FROM ({rows}) GROUP BY {keys}"

    def _edges_only(self, edge: ResolvedRelationship) -> str:
        """Where edges are a foreign key in a node's own table, a NULL there means that the node has no edge."""
        start, end = self.spec.endpoints(edge)
        for near, far in ((start, end), (end, start)):
            columns = {key.edge_column for key in near.keys}
            if any(holder.source == edge.source and set(holder.key_columns) == columns for holder in near.holders):
                foreign = [key.edge_column for key in far.keys if key.edge_column not in columns]
                return f" AND ({' OR '.join(_complete([column]) for column in foreign) or 'true'})"
        return ""

    def _select(self, element: ResolvedElement, columns: Sequence[str]) -> str:
        table = self.tables[element.source]
        for column in columns:
            if folded(column) not in table.columns:
                raise GraphInputError(f"{table.name} has no column {column}, which {element.name} needs.")
        selected = ", ".join(f"{sql_name(column)} AS k{number}" for number, column in enumerate(columns))
        return f"SELECT {selected} FROM {sql_name(*parse_name(table.name))}"
