"""The four streaming validators."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import pyarrow as pa

from gateway.checks.dictionary.batches import Batch
from gateway.checks.dictionary.files import arrow_or_records, frame_batches, is_records
from gateway.checks.dictionary.findings import Finding, Report, Tally, unknown_schema_finding
from gateway.checks.dictionary.keys import KeyRule, foreign_rules, unique_rules
from gateway.checks.dictionary.loading import DictionarySource, load_dictionary, load_schema
from gateway.checks.dictionary.model import Schema
from gateway.checks.dictionary.places import SUBMITTED
from gateway.checks.dictionary.validation import Validation
from gateway.core.errors import BadInputError, ClosedError

Record = Mapping[str, Any]


class _Validator:
    def __init__(
        self, schemas: Sequence[Schema], key_rules: Sequence[KeyRule], check_fields: bool, engine: str | None
    ) -> None:
        self._validation = Validation(schemas, key_rules, check_fields, engine)
        self._tally = Tally()
        self._lock = threading.Lock()
        self._closed = False

    def report(self) -> Report:
        """Totals for all that was submitted so far. More may be submitted afterwards."""
        with self._lock:
            self._check_open()
            total = Tally()
            total.absorb(self._tally)
            with self._validation.indexed_keys() as relations:
                self._validation.settle(relations, total)
            return total.report()

    def key_errors(self) -> Iterator[Finding]:
        """Streams a finding for each record that breaks `unique`, `uniqueKey` or `foreignKey`."""
        with self._lock:
            self._check_open()
            keys = self._validation.indexed_keys()
        with keys as relations:
            for rule in self._validation.rules_for(relations):
                yield from rule.findings(relations)

    def close(self) -> None:
        """Frees the key indexes and their files."""
        self._closed = True
        self._validation.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, schema: str, record: Record, record_id: str | None) -> list[Finding]:
        if type(record) is not dict and not isinstance(record, Mapping):
            raise BadInputError(f"A record must map field names to values, and this is a {type(record).__name__}.")
        if record_id is not None and not isinstance(record_id, str):
            raise BadInputError(f"A record's id must be a string, not {record_id!r}.")
        with self._lock:
            if self._closed or schema not in self._validation.checkers:
                return self._unknown_schema(schema, [record_id])
            place = SUBMITTED + self._tally.records[schema]
            return self._validation.add_record(schema, record, place, record_id, self._tally)

    def _submit_batch(self, schema: str, rows: Any, record_ids: Iterable[str] | None) -> list[Finding]:
        if is_records(rows := arrow_or_records(rows)):
            given = _id_array(record_ids, len(rows))
            pairs = zip(rows, [None] * len(rows) if given is None else given.to_pylist(), strict=True)
            return [finding for record, name in pairs for finding in self._submit(schema, record, name)]
        tables = list(frame_batches(rows))
        ids = _id_array(record_ids, sum(map(len, tables)))
        found: list[Finding] = []
        with self._lock:
            if self._closed or schema not in self._validation.checkers:
                return self._unknown_schema(schema, [None] * sum(map(len, tables)) if ids is None else ids.to_pylist())
            for table in tables:
                first, tally = SUBMITTED + self._tally.records[schema], Tally(on_finding=found.append)
                batch = Batch(table, pa.arange(first, first + len(table)), None if ids is None else ids[: len(table)])
                self._validation.add_batch(schema, self._validation.prepare(schema, batch), tally)
                self._tally.absorb(tally)
                ids = None if ids is None else ids[len(table) :]
        return found

    def _unknown_schema(self, schema: str, record_ids: Sequence[str | None]) -> list[Finding]:
        self._check_open()
        found = [unknown_schema_finding(schema, self._validation.checkers, record=each) for each in record_ids]
        self._tally.add(found)
        return found

    def _check_open(self) -> None:
        if self._closed:
            raise ClosedError("The validator is closed.")


class _OfOneSchema(_Validator):
    _checks_fields: bool

    def __init__(self, schema: Schema | Mapping[str, Any], *, engine: str | None = None) -> None:
        """Takes `dictionary.schema(name)`, or a schema's JSON. With `engine="reference"`, batches run as GoogleSQL."""
        self.schema = load_schema(schema)
        super().__init__([self.schema], unique_rules(self.schema), self._checks_fields, engine)

    def submit(self, record: Record, record_id: str | None = None) -> list[Finding]:
        """Returns the record's own errors. Its id defaults to its position, counted from 0."""
        return self._submit(self.schema.name, record, record_id)

    def submit_batch(self, rows: Any, record_ids: Iterable[str] | None = None) -> list[Finding]:
        """As `submit`, for an Arrow batch, a frame or a list of records."""
        return self._submit_batch(self.schema.name, rows, record_ids)


class _OfDictionary(_Validator):
    _checks_within_schemas: bool

    def __init__(self, dictionary: DictionarySource, *, engine: str | None = None) -> None:
        """Takes what `load_dictionary` takes. With `engine="reference"`, batches run as GoogleSQL."""
        self.dictionary = load_dictionary(dictionary)
        schemas, within = self.dictionary.schemas, self._checks_within_schemas
        rules = [rule for schema in schemas if within for rule in unique_rules(schema)]
        super().__init__(schemas, [*rules, *foreign_rules(schemas)], within, engine)

    def submit(self, schema: str, record: Record, record_id: str | None = None) -> list[Finding]:
        """Returns the record's own errors. Its id defaults to its position in its schema, counted from 0."""
        return self._submit(schema, record, record_id)

    def submit_batch(self, schema: str, rows: Any, record_ids: Iterable[str] | None = None) -> list[Finding]:
        """As `submit`, for an Arrow batch, a frame or a list of records."""
        return self._submit_batch(schema, rows, record_ids)


class CrossRecordValidator(_OfOneSchema):
    """Checks `unique` and `uniqueKey` only."""

    _checks_fields = False


class SchemaValidator(_OfOneSchema):
    """Checks all of a schema but its foreign keys."""

    _checks_fields = True


class CrossSchemaValidator(_OfDictionary):
    """Checks `foreignKey` only. Parents may come before or after their children."""

    _checks_within_schemas = False


class DictionaryValidator(_OfDictionary):
    """Checks everything."""

    _checks_within_schemas = True


def _id_array(record_ids: Iterable[str] | None, rows: int) -> pa.Array | None:
    if record_ids is None:
        return None
    try:
        ids = pa.array(record_ids, pa.string())
    except (pa.ArrowException, UnicodeError) as error:
        raise BadInputError(f"Record ids must be strings: {error}.") from None
    if len(ids) != rows:
        raise BadInputError(f"There are {len(ids):,} record ids for {rows:,} rows.")
    return ids
