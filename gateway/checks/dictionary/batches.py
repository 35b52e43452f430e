"""Runs a schema's rules on a batch of local rows, as one query.

Nothing here turns a Python value into an Arrow one on the usual path: the first such call imports pandas.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from gateway.checks.dictionary.findings import Finding, Tally, field_finding, field_kind, unknown_field_kind
from gateway.checks.dictionary.keys import key_column
from gateway.checks.dictionary.patterns import WHITE_SPACE
from gateway.checks.dictionary.places import Places
from gateway.checks.dictionary.records import RecordChecker
from gateway.checks.dictionary.row_sql import Column, RowQuery, decode_verdict, is_checkable, is_list
from gateway.checks.dictionary.rules import FieldRules, Test
from gateway.errors import BadInputError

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
    table: pa.Table
    sql: str


class BatchChecker:
    def __init__(self, checker: RecordChecker, key_positions: Sequence[int], check_fields: bool) -> None:
        self._checker = checker
        self._rules = checker.rules
        self._key_positions = key_positions
        self._check_fields = check_fields

    def prepare(self, batch: Batch) -> Prepared:
        """The work that needs no engine, which another thread may do ahead."""
        for name, count in Counter(batch.cells.column_names).items():
            if count > 1:
                raise BadInputError(f"The rows for {self._rules.name} have {count} columns named {name}.")
        arrays, columns = {"row_index": pa.arange(0, len(batch.cells))}, {}
        for name, cells in zip(batch.cells.column_names, batch.cells.columns, strict=True):
            field = self._rules.by_name.get(name)
            if field and (self._check_fields or field.position in self._key_positions):
                raw, trimmed = f"cell_{field.position}", None
                arrays[raw] = cells = _plain(cells)
                if cells.type in (pa.string(), pa.large_string()):
                    arrays[trimmed := f"trimmed_{field.position}"] = _trimmed(cells)
                columns[name] = Column(raw, cells.type, trimmed)
        query, outputs = RowQuery(self._rules, columns), {"row_index": "row_index"}
        for field in self._rules.fields:
            if self._check_fields and (verdict := query.verdict(field)):
                outputs[f"verdict_{field.position}"] = verdict
            if field.position in self._key_positions:
                outputs[key_column(field.position)] = query.key(field)
        for name, test in query.unportable.items():
            arrays[name] = self._answers(test, arrays[f"cell_{test.position}"])
        return Prepared(batch, pa.table(arrays), query.select(outputs, "cells"))

    def run(self, prepared: Prepared, engine: Gateway, places: Places, tally: Tally) -> pa.Table:
        """Adds the batch's findings to the tally, in the order of its rows, and returns its keys."""
        batch = prepared.batch
        with engine.writer.stage(prepared.table) as staged:
            answers = engine.query(prepared.sql, tables={"cells": staged}, policy="research").to_arrow()
        found = []
        if self._check_fields:
            unknown = [name for name in batch.cells.column_names if name not in self._rules.by_name]
            found += [self._unknown_column(batch, name, tally) for name in unknown]
        for field in self._rules.fields:
            if f"verdict_{field.position}" in answers.schema.names:
                found.append(self._failures(batch, field, answers, tally))
        for row, finding in heapq.merge(*found, key=itemgetter(0)):
            record = None if batch.records is None else batch.records[row].as_py()
            tally.show(places.locate(finding, batch.places[row].as_py(), record))
        rows = answers["row_index"]
        records = pa.nulls(len(rows), pa.string()) if batch.records is None else batch.records.take(rows)
        keys = {name: answers[name] for name in map(key_column, self._key_positions)}
        return pa.table({"place": batch.places.take(rows), "record": records, **keys})

    def _failures(self, batch: Batch, field: FieldRules, answers: pa.Table, tally: Tally) -> _Described:
        verdicts = answers[f"verdict_{field.position}"]
        is_text = not pa.types.is_integer(verdicts.type)
        failing = pc.indices_nonzero(pc.match_substring(verdicts, "1") if is_text else verdicts)
        if not len(failing):
            return
        failures = pa.table([answers["row_index"].take(failing), verdicts.take(failing)], ["row", "verdict"])
        failures, shown = failures.take(pc.sort_indices(failures["row"])), []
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

    def _answers(self, test: Test, cells: pa.ChunkedArray) -> pa.Array:
        read: Callable[[Any], Any] = self._rules.fields[test.position].read
        answers = bytes(test.holds(read(cell)) for cell in cells.to_pylist())
        return pa.Array.from_buffers(pa.uint8(), len(answers), [None, pa.py_buffer(answers)]).cast(pa.bool_())


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow trims many times faster than SQL. The copy is usually the same, and then it is dropped."""
    trimmed = pc.utf8_trim(cells, WHITE_SPACE)
    return cells if trimmed.equals(cells) else trimmed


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
