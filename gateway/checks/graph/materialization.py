"""Writes a valid graph to its bound tables."""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pyarrow as pa

import gateway
from gateway.checks.graph.bound_tables import (
    ARROW_TYPES,
    BIGQUERY_TYPES,
    LiveTable,
    expected_columns,
    live_table,
    look_up,
)
from gateway.checks.graph.errors import GraphInputError, InvalidGraphError
from gateway.checks.graph.local import local_connection
from gateway.checks.graph.report import ValidationReport
from gateway.checks.graph.spec import ResolvedElement, ResolvedGraph
from gateway.checks.graph.table_checks import check_rows
from gateway.checks.graph.table_rows import table_rows
from gateway.checks.graph.validation import GraphSource, StagedGraph, iter_failures, stage_graph
from gateway.checks.inputs import Target, connected
from gateway.checks.repeats import first_repeat
from gateway.core.names import folded
from gateway.core.text import sql_text

MAX_REPORTED_FAILURES = 10_000
_WIDE_DECIMAL = pa.decimal128(38, 18)
"""For a BIGNUMERIC that is wider than DuckDB's decimals."""
_DECLARED_RULES = ("cardinality_violation", "duplicate_alternate_key")
_ELEMENT_NAMES = "SELECT entity_name FROM nodes UNION SELECT relationship_name FROM edges"


@dataclass(frozen=True)
class MaterializationResult:
    row_counts: dict[str, int]
    """For each entity and relationship in the graph, the rows that were added or updated."""


def materialize(
    spec: ResolvedGraph,
    graph: GraphSource,
    *,
    on: Target,
    session_id: str | None = None,
    per_session: bool = False,
    allow_external_endpoints: bool = False,
) -> MaterializationResult:
    """Validates, then merges every table in one transaction. Raises `InvalidGraphError` if there is a failure.

    A row is identified by its primary key, together with its session if `per_session`. By default, the session is
    the first part of the element's id.
    """
    if (repeat := first_repeat(element.source for element in spec.elements)) is not None:
        raise GraphInputError(f"Nothing was written: {spec.elements[repeat].source} is bound to more than one element.")
    now = dt.datetime.now(dt.UTC)
    with connected(on) as place, stage_graph(graph) as staged, ExitStack() as scratch:
        with closing(iter_failures(spec, staged, allow_external_endpoints=allow_external_endpoints)) as found:
            if failures := tuple(itertools.islice(found, MAX_REPORTED_FAILURES)):
                raise InvalidGraphError(ValidationReport(failures))
        present = {name for (name,) in staged.query(_ELEMENT_NAMES).rows()}
        merges, counts, incoming = [], {}, {}
        for element in spec.elements:
            table = _Table(spec, element, place, per_session)
            if table.exists and element.name not in present:
                continue
            batches = table.rows(staged, session_id, now) if element.name in present else ()
            rows = scratch.enter_context(place.writer.stage(batches, schema=table.schema))
            merges.append(gateway.Merge(table.name, rows, table.key, keep_on_null=True, repeats=table.is_keyless))
            if table.row_count:
                counts[element.name] = table.row_count
                incoming[element.source] = live_table(rows.name, rows.info)
        for broken in check_rows(spec, place, incoming, per_session, 1, _DECLARED_RULES).failures:
            key = ", ".join(f"{name}={value!r}" for name, value in zip(broken.columns, broken.examples[0], strict=True))
            raise GraphInputError(f"Nothing was written: in {broken.element}, at {key}, {broken.detail}.")
        place.writer.merge(merges)
    return MaterializationResult(counts)


class _Table:
    """One element's table, and the rows for it."""

    def __init__(self, spec: ResolvedGraph, element: ResolvedElement, on: gateway.Gateway, per_session: bool) -> None:
        self._spec, self._element = spec, element
        self._columns = expected_columns(spec, element)
        try:
            live = look_up(on, element.source)
        except gateway.TableNotFoundError:
            live = None
        self.name, self.exists = live.name if live else element.source, live is not None
        self.schema = pa.schema((name, _arrow_type(live, name, type_)) for name, type_ in self._columns.items())
        self.is_keyless = not element.key_columns
        identity = element.key_columns or [name for name in self._columns if name not in element.metadata_columns]
        self.key = list(dict.fromkeys([*identity, *(["session_id"] if per_session else [])]))
        self.row_count = 0

    def rows(self, graph: StagedGraph, session_id: str | None, now: dt.datetime) -> Iterator[pa.RecordBatch]:
        numbered = pa.schema(
            [*((f"c{n}", type_) for n, type_ in enumerate(self.schema.types)), ("ordinal", pa.int64())]
        )
        batches = table_rows(self._spec, self._element, graph, self._columns, numbered, session_id)
        for batch in batches if self.is_keyless else self._one_for_each_key(batches, numbered):
            arrays = dict(zip(self._columns, batch.columns, strict=False))
            if "extracted_at" in self._element.metadata_columns and self._columns["extracted_at"] == "timestamp":
                arrays["extracted_at"] = arrays["extracted_at"].fill_null(now)
            self.row_count += len(batch)
            yield pa.record_batch(arrays).cast(self.schema)

    def _one_for_each_key(self, batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Different ids may share a key. They make one row, unless they disagree on a value."""
        aliases = dict(zip(self._columns, schema.names, strict=False))
        selected, clashes = [], ""
        for name, alias in aliases.items():
            selected.append(alias if name in self.key else f"arg_max({alias}, ordinal)")
            if name not in (*self.key, *self._element.metadata_columns):
                clashes += f" WHEN min({alias}) <> max({alias}) THEN {sql_text(name)}"
        sql = (
            f"SELECT {', '.join(selected)}, min(ordinal) AS earliest, max(ordinal) AS latest, "
            f"CASE WHEN false THEN ''{clashes} END AS clash "
            f"FROM typed GROUP BY {', '.join(aliases[name] for name in self.key)}"
        )
        local, section = local_connection(), self._element.section
        with local.writer.stage(self._with_keys(batches, aliases), schema=schema) as rows:
            for batch in local.query_own(sql, {"typed": rows}):
                if clashing := batch.filter(batch["clash"].is_valid()).slice(0, 1).to_pylist():
                    raise GraphInputError(
                        "Nothing was written: {0}[{earliest}] and {0}[{latest}] share a key, and the {0} with that "
                        "key differ in {clash}. If each session needs its own row, pass per_session=True.".format(
                            section, **clashing[0]
                        )
                    )
                yield batch

    def _with_keys(self, batches: Iterator[pa.RecordBatch], aliases: dict[str, str]) -> Iterator[pa.RecordBatch]:
        """Validation does not ask for a relationship's key, but edges without it would be merged into one row."""
        for batch in batches:
            for name in self._element.key_columns:
                for ordinal in batch["ordinal"].filter(batch[aliases[name]].is_null()):
                    raise GraphInputError(f"Nothing was written: edges[{ordinal}] lacks its key {name}.")
            yield batch


def _arrow_type(live: LiveTable | None, name: str, value_type: str) -> pa.DataType:
    if value_type not in BIGQUERY_TYPES:
        raise GraphInputError(f"Nothing was written: the column {name} has the unknown type {value_type!r}.")
    expected = BIGQUERY_TYPES[value_type][0]
    if live is not None:
        column = live.columns.get(folded(name))
        if column is None or column.repeated or not column.holds(value_type):
            raise GraphInputError(f"Nothing was written: {live.name} needs a column {name} of type {expected}.")
        if column.type != expected:
            stored = live.fields[folded(name)].type
            return stored if pa.types.is_decimal(stored) else _WIDE_DECIMAL
    return ARROW_TYPES[expected]
