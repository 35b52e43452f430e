"""Runs a schema's rules on a batch of local rows, as SQL.

Nothing here turns a Python value into an Arrow one on the usual path: the first such call imports pandas.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from gateway.checks.dictionary.findings import Finding, Tally, field_finding, field_kind, unknown_field_kind
from gateway.checks.dictionary.keys import key_column
from gateway.checks.dictionary.places import Places
from gateway.checks.dictionary.records import RecordChecker
from gateway.checks.dictionary.row_sql import Column, Computed, RowQuery, decode_verdict, is_checkable, is_list
from gateway.checks.dictionary.rules import FieldRules
from gateway.checks.dictionary.values import NUMERIC, Invalid
from gateway.core.errors import BadInputError
from gateway.core.text import WHITE_SPACE
from gateway.io.batches import text_bytes

if TYPE_CHECKING:
    from gateway import Gateway

_DESCRIBED_AT_ONCE = 4096
_Described = Iterator[tuple[int, Finding]]


@dataclass(frozen=True)
class Batch:
    cells: pa.Table
    places: pa.Array
    records: pa.Array | None = None
    """The caller's ids."""
    unnamed: Collection[str] = ()
    """Columns with no header, whose blank cells are no error."""


@dataclass(frozen=True)
class Prepared:
    batch: Batch
    columns: dict[str, Column]
    arrays: dict[str, pa.ChunkedArray]
    """By the names that `columns` gives them."""


class BatchChecker:
    def __init__(self, checker: RecordChecker, key_positions: Sequence[int], check_fields: bool) -> None:
        self._checker = checker
        self._rules = checker.rules
        self._keys = {key_column(position): self._rules.fields[position] for position in key_positions}
        self._check_fields = check_fields
        self._plain_so_far = {f.name for f in self._rules.fields if check_fields and f.field.value_type in NUMERIC}
        """Fields whose numbers have all had a usual spelling, and so get the shorter SQL."""

    def prepare(self, batch: Batch) -> Prepared:
        """The work that needs no engine, which another thread may do ahead."""
        for name, count in Counter(batch.cells.column_names).items():
            if count > 1:
                raise BadInputError(f"The rows for {self._rules.name} have {count} columns named {name}.")
        arrays, columns = {}, {}
        for name, cells in zip(batch.cells.column_names, batch.cells.columns, strict=True):
            field = self._rules.by_name.get(name)
            if field and (self._check_fields or field in self._keys.values()):
                raw, trimmed = f"cell_{field.position}", None
                arrays[raw] = cells = _plain(cells)
                if cells.type in (pa.string(), pa.large_string()):
                    arrays[trimmed := f"trimmed_{field.position}"] = _trimmed(cells)
                columns[name] = Column(raw, cells.type, trimmed)
        return Prepared(batch, columns, arrays)

    def run(self, prepared: Prepared, engine: Gateway, places: Places, tally: Tally) -> pa.Table:
        """Adds the batch's findings to the tally, in the order of its rows, and returns its keys."""
        batch = prepared.batch
        failures, keys = self._ask(prepared, engine)
        if unusual := {field.name for field, rows in failures.items() if self._misjudged(batch, field, rows)}:
            self._plain_so_far -= unusual
            failures, keys = self._ask(prepared, engine)
        unknown = [name for name in batch.cells.column_names if self._check_fields and name not in self._rules.by_name]
        found = [self._unknown_column(batch, name, tally) for name in unknown]
        found += [self._failures(batch, field, rows, tally) for field, rows in failures.items()]
        for row, finding in heapq.merge(*found, key=itemgetter(0)):
            record = None if batch.records is None else batch.records[row].as_py()
            tally.show(places.locate(finding, batch.places[row].as_py(), record))
        rows = keys["row_index"]
        records = pa.nulls(len(rows), pa.string()) if batch.records is None else batch.records.take(rows)
        # Copies, as a column of DuckDB's keeps all the others of its result alive.
        copies = {name: pa.concat_arrays(keys[name].chunks) for name in self._keys}
        return pa.table({"place": batch.places.take(rows), "record": records, **copies})

    def _ask(self, prepared: Prepared, engine: Gateway) -> tuple[dict[FieldRules, pa.Table], pa.Table]:
        """The rows and verdicts of each field that fails, and the keys of all rows."""
        columns = {
            name: replace(each, plain_only=name in self._plain_so_far) for name, each in prepared.columns.items()
        }
        queries = [RowQuery(self._rules, columns, local=True)]
        if self._check_fields:
            queries = RowQuery.for_verdicts(self._rules, columns, local=True)
        failures = {}
        for query in queries:
            outputs = {"row_index": "row_index"} | {f"verdict_{f.position}": sql for f, sql in query.verdicts.items()}
            if query is queries[-1]:
                outputs |= {name: query.key(field) for name, field in self._keys.items()}
            with engine.writer.stage(_table_for(query, prepared)) as staged:
                sql = query.select(outputs, "cells")
                answers = engine.query_own(sql, {"cells": staged}).to_arrow()
            for field in query.verdicts:
                verdicts = answers[f"verdict_{field.position}"]
                is_number = pa.types.is_integer(verdicts.type)
                if len(failing := pc.indices_nonzero(verdicts if is_number else pc.match_substring(verdicts, "1"))):
                    rows = pa.table({"row": answers["row_index"].take(failing), "verdict": verdicts.take(failing)})
                    failures[field] = rows.take(pc.sort_indices(rows["row"]))
        return failures, answers

    def _misjudged(self, batch: Batch, field: FieldRules, failures: pa.Table) -> bool:
        """Whether the shorter SQL took a valid cell for a type error."""
        if field.name not in self._plain_so_far:
            return False
        mistyped = failures["row"].filter(pc.starts_with(failures["verdict"].cast(pa.string()), "-"))
        return any(type(field.read(cell)) is not Invalid for cell in self._cells(batch, field.name, mistyped))

    def _failures(self, batch: Batch, field: FieldRules, failures: pa.Table, tally: Tally) -> _Described:
        shown = []
        for group in pc.value_counts(failures["verdict"]):
            kind = field_kind(self._rules.name, field, decode_verdict(group["values"].as_py()))
            tally.kinds[kind] += group["counts"].as_py()
            if wanted := tally.wanted(kind):
                shown.append(failures.filter(pc.equal(failures["verdict"], group["values"])).slice(0, wanted))
        for part in [failures] if tally.limit is None else shown:
            for rows in part.to_batches(_DESCRIBED_AT_ONCE):
                cells = self._cells(batch, field.name, rows["row"])
                for row, verdict, cell in zip(rows["row"].to_pylist(), rows["verdict"].to_pylist(), cells, strict=True):
                    yield row, field_finding(self._rules.name, field, decode_verdict(verdict), cell)

    def _unknown_column(self, batch: Batch, name: str, tally: Tally) -> _Described:
        rows, kind = pa.arange(0, len(batch.cells)), unknown_field_kind(self._rules.name, name)
        if name in batch.unnamed:
            rows = pc.indices_nonzero(pc.binary_length(pc.utf8_trim(batch.cells[name], WHITE_SPACE)))
        tally.kinds[kind] += len(rows)
        rows = rows.slice(0, tally.wanted(kind))
        for start in range(0, len(rows), _DESCRIBED_AT_ONCE):
            some = rows.slice(start, _DESCRIBED_AT_ONCE)
            findings = map(partial(self._checker.unknown_field, name), self._cells(batch, name, some))
            yield from zip(some.to_pylist(), findings, strict=True)

    def _cells(self, batch: Batch, name: str, rows: pa.Array) -> list[Any]:
        if name not in batch.cells.schema.names:
            return [None] * len(rows)
        cells = batch.cells[name]
        return (_plain(cells) if is_checkable(cells.type) else cells).take(rows).to_pylist()  # type: ignore[no-any-return]


def _table_for(query: RowQuery, prepared: Prepared) -> pa.Table:
    arrays = {"row_index": pa.arange(0, len(prepared.batch.cells))}
    for name, column in prepared.columns.items():
        if name in query.read:
            arrays |= {each: prepared.arrays[each] for each in (column.name, column.trimmed) if each}
    for name, computed in query.computed.items():
        arrays[name] = _computed(computed, prepared.arrays[prepared.columns[computed.field.name].name])
    return pa.table(arrays)


def _computed(column: Computed, cells: pa.ChunkedArray) -> pa.Array:
    """Python sees each distinct text once."""
    encoded = None
    if cells.type in (pa.string(), pa.large_string()):
        encoded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    values = (cells if encoded is None else encoded.dictionary).to_pylist()
    results = [column.function(column.field.read(cell)) for cell in values]
    if column.type == pa.bool_():
        array = pa.Array.from_buffers(pa.uint8(), len(results), [None, pa.py_buffer(bytes(results))]).cast(column.type)
    else:
        array = pa.array(results, column.type)
    return array if encoded is None else array.take(encoded.indices)


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow trims many times faster than SQL. The copy is usually the same, and then it is dropped."""
    if all(map(_is_visible_ascii, cells.chunks)):
        return cells
    trimmed = pc.utf8_trim(cells, WHITE_SPACE)
    return cells if trimmed.equals(cells) else trimmed


def _is_visible_ascii(cells: pa.Array) -> bool:
    """One pass over the bytes spares numbers and codes the trimming. As signed bytes, all else is below `!`."""
    data = text_bytes(cells)
    return not data.size or pc.min(pa.Array.from_buffers(pa.int8(), data.size, [None, data])).as_py() >= ord("!")


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same values, in a type that every engine has."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(_plain_type(cells.type.value_type))
    if pa.types.is_timestamp(cells.type) and cells.type.unit == "ns":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.timestamp("us", cells.type.tz))
        return cells.cast(pa.string())
    if is_checkable(plain := _plain_type(cells.type)):
        return cells if plain == cells.type else cells.cast(plain)
    # No field takes it, so all that counts is which cells are filled.
    filled = pc.is_valid(cells)
    return pc.if_else(filled, filled, pa.nulls(len(cells), pa.bool_())).cast(pa.string()).cast(pa.binary())


def _plain_type(arrow: pa.DataType) -> pa.DataType:
    if is_list(arrow):
        return pa.list_(_plain_type(arrow.value_type))
    if pa.types.is_dictionary(arrow):
        return _plain_type(arrow.value_type)
    if pa.types.is_integer(arrow):
        return pa.decimal128(20, 0) if arrow == pa.uint64() else pa.int64()
    if pa.types.is_floating(arrow):
        return pa.float64()
    return pa.string() if arrow in (pa.string_view(), pa.null()) else arrow
